"""What can move and where to, read from one run; and a choice of spots as a `place` mapping."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from board_models.c62x import C62xBoard
from target_sim.errors import ArgumentError, suggest
from target_sim.files import is_elf
from target_sim.memory.layout import MIN_STACK_BYTES
from target_sim.memory.space import ALIGN_BYTES, NULL_BYTES
from target_sim.profile.footprint import Allocation
from target_sim.run import Run

CHIP_REGIONS = ("idram", "l2")
"""Where the C6201 and the C6211 keep data on chip."""
WORD_BYTES = 4
CE_BYTES = 16 << 20
"""SDRAM keeps one row open in each space of this size, so two streams are faster in two spaces."""
MAX_GLOBALS = 12
MAX_ITEMS = 64
LARGE_BYTES = 1024
_BANK_OFFSETS = (0, 4, 2, 6, 1, 3, 5, 7)
_CACHE_OFFSETS = (0, 288, 1056)
"""Gaps that move an array to other sets of the C6211's caches."""


class Area(NamedTuple):
    """A block of data RAM, the whole of it, or an external memory."""

    region: str
    start: int
    end: int
    on_chip: bool


class Spot(NamedTuple):
    area: Area
    skew_bytes: int = 0
    """Past an 8-byte boundary."""


Choice = tuple[Spot, ...]
"""A spot for each item."""


@dataclass(frozen=True)
class Item:
    name: str
    """As a run names the buffer."""
    key: str
    """As `place` names it; empty if it must stay."""
    kind: str
    size_bytes: int
    read_bytes: int
    written_bytes: int
    skews: tuple[int, ...]

    @property
    def linked(self) -> bool:
        return self.kind == "data"


def rounded(size_bytes: int) -> int:
    return -(-size_bytes // ALIGN_BYTES) * ALIGN_BYTES


class Problem:
    def __init__(
        self, run: Run, place: Mapping[str, str], keep: Collection[str], element_bytes: Mapping[str, int]
    ) -> None:
        assert isinstance(run.board, C62xBoard)
        self.board, self._run, self._place = run.board, run, place
        self.chip, self.blocks, self.external = _areas(run.board)
        buffers = [buffer for buffer in run.memory.buffers if buffer.size_bytes]
        keys = {buffer.name: self._key(buffer) for buffer in buffers}
        for name in set(keep) - {*keys.values(), *place}:
            raise ArgumentError(
                f"there is no buffer '{name}' to keep", fix=suggest(name, filter(None, keys.values()))
            )
        buffers.sort(key=lambda buffer: -buffer.traffic_bytes / buffer.size_bytes)
        worthwhile = [
            b for b in buffers if b.kind == "data" and (b.traffic_bytes or b.size_bytes >= LARGE_BYTES)
        ]
        chosen = sorted(worthwhile, key=lambda buffer: -buffer.traffic_bytes - buffer.size_bytes)[
            :MAX_GLOBALS
        ]
        self.items: list[Item] = []
        self.reserved = dict.fromkeys((*self.blocks, *self.external), 0)
        """Bytes of code, and of globals that are not items."""
        for buffer in buffers:
            peak = run.memory.peak_bytes.get(buffer.kind)
            key = "" if keys[buffer.name] in keep else keys[buffer.name]
            if len(self.items) < MAX_ITEMS and (buffer.kind == "argument" or buffer in chosen or peak):
                size_bytes = buffer.size_bytes
                if key and peak and not getattr(run.program.options, f"{buffer.kind}_bytes"):
                    # Their default sizes shrink to what is left of the region.
                    size_bytes = min(max(peak, MIN_STACK_BYTES) + 4 * ALIGN_BYTES, size_bytes)
                skews = self._skews(buffer, element_bytes.get(key, ALIGN_BYTES))
                moved = buffer.read_bytes or 0, buffer.written_bytes or 0
                self.items.append(Item(buffer.name, key, buffer.kind, size_bytes, *moved, skews))
            elif peak is None or not keys[buffer.name]:
                for area in self.reserved:
                    shared = min(area.end, buffer.address + buffer.size_bytes) - max(
                        area.start, buffer.address
                    )
                    self.reserved[area] += rounded(shared) + ALIGN_BYTES if shared > 0 else 0
        self.start = self.choice_of(run)
        self.room = cache(self._room)

    def _key(self, buffer: Allocation) -> str:
        program = self._run.program
        if buffer.kind == "argument":
            return buffer.name.partition("/")[0].rstrip("'")
        section = next((each for each in program.image.sections if each.address == buffer.address), None)
        if section is None:
            return buffer.kind
        inside = program.image.symbols_in(buffer.address, buffer.size_bytes, "object")
        name = inside[0].name if inside else ""
        hidden = any(name == other.name and other.kind == "argument" for other in self._run.memory.buffers)
        return "" if hidden or is_elf(program.sources[0]) else name

    def _skews(self, buffer: Allocation, element_bytes: int) -> tuple[int, ...]:
        if buffer.kind != "argument":
            return (0,)  # The compiler counts on the alignment of what it laid out.
        if self.board.caches:
            return _CACHE_OFFSETS
        return tuple(offset for offset in _BANK_OFFSETS if offset % element_bytes == 0)

    def choice_of(self, run: Run) -> Choice:
        """Where a run had the items."""
        found = {buffer.name: buffer for buffer in run.memory.buffers}
        return tuple(
            self._spot_of(item, found.get(item.name) or self._run.memory.buffer(item.name))
            for item in self.items
        )

    def _spot_of(self, item: Item, buffer: Allocation) -> Spot:
        end = buffer.address + buffer.size_bytes
        start = end - min(item.size_bytes, buffer.size_bytes) if item.kind == "stack" else buffer.address
        end = min(end, start + item.size_bytes)
        areas = (*self.blocks, self.chip, *self.external)
        area = next((each for each in areas if each.start <= start and end <= each.end), None)
        area = area or next((each for each in areas if each.start <= start < each.end), None)
        return Spot(
            area or Area(buffer.region, start, end, False), start % ALIGN_BYTES * (item.kind == "argument")
        )

    def _room(self, area: Area) -> int:
        reserved = (
            sum(self.reserved[block] for block in self.blocks)
            if area == self.chip
            else self.reserved.get(area, 0)
        )
        # An array may run on from one SDRAM space into the next, and nothing may lie at address 0.
        return (
            (area.end if area.on_chip else self.board.regions[area.region].end)
            - area.start
            - reserved
            - (NULL_BYTES if area.start == 0 else 0)
        )

    def fits(self, placed: Sequence[tuple[Item, Spot]]) -> bool:
        used: dict[Area, int] = {}
        for item, spot in placed:
            used[spot.area] = used.get(spot.area, 0) + rounded(item.size_bytes + spot.skew_bytes)
        across = [item for item, spot in placed if spot.area == self.chip and self.chip not in self.blocks]
        if across:
            # The one buffer that lies across the blocks follows all that the first holds.
            blocked = any(item.linked and spot.area == self.blocks[-1] for item, spot in placed)
            on_chip = sum(size_bytes for area, size_bytes in used.items() if area.on_chip)
            if across[1:] or blocked or on_chip > self.room(self.chip) or across[0].kind in ("stack", "heap"):
                return False
        return all(size_bytes <= self.room(area) for area, size_bytes in used.items())

    def linked_place(self, choice: Choice) -> dict[str, str]:
        """The user's own entries for sections and code, and the globals' if any of them moves."""
        own = {item.key for item in self.items if not item.linked}
        place = {key: text for key, text in self._place.items() if key not in own}
        pairs = [
            (item, spot, old)
            for item, spot, old in zip(self.items, choice, self.start, strict=True)
            if item.linked
        ]
        if any(spot != old for _, spot, old in pairs):
            place |= {item.key: self._text(spot.area, 0) for item, spot, _ in pairs if item.key}
        return place

    def place(self, choice: Choice, exact: bool = True) -> dict[str, str]:
        """Unless `exact`, an offset only gives the bank, and the array goes wherever there is room."""
        place = self.linked_place(choice)
        sections = self._run.program.placed(place, self._run.function)[0].image.sections
        movable = [
            (item, spot)
            for item, spot in zip(self.items, choice, strict=True)
            if item.key and not item.linked
        ]
        # The gaps that catch overruns are given up where they would not fit.
        padded = [
            (item, Spot(spot.area, spot.skew_bytes + 2 * ALIGN_BYTES))
            for item, spot in zip(self.items, choice, strict=True)
        ]
        cursor, guard = 0, ALIGN_BYTES * self.fits(padded)
        for area in sorted({spot.area for _, spot in movable}, key=lambda area: (area.start, area.end)):
            ends = (
                each.address + each.size_bytes for each in sections if area.start <= each.address < area.end
            )
            cursor = rounded(max(cursor, area.start or NULL_BYTES, *ends))
            members = [(item, spot) for item, spot in movable if spot.area == area]
            cursor += guard * (cursor > area.start)
            for item, spot in members:
                if item.kind != "argument":
                    place[item.key] = self._text(area, 0)
                    continue
                place[item.key] = self._text(area, (cursor - area.start) * exact + spot.skew_bytes, exact)
                cursor += rounded(item.size_bytes + spot.skew_bytes) + guard
        return place

    def _text(self, area: Area, offset_bytes: int, exact: bool = False) -> str:
        offset_bytes += area.start - self.board.regions[area.region].address
        # With an offset, even of 0, an array gets its address before those that have none.
        return place_text(area.region, offset_bytes) + "+0" * (exact and not offset_bytes)


def place_text(region: str, offset_bytes: int) -> str:
    return (
        f"{region}+{offset_bytes:#x}"
        if offset_bytes >= CE_BYTES
        else f"{region}+{offset_bytes}".removesuffix("+0")
    )


def _areas(board: C62xBoard) -> tuple[Area, list[Area], list[Area]]:
    """The memory on chip, its blocks, and external RAM. CE1's asynchronous memory is usually ROM."""
    chip, blocks, external = Area("", 0, 0, True), [], []
    for name, region in board.regions.items():
        if name in CHIP_REGIONS:
            chip = Area(name, region.address, region.end, True)
        elif region.within == "idram":
            blocks.append(Area(name, region.address, region.end, True))
        elif region.data and not region.within and name != "async":
            starts = range(region.address, region.end, CE_BYTES)[:2]
            external += [Area(name, start, min(start + CE_BYTES, region.end), False) for start in starts]
    return chip, blocks or [chip], external
