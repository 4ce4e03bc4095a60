"""Two runs side by side."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec import Struct

from target_sim.errors import ArgumentError, short_path
from target_sim.files import PathName, read_saved
from target_sim.report.document import Document, Lane, Reportable, Section, Strips, Table
from target_sim.report.run import cycles_by_cause
from target_sim.report.units import format_seconds, shorten
from target_sim.report.views import stacked
from target_sim.run import SCHEMA, Run, plain


class _Line(Struct):
    file: str | None
    line: int | None
    function: str
    source: str
    cycles: int
    library_cycles: int = 0
    in_library: bool = False


class _Function(Struct):
    name: str
    cycles: int


class SavedRun(Struct):
    """The part of `Run.to_dict` that a comparison needs."""

    schema: int
    function: str
    board: str
    cycles: int | None
    seconds: float | None
    instructions: int | None
    assumptions: list[str]
    stalls: dict[str, int]
    lines: list[_Line]
    functions: list[_Function]


class LineChange(Struct):
    """The place is the later run's, unless the line is gone."""

    file: str | None
    line: int | None
    function: str
    source: str
    before: int
    after: int
    change: int


def saved_run(run: Run | PathName) -> SavedRun:
    if not isinstance(run, Run):
        return read_saved(str(run), SavedRun, SCHEMA, "a saved run")
    saved = msgspec.convert(run.to_dict(), SavedRun)
    for line in saved.lines:
        line.file = line.file and short_path(line.file)
    return saved


def diff(before: Run | PathName, after: Run | PathName) -> "Diff":
    """Each is a run, or a file from `Run.save` or `profile --json`."""
    runs = saved_run(before), saved_run(after)
    for run in (run for run in runs if not run.cycles or not run.seconds):
        raise ArgumentError(f"the run on {run.board} has no timing to compare")
    return Diff(*runs)


@dataclass(frozen=True)
class Diff(Reportable):
    before: SavedRun
    after: SavedRun

    @property
    def speedup(self) -> float:
        return (self.before.seconds or 0) / (self.after.seconds or 1)

    @cached_property
    def lines(self) -> list[LineChange]:
        """Largest change first. Lines are matched by their text, so an edit above one does not lose it.

        Time in the C library goes to the line that calls it.
        """
        cycles: tuple[Counter[tuple], Counter[tuple]] = Counter(), Counter()
        places = {}
        for counter, run in zip(cycles, (self.before, self.after), strict=True):
            own = [line for line in run.lines if not line.in_library]
            rest = (run.cycles or 0) - sum(line.cycles + line.library_cycles for line in own)
            for line in reversed(
                [*own, _Line(None, None, "C library", "", max(rest, 0))]
            ):  # entered by a jump
                key = PurePath(line.file or "").name, line.function, line.source or line.line
                counter[key] += line.cycles + line.library_cycles
                places[key] = line
        before, after = cycles
        changes = [
            LineChange(
                at.file, at.line, at.function, at.source, before[key], after[key], after[key] - before[key]
            )
            for key, at in places.items()
            if before[key] != after[key]
        ]
        return sorted(changes, key=lambda line: -abs(line.change))

    def lines_table(self, rows: int, grown_only: bool = False) -> Table:
        lines = [line for line in self.lines if line.change > 0 or not grown_only][:rows]
        cells = [
            [
                f"{PurePath(c.file).name}:{c.line}" if c.file else c.function,
                *_cells(c.before, c.after),
                shorten(c.source, 56),
            ]
            for c in lines
        ]
        return Table(["line", "before", "after", "change", "source"], cells, left=(0, 4))

    def to_dict(self) -> dict[str, Any]:
        sides = {"before": self.before, "after": self.after}
        return plain({"schema": SCHEMA, "speedup": self.speedup, **sides, "lines": self.lines})

    def document(self, full: bool = False) -> Document:
        sides = {"before": self.before, "after": self.after}
        first, second = (format_seconds(run.seconds or 0) for run in sides.values())
        factor = f"{self.speedup:.2f}x as fast" if self.speedup >= 1 else f"{1 / self.speedup:.2f}x as slow"
        shared = [text for text in self.before.assumptions if text in self.after.assumptions]
        own = [
            f"{side}: {text}" for side, run in sides.items() for text in run.assumptions if text not in shared
        ]
        by_cause = [cycles_by_cause(run.cycles, run.stalls) for run in sides.values()]
        longest = max(run.cycles or 0 for run in sides.values())
        lanes = [
            Lane(side, stacked(parts, dict.fromkeys(parts, "")), longest)
            for side, parts in zip(sides, by_cause, strict=True)
        ]
        totals = [
            {"all": run.cycles or 0} | parts for run, parts in zip(sides.values(), by_cause, strict=True)
        ]
        functions: list[dict[str, int]] = [Counter(), Counter()]
        for cycles, run in zip(functions, sides.values(), strict=True):
            for function in run.functions:
                cycles[function.name] += function.cycles
        rows = 40 if full else 10
        sections = [
            Section("Cycles by cause", [Strips(lanes), _table("cause", *totals, rows=rows)]),
            Section("Functions", [_table("function", *functions, rows=rows)]),
            Section("Lines that changed", [self.lines_table(rows) if self.lines else "None."]),
        ]
        title = " against ".join(f"{run.function} on {run.board}" for run in sides.values())
        return Document(title, f"from {first} to {second}: {factor}", shared + own, sections)


def _table(heading: str, *sides: dict[str, int], rows: int) -> Table:
    before, after = sides
    names = sorted(before | after, key=lambda name: -max(before.get(name, 0), after.get(name, 0)))[:rows]
    cells = [[name, *_cells(before.get(name, 0), after.get(name, 0))] for name in names]
    return Table([heading, "before", "after", "change"], cells)


def _cells(before: int, after: int) -> list[str]:
    return [f"{before:,}", f"{after:,}", f"{after - before:+,}"]
