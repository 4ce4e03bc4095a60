"""The optimiser for TI's linear assembly, `.sa` files (SPRU187L chapter 4)."""

from target_sim.c62x.linear.source import compile_linear

__all__ = ["compile_linear"]
