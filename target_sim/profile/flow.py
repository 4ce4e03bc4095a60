"""Finds loops in the flow that a run really took, so the code needs no markers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from target_sim.engine import Counters, Counts, Edge

Graph = dict[int, dict[int, int]]
"""Block to successor to count. A block is named by the index of its first instruction."""


@dataclass(frozen=True)
class Cycle:
    """A loop. Instructions are indices into `Counters.addresses`."""

    header: int
    latch: int
    """The instruction that most often goes back to the header."""
    instructions: Counts
    trips: int
    entries: int
    depth: int
    parent: int | None
    """Position of the enclosing loop in the list."""


def find_loops(counters: Counters, entry_address: int) -> list[Cycle]:
    """Outer loops come before those inside them.

    A loop is a strongly connected set of blocks. Cutting the edges back to its header leaves the inner ones,
    which also works for code that jumps into the middle of a loop.
    """
    graph, ends = _blocks(counters, entry_address)
    sources = _reverse(graph)
    loops: list[Cycle] = []
    pending: list[tuple[set[int], int | None, int]] = [(set(graph), None, 0)]
    while pending:
        blocks, parent, depth = pending.pop()
        for body in _components(blocks, graph, sources):
            outside = {
                b: counters.executed[b] - sum(n for s, n in sources[b].items() if s in body) for b in body
            }
            header = max(sorted(body), key=outside.__getitem__)
            back = {source: count for source, count in sources[header].items() if source in body}
            if not back:
                continue
            for source in back:
                del graph[source][header], sources[header][source]
            instructions = np.concatenate([np.arange(block, ends[block]) for block in sorted(body)])
            latch = ends[max(back, key=back.__getitem__)] - 1
            trips, entries = int(counters.executed[header]), max(int(sum(outside.values())), 1)
            loops.append(Cycle(header, latch, instructions, trips, entries, depth, parent))
            pending.append((body, len(loops) - 1, depth + 1))
    return loops


def _blocks(counters: Counters, entry_address: int) -> tuple[Graph, dict[int, int]]:
    """The flow within functions, where a call just falls through; and each block's end."""
    addresses, edges = counters.addresses, counters.edges.reshape(-1, 5)
    size = len(addresses)
    source, target = (np.searchsorted(addresses, edges[:, column]).clip(max=size - 1) for column in (0, 1))
    count, kind = edges[:, 2], edges[:, 3]
    arriving, leaving = counters.executed.copy(), counters.executed.copy()
    np.subtract.at(arriving, target[kind != Edge.RETURN], count[kind != Edge.RETURN])
    np.subtract.at(leaving, source[kind != Edge.CALL], count[kind != Edge.CALL])
    arriving[addresses == entry_address] -= 1
    falls = np.minimum(leaving[:-1], arriving[1:])
    jumps = kind == Edge.JUMP
    starts = {0, *target[kind != Edge.RETURN].tolist(), *(source[jumps] + 1).tolist()}
    starts = (starts | set((np.flatnonzero(falls <= 0) + 1).tolist())) - {size}
    firsts = sorted(starts)
    ends = dict(zip(firsts, [*firsts[1:], size], strict=True))
    graph: Graph = {
        b: {end: int(falls[end - 1])} if end < size and falls[end - 1] > 0 else {} for b, end in ends.items()
    }
    block_ending = {end - 1: block for block, end in ends.items()}
    for last, to, times in zip(
        source[jumps].tolist(), target[jumps].tolist(), count[jumps].tolist(), strict=True
    ):
        successors = graph[block_ending[last]]
        successors[to] = successors.get(to, 0) + times
    return graph, ends


def _reverse(graph: Graph) -> Graph:
    sources: Graph = defaultdict(dict)
    for block, successors in graph.items():
        for successor, count in successors.items():
            sources[successor][block] = count
    return sources


def _components(blocks: set[int], graph: Graph, sources: Graph) -> list[set[int]]:
    """Strongly connected components, by Kosaraju's two searches."""
    unseen = set(blocks)
    order = [block for root in sorted(blocks) for block in _search(root, graph, unseen)]
    unseen = set(blocks)
    return [body for root in reversed(order) if (body := set(_search(root, sources, unseen)))]


def _search(root: int, graph: Graph, unseen: set[int]) -> Iterator[int]:
    """Depth first, yielding each block as it is finished."""
    stack = [(-1, iter([root]))]
    while stack:
        block = next((block for block in stack[-1][1] if block in unseen), None)
        if block is not None:
            unseen.remove(block)
            stack.append((block, iter(graph[block])))
        elif (finished := stack.pop()[0]) >= 0:
            yield finished
