"""Modules in, an image out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from board_models import Board
from target_sim.c62x.assembler import expressions
from target_sim.c62x.assembler.assemble import assemble_compiled
from target_sim.c62x.assembler.symbols import is_temporary
from target_sim.c62x.isa import FETCH_PACKET_BYTES, sext, zext
from target_sim.c62x.linker.allocate import allocate, size_of
from target_sim.c62x.linker.command_file import Hole, Script
from target_sim.c62x.linker.destinations import by_place, by_script, output_name, rule_areas
from target_sim.c62x.linker.resolve import Library, Piece, Resolver, Target, Unit
from target_sim.c62x.objects import DATA_PAGE, Compiled, Definition, Fixup, InputSection, Module
from target_sim.errors import BuildError
from target_sim.image import Image, LineTable, Location, Section, Symbol
from target_sim.memory.space import block_of
from target_sim.options import BuildOptions

ARGUMENT_SECTION = ".arg:"
"""In a command file, `.arg:x` stands for the array that is passed as `x`."""

_PAGE_NAMES = ("__c6xabi_DSBT_BASE", DATA_PAGE, "__TI_STATIC_BASE")
_STACK_NAMES = {
    "__stack": (0,),
    "_stack": (0,),
    "__STACK_SIZE": (1,),
    "__STACK_END": (0, 1),
    "__TI_STACK_END": (0, 1),
}
"""Each is the sum of these terms: 0 for the stack's address and 1 for its size."""
_DEFAULT_HEAP_BYTES = 0x400
"""As in TI's linker, for a `.sysmem` without `-heap`."""
_BRANCH_REACH_BYTES = 4 << 20
_TRAMPOLINE = """
        STW   .D2T2 B0, *B15--[2]
||      MVKL  .S2   target, B0
        MVKH  .S2   target, B0
        B     .S2   B0
        LDW   .D2T2 *++B15[2], B0
        NOP   4
"""
"""The word at B15 belongs to the callee, and B0 is back by the time the branch lands."""


def link(
    modules: Sequence[Module], library: Library, board: Board, options: BuildOptions, script: Script
) -> Image:
    return _Linker(modules, library, board, options, script).image()


class _Linker:
    def __init__(
        self, modules: Sequence[Module], library: Library, board: Board, options: BuildOptions, script: Script
    ) -> None:
        self._board, self._options, self._script = board, options, script
        self._resolver = Resolver(modules, library, (*_PAGE_NAMES, *_STACK_NAMES, *script.symbols))
        self._pieces = self._resolver.resolve()
        self._notes = [note for module in modules for note in module.source.notes] + script.notes
        self._stack_bytes = options.stack_bytes or script.sizes.get(".stack") or board.layout.stack_bytes
        self._own, self._holes = self._own_sections()
        self._used = set(self._pieces)
        self._near = list(
            dict.fromkeys(
                target.piece
                for piece in self._pieces
                for fixup in piece.section.fixups
                if DATA_PAGE in fixup.expression
                for name in expressions.symbols(fixup.expression)
                if (target := piece.unit.targets[name]) and target.piece
            )
        )
        """The sections that are reached through B14."""
        self._active: list[str] = []
        """The command file's symbols that are being worked out, to catch a cycle."""
        self._values: dict[str, int] = {}

    def _own_sections(self) -> tuple[Unit, dict[tuple[int, int], Piece]]:
        """The stack and heap where a command file has a say, and the labels and gaps that it makes."""
        script = self._script
        sections: list[InputSection] = []
        definitions, keys = {}, []
        for number, rule in enumerate(script.rules):
            for index, item in enumerate(rule.contents):
                if isinstance(item, Hole):
                    if item.label:
                        definitions[item.label] = Definition(
                            len(sections), 0, 0, "label", "local", rule.location
                        )
                    sections.append(
                        InputSection(name=rule.name, size_bytes=item.size_bytes, align_bytes=item.align_bytes)
                    )
                    keys.append((number, index))
        named = {
            *script.sizes,
            *self._options.place,
            *(getattr(item, "section", "") for rule in script.rules for item in rule.contents),
        }
        used = {piece.section.name for piece in self._pieces}
        used.update(*(unit.targets for unit in {piece.unit for piece in self._pieces}))
        if (".stack" in named or used & _STACK_NAMES.keys()) and ".stack" not in used:
            sections.append(InputSection(name=".stack", size_bytes=self._stack_bytes, align_bytes=8))
        if ".sysmem" in named and any("__ts_heap" in piece.names for piece in self._pieces):
            heap_bytes = self._options.heap_bytes or script.sizes.get(".sysmem", _DEFAULT_HEAP_BYTES)
            sections.append(InputSection(name=".sysmem", size_bytes=heap_bytes, align_bytes=8))
        module = Module(
            file=script.file, sections=sections, definitions=definitions, source=Compiled(text="")
        )
        unit = Unit(module)
        self._pieces += unit.pieces[len(keys) :]
        return unit, dict(zip(keys, unit.pieces, strict=False))

    def image(self) -> Image:
        self._allocate()
        pieces = sorted((*self._pieces, *self._holes.values()), key=lambda piece: piece.address)
        units = list(dict.fromkeys(piece.unit for piece in self._pieces if piece.unit is not self._own))
        units += [unit for unit in self._resolver.units if not unit.pieces]
        sources = [unit.module.source for unit in sorted(units, key=lambda unit: not unit.library)]
        return Image(
            sections=_merged(self._section(piece) for piece in pieces if size_of(piece)),
            symbols=tuple(self._symbols(units)),
            lines=_line_table(pieces),
            signatures={name: value for source in sources for name, value in source.signatures.items()},
            variables={name: value for source in sources for name, value in source.variables.items()},
            records={name: value for source in sources for name, value in source.records.items()},
            loops=tuple(
                replace(loop, address=target.address)
                for unit in units
                for label, loop in unit.module.source.loops.items()
                if (target := self._kept(unit, label))
            ),
            place=self._argument_places(),
            notes=tuple(dict.fromkeys(self._notes)),
        )

    def _allocate(self) -> None:
        place = {key: text for key, text in self._options.place.items() if key not in ("stack", "heap")}
        asked = by_place(place, self._pieces, self._board)
        settled = {piece for each in asked for piece in each.pieces}
        rest = [piece for piece in self._pieces if piece not in settled]
        asked += by_script(self._script, rest, self._holes, self._board, self._notes)
        settled = {piece for each in asked for piece in each.pieces}
        # Whatever shares an assembly file's section with something on the data page stays beside it.
        mates = {(piece.unit, piece.section.name) for piece in self._near if not piece.section.code}
        rest = [piece for piece in self._pieces if piece not in settled]
        near = [piece for piece in rest if (piece.unit, piece.section.name) in mates]
        rest = [piece for piece in rest if (piece.unit, piece.section.name) not in mates]
        has_stack = any(piece.section.name == ".stack" for piece in self._pieces)
        while True:
            notes = allocate(asked, rest, near, self._board, 0 if has_stack else self._stack_bytes)
            self._values.clear()
            if not self._add_trampolines():
                break
        self._notes += notes

    def _add_trampolines(self) -> bool:
        added = False
        for piece in self._pieces:
            for fixup in piece.section.fixups:
                if fixup.kind != "branch" or _in_reach(
                    self._value(piece.unit, fixup) - _packet_of(piece, fixup)
                ):
                    continue
                if fixup.expression not in piece.trampolines:
                    piece.trampolines[fixup.expression] = fixup
                    added = True
        return added

    def _value(self, unit: Unit, fixup: Fixup) -> int:
        try:
            return expressions.as_integer(expressions.evaluate(fixup.expression, partial(self._lookup, unit)))
        except BuildError as error:
            raise BuildError(error.cause, fixup.location.file, fixup.location.line, error.fix) from None

    def _lookup(self, unit: Unit, name: str) -> int:
        if target := unit.targets.get(name) or (unit is self._own and self._resolver.find(unit, name)):
            return target.address
        if name not in self._values:
            self._values[name] = self._own_symbol(name, strict=unit is self._own)
        return self._values[name]

    def _own_symbol(self, name: str, strict: bool) -> int:
        if name in self._script.symbols:
            if name in self._active or len(self._active) > 32:
                raise BuildError(f"'{name}' is defined in terms of itself", self._script.file)
            self._active.append(name)
            try:
                return expressions.as_integer(
                    expressions.evaluate(self._script.symbols[name], partial(self._lookup, self._own))
                )
            finally:
                self._active.pop()
        if name in _PAGE_NAMES:
            page = self._near or [piece for piece in self._pieces if output_name(piece) == ".bss"]
            return min((piece.address for piece in page), default=0) & -4
        stack = next((piece for piece in self._pieces if piece.section.name == ".stack"), None)
        if name in _STACK_NAMES and stack:
            return sum((stack.address, stack.section.size_bytes)[term] for term in _STACK_NAMES[name])
        if strict:
            raise BuildError(f"the command file uses '{name}', which is not defined", self._script.file)
        return 0

    def _section(self, piece: Piece) -> Section:
        section = piece.section
        data = bytearray(section.data.ljust(section.size_bytes if piece.trampolines else 0, b"\0"))
        detours = {expression: index for index, expression in enumerate(piece.trampolines)}
        for fixup in section.fixups:
            value = self._value(piece.unit, fixup)
            if fixup.kind == "branch":
                if not _in_reach(value - _packet_of(piece, fixup)):
                    value = _trampoline_address(piece, detours[fixup.expression])
                value -= _packet_of(piece, fixup)
            _patch(data, fixup, value)
        for fixup in piece.trampolines.values():
            text = f".set target, {zext(self._value(piece.unit, fixup), 32)}\n{_TRAMPOLINE}"
            data += (
                assemble_compiled(Compiled(text=text), "").sections[0].data.ljust(FETCH_PACKET_BYTES, b"\0")
            )
        name, objects = output_name(piece), [name for name in piece.names if not is_temporary(name)]
        owner = objects[0] if len(objects) == 1 and not section.code else name
        return Section(
            name, piece.address, size_of(piece), bytes(data), section.writable, section.code, owner
        )

    def _kept(self, unit: Unit, name: str) -> Target | None:
        definition = unit.module.definitions.get(name)
        target = Target(unit, definition) if definition else None
        return target if target and (target.piece is None or target.piece in self._used) else None

    def _symbols(self, units: Sequence[Unit]) -> Iterator[Symbol]:
        for unit in units:
            for name, definition in unit.module.definitions.items():
                local = definition.binding == "local"
                target = self._kept(unit, name)
                if target and not is_temporary(name) and not (local and definition.kind == "absolute"):
                    hidden = not local and self._resolver.globals.get(name, target) != target
                    yield Symbol(
                        name,
                        zext(target.address, 32),
                        definition.size_bytes,
                        definition.kind,
                        local or hidden,
                        file=unit.module.file,
                    )
        for piece in self._pieces:
            for index, fixup in enumerate(piece.trampolines.values()):
                name = next(iter(expressions.symbols(fixup.expression)), "branch")
                yield Symbol(
                    f"{name}$trampoline",
                    _trampoline_address(piece, index),
                    FETCH_PACKET_BYTES,
                    "function",
                    True,
                )
        for name in (_PAGE_NAMES[0], *self._script.symbols):
            if name not in self._resolver.globals:
                try:
                    yield Symbol(name, zext(self._lookup(self._own, name), 32), 0, "absolute")
                except BuildError:
                    continue  # Nothing uses it, or the fixup that does would have failed.

    def _argument_places(self) -> dict[str, str]:
        places = {}
        for rule in self._script.rules:
            if rule.name.startswith(ARGUMENT_SECTION) and (
                areas := rule_areas(rule, self._script, self._board, [])
            ):
                region = block_of(areas[0].start, areas[0].end - areas[0].start, self._board)
                offset = (
                    "" if rule.address is None else f"+{rule.address - self._board.regions[region].address}"
                )
                places[rule.name.removeprefix(ARGUMENT_SECTION)] = region + offset
        return places


def _merged(sections: Iterable[Section]) -> tuple[Section, ...]:
    """Code that lies together is one section, and each section gets a name of its own for reports."""
    runs: list[list[Section]] = []
    for section in sections:
        last = runs[-1][-1] if runs else None
        if (
            last
            and last.executable
            and section.executable
            and (last.name, last.address + last.size_bytes) == (section.name, section.address)
        ):
            runs[-1].append(section)
        else:
            runs.append([section])
    merged = []
    uses: Counter[str] = Counter()
    for *earlier, last in runs:
        data = b"".join(each.data.ljust(each.size_bytes, b"\0") for each in earlier) + last.data
        size_bytes = sum(each.size_bytes for each in earlier) + last.size_bytes
        uses[last.owner] += 1
        owner = f"{last.owner} ({uses[last.owner]})" if uses[last.owner] > 1 else last.owner
        merged.append(
            replace(last, address=(*earlier, last)[0].address, size_bytes=size_bytes, data=data, owner=owner)
        )
    return tuple(merged)


def _packet_of(piece: Piece, fixup: Fixup) -> int:
    return (piece.address + fixup.offset) & -FETCH_PACKET_BYTES


def _in_reach(distance_bytes: int) -> bool:
    return -_BRANCH_REACH_BYTES <= distance_bytes < _BRANCH_REACH_BYTES


def _trampoline_address(piece: Piece, index: int) -> int:
    return piece.address + piece.section.size_bytes + FETCH_PACKET_BYTES * index


def _patch(data: bytearray, fixup: Fixup, value: int) -> None:
    name = next(iter(expressions.symbols(fixup.expression)), "the value")
    shift, bits, size_bytes, cause, fix = 7, 16, 4, "", ""
    match fixup.kind:
        case "data":
            shift, bits, size_bytes = 0, 8 * fixup.size_bytes, fixup.size_bytes
            if not -(1 << bits - 1) <= value < 1 << bits:
                cause = f"{name} is 0x{value:X}, which does not fit in {bits} bits"
        case "high":
            value >>= 16
        case "short" if sext(value, 16) != sext(value, 32):
            cause, fix = (
                f"{name} is 0x{zext(value, 32):08X}, which does not fit in 16 bits",
                "Use MVKL and MVKH.",
            )
        case "branch":
            if value % 4 or not _in_reach(value):
                cause = (
                    f"the branch target {name} is {'not on a word boundary' if value % 4 else 'out of reach'}"
                )
            value, bits = value >> 2, 21
        case "page":
            if value % fixup.size_bytes:
                cause = f"{name} is not aligned to the {fixup.size_bytes} bytes that are moved"
            elif not 0 <= value < fixup.size_bytes << 15:
                cause = (
                    f"{name} is {value:,} bytes from B14, and only {fixup.size_bytes << 15:,} can be reached"
                )
                fix = "Keep what is reached through B14 in one place, or load the address with MVKL and MVKH."
            value, shift, bits = value // fixup.size_bytes, 8, 15
    if cause:
        raise BuildError(cause, fixup.location.file, fixup.location.line, fix)
    field = slice(fixup.offset, fixup.offset + size_bytes)
    data[field] = (int.from_bytes(data[field], "little") | zext(value, bits) << shift).to_bytes(
        size_bytes, "little"
    )


def _line_table(pieces: Sequence[Piece]) -> LineTable:
    rows: dict[int, Location] = {}
    for piece in pieces:
        if piece.section.code:
            rows |= {piece.address + offset: location for offset, location in piece.section.lines}
            rows |= {
                _trampoline_address(piece, index): each.location
                for index, each in enumerate(piece.trampolines.values())
            }
            rows[piece.address + size_of(piece)] = Location("", 0)
    files = {file: index for index, file in enumerate(dict.fromkeys(each.file for each in rows.values()))}
    locations = rows.values()
    return LineTable(
        tuple(files),
        tuple(rows),
        tuple(files[each.file] for each in locations),
        tuple(each.line for each in locations),
    )
