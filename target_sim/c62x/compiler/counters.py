"""Counters of 8, 16 or 64 bits, as 32-bit induction variables wherever they can be shown not to wrap."""

from typing import NamedTuple

from target_sim.c62x.compiler.affine import Affine, materialise, plus, trip_count
from target_sim.c62x.compiler.algebra import Algebra, test
from target_sim.c62x.compiler.facts import Facts
from target_sim.c62x.compiler.flow import Loop
from target_sim.c62x.compiler.graph import Substitution
from target_sim.c62x.compiler.nodes import MOST, Node, Range, Value, parts, split_offset, walk, within
from target_sim.c62x.compiler.ranges import contains, of_bits
from target_sim.c62x.isa import sext


class _Twin(NamedTuple):
    """A 32-bit counter that a narrow or a wide one equals while it stays within `limits`."""

    start: Value
    step: int
    limits: Range


class Counters:
    """Of a loop that leaves only from its latch."""

    def __init__(self, make: Algebra, loop: Loop, facts: Facts) -> None:
        self.make, self.loop, self.facts = make, loop, facts
        (self.latch,) = loop.latches
        self.pinned = [node for block in loop.blocks for node in block.pinned()]
        self.guesses: dict[Node, tuple[_Twin, int | None]] = {}
        """Nodes that would be a twin plus a constant; or with None, the zero word above it."""
        self.trusted: set[tuple[_Twin, int]] = set()
        self.phis: dict[_Twin, Node] = {}
        for node in walk(arg for user in self.pinned for arg in user.args):
            if node.op == "FIELD" and node.info[0] == 0 and node.info[1] >= 7:
                self.guess_narrow(node)
        for phi in loop.header.phis:
            twin, offset = self.guesses.get(phi.input(self.latch), (None, 0))  # type: ignore[arg-type]
            if twin and offset == twin.step and phi.input(loop.preheader) == twin.start:
                self.guesses[phi] = twin, 0
            self.guess_wide(phi)

    def guess_narrow(self, field: Node) -> None:
        _, width, signed = field.info
        phi, offset = _modulo(field, width)
        if isinstance(phi, Node) and phi in self.loop.header.phis:
            source, step = _modulo(phi.input(self.latch), width)
            if source is phi and step:
                start = self.make.field(phi.input(self.loop.preheader), 0, width, signed)
                self.guesses[field] = _Twin(start, step, of_bits(width, signed)), offset

    def guess_wide(self, low: Node) -> None:
        for whole in parts(low.input(self.latch), "RESULT"):
            match parts(whole, "SUM"):
                case (first, Node() as high, int(step), int(above)) if first is low and above == step >> 31:
                    next_low, next_high = self.make.results(whole)
                    if (
                        high in self.loop.header.phis
                        and (low.input(self.latch), high.input(self.latch)) == (next_low, next_high)
                        and self.facts.range(high.input(self.loop.preheader)) == (0, 0)
                    ):
                        twin = _Twin(low.input(self.loop.preheader), step, (0, MOST))
                        words = {low: 0, next_low: step, high: None, next_high: None}
                        self.guesses |= {word: (twin, offset) for word, offset in words.items()}  # type: ignore[misc]

    def value(self, node: Node) -> Value:
        twin, offset = self.guesses[node]
        if twin not in self.phis:
            phi = self.phis[twin] = self.loop.header.phi({}, node)
            phi.range = twin.limits
            phi.set_inputs({self.loop.preheader: twin.start, self.latch: self.make("ADD", phi, twin.step)})
        return 0 if offset is None else self.make("ADD", self.phis[twin], offset)

    def count(self) -> Value | None:
        """The trip count, if one of these counters decides it."""
        (condition,) = self.latch.end.args
        nodes = walk([condition], children=lambda n: () if n.block or n in self.guesses else n.args)
        if not (needed := [node for node in nodes if node in self.guesses]):
            return None
        known = {node: span[0] for node in nodes if (span := self.facts.range(node))[0] == span[1]}
        guessed = Substitution(self.make, {**known, **{node: self.value(node) for node in needed}})(condition)
        count = trip_count(Affine(self.make, self.loop), self.facts, guessed)
        if count is not None:
            self.trust_to_end(test(condition)[0])
            if all(self.holds(node, count) for node in needed):
                return count
        self.trusted.clear()
        return self.count_round()

    def trust_to_end(self, compare: Value) -> None:
        """Had a counter with a power of two for a step passed its last value, the loop would never end.

        C lets us assume that a loop ends, unless it does something that can be seen from outside.
        """
        if any(
            n.op in ("CALL", "MACHINE") or (n.op in ("LOAD", "STORE") and n.info.volatile)
            for n in self.pinned
        ):
            return
        for side in parts(compare, "CMPLT") + parts(compare, "CMPLTU"):
            field = split_offset(side)[0]
            ordered = within(side, 0 if parts(compare, "CMPLTU") else -(1 << 30), 1 << 30)
            if isinstance(field, Node) and field.op == "FIELD" and field in self.guesses and ordered:
                twin, offset = self.guesses[field]
                first = self.facts.range(self.make("ADD", twin.start, offset or 0))
                if (
                    abs(twin.step).bit_count() == 1
                    and offset in (0, twin.step)
                    and contains(twin.limits, first)
                ):
                    self.trusted |= {(twin, 0), (twin, offset or 0)}

    def count_round(self) -> Value | None:
        """A narrow counter that goes by ones meets a bound in its range, though it may wrap on the way."""
        make, (compare, negated) = self.make, test(self.latch.end.args[0])
        sides = parts(compare, "CMPEQ")
        if bool(sides) == ((self.latch.successors[0] is self.loop.header) != negated):
            return None
        for field, bound in (sides, sides[::-1]) if sides else [(compare, 0)]:
            if isinstance(field, Node) and field.op == "FIELD" and field in self.guesses:
                twin, offset = self.guesses[field]
                if abs(twin.step) == 1 and within(bound, *twin.limits) and not self.loop.varies(bound):
                    gap = make("SUB", bound, make("ADD", twin.start, offset or 0))
                    return make("ADD", make.field(make("MUL", gap, twin.step), 0, field.info[1]), 1)
        return None

    def holds(self, node: Node, count: Value) -> bool:
        twin, offset = self.guesses[node]
        return self.stays(twin, 0, count) and self.stays(twin, twin.step if offset is None else offset, count)

    def stays(self, twin: _Twin, offset: int, count: Value) -> bool:
        """Whether the twin plus `offset` is within its limits in the first iteration and in the last."""
        if (twin, offset) in self.trusted:
            return True
        make, form = self.make, Affine(self.make, None).form
        first = make("ADD", twin.start, offset)
        last = materialise(make, plus(form(first), plus(form(count), {(): -1}), twin.step))
        least, most = self.facts.range(count)
        ends = (contains(twin.limits, self.facts.range(end)) for end in (first, last))
        return least >= 1 and most * abs(twin.step) <= MOST and all(ends)

    def replace(self, count: Value | None) -> None:
        """Put in each twin that holds for so many trips. Call this last, whatever the count."""
        valid = [node for node in self.guesses if count is not None and self.holds(node, count)]
        twins = Substitution(self.make, {node: self.value(node) for node in valid})
        for node in self.pinned if valid else ():
            node.args = twins.all(node.args)
        used = {self.guesses[node][0] for node in valid}
        for twin in self.phis.keys() - used:
            self.loop.header.phis.remove(self.phis[twin])


def _modulo(value: Value, width: int) -> tuple[Value, int]:
    """A node and a constant whose sum has the same low bits."""
    total = 0
    while isinstance(value, Node):
        if value.op == "FIELD" and value.info[0] == 0 and value.info[1] >= width:
            value = value.args[0]
        elif offset := split_offset(value)[1]:
            value, total = value.args[0], total + offset
        else:
            break
    return value, sext(total, width)
