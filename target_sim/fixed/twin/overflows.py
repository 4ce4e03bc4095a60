"""Probes that count saturations and signed overflows by source line."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import c_kernels
from target_sim.fixed.twin.clamps import Finder, Passed, passed_values
from target_sim.fixed.twin.storage import Storage, Unit
from target_sim.toolchain.llvm_ir import Function, Instruction, Value

SATURATION, OVERFLOW, NARROWING = "saturation", "signed overflow", "narrowing wraps"


class Place(NamedTuple):
    file: str
    line: int
    kind: str


def add_probes(units: Sequence[Unit]) -> list[Place]:
    """Rewrites the units so that `__ts_counts[i]` counts the events at place i of the result."""
    storage, passed = Storage(units), passed_values(units)
    places: dict[Place, int] = {}
    for unit in units:
        for function in unit.module.functions.values():
            _Prober(unit, function, storage, places).run(passed)
    return list(places)


def _spell(value: Value) -> str:
    if value.kind == "local":
        return f"%{value.data}" if value.data.isdigit() else f'%"{value.data}"'
    return str(value.data or 0)


class _Prober:
    def __init__(self, unit: Unit, function: Function, storage: Storage, places: dict[Place, int]) -> None:
        self.unit, self.function, self.storage, self.places = unit, function, storage, places
        self.steps = [step for block in function.blocks for step in block.instructions]
        self.makers = {step.name: step for step in self.steps}
        self.users = {v.data: step for step in self.steps for v in step.operands if v.kind == "local"}

    def run(self, passed: Passed) -> None:
        for step in self.steps:
            if "dbg" not in step.metadata or not step.operands:
                continue
            shipped = self.is_shipped(step)
            if step.opcode == "call" and step.operands[-1].data == "__ts_saturated":
                self.unit.rows[step.row] = self.count(step, SATURATION, _spell(step.operands[0]))
            elif step.operands[0].type.kind != "int" or any(v.kind == "expression" for v in step.operands):
                continue
            elif step.opcode in ("add", "sub", "mul") and "nsw" in step.flags:
                self.probe_arithmetic(step)
            elif shipped:
                continue  # our headers wrap on purpose, and report their own saturations
            elif step.opcode == "shl" and self.is_signed(step.operands[0]):
                self.probe_arithmetic(step)
            elif step.opcode == "trunc" and step.type.bits > 1 and self.is_signed(step.operands[0]):
                self.probe_narrowing(step)
        for step, value, bound, high, _ in Finder(self.unit, self.function, passed).clamps():
            if not self.is_shipped(step):
                beyond = f"{step.predicate[0]}{'gt' if high else 'lt'} i{value.type.bits}"
                self.after(step, SATURATION, [f"icmp {beyond} {_spell(value)}, {_spell(bound)}"])

    def where(self, step: Instruction) -> tuple[str, int]:
        """The user's own file and line."""
        position = self.unit.module.metadata.position(step.metadata["dbg"])
        while position.inlined_at and Path(position.file).is_relative_to(c_kernels.INCLUDE):
            position = position.inlined_at
        return position.file, position.line

    def is_shipped(self, step: Instruction) -> bool:
        """Whether it came from one of our headers."""
        position = self.unit.module.metadata.position(step.metadata["dbg"])
        return Path(position.file).is_relative_to(c_kernels.INCLUDE)

    def count(self, step: Instruction, kind: str, condition: str) -> str:
        index = self.places.setdefault(Place(*self.where(step), kind), len(self.places))
        return f"  call void @__ts_count(i32 {index}, i1 zeroext {condition})"

    def after(self, step: Instruction, kind: str, lines: list[str]) -> None:
        """Appends instructions, in which `$$n` is the result of the nth; the last is the condition."""
        name = f"%ts.{step.row}."
        added = [f"  {name}{index} = {line.replace('$$', name)}" for index, line in enumerate(lines)]
        added.append(self.count(step, kind, f"{name}{len(lines) - 1}"))
        self.unit.rows[step.row] = "\n".join([self.unit.rows[step.row].replace(" nsw ", " "), *added])

    def probe_arithmetic(self, step: Instruction) -> None:
        narrow, wide = f"i{step.type.bits}", f"i{2 * step.type.bits}"
        values = [*step.operands, Value("local", step.type, step.name)]
        lines = [f"sext {narrow} {_spell(value)} to {wide}" for value in values]
        self.after(step, OVERFLOW, [*lines, f"{step.opcode} {wide} $$0, $$1", f"icmp ne {wide} $$2, $$3"])

    def probe_narrowing(self, step: Instruction) -> None:
        result, source, user = (
            Value("local", step.type, step.name),
            step.operands[0],
            self.users.get(step.name or ""),
        )
        if user and user.opcode == "store":
            signed = self.storage.cell(self.unit, self.function, user.operands[1]).signed.get(
                step.type.bits, True
            )
        elif user and user.opcode == "call":
            signed = "zeroext" not in user.attributes[user.operands.index(result)]
        else:
            signed = not user or not (
                user.opcode == "zext" or (user.opcode == "ret" and "zeroext" in self.function.flags)
            )
        wide = f"i{source.type.bits}"
        extend = f"{'sext' if signed else 'zext'} i{step.type.bits} {_spell(result)} to {wide}"
        self.after(step, NARROWING, [extend, f"icmp ne {wide} $$0, {_spell(source)}"])

    def is_signed(self, value: Value) -> bool:
        """Whether it is a signed number, rather than unsigned or a pattern of bits. The IR does not say."""
        maker = self.makers.get(value.data) if value.kind == "local" else None
        if maker is None:
            return False
        if maker.opcode == "load":
            return self.storage.cell(self.unit, self.function, maker.operands[0]).signed.get(
                value.type.bits, False
            )
        if maker.opcode in ("shl", "trunc"):
            return self.is_signed(maker.operands[0])
        return "nsw" in maker.flags or maker.opcode in (
            "sext",
            "ashr",
            "sdiv",
            "srem",
            "phi",
            "select",
            "call",
        )
