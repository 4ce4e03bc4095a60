"""The back end's own form: operations that the machine has, in blocks with explicit successors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from target_sim.c62x import isa
from target_sim.c62x.backend.ir import (
    MACHINE,
    Access,
    Address,
    Control,
    Function,
    Guard,
    Loop,
    Pair,
    Reg,
    Slot,
    Source,
    Symbol,
)
from target_sim.c62x.backend.shapes import Kind, Shape, shape_of
from target_sim.errors import BuildError
from target_sim.image import Location, LoopFeedback

A, B = MACHINE[:16], MACHINE[16:]
STACK_POINTER, RETURN_ADDRESS = B[15], B[3]
PREDICATES = tuple(MACHINE[number] for number in isa.PREDICATES if number is not None)
CALLER_SAVED = A[:10] + B[:10]
ALLOCATABLE = (A, B[:14])
"""By side. B14 stays the data page pointer, for assembly that relies on it."""
BRANCH_CYCLES = isa.DELAY_SLOTS["branch"] + 1

COMPUTE, LOAD, STORE, END, CALL, LOOP = range(6)
"""Kinds of operation. `END` closes a block; `LOOP` is a whole software pipeline."""

_KINDS = {name: LOAD for name, forms in isa.BY_MNEMONIC.items() if forms[0].kind == "load"}
_KINDS |= {name: STORE for name, forms in isa.BY_MNEMONIC.items() if forms[0].kind == "store"}
_KINDS |= {"B": END, "SWITCH": END, "RETURN": END, "CALL": CALL, "LOOP": LOOP}
SATURATING = frozenset(form.mnemonic for form in isa.FORMS if "sat(" in form.meaning)
CIRCULAR = frozenset(form.mnemonic for form in isa.FORMS if form.circular)
UNKNOWN = Access()
_NO_SHAPE = Shape()


def kind_of(source: Source | None) -> Kind:
    if isinstance(source, Reg):
        return "r" if source.number is None or not 4 <= source.number <= 7 else "p"
    if isinstance(source, int):
        return source
    return "" if source is None else {Pair: "l", Control: "c"}.get(type(source), "s")


def find_shape(name: str, sources: tuple[Source, ...], dest: Source | None) -> Shape | None:
    dest_kind = "r" if isinstance(dest, Reg) else str(kind_of(dest))
    return shape_of(name, tuple(map(kind_of, sources)), dest_kind)


def registers(operand: Source | None) -> tuple[Reg, ...]:
    return (operand,) if isinstance(operand, Reg) else operand if isinstance(operand, Pair) else ()


def _renamed(operand: Any, names: Mapping[Reg, Reg]) -> Any:
    if type(operand) is Reg:
        return names.get(operand, operand)
    if type(operand) is Pair:
        return Pair(names.get(operand.low, operand.low), names.get(operand.high, operand.high))
    return operand


class Op:
    """An instruction, or one of these stand-ins.

    - `MV` of a constant of any size, and `ADDR` of a slot plus a number, become instructions with the frame.
    - `B` (always guarded), `SWITCH` and `RETURN` end a block, and `CALL` returns to it.
    - `LOOP` holds a `pipeline`.

    `uses` and `defs` are the registers that such an operation touches besides its operands.
    """

    __slots__ = (
        "access", "address", "defs", "dest", "fresh", "guard", "kind", "location", "name", "pipeline",
        "reads", "shape", "side", "sources", "tied", "uses", "writes",
    )  # fmt: skip

    def __init__(
        self,
        name: str,
        sources: tuple[Source, ...] = (),
        dest: Reg | Pair | Control | None = None,
        guard: Guard | None = None,
        location: Location | None = None,
        *,
        address: Address | None = None,
        access: Access = UNKNOWN,
        uses: tuple[Reg, ...] = (),
        defs: tuple[Reg, ...] = (),
        fresh: bool = False,
    ) -> None:
        self.name, self.sources, self.dest, self.guard, self.location = name, sources, dest, guard, location
        self.address, self.access, self.uses, self.defs = address, access, uses, defs
        self.fresh = fresh
        """Though guarded, it starts a new value: nothing reads what `dest` held before."""
        self.side: int | None = None
        """The side that the author asked for."""
        self.pipeline: Any = None
        self.kind = _KINDS.get(name, COMPUTE)
        if self.kind in (END, CALL):
            shape = find_shape("B", sources or (Symbol(""),), None)
        else:
            shape = _NO_SHAPE if self.kind == LOOP else find_shape(name, sources, dest)
        assert shape is not None, f"no form of {name} takes {sources}"
        self.shape = shape
        self.refresh()

    def refresh(self) -> None:
        """Work out `reads`, `writes` and `tied`, the registers that one operand both reads and writes."""
        reads = list(self.uses)
        for source in self.sources:
            if type(source) is Reg:
                reads.append(source)
            elif type(source) is Pair:
                reads += source
        writes = registers(self.dest)
        self.tied: tuple[Reg, ...] = ()
        if address := self.address:
            reads += registers(address.base) + registers(address.offset)
            if address.mode != "offset":
                self.tied = registers(address.base)
                writes += self.tied
        elif self.name in ("MVKH", "ADDK"):
            self.tied = writes
            reads += writes
        elif self.kind == LOOP:
            self.tied = tuple(reg for reg in self.defs if reg in self.uses)
        if self.guard:
            reads.append(self.guard.reg)
        self.reads, self.writes = tuple(reads), writes + self.defs

    def rename(self, used: Mapping[Reg, Reg], defined: Mapping[Reg, Reg]) -> None:
        """Replace registers where they are read and where they are written; tied ones must agree."""
        self.sources = tuple([_renamed(source, used) for source in self.sources])
        self.dest = _renamed(self.dest, defined)
        if self.guard and self.guard.reg in used:
            self.guard = Guard(used[self.guard.reg], self.guard.negated)
        if old := self.address:
            self.address = Address(
                _renamed(old.base, used), _renamed(old.offset, used), old.mode, old.subtract
            )
        if self.uses or self.defs:
            self.uses = tuple(used.get(reg, reg) for reg in self.uses)
            self.defs = tuple(defined.get(reg, reg) for reg in self.defs)
        if self.pipeline:
            self.pipeline.rename({**used, **defined})
        self.refresh()

    def copy(self) -> Op:
        new = Op.__new__(Op)
        for name in self.__slots__:
            setattr(new, name, getattr(self, name))
        return new

    def latency(self, reg: Reg) -> int:
        """Cycles until a register that it writes can be read."""
        return 1 if self.tied and reg in self.tied and reg is not self.dest else self.shape.latency

    @property
    def kills(self) -> bool:
        return self.guard is None or self.fresh

    @property
    def is_copy(self) -> bool:
        return self.name == "MV" and type(self.sources[0]) is Reg

    @property
    def is_constant(self) -> bool:
        return self.name == "ADDR" or (self.name == "MV" and type(self.sources[0]) is not Reg)

    @property
    def is_harmless(self) -> bool:
        """Whether running it when the source would not changes nothing but its result."""
        return self.kind == COMPUTE and self.name not in SATURATING and self.name != "MVC"

    @property
    def anchor(self) -> Reg | None:
        """A register on whose side it has to run, because a copy of that register would not do."""
        if self.tied:
            return self.tied[0]
        first = self.address.base if self.address else self.sources[0] if self.name in CIRCULAR else None
        if isinstance(first, Reg) and first.number is not None:
            return first
        return next((source.low for source in self.sources if type(source) is Pair), None)

    def __repr__(self) -> str:
        def show(part: Any) -> str:
            if isinstance(part, Reg):
                return part.name if part.number is not None else f"{part.name}%{id(part) >> 4 & 0xFFF:x}"
            if isinstance(part, Address):
                return f"*{show(part.base)}[{part.mode} {show(part.offset)}]"
            return ":".join(map(show, part[::-1])) if isinstance(part, Pair) else str(part)

        guard = f"[{'!' * self.guard.negated}{show(self.guard.reg)}] " if self.guard else ""
        parts = [part for part in (*self.sources, self.address, self.dest) if part is not None]
        return f"{guard}{self.name} {', '.join(map(show, parts))}"


def move(source: Source, dest: Reg, location: Location | None = None, guard: Guard | None = None) -> Op:
    if isinstance(source, Slot):
        return Op("ADDR", (source, 0), dest, guard, location)
    return Op("MV", (source,), dest, guard, location)


def add_constant(source: Reg, amount: int, dest: Reg, location: Location | None = None) -> list[Op]:
    """`dest = source + amount`, on one side."""
    amount = isa.sext(amount, 32)
    if amount == 0:
        return [move(source, dest, location)]
    if -16 <= amount < 16:
        return [Op("ADD", (source, amount), dest, None, location)]
    constant = Reg()
    return [move(amount, constant, location), Op("ADD", (source, constant), dest, None, location)]


def aligned_pairs(file: Sequence[Reg]) -> list[tuple[Reg, Reg]]:
    """Those among a file's registers, in order, that can hold a 40-bit value."""
    return [
        (low, high)
        for low, high in pairwise(file)
        if low.number is not None and low.number % 2 == 0 and high.number == low.number + 1
    ]


def inverse(guard: Guard) -> Guard:
    return Guard(guard.reg, not guard.negated)


@dataclass(eq=False, slots=True)
class Node:
    """A basic block. After `B` the successors are the target and the alternative."""

    ops: list[Op] = field(default_factory=list)
    successors: list[Node] = field(default_factory=list)
    loop: Loop | None = None
    feedback: LoopFeedback | None = None
    table: str = ""
    """The label of the jump table, if it ends in `SWITCH`."""
    depth: int = 0
    """Of loops around it."""
    cold: bool = False
    """Part of the plain copy of a pipelined loop, which runs only short trip counts."""

    @property
    def end(self) -> Op | None:
        return self.ops[-1] if self.ops and self.ops[-1].kind == END else None

    @property
    def weight(self) -> float:
        """A guess at how often it runs."""
        return 8.0 ** min(self.depth - 2 * self.cold, 8)


@dataclass(eq=False)
class Routine:
    """A function on its way through the back end."""

    source: Function
    nodes: list[Node] = field(default_factory=list)
    pairs: dict[Reg, Pair] = field(default_factory=dict)
    """For each half of a 40-bit operand, the one pair that it belongs to."""
    incoming: Slot = field(default_factory=lambda: Slot(0))
    """The stack pointer on entry, from which the parameters on the stack are counted."""
    outgoing: Slot = field(default_factory=lambda: Slot(0, 8))
    """The bottom of the stack, with the word that a callee may use and the arguments for it."""
    exposed_frame: bool = False
    """Whether a pointer other than the stack pointer may reach the frame."""
    dynamic_stack: bool = False
    returns_twice: bool = False
    mask_interrupts: bool = False

    def refusal(self, cause: str, fix: str = "") -> BuildError:
        where = self.source.location
        return BuildError(cause, where.file if where else None, where.line if where else None, fix)

    def ops(self) -> Iterator[Op]:
        return (op for node in self.nodes for op in node.ops)

    def constants(self) -> dict[Reg, Op]:
        """The registers that are written once, with a constant or a slot's address."""
        found: dict[Reg, Op | None] = {}
        for op in self.ops():
            for reg in op.writes:
                found[reg] = op if reg not in found and op.is_constant and op.kills else None
        return {reg: op for reg, op in found.items() if op and reg.number is None}
