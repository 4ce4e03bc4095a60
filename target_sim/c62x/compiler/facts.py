"""What is known at one place in a function: the user's promises, and the tests that led there."""

from target_sim.c62x.compiler.algebra import is_flag, test
from target_sim.c62x.compiler.flow import Flow
from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.nodes import LEAST, MOST, Block, Node, Range, Value, parts, split_offset
from target_sim.c62x.compiler.ranges import bounds, meet

_DEPTH = 24
_TRACKED = 256
Congruence = tuple[int, int]
"""A power of two up to 256, and what the value leaves when divided by it."""


def _congruence(modulus: int, residue: int) -> Congruence:
    modulus = min(modulus, _TRACKED)
    return modulus, residue % modulus


def _divisor(known: Congruence) -> int:
    return known[1] & -known[1] or known[0]


class Facts:
    def __init__(self, graph: Graph, flow: Flow, block: Block) -> None:
        """As of the end of `block`."""
        self.make, self.alignments = graph.make, graph.alignments
        self.truths: dict[Value, bool] = {}
        self.ranges: dict[Node, Range] = {}
        self.congruences: dict[Node, Congruence] = {}
        self._ranges: dict[Node, Range] = {}
        self._congruences: dict[Node, Congruence] = {}
        for passed in flow.dominators(block):
            for node in passed.code:
                if node.op == "ASSUME":
                    self.learn(node.args[0], True)
            if len(passed.predecessors) == 1 and (source := passed.predecessors[0]).end.op == "BRANCH":
                self.learn(source.end.args[0], source.successors[0] is passed)

    def learn(self, condition: Value, truth: bool) -> None:
        value, negated = test(condition)
        if isinstance(value, int):
            return
        self.truths[value] = truth = truth != negated
        if truth and value.op == "FIELD":
            lowest, width, signed = value.info
            self.truths[self.make.field(value.args[0], lowest, width, not signed)] = True
        match value.op, value.args, truth:
            case ("OR", _, False) | ("AND", _, True) if not truth or all(map(is_flag, value.args)):
                for arg in value.args:
                    self.learn(arg, truth)
            case "CMPEQ", (Node() as a, int(number)), True:
                self.equals(a, number)
            case "CMPLT", (a, b), _:
                (least_a, most_a), (least_b, most_b) = (self.range(arg, 0) for arg in (a, b))
                self.limit(a, (LEAST, most_b - 1) if truth else (least_b, MOST))
                self.limit(b, (least_a + 1, MOST) if truth else (LEAST, most_a))
            case "CMPLTU", (a, int(number)), True if number > 0:
                self.limit(a, (0, number - 1))
            case "CMPLTU", (int(number), b), False if number >= 0:
                self.limit(b, (0, number))
            case _, _, False:
                self.equals(value, 0)

    def limit(self, value: Value, interval: Range) -> None:
        if isinstance(value, Node):
            least, most = self.ranges[value] = meet(self.ranges.get(value, value.range), interval)
            base, offset = split_offset(value)
            if offset and least - offset >= LEAST and most - offset <= MOST:
                self.limit(base, (least - offset, most - offset))

    def equals(self, value: Node, number: int) -> None:
        self.limit(value, (number, number))
        if value.op == "FIELD" and value.info[0] == 0:
            self.leaves(value.args[0], 1 << value.info[1], number)
        elif value.op == "AND" and isinstance(mask := value.args[1], int):
            self.leaves(value.args[0], ~mask & mask + 1, number)

    def leaves(self, value: Value, modulus: int, residue: int) -> None:
        if isinstance(value, Node):
            self.congruences[value] = max(_congruence(modulus, residue), self.congruences.get(value, (1, 0)))
            base, offset = split_offset(value)
            if offset:
                self.leaves(base, modulus, residue - offset)
            for arg in parts(value, "OR") if residue == 0 else ():
                self.leaves(arg, modulus, 0)

    def holds(self, condition: Value) -> bool:
        value, negated = test(condition)
        least, most = self.range(value)
        return self.truths.get(value, bool(least) if least == most else negated) != negated

    def range(self, value: Value, depth: int = _DEPTH) -> Range:
        if isinstance(value, int):
            return value, value
        known = self.ranges.get(value, value.range)
        if depth and value not in self._ranges:
            if value.args and not value.block:
                known = meet(
                    known, bounds(value.op, value.info, [self.range(a, depth - 1) for a in value.args])
                )
            self._ranges[value] = (1, known[1]) if known[0] == 0 and self.truths.get(value) else known
        return self._ranges[value] if depth else known

    def divisor(self, value: Value) -> int:
        """A power of two that the value is a multiple of."""
        return _divisor(self.congruence(value))

    def congruence(self, value: Value, depth: int = _DEPTH) -> Congruence:
        if isinstance(value, int):
            return _congruence(_TRACKED, value)
        if value not in self._congruences:
            told = self._congruences[value] = self.congruences.get(value, (1, 0))
            if depth:
                self._congruences[value] = max(told, _congruence(*self._derive(value, depth - 1)))
        return self._congruences[value]

    def _derive(self, node: Node, depth: int) -> Congruence:
        if node.forward is not None:
            return self.congruence(node.forward, depth)
        if node.op == "ADDRESS":
            return self.alignments[node.info], 0
        if node.op == "PHI":
            return self._of_phi(node, depth)
        if node.op not in ("ADD", "SUB", "MUL", "SHL", "AND", "FIELD", "SELECT", "MIN", "MAX", "EXIT"):
            return 1, 0
        known = [self.congruence(arg, depth) for arg in node.args]
        (m, r), (n, s) = known[0], known[-1]
        match node.op:
            case "ADD" | "SUB":
                return min(m, n), r + s if node.op == "ADD" else r - s
            case "MUL":
                return min(m * _divisor((n, s)), n * _divisor((m, r))), r * s
            case "SHL":
                shift = node.args[1]
                return (m << shift, r << shift) if isinstance(shift, int) else (_divisor((m, r)), 0)
            case "AND":
                return max(map(_divisor, known)), 0
            case "FIELD":
                return max(1, min(m >> node.info[0], 1 << node.info[1])), r >> node.info[0]
        return _either(known[-2:])

    def _of_phi(self, phi: Node, depth: int) -> Congruence:
        """Adding multiples of the modulus on the way round a loop changes nothing."""
        starts, modulus = [], _TRACKED
        for value in phi.args:
            steps = _steps_from(phi, value, depth)
            if steps is None:
                starts.append(self.congruence(value, depth))
            else:
                known = [self.congruence(step, depth) for step in steps]
                modulus = min(
                    modulus,
                    _divisor(
                        _congruence(min((m for m, _ in known), default=_TRACKED), sum(r for _, r in known))
                    ),
                )
        first, residue = _either(starts)
        return min(first, modulus), residue


def _steps_from(phi: Node, value: Value, depth: int) -> list[Value] | None:
    """What is added to `phi` to give `value`, if that is how it comes about."""
    if value is phi:
        return []
    for inner, step in (
        (parts(value, "ADD"), parts(value, "ADD")[::-1]) if depth and parts(value, "ADD") else ()
    ):
        if (steps := _steps_from(phi, inner, min(depth - 1, 6))) is not None:
            return [*steps, step]
    return None


def _either(known: list[Congruence]) -> Congruence:
    modulus, residue = known[0] if known else (1, 0)
    for other, rest in known:
        modulus = _divisor(_congruence(min(modulus, other), residue - rest))
    return modulus, residue


def apply_entry_promises(graph: Graph) -> None:
    """Those made before the function can return or branch hold throughout it."""
    if all(node.op != "CALL" for node in graph.entry.code):
        for node, interval in Facts(graph, Flow(graph), graph.entry).ranges.items():
            # Were a promise about low bits folded to a constant, the alignment that it gives would be lost.
            node.range = interval if interval[0] < interval[1] or node.block else node.range
