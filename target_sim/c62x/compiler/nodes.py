"""The compiler's working form: SSA on 32-bit words.

Phis and operations with effects are pinned in blocks. Pure operations float: equal ones are one node, and
they are given a block only at the end, which makes common subexpressions, invariants and dead code no
pass's business. An operand is a node or a signed 32-bit integer.

| Operation | Operands | `info` |
|---|---|---|
| ADD SUB MUL AND OR XOR SHL SHR SHRU CMPEQ CMPLT CMPLTU MIN MAX MINU MAXU | a, b | |
| FIELD | a | lowest bit, width, whether signed |
| MASK | a, a constant: an AND that is not to become a FIELD | |
| SELECT | condition, if not zero, if zero | |
| PRODUCT (two results) | a, b | whether each is signed |
| SUM, DIFFERENCE (two results) | low and high words of a, then of b | 40 or 64 bits |
| FUNNEL | low, high | how far the pair is shifted right |
| PAIRED (a 40-bit instruction) | its words | mnemonic, words in each source, words in the result |
| RESULT | an operation with two results | which |
| ADDRESS | | `Symbol` or `Slot` |
| any other mnemonic | as in assembly | |
| PARAMETER, PHI (pinned) | a phi's inputs | the block that each comes from |
| LOAD, STORE (pinned) | guard, address; a store's value | `Memory` |
| CALL (pinned) | target, address for the result, argument words | `Callee` |
| MACHINE (pinned) | sources | mnemonic, and its destination if that is a control register |
| ASSUME, SCOPE (pinned) | a condition that holds | the restrict scopes that begin here |
| EXIT (pinned) | a value that leaves the loop being transformed | |
| JUMP BRANCH SWITCH REPEAT RETURN STOP | as the back end's block ends | |
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from target_sim.image import Location, Note

LEAST, MOST = -(1 << 31), (1 << 31) - 1
Range = tuple[int, int]
ANY: Range = (LEAST, MOST)

_numbers = count()


class Node:
    __slots__ = ("args", "block", "forward", "info", "location", "name", "number", "op", "range")

    def __init__(
        self, op: str, args: Iterable[Value] = (), info: Any = None, location: Location | None = None
    ) -> None:
        self.op, self.args, self.info, self.location = op, tuple(args), info, location
        self.number = next(_numbers)
        self.range = ANY
        self.name = ""
        self.block: Block | None = None
        self.forward: Value | None = None
        """What replaces this pinned node at the next `Graph.refresh`."""

    def __repr__(self) -> str:
        return f"{self.op}#{self.number}"

    def input(self, block: Block) -> Value:
        return self.args[self.info.index(block)]

    def inputs(self) -> dict[Block, Value]:
        return dict(zip(self.info, self.args, strict=True))

    def set_inputs(self, inputs: dict[Block, Value]) -> None:
        self.info, self.args = tuple(inputs), tuple(inputs.values())


Value = Node | int
Words = tuple[Value, ...]
"""An integer of any width, low word first. Bits above the width are undefined, except for a 1-bit one."""


def range_of(value: Value) -> Range:
    return (value, value) if isinstance(value, int) else value.range


def within(value: Value, least: int, most: int) -> bool:
    low, high = range_of(value)
    return least <= low and high <= most


def parts(value: Value, op: str) -> tuple[Any, ...]:
    """The operands of `value` if it is that operation, and otherwise nothing."""
    return value.args if isinstance(value, Node) and value.op == op else ()


def split_offset(value: Value) -> tuple[Value, int]:
    match parts(value, "ADD"):
        case (base, int(offset)):
            return base, offset
    return (0, value) if isinstance(value, int) else (value, 0)


class Origin(NamedTuple):
    """What an access may touch: its class for `aliasing.may_alias`."""

    roots: frozenset[Any] | None = None
    """The objects that the pointer may be based on; None if it may be any."""
    type: str | None = None
    scopes: frozenset[frozenset[str]] = frozenset()
    """For each inlined function, the `restrict` parameters that the pointer may be based on."""
    outside: frozenset[str] = frozenset()
    """Those that it is not based on."""
    name: str = ""
    """What an inlined function calls the pointer."""


class Memory(NamedTuple):
    size_bytes: int
    signed: bool = False
    volatile: bool = False
    origin: Origin = Origin()
    stream: tuple[Hashable, int, int | None, int] | None = None
    """Base, offset, stride and alignment, as the back end's `Access` has them."""


class Callee(NamedTuple):
    arguments: tuple[tuple[int, int, bool], ...]
    """For each, its words, its bytes if it is one word, and whether it must go on the stack."""
    result_words: int
    pure: bool = False
    returns_twice: bool = False


@dataclass(slots=True)
class Trips:
    """What is known of a loop's trip count."""

    least: int = 1
    most: int | None = None
    multiple: int = 1


@dataclass(slots=True)
class LoopNotes:
    location: Location | None
    trips: Trips = field(default_factory=Trips)
    promised: Trips | None = None
    """By MUST_ITERATE."""
    requested_unroll: int | None = None
    never_wraps: bool = False
    """The counter that ends the loop cannot overflow."""
    unroll: int = 1
    remainder: bool = False
    blocked: str = ""
    advice: tuple[Note, ...] = ()
    rehearsal: Any = None
    """The pipeliner's, to be handed back to it."""


@dataclass(eq=False, slots=True)
class Block:
    phis: list[Node] = field(default_factory=list)
    code: list[Node] = field(default_factory=list)
    end: Node = field(default_factory=lambda: Node("STOP"))
    successors: list[Block] = field(default_factory=list)
    predecessors: list[Block] = field(default_factory=list)
    notes: LoopNotes | None = None
    """On a loop's header."""
    weight: int = 0
    """Roughly how many instructions its source came to."""

    def add(self, node: Node) -> Node:
        node.block = self
        (self.phis if node.op == "PHI" else self.code).append(node)
        return node

    def phi(self, inputs: dict[Block, Value], like: Node | None = None) -> Node:
        node = self.add(Node("PHI", inputs.values(), tuple(inputs)))
        if like:
            node.name, node.location = like.name, like.location
        return node

    def finish(
        self, op: str, args: Iterable[Value], successors: Iterable[Block], location: Location | None = None
    ) -> None:
        self.end = Node(op, args, None, location or self.end.location)
        self.end.block, self.successors = self, list(successors)

    def jump(self, target: Block) -> None:
        self.finish("JUMP", (), [target])

    def retarget(self, old: Block, new: Block) -> None:
        self.successors = [new if block is old else block for block in self.successors]

    def rename_predecessor(self, old: Block, new: Block) -> None:
        for phi in self.phis:
            phi.info = tuple(new if block is old else block for block in phi.info)

    def pinned(self) -> Iterator[Node]:
        yield from self.phis
        yield from self.code
        yield self.end


def operands_of(node: Node) -> Iterable[Value]:
    """What a floating node is computed from. A pinned one is a leaf."""
    return () if node.block else node.args


def walk(
    roots: Iterable[Value],
    done: Any = (),
    children: Callable[[Node], Iterable[Value]] = operands_of,
) -> list[Node]:
    """The nodes under `roots` that are not in `done`, operands first. Chains outgrow Python's stack."""
    order: list[Node] = []
    seen = set()
    stack: list[tuple[Any, Iterator[Value]]] = [(None, iter(roots))]
    while stack:
        for child in stack[-1][1]:
            if isinstance(child, Node) and child not in seen and child not in done:
                seen.add(child)
                if below := children(child):
                    stack.append((child, iter(below)))
                    break
                order.append(child)
        else:
            order.append(stack.pop()[0])
    return order[:-1]
