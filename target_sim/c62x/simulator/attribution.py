"""Turns a call's tally into counters by address."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from target_sim.c62x.simulator.chip import cpu, tally
from target_sim.c62x.simulator.code import RETURN_ADDRESS, Code, Link
from target_sim.engine import Counters, Counts, Edge, Span, Traffic
from target_sim.image import Image

UNITS = tuple(f".{unit}{side}" for side in "12" for unit in "LSMD")
CAUSES = ("memory", "bank", "fetch", "dma")
_UNLISTED, _INTERRUPT = -1, -2
"""In place of an edge's source address."""


class Attribution:
    """Keeps what is fixed about each packet and edge in arrays, which grow as the code does."""

    def __init__(self, code: Code, image: Image, interrupt_cycles: int) -> None:
        self._code, self._lines, self._interrupt_cycles = code, image.lines, interrupt_cycles
        self._packet_count = 0
        self._instructions = np.zeros((0, 7), np.int64)
        self._links = np.zeros((0, 3), np.int64)
        self._op_addresses = np.zeros(0, np.int64)

    def counters(self, table: bytes, spans: Sequence[Span], notes: list[Any]) -> Counters:
        self._grow()
        rows = np.frombuffer(table, np.int64).reshape(-1, tally.COLUMNS)
        packets, ops, edges, used = (
            rows[rows[:, 0] == kind, 1:] for kind in (tally.PACKET, tally.OP, tally.EDGE, tally.SPAN)
        )
        addresses, executed, cycles, units = self._charge_packets(packets)
        op_addresses = self._op_addresses[ops[:, 0]]
        stalls = np.zeros((len(addresses), len(CAUSES)), np.int64)
        np.add.at(stalls, np.searchsorted(addresses, op_addresses), ops[:, 1 : 1 + len(CAUSES)])
        sources, targets, branches = self._links[edges[:, 0]].T
        vectors = np.searchsorted(addresses, targets[sources == _INTERRUPT])
        np.add.at(cycles, vectors, edges[sources == _INTERRUPT, 1] * self._interrupt_cycles)
        traffic: dict[str, Traffic] = {}
        for number, *counts in used[used[:, 0] > 0, :4].tolist():
            earlier = traffic.get(name := spans[number - 1].name, (0, 0, 0))
            traffic[name] = Traffic(*(first + second for first, second in zip(earlier, counts, strict=True)))
        strays = ops[:, -1] > 0
        return Counters(
            addresses=addresses,
            executed=executed,
            cycles=cycles + stalls.sum(axis=1),
            stalls=dict(zip(CAUSES, stalls.T, strict=True)),
            edges=_edge_rows(*(each[sources >= 0] for each in (sources, targets, edges))),
            branches=dict(zip(sources.tolist(), branches.tolist(), strict=True)),
            units=dict(zip(UNITS, units, strict=False)),
            stray_reads=dict(zip(op_addresses[strays].tolist(), (ops[strays, -1] - 1).tolist(), strict=True)),
            traffic=traffic,
            notes=notes,
        )

    def _charge_packets(self, packets: Counts) -> tuple[Counts, Counts, Counts, Counts]:
        """The addresses that ran, and for each its executions, cycles without stalls, and use of each unit."""
        by_packet = np.zeros((self._packet_count, 2), np.int64)
        by_packet[packets[:, 0]] = packets[:, 1:3]
        ran = self._instructions[by_packet[self._instructions[:, 0], 0] > 0]
        packet, address, unit, turn, sharers, waits, wait_cycles = ran.T
        count, extra_cycles = by_packet[packet].T
        own_cycles = (turn >= 0) * ((count + sharers - 1 - turn) // sharers)
        addresses, row = np.unique(address, return_inverse=True)
        cycles, units = np.zeros_like(addresses), np.zeros((len(UNITS) + 1, len(addresses)), np.int64)
        np.add.at(cycles, row, own_cycles + waits * (count * wait_cycles + extra_cycles))
        np.add.at(units, (unit, row), count)
        return addresses, units.sum(axis=0), cycles, units

    def _grow(self) -> None:
        code = self._code
        if len(code.packets) > self._packet_count:
            rows = [
                row for number in range(self._packet_count, len(code.packets)) for row in self._shares(number)
            ]
            self._op_addresses = np.array(code.op_addresses, np.int64)
            self._instructions = np.concatenate([self._instructions, np.array(rows, np.int64).reshape(-1, 7)])
            self._packet_count = len(code.packets)
        if links := code.links[len(self._links) :]:
            self._links = np.concatenate(
                [
                    self._links,
                    [(self._source(each), each.target, code.op_addresses[each.branch]) for each in links],
                ]
            )

    def _shares(self, number: int) -> list[tuple[int, ...]]:
        """Cycles after the first are the NOP's. In scheduled assembly the first belongs to the packet's first line;
        in compiled code, where one packet serves many lines, its instructions take turns."""
        address, shape, _ = self._code.packets[number]
        sharers = sorted(position for position, _ in shape.ops) or list(shape.counted)
        place = self._lines.locate(address) if len(sharers) > 1 else None
        if place is None or place.file.lower().endswith((".asm", ".s")):
            del sharers[1:]
        units = {position: shape.instructions[position].unit for position in shape.counted}
        waiters = [position for position, unit in units.items() if not unit] or sharers
        return [
            (
                number,
                address + 4 * position,
                UNITS.index(unit) if unit else len(UNITS),
                sharers.index(position) if position in sharers else -1,
                len(sharers),
                position == waiters[0],
                shape.cycles - 1,
            )
            for position, unit in units.items()
        ]

    def _source(self, link: Link) -> int:
        """The last instruction before the change of flow."""
        if link.branch == cpu.INTERRUPT:
            return _INTERRUPT
        if not link.source or link.branch in self._code.hidden_branches or link.target == RETURN_ADDRESS:
            return _UNLISTED
        packet = self._code.packets[link.source]
        return packet.address + 4 * packet.shape.counted[-1]


def _edge_rows(sources: Counts, targets: Counts, edges: Counts) -> Counts:
    """As `Counters.edges`."""
    _, taken, calls, returns, callee_cycles, _ = edges.T
    keys, row = np.unique(
        sources.astype(np.uint64) << np.uint64(32) | targets.astype(np.uint64), return_inverse=True
    )
    table = np.zeros((len(keys), len(Edge), 5), np.int64)
    table[row, :, 0], table[row, :, 1], table[:, :, 3] = sources[:, None], targets[:, None], list(Edge)
    np.add.at(table[:, :, 2], row, np.stack([taken - calls - returns, calls, returns], axis=1))
    np.add.at(table[:, Edge.CALL, 4], row, callee_cycles)
    return table[table[:, :, 2] > 0]
