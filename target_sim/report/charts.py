"""Charts as SVG or PNG."""

import io
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from target_sim.errors import InputError
from target_sim.files import PathName, write_file
from target_sim.report.document import Chart

COLOURS = (
    "#2f6fb0",
    "#e08a1e",
    "#3a9b6e",
    "#c8473f",
    "#8464b5",
    "#a87148",
    "#d171a8",
    "#2fa5b5",
    "#9a9a2c",
    "#7c8794",
)

_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "font.size": 10,
    "svg.fonttype": "none",
    "svg.hashsalt": "target-sim",  # the same chart gives the same file
}


def save_chart(chart: Chart, path: PathName) -> None:
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in ("svg", "png", "pdf"):
        raise InputError("a plot's name must end in .svg, .png or .pdf", path)
    write_file(path, draw_chart(chart, format))


def draw_chart(chart: Chart, format: str = "svg") -> bytes:
    with matplotlib.rc_context(_STYLE):
        bars = len({label for series in chart.series for label in series.x}) * len(chart.series)
        height = min(1.3 + 0.28 * bars, 14) if chart.kind == "bar" else 3.6 + 0.1 * len(chart.series)
        figure = Figure((6.8, height), layout="constrained")
        axes = figure.add_subplot()
        handles = _draw_bars(axes, chart) if chart.kind == "bar" else _draw_points(axes, chart)
        names = [series.name for series in chart.series]
        level = axes.axvline if chart.kind == "bar" else axes.axhline
        for index, (name, value) in enumerate(chart.marks.items()):
            handles.append(level(value, color="#444", linewidth=1.2, linestyle=("--", ":", "-.")[index % 3]))
            names.append(name)
        if len(names) > 1:
            columns = 3 if max(map(len, names)) < 22 else 2 if max(map(len, names)) < 36 else 1
            figure.legend(handles, list(map(_literal, names)), loc="outside lower center", ncols=columns)
        output = io.BytesIO()
        figure.savefig(output, format=format, dpi=130, metadata={"Date": None} if format == "svg" else None)
    return output.getvalue()


def _draw_points(axes: Any, chart: Chart) -> list[Any]:
    axes.set(xlabel=_literal(chart.x_label), ylabel=_literal(chart.y_label))
    axes.set(xscale="log" if chart.log_x else "linear", yscale="log" if chart.log_y else "linear")
    for axis, logarithmic in ((axes.xaxis, chart.log_x), (axes.yaxis, chart.log_y)):
        if logarithmic:
            axis.set_major_formatter("{x:g}")
    axes.grid()
    handles = []
    for series in chart.series:
        marked = len(series.x) <= 40 or chart.kind == "scatter"
        style = "--" if series.guide else "o" * marked + "-" * (chart.kind == "line")
        size = 5 if len(series.x) <= 200 else 1.5
        handles += axes.plot(series.x, series.y, style, markersize=size, rasterized=len(series.x) > 2000)
    return handles


def _draw_bars(axes: Any, chart: Chart) -> list[Any]:
    """Lying down, so that long labels stay readable."""
    labels = list(dict.fromkeys(str(label) for series in chart.series for label in series.x))
    thickness = 0.8 / max(len(chart.series), 1)
    handles = []
    for index, series in enumerate(chart.series):
        rows = np.array([labels.index(str(label)) for label in series.x]) - 0.4 + (index + 0.5) * thickness
        handles.append(axes.barh(rows, series.y, thickness))
        axes.bar_label(
            handles[-1], [f"{y:,.0f}" if abs(y) >= 1000 else f"{y:.3g}" for y in series.y], padding=3
        )
    axes.set(
        xlabel=_literal(chart.y_label),
        ylabel=_literal(chart.x_label),
        xscale="log" if chart.log_y else "linear",
    )
    axes.set_yticks(range(len(labels)), [_literal(label[:48]) for label in labels])
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.grid(axis="x")
    return handles


def _literal(text: str) -> str:
    """Matplotlib reads what lies between dollar signs as a formula."""
    return "".join(character for character in text if character.isprintable()).replace("$", r"\$")
