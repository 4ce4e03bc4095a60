"""What `tune` found."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from target_sim.files import PathName, write_file
from target_sim.fixed.elementwise import quantize
from target_sim.fixed.formats import Format
from target_sim.fixed.measures import finite, format_db
from target_sim.fixed.twin.variables import Variable, identifier
from target_sim.report.document import Chart, Code, Document, Reportable, Section, Series, Table

PLOTTED_VARIABLES = 4


class Goal(NamedTuple):
    sqnr_db: float | None
    max_error: float | None

    def excess(self, score: "Score", margin_db: float = 0) -> float:
        """The error's power over what the goal allows; 1 or less meets it."""
        over_db = [] if self.sqnr_db is None else [self.sqnr_db - score.sqnr_db + margin_db]
        if self.max_error is not None:
            ratio = score.max_error / self.max_error
            # Integer outputs err in whole steps, and a margin would turn "within 1" into "exact".
            over_db.append(
                20 * math.log10(ratio) + margin_db * bool(score.max_error % 1) if ratio else -math.inf
            )
        return 10 ** (min(max(over_db), 3000) / 10) if max(over_db) < math.inf else math.inf

    def __str__(self) -> str:
        parts = [] if self.sqnr_db is None else [f"{self.sqnr_db:g} dB"]
        return " and ".join(
            parts if self.max_error is None else [*parts, f"errors within {self.max_error:g}"]
        )


class Score(NamedTuple):
    """One emulated run, by its worst output."""

    sqnr_db: float
    max_error: float
    saturations: dict[str, int]

    def to_dict(self) -> dict[str, Any]:
        return {
            "sqnr_db": finite(self.sqnr_db),
            "max_error": finite(self.max_error),
            "saturations": self.saturations,
        }


class Choice(NamedTuple):
    variable: Variable
    least: float
    greatest: float
    format: Format
    alone: dict[int, float]
    """SQNR by word length when only this variable is in fixed point, where the search tried it."""


@dataclass(frozen=True)
class Tuning(Reportable):
    function: str
    goal: Goal
    choices: list[Choice]
    predicted: Score
    unseen: Score | None
    """On inputs that the search did not see."""
    uniform: dict[int, float]
    """SQNR by word length when every variable has that length."""
    notes: list[str]

    @property
    def formats(self) -> dict[str, Format]:
        return {choice.variable.name: choice.format for choice in self.choices}

    @property
    def argument_formats(self) -> dict[str, Format]:
        """The formats of the parameters and the result, as `compare` takes them."""
        return {name: choice.format for choice in self.choices for name in choice.variable.arguments}

    @property
    def sqnr_db(self) -> float:
        return self.predicted.sqnr_db

    @property
    def met(self) -> bool:
        return self.goal.excess(self.predicted) <= 1

    @property
    def confirmed(self) -> bool | None:
        return self.unseen and self.goal.excess(self.unseen) <= 1

    def header(self) -> str:
        """The formats as C: a type for each variable, with its bits, fraction bits and raw limits."""
        prefix = identifier(self.function)
        lines = [
            f"/* Formats for {prefix} from `target-sim tune`. Goal: {self.goal}. {self._verdict()} */",
            *(f"#{directive} {prefix.upper()}_FORMATS_H" for directive in ("ifndef", "define")),
            "\n#include <stdint.h>",
        ]
        for variable, least, greatest, format, _ in self.choices:
            name = f"{prefix}_{identifier(variable.name)}"
            figures = {"BITS": format.bits, "FRACTION": format.fraction_bits, "MIN": format.min_raw}
            figures |= {"MAX": format.max_raw}
            if least == greatest:
                figures["VALUE"] = quantize(least, format)
            lines.append(
                f"\n/* {', '.join(variable.names)}: {format}, seen from {least:.6g} to {greatest:.6g} */"
            )
            lines.append(f"typedef {format.dtype}_t {name}_t;")
            lines += [f"#define {name.upper()}_{key} {_c_number(number)}" for key, number in figures.items()]
        return "\n".join([*lines, "\n#endif\n"])

    def save_header(self, path: PathName) -> None:
        write_file(path, self.header())

    def save_plot(self, path: PathName) -> None:
        """Error against word length, as SVG or PNG."""
        from target_sim.report.charts import save_chart

        save_chart(self.chart(), path)

    def chart(self) -> Chart:
        """Error against word length."""
        longest = sorted(self.choices, key=lambda choice: -choice.format.bits)[:PLOTTED_VARIABLES]
        curves = {"all variables": self.uniform} | {f"{c.variable.name} alone": c.alone for c in longest}
        series = []
        for name, curve in curves.items():
            if widths := sorted(bits for bits, sqnr in curve.items() if math.isfinite(sqnr)):
                series.append(Series(name, widths, [curve[bits] for bits in widths]))
        marks = {} if self.goal.sqnr_db is None else {"goal": self.goal.sqnr_db}
        return Chart("line", series, "word length (bits)", "SQNR (dB)", marks=marks)

    def to_dict(self) -> dict[str, Any]:
        variables = [
            {"name": v.name, "shared_by": v.names, "function": v.function, "file": v.file, "line": v.line}
            | {"min": least, "max": greatest, "format": str(format), "bits": format.bits}
            | {"fraction_bits": format.fraction_bits, "signed": format.signed}
            for v, least, greatest, format, _ in self.choices
        ]
        return {
            "schema": 1,
            "function": self.function,
            "goal": self.goal._asdict(),
            "met": self.met,
            "confirmed": self.confirmed,
            **self.predicted.to_dict(),
            "unseen": self.unseen and self.unseen.to_dict(),
            "formats": {name: str(format) for name, format in self.formats.items()},
            "variables": variables,
            "uniform": [{"bits": bits, "sqnr_db": finite(sqnr)} for bits, sqnr in self.uniform.items()],
            "header": self.header(),
            "notes": self.notes,
        }

    def _figure(self, score: Score) -> str:
        error = (
            f" with errors within {score.max_error:.3g}" if self.goal.max_error and score.max_error else ""
        )
        return format_db(score.sqnr_db) + error

    def _verdict(self) -> str:
        if not self.met:
            return f"The goal cannot be met: the best reached is {self._figure(self.predicted)}."
        verdict = f"Met: {self._figure(self.predicted)}"
        if self.unseen is None:
            return f"{verdict}; not confirmed on other inputs."
        return f"{verdict}, {'and' if self.confirmed else 'but only'} {self._figure(self.unseen)} on unseen inputs."

    def document(self, full: bool = False) -> Document:
        saturations = self.unseen.saturations if self.unseen else {}
        rows = [
            (
                ", ".join([v.name, *v.names[1:]]),
                f"{Path(v.file).name}:{v.line}",
                *(str(format), str(format.bits), f"{least:.5g}", f"{greatest:.5g}", f"{format.step:.3g}"),
                f"{saturations.get(v.name, 0):,}" if self.unseen else "-",
            )
            for v, least, greatest, format, _ in self.choices
        ]
        columns = (
            "Variable",
            "Where",
            "Format",
            "Bits",
            "Least seen",
            "Greatest",
            "Step",
            "Unseen saturations",
        )
        uniform = [["dB", *(format_db(sqnr).removesuffix(" dB") for sqnr in self.uniform.values())]]
        sections = [
            Section("Formats", [Table(columns, rows, left=(0, 1, 2))]),
            Section(
                "SQNR by word length",
                [Table(["Bits for all", *map(str, self.uniform)], uniform), self.chart()],
            ),
        ]
        if full:
            sections.append(Section("C header", [Code(self.header())]))
        title = f"Word lengths for {self.function}, for {self.goal}"
        return Document(
            title, self._verdict(), self.notes, sections, self.met and self.confirmed is not False
        )


def _c_number(number: int) -> str:
    if number in (-(2**31), -(2**63)):
        return f"({number + 1} - 1)"  # the literal without its sign would need a wider type
    return f"({number})" if number < 0 else f"{number}{'u' * (number >= 2**63)}"
