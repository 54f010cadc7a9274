"""The command line and the hook: command dispatch, argument parsing and output formatting."""
