"""Starts a loop's next trip in the delay slots of the branch that goes back, once registers are allocated."""

from target_sim.c62x.backend import dependences, flow
from target_sim.c62x.backend.code import BRANCH_CYCLES, STACK_POINTER, Node, Op, Routine, inverse
from target_sim.c62x.backend.ir import Guard, Reg
from target_sim.c62x.backend.liveness import Liveness

_MAX_OPS = 12


def rotate_loops(routine: Routine) -> None:
    """The first operations of a loop move to a block before it, and copies of them to its end."""
    nests = flow.find_loops(routine)
    if not nests:
        return
    before, live = flow.predecessors(routine.nodes), Liveness(routine.nodes).at_start
    for nest in nests:
        header, inside = nest.header, set(nest.nodes)
        latch, *others = (node for node in before[header] if node in inside)
        if others or header.cold or not header.ops or (latch.end and not latch.end.guard):
            continue
        guard, kept = None, {STACK_POINTER, *routine.source.reserved}
        if latch.end and (guard := latch.end.guard):
            guard = guard if latch.successors[0] is header else inverse(guard)
            kept |= {guard.reg} | live[latch.successors[latch.successors[0] is header]]
        copies = _opening(routine, header, guard, kept)
        if not copies or len(copies) == len(header.ops):
            continue
        opening = Node(list(copies), [header], depth=header.depth - 1)
        routine.nodes.append(opening)
        for node in before[header]:
            if node is not latch:
                node.successors = [opening if each is header else each for each in node.successors]
        live[opening], live[header] = live[header], live[header].union(*(op.writes for op in copies))
        header.ops = [op for op in header.ops if op not in copies]
        end = len(latch.ops) - bool(latch.end)
        latch.ops[end:end] = copies.values()
    flow.tidy(routine)


def _opening(routine: Routine, header: Node, guard: Guard | None, kept: set[Reg]) -> dict[Op, Op]:
    """What can be over by the time that a branch is taken, each with a copy that spares `kept` if it is not."""
    ops, _ = next(dependences.stretches(routine, header.ops))
    waits: list[list[dependences.Edge]] = [[] for _ in ops]
    for edge in dependences.plan(routine, ops, None)[0] if ops else ():
        waits[edge.second].append(edge)
    copies: dict[Op, Op] = {}
    starts: dict[int, int] = {}
    for index, op in enumerate(ops):
        start = max([0] + [starts.get(edge.first, 2 * BRANCH_CYCLES) + edge.latency for edge in waits[index]])
        if start + op.shape.latency > BRANCH_CYCLES or len(copies) == _MAX_OPS:
            continue
        copy = op.copy()
        if guard and not (op.is_harmless and kept.isdisjoint(op.writes)):
            if op.guard or guard.reg in op.writes:
                continue
            copy.guard = guard
            copy.refresh()
        copies[op], starts[index] = copy, start
    return copies
