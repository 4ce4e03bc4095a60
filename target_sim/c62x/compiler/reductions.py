"""Sums and other reductions: splitting them over several accumulators, and shortening their chains."""

import heapq
from collections import Counter
from typing import NamedTuple

from target_sim.c62x.compiler.affine import Affine, constant_of
from target_sim.c62x.compiler.algebra import Algebra
from target_sim.c62x.compiler.flow import Loop
from target_sim.c62x.compiler.graph import Substitution
from target_sim.c62x.compiler.nodes import MOST, Node, Value, Words, parts, walk, within

_IDEMPOTENT = {"MIN", "MAX", "MINU", "MAXU", "AND", "OR"}
_LATENCIES = {
    "LOAD": 5,
    "MUL": 2,
    "SMPY": 2,
    "SELECT": 1,
    "MIN": 2,
    "MAX": 2,
    "MINU": 2,
    "MAXU": 2,
    "RESULT": 0,
}
_CARRIED = 1000
"""Added to the time at which a value is ready if the next iteration waits for it."""


class Reduction(NamedTuple):
    phis: tuple[Node, ...]
    """Two for a 40- or 64-bit sum, and for an extreme with the place where it was first met."""
    op: str
    info: int | None = None

    def identity(self, start: Words) -> Words:
        return start if self.op in _IDEMPOTENT else (0,) * len(start)

    def combine(self, make: Algebra, a: Words, b: Words) -> Words:
        if self.info:
            return make.results(make("SUM", *a, *b, info=self.info))
        value = make(self.op, a[0], b[0])
        if len(a) == 1:
            return (value,)
        only_one = make("SELECT", make("CMPEQ", value, a[0]), a[1], b[1])
        return value, make("SELECT", make("CMPEQ", a[0], b[0]), make("MINU", a[1], b[1]), only_one)


def find_reductions(affine: Affine, loop: Loop, observed: list[Value]) -> list[Reduction]:
    """Accumulators that nothing looks at until the loop is over. `observed` is what is used after it."""
    block = loop.header
    nexts = {phi: phi.input(block) for phi in block.phis}
    used = [arg for node in block.code for arg in node.args] + [
        v for v in observed if v not in nexts.values()
    ]
    found = []
    for phi, value in (item for item in nexts.items() if item[0] not in affine.steps):
        reduction = (
            _wide_sum(phi, nexts) or _search(affine, phi, nexts) or Reduction((phi,), _operation(phi, value))
        )
        others = [other for key, other in nexts.items() if key not in reduction.phis]
        if reduction.op and set(reduction.phis).isdisjoint(walk(used + others)):
            found.append(reduction)
    return found


def _operation(phi: Node, value: Value) -> str:
    """The one associative operation by which `value` comes from `phi`, perhaps under conditions."""
    on_path, ops = {phi}, set()
    for node in walk([value]):
        marks = [arg in on_path for arg in node.args]
        if node.block or not any(marks):
            continue
        on_path.add(node)
        if node.op == "SUB" and marks == [True, False]:
            ops.add("ADD")
        elif not (node.op == "SELECT" and marks == [False, True, True]):
            ops.add(node.op if sum(marks) == 1 and node.op in ("ADD", "XOR", *_IDEMPOTENT) else "")
    return ops.pop() if len(ops) == 1 else ""


def _search(affine: Affine, best: Node, nexts: dict[Node, Value]) -> Reduction | None:
    """A running extreme, with a counter's value from whenever it was beaten."""
    extreme = nexts[best]
    if not (isinstance(extreme, Node) and extreme.op[:3] in ("MIN", "MAX") and best in extreme.args):
        return None
    candidate = extreme.args[extreme.args[0] is best]
    beaten = (best, candidate) if extreme.op[:3] == "MAX" else (candidate, best)
    for place, value in nexts.items():
        match parts(value, "SELECT"):
            case (condition, counter, old) if old is place and {best, place}.isdisjoint(walk([candidate])):
                signs = {extreme.op[3:], *(["", "U"] if all(within(x, 0, MOST) for x in beaten) else [])}
                found = affine.progression(counter)
                rises = found and constant_of(found.step) == 1 and constant_of(found.start) in (0, 1)
                if rises and any(parts(condition, "CMPLT" + sign) == beaten for sign in signs):
                    return Reduction((best, place), extreme.op)
    return None


def _wide_sum(phi: Node, nexts: dict[Node, Value]) -> Reduction | None:
    for whole in parts(nexts[phi], "RESULT"):
        for pair, addend in ((whole.args[:2], whole.args[2:]), (whole.args[2:], whole.args[:2])):
            if whole.op == "SUM" and pair[0] is phi and set(pair).isdisjoint(walk(addend)):
                results = [nexts.get(half) for half in pair]
                if [isinstance(r, Node) and (r.args, r.info) for r in results] == [
                    ((whole,), 0),
                    ((whole,), 1),
                ]:
                    return Reduction(pair, "SUM", whole.info)
    return None


def balance_sums(make: Algebra, loop: Loop, induction: set[Node]) -> None:
    """Add terms in the order in which they are ready: invariants first, and the recurrence's last of all."""
    block = loop.header
    roots = [arg for node in block.code for arg in node.args] + [phi.input(block) for phi in block.phis]
    order = walk(roots, children=lambda node: () if node.op == "PHI" or not loop.varies(node) else node.args)
    uses = Counter([*roots, *(arg for node in order if not node.block for arg in node.args)])
    ready: dict[Value, int] = {}
    for node in order:
        after = max((ready.get(arg, 0) for arg in node.args), default=0) + _LATENCIES.get(node.op, 1)
        carried = (
            _CARRIED * (node not in induction and node in walk([node.input(block)])) + 1
            if node in block.phis
            else 0
        )
        ready[node] = carried or after * loop.varies(node)
    inner = {arg for node in order if node.op in ("ADD", "SUB") for arg in node.args if uses[arg] == 1}
    inner = {n for n in inner if isinstance(n, Node) and n.op in ("ADD", "SUB") and loop.varies(n)}
    rebuilt = Substitution(make, {})
    for node in order:
        if node.op in ("ADD", "SUB") and node not in inner and not inner.isdisjoint(node.args):
            terms: list[tuple[int, int, bool, Value]] = []
            pending = [(node, False)]
            while pending:
                total, minus = pending.pop()
                for arg, negative in zip(total.args, (minus, minus != (total.op == "SUB")), strict=True):
                    if arg in inner:
                        pending.append((arg, negative))  # type: ignore[arg-type]
                    else:
                        terms.append((ready.get(arg, 0), len(terms), negative, rebuilt(arg)))
            make.location = node.location
            rebuilt.values[node] = _sum_in_order(make, terms)
    for node in block.code:
        node.args = rebuilt.all(node.args)
    for phi in block.phis:
        phi.set_inputs(phi.inputs() | {block: rebuilt(phi.input(block))})
    end = block.successors[1].end
    end.args = rebuilt.all(end.args)


def _sum_in_order(make: Algebra, terms: list[tuple[int, int, bool, Value]]) -> Value:
    heapq.heapify(terms)
    while len(terms) > 1:
        (_, _, minus_a, a), (time, place, minus_b, b) = heapq.heappop(terms), heapq.heappop(terms)
        total = make("ADD", a, b) if minus_a == minus_b else make("SUB", *((b, a) if minus_a else (a, b)))
        heapq.heappush(terms, (time + bool(time), place, minus_a and minus_b, total))
    return make("SUB", 0, terms[0][3]) if terms[0][2] else terms[0][3]
