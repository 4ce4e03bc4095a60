"""What to try next. Each item names a line and the cycles at stake."""

import re
from collections.abc import Iterator

from target_sim.image import Location, Note
from target_sim.report.units import format_bytes
from target_sim.run import Run
from target_sim.toolchain.libc import is_library

WORTH_SHARE = 0.1
"""Advice is given only about this share of the cycles, or more."""
MAX_ITEMS = 6
SLOW_WORD_CYCLES = 3

_FOR_STALLS = {
    "bank": "Two accesses in a packet hit one bank: put the arrays in idram0 and idram1, or run `target-sim place`.",
    "branch": "Replace a branch that depends on the data by a select (?:), min or max, or sort the work by case.",
    "dependency": "Each step waits for the last: split a sum over several accumulators, or interleave two rows.",
    "pipe": "One pipe is full: use narrower elements, so that each NEON instruction does more, or fewer divisions.",
    "L1 miss": "The working set exceeds the L1 cache: work in tiles that fit, and walk arrays along their rows.",
    "L2 miss": "Data come from DRAM: walk arrays in order, call __builtin_prefetch ahead, and fuse passes.",
    "TLB miss": "Accesses hop between pages: walk arrays along their rows, or work in tiles.",
    "store buffer": "Stores wait for memory: write whole lines in rising order, or fuse passes to write less.",
}
_FOR_LIBRARY = {
    r"_(add|sub|mpy|mul|div|cmp|fix|flt|cvt|[lg][te]|eq|ne)\w*([fd]|[sd]f\d)|float": (
        "The DSP does floats in software: `target-sim tune` finds fixed-point formats."
    ),
    r"div|rem|mod": "Division is a subroutine here: multiply by a reciprocal worked out once, or shift.",
    r"printf|puts|putc": "Printing is timed too: take it out to time the kernel.",
    r"alloc|free": "Allocate once, in a set-up call.",
    r"mem(cpy|move|set|clr)": "Work in place, or reuse the buffer without clearing it.",
    r"": "Hoist the call out of the loop, or use a table or the fixed-point functions of ts_fixed.h.",
}

Item = tuple[int, Location | None, str]
"""Cycles at stake, where, and what to try."""


def advise(run: Run) -> list[Note]:
    if not run.cycles:
        return []
    items = [*_stalls(run), *_transfers(run), *_library_calls(run), *_scheduler(run)]
    items = sorted((item for item in items if item[0] >= WORTH_SHARE * run.cycles), key=lambda item: -item[0])
    notes = (Note(text, place.file, place.line) if place else Note(text) for _, place, text in items)
    return list(dict.fromkeys(notes))[:MAX_ITEMS]


def _stalls(run: Run) -> Iterator[Item]:
    for cause, cycles in run.stalls.items():
        lines = [line for line in run.lines if cause in line.stalls]
        own = [line for line in lines if not (line.file and is_library(line.file))]
        if advice := _stall_advice(cause, run):
            worst = max(own or lines, key=lambda line: line.stalls[cause])
            yield cycles, worst.location, f"{cause} stalls take {_share(cycles, run)} of the time. {advice}"


def _stall_advice(cause: str, run: Run) -> str:
    if cause == "fetch" and run.board.core == "c62x":
        return "Code runs from external memory: place the hot functions on chip, or use the program cache."
    if cause != "memory":
        return _FOR_STALLS.get(cause, "")
    buffer = max(run.memory.buffers, key=lambda buffer: buffer.stall_cycles or 0)
    regions = run.board.regions
    fast = next(name for name in run.board.layout.prefer if regions[name].data)
    free = regions[fast].size_bytes - run.memory.regions.get(fast, 0)
    size = (run.memory.stack_peak_bytes or 0) if buffer.kind == "stack" else buffer.size_bytes
    subject = f"{buffer.name} ({format_bytes(size)}) is in {buffer.region}"
    if buffer.region == fast:
        return f"{subject}, but misses the first-level cache: work in smaller tiles, along the rows."
    if size <= free:
        return f"{subject} and fits on chip: place it in {fast} (--place {buffer.name}={fast})."
    return f"{subject} and does not fit in {fast}: bring it in by tiles with ts_copy.h, double buffered."


def _transfers(run: Run) -> Iterator[Item]:
    if not (totals := run.details.get("transfers")):
        return
    # Polling is work and stalls by turns, so the stalls alone understate it.
    cycles = max(totals["wait_cycles"], run.stalls.get("dma", 0))
    advice = "Start the next tile's copy before working on this one, or use larger tiles."
    if (word_cycles := 4 * totals["busy_cycles"] / max(totals["bytes"], 1)) > SLOW_WORD_CYCLES:
        advice = (
            f"They take {word_cycles:.1f} cycles a word, where a burst takes 2. Copy long rows, with addresses and "
            "sizes that are multiples of 4."
        )
        if "idram1" in run.board.regions:
            advice += " Keep the tile in transit in the other block from the one in use: `target-sim place` tries that."
    yield cycles, None, f"waiting for transfers takes {_share(cycles, run)} of the time. {advice}"


def _library_calls(run: Run) -> Iterator[Item]:
    """Calls from the user's code into the C library, gathered by the advice that they need."""
    assert run.profile
    groups: dict[str, list[tuple[int, Location, str]]] = {}
    for caller, name, cycles in run.profile.library_calls:
        if "ts_copy" not in name:
            advice = next(text for pattern, text in _FOR_LIBRARY.items() if re.search(pattern, name))
            groups.setdefault(advice, []).append((cycles, caller, name))
    for advice, calls in groups.items():
        calls.sort(key=lambda call: -call[0])
        cycles = sum(call[0] for call in calls)
        names = ", ".join(list(dict.fromkeys(call[2] for call in calls))[:3])
        yield cycles, calls[0][1], f"calls to {names} take {_share(cycles, run)} of the time. {advice}"


def _scheduler(run: Run) -> Iterator[Item]:
    """The first thing to try for each loop. The rest is listed with the loop."""
    for loop in run.loops:
        for note in loop.feedback.advice[:1] if loop.feedback and not is_library(loop.feedback.file) else ():
            place = Location(note.file, note.line or 0) if note.file else loop.location
            yield loop.cycles - sum(loop.stalls.values()) - loop.call_cycles, place, note.text


def _share(cycles: int, run: Run) -> str:
    return f"{cycles / (run.cycles or 1):.0%}"
