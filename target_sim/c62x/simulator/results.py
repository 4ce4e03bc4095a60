"""Turns a call's tally into counters by address, and its events into a timeline."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from target_sim.c62x.simulator.chip import cpu, state, tally
from target_sim.c62x.simulator.code import RETURN_ADDRESS, Code, Decoded
from target_sim.c62x.simulator.device import Device
from target_sim.c62x.simulator.faults import channel_name, owner
from target_sim.engine import Counters, Edge, Span, Traffic
from target_sim.image import Image

UNITS = tuple(f".{unit}{side}" for side in "12" for unit in "LSMD")
CAUSES = ("memory", "bank", "fetch", "dma")
_CYCLES, _STALLS, _UNITS = 1, 2, 2 + len(CAUSES)
"""Columns after the count of executions."""


def counters(
    table: bytes, code: Code, image: Image, spans: Sequence[Span], overhead_cycles: int, notes: list[Any]
) -> Counters:
    rows: dict[int, list[int]] = {}
    edges: Counter[tuple[int, int, Edge]] = Counter()
    callee_cycles: Counter[tuple[int, int, Edge]] = Counter()
    stray_reads, traffic = {}, {}
    for kind, index, *counts in np.frombuffer(table, np.int64).reshape(-1, tally.COLUMNS).tolist():
        if kind == tally.PACKET:
            _charge_packet(rows, code.packets[index], counts[0], counts[1], image)
        elif kind == tally.OP:
            row = rows[code.op_addresses[index]]
            for cause, cycles in enumerate(counts[: len(CAUSES)]):
                row[_CYCLES] += cycles
                row[_STALLS + cause] += cycles
            if counts[4]:
                stray_reads[code.op_addresses[index]] = counts[4] - 1
        elif kind == tally.EDGE:
            source, target, branch = code.links[index]
            if branch == cpu.INTERRUPT:
                rows[min(address for address in rows if address >= target)][_CYCLES] += (
                    counts[0] * overhead_cycles
                )
            elif branch not in code.hidden_branches and target != RETURN_ADDRESS:
                last = code.packets[source].address + 4 * code.packets[source].shape.counted[-1]
                taken, calls, returns, cycles, _ = counts
                for way, count in zip(Edge, (taken - calls - returns, calls, returns), strict=True):
                    edges[last, target, way] += count
                callee_cycles[last, target, Edge.CALL] += cycles
        elif index:
            name = spans[index - 1].name
            traffic[name] = Traffic(*np.add(traffic.get(name, 0), counts[:3]).tolist())
    addresses = sorted(rows)
    columns = np.array([rows[address] for address in addresses], np.int64).reshape(len(rows), -1).T
    edge_rows = [
        (key[0], key[1], count, key[2], callee_cycles[key]) for key, count in edges.items() if count > 0
    ]
    return Counters(
        addresses=np.array(addresses, np.int64),
        executed=columns[0],
        cycles=columns[_CYCLES],
        stalls=dict(zip(CAUSES, columns[_STALLS:_UNITS], strict=True)),
        edges=np.array(sorted(edge_rows), np.int64).reshape(-1, 5),
        units=dict(zip(UNITS, columns[_UNITS:], strict=True)),
        stray_reads=stray_reads,
        traffic=traffic,
        notes=notes,
    )


def _charge_packet(
    rows: dict[int, list[int]], packet: Decoded, count: int, extra_cycles: int, image: Image
) -> None:
    """Cycles after the first are the NOP's. In scheduled assembly the first belongs to the packet's first line;
    in compiled code, where one packet serves many lines, its instructions share it."""
    shape = packet.shape
    own = {n: rows.setdefault(packet.address + 4 * n, [0] * (_UNITS + len(UNITS))) for n in shape.counted}
    for position, row in own.items():
        row[0] += count
        if unit := shape.instructions[position].unit:
            row[_UNITS + UNITS.index(unit)] += count
    sharers = sorted(position for position, _ in shape.ops) or list(shape.counted)
    place = image.lines.locate(packet.address) if len(sharers) > 1 else None
    if place is None or place.file.lower().endswith((".asm", ".s")):
        del sharers[1:]
    for turn, position in enumerate(sharers):
        own[position][_CYCLES] += (count + len(sharers) - 1 - turn) // len(sharers)
    waiter = next((position for position in own if not shape.instructions[position].unit), sharers[0])
    own[waiter][_CYCLES] += count * (shape.cycles - 1) + extra_cycles


def bank_conflicts(device: Device, spans: Sequence[Span]) -> list[dict[str, Any]]:
    cells = device.state.pairs[: 3 * device.state.pair_count]
    return [
        {
            "buffers": [spans[number - 1].name if number else "" for number in cells[at : at + 2]],
            "cycles": cells[at + 2],
        }
        for at in range(0, len(cells), 3)
    ]


def transfer_totals(device: Device, table: bytes, spans: Sequence[Span]) -> dict[str, Any]:
    s = device.state
    rows = np.frombuffer(table, np.int64).reshape(-1, tally.COLUMNS)
    return {
        "count": s.transfer_count,
        "bytes": s.transfer_bytes,
        "busy_cycles": s.transfer_cycles,
        "wait_cycles": s.wait_cycles,
        "buffers": {
            spans[row[1] - 1].name: {"read_bytes": row[5], "written_bytes": row[6]}
            for row in rows[rows[:, 0] == tally.SPAN].tolist()
            if row[1] and (row[5] or row[6])
        },
    }


def timeline(device: Device, spans: tuple[Span, ...], start: int, end: int) -> list[dict[str, Any]]:
    """Empty if the CPU only worked. Past the limit on events it stops short."""
    s, bars, worked_from = device.state, [], start

    def add(lane: str, label: str, first: int, last: int) -> None:
        if last > first:
            bars.append(
                {
                    "lane": lane,
                    "label": label,
                    "start_cycle": max(first - start, 0),
                    "end_cycle": last - start,
                }
            )

    def name(address: int) -> str:
        return span.name if (span := owner(spans, address)) else f"{address:#010x}"

    events = s.events[: min(s.event_count, state.MAX_EVENTS)]
    for event in events:
        if event.channel < 0:
            add("CPU", "work", worked_from, event.start)
            add("CPU", "wait", event.start, event.end)
            worked_from = event.end
        else:
            label = f"{event.size_bytes} bytes from {name(event.source)} to {name(event.target)}"
            add(channel_name(device, event.channel), label, event.start, event.end)
    if events:
        add("CPU", "work", worked_from, end if s.event_count == len(events) else events[-1].end)
    return sorted(bars, key=lambda bar: bar["start_cycle"])
