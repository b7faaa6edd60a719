"""What users keep: settings files and results directories. Reading them needs no Snakemake."""
