"""Sweeps, and comparing two runs."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import target_sim as ts


@pytest.fixture
def threads():
    with ThreadPoolExecutor(1) as pool:
        yield pool


def test_the_command_runs_in_processes_and_a_failed_point_loses_nothing(cli, wait, tmp_path):
    table, plot = tmp_path / "t.csv", tmp_path / "p.svg"
    options = [
        "--over",
        "n=1,0,9,99",
        "--arg",
        "count={n*2}",
        "--max-cycles",
        "5000",
        "--csv",
        table,
        "--plot",
        plot,
    ]
    status, out, _ = cli("sweep", wait, "-f", "wait", "-b", "c6201", *options, "--json")
    points = json.loads(out)["points"]
    assert (status, [point["cycles"] for point in points]) == (2, [21, None, 133, 1393])
    assert "cycle limit" in points[1]["error"]
    assert [row["status"] for row in csv.DictReader(table.open())] == ["ok", "failed", "ok", "ok"]
    assert "<svg" in plot.read_text()


def test_every_kind_of_axis(write, threads):
    source = write("k.c", "int f(const short *x, int n) { return x[n - 1] * K; }")
    over = {
        "board": ["host", "c6201"],
        "define.K": [2, 3],
        "place.x": ["idram", "sdram"],
        "opt": [2],
        "n": [4],
    }
    rows = ts.sweep(source, "f", {"x": "ones:int16:{n+1}", "n": 0}, over, executor=threads).rows
    assert [row["result"] for row in rows] == [2, 2, 3, 3] * 2
    assert rows[5]["stall_cycles"] >= 17 > rows[4]["stall_cycles"]


def test_an_interrupted_sweep_keeps_what_it_finished(wait, threads, tmp_path):
    def interrupt(done):
        if done == 2:
            raise KeyboardInterrupt

    class Stalling:
        """Runs the first two points and leaves the rest pending."""

        submitted = 0

        def submit(self, *call):
            self.submitted += 1
            return threads.submit(*call) if self.submitted <= 2 else type(threads.submit(int))()

    options = {"board": "c6201", "executor": Stalling(), "csv": tmp_path / "t.csv", "progress": interrupt}
    result = ts.sweep(wait, "wait", lambda at: {"n": at["size"]}, {"size": [1, 2, 3]}, **options)
    assert result.interrupted
    assert [row["cycles"] for row in csv.DictReader((tmp_path / "t.csv").open())] == ["14", "21", ""]


def test_text_is_not_a_formula_in_csv(wait, threads, tmp_path):
    ts.sweep(
        wait,
        "wait",
        {"n": 1},
        {"n": ["=1+1", -1]},
        board="c6201",
        max_cycles=99,
        executor=threads,
        csv=tmp_path / "t.csv",
    )
    assert [row["n"] for row in csv.DictReader((tmp_path / "t.csv").open())] == ["'=1+1", "-1"]


def test_an_axis_that_changes_nothing_is_refused(wait):
    with pytest.raises(ts.ArgumentError, match="Did you mean 'board'"):
        ts.sweep(wait, "wait", {"n": 1}, {"bord": ["c6201"]})


def test_a_local_dask_cluster(cli, wait):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        options = ["--arg", "n=1", "--over", "n=1,2", "--dask", cluster.scheduler_address, "--json"]
        status, out, _ = cli("sweep", wait, "-f", "wait", "-b", "c6201", *options)
    assert (status, [point["cycles"] for point in json.loads(out)["points"]]) == (0, [14, 21])


def test_two_runs_side_by_side(cli, wait, tmp_path):
    program = ts.build(wait, board="c6201")
    program.call("wait", 3).save(tmp_path / "a.json")
    program.call("wait", 1).save(tmp_path / "b.json")
    assert "2.00x as fast" in cli("diff", tmp_path / "a.json", tmp_path / "b.json")[1]
    changes = ts.diff(tmp_path / "a.json", program.call("wait", 1)).lines
    assert (changes[0].line, changes[0].change) == (6, -10)
    assert "not a saved run" in cli("diff", wait, wait)[2]


def test_a_diff_charges_the_library_to_the_line_that_calls_it(write):
    text = """void f(const short *x, short *y, int n) {
        for (int i = 0; i < n; i++) {
            int s = 0;
            for (int k = 0; k < 32; k++)
                s += x[i + k] * x[k];
            y[i] = s OPERATOR n;
        }
    }"""
    source, arrays = write("a.c", text), (np.ones(64, np.int16), np.zeros(8, np.int16))
    runs = [ts.build(source, "c6201", defines={"OPERATOR": sign}).call("f", *arrays, 8) for sign in "+/"]
    changes = ts.diff(*runs).lines
    assert (changes[0].function, changes[0].line) == ("f", 6)
    assert sum(line.change for line in changes) == runs[1].cycles - runs[0].cycles


def test_warm_is_true_or_false(wait):
    with pytest.raises(ts.ArgumentError, match="not 'no'"):
        ts.sweep(wait, "wait", {"n": 1}, {"warm": ["no", "yes"]}, board="c6201")
