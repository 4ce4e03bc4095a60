"""Checks the XU4 model against published measurements: `python -m tools.xu4 --help`."""
