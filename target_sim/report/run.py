"""The report on one run: the answer, its assumptions, where the time went, and memory."""

from pathlib import Path

from target_sim.image import Note
from target_sim.memory.space import block_of
from target_sim.profile.costs import Cost, LoopCost
from target_sim.profile.footprint import Allocation
from target_sim.report import views
from target_sim.report.advice import advise
from target_sim.report.document import Block, Bullets, Code, Document, Section, Table
from target_sim.report.roofline import roofline
from target_sim.report.units import (
    format_bytes,
    format_hz,
    format_joules,
    format_seconds,
    format_share,
    shorten,
)
from target_sim.run import Run

_STARTS = {
    "cold": "cold start: caches and predictors are empty",
    "warm": "warm start: this is the second of two runs on the same inputs",
    "kept": "caches and predictors are as the earlier calls left them",
}


def run_document(run: Run, full: bool) -> Document:
    rows = 30 if full else 8
    timed, advice = bool(run.cycles), advise(run)
    drawn = full and timed
    sections = [
        Section("Notes", [Bullets([str(note) for note in run.notes])] if run.notes else []),
        Section("Advice", [Bullets([str(note) for note in advice])] if advice else []),
        Section("Cycles by cause", _causes(run, drawn)),
        Section("Functions", _functions(run, rows)),
        Section("Loops", _loops(run, rows, advice)),
        Section("Loop schedules", views.loop_grids(run) if drawn else []),
        Section("Lines", [lines_table(run, rows)] if timed else []),
        Section("Source", list(views.listings(run)) if drawn else []),
        Section("Roofline", roofline(run) if drawn else []),
        Section("Memory", [*[views.memory_map(run)] * drawn, *_memory(run, rows)] if timed else []),
        Section("Timeline", [*_transfers(run), *(views.timeline(run) if drawn else [])]),
        Section("Trace", _trace(run)),
        Section("Printed by the kernel", [Code(run.output)] if run.output else []),
    ]
    title = f"{run.function} on {run.board.name}"
    return Document(title, verdict(run), assumptions(run), [s for s in sections if s.blocks])


def verdict(run: Run) -> str:
    returned = "" if run.result is None else f"; returned {run.result!r}"
    if run.seconds is None or run.clock_hz is None:
        return f"ran natively, so there is no timing{returned}"
    time = f"{format_seconds(run.seconds)}: {run.cycles:,} cycles at {format_hz(run.clock_hz)}"
    energy = run.details.get("energy_joules")
    spent = f", about {format_joules(energy)}" if energy else ""
    return f"{time}, {run.instructions:,} instructions{spent}{returned}"


def assumptions(run: Run) -> list[str]:
    if run.cycles is None:
        return []
    options = run.program.options
    built = []
    if any(source.suffix.lower() in (".c", ".sa") for source in run.program.sources):
        floats = "may be fused and reordered" if options.fast_math else "are not fused or reordered"
        built = [f"built at opt={options.opt}; floats {floats}"]
    placed: dict[str, list[str]] = {}
    for buffer in run.memory.buffers:
        if len(run.memory.regions) > 1 and buffer.kind != "data":
            placed.setdefault(buffer.region, []).append("code" if buffer.kind == "code" else buffer.name)
    where = "; ".join(f"{', '.join(list(dict.fromkeys(names))[:12])} in {r}" for r, names in placed.items())
    model = run.board.accuracy and f"model: {run.board.accuracy}"
    return list(filter(None, [model, _STARTS[run.start], *built, where, *run.details.get("assumptions", ())]))


def lines_table(run: Run, rows: int) -> Table:
    """The user cannot change the C library's lines, so their time goes to the lines that call it."""
    own = [line for line in run.lines if not line.in_library]
    cells: list[tuple[int, list[str]]] = []
    for line in own:
        row = [_place(line) or line.function, views.line_causes(line), shorten(line.source, 52)]
        cells.append((line.cycles + line.library_cycles, row))
    total = run.cycles or 0
    cells.append((total - sum(cycles for cycles, _ in cells), ["C library", "", ""]))  # entered by a jump
    cells.sort(key=lambda cell: -cell[0])
    return Table(
        ["line", "cycles", "share", "of which", "source"],
        [[name, f"{n:,}", format_share(n, total), *rest] for n, (name, *rest) in cells[:rows] if n > 0],
        left=(0, 3, 4),
    )


def _place(cost: Cost) -> str:
    return f"{Path(cost.file).name}:{cost.line}" if cost.file else ""


def _cycles(cost: Cost, run: Run) -> list[str]:
    return [f"{cost.cycles:,}", format_share(cost.cycles, run.cycles or 0)]


def cycles_by_cause(cycles: int | None, stalls: dict[str, int]) -> dict[str, int]:
    return {"executing": (cycles or 0) - sum(stalls.values())} | {f"{c} stalls": n for c, n in stalls.items()}


def _causes(run: Run, drawn: bool) -> list[Block]:
    if not run.cycles or not run.stalls:
        return []
    rows = [
        [cause, f"{n:,}", format_share(n, run.cycles)]
        for cause, n in cycles_by_cause(run.cycles, run.stalls).items()
    ]
    return [
        views.cause_strip(cycles_by_cause(run.cycles, run.stalls))
        if drawn
        else Table(["cause", "cycles", "share"], rows)
    ]


def _functions(run: Run, rows: int) -> list[Block]:
    columns = ["function", "own cycles", "share", "with callees", "calls", "limit"]
    cells = [
        [f.name, *_cycles(f, run), f"{f.inclusive_cycles:,}", f"{f.calls:,}", f.limit]
        for f in run.functions[:rows]
    ]
    return [Table(columns, cells, left=(0, 5))] if cells else []


def _loops(run: Run, rows: int, advice: list[Note]) -> list[Block]:
    shown = [loop for loop in run.loops[:rows] if loop.cycles >= 0.005 * (run.cycles or 0)]
    if not shown:
        return []
    columns = ["loop", "function", "depth", "cycles", "share", "trips", "a trip", "limit"]
    cells = [
        [
            *(_place(loop) or f"{loop.address:#x}", loop.function, str(loop.depth), *_cycles(loop, run)),
            *(f"{loop.trips:,}", f"{loop.cycles / loop.trips:,.1f}", loop.limit),
        ]
        for loop in shown
    ]
    inner = [loop for loop in shown if loop.innermost or (loop.feedback and loop.feedback.advice)]
    # Unrolling an outer loop leaves copies of the inner one, which need describing only once.
    details = list(dict.fromkeys(filter(None, (_loop_details(loop, advice) for loop in inner))))[: rows // 2]
    return [Table(columns, cells, left=(0, 1, 7)), *([Code("\n".join(["", *details]))] if details else [])]


def _loop_details(loop: LoopCost, advised: list[Note]) -> str:
    busy = ", ".join(f"{unit} {share:.0%}" for unit, share in loop.units.items() if share >= 0.005)
    lines = [f"{_place(loop) or hex(loop.address)}: busy {busy}"] if busy else []
    if feedback := loop.feedback:
        bounds = f"resource bound {feedback.resource_bound_cycles}, recurrence bound {feedback.recurrence_bound_cycles}"
        if feedback.interval_cycles:
            shape = f"{feedback.stages} stage{'s' * (feedback.stages > 1)}" + (
                f", unrolled {feedback.unroll}x" if feedback.unroll > 1 else ""
            )
            lines.append(f"    pipelined at interval {feedback.interval_cycles} ({bounds}), {shape}")
        else:
            lines.append(f"    not pipelined: {feedback.limit}")
        if uses := ", ".join(f"{unit} {count}" for unit, count in feedback.resources.items() if count):
            lines.append(f"    uses in a trip: {uses}")
        lines += [f"    {note}" for note in feedback.advice if note not in advised]
    return "\n".join(lines)


def memory_table(run: Run, rows: int) -> Table:
    memory = run.memory
    peaks = {"stack": memory.stack_peak_bytes, "heap": memory.heap_peak_bytes}
    copied = run.details.get("transfers", {}).get("buffers", {})

    def row(item: Allocation) -> list[str]:
        peak = peaks.get(item.kind)
        size = format_bytes(item.size_bytes) if peak is None else f"peak {format_bytes(peak)}"
        counts = [item.read_bytes, item.written_bytes]
        counts += [copied.get(item.name, {}).get(way) for way in ("read_bytes", "written_bytes") if copied]
        moved = [format_bytes(count) if count else "" for count in counts]
        region = block_of(item.address, item.size_bytes, run.board)
        stalls = f"{item.stall_cycles:,}" if item.stall_cycles else ""
        return [item.name, region, size, stalls, *moved, item.kind, f"{item.address:#010x}"]

    largest = sorted(memory.buffers, key=lambda buffer: -buffer.size_bytes)[: 4 * rows]
    items = [b for b in memory.buffers if b in largest and b.name != ".ARM.exidx"]
    listed = {(item.name, item.address) for item in items}
    items += [symbol for symbol in memory.symbols if (symbol.name, symbol.address) not in listed][: rows // 2]
    traffic = ["read", "written", *(["DMA out", "DMA in"] if copied else [])]
    columns = ["name", "region", "size", "stall cycles", *traffic, "kind", "address"]
    return Table(columns, [row(item) for item in items], left=(0, 1, columns.index("kind")))


def _memory(run: Run, rows: int) -> list[Block]:
    used = ", ".join(f"{name} {format_bytes(size)}" for name, size in run.memory.regions.items() if size)
    return [memory_table(run, rows), f"In use: {used}."]


def _transfers(run: Run) -> list[Block]:
    if not (totals := run.details.get("transfers")) or not run.cycles:
        return []
    busy, waiting = (
        f"{n:,} cycles ({format_share(n, run.cycles)})"
        for n in (totals["busy_cycles"], totals["wait_cycles"])
    )
    count = f"{totals['count']:,} transfer{'s' * (totals['count'] != 1)}"
    return [f"{count} moved {format_bytes(totals['bytes'])} in {busy}. The CPU waited for {waiting}."]


def _trace(run: Run) -> list[Block]:
    rows = [
        [
            str(step["cycle"]),
            f"{step['address']:#010x}",
            f"{Path(step['file']).name}:{step['line']}" if step["file"] else "",
            "\n|| ".join(
                text if executed else f"{text}  ; skipped"
                for text, executed in zip(step["instructions"], step["executed"], strict=True)
            ),
            "\n".join(
                f"{register} = {value & 0xFFFFFFFF:#010x}" for register, value in step["writes"].items()
            ),
            str(step["stall_cycles"] or ""),
        ]
        for step in run.details.get("trace", ())
    ]
    return (
        [Table(["cycle", "address", "line", "packet", "writes", "stall"], rows, left=(2, 3, 4))]
        if rows
        else []
    )
