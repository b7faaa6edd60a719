"""The command line: the entry point, the argument parser, and one module with a `run_command` function a command."""
