"""Turns a call's events and totals into `Run.details`."""

from collections.abc import Sequence
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np

from target_sim.c62x.simulator.chip import tally
from target_sim.c62x.simulator.device import Device
from target_sim.c62x.simulator.faults import channel_name, owner
from target_sim.engine import Span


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

    @cache
    def transfer(channel: int, size_bytes: int, source: int, target: int) -> tuple[str, str]:
        return channel_name(device, channel), f"{size_bytes} bytes from {name(source)} to {name(target)}"

    events = np.ctypeslib.as_array(s.events)[: s.event_count].tolist()
    for channel, first, last, size_bytes, source, target in events:
        if channel < 0:
            add("CPU", "work", worked_from, first)
            add("CPU", "wait", first, last)
            worked_from = last
        else:
            add(*transfer(channel, size_bytes, source, target), first, last)
    if events:
        add("CPU", "work", worked_from, end if s.event_count == len(events) else last)
    return sorted(bars, key=itemgetter("start_cycle"))
