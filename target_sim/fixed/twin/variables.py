"""Probes that record each float variable's range, or hold it in a fixed-point format."""

import math
import re
import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from target_sim.errors import ArgumentError
from target_sim.fixed.arguments import RETURN, within
from target_sim.fixed.twin.storage import Cell, Owner, Storage, Unit, keep_reachable
from target_sim.toolchain.llvm_ir import Function, Instruction, Value

SENTINEL = 1e9
"""A literal this large that is stored in a variable is taken to start a search for an extreme."""

_PROBES = {32: ("float", "__ts_holdf"), 64: ("double", "__ts_hold")}
_LITERAL = re.compile(r"(?<![\w.%!#@])(-?\d\.\d+e[+-]\d+|0x[0-9A-F]+)")
_RETURNED = re.compile(r"(ret \w+ )([^,]+)")
_STORED = re.compile(r"(store (?:volatile )?\w+ )([^,]+)")


@dataclass
class Variable:
    """What needs one format: a variable, an array, a member, a literal, or several that share a pointer."""

    name: str
    function: str
    file: str
    line: int
    names: list[str] = field(default_factory=list)
    """Every variable that shares the format."""
    arguments: list[str] = field(default_factory=list)
    """The arguments and outputs of the tuned function among them, as `compare` names them."""
    sentinel: float = math.nan


class Entry(NamedTuple):
    """The function to tune, and how it is called."""

    function: str
    setup: tuple[str, ...]
    whole: tuple[str, ...]
    """Arguments given as plain arrays, which have one format even if they stand for structs."""
    named: tuple[str, ...]
    """Every argument and output, which may include globals."""


def add_probes(units: Sequence[Unit], entry: Entry) -> list[Variable]:
    """Rewrites the units so that variable i of the result is held as row i of `__ts_slots` says."""
    keep_reachable(units, [entry.function, *entry.setup])
    prober = _Prober(units, entry)
    for unit in units:
        private = _private_scalars(unit)
        for function, step in unit.instructions():
            prober.probe(unit, function, step, private)
    return prober.variables


def tell_apart(variables: Sequence[Variable]) -> None:
    """Adds the function, then the line, then a number to names that would be the same in a C header."""
    for qualify in (
        lambda index, v: f"{v.function}.{v.name}" if v.function and not v.arguments else v.name,
        lambda index, v: v.name if v.arguments else f"{v.name}_{v.line}",
        lambda index, v: f"{v.name}_{index}",
    ):
        taken = Counter(identifier(variable.name).upper() for variable in variables)
        for index, variable in enumerate(variables):
            if taken[identifier(variable.name).upper()] > 1:
                variable.name = qualify(index, variable)


def identifier(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _number(value: Value) -> float:
    code = "<f" if value.type.bits == 32 else "<d"
    return struct.unpack(code, value.data.to_bytes(value.type.size_bytes, "little"))[0]


def _is_real(value: Value | Instruction) -> bool:
    return value.type.kind == "float" and value.type.bits in _PROBES


def _is_arithmetic(step: Instruction) -> bool:
    fused = step.opcode == "call" and str(step.operands[-1].data).startswith("llvm.fma")
    return _is_real(step) and (fused or step.opcode in ("fadd", "fsub", "fmul", "fdiv", "select"))


def _private_scalars(unit: Unit) -> set[tuple[Function, str | None]]:
    """Locals whose address is never taken. Holding what is stored in them is enough."""
    scalars, escaped = set(), set()
    for function, step in unit.instructions():
        if step.opcode == "alloca" and step.element.kind == "float":
            scalars.add((function, step.name))
        elif step.opcode != "load" and not step.opcode.startswith("dbg"):
            used = step.operands[:1] if step.opcode == "store" else step.operands
            escaped |= {(function, value.data) for value in used if value.kind == "local"}
    return scalars - escaped


class _Prober:
    def __init__(self, units: Sequence[Unit], entry: Entry) -> None:
        self.storage, self.entry = Storage(units, entry.function, entry.whole), entry
        self.variables: list[Variable] = []
        self.indices: dict[Cell | float | str, int] = {}
        # Clang puts the value of a `const float` in place of its name.
        self.constants: dict[tuple[Unit, Function | None, float], Cell] = {}
        for unit in units:
            for name, variable in unit.module.globals.items():
                if "constant" in variable.flags and (value := variable.initializer) and value.kind == "float":
                    cell = self.storage.cell(unit, None, Value("global", value.type, name))
                    self.name_constant(unit, None, value, cell)

    def name_constant(self, unit: Unit, function: Function | None, value: Value, cell: Cell) -> None:
        if _is_real(value) and cell.owners and cell.owners[0].constant and not cell.owners[0].through_pointer:
            self.constants[unit, function, _number(value)] = cell

    def probe(self, unit: Unit, function: Function, step: Instruction, private: set) -> None:
        row = unit.rows[step.row]
        before: list[str] = []

        def hold(index: int, value: Value | Instruction, text: str, computed: bool, result: str = "") -> str:
            type, probe = _PROBES[value.type.bits]
            result = result or f"%ts.{step.row}.{len(before)}"
            flag = str(computed).lower()
            before.append(f"  {result} = call {type} @{probe}(i32 {index}, i1 zeroext {flag}, {type} {text})")
            return result

        if step.type.kind == "float" and not _is_real(step) and "dbg" in step.metadata:
            position = unit.module.metadata.position(step.metadata["dbg"])
            raise ArgumentError(
                "tune can emulate only float and double", *position[:2], "Use one of those here."
            )
        if step.opcode == "load" and _is_real(step):
            pointer = step.operands[0]
            index = self.of_cell(self.storage.cell(unit, function, pointer))
            if index is not None and not (pointer.kind == "local" and (function, pointer.data) in private):
                result, _, load = row.partition(" = ")
                before.append(f"  %ts.{step.row} = {load}")
                hold(index, step, f"%ts.{step.row}", False, result.strip())
                row = ""
        elif step.opcode == "store" and _is_real(value := step.operands[0]):
            cell = self.storage.cell(unit, function, step.operands[1])
            if (held := self.of_cell(cell)) is not None:
                given = value.kind == "float" or (
                    function.name == self.entry.function and value in function.parameters
                )
                row = _STORED.sub(lambda m: m[1] + hold(held, value, m[2], not given), row, count=1)
                if value.kind == "float":
                    self.name_constant(unit, function, value, cell)
                    variable, size = self.variables[held], abs(_number(value))
                    if size >= SENTINEL and not cell.owners[0].constant:
                        variable.sentinel = min(size, variable.sentinel)
        elif (
            step.opcode == "ret"
            and function.name == self.entry.function
            and step.operands
            and _is_real(step.operands[0])
            and not self.storage.returns_struct
        ):
            if RETURN not in self.indices:
                position = unit.module.metadata.position(function.metadata["dbg"])
                self.add(RETURN, [Owner(RETURN, function.name, False, False, position)], [RETURN])
            row = _RETURNED.sub(
                lambda m: m[1] + hold(self.indices[RETURN], step.operands[0], m[2], True), row
            )
        elif _is_arithmetic(step):
            literals = [value for value in step.operands if value.kind == "float"]
            for value, found in reversed(list(zip(literals, _LITERAL.finditer(row), strict=False))):
                if (index := self.of_literal(unit, function, step, value)) is not None:
                    row = row[: found.start()] + hold(index, value, found[0], False) + row[found.end() :]
        if before:
            unit.rows[step.row] = "\n".join([*before, row])

    def of_cell(self, cell: Cell) -> int | None:
        if cell not in self.indices and cell.owners:
            given = [owner for owner in cell.owners if self.is_argument(owner)]
            owners = given + [o for o in cell.owners if not o.through_pointer and o not in given]
            owners = [self.as_given(owner) if owner in given else owner for owner in owners]
            self.add(
                cell, owners or cell.owners[:1], list(dict.fromkeys(o.name for o in owners[: len(given)]))
            )
        return self.indices.get(cell)

    def is_argument(self, owner: Owner) -> bool:
        if owner.function:
            return owner.parameter and owner.function == self.entry.function
        return any(within(owner.name, name) for name in self.entry.named)

    def as_given(self, owner: Owner) -> Owner:
        return owner._replace(name=next((n for n in self.entry.whole if within(owner.name, n)), owner.name))

    def add(self, key: Cell | float | str, owners: list[Owner], arguments: list[str]) -> None:
        first, names = owners[0], list(dict.fromkeys(owner.name for owner in owners))
        self.indices[key] = len(self.variables)
        self.variables.append(Variable(first.name, first.function, *first.position[:2], names, arguments))

    def of_literal(self, unit: Unit, function: Function, step: Instruction, value: Value) -> int | None:
        number = _number(value)
        if cell := self.constants.get((unit, function, number)) or self.constants.get((unit, None, number)):
            return self.of_cell(cell)
        # Small whole numbers and powers of two are exact in integer code.
        if (
            not math.isfinite(number)
            or (math.frexp(number)[0] * 256).is_integer()
            or "dbg" not in step.metadata
        ):
            return None
        if number not in self.indices:
            position = unit.module.metadata.position(step.metadata["dbg"])
            self.add(number, [Owner(f"literal_{number:.6g}", function.name, False, False, position)], [])
        return self.indices[number]
