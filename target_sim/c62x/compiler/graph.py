"""A function in the working form, and the rewriting that every pass shares."""

from collections.abc import Iterable

from target_sim.c62x.compiler.algebra import Algebra, low_bits
from target_sim.c62x.compiler.nodes import Block, Node, Value, walk
from target_sim.image import Location

_MOST_RECURSION = 40
"""Recursion is quicker than `walk`, but chains outgrow Python's stack."""


class Substitution:
    """Rebuilds expressions with some nodes replaced."""

    def __init__(self, make: Algebra, replaced: dict[Node, Value], simplify: bool = False) -> None:
        """With `simplify`, nodes whose operands stay the same are rebuilt too, as ranges have narrowed."""
        self.make, self.values, self.simplify = make, replaced, simplify

    def __call__(self, value: Value, depth: int = 0) -> Value:
        if isinstance(value, int):
            return value
        values = self.values
        if value in values:
            return values[value]
        if value.block and value.forward is None:
            return value
        if depth < _MOST_RECURSION:
            for child in self.children(value):
                if child.__class__ is Node and child not in values:
                    self(child, depth + 1)
            values[value] = self.rebuild(value)
        else:
            for node in walk([value], values, self.children):
                values[node] = self.rebuild(node)
        return values[value]

    def all(self, values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(map(self, values))

    def children(self, node: Node) -> Iterable[Value]:
        return node.args if not node.block else () if node.forward is None else (node.forward,)

    def rebuild(self, node: Node) -> Value:
        if node.block:
            return node if node.forward is None else self(node.forward)
        args: tuple[Value, ...] = tuple(map(self.values.get, node.args, node.args))  # type: ignore[arg-type]
        if args == node.args and not self.simplify:
            return node
        self.make.location = node.location
        made = self.make(node.op, *args, info=node.info)
        if isinstance(made, Node):
            made.name = made.name or node.name
        return made


def is_removable(node: Node) -> bool:
    if node.op == "LOAD":
        return not node.info.volatile
    return node.op in ("PHI", "EXIT") or (node.op == "CALL" and node.info.pure)


class Graph:
    def __init__(self) -> None:
        self.make = Algebra()
        self.entry = Block()
        self.blocks = [self.entry]
        """In reverse postorder, as of the last `reorder`."""
        self.location: Location | None = None
        self.parameters: list[tuple[tuple[Node, ...], int, bool]] = []
        """For each, its words, its bytes if it is one word, and whether it must be on the stack."""
        self.result_address: Node | None = None
        self.alignments: dict[object, int] = {}
        """In bytes, of what each ADDRESS node stands for."""

    def reorder(self) -> None:
        """Find the reachable blocks and their predecessors, after edges have changed."""
        order, seen = [], {self.entry}
        stack = [(self.entry, reversed(self.entry.successors))]
        while stack:
            for block in stack[-1][1]:
                if block not in seen:
                    seen.add(block)
                    stack.append((block, reversed(block.successors)))
                    break
            else:
                order.append(stack.pop()[0])
        self.blocks = order[::-1]
        for block in self.blocks:
            block.predecessors = []
        for block in self.blocks:
            for successor in dict.fromkeys(block.successors):
                successor.predecessors.append(block)
        for block in self.blocks:
            for phi in block.phis:
                inputs = phi.inputs()
                phi.set_inputs({source: inputs[source] for source in block.predecessors})

    def refresh(self, simplify: bool = False) -> None:
        """Put forwarded nodes' replacements in their place, and drop needless phis and dead code."""
        while True:
            rebuilt = Substitution(self.make, {}, simplify)
            for block in self.blocks:
                block.phis = [phi for phi in block.phis if phi.forward is None]
                block.code = [node for node in block.code if node.forward is None]
                for node in block.pinned():
                    node.args = rebuilt.all(node.args)
                    if node.op == "STORE":
                        node.args = *node.args[:2], low_bits(node.args[2], 8 * node.info.size_bytes)
            if not self._forward_needless():
                break
            while self._forward_needless():
                pass
            simplify = False
        roots = [node for block in self.blocks for node in block.pinned() if not is_removable(node)]
        own = {None, *self.blocks}
        live = set(walk(roots, children=lambda node: node.args if node.block in own else ()))
        for block in self.blocks:
            block.phis = [phi for phi in block.phis if phi in live]
            block.code = [node for node in block.code if node in live]

    def _forward_needless(self) -> bool:
        found = False
        for block in self.blocks:
            equal: dict[tuple[object, ...], Node] = {}
            for phi in (phi for phi in block.phis if phi.forward is None):
                distinct = {_final(arg) for arg in phi.args} - {phi}
                if len(distinct) <= 1:
                    phi.forward, found = distinct.pop() if distinct else 0, True
                elif (twin := equal.setdefault((phi.info, phi.args), phi)) is not phi:
                    phi.forward, found = twin, True
            for node in block.code:
                if node.op in ("LOAD", "STORE") and node.args[0] == 0 and node.forward is None:
                    node.forward, found = 0, True
        return found


def _final(value: Value) -> Value:
    while isinstance(value, Node) and value.forward is not None:
        value = value.forward
    return value
