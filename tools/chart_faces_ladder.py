"""Draws the ladder in docs/faces.md.

target-sim reproduce faces --data DIR --json | python tools/chart_faces_ladder.py docs/images/faces-ladder.svg
"""

import json
import sys

from target_sim.report.charts import save_chart
from target_sim.report.document import Chart, Series


def main(path: str) -> None:
    claims = {claim["id"]: claim for claim in json.load(sys.stdin)["claims"]}
    rungs = {name.split(".")[2]: claim for name, claim in claims.items() if name.startswith("faces.ladder.")}
    rungs["shrunk to 23x28"] = claims["faces.best.seconds"]
    labels = [
        name + " (extrapolated)" * claim["basis"].startswith("extrapolated") for name, claim in rungs.items()
    ]
    marks = {
        f"paper, {name}": claims[f"faces.{name}.seconds"]["paper"] for name in ("unoptimised", "optimised")
    }
    series = Series("ours", labels, [claim["ours"] for claim in rungs.values()])
    save_chart(Chart("bar", [series], y_label="seconds for 200 probes", log_y=True, marks=marks), path)


if __name__ == "__main__":
    main(*sys.argv[1:])
