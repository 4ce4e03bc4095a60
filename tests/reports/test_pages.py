"""HTML reports in a real browser, and the exports in the tools that read them."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import target_sim as ts
from board_models import BUILT_IN
from host.workloads.claims import time_claim
from host.workloads.reproduction import Reproduction
from target_sim.report.boards import BoardList

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = "<img src=x onerror=alert(1)>"
SOURCE = f"""#include <stdint.h>
#include <ts_copy.h>
static int16_t tile[256];
__attribute__((noinline)) int energy(const int16_t *x) {{
    int sum = 0;
    for (int i = 0; i < 256; i++) sum += x[i] * x[i]; /* </code>{MARKUP} */
    return sum;
}}
int total(const int16_t *x, int tiles) {{
    int sum = 0;
    for (int t = 0; t < tiles; t++) {{
        ts_copy_wait(ts_copy(tile, x + 256 * t, sizeof tile));
        sum += energy(tile);
    }}
    return sum;
}}
"""
GAIN = """
void gain(const float *x, float *y) { for (int i = 0; i < 64; i++) y[i] = 0.75f * x[i]; }
void gain_q14(const short *x, short *y) { for (int i = 0; i < 64; i++) y[i] = 3 * x[i] >> 2; }
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "a&b $x$.c"
    path.write_text(SOURCE)
    x = np.ones(1024, np.int16)
    places = {"c6201": {"x": "sdram"}, "xu4-a15": None, "host": None}
    return {
        board: ts.build(path, board=board).call("total", x, 4, place=place) for board, place in places.items()
    }


@pytest.fixture(scope="module")
def results(runs):
    with ThreadPoolExecutor(1) as pool:
        args = {"x": "ones:int16:1024", "tiles": 1}
        over = {"tiles": [1, 2, 4, MARKUP]}
        sweep = ts.sweep(runs["host"].program.sources, "total", args, over, executor=pool)
    gain = runs["host"].program.sources[0].with_name("gain.c")
    gain.write_text(GAIN)
    real = {"x": np.linspace(-1, 1, 64), "y": np.zeros(64)}
    formats = {"x": "Q2.14", "y": "Q2.14"}
    claim = time_claim("a.seconds", 1.0, 0.5, "simulated on nothing", "A note.")
    return runs | {
        "place": ts.place(runs["c6201"].program, "total", np.ones(1024, np.int16), 4, place={"x": "sdram"}),
        "compare": ts.compare(gain, "gain", "gain_q14", real, board="c6201", formats=formats),
        "tune": ts.tune(gain, "gain", real, sqnr=40),
        "reproduce": Reproduction({"a": [claim]}, None),
        "diff": ts.diff(runs["c6201"], runs["xu4-a15"]),
        "sweep": sweep,
        "check": ts.check(EXAMPLES / "budgets/slow.toml"),
        "boards": BoardList([ts.load_board(name) for name in BUILT_IN]),
    }


def test_a_dsp_page_has_every_view(runs):
    page = runs["c6201"].to_html()
    titles = re.findall(r"<h2>(.*?)</h2>", page)
    assert {"Cycles by cause", "Loop schedules", "Source", "Roofline", "Memory", "Timeline"} <= set(titles)
    assert page.index('class="verdict"') < page.index("<h2>")
    assert all(f"<th>{unit}</th>" in page for unit in (".L1", ".M2", ".D2"))
    assert "srcdoc=" in runs["c6201"]._repr_html_()


def test_pages_load_cleanly_in_chromium(results, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 390, "height": 800}
        )
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url),
        )
        for name, result in results.items():
            result.save_html(tmp_path / f"{name}.html")
            page.goto((tmp_path / f"{name}.html").as_uri())
            assert page.inner_text(".verdict") == result.document().verdict
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, name
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert MARKUP in page.inner_text("body") or name not in ("c6201", "xu4-a15", "sweep")
        assert problems == []


@pytest.mark.parametrize("board", ["c6201", "xu4-a15"])
def test_callgrind_annotate_gives_our_totals(runs, tmp_path, board):
    if not shutil.which("callgrind_annotate"):
        pytest.skip("needs Valgrind's callgrind_annotate on PATH")
    run = runs[board]
    run.save_callgrind(tmp_path / "callgrind.out")
    command = [
        "callgrind_annotate",
        "--show=Cycles",
        "--threshold=100",
        "--auto=no",
        tmp_path / "callgrind.out",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    rows = [
        (int(n.replace(",", "")), name)
        for n, name in re.findall(r"^ *([\d,]+) \(.*?\) +(.*)", done.stdout, re.M)
    ]
    assert (done.stderr, rows[0]) == ("", (run.cycles, "PROGRAM TOTALS"))
    assert sum(cycles for cycles, _ in rows[1:]) == run.cycles
    energy = next(function for function in run.functions if function.name == "energy")
    assert [cycles for cycles, name in rows if name.endswith(":energy")] == [energy.cycles]


def test_the_chrome_trace_spans_the_run(runs, tmp_path):
    run = runs["c6201"]
    run.save_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = {event["name"]: event for event in events if event["ph"] == "X"}
    assert spans["total"]["dur"] == pytest.approx(run.seconds * 1e6)
    assert 0 < spans["energy"]["dur"] < spans["total"]["dur"]
    assert any(event["args"]["name"].startswith("DMA") for event in events if event["name"] == "thread_name")
    with pytest.raises(ts.ArgumentError, match="no timing"):
        runs["host"].save_chrome_trace(tmp_path / "trace.json")
