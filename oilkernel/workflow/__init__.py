"""The Snakemake workflow: its steps, the API that rules use, and the life cycle of a results directory."""
