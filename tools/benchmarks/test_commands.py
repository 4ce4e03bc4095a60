"""Each command in a new process, with its peak memory, and each API entry. Builds are cached unless named.

pytest tools/benchmarks/test_commands.py
"""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

import target_sim as ts

SOURCE = Path(__file__).with_name("cascade.c")
SECTIONS = np.delete(signal.zpk2sos(*signal.butter(8, 0.4, output="zpk")), 3, axis=1).ravel()
FORMATS = {"c": "Q2.14", "x": "Q1.15", "y": "Q1.15"}
BUDGET = """[[kernel]]
sources = ['{source}']
function = "cascade_q15"
board = "c6201"
args = {{ c = "c.npy", x = "random:int16:{n}", y = "zeros:int16:{n}", n = {n} }}
budget = {{ time = "1 s" }}
"""
RAW = "-f cascade_q15 --arg c=c.npy --arg x=random:int16:{n} --arg y=zeros:int16:{n} --arg n={n}"
REAL = "--arg c=real.npy --arg x=random:float32:{n}:-0.4..0.4 --arg y=zeros:float32:{n} --arg n={n}"
COMMANDS = {
    "profile host": f"profile cascade.c -b host {RAW}",
    "profile xu4-a15": f"profile cascade.c -b xu4-a15 {RAW}",
    "profile c6201": f"profile cascade.c -b c6201 {RAW}",
    "profile --html": f"profile cascade.c -b c6201 {RAW} --html run.html",
    "place": f"place cascade.c -b c6201 {RAW}",
    "compare": f"compare cascade.c -b c6201 --float cascade --fixed cascade_q15 {REAL} "
    + " ".join(f"--format {name}={format}" for name, format in FORMATS.items()),
    "tune": f"tune cascade.c -f cascade --sqnr 50 {REAL}",
    "check": "check budgets.toml",
    "sweep": f"sweep cascade.c {RAW} --over board=c6201,c6211,xu4-a7,xu4-a15",
    "diff": "diff run.json run.json",
}

# getrusage would give the parent's peak, which a child inherits.
MEASURED = """
import atexit, sys
from host.cli.main import main
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
main()
"""

sizes = pytest.mark.parametrize("n", [100, 10_000, 100_000])


def raw_arguments(n):
    x = np.random.default_rng(0).integers(-9000, 9000, n, dtype=np.int16)
    return ts.fixed.quantize(SECTIONS, "Q2.14"), x, np.zeros_like(x), n


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cascade.c").symlink_to(SOURCE)
    np.save("c.npy", raw_arguments(1)[0])
    np.save("real.npy", SECTIONS.astype(np.float32))
    return tmp_path


def time_command(benchmark, command, environment=dict, warmup_rounds=1):
    def run():
        variables = os.environ | {"PYTHONPATH": str(Path(ts.__file__).parents[1])} | environment()
        arguments = [sys.executable, "-c", MEASURED, *command.split()]
        done = subprocess.run(arguments, capture_output=True, text=True, env=variables, check=True)
        benchmark.extra_info["peak MiB"] = int(re.findall(r"VmHWM:\s*(\d+)", done.stderr)[-1]) >> 10

    benchmark.pedantic(run, rounds=1 + 2 * warmup_rounds, warmup_rounds=warmup_rounds)


@pytest.mark.parametrize("command", ["--help", "profile --help", "boards"])
def test_listing(benchmark, command):
    time_command(benchmark, command)


@pytest.mark.parametrize("board", ["host", "xu4-a15", "c6201"])
def test_first_profile(benchmark, folder, board):
    """With an empty cache."""
    command = COMMANDS[f"profile {board}"].format(n=100)
    time_command(benchmark, command, lambda: {"TARGET_SIM_CACHE": str(folder / "cache")}, warmup_rounds=0)


@sizes
@pytest.mark.parametrize("name", COMMANDS)
def test_command(benchmark, folder, name, n):
    Path("budgets.toml").write_text(BUDGET.format(source=SOURCE, n=n))
    ts.build(SOURCE, "c6201").call("cascade_q15", *raw_arguments(n)).save("run.json")
    time_command(benchmark, COMMANDS[name].format(n=n))


@pytest.mark.parametrize("board", ["host", "xu4-a15", "c6201"])
@pytest.mark.parametrize("cached", [False, True])
def test_build(benchmark, board, cached):
    fresh = itertools.repeat(0) if cached else itertools.count(os.getpid() * 100)
    benchmark.pedantic(lambda: ts.build(SOURCE, board, defines={"N": next(fresh)}), rounds=3, warmup_rounds=1)


@sizes
@pytest.mark.parametrize("board", ["host", "xu4-a15", "c6201"])
def test_call(benchmark, board, n):
    benchmark.pedantic(
        ts.build(SOURCE, board).call, ("cascade_q15", *raw_arguments(n)), rounds=5, warmup_rounds=2
    )


@sizes
@pytest.mark.parametrize("entry", ["place", "compare", "tune", "check", "sweep"])
def test_api(benchmark, folder, entry, n):
    raw = raw_arguments(n)
    real = {"c": SECTIONS, "x": raw[1] / 32768, "y": np.zeros(n), "n": n}
    Path("budgets.toml").write_text(BUDGET.format(source=SOURCE, n=n))
    boards = {"board": ["c6201", "c6211", "xu4-a7", "xu4-a15"]}
    entries = {
        "place": lambda: ts.place(SOURCE, "cascade_q15", *raw),
        "compare": lambda: ts.compare(SOURCE, "cascade", "cascade_q15", real, board="c6201", formats=FORMATS),
        "tune": lambda: ts.tune(SOURCE, "cascade", real, sqnr=50),
        "check": lambda: ts.check("budgets.toml"),
        "sweep": lambda: ts.sweep(SOURCE, "cascade_q15", dict(zip("cxyn", raw, strict=True)), boards),
    }
    benchmark.pedantic(entries[entry], rounds=2, warmup_rounds=1)


@pytest.mark.parametrize("board", ["xu4-a15", "c6201"])
def test_report_on_2000_lines_and_a_billion_cycles(benchmark, folder, board):
    body = "void f{0}(short *restrict y, const short *x, int n)\n{{\n    int sum = {0};\n"
    body += "    for (int i = 0; i < n; i++) {{\n        sum += x[i] * {0};\n        y[i] = sum >> 9;\n    }}\n}}\n\n"
    names = range(3, 203)
    calls = "".join(f"        f{k}(y, x, n);\n" for k in names)
    Path("long.c").write_text(
        "".join("__attribute__((noinline)) " + body.format(k) for k in names)
        + f"void all(short *y, const short *x, int n, int times)\n{{\n    while (times--) {{\n{calls}    }}\n}}\n"
    )
    program, (_, x, y, n) = ts.build("long.c", board), raw_arguments(4000)
    times = 1 + 105 * 10**7 // program.call("all", y, x, n, 1, warm=True).cycles
    run = program.call("all", y, x, n, times)
    benchmark.pedantic(run.save_html, ("run.html",), rounds=1)
    benchmark.extra_info |= {"cycles": run.cycles, "page_bytes": Path("run.html").stat().st_size}


@pytest.mark.parametrize("reader", ["target-sim", "numpy"])
@pytest.mark.parametrize("rows", [100, 100_000, 1_000_000])
def test_csv(benchmark, folder, reader, rows):
    from target_sim.inputs.tables import read_csv

    np.savetxt("a.csv", np.random.default_rng(0).normal(size=(rows, 2)), "%.6f", ",")
    read = read_csv if reader == "target-sim" else lambda path: np.loadtxt(path, delimiter=",")
    benchmark.pedantic(read, ("a.csv",), rounds=2)
