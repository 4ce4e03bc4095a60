"""Results as text, CSV and a plot."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, fields, replace
from pathlib import Path

import msgspec
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from tools.xu4.rows import BOARDS, Result, read_csv

_COLOURS = {"A15": "#0072b2", "A7": "#d55e00"}
_PANELS = {
    "GMP and OpenSSL, cycles a limb, bit or byte": ("gmp", "openssl"),
    "dav1d's NEON, cycles a call": ("dav1d",),
    "Bandwidth and AES-CBC, MB/s": ("bandwidth", "aes-cbc"),
    "Pointer chase, ns": ("latency",),
}


def line(result: Result) -> str:
    figures = f"{result.measured:>10.6g} measured {result.predicted:>10.6g} predicted {result.error:+7.1%}"
    return f"{result.core:4}{result.name:54}{figures}  {result.unit}" + ", held out" * result.held_out


def summary(results: Sequence[Result]) -> str:
    errors = defaultdict(list)
    for result in results:
        sets = [f"{result.suite}, held out", "all held out"] if result.held_out else [result.suite]
        for name in sets:
            errors[result.core, name].append(result.error)
    rows = [f"{'':26}rows  mean absolute     mean    worst"]
    for (core, name), values in sorted(errors.items()):
        figures = f"{np.abs(values).mean():15.1%}{np.mean(values):+9.1%}{max(values, key=abs):+9.1%}"
        rows.append(f"{core:4}{name:22}{len(values):4}{figures}")
    return "\n".join(rows)


def write_results(results: Sequence[Result], path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Result))
        for result in sorted(results, key=lambda result: result.key[:2]):
            writer.writerow(astuple(replace(result, predicted=round(result.predicted, 3))))


def read_results(path: Path) -> list[Result]:
    return msgspec.convert(read_csv(path), list[Result], strict=False)


def plot(results: Sequence[Result], path: Path) -> None:
    figure = Figure(figsize=(9, 8.5), layout="constrained")
    for axes, (title, suites) in zip(figure.subplots(2, 2).flat, _PANELS.items(), strict=True):
        shown = [result for result in results if result.suite in suites]
        if not shown:
            continue
        ends = np.array([min(r.measured for r in shown) / 1.5, max(r.measured for r in shown) * 1.5])
        axes.fill_between(ends, ends * 0.9, ends * 1.1, color="0.87", label="within 10%")
        for core in BOARDS:
            for held_out in (False, True):
                points = [
                    (r.measured, r.predicted) for r in shown if (r.core, r.held_out) == (core, held_out)
                ]
                if points:
                    label = f"{core}, {'held out' if held_out else 'calibration'}"
                    face = _COLOURS[core] if held_out else "none"
                    axes.scatter(
                        *np.transpose(points), 18, facecolors=face, edgecolors=_COLOURS[core], label=label
                    )
        axes.set(xscale="log", yscale="log", xlabel="measured", ylabel="predicted", title=title)
        axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "xu4"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
