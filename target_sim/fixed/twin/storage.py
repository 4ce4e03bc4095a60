"""Which variable each load and store touches.

Pointers are followed by unification (Steensgaard's analysis): all that one pointer can reach shares a cell.
That is also the rule for formats, since one integer pointer cannot walk arrays of two. The elements of an
array share a cell, and each member of a struct has its own.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from target_sim.fixed.arguments import RETURN
from target_sim.toolchain.llvm_ir import Function, Instruction, Metadata, Module, Position, Type, Value


@dataclass(eq=False)
class Unit:
    """One C file's IR. Probes are added by replacing `rows`, the lines of its text."""

    rows: list[str]
    module: Module

    def instructions(self) -> Iterator[tuple[Function, Instruction]]:
        for function in self.module.functions.values():
            for block in function.blocks:
                yield from ((function, instruction) for instruction in block.instructions)


def keep_reachable(units: Sequence[Unit], roots: Sequence[str]) -> None:
    """Forgets the functions that `roots` cannot call, so that they do not join or name any variable."""
    uses: defaultdict[str, set[str]] = defaultdict(set)
    for unit in units:
        for function, step in unit.instructions():
            uses[function.name].update(name for value in step.operands for name in _globals_in(value))
        for variable in unit.module.globals.values():
            uses[variable.name].update(_globals_in(variable.initializer) if variable.initializer else ())
    reached, pending = set(), set(roots)
    while pending:
        reached |= pending
        pending = {name for user in pending for name in uses[user]} - reached
    for unit in units:
        for function in unit.module.functions.values():
            function.blocks = function.blocks if function.name in reached else []


def _globals_in(value: Value) -> Iterator[str]:
    if value.kind == "global":
        yield value.data
    elif value.kind in ("aggregate", "expression"):
        for part in value.data if value.kind == "aggregate" else value.data.operands:
            yield from _globals_in(part)


class Owner(NamedTuple):
    """A name that the source has for a cell."""

    name: str
    function: str
    """Empty for a global."""
    parameter: bool
    through_pointer: bool
    position: Position
    constant: bool = False


@dataclass(eq=False)
class Cell:
    merged: "Cell | None" = None
    pointee: "Cell | None" = None
    members: dict[int, "Cell"] = field(default_factory=dict)
    """By byte offset. The member at offset 0 is the cell itself."""
    owners: list[Owner] = field(default_factory=list)
    """The names under which it holds floats."""
    signed: dict[int, bool] = field(default_factory=dict)
    """Whether the integers that it is declared to hold are signed, by their width."""

    def find(self) -> "Cell":
        cell = self
        while cell.merged:
            cell = cell.merged
        return cell

    def target(self) -> "Cell":
        cell = self.find()
        cell.pointee = cell.pointee or Cell()
        return cell.pointee.find()

    def member(self, offset: int) -> "Cell":
        return self.find().members.setdefault(offset, Cell()).find() if offset else self.find()

    def merge(self, other: "Cell") -> None:
        pending = [(self, other)]
        while pending:
            kept, lost = (cell.find() for cell in pending.pop())
            if kept is not lost:
                lost.merged = kept
                kept.pointee = kept.pointee or lost.pointee
                pending += [(kept.pointee, lost.pointee)] if kept.pointee and lost.pointee else []
                pending += [(kept.members.setdefault(at, cell), cell) for at, cell in lost.members.items()]


_Declaration = tuple[Metadata, Cell, str, Owner]
"""Where a variable is, and its type in the debug data."""

_COPIES = ("llvm.memcpy", "llvm.memmove", "memcpy", "memmove")


class Storage:
    """The members of `entry`'s parameters named in `whole` share a cell, and a struct that it returns is named."""

    def __init__(self, units: Sequence[Unit], entry: str = "", whole: Collection[str] = ()) -> None:
        self._cells: defaultdict[object, Cell] = defaultdict(Cell)
        self._defined = {
            self._key(unit, function.name): function
            for unit in units
            for function in unit.module.functions.values()
            if function.blocks
        }
        for unit in units:
            for variable in unit.module.globals.values():
                if variable.initializer and not variable.name.startswith("llvm."):
                    self._initialise(unit, self._cells[self._key(unit, variable.name)], variable.initializer)
            for function, instruction in unit.instructions():
                self._follow(unit, function, instruction)
        declared = [each for unit in units for each in self._declarations(unit)]
        result = [each for unit in units for each in self._returned_struct(unit, entry)]
        self.returns_struct = bool(result)
        for _, cell, _, owner in declared:
            if owner.name in whole and owner.parameter and owner.function == entry:
                for member in list(cell.target().members.values()):
                    cell.target().merge(member)
        for metadata, cell, type, owner in declared + result:
            _describe(metadata, cell.find(), type, owner, set())

    def cell(self, unit: Unit, function: Function | None, pointer: Value) -> Cell:
        """What a pointer points to."""
        if pointer.kind == "expression" and pointer.data.opcode == "getelementptr":
            return self._element(unit, function, pointer.data)
        if pointer.kind == "global":
            return self._cells[self._key(unit, pointer.data)].find()
        return self._cells[function, pointer.data].find() if pointer.kind == "local" else Cell()

    @staticmethod
    def _key(unit: Unit, name: str) -> tuple[Unit | None, str]:
        found = unit.module.globals.get(name) or unit.module.functions.get(name)
        return unit if found and found.flags.keys() & {"internal", "private"} else None, name

    def _element(self, unit: Unit, function: Function | None, step: Instruction) -> Cell:
        cell, type = self.cell(unit, function, step.operands[0]), step.element
        for index in step.operands[2:]:
            type, offset = type.member(index.data or 0) if type.kind == "struct" else type.member(0)
            cell = cell.member(offset)
        return cell

    def _initialise(self, unit: Unit, cell: Cell, value: Value) -> None:
        if value.type.kind == "ptr":
            cell.target().merge(self.cell(unit, None, value))
        elif value.kind == "aggregate":
            for index, member in enumerate(value.data):
                offset = value.type.offsets[index] if value.type.kind == "struct" else 0
                self._initialise(unit, cell.member(offset), member)

    def _follow(self, unit: Unit, function: Function, instruction: Instruction) -> None:
        opcode, operands = instruction.opcode, instruction.operands
        pointers = [self.cell(unit, function, value) for value in operands if value.type.kind == "ptr"]
        result = self._cells[function, instruction.name] if instruction.type.kind == "ptr" else Cell()
        if opcode == "getelementptr":
            result.merge(self._element(unit, function, instruction))
        elif opcode == "load" and instruction.type.kind == "ptr":
            result.merge(pointers[0].target())
        elif opcode == "store" and len(pointers) == 2:
            pointers[1].target().merge(pointers[0])
        elif opcode == "ret" and pointers:
            self._cells[function].merge(pointers[0])
        elif opcode in ("phi", "select"):
            for pointer in pointers:
                result.merge(pointer)
        elif opcode == "call":
            *arguments, callee = operands
            if callee.kind == "global" and callee.data.startswith(_COPIES):
                pointers[0].merge(pointers[1])
            for target in self._targets(unit, callee, [argument.type for argument in arguments]):
                result.merge(self._cells[target])
                for parameter, argument in zip(target.parameters, arguments, strict=False):
                    if argument.type.kind == "ptr":
                        self._cells[target, parameter.data].merge(self.cell(unit, function, argument))

    def _targets(self, unit: Unit, callee: Value, types: list[Type]) -> list[Function]:
        if callee.kind == "global":
            return [found] if (found := self._defined.get(self._key(unit, callee.data))) else []
        return [f for f in self._defined.values() if [value.type for value in f.parameters] == types]

    def _declarations(self, unit: Unit) -> Iterator[_Declaration]:
        metadata = unit.module.metadata
        declared = [
            (self._cells[self._key(unit, name)], metadata.fields(variable.metadata["dbg"])["var"])
            for name, variable in unit.module.globals.items()
            if "dbg" in variable.metadata
        ] + [
            (self.cell(unit, function, record.operands[0]), record.metadata["variable"])
            for function, record in unit.instructions()
            if record.opcode == "dbg_declare" and record.operands
        ]
        for cell, reference in declared:
            if "name" in (fields := metadata.fields(reference)):
                scope = fields
                while scope["kind"] != "DISubprogram" and "scope" in scope:
                    scope = metadata.fields(scope["scope"])
                holder = scope["name"] if scope["kind"] == "DISubprogram" else ""
                owner = Owner(fields["name"], holder, "arg" in fields, False, metadata.position(reference))
                yield metadata, cell, fields["type"], owner

    def _returned_struct(self, unit: Unit, entry: str) -> Iterator[_Declaration]:
        """It is built behind a hidden parameter, or else in a temporary that is loaded whole."""
        if not (function := unit.module.functions.get(entry)) or not function.blocks:
            return
        metadata, scope = unit.module.metadata, function.metadata["dbg"]
        type = plain = metadata.items(metadata.fields(metadata.fields(scope)["type"])["types"])[0]
        while metadata.fields(plain).get("tag") in ("DW_TAG_typedef", "DW_TAG_const_type"):
            plain = metadata.fields(plain)["baseType"]
        if metadata.fields(plain).get("tag") != "DW_TAG_structure_type":
            return
        steps = [step for block in function.blocks for step in block.instructions]
        returned = {step.operands[0].data for step in steps if step.opcode == "ret" and step.operands}
        places = [step.operands[0] for step in steps if step.opcode == "load" and step.name in returned]
        owner = Owner(RETURN, entry, True, False, metadata.position(scope))
        yield metadata, self.cell(unit, function, (places or function.parameters)[0]), type, owner


def _describe(metadata: Metadata, cell: Cell, type: str, owner: Owner, seen: set[tuple[Cell, str]]) -> None:
    """Walks a declared type and the cells together."""
    if (cell, type) in seen:
        return
    seen.add((cell, type))
    fields = metadata.fields(type)
    tag, base = fields.get("tag"), fields.get("baseType", "null")
    if encoding := fields.get("encoding"):
        if encoding == "DW_ATE_complex_float":
            cell.merge(cell.member(int(fields["size"]) // 16))
        if encoding.endswith("_float"):
            cell.find().owners.append(owner)
        else:
            cell.signed.setdefault(int(fields["size"]), encoding.startswith("DW_ATE_signed"))
    elif tag == "DW_TAG_pointer_type":
        if cell.pointee:
            _describe(metadata, cell.target(), base, owner._replace(through_pointer=True), seen)
    elif tag in ("DW_TAG_structure_type", "DW_TAG_union_type"):
        for member in map(metadata.fields, metadata.items(fields.get("elements", ""))):
            offset = int(member.get("offset", 0)) // 8
            if member.get("tag") == "DW_TAG_member" and (not offset or offset in cell.members):
                name = ".".join(filter(None, (owner.name, member.get("name"))))
                _describe(metadata, cell.member(offset), member["baseType"], owner._replace(name=name), seen)
    elif base != "null":
        owner = owner._replace(constant=True) if tag == "DW_TAG_const_type" else owner
        _describe(metadata, cell, base, owner, seen)
