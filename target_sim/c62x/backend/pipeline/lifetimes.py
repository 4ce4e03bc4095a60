"""Bounds on the interval, and copies for values that would outlive it.

The next iteration overwrites a register one interval after this one wrote it, so a value that is needed
later than that has to move on to another register in time (SPRU198G 5.10).
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from target_sim.c62x.backend import shapes
from target_sim.c62x.backend.code import Op, move
from target_sim.c62x.backend.dependences import ANTI, OUTPUT, Edge
from target_sim.c62x.backend.ir import Pair, Reg
from target_sim.c62x.backend.pipeline.annealing.basics import MOST_CYCLES, MOST_OPS
from target_sim.c62x.backend.pipeline.body import Body

UNRELATED = -(1 << 24)
_MAX_ROUNDS = 12

Gaps = NDArray[np.int32]
"""`gaps[a, b]`: the fewest cycles by which operation `b` issues after `a` of the same iteration."""


class Graph(NamedTuple):
    body: Body
    edges: list[Edge]
    gaps: Gaps
    true_gaps: Gaps
    """As they would be with any number of registers."""


def closure(count: int, edges: Iterable[Edge], interval: int) -> Gaps | None:
    """Longest paths by Floyd and Warshall; None if a cycle takes longer than the interval allows."""
    gaps = np.full((count, count), UNRELATED, np.int32)
    longest = {(index, index): 0 for index in range(count)}
    for edge in edges:
        key, weight = (edge.first, edge.second), edge.latency - interval * edge.distance
        if weight > longest.get(key, UNRELATED):
            longest[key] = weight
    if count:
        gaps[tuple(zip(*longest, strict=True))] = list(longest.values())
    for middle in range(count):
        if gaps[middle, middle] > 0:
            return None
        np.maximum(gaps, gaps[:, middle, None] + gaps[middle], out=gaps)
    gaps[gaps < UNRELATED // 2] = UNRELATED
    return gaps


def is_reuse(edge: Edge) -> bool:
    """Whether a dependence is only there because a register is used again."""
    return edge.kind == ANTI or (edge.kind == OUTPUT and edge.distance > 0)


def resource_bound(ops: Sequence[Op]) -> int:
    """With the two sides sharing the work evenly."""
    used = shapes.counts(sum(op.shape.pooled for op in ops))
    return max(-(-count // (2 * capacity)) for count, capacity in zip(used, shapes.CAPACITIES, strict=True))


def recurrence_bound(count: int, edges: list[Edge]) -> tuple[int, list[Edge]]:
    """The least interval that the chains from one iteration to the next allow, and the tightest chain."""
    edges = [edge for edge in edges if not is_reuse(edge)]
    if not any(edge.distance for edge in edges):
        return 0, []
    low, high = 0, 1
    while (gaps := closure(count, edges, high)) is None:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        if (trial := closure(count, edges, middle)) is None:
            low = middle
        else:
            high, gaps = middle, trial

    def weight(edge: Edge) -> int:
        return edge.latency - high * edge.distance

    closing = max((e for e in edges if e.distance), key=lambda e: weight(e) + int(gaps[e.second, e.first]))
    if gaps[closing.second, closing.first] == UNRELATED:
        return 0, []
    chain, seen = [closing], {closing.second}
    while (here := chain[-1].second) != closing.first:
        onward = [edge for edge in edges if edge.first == here and edge.second not in seen]
        if not onward:
            break
        chain.append(max(onward, key=lambda edge: weight(edge) + int(gaps[edge.second, closing.first])))
        seen.add(chain[-1].second)
    return high, chain


def relieve(body: Body, interval: int, fixed: Sequence[Op] = ()) -> Graph | None:
    """The body with the copies that the interval needs, if it can be met. `fixed` also take units."""
    body = body.clone()
    for _ in range(_MAX_ROUNDS):
        ops = [*body.ops, *fixed]
        if len(ops) > MOST_OPS or not resource_bound(ops) <= interval <= MOST_CYCLES:
            return None
        edges, count = body.edges(), len(body.ops)
        if (true_gaps := closure(count, [edge for edge in edges if not is_reuse(edge)], interval)) is None:
            return None
        if (gaps := closure(count, edges, interval)) is not None:
            return Graph(body, edges, gaps, true_gaps)
        if not split(body, _too_long(true_gaps, [edge for edge in edges if is_reuse(edge)], interval)):
            return None
    return None


def _too_long(gaps: Gaps, reuses: list[Edge], interval: int) -> list[Edge]:
    """Those that cannot be met even alone; or else those that cannot be met along with the ones before."""

    def excess(edge: Edge) -> int:
        return edge.latency - interval * edge.distance + int(gaps[edge.second, edge.first])

    if alone := [edge for edge in reuses if excess(edge) > 0]:
        return alone
    together = []
    # Shortening a recurrence's own registers would lengthen it, so they come first.
    for edge in sorted(
        reuses, key=lambda edge: (edge.kind == ANTI, gaps[edge.first, edge.second] == UNRELATED, excess(edge))
    ):
        weight = edge.latency - interval * edge.distance
        if excess(edge) > 0:
            together.append(edge)
        elif weight > gaps[edge.first, edge.second]:
            np.maximum(gaps, gaps[:, edge.first, None] + weight + gaps[edge.second], out=gaps)
    return together


def split(body: Body, edges: list[Edge]) -> bool:
    """Let the late readers of registers read copies; False if none of them can."""
    ops = body.ops
    writers = {edge.reg: [i for i, op in enumerate(ops) if edge.reg in op.writes] for edge in edges}
    inserted: dict[int, list[Op]] = {}
    rebuilt = dict.fromkeys(edge.reg for edge in edges if edge.kind == OUTPUT)
    for reg in rebuilt:
        assert reg
        first, middle = writers[reg][0], writers[reg][len(writers[reg]) // 2]
        starts = reg not in body.carried or (ops[first].kills and reg not in ops[first].tied)
        plain = reg not in body.pairs and reg.number is None and reg not in ops[middle].tied
        if first != middle and starts and plain:
            # The first writes go elsewhere, and their result moves in just before the next changes it.
            early = {reg: Reg(reg.name, reg.side)}
            for index in range(first, middle + 1):
                ops[index] = body.rewrite(
                    ops[index], early if index > first else {}, early if index < middle else {}
                )
            arrival = [] if ops[middle].kills else [move(early[reg], reg, ops[middle].location)]
            inserted.setdefault(middle, []).extend(arrival)
    copies: dict[tuple[Reg, int], Reg] = {}
    for edge in edges:
        reg, reader = edge.reg, ops[edge.first]
        assert reg
        whole = any(isinstance(source, Pair) and reg in source for source in reader.sources)
        if edge.kind != ANTI or reg in rebuilt or reg not in reader.reads or reg in reader.tied or whole:
            continue
        if reg.number is not None and reader.anchor is reg:
            continue
        start = max((index + 1 for index in writers[reg] if index < edge.first), default=0)
        if (reg, start) not in copies:
            copies[reg, start] = Reg(reg.name, reg.side)
            inserted.setdefault(start, []).insert(0, move(reg, copies[reg, start], reader.location))
        ops[edge.first] = body.rewrite(reader, {reg: copies[reg, start]}, {})
    body.ops = [each for index, op in enumerate(ops) for each in (*inserted.get(index, ()), op)]
    return bool(inserted)
