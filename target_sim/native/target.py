"""The `host` board as a `Target`."""

from collections.abc import Sequence
from typing import Any

from target_sim.image import Image
from target_sim.native.build import build
from target_sim.native.engine import NativeEngine as boot

__all__ = ["boot", "build", "disassemble", "settings", "suffixes"]

suffixes = (".c",)
settings: dict[str, Any] = {}


def disassemble(image: Image, addresses: Sequence[int]) -> list[str]:
    """Reports list only instructions that were counted, and here none are."""
    return [""] * len(addresses)
