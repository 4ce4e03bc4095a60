"""A run in the formats of other profilers' viewers."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError
from target_sim.image import Location
from target_sim.profile.costs import Profile
from target_sim.run import Run

MIN_DRAWN_SHARE = 0.001

_UNKNOWN = Location("???", 0)


def callgrind(run: Run) -> str:
    """Valgrind's Callgrind format, version 1, by instruction and line. A call carries its cycles only."""
    profile = _profile(run)
    counters, lines = profile.counters, run.program.image.lines
    events = {"Cycles": counters.cycles, "Instructions": counters.executed}
    events |= {re.sub(r"\W", "", cause.title()) + "Stalls": lost for cause, lost in counters.stalls.items()}
    costs = np.column_stack(list(events.values()))
    known: dict[tuple[str, str], int] = {}

    def name(kind: str, text: str) -> str:
        """The format's name compression, which also keeps a name from being read as a number."""
        if (kind, text) in known:
            return f"({known[kind, text]})"
        known[kind, text] = len(known) + 1
        return f"({len(known)}) {' '.join(text.splitlines())}"

    def home(owner: int) -> Location:
        return lines.locate(profile.owners[owner].address) or _UNKNOWN

    calls: dict[int, list[list[int]]] = {}
    for row, callee in zip(
        profile.calls.tolist(), profile.owner_indices(profile.calls[:, 1]).tolist(), strict=True
    ):
        calls.setdefault(row[0], []).append([*row[1:], callee])
    out = [
        "# callgrind format",
        "version: 1",
        "creator: target-sim",
        f"cmd: {run.function} on {run.board.name}",
    ]
    out += [
        "positions: instr line",
        f"events: {' '.join(events)}",
        f"summary: {_numbers(costs.sum(0).tolist())}",
    ]
    current, file = None, ""
    rows = zip(
        counters.addresses.tolist(), profile.owner_of.tolist(), profile.locations, costs.tolist(), strict=True
    )
    for address, owner, location, cost in rows:
        place = location or _UNKNOWN
        if owner != current:
            current, file = owner, home(owner).file
            out += ["", f"fl={name('file', file)}", f"fn={name('function', profile.owners[owner].name)}"]
        if place.file != file:
            file = place.file
            out.append(f"fi={name('file', file)}")
        out.append(f"{address:#x} {place.line} {_numbers(cost)}")
        for target, count, _, cycles, callee in calls.get(address, ()):
            out += [
                f"cfi={name('file', home(callee).file)}",
                f"cfn={name('function', profile.owners[callee].name)}",
            ]
            out += [f"calls={count} {target:#x} {home(callee).line}", f"{address:#x} {place.line} {cycles}"]
    return "\n".join(out) + "\n"


def chrome_trace(run: Run) -> dict[str, Any]:
    """The Trace Event format: the timeline if the board has one, and the calls as a flame graph."""
    profile = _profile(run)
    lanes: dict[str, list[tuple[str, float, float]]] = {}
    for event in run.details.get("timeline", ()):
        lanes.setdefault(event["lane"], []).append((event["label"], event["start_cycle"], event["end_cycle"]))
    entry = int(profile.owner_indices(np.array([run.entry.address]))[0])
    lanes["functions (totals, not in time order)"] = list(_flame(run, profile, (entry,), 0, run.cycles or 0))
    microseconds = 1e6 / (run.clock_hz or 1)
    events: list[dict[str, Any]] = [
        {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": f"{run.function} on {run.board.name}"}}
    ]
    for thread, (lane, spans) in enumerate(lanes.items(), 1):
        events.append({"ph": "M", "pid": 1, "tid": thread, "name": "thread_name", "args": {"name": lane}})
        for label, start, end in spans:
            timing = {"ts": start * microseconds, "dur": (end - start) * microseconds}
            events.append(
                {
                    "ph": "X",
                    "pid": 1,
                    "tid": thread,
                    "name": label,
                    **timing,
                    "args": {"cycles": round(end - start)},
                }
            )
    return {"traceEvents": events, "displayTimeUnit": "ns"}


def _flame(
    run: Run, profile: Profile, stack: tuple[int, ...], start: float, cycles: float
) -> Iterator[tuple[str, float, float]]:
    """A function with several callers is assumed to spend its time alike for each."""
    name = profile.owners[stack[-1]].name
    yield name, start, start + cycles
    whole = max((f.inclusive_cycles for f in run.functions if f.name == name), default=0)
    calls = profile.calls[profile.owner_indices(profile.calls[:, 0]) == stack[-1]]
    callees, end = profile.owner_indices(calls[:, 1]), start + cycles
    for callee in sorted(set(callees.tolist()) - set(stack)):
        share = min(cycles * calls[callees == callee, 4].sum() / max(whole, 1), end - start)
        if share >= MIN_DRAWN_SHARE * (run.cycles or 0) and len(stack) < 64:
            yield from _flame(run, profile, (*stack, callee), start, share)
            start += share


def _profile(run: Run) -> Profile:
    if not run.profile:
        raise ArgumentError(f"{run.board.name} has no timing to export", fix="Run it on a simulated board.")
    return run.profile


def _numbers(values: list[int]) -> str:
    return " ".join(map(str, values))
