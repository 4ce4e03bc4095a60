"""What a call keeps where."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from board_models import Board
from target_sim.engine import Span, Traffic
from target_sim.image import Image
from target_sim.memory.space import region_of


class Allocation(Struct, frozen=True):
    """An argument, a section, a symbol, the stack or the heap."""

    name: str
    kind: str
    region: str
    address: int
    size_bytes: int
    read_bytes: int | None = None
    written_bytes: int | None = None
    stall_cycles: int | None = None

    @property
    def traffic_bytes(self) -> int:
        """What the CPU read and wrote."""
        return (self.read_bytes or 0) + (self.written_bytes or 0)


class Memory(Struct, frozen=True):
    regions: dict[str, int]
    """Bytes in use, counting the stack and the heap at their peaks."""
    buffers: list[Allocation]
    """Arguments, sections, stack and heap, by address, with the traffic to each."""
    symbols: list[Allocation]
    """Functions and globals, largest first."""
    stack_peak_bytes: int | None
    heap_peak_bytes: int

    @property
    def peak_bytes(self) -> dict[str, int]:
        """By `Allocation.kind`, for the two buffers that a call does not fill."""
        return {"stack": self.stack_peak_bytes or 0, "heap": self.heap_peak_bytes}

    def extents(self) -> dict[str, tuple[int, int]]:
        """Where each buffer's bytes in use start and end. The stack fills from its top."""
        extents = {}
        for buffer in self.buffers:
            start, end = buffer.address, buffer.address + buffer.size_bytes
            start = end - (self.stack_peak_bytes or 0) if buffer.kind == "stack" else start
            extents[buffer.name] = start, start + self.heap_peak_bytes if buffer.kind == "heap" else end
        return extents

    def buffer(self, name: str) -> Allocation:
        return {buffer.name: buffer for buffer in self.buffers}[name]


def measure_memory(
    board: Board,
    image: Image,
    spans: Sequence[Span],
    traffic: Mapping[str, Traffic],
    stack_peak_bytes: int | None,
    heap_peak_bytes: int,
) -> Memory:
    buffers = [
        Allocation(
            s.name, s.kind, region_of(s.address, board), s.address, s.size_bytes, *traffic.get(s.name, ())
        )
        for s in spans
        if s.kind != "free"
    ]
    peaks = {"stack": stack_peak_bytes or 0, "heap": heap_peak_bytes}
    regions = {name: 0 for name, region in board.regions.items() if not region.within}
    for buffer in buffers:
        regions[buffer.region] = regions.get(buffer.region, 0) + peaks.get(buffer.kind, buffer.size_bytes)
    sized = {s.address: s for s in image.symbols if s.size_bytes and s.kind in ("function", "object")}
    symbols = [Allocation(s.name, s.kind, region_of(a, board), a, s.size_bytes) for a, s in sized.items()]
    symbols.sort(key=lambda symbol: -symbol.size_bytes)
    return Memory(regions, buffers, symbols, stack_peak_bytes, heap_peak_bytes)
