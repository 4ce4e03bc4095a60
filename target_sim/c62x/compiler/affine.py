"""Values as polynomials in a loop's iteration number, and the trip counts that follow. All wraps at 32 bits."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from target_sim.c62x.compiler.algebra import Algebra, test
from target_sim.c62x.compiler.facts import Facts
from target_sim.c62x.compiler.flow import Loop
from target_sim.c62x.compiler.graph import Substitution
from target_sim.c62x.compiler.nodes import Node, Value, walk
from target_sim.c62x.compiler.words import Integers
from target_sim.c62x.isa import sext

Monomial = tuple[Node, ...]
Polynomial = dict[Monomial, int]

ITERATION = Node("ITERATION")
"""Counts from 0. It is the oldest node in a monomial, and so the first."""
_MOST_TERMS = 12


def plus(a: Polynomial, b: Polynomial, scale: int = 1) -> Polynomial:
    total = a | {key: sext(a.get(key, 0) + scale * factor, 32) for key, factor in b.items()}
    return {key: factor for key, factor in total.items() if factor}


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for key, factor in a.items():
        total = plus(
            total, {tuple(sorted(key + other, key=lambda n: n.number)): f for other, f in b.items()}, factor
        )
    return total


def constant_of(polynomial: Polynomial) -> int | None:
    return polynomial.get((), 0) if polynomial.keys() <= {()} else None


def materialise(make: Algebra, polynomial: Polynomial) -> Value:
    total: Value = 0
    for key, factor in sorted(polynomial.items(), key=lambda term: (not term[0], term[1] < 0)):
        product: Value = 1
        for node in key:
            product = make("MUL", product, node)
        total = make("SUB" if factor < 0 else "ADD", total, make("MUL", product, abs(factor)))
    return total


def _linear_operands(node: Node) -> Iterable[Value]:
    linear = node.op in ("ADD", "SUB", "MUL") or (node.op == "SHL" and isinstance(node.args[1], int))
    return node.args if linear or (node.op == "XOR" and node.args[1] == -1) else ()


class Progression(NamedTuple):
    start: Polynomial
    step: Polynomial


class Affine:
    def __init__(self, make: Algebra, loop: Loop | None) -> None:
        self.make, self.loop = make, loop
        self.forms: dict[Node, Polynomial] = {}
        self.steps: dict[Node, Polynomial] = {}
        """Of the induction variables: the phis that go up by the same amount in every iteration."""
        self.starts: dict[Node, Value] = {}
        if loop:
            entry, (latch,) = loop.preheader, loop.latches
            self.starts = {phi: phi.input(entry) for phi in loop.header.phis}
            for phi in loop.header.phis:
                step = plus(self.form(phi.input(latch)), {(phi,): 1}, -1)
                if self.is_invariant(step):
                    self.steps[phi] = step
            self.forms = {}
            for phi, step in self.steps.items():
                self.forms[phi] = plus(self.form(self.starts[phi]), _times({(ITERATION,): 1}, step))

    def is_invariant(self, polynomial: Polynomial) -> bool:
        loop = self.loop
        return not any(
            node is ITERATION or (loop and loop.varies(node)) for key in polynomial for node in key
        )

    def form(self, value: Value) -> Polynomial:
        if isinstance(value, int):
            return {(): value} if value else {}
        for node in () if value in self.forms else walk([value], self.forms, _linear_operands):
            made: Polynomial = {(node,): 1}
            if _linear_operands(node):
                a, b = map(self.form, node.args)
                if node.op in ("ADD", "SUB"):
                    made = plus(a, b, 1 if node.op == "ADD" else -1)
                elif node.op == "XOR":
                    made = plus(b, a, -1)
                else:
                    made = _times(a, b) if node.op == "MUL" else plus({}, a, 1 << b[()])
            simple = len(made) <= _MOST_TERMS and all(len(key) <= 4 for key in made)
            self.forms[node] = made if simple else {(node,): 1}
        return self.forms[value]

    def progression(self, value: Value) -> Progression | None:
        form = self.form(value)
        start = {key: factor for key, factor in form.items() if key[:1] != (ITERATION,)}
        step = {key[1:]: factor for key, factor in form.items() if key[:1] == (ITERATION,)}
        return Progression(start, step) if self.is_invariant(start) and self.is_invariant(step) else None

    def at(self, iteration: Value) -> Substitution:
        """Gives progressions their values in that iteration."""
        make = self.make
        values = {
            phi: make("ADD", self.starts[phi], make("MUL", materialise(make, step), iteration))
            for phi, step in self.steps.items()
        }
        return Substitution(make, values)

    @cached_property
    def _at_start(self) -> Substitution:
        return self.at(0)

    def first(self, value: Value) -> Value:
        """A progression's value in the first iteration."""
        assert self.loop
        natural = self._at_start(value)
        progression = self.progression(value)
        # Terms that vary may cancel in the polynomial though they stay in the expression.
        return (
            materialise(self.make, progression.start)
            if progression and self.loop.varies(natural)
            else natural
        )


def trip_count(affine: Affine, facts: Facts, ending: Value) -> Value | None:
    """How often a loop runs, if its latch branches on `ending`, and that compares a counter with a bound."""
    loop, make = affine.loop, affine.make
    assert loop
    (latch,) = loop.latches
    condition, negated = test(ending)
    goes_on = (latch.successors[0] is loop.header) != negated
    if isinstance(condition, int):
        return None
    if condition.op in ("CMPLT", "CMPLTU"):
        return _count_to_bound(affine, facts, condition, goes_on)
    if (condition.op == "CMPEQ") == goes_on:
        return None
    gap = affine.progression(make("SUB", *condition.args) if condition.op == "CMPEQ" else condition)
    if not gap or not (step := constant_of(gap.step)):
        return None
    size, distance = abs(step), plus({}, gap.start, -1 if step > 0 else 1)
    if (known := constant_of(distance)) is not None:
        return None if known % (1 << 32) % size else sext(known % (1 << 32) // size + 1, 32) or None
    span = materialise(make, plus(distance, {(): size}))
    if size.bit_count() == 1:
        # Had the counter missed the bound, the loop would never end.
        if size > 256:
            return make("ADD", divide(make, materialise(make, distance), size), 1)
        return divide(make, span, size)
    if size & 1 or loop.notes.never_wraps:
        twos = size & -size
        quotient = make("MUL", divide(make, span, twos), pow(size // twos, -1, 1 << 32))
        return quotient if size & 1 else make.field(quotient, 0, 33 - twos.bit_length())
    return None


def _count_to_bound(affine: Affine, facts: Facts, compare: Node, goes_on: bool) -> Value | None:
    loop, make = affine.loop, affine.make
    assert loop
    low, high = compare.args if goes_on else compare.args[::-1]
    gap = affine.progression(make("SUB", high, low))
    if not gap or not (step := constant_of(gap.step)) or step > 0 or loop.varies(low) == loop.varies(high):
        return None
    # With a power of two for a step, a counter that wraps round never meets the bound.
    size = -step
    if size.bit_count() > 1 and not loop.notes.never_wraps:
        return None

    def passes(a: Value, b: Value) -> Value:
        return make(compare.op, a, b) if goes_on else make.invert(make(compare.op, b, a))

    a, b = affine.first(low), affine.first(high)
    room = plus(gap.start, {(): 0 if goes_on else 1})
    earlier = (make("ADD", a, -size), b) if loop.varies(low) else (a, make("ADD", b, size))
    if size.bit_count() == 1 and facts.holds(passes(*earlier)):
        return _divide_up(make, facts, materialise(make, plus(room, {(): size})), size)
    count = make("ADD", _divide_up(make, facts, materialise(make, room), size), 1)
    return count if facts.holds(passes(a, b)) else make("SELECT", passes(a, b), count, 1)


def _divide_up(make: Algebra, facts: Facts, span: Value, size: int) -> Value:
    """For a span of at least 1."""
    if facts.divisor(span) % size == 0:
        return divide(make, span, size)
    return make("ADD", divide(make, make("ADD", span, -1), size), 1)


def divide(make: Algebra, value: Value, divisor: int) -> Value:
    quotient = Integers(make).divide_by_constant((value,), divisor, signed=False)
    assert quotient
    return quotient[0]
