"""Strings blocks into paths with one entry, and schedules each path as a whole."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from target_sim.c62x.backend import dependences
from target_sim.c62x.backend.code import (
    CALL,
    END,
    LOOP,
    RETURN_ADDRESS,
    STACK_POINTER,
    Node,
    Op,
    Routine,
    inverse,
)
from target_sim.c62x.backend.ir import Symbol
from target_sim.c62x.backend.liveness import Liveness
from target_sim.c62x.backend.timeline import Timeline

_COPY_OPS, _COPY_OPS_AFTER_PIPELINE = 8, 40
"""The size up to which a block where paths join is copied into one of them, to fill its idle cycles."""


@dataclass(eq=False)
class _Trace:
    steps: list[tuple[Node, Node | None]] = field(default_factory=list)
    """Each block, with the successor by which the path goes on."""

    @property
    def head(self) -> Node:
        return self.steps[0][0]

    def targets(self) -> Iterator[Node]:
        for node, onward in self.steps:
            yield from (each for each in node.successors if each is not onward)
        if final := self.steps[-1][1]:
            yield final


def _onward(node: Node, position: dict[Node, int]) -> Node | None:
    if not node.successors or (node.end and node.end.name != "B"):
        return None
    return min(node.successors, key=lambda each: (position[each] <= position[node], position[each]))


def _form_traces(routine: Routine, opt: int) -> list[_Trace]:
    position = {node: index for index, node in enumerate(routine.nodes)}
    entries = Counter(each for node in routine.nodes for each in node.successors)
    traces: dict[Node, _Trace] = {}
    heads = {routine.nodes[0]}
    # Edges into a block with one predecessor all come from earlier blocks, so one pass finds every head.
    for head in routine.nodes:
        if head not in heads and entries[head] < 2:
            continue
        trace = traces[head] = _Trace()
        node, allowance, copying = head, _COPY_OPS if opt else -1, False
        while True:
            onward = _onward(node, position)
            trace.steps.append((node, onward))
            if any(op.kind == LOOP for op in node.ops):
                allowance = _COPY_OPS_AFTER_PIPELINE
            if (
                not onward
                or onward.feedback
                or onward.depth > node.depth
                or position[onward] <= position[node]
            ):
                break
            copying |= entries[onward] > 1 or onward in heads
            if copying:
                allowance -= max(len(onward.ops), 1)
                if allowance < 0 or onward.table or any(op.kind > END for op in onward.ops):
                    break
            node = onward
        heads.update(trace.targets())
    reached, pending = set(), [routine.nodes[0]]
    while pending:
        if (head := pending.pop()) not in reached:
            reached.add(head)
            pending += traces[head].targets()
    return [trace for head, trace in traces.items() if head in reached]


def schedule(
    routine: Routine, opt: int, label_of: Callable[[Node | None], str], new_label: Callable[[], str]
) -> Iterator[tuple[Node, Timeline]]:
    """The paths in the order of memory, each with its first block. `label_of(None)` is the function's end."""
    liveness = Liveness(routine.nodes)
    traces = _form_traces(routine, opt)
    for trace, following in zip(traces, [*traces[1:], None], strict=True):
        line = Timeline(routine)
        for node, onward in trace.steps:
            ops, links = [], {}
            for op in node.ops:
                if op.kind == CALL:
                    link = links[op] = Symbol(new_label())
                    ops += [Op(name, (link,), RETURN_ADDRESS, None, op.location) for name in ("MVKL", "MVKH")]
                ops.append(op)
            for stretch, end in dependences.stretches(routine, ops):
                line.schedule(stretch, end)
                if not end:
                    continue
                if end.kind == CALL:
                    line.leave(end)
                    line.labels[line.floor].append(links[end].name)
                elif end.kind == LOOP:
                    end.pipeline.place(line)
                elif end.kind != END:
                    line.barrier(end)
                elif end.name == "B" and end.guard:
                    taken = node.successors[node.successors[0] is onward]
                    guard = inverse(end.guard) if node.successors[0] is onward else end.guard
                    live = liveness.at_start[taken].union(routine.source.reserved, [STACK_POINTER])
                    line.branch_off(Op("B", (Symbol(label_of(taken)),), None, guard, end.location), live)
                elif end.sources:
                    line.leave(end)
                elif following:
                    line.leave(Op("B", (Symbol(label_of(None)),), None, None, end.location))
        last, final = trace.steps[-1]
        if final and not (following and following.head is final):
            location = last.ops[-1].location if last.ops else None
            line.leave(Op("B", (Symbol(label_of(final)),), None, None, location))
        yield trace.head, line
