"""What `compare` found."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from target_sim.fixed.formats import Format
from target_sim.fixed.measures import OutputError, finite, format_db
from target_sim.report.document import Block, Bullets, Chart, Document, Reportable, Section, Series, Table
from target_sim.report.units import format_bytes, format_seconds

if TYPE_CHECKING:
    from target_sim.run import Run

PLOTTED = 1000


class Event(NamedTuple):
    """Saturations or overflows at one source line."""

    file: str
    line: int
    kind: str
    times: int


class Metric(NamedTuple):
    """A task's score from each kernel's outputs."""

    name: str
    reference: float
    fixed: float


class Side(NamedTuple):
    """One of the two kernels."""

    function: str
    run: "Run | None"
    """None for a Python function."""
    data_bytes: int
    """Of the arrays passed."""
    code_bytes: int | None
    """Of the functions that ran, library functions included."""

    @property
    def cycles(self) -> int | None:
        return self.run.cycles if self.run else None

    @property
    def seconds(self) -> float | None:
        return self.run.seconds if self.run else None

    def to_dict(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("function", "cycles", "seconds", "data_bytes", "code_bytes")
        }


@dataclass(frozen=True)
class Comparison(Reportable):
    board: str
    reference: Side
    fixed: Side
    outputs: dict[str, OutputError]
    formats: dict[str, Format]
    saturated_inputs: dict[str, int]
    events: list[Event] | None
    """None if they could not be counted; `notes` then says why."""
    metric: Metric | None
    notes: list[str]

    @property
    def sqnr_db(self) -> float:
        """Of the worst output."""
        return min(output.sqnr_db for output in self.outputs.values())

    @property
    def float_run(self) -> "Run | None":
        return self.reference.run

    @property
    def fixed_run(self) -> "Run":
        assert self.fixed.run
        return self.fixed.run

    @property
    def speedup(self) -> float | None:
        return (
            self.reference.cycles / self.fixed.cycles if self.reference.cycles and self.fixed.cycles else None
        )

    def to_dict(self) -> dict[str, Any]:
        events = [dict(zip(("file", "line", "kind", "count"), e, strict=True)) for e in self.events or ()]
        return {
            "schema": 1,
            "board": self.board,
            "sqnr_db": finite(self.sqnr_db),
            "speedup": self.speedup,
            "float": self.reference.to_dict(),
            "fixed": self.fixed.to_dict(),
            "outputs": {name: output.to_dict() for name, output in self.outputs.items()},
            "formats": {name: str(format) for name, format in self.formats.items()},
            "saturated_inputs": self.saturated_inputs,
            "overflows": None if self.events is None else events,
            "metric": self.metric and dict(zip(("name", "float", "fixed"), self.metric, strict=True)),
            "notes": self.notes,
        }

    def document(self, full: bool = False) -> Document:
        verdict = ["equal to float" if self.sqnr_db == math.inf else f"SQNR {format_db(self.sqnr_db)}"]
        if self.metric:
            verdict.append(f"{self.metric.name} {self.metric.fixed:.4g} against {self.metric.reference:.4g}")
        if self.fixed.cycles:
            verdict.append(f"{self.fixed.cycles:,} cycles")
        if self.speedup:
            verdict.append(f"{self.speedup:.3g}x the speed of float")
        if total := sum(event.times for event in self.events or ()) + sum(self.saturated_inputs.values()):
            verdict.append(f"{total:,} saturations and overflows")
        sections = [
            Section("Error, as fixed minus float", self._errors()),
            Section("Cost", [self._cost()]),
            Section("Saturations and overflows", self._events()),
            Section("Worst elements", self._worst()),
            Section("Formats", [self._formats()] if self.formats else []),
        ]
        title = f"{self.fixed.function} against {self.reference.function} on {self.board}"
        return Document(
            title, "; ".join(verdict), self.notes, [section for section in sections if section.blocks]
        )

    def _errors(self) -> list[Block]:
        def figure(output: OutputError, error: float) -> str:
            lsbs = output.in_lsbs(error)
            return (
                f"{error:.3g}"
                if lsbs is None
                else f"{error:.3g} ({lsbs:.{2 if abs(lsbs) < 100 else 0}f} LSB)"
            )

        rows = [
            (name, format_db(o.sqnr_db), *(figure(o, error) for error in (o.max_error, o.rms_error, o.bias)))
            for name, o in self.outputs.items()
        ]
        blocks: list[Block] = [Table(("Output", "SQNR", "Maximum", "RMS", "Bias"), rows)]
        for name, output in self.outputs.items():
            if (size := output.values.size) > 1:
                # The stretch around the worst element.
                errors = (output.values - output.reference).ravel()
                start = max(0, min(int(abs(errors).argmax()) - PLOTTED // 2, size - PLOTTED))
                shown = range(start, min(start + PLOTTED, size))
                blocks.append(
                    Chart(
                        "line",
                        [Series(name, list(shown), errors[shown].tolist())],
                        "element",
                        f"error in {name}",
                    )
                )
        return blocks

    def _cost(self) -> Table:
        rows = [
            (
                side.function,
                "-" if side.cycles is None else f"{side.cycles:,}",
                "-" if side.seconds is None else format_seconds(side.seconds),
                format_bytes(side.data_bytes),
                "-" if side.code_bytes is None else format_bytes(side.code_bytes),
            )
            for side in (self.reference, self.fixed)
        ]
        return Table(("Kernel", "Cycles", "Time", "Arrays", "Code"), rows)

    def _events(self) -> list[Block]:
        rows = [(f"{Path(e.file).name}:{e.line}", e.kind, f"{e.times:,}") for e in self.events or ()]
        rows += [
            (f"input {n}", f"saturated into {self.formats[n]}", f"{c:,}")
            for n, c in self.saturated_inputs.items()
        ]
        blocks: list[Block] = [Table(("Where", "What", "Count"), rows, left=(0, 1))] if rows else []
        if self.events is None:
            held = [
                f"{n}: {o.at_limits:,} elements hold an end of {o.format}"
                for n, o in self.outputs.items()
                if o.format
            ]
            blocks.append(Bullets(["Not counted inside the kernel.", *held]))
        return blocks or ["None."]

    def _worst(self) -> list[Block]:
        rows = [
            (
                f"{name}{list(e.place) or ''}",
                f"{e.reference:.7g}",
                f"{e.fixed:.7g}",
                f"{e.fixed - e.reference:.3g}",
            )
            for name, output in self.outputs.items()
            for e in output.worst
        ]
        return [Table(("Element", "Float", "Fixed", "Error"), rows)] if rows else []

    def _formats(self) -> Table:
        rows = [
            (name, str(f), f"{f.min:.6g}", f"{f.max:.6g}", f"{f.step:.3g}")
            for name, f in self.formats.items()
        ]
        return Table(("Name", "Format", "Least", "Greatest", "Step"), rows, left=(0, 1))
