"""Where each section is asked to go: by `place`, by a linker command file, or nowhere in particular."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from board_models import Board
from board_models.c62x import MAP_0
from target_sim.c62x.linker.command_file import Pattern, Range, Rule, Script
from target_sim.c62x.linker.resolve import Piece, spellings
from target_sim.errors import ArgumentError, BuildError, suggest
from target_sim.image import Note
from target_sim.memory.space import parse_place

_STANDARD = re.compile(r"\.(text|data|bss|const|rodata|far|fardata|neardata|switch|sdata|sbss)(?=\.)")
_STAND_INS = {
    ".data": (".neardata", ".fardata", ".bss", ".far"),
    ".neardata": (".data", ".bss"),
    ".fardata": (".far", ".data", ".bss"),
    ".bss": (".far",),
    ".far": (".bss",),
    ".rodata": (".const",),
    ".const": (".rodata", ".switch"),
    ".switch": (".const",),
}
"""TI's compilers have used different sections for the same globals; a command file may know only some."""


class Area(NamedTuple):
    """Addresses that the user knows by one name, and that lie in one of the board's regions."""

    name: str
    start: int
    end: int
    region: str


@dataclass(eq=False)
class Destination:
    """Sections that were sent to the same place. Without areas, the linker chooses."""

    label: str = ""
    areas: Sequence[Area] = ()
    address: int | None = None
    offset_bytes: int | None = None
    together: bool = False
    """Whether they must follow one another."""
    file: str | None = None
    line: int | None = None
    pieces: list[Piece] = field(default_factory=list)

    def error(self, cause: str, fix: str = "") -> BuildError:
        return BuildError(cause, self.file, self.line, fix)


def output_name(piece: Piece) -> str:
    """`.text` for `.text.fir` and for `.text:fir`."""
    standard = _STANDARD.match(piece.section.name)
    return standard[0] if standard else piece.section.name.partition(":")[0]


def section_names(piece: Piece) -> list[str]:
    """The names that select a section, the most particular first."""
    parts = piece.section.name.split(":")
    names = [":".join(parts[:count]) for count in range(len(parts), 0, -1)]
    types = piece.unit.module.source.variables
    # TI's compiler puts arrays and structs in the far sections.
    if any(name in types and types[name].kind in ("array", "struct", "union") for name in piece.names):
        names += {".bss": [".far"], ".data": [".fardata"]}.get(output_name(piece), [])
    return list(dict.fromkeys([*names, output_name(piece)]))


def board_area(board: Board, name: str) -> Area:
    region = board.regions[name]
    return Area(name, region.address, region.end, name)


def by_place(place: Mapping[str, str], pieces: Sequence[Piece], board: Board) -> list[Destination]:
    """A symbol's own entry wins over its section's."""
    by_symbol: dict[str, list[Piece]] = {}
    for piece in pieces:
        for name in piece.names:
            by_symbol.setdefault(name, []).append(piece)
    chosen: dict[Piece, str] = {}
    for key in place:
        for piece in next((by_symbol[name] for name in spellings(key) if name in by_symbol), ()):
            other = chosen.setdefault(piece, key)
            if place[other] != place[key]:
                raise BuildError(
                    f"'{other}' and '{key}' are both in section {piece.section.name}, so they go together",
                    piece.unit.module.file,
                    fix="Give each a section of its own with .sect or .usect.",
                )
    used = {key for key in place if any(name in by_symbol for name in spellings(key))}
    for piece in pieces:
        if keys := [name for name in section_names(piece) if name in place]:
            chosen.setdefault(piece, keys[0])
            used.update(keys)
    for key in place.keys() - used - {".text", ".stack", ".sysmem", *_STAND_INS}:
        known = {*(name for name in by_symbol if name[0] != "."), *map(output_name, pieces)}
        raise BuildError(
            f"cannot place '{key}': no function, global or section has that name",
            fix=suggest(key, sorted(known)),
        )
    destinations = []
    for key, text in place.items():
        own = [piece for piece in pieces if chosen.get(piece) == key]
        try:
            region, offset = parse_place(
                text, board, code=any(piece.section.code for piece in own) or key == ".text"
            )
        except ArgumentError as error:
            raise BuildError(f"cannot place {key}: {error.cause}", fix=error.fix) from None
        areas = [board_area(board, region)]
        destinations.append(Destination(key, areas, None, offset, together=offset is not None, pieces=own))
    return destinations


def by_script(
    script: Script,
    pieces: Sequence[Piece],
    holes: Mapping[tuple[int, int], Piece],
    board: Board,
    notes: list[Note],
) -> list[Destination]:
    """`holes` has the piece for each `Hole`, by its rule's position and its own."""
    members: dict[tuple[int, int], list[Piece]] = {key: [piece] for key, piece in holes.items()}
    patterns = _Patterns(script.rules)
    for piece in pieces:
        if (key := patterns.match(piece)) is not None:
            members.setdefault(key, []).append(piece)
        elif script.rules and piece.section.size_bytes:
            notes.append(
                Note(f"SECTIONS does not list {output_name(piece)}, so it is placed by default", script.file)
            )
    destinations = []
    for number, rule in enumerate(script.rules):
        own = [piece for index in range(len(rule.contents)) for piece in members.get((number, index), ())]
        if any(piece.section.size_bytes or piece.names for piece in own):
            areas = rule_areas(rule, script, board, notes)
            destinations.append(
                Destination(
                    rule.name,
                    areas,
                    rule.address,
                    None,
                    not rule.split,
                    rule.location.file,
                    rule.location.line,
                    own,
                )
            )
    return destinations


class _Patterns:
    """The input sections of every rule, by name, so that a section is tried against few of them."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._by_section: dict[str, dict[str, tuple[int, int]]] = {}
        """For each file, its rule's position and its own."""
        for number, rule in enumerate(rules):
            for index, item in enumerate(rule.contents):
                if isinstance(item, Pattern):
                    self._by_section.setdefault(item.section, {}).setdefault(item.file, (number, index))
        self._wild = [section for section in self._by_section if set(section) & set("*?[")]

    def match(self, piece: Piece) -> tuple[int, int] | None:
        """A named file goes first, then the most particular name, then a listed section before a rule's own."""
        base = output_name(piece)
        compiled = piece.unit.module.generated or piece.unit.library
        subsections = [f"{base}:{each}" for name in piece.names if name[0] != "." for each in spellings(name)]
        names = [*subsections, *section_names(piece), *(_STAND_INS.get(base, ()) if compiled else ())]
        found = (
            (file in ("", "*"), rank, not file, key)
            for rank, name in enumerate(names)
            for section in (name, *(each for each in self._wild if fnmatchcase(name, each)))
            for file, key in self._by_section.get(section, {}).items()
            if _is_from(piece, file.lower())
        )
        return min(found, default=(None,))[-1]


def _is_from(piece: Piece, file: str) -> bool:
    """`fir.obj` stands for `fir.c`, and any archive for our library."""
    if file.endswith((".lib", ".a")):
        return piece.unit.library
    return file in ("", "*") or fnmatchcase(Path(piece.unit.module.file).stem.lower(), Path(file).stem)


def rule_areas(rule: Rule, script: Script, board: Board, notes: list[Note]) -> list[Area]:
    """The parts of a rule's memory ranges that the board has."""
    if rule.address is not None:
        areas = _on_board(Range("", rule.address, 1, "", rule.location), board)
        if not areas:
            raise rule.error(f"{rule.name} is put at 0x{rule.address:08X}, where {board.name} has no memory")
        return [board_area(board, areas[0].region)]
    ranges = [
        each
        for name in rule.ranges
        for each in script.ranges.values()
        if each.name == name or (name[0] == "(" and set(name.strip("()")) <= set(each.attributes))
    ]
    areas = []
    for each in ranges:
        found = _on_board(each, board)
        areas += found
        present = sum(area.end - area.start for area in found)
        if found and present < each.size_bytes:
            share = f"{present:,} of the {each.size_bytes:,} bytes of {each.name}"
            text = f"{board.name} has only {share}, in {found[0].region}"
            notes.append(Note(text, each.location.file, each.location.line))
        if found and found[0].region == "async" and each.address == MAP_0["ipram"]:
            text = f"{each.name} is slow external memory in map 1; for map 0, set memory_map = 0 on the board"
            notes.append(Note(text, each.location.file, each.location.line))
    if ranges and not areas:
        first = ranges[0]
        regions = ", ".join(
            f"{name} at 0x{region.address:08X}" for name, region in board.regions.items() if not region.within
        )
        raise rule.error(
            f"{rule.name} is put in {first.name}, {first.size_bytes:,} bytes at 0x{first.address:08X}, "
            f"where {board.name} has no memory",
            f"The board has {regions}.",
        )
    return areas


def _on_board(memory: Range, board: Board) -> list[Area]:
    spans = (
        Area(
            memory.name,
            max(memory.address, region.address),
            min(memory.address + memory.size_bytes, region.end),
            name,
        )
        for name, region in board.regions.items()
        if not region.within
    )
    return sorted((area for area in spans if area.start < area.end), key=lambda area: area.start)
