"""The model of the chip, in the subset of Python that `native` compiles. `s` is always the one `State`."""
