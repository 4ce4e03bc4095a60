"""`place` with eight buffers, and the double-buffering example, in CPU time.

pytest tools/benchmarks/test_placement.py --benchmark-columns=min
"""

import random
import time

import numpy as np
import pytest

import target_sim as ts
from examples.double_buffering import three_ways
from tools.check_placement import paired_loads

pytestmark = pytest.mark.benchmark(timer=time.process_time)


@pytest.mark.parametrize("elements", [200, 2000, 20_000])
def test_place_eight_buffers(benchmark, tmp_path, elements):
    """2000 elements take a million cycles. With 20,000 only one buffer fits on chip."""
    source = tmp_path / "kernel.asm"
    source.write_text(paired_loads(random.Random(0), 8, np.int16, elements))
    arguments = source, "kernel", *(np.ones(elements, np.int16) for _ in range(8))
    plan = benchmark.pedantic(ts.place, arguments)
    benchmark.extra_info.update(before=plan.before.cycles, after=plan.cycles, runs=plan.runs)


@pytest.mark.parametrize("board", ["c6201", "c6211"])
def test_double_buffering(benchmark, board):
    arguments = ts.build(three_ways.SOURCE, board), "smooth_double_buffered", three_ways.load_frame()
    run, _ = benchmark.pedantic(three_ways.filter_frame, arguments, rounds=5, warmup_rounds=1)
    benchmark.extra_info["million cycles a second"] = round(run.cycles / benchmark.stats["min"] / 1e6)
