"""What a sweep found: a table, CSV and a plot."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from target_sim.errors import ArgumentError
from target_sim.files import PathName, write_file
from target_sim.report.document import Block, Bullets, Chart, Document, Reportable, Section, Series, Table
from target_sim.report.units import format_seconds, format_share
from target_sim.run import plain

SCHEMA = 1
FIGURES = ("cycles", "seconds", "instructions", "stall_cycles", "stack_bytes", "energy_joules", "result")
MAX_SERIES = 12


@dataclass
class Point:
    at: dict[str, Any]
    figures: dict[str, Any] = field(default_factory=dict)
    """Empty if it failed or did not finish."""
    error: str | None = None

    @property
    def status(self) -> str:
        return "ok" if self.figures else "failed" if self.error else "not run"

    def label(self, without: str = "") -> str:
        return ", ".join(f"{name}={value}" for name, value in self.at.items() if name != without)


@dataclass(frozen=True)
class Sweep(Reportable):
    function: str
    points: Sequence[Point]
    assumptions: Sequence[str] = ()

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A flat record for each point, as `pandas.DataFrame` takes them."""
        return [
            plain(point.at)
            | dict.fromkeys(FIGURES)
            | point.figures
            | {"status": point.status, "error": point.error}
            for point in self.points
        ]

    @property
    def interrupted(self) -> bool:
        return any(point.status == "not run" for point in self.points)

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "function": self.function,
            "interrupted": self.interrupted,
            "points": self.rows,
        }

    def save_csv(self, path: PathName) -> None:
        rows, text = self.rows, io.StringIO()
        csv.writer(text).writerows(map(_cell, row) for row in (rows[0], *(row.values() for row in rows)))
        write_file(path, text.getvalue())

    def save_plot(self, path: PathName) -> None:
        from target_sim.report.charts import save_chart

        if not (chart := self.chart()):
            raise ArgumentError("no point has a time to plot", path)
        save_chart(chart, path)

    def chart(self) -> Chart | None:
        """Time against the numeric axis with the most values, a line for each setting of the rest; or else bars."""
        timed = self._timed()
        if not timed:
            return None
        longest = max(point.figures["seconds"] for point in timed)
        scale, unit = next(pair for pair in ((1, "s"), (1e-3, "ms"), (0, "us")) if longest >= pair[0])
        times = [point.figures["seconds"] / (scale or 1e-6) for point in timed]
        values = {name: [point.at[name] for point in timed] for name in timed[0].at}
        numeric = [
            name for name, column in values.items() if all(isinstance(value, Real) for value in column)
        ]
        axis = max(numeric, key=lambda name: len(set(values[name])), default=None)
        log_y = max(times) > 50 * min(times)
        if axis is None or len(set(values[axis])) < 3:
            bars = Series("time", [point.label() for point in timed[:60]], times[:60])
            return Chart("bar", [bars], y_label=f"time ({unit})", log_y=log_y)
        lines: dict[str, list[tuple[float, float]]] = {}
        for point, time in zip(timed, times, strict=True):
            lines.setdefault(point.label(without=axis), []).append((point.at[axis], time))
        series = [Series(name, *zip(*sorted(pairs), strict=True)) for name, pairs in lines.items()]  # type: ignore[arg-type]
        log_x = 0 < 10 * min(values[axis]) < max(values[axis])
        return Chart("line", series[:MAX_SERIES], axis, f"time ({unit})", log_x, log_y or log_x)

    def document(self, full: bool = False) -> Document:
        statuses = [point.status for point in self.points]
        verdict = f"{statuses.count('ok')} of {len(statuses)} points ran"
        verdict += "".join(f", {statuses.count(s)} {s}" for s in ("failed", "not run") if s in statuses)
        if best := min(self._timed(), key=lambda point: point.figures["seconds"], default=None):
            verdict += f"; the fastest is {best.label()}, at {format_seconds(best.figures['seconds'])}"
        axes = list(self.points[0].at)
        rows = [[*map(str, point.at.values()), *_figures(point)] for point in self.points]
        table = Table([*axes, "time", "cycles", "stalled", "result"], rows, left=range(len(axes)))
        chart = self.chart() if full else None
        blocks: list[Block] = [chart, table] if chart else [table]
        errors = [f"{point.label()}: {point.error}" for point in self.points if point.error]
        sections = [Section("Points", blocks), *[Section("Failures", [Bullets(errors)])] * bool(errors)]
        return Document(f"Sweep of {self.function}", verdict, self.assumptions, sections)

    def _timed(self) -> list[Point]:
        return [point for point in self.points if point.figures.get("seconds")]


def _figures(point: Point) -> list[str]:
    figures = point.figures
    result = "" if figures.get("result") is None else str(figures["result"])
    if not figures.get("cycles"):
        return ["" if figures else point.status, "", "", result]
    stalled = format_share(figures["stall_cycles"], figures["cycles"])
    return [format_seconds(figures["seconds"]), f"{figures['cycles']:,}", stalled, result]


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
