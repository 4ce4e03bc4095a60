"""Who owns which bytes of a board's memory."""

import re
from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from board_models import Board, Region
from target_sim.engine import Span
from target_sim.errors import PlacementError

ALIGN_BYTES = 8
NULL_BYTES = 32
"""Never in use, so that a write through a null pointer is caught where RAM starts at 0."""


class Place(NamedTuple):
    """A region, and an offset into it if one was given."""

    region: str
    offset_bytes: int | None = None


def parse_place(text: object, board: Board, code: bool = False) -> Place:
    """`sdram` or `idram1+4`."""
    match = re.fullmatch(r"\s*(\w+)\s*(?:\+\s*(0x[0-9a-f]+|\d+)\s*)?", str(text).lower())
    if not match:
        raise PlacementError(
            f"'{text}' is not a place", fix="Give a region, with an offset if you like: idram1+4."
        )
    names = {
        name.lower(): name for name, region in board.regions.items() if (region.code if code else region.data)
    }
    if match[1] not in names:
        use = "code" if code else "data"
        # The nearest name is no help here: for idram on the C6211 it is sdram.
        raise PlacementError(
            f"{board.name} has no region '{match[1]}' for {use}",
            fix=f"Choose from: {', '.join(names.values())}.",
        )
    return Place(names[match[1]], int(match[2], 16 if "x" in match[2] else 10) if match[2] else None)


def region_of(address: int, board: Board) -> str:
    """The whole region that holds an address, not a part of it."""
    regions = board.regions.items()
    return next((name for name, r in regions if not r.within and r.address <= address < r.end), "other")


def block_of(address: int, size_bytes: int, board: Board) -> str:
    """The smallest region that holds all of these bytes."""
    holders = (
        name for name, r in board.regions.items() if r.address <= address <= r.end - max(size_bytes, 1)
    )
    return min(holders, key=lambda name: board.regions[name].size_bytes, default=region_of(address, board))


class Space:
    def __init__(self, board: Board, taken: Iterable[tuple[int, int]]) -> None:
        self._board = board
        self._taken = sorted(taken)

    def preferred(self) -> list[Place]:
        return [Place(name) for name in self._board.layout.prefer if self._board.regions[name].data]

    def take(self, size_bytes: int, place: Place, skew_bytes: int = 0, at_top: bool = False) -> int | None:
        """The address of a new block, or None if the region has no room.

        An offset asks for that address; if it is taken, for the next free one in the same memory banks.
        """
        region, layout = self._board.regions[place.region], self._board.layout
        align, lowest = layout.array_align_bytes, max(region.address, layout.lowest_address)
        if place.offset_bytes is not None:
            lowest += place.offset_bytes
            skew_bytes = lowest % align
        elif layout.page_bytes:
            align, skew_bytes = layout.page_bytes, (-size_bytes - skew_bytes) // align * align + skew_bytes
        # Without paging the guard is given up rather than the region.
        for guard in (layout.guard_bytes,) if layout.paged else (layout.guard_bytes, 0):
            gaps = list(self._gaps(region, guard))
            for start, end in reversed(gaps) if at_top else gaps:
                start = max(start, lowest, NULL_BYTES)
                first, last = start + (skew_bytes - start) % align, end - max(size_bytes, 1)
                if first <= last:
                    address = last - (last - first) % align if at_top else first
                    insort(self._taken, (address, address + max(size_bytes, 1)))
                    return address
        return None

    def release(self, address: int, size_bytes: int) -> None:
        self._taken.remove((address, address + max(size_bytes, 1)))

    def largest_gap(self, place: Place) -> int:
        region = self._board.regions[place.region]
        lowest = region.address + (place.offset_bytes or 0)
        return max(
            (end - max(start, lowest) for start, end in self._gaps(region, 0) if end > lowest), default=0
        )

    def refusal(self, name: str, size_bytes: int, places: Sequence[Place]) -> PlacementError:
        roomiest = max(places, key=self.largest_gap)
        free = self.largest_gap(roomiest) // ALIGN_BYTES * ALIGN_BYTES
        return PlacementError(
            f"{name} does not fit in {roomiest.region}: {size_bytes:,} bytes needed, {free:,} available, "
            f"{max(size_bytes - free, 1):,} over",
            fix="Place it in a larger region, move something else out, or work on it in tiles.",
        )

    def unowned(self, spans: Sequence[Span]) -> list[Span]:
        """Memory that a kernel may use at fixed addresses: what is left of regions that hold no argument."""
        if self._board.layout.paged:
            return []
        arguments = [span.address for span in spans if span.kind == "argument"]
        return [
            Span(f"free {name}", max(start, NULL_BYTES), end - max(start, NULL_BYTES), True, "free")
            for name, region in self._board.regions.items()
            if region.data
            and not region.within
            and not any(region.address <= a < region.end for a in arguments)
            for start, end in self._gaps(region, self._board.layout.guard_bytes)
            if end > NULL_BYTES
        ]

    def _gaps(self, region: Region, guard_bytes: int) -> Iterator[tuple[int, int]]:
        start, limit = region.address, region.end
        for low, high in self._taken:
            if high <= region.address or low >= limit:
                continue
            if low - guard_bytes > start:
                yield start, low - guard_bytes
            start = max(start, high + guard_bytes)
        if start < limit:
            yield start, limit
