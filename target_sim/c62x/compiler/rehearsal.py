"""Asks the pipeliner what it would make of a loop."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from target_sim.c62x.backend import frame, ir
from target_sim.c62x.backend.lower import lower
from target_sim.c62x.backend.pipeline import rehearse_loop
from target_sim.c62x.backend.pipeline.rehearsal import Rehearsal
from target_sim.c62x.backend.simplify import simplify
from target_sim.c62x.compiler.emission import emit
from target_sim.c62x.compiler.graph import Graph, Substitution
from target_sim.c62x.compiler.nodes import Node, Value, walk
from target_sim.c62x.compiler.replication import Replica


def rehearse(replica: Replica, longest_cycles: int) -> Rehearsal | None:
    """It tries no longer interval than that."""
    with _restored(replica.scratch):
        function = _alone(replica)
    routine = lower(function, map(str, count()).__next__)
    simplify(routine, 2)
    return rehearse_loop(routine, frame.reserved_registers(routine), longest_cycles)


@contextmanager
def _restored(graph: Graph) -> Iterator[None]:
    """Afterwards, the graph's blocks and pinned nodes are as they were."""
    nodes = [(n, n.args, n.info, n.forward) for block in graph.blocks for n in block.pinned()]
    blocks = [(b, b.phis[:], b.code[:], b.successors[:], b.predecessors[:]) for b in graph.blocks]
    yield
    for node, args, info, forward in nodes:
        node.args, node.info, node.forward = args, info, forward
    for block, phis, code, successors, predecessors in blocks:
        block.phis, block.code, block.successors, block.predecessors = phis, code, successors, predecessors


def _alone(replica: Replica) -> ir.Function:
    """A function that holds only the loop, and is given its invariants."""
    graph, loop, make = replica.scratch, replica.loop, replica.make

    def operands(node: Node) -> tuple[Value, ...]:
        """An invariant half of a word stays that, as the multiplier reads it for nothing."""
        return node.args if not node.block and (node.op == "FIELD" or loop.varies(node)) else ()

    users = [*replica.header.pinned(), replica.after.end]
    inside = walk((arg for node in users for arg in node.args), children=operands)
    replica.setup.code = []
    given: dict[Node, Value] = {}
    for node in inside:
        if not loop.varies(node) and node.op != "FIELD":
            parameter = given[node] = replica.setup.add(Node("PARAMETER"))
            # Its number orders operands, which must come out as they will in the real loop.
            parameter.range, parameter.number = node.range, node.number
            graph.parameters.append(((parameter,), 4, False))
    cut_off = Substitution(make, given)
    for node in users:
        node.args = cut_off.all(node.args)
    replica.after.end.args = (make.total("XOR", list(dict.fromkeys(replica.after.end.args))),)
    return emit(graph, "", may_saturate=True)
