"""The pictures of a run that only a page can show."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path

import numpy as np

from target_sim.errors import short_path
from target_sim.profile.costs import LineCost
from target_sim.report.document import Block, Grid, Lane, Listing, Segment, SourceLine, Strips
from target_sim.report.units import format_bytes, format_share, format_stalls
from target_sim.run import Run
from target_sim.toolchain.libc import is_library

MAX_LISTED_INSTRUCTIONS = 20_000
MAX_LISTED_LINES = 5_000
WHOLE_FILE_LINES = 120
CONTEXT_LINES = 2
MAX_MAPPED_BYTES = 1 << 20
"""A larger region is drawn only as far as it is used."""
MAX_GRIDS, MAX_GRID_ROWS = 12, 96


def stacked(parts: Mapping[str, float], notes: Mapping[str, str]) -> list[Segment]:
    ends = accumulate(parts.values())
    return [
        Segment(name, end - size, end, notes[name])
        for (name, size), end in zip(parts.items(), ends, strict=True)
    ]


def cause_strip(causes: Mapping[str, int]) -> Strips:
    total = sum(causes.values())
    shares = {cause: format_share(cycles, total) for cause, cycles in causes.items()}
    return Strips([Lane("cycles", stacked(causes, shares), total)])


def memory_map(run: Run, title: str = "") -> Strips:
    """A lane for each memory, or each block of one. The stack and heap are drawn at their peaks."""
    extents, lanes = run.memory.extents(), []
    divided = {region.within for region in run.board.regions.values()}
    for name, region in run.board.regions.items():
        inside = {
            label: (max(start, region.address) - region.address, min(end, region.end) - region.address)
            for label, (start, end) in extents.items()
            if max(start, region.address) < min(end, region.end)
        }
        if name in divided or not (inside or region.within):
            continue
        sizes = {label: end - start for label, (start, end) in inside.items()}
        notes = {label: format_bytes(extents[label][1] - extents[label][0]) for label in inside}
        used = f"{title}{name}: {format_bytes(sum(sizes.values()))}"
        if region.size_bytes > MAX_MAPPED_BYTES:
            lanes.append(Lane(f"{used} used", stacked(sizes, notes), sum(sizes.values())))
        else:
            segments = [Segment(label, *extent, notes[label]) for label, extent in inside.items()]
            lanes.append(Lane(f"{used} of {format_bytes(region.size_bytes)}", segments, region.size_bytes))
    return Strips(lanes)


def timeline(run: Run) -> list[Block]:
    lanes: dict[str, list[Segment]] = {}
    for event in run.details.get("timeline", ()):
        # Transfers between the same two buffers share a colour, whatever their size.
        size, _, route = event["label"].rpartition(" bytes from ")
        segment = Segment(route, event["start_cycle"], event["end_cycle"], size and f"({size} bytes)")
        lanes.setdefault(event["lane"], []).append(segment)
    if len(lanes) < 2 or not run.cycles:
        return []
    views: list[Block] = []
    # With hundreds of transfers the whole run is a blur, so its start is shown enlarged too.
    starts = sorted(segment.start for segments in lanes.values() for segment in segments)
    for end in (run.cycles, *starts[40:41] * (len(starts) > 120)):
        cut = {
            name: [s._replace(end=min(s.end, end)) for s in parts if s.start < end]
            for name, parts in lanes.items()
        }
        views.append(Strips([Lane(name, parts, end) for name, parts in cut.items()], f"Cycles 0 to {end:,}."))
    return views


def line_causes(line: LineCost) -> str:
    """What takes a line's time besides executing, as shares of its cycles with its library calls."""
    calls = {"library calls": line.library_cycles} if line.library_cycles else {}
    return format_stalls(calls | line.stalls, line.cycles + line.library_cycles)


def listings(run: Run) -> Iterator[Listing]:
    """The user's files, hottest first. Long stretches that never ran are left out."""
    if not run.profile:
        return
    counters, locations = run.profile.counters, run.profile.locations
    listed = np.sort(np.argsort(-counters.cycles, kind="stable")[:MAX_LISTED_INSTRUCTIONS]).tolist()
    listed = [index for index in listed if (place := locations[index]) and not is_library(place.file)]
    texts = run.program.target.disassemble(run.program.image, counters.addresses[listed].tolist())
    assembly: dict[tuple[str, int], list[str]] = {}
    for index, text in zip(listed, texts, strict=True):
        place = locations[index]
        assert place
        row = f"{counters.addresses[index]:6x} {counters.cycles[index]:>11,}  {text}"
        assembly.setdefault((place.file, place.line), []).append(row)
    costs = {(cost.file, cost.line): cost for cost in run.lines[:MAX_LISTED_LINES] if cost.file}
    for file in dict.fromkeys(file for file, _ in costs if not is_library(file)):
        text_lines = run.program.texts.lines(file)
        ran = {line for name, line in costs if name == file and line}
        reach = CONTEXT_LINES if len(text_lines) > WHOLE_FILE_LINES else WHOLE_FILE_LINES
        near = {line + step for line in ran for step in range(-reach, reach + 1)}
        shown = ran | {line for line in near if 0 < line <= len(text_lines)}
        rows: list[SourceLine] = []
        for number in sorted(shown):
            if rows and number - 1 not in shown:
                rows.append(SourceLine(None, "..."))
            row_text = text_lines[number - 1][:300] if number <= len(text_lines) else ""
            if cost := costs.get((file, number)):
                cycles, code = cost.cycles + cost.library_cycles, assembly.get((file, number), ())
                rows.append(
                    SourceLine(number, row_text, cycles / (run.cycles or 1), cycles, line_causes(cost), code)
                )
            else:
                rows.append(SourceLine(number, row_text))
        yield Listing(short_path(file), rows)


def loop_grids(run: Run) -> list[Block]:
    """The hottest innermost C62x loops, a row for each cycle."""
    if run.board.core != "c62x" or not run.profile:
        return []
    from target_sim.c62x.schedule_grid import UNITS, schedule_rows

    grids: list[Block] = []
    for loop, members in run.profile.loop_bodies:
        if loop.innermost and len(grids) < MAX_GRIDS:
            addresses = run.profile.counters.addresses[members].tolist()
            rows = schedule_rows(run.program.image, addresses)
            name = f"{Path(loop.file).name}:{loop.line}" if loop.file else f"{loop.address:#x}"
            caption = f"{name} in {loop.function}: {loop.cycles / loop.trips:.1f} cycles a trip; {loop.limit}"
            caption += f" (the first {MAX_GRID_ROWS} rows)" * (len(rows) > MAX_GRID_ROWS)
            grids.append(Grid(caption, ["cycle", *UNITS], rows[:MAX_GRID_ROWS]))
    return grids
