"""The C62x back end: from the intermediate form of `ir` to scheduled assembly."""

from target_sim.c62x.backend.driver import generate

__all__ = ["generate"]
