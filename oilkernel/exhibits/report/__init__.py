"""The report's LaTeX source and number macros, rendered from the tables' CSV files."""
