"""The states of the pipeline that hot code goes through.

Which results are in flight, and which instructions issued them, is known from the path taken. So a node, a
packet with that knowledge, needs no queue.
"""

from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

from target_sim.c62x.simulator.chip import cpu, state
from target_sim.c62x.simulator.chip.state import PC, SAT, State
from target_sim.c62x.simulator.code import Code

MAX_BATCH_NODES = 1000
"""Ctrl-C cannot stop LLVM, so this and `_MAX_LOOP_OPS` keep each of its jobs under a second."""
_WARM_SHARE = 16
"""Paths that have run at least this fraction as often as a hot packet are translated along with it."""
_UNROLLED_OPS = 96
_MAX_COPIES = 12
_MAX_LOOP_OPS = 750
"""A longer loop is treated as straight code, which compiles sooner."""


class Item(NamedTuple):
    """As `state.Item`."""

    delay: int
    register: int
    writer: int
    certain: bool

    def after(self, cycles: int) -> "Item":
        return Item(self.delay - cycles, self.register, self.writer, self.certain)


class Node(NamedTuple):
    packet: int
    shadow: int
    items: tuple[Item, ...]


class Way(NamedTuple):
    taken: int
    edge: int
    """0 for falling through."""
    node: Node


class Outcome(NamedTuple):
    """One way for a packet to end: by a branch that lands, or else by falling through."""

    cycles: int
    branch: Item | None
    exit: Node
    """With packet 0, for the interpreter to find the way."""
    ways: list[Way]
    """Those that are worth translating, the most used first."""


class Graph:
    """From where the CPU is, every path that has been taken often enough, up to the `translated` nodes."""

    def __init__(self, s: State, code: Code, translated: Container[Node]) -> None:
        self._state, self._code = s, code
        self._issued: dict[int, list[Item]] = {}
        self.outcomes: dict[Node, list[Outcome]] = {}
        self.heads: dict[Node, int] = {}
        """The nodes that start a tree. For one that starts a loop, the copies to make of that; else 0."""
        seed = self._present_node()
        arrivals, waiting = Counter([seed, seed]), [] if seed in translated else [seed]
        for node in waiting:
            self.outcomes[node] = list(self._outcomes(node))
            for way in self._ways(node):
                if way.node not in arrivals and way.node not in translated and len(waiting) < MAX_BATCH_NODES:
                    waiting.append(way.node)
                arrivals[way.node] += 1
        self.heads = {node: 0 for node in self.outcomes if arrivals[node] > 1}
        for head in list(self.heads):
            self._find_loop(head)

    def issued(self, packet: int) -> list[Item]:
        """The results that a packet puts in flight."""
        if packet not in self._issued:
            decoded, items = self._code.packets[packet], []
            for number, (position, op) in enumerate(decoded.shape.ops, decoded.first_op):
                certain = not op.predicate
                items += [Item(op.delay, op.target + part, number, certain) for part in range(op.results)]
                items += [Item(0, op.operands[0], number, certain)] * op.modify
                if "sat(" in decoded.shape.instructions[position].form.meaning:
                    items.append(Item(op.delay + 1, SAT, number, False))
            self._issued[packet] = items
        return self._issued[packet]

    def _ways(self, node: Node) -> list[Way]:
        return [way for outcome in self.outcomes[node] for way in outcome.ways]

    def _find_loop(self, head: Node) -> None:
        """Follow the most used ways. If they lead back, what leaves that path gets trees of its own."""
        node, ops, others = head, 0, []
        while node in self.outcomes and (node not in self.heads or not ops) and (ways := self._ways(node)):
            ops += max(self._state.packets[node.packet].op_count, 1)
            node = max(ways).node
            others += [way.node for way in ways if way.node != node]
        if node == head and 0 < ops <= _MAX_LOOP_OPS:
            self.heads |= {other: 0 for other in others if other in self.outcomes and other not in self.heads}
            # Handing results on to the next trip is most of the work in a short pipelined loop.
            self.heads[head] = max(1, min(_UNROLLED_OPS // ops, _MAX_COPIES)) if head.items else 1

    def _present_node(self) -> Node:
        s, items = self._state, []
        for delay in range(cpu.BRANCH_TICKS - 1):
            slot = s.queue[s.tick + delay & 7]
            for register in (register for register in range(SAT + 1) if slot.mask >> register & 1):
                writer = slot.writers[register]
                items.append(Item(delay, register, writer, register != SAT and not s.ops[writer].predicate))
        return Node(s.packet, max(0, s.shadow - s.tick), tuple(items))

    def _outcomes(self, node: Node) -> Iterator[Outcome]:
        s, least = self._state, max(1, self._state.hot_count // _WARM_SHARE)
        packet, issued = s.packets[node.packet], self.issued(node.packet)
        items = sorted([*node.items, *issued])
        shadow = cpu.BRANCH_TICKS if any(item.register == PC for item in issued) else node.shadow
        edges, number = {}, packet.edge
        while number:
            edges[number], number = s.edges[number], s.edges[number].next

        def outcome(cycles: int, branch: Item | None, ways: list[tuple[int, int, int]]) -> Outcome:
            later = max(0, shadow - cycles), tuple(i.after(cycles) for i in items if i.delay >= cycles)
            warm = [
                Way(count, edge, Node(target, *later))
                for count, edge, target in sorted(ways, reverse=True)
                if count >= least and target and self._is_translatable(target, len(later[1]))
            ]
            return Outcome(cycles, branch, Node(0, *later), warm)

        for item in items:
            if item.register == PC and item.delay < packet.cycles:
                ways = [(e.count + e.total, n, e.packet) for n, e in edges.items() if e.branch == item.writer]
                yield outcome(item.delay + 1, item, ways)
                if item.certain:
                    return
        fallen = packet.count + packet.total - sum(edge.count + edge.total for edge in edges.values())
        yield outcome(packet.cycles, None, [(fallen, 0, packet.next)])

    def _is_translatable(self, packet: int, in_flight: int) -> bool:
        return self._state.packets[packet].kind == state.ORDINARY and in_flight < state.MAX_IN_FLIGHT - 16
