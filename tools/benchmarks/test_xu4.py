"""The XU4 model through `Program.call`, in CPU time, beside llvm-mca on the same instructions.

pytest tools/benchmarks/test_xu4.py --benchmark-columns=median
"""

import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import geometric_mean

import cv2
import numpy as np
import pytest

import target_sim as ts
from target_sim.arm import core
from target_sim.arm.target import disassemble
from target_sim.inputs.values import parse_value

pytestmark = [
    pytest.mark.benchmark(timer=time.process_time, min_rounds=3, max_time=0.5),
    pytest.mark.parametrize("board", ["xu4-a15", "xu4-a7"]),
]

VIDEO = Path(__file__).parents[3] / "shared/data/vtest/vtest.avi"
SIZE = 1 << 19
MCA_INSTRUCTIONS = 300_000

_random = np.random.default_rng(0)
BYTES, SAMPLES = _random.integers(0, 256, SIZE, np.uint8), _random.integers(-999, 999, SIZE, np.int16)
KERNELS = {
    "scalar": (BYTES, _random.integers(0, 1 << 32, 256, np.uint32), SIZE),
    "neon": (SAMPLES, SAMPLES[:8].copy(), np.zeros(SIZE, np.int16), SIZE),
    "floating": (_random.random(SIZE, np.float32), np.zeros(SIZE, np.float32), SIZE),
    "branchy": (BYTES, np.zeros(SIZE, np.uint8), SIZE // 4),
}


def mca_rate(program, run):
    """Instructions a second on those that the run repeated, less llvm-mca's time to start.

    It models the A57 here: its models of the A15 and the A7 refuse most instructions.
    """
    lines = disassemble(program.image, run.counters.addresses[run.counters.executed > 1].tolist())
    trips, seconds = MCA_INSTRUCTIONS // len(lines), []
    for count in (1, 1 + trips):
        command = ["llvm-mca", "-mtriple=armv7a", "-mcpu=cortex-a57", f"-iterations={count}"]
        before = os.times()
        subprocess.run(command, input="\n".join(lines), text=True, stdout=subprocess.DEVNULL, check=True)
        seconds.append(sum(os.times()[2:4]) - sum(before[2:4]))
    return trips * len(lines) / (seconds[1] - seconds[0])


@pytest.mark.parametrize("hot_trips", [1 << 62, 1000], ids=["short runs", "long runs"])
def test_kernels(benchmark, board, hot_trips, monkeypatch):
    """Short runs are interpreted. Long ones tend to the speed of translated blocks, which is forced here."""
    monkeypatch.setattr(core, "HOT_TRIPS", hot_trips)
    program = ts.build(Path(__file__).with_name("xu4_kernels.c"), board=board)
    runs, seconds = {}, {name: [] for name in KERNELS}

    def call_each():
        for name, arguments in KERNELS.items():
            started = time.process_time()
            runs[name] = program.call(name, *arguments)
            assert runs[name].stalls  # attribution is part of the job
            seconds[name].append(time.process_time() - started)

    benchmark.pedantic(call_each, rounds=3, warmup_rounds=2)
    rates = {name: run.instructions / np.median(seconds[name][-3:]) for name, run in runs.items()}
    mean = geometric_mean(rates.values())
    benchmark.extra_info |= {name: round(rate / 1e6, 1) for name, rate in rates.items()}
    benchmark.extra_info["geometric mean, M instructions a second"] = round(mean / 1e6, 1)
    if shutil.which("llvm-mca"):
        peer = geometric_mean(mca_rate(program, run) for run in runs.values())
        benchmark.extra_info |= {"llvm-mca": round(peer / 1e6, 2), "times llvm-mca": round(mean / peer, 1)}
    else:
        benchmark.extra_info["llvm-mca"] = "not installed"


@pytest.mark.skipif(not VIDEO.exists(), reason="needs the data sets in ../shared")
def test_template_matching(benchmark, board):
    """Two 640x480 frames, the second cut as if the camera had moved; a 128x128 square, 16 pixels each way."""
    reference = parse_value(f"{VIDEO}:0:grey")[48:528, 64:704].copy()
    frame = parse_value(f"{VIDEO}:5:grey")[41:521, 75:715].copy()

    def match(program):
        offset = np.zeros(2, np.int32)
        return program.call("match", reference, frame, 640, 480, 128, 16, offset), offset.tolist()

    run, offset = benchmark(match, ts.build("builtin:match.c", board=board))
    native, native_offset = match(ts.build("builtin:match.c", board="host"))
    scores = cv2.matchTemplate(frame[160:320, 240:400], reference[176:304, 256:384], cv2.TM_SQDIFF)
    assert run.result == native.result
    assert offset == native_offset == [at - 16 for at in cv2.minMaxLoc(scores)[2]]
    rate = round(run.instructions / benchmark.stats["median"] / 1e6, 1)
    benchmark.extra_info |= {"M instructions a second": rate, "target ms": round(run.seconds * 1e3, 1)}
