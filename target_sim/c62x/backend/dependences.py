"""Which operations have to wait for which, and for how many cycles."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from target_sim.c62x.backend import memory
from target_sim.c62x.backend.code import BRANCH_CYCLES, END, LOAD, LOOP, STACK_POINTER, Op, Routine
from target_sim.c62x.backend.ir import Reg

FLOW, ANTI, OUTPUT, ORDER = range(4)
"""Read after write, write after read, write after write, and memory or control registers."""

MAX_STRETCH = 200
"""Operations that are scheduled together; memory dependences grow with its square."""


class Edge(NamedTuple):
    first: int
    second: int
    latency: int
    kind: int
    reg: Reg | None = None
    distance: int = 0
    """Iterations from `first` to `second`."""


def register_edges(ops: Sequence[Op], in_flight: bool = False) -> list[Edge]:
    """With `in_flight`, a register may be read while a later write to it is under way.

    An interrupt would let that write land early, so only software pipelines rely on it.
    """
    edges = []
    writers: dict[Reg, list[int]] = {}
    readers: dict[Reg, list[int]] = defaultdict(list)
    versions: dict[Reg, int] = {}
    # Two operations exclude each other if their conditions add up to zero.
    conditions: list[int] = []
    for index, op in enumerate(ops):
        condition = 0
        if guard := op.guard:
            condition = versions.setdefault(guard.reg, index + 1) * 2 + (guard.reg in op.writes)
            condition = -condition if guard.negated else condition
        conditions.append(condition)
        opposite = -condition or None
        for reg in op.reads:
            for writer in writers.get(reg, ()):
                if conditions[writer] != opposite or (guard and reg is guard.reg):
                    edges.append(Edge(writer, index, ops[writer].latency(reg), FLOW, reg))
            readers[reg].append(index)
        for reg in op.writes:
            latency = op.latency(reg)
            for reader in readers.get(reg, ()):
                if reader != index:
                    edges.append(Edge(reader, index, 1 - latency if in_flight else 0, ANTI, reg))
            for writer in writers.get(reg, ()):
                if writer != index:
                    gap = ops[writer].latency(reg) - latency + (conditions[writer] != opposite)
                    edges.append(Edge(writer, index, gap if in_flight else max(gap, 0), OUTPUT, reg))
            if op.kills:
                writers[reg], readers[reg] = [index], []
            else:
                writers.setdefault(reg, []).append(index)
            versions.pop(reg, None)
    return edges


def memory_latency(first: Op, second: Op) -> int:
    """Within a packet, a load reads before a store writes."""
    return 0 if first.kind == LOAD and not (first.access.volatile and second.access.volatile) else 1


def order_edges(routine: Routine, ops: Sequence[Op], places: Mapping[Op, memory.Place]) -> Iterator[Edge]:
    """Within one pass through `ops`."""
    accesses: list[int] = []
    ordered: list[int] = []
    for index, op in enumerate(ops):
        if op.address:
            passive = op.kind == LOAD and not op.access.volatile
            for earlier in ordered if passive else accesses:
                if memory.distance(routine, ops[earlier], op, places, 0) == 0:
                    yield Edge(earlier, index, memory_latency(ops[earlier], op), ORDER)
            accesses.append(index)
            if not passive:
                ordered.append(index)
        elif op.dest is STACK_POINTER and routine.exposed_frame:
            # An interrupt may overwrite the frame as soon as it is given up.
            yield from (Edge(earlier, index, 0, ORDER) for earlier in accesses)


def stretches(routine: Routine, ops: list[Op]) -> Iterator[tuple[list[Op], Op | None]]:
    """Runs of operations that may be reordered, each with the one that ends it."""
    run: list[Op] = []
    for op in ops:
        if op.kind >= END or op.name == "MVC" or (op.dest is STACK_POINTER and routine.dynamic_stack):
            yield run, op
            run = []
        else:
            run.append(op)
            if len(run) == MAX_STRETCH:
                yield run, None
                run = []
    if run:
        yield run, None


def plan(
    routine: Routine, ops: list[Op], end: Op | None
) -> tuple[list[Edge], list[int], dict[Op, memory.Place]]:
    """The dependences within a stretch, the cycles from each operation to its end, and the addresses."""
    places = memory.Tracker(routine).places(ops) if sum(op.address is not None for op in ops) else {}
    edges = register_edges(ops)
    edges += order_edges(routine, ops, places)
    # A branch issues six cycles before the end, and a pipeline wants its pointers before its sums.
    early = dict.fromkeys(end.reads[len(end.uses) :], BRANCH_CYCLES) if end else {}
    if end and end.kind == LOOP:
        early = end.pipeline.lead_times()
    height = [max([op.latency(reg) + early.get(reg, 0) for reg in op.writes], default=1) for op in ops]
    for edge in sorted(edges, key=lambda edge: -edge.first):
        height[edge.first] = max(height[edge.first], edge.latency + height[edge.second])
    return edges, height, places
