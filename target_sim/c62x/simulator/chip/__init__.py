"""The model of the chip, in the subset of Python that `jit` compiles. `s` is always the one `State`."""
