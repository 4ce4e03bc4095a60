"""The `target-sim` command, one module for each subcommand."""
