"""The timing model, in the subset of Python that `target_sim.jit` compiles. It has no bounds checks."""
