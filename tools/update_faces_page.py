"""Rewrites the tables and the chart of docs/faces.md from a report.

target-sim reproduce faces --data DIR --json | python -m tools.update_faces_page
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from host.workloads.faces.builds import LADDER
from host.workloads.faces.claims import FASTEST
from host.workloads.faces.experiments import BOARD
from target_sim.boards import load_board
from target_sim.report.charts import save_chart
from target_sim.report.document import Chart, Series

DOCS = Path(__file__).parents[1] / "docs"
CLOCK_HZ = load_board(BOARD).clock_hz
ROW = re.compile(r"^(\|.*\| `(faces\.[^`]+)` \|).*$", re.MULTILINE)
"""A row of a table names a claim, and the cells after that are its figures."""

Claim = dict[str, Any]


def figure(value: float, unit: str) -> str:
    if unit == "fraction":
        return f"{value:.2%}"
    return f"{value:,.0f} {unit}" if value >= 1000 else f"{value:.3g} {unit}"


def is_extrapolated(claim: Claim) -> bool:
    return bool(claim["basis"].startswith("extrapolated"))


def cells(claim: Claim) -> list[str]:
    ours = figure(claim["ours"], claim["unit"]) + " (extrapolated)" * is_extrapolated(claim)
    if claim["paper"] is not None:
        return [figure(claim["paper"], claim["unit"]), ours, claim["verdict"]]
    if accuracy := re.search(r"Accuracy: (\S+%)", claim["note"]):
        return [f"{claim['ours'] * CLOCK_HZ / 1e6:,.0f} M", ours, accuracy[1]]
    return [ours]


def ladder(claims: dict[str, Claim]) -> Chart:
    rungs = {build.name: claims[f"faces.ladder.{build.name}.seconds"] for build in LADDER}
    rungs[f"shrunk to {FASTEST.size}"] = claims["faces.best.seconds"]
    labels = [name + " (extrapolated)" * is_extrapolated(claim) for name, claim in rungs.items()]
    marks = {
        f"paper, {name}": claims[f"faces.{name}.seconds"]["paper"] for name in ("unoptimised", "optimised")
    }
    series = Series("ours", labels, [claim["ours"] for claim in rungs.values()])
    return Chart("bar", [series], y_label="seconds for 200 probes", log_y=True, marks=marks)


def main() -> None:
    claims = {claim["id"]: claim for claim in json.load(sys.stdin)["claims"]}
    if claims["faces.accuracy"]["ours"] is None:
        sys.exit("The page's figures are for the ORL faces: give reproduce --data.")
    page = DOCS / "faces.md"
    page.write_text(ROW.sub(lambda row: f"{row[1]} {' | '.join(cells(claims[row[2]]))} |", page.read_text()))
    save_chart(ladder(claims), DOCS / "images/faces-ladder.svg")


if __name__ == "__main__":
    main()
