"""Tables, figures and the report. They present results and estimate nothing."""
