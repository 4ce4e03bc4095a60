"""Moves local variables from the frame to registers, where their address is never taken."""

import itertools
from collections import defaultdict

from target_sim.c62x.backend.ir import Slot
from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.nodes import Block, Node, Value, split_offset, walk

Cell = tuple[Node, int]
"""The address of a slot, and an offset in it."""


def _cell(address: Value) -> Cell | None:
    base, offset = split_offset(address)
    return (base, offset) if isinstance(base, Node) and isinstance(base.info, Slot) else None


def _promotable(pinned: list[Node]) -> set[Node]:
    """Slots used only by plain accesses that coincide or keep apart."""
    pieces: dict[Node, set[tuple[int, int]]] = defaultdict(set)
    other_uses: list[Value] = []
    for node in pinned:
        cell = _cell(node.args[1]) if node.op in ("LOAD", "STORE") and not node.info.volatile else None
        if cell:
            pieces[cell[0]].add((cell[1], cell[1] + node.info.size_bytes))
        other_uses += node.args[:1] + node.args[2:] if cell else node.args
    apart = set()
    for slot, spans in pieces.items():
        ordered = sorted(spans)
        if all(a[1] <= b[0] for a, b in itertools.pairwise(ordered)):
            apart.add(slot)
    return apart - set(walk(other_uses))


def promote_slots(graph: Graph) -> None:
    pinned = [node for block in graph.blocks for node in block.pinned()]
    if any(node.op == "CALL" and node.info.returns_twice for node in pinned):
        return
    if not (slots := _promotable(pinned)):
        return
    accesses = {
        node: cell
        for node in pinned
        if node.op in ("LOAD", "STORE") and (cell := _cell(node.args[1])) and cell[0] in slots
    }
    last = {(node.block, cell): node.args[2] for node, cell in accesses.items() if node.op == "STORE"}
    first: dict[tuple[Block, Cell], Value] = {}
    unfinished: list[tuple[Node, Block, Cell]] = []

    def on_entry(block: Block, cell: Cell) -> Value:
        while len(block.predecessors) == 1 and (block.predecessors[0], cell) not in last:
            block = block.predecessors[0]
        if len(block.predecessors) < 2:
            return last[block.predecessors[0], cell] if block.predecessors else 0
        if (block, cell) not in first:
            phi = first[block, cell] = block.phi({})
            unfinished.append((phi, block, cell))
        return first[block, cell]

    current: dict[tuple[Block | None, Cell], Value] = {}
    for node, cell in accesses.items():
        assert node.block
        if node.op == "STORE":
            current[node.block, cell], node.forward = node.args[2], 0
        else:
            value = current[node.block, cell] if (node.block, cell) in current else on_entry(node.block, cell)
            graph.make.location = node.location
            node.forward = graph.make.field(value, 0, 8 * node.info.size_bytes, node.info.signed)
    while unfinished:
        phi, block, cell = unfinished.pop()
        phi.set_inputs(
            {p: last[p, cell] if (p, cell) in last else on_entry(p, cell) for p in block.predecessors}
        )
    graph.refresh()
