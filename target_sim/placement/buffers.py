"""What a run says about its buffers, for placing them."""

from target_sim.image import Image, Symbol
from target_sim.profile.footprint import Allocation, Memory

CHIP_REGIONS = ("idram", "l2")
"""Where the C6201 and the C6211 keep data on chip."""
WORD_BYTES = 4


def traffic_bytes(buffer: Allocation) -> int:
    """What the CPU read and wrote."""
    return (buffer.read_bytes or 0) + (buffer.written_bytes or 0)


def peak_bytes(memory: Memory) -> dict[str, int]:
    """By `Allocation.kind`, for the two buffers that a call does not fill."""
    return {"stack": memory.stack_peak_bytes or 0, "heap": memory.heap_peak_bytes}


def symbols_in(image: Image, address: int, size_bytes: int, kind: str) -> list[Symbol]:
    """In order of address."""
    inside = (each for each in image.symbols if 0 <= each.address - address < size_bytes)
    return sorted((each for each in inside if each.kind == kind), key=lambda each: each.address)
