"""Argument values as the command line and budget files spell them, and the files that they name."""
