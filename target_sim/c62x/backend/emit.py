"""Writes packets as assembly that both GNU as and our assembler take."""

import json
from collections.abc import Iterator

from target_sim.c62x.backend.code import Op
from target_sim.c62x.backend.ir import Address, Control, Pair, Reg, Source, Symbol
from target_sim.c62x.backend.timeline import Issue, Timeline, assign_units, crossing
from target_sim.c62x.instruction import MAX_NOP_CYCLES
from target_sim.image import Location


def _operand(operand: Source) -> str:
    if isinstance(operand, Pair):
        return f"{operand.high.name}:{operand.low.name}"
    if isinstance(operand, Symbol):
        return f"{operand.name}{operand.offset:+}" if operand.offset else operand.name
    return operand.name if isinstance(operand, Reg | Control) else str(operand)


def _address(address: Address, size_bytes: int) -> str:
    base, offset = _operand(address.base), address.offset
    if isinstance(offset, Reg):
        sign, index = "-" if address.subtract else "+", offset.name
    elif not offset:
        return f"*{base}"
    else:
        sign, index = "-" if offset < 0 else "+", str(abs(offset) // size_bytes)
    pattern = {"offset": "*{0}{1}[{2}]", "pre": "*{0}{0}{1}[{2}]", "post": "*{1}{0}{0}[{2}]"}[address.mode]
    return pattern.format(sign, base, index)


def _instruction(op: Op, side: int, unit: str) -> str:
    cross = crossing(op, side)
    spelling = op.shape.spellings[0 if op.address else cross][unit]
    if op.address:
        path, place = f"T{cross + 1}", _address(op.address, op.shape.size_bytes)
        operands = [*map(_operand, op.sources), place]
    else:
        path = "X" * bool(cross)
        operands = [
            each if isinstance(each, str) else _operand(op.sources[each]) for each in spelling.operands
        ]
    if op.dest is not None:
        operands.append(_operand(op.dest))
    guard = f"[{'!' * op.guard.negated}{op.guard.reg.name}]" if op.guard else ""
    return f"{guard:<6}{spelling.mnemonic:<8}{f'.{unit}{side + 1}{path}':<7}{', '.join(operands)}"


class Writer:
    """One file of assembly."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.files: dict[str, int] = {}
        self.location: Location | None = None
        self.label_count = 0

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def new_label(self) -> str:
        self.label_count += 1
        return f".LB{self.label_count}"

    def directive(self, *texts: str) -> None:
        self.lines += [f"\t{text}" for text in texts]

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def locate(self, location: Location | None) -> None:
        if location and location != self.location:
            if location.file not in self.files:
                self.files[location.file] = len(self.files) + 1
                self.directive(f".file {len(self.files)} {json.dumps(location.file, ensure_ascii=False)}")
            self.directive(f".loc {self.files[location.file]} {location.line}")
            self.location = location

    def packet(self, issues: list[Issue]) -> None:
        # A stall is charged to the packet's first line, so that is a load's or store's if there is one.
        issues = sorted(issues, key=lambda issue: issue[0].address is None)
        for index, ((op, side), unit) in enumerate(zip(issues, assign_units(issues), strict=True)):
            self.locate(op.location)
            self.lines.append(f"{'||' if index else '':<3}{_instruction(op, side, unit)}")

    def timeline(self, line: Timeline) -> None:
        for cycle, idle in _gaps(line):
            for name in line.labels.get(cycle, ()):
                self.label(name)
            if issues := line.packets.get(cycle):
                self.packet(issues)
            for done in range(0, idle, MAX_NOP_CYCLES):
                self.lines.append(f"{'':<9}NOP     {min(idle - done, MAX_NOP_CYCLES)}")


def _gaps(line: Timeline) -> Iterator[tuple[int, int]]:
    """Each cycle in which something starts, with the idle cycles that follow."""
    starts = sorted({0, *line.labels, *(cycle for cycle, issues in line.packets.items() if issues)})
    for cycle, following in zip(starts, [*starts[1:], line.length], strict=True):
        yield cycle, following - cycle - bool(line.packets.get(cycle))
