"""Your own rules go here, or in any new .smk file in this directory. docs/workflow.md has an example."""
