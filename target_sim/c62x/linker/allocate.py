"""Gives each section an address."""

from collections.abc import Sequence
from itertools import groupby

from board_models import Board
from target_sim.c62x.isa import FETCH_PACKET_BYTES
from target_sim.c62x.linker.destinations import Area, Destination, board_area, output_name
from target_sim.c62x.linker.resolve import Piece
from target_sim.errors import BuildError
from target_sim.image import Note
from target_sim.memory.space import ALIGN_BYTES

Block = Sequence[Piece]
"""Sections that follow one another."""

_MAX_GAPS = 32
"""The smallest is given up when there are more, which keeps linking linear."""


def size_of(piece: Piece) -> int:
    """Each trampoline takes a fetch packet."""
    return piece.section.size_bytes + FETCH_PACKET_BYTES * len(piece.trampolines)


def title(piece: Piece) -> str:
    return next((name for name in piece.names if name[0] != "."), piece.section.name)


def allocate(
    asked: Sequence[Destination], rest: Sequence[Piece], near: Block, board: Board, stack_bytes: int
) -> list[Note]:
    """Sets every piece's address. `near` must stay together, and room is left on chip for `stack_bytes`."""
    try:
        return _Allocator(board, board.layout.guard_bytes).run(asked, rest, near, stack_bytes)
    except BuildError:
        # The gaps that catch overruns are not worth a failed build.
        return _Allocator(board, 0).run(asked, rest, near, stack_bytes)


def _lay_out(block: Block, start: int) -> int:
    for piece in block:
        section = piece.section
        piece.address = start + (section.bank_offset - start) % section.align_bytes
        start = piece.address + size_of(piece)
    return start


def _blocks(pieces: Sequence[Piece]) -> list[Block]:
    """What one assembly file has in one section stays together."""

    def key(piece: Piece) -> object:
        return (
            piece if piece.unit.module.generated or piece.unit.library else (piece.unit, piece.section.name)
        )

    groups: dict[object, list[Piece]] = {}
    for piece in pieces:
        groups.setdefault(key(piece), []).append(piece)
    return list(groups.values())


def _is_code(block: Block) -> bool:
    return any(piece.section.code for piece in block)


def _is_vectors(block: Block) -> bool:
    return _is_code(block) and block[0].section.name.lstrip(".").lower().startswith(("vec", "intvec"))


def _bytes(block: Block) -> int:
    return _lay_out(block, 0)


class _Allocator:
    def __init__(self, board: Board, guard_bytes: int) -> None:
        self._board, self._guard_bytes = board, guard_bytes
        self._free = sorted((r.address, r.end) for r in board.regions.values() if not r.within)
        self._taken: list[tuple[int, int, Block]] = []

    def run(
        self, asked: Sequence[Destination], rest: Sequence[Piece], near: Block, stack_bytes: int
    ) -> list[Note]:
        def narrowness(destination: Destination) -> tuple[bool, int]:
            fixed = destination.address is not None or destination.offset_bytes is not None
            return not fixed, sum(area.end - area.start for area in destination.areas)

        for destination in sorted((each for each in asked if each.areas and each.pieces), key=narrowness):
            self._place(destination)
        blocks = [*_blocks(rest), *(each.pieces for each in asked if not each.areas and each.pieces)]
        return self._place_by_default([near, *blocks] if near else blocks, stack_bytes)

    def _take(self, block: Block, end: int) -> None:
        start = block[0].address
        self._taken.append((start, end, block))
        if not _is_code(block) and not block[0].unit.library and end > start:
            end += self._guard_bytes
        parts = (
            part for low, high in self._free for part in ((low, min(high, start)), (max(low, end), high))
        )
        # What alignment skips is too small to be worth searching again.
        self._free = [(low, high) for low, high in parts if high - low >= (8 if high == start else 1)]
        if len(self._free) > _MAX_GAPS:
            self._free.remove(min(self._free, key=lambda gap: gap[1] - gap[0]))

    def _gaps(self, area: Area, avoid_zero: bool) -> list[tuple[int, int]]:
        clipped = ((max(low, area.start), min(high, area.end)) for low, high in self._free)
        gaps = [(low, high) for low, high in clipped if low < high]
        if not (avoid_zero and gaps and gaps[0][0] == 0):
            return gaps
        # Whatever lies at address 0 compares equal to a null pointer, so only what needs all the room goes there.
        return [(FETCH_PACKET_BYTES, gaps[0][1]), *gaps[1:], *gaps[: gaps[0][1] > FETCH_PACKET_BYTES]]

    def _fit(self, block: Block, areas: Sequence[Area], avoid_zero: bool, skew_bytes: int = 0) -> Area | None:
        alignment = max(ALIGN_BYTES if skew_bytes else 1, *(piece.section.align_bytes for piece in block))
        for area in areas:
            for low, high in self._gaps(area, avoid_zero and not _is_vectors(block)):
                if (end := _lay_out(block, low + (skew_bytes - low) % alignment)) <= high:
                    self._take(block, end)
                    return area
        return None

    def _usable(self, block: Block, areas: Sequence[Area]) -> list[Area]:
        code = _is_code(block)
        data = not code and any(size_of(piece) for piece in block)
        regions = self._board.regions
        return [
            each for each in areas if regions[each.region].code >= code and regions[each.region].data >= data
        ]

    def _place(self, destination: Destination) -> None:
        for block in [destination.pieces] if destination.together else _blocks(destination.pieces):
            areas, first = self._usable(block, destination.areas), destination.areas[0]
            if not areas:
                why = "the CPU cannot run code from" if _is_code(block) else "loads and stores cannot reach"
                where = (
                    first.name if first.name == first.region else f"{first.name}, which is in {first.region}"
                )
                raise destination.error(f"{destination.label} is put in {where}, but {why} {first.region}")
            if destination.address is not None:
                self._place_at(destination, block, destination.address, first)
                continue
            skew_bytes = 0
            if (offset := destination.offset_bytes) is not None:
                # As for an argument: that address, or else the next free one in the same banks.
                areas, skew_bytes = (
                    [first._replace(start=min(first.start + offset, first.end))],
                    offset % ALIGN_BYTES,
                )
                self._check_start(destination, block, first.start + offset)
            if not self._fit(block, areas, destination.file is None and offset is None, skew_bytes):
                raise self._overfull(destination, block, areas)

    def _check_start(self, destination: Destination, block: Block, start: int) -> None:
        _lay_out(block, start)
        first = next((piece for piece in block if size_of(piece)), block[0])
        if first.address != start + first.section.bank_offset:
            needed = first.section.align_bytes
            raise destination.error(
                f"{destination.label} cannot start at 0x{start:08X}: it must be aligned to {needed} bytes"
            )

    def _place_at(self, destination: Destination, block: Block, start: int, area: Area) -> None:
        label = destination.label
        self._check_start(destination, block, start)
        end = _lay_out(block, start)
        if end > area.end:
            available = max(area.end - start, 0)
            raise destination.error(
                f"{label} does not fit in {area.name} at 0x{start:08X}: "
                f"{end - start:,} bytes needed, {available:,} available, {end - start - available:,} over"
            )
        for low, high, other in self._taken:
            if (shared := min(high, end) - max(low, start)) > 0:
                name = title(max(other, key=size_of))
                raise destination.error(
                    f"{label} overlaps {name} by {shared:,} bytes, from 0x{max(low, start):08X}"
                )
        self._take(block, end)

    def _overfull(self, destination: Destination, block: Block, areas: Sequence[Area]) -> BuildError:
        placed = {piece for _, _, each in self._taken for piece in each}
        inside = [piece for piece in placed if any(area.start <= piece.address < area.end for area in areas)]
        waiting = [piece for piece in destination.pieces if piece not in placed]
        needed = sum(map(size_of, inside)) + _bytes(waiting)
        available = sum(area.end - area.start for area in areas)
        largest = sorted((*inside, *waiting), key=lambda piece: (-size_of(piece), title(piece)))[:4]
        names = " | ".join(dict.fromkeys(area.name for area in areas))
        if needed <= available:
            available = max(
                (high - low for area in areas for low, high in self._gaps(area, False)), default=0
            )
            needed = max(_bytes(block), available + 1)
            names = f"the largest gap in {names}"
        return destination.error(
            f"{destination.label} does not fit in {names}: "
            f"{needed:,} bytes needed, {available:,} available, {needed - available:,} over",
            f"Largest there: {', '.join(f'{title(piece)} ({size_of(piece):,} bytes)' for piece in largest)}.",
        )

    def _place_by_default(self, blocks: list[Block], stack_bytes: int) -> list[Note]:
        board = self._board
        areas = [board_area(board, name) for name in board.layout.prefer if name in board.regions]
        stack_home = next((area for area in areas if board.regions[area.region].data), None)
        areas = [
            area._replace(end=area.end - stack_bytes - 2 * self._guard_bytes) if area is stack_home else area
            for area in areas
        ]
        crowded = sum(_bytes(block) for block in blocks if not _is_code(block)) > (
            stack_home.end - stack_home.start - stack_bytes if stack_home else 0
        )
        # Code goes in the order of the sources, with the library last. When data will not all fit on chip,
        # small things go first: a scalar or table in external memory costs as much as any array element.
        blocks.sort(
            key=lambda block: (
                not _is_vectors(block),
                not _is_code(block),
                crowded and not _is_code(block) and _bytes(block),
            )
        )
        spilt = []
        for block in blocks:
            usable = self._usable(block, areas)
            if not usable:
                raise BuildError(
                    f"{board.name} has no region for {title(block[0])} among those that it prefers"
                )
            if (area := self._fit(block, usable, avoid_zero=True)) is None:
                location = block[0].unit.module.file
                destination = Destination(title(max(block, key=size_of)), file=location, pieces=list(block))
                raise self._overfull(destination, block, [board_area(board, usable[-1].region)])
            if area is not usable[0] and output_name(block[0]) != ".sysmem":
                spilt.append(((usable[0].name, area.name), block))
        notes = []
        for (wanted, got), group in groupby(
            sorted(spilt, key=lambda each: each[0]), key=lambda each: each[0]
        ):
            pieces = sorted((piece for _, block in group for piece in block), key=size_of, reverse=True)
            names = ", ".join(map(title, pieces[:5])) + (f" and {len(pieces) - 5} more" if pieces[5:] else "")
            notes.append(
                Note(
                    f"{wanted} has no room for {names} ({sum(map(size_of, pieces)):,} bytes): placed in {got}"
                )
            )
        return notes
