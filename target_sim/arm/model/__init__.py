"""The timing model, in Python for Numba. Only the process that compiles it imports this package."""
