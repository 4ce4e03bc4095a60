"""What may share an execute packet (SPRU189F 3.7, SPRZ168E table 5-7)."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from target_sim.c62x.instruction import Instruction
from target_sim.c62x.isa import REGISTERS, Form

MAX_INSTRUCTIONS = 8
MAX_READS = 4
"""Of one register in one cycle; predicates do not count."""

RULES = {
    name: rule
    for side, file in enumerate("AB", 1)
    for name, rule in {
        **{f".{unit}{side}": f"unit .{unit}{side} is used twice" for unit in "LSMD"},
        f"{side}X": f"cross path {side}X is used twice",
        f"T{side}": f"two loads or stores move data of register file {file} (path T{side})",
        f"LR{side}": f"40-bit sources and store data share one read port of register file {file}",
        f"LW{side}": f"two 40-bit results go to register file {file}",
    }.items()
}
"""Every resource that a packet has one of, and what it means to ask for two."""


@cache
def resources(form: Form, side: int, cross: bool = False, data_side: int = 0) -> tuple[str, ...]:
    """The keys of `RULES` that a form takes on a side. `data_side` counts for loads and stores only."""
    longs = {operand.name == "dst" for operand in form.operands if operand.type == "long"}
    wanted = {
        f".{form.unit}{side + 1}": bool(form.unit),
        f"{side + 1}X": cross,
        f"T{data_side + 1}": form.kind in ("load", "store"),
        f"LR{(data_side if form.kind == 'store' else side) + 1}": form.kind == "store" or False in longs,
        f"LW{side + 1}": True in longs,
    }
    return tuple(name for name, taken in wanted.items() if taken)


def resources_of(instruction: Instruction) -> tuple[str, ...]:
    data_side = instruction.data_side if instruction.form.size_bytes else 0
    return resources(instruction.form, instruction.side, instruction.cross, data_side)


class Conflict(NamedTuple):
    position: int
    """The first instruction that does not fit with those before it."""
    rule: str


def find_conflict(packet: Sequence[Instruction]) -> Conflict | None:
    """The first rule that a packet breaks. Clashes that depend on predicates are left to the simulator."""
    taken: set[str] = set()
    reads: list[int] = []
    writes = [set(instruction.writes()) for instruction in packet]
    for position, instruction in enumerate(packet):
        if position == MAX_INSTRUCTIONS:
            return Conflict(position, f"an execute packet holds at most {MAX_INSTRUCTIONS} instructions")
        for name in resources_of(instruction):
            if name in taken:
                return Conflict(position, RULES[name])
            taken.add(name)
        for register in () if _is_zero(instruction) else instruction.reads():
            reads.append(register)
            if reads.count(register) > MAX_READS:
                return Conflict(position, f"{REGISTERS[register]} is read more than {MAX_READS} times")
        for earlier, written in zip(packet[:position], writes, strict=False):
            both = written & writes[position]
            if (both or earlier.form.kind == instruction.form.kind) and (
                rule := _clash(earlier, instruction, both)
            ):
                return Conflict(position, rule)
    return None


def _is_zero(instruction: Instruction) -> bool:
    """ZERO subtracts a register from itself; which one is the assembler's choice, not the program's."""
    form, operands = instruction.form, instruction.operands
    return (
        form.mnemonic == "SUB"
        and form.operands[0].type == form.operands[1].type
        and operands[0] == operands[1]
    )


def _clash(first: Instruction, second: Instruction, both: set[tuple[int, int]]) -> str | None:
    """`both` holds the writes that they have in common."""
    if first.cycles > 1 and second.cycles > 1:
        return "two multi-cycle NOPs share the packet"
    conditions = {(each.predicate, each.negated) for each in (first, second)}
    if len(conditions) == 2 and (None, False) not in conditions:
        return None
    if first.form.kind == second.form.kind == "branch":
        return "two branches are taken in one cycle"
    return f"{REGISTERS[min(both)[0]]} is written twice in one cycle" if both else None
