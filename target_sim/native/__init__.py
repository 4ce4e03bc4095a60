"""The `host` board: the same C, built for this machine and called through cffi."""
