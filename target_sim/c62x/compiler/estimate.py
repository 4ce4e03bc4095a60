"""A quick lower bound on a loop's initiation interval, to compare ways of unrolling it."""

from collections import Counter
from functools import cache
from itertools import combinations
from math import ceil
from typing import NamedTuple

from target_sim.c62x import isa
from target_sim.c62x.compiler.algebra import Algebra, test
from target_sim.c62x.compiler.flow import Loop
from target_sim.c62x.compiler.nodes import Node, Value, split_offset, walk
from target_sim.c62x.compiler.selection import Selection

_UNIT_SETS = [set(units) for size in (1, 2, 3) for units in combinations("LSD", size)] + [{"M"}]
CONTROL = Counter({frozenset("S"): 1, frozenset("LSD"): 1})
"""The branch and its counter."""
_STANDS_FOR = {
    "FIELD": "EXT",
    "MASK": "AND",
    "SELECT": "ADD",
    "PAIRED": "SADD",
    "LOAD": "LDW",
    "STORE": "STW",
}


class Estimate(NamedTuple):
    needs: Counter[frozenset[str]]
    """Instructions, by the kinds of unit that can run them."""
    recurrence_cycles: int
    accesses: int
    depth_cycles: int
    """From the start of one iteration to its end."""

    @staticmethod
    def pressure(needs: Counter[frozenset[str]]) -> list[float]:
        """The cycles for which each set of units is busy, the longest first."""
        busy = (
            sum(n for units, n in needs.items() if units <= some) / (2 * len(some)) for some in _UNIT_SETS
        )
        return sorted(busy, reverse=True)[:2]

    @property
    def resource_cycles(self) -> float:
        return self.pressure(self.needs)[0]

    @property
    def operations(self) -> int:
        return self.needs.total()

    @property
    def interval_cycles(self) -> int:
        return max(ceil(self.resource_cycles), self.recurrence_cycles)

    @property
    def likely_cycles(self) -> float:
        """In a loop of one cycle, two accesses cannot avoid each other's bank and little can cross sides."""
        return 1.9 if self.interval_cycles == 1 and self.accesses > 1 else self.interval_cycles

    @property
    def memory_bound(self) -> bool:
        return (self.accesses + 1) // 2 >= self.interval_cycles


@cache
def _timing(op: str) -> tuple[frozenset[str], int]:
    forms = isa.BY_MNEMONIC.get(_STANDS_FOR.get(op, op), [])
    return frozenset(form.unit for form in forms), 1 + forms[0].delay_slots if forms else 0


def estimate(make: Algebra, loop: Loop) -> Estimate:
    block, select = loop.header, Selection(make, may_saturate=True)
    accesses = [node for node in block.code if node.op in ("LOAD", "STORE")]
    inputs: dict[Node, tuple[Value, ...]] = {
        node: (
            test(select(node.args[0]))[0],
            split_offset(select(node.args[1]))[0],
            *select.all(node.args[2:]),
        )
        for node in accesses
    }
    nexts = {phi: select(phi.input(block)) for phi in block.phis}
    pointers = {args[1] for args in inputs.values()}
    nexts = {
        phi: value for phi, value in nexts.items() if not (phi in pointers and split_offset(value)[0] is phi)
    }

    def operands(node: Node) -> tuple[Value, ...]:
        return inputs.get(node, ()) if node.block else node.args if loop.varies(node) else ()

    order = [node for node in walk([*accesses, *nexts.values()], children=operands) if loop.varies(node)]
    uses = Counter([*nexts.values(), *(arg for node in order for arg in operands(node))])

    def is_free(node: Node) -> bool:
        """A selection costs nothing if one arm is a predicated update of the other."""
        arms = node.args[1:] if node.op == "SELECT" else ()
        return any(
            isinstance(a, Node) and uses[a] == 1 and not a.block and b in a.args for a in arms for b in arms
        )

    moves = sum(isinstance(value, Node) and value.block is block for value in nexts.values())
    # A selection between two values that are both needed again takes a copy as well.
    moves += sum(node.op == "SELECT" and all(uses[arm] > 2 for arm in node.args[1:]) for node in order)
    needs = Counter(_timing(node.op)[0] for node in order if not is_free(node))
    needs += CONTROL + Counter({frozenset("LSD"): moves})
    del needs[frozenset()]

    def times(start: Node | None) -> dict[Value, int]:
        ready: dict[Value, int] = {start: 0} if start else {}
        for node in order:
            before = [ready[arg] for arg in operands(node) if arg in ready]
            if before or not start:
                ready[node] = max(before, default=0) + _timing(node.op)[1] * (not is_free(node))
        return ready

    recurrence = max((times(phi).get(value, 1) for phi, value in nexts.items()), default=1)
    return Estimate(needs, recurrence, len(accesses), max(times(None).values(), default=1))
