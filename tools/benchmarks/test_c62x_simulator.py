"""The C62x simulator through `Program.call`, in CPU time. Each case prints its simulated cycles a second.

pytest tools/benchmarks/test_c62x_simulator.py -s --benchmark-columns=min
"""

import time

import numpy as np
import pytest

import target_sim as ts

pytestmark = pytest.mark.benchmark(timer=time.process_time, min_rounds=3, max_time=0.5)

# dot(a, b, words, repeats): eight instructions a cycle, two of them loads.
_STAGES = [
    (0, "LDW .D1 *A5++, A2\n|| LDW .D2 *B5++, B2"),
    (1, "[A1] SUB .S1 A1, 1, A1"),
    (2, "[A1] B .S2 next"),
    (5, "MPY .M1X A2, B2, A8\n|| MPYH .M2X A2, B2, B8"),
    (7, "ADD .L1 A8, A7, A7\n|| ADD .L2 B8, B7, B7"),
]
_PACKETS = ["\n|| ".join(text for first, text in _STAGES if first <= cycle) for cycle in range(8)]
_PROLOGUE = "\n ".join(_PACKETS[:7])
ASSEMBLY = f"""
 .global dot, nothing
dot: MV B6, B0
again: MV A4, A5
|| MV B4, B5
|| MV A6, A1
 {_PROLOGUE}
next: {_PACKETS[7]}
 SUB B0, 1, B0
 [B0] B again
 NOP 5
nothing: B B3
 NOP 5
"""

C = """
#include <ts_copy.h>

void sort(int *x, int n) {
    for (int gap = n / 2; gap; gap /= 2)
        for (int i = gap; i < n; i++) {
            int value = x[i], j = i;
            for (; j >= gap && x[j - gap] > value; j -= gap) x[j] = x[j - gap];
            x[j] = value;
        }
}

float norm(const float *x, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += x[i] * x[i];
    return sum;
}

void smooth(const unsigned char *restrict x, unsigned char *restrict y, int n) {
    for (int i = 0; i < n - 2; i++) y[i] = (x[i] + 2 * x[i + 1] + x[i + 2]) >> 2;
}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    (folder / "kernels.asm").write_text(ASSEMBLY)
    (folder / "kernels.c").write_text(C)
    return lambda suffix, board="c6201": ts.build(folder / f"kernels{suffix}", board=board)


def measure(benchmark, call):
    """The first call includes decoding and translation."""
    started = time.process_time()
    cycles = call().cycles
    first = time.process_time() - started
    benchmark(lambda: call().stalls)
    rate = benchmark.extra_info["cycles_a_second"] = cycles / benchmark.stats["min"]
    print(f"\n{benchmark.name}: {cycles:,} cycles, {rate / 1e6:.0f} M a second; first call {first:.2f} s")


@pytest.mark.parametrize(
    ("board", "a", "b", "repeats"),
    [
        ("c6201", "idram0", "idram1", 10_000),
        ("c6201", "idram0", "idram0", 10_000),
        ("c6201", "idram0", "idram1", 500),
        ("c6201", "sdram", "sbsram", 1000),
        ("c6211", "l2", "l2", 5000),
        ("c6211", "sdram", "sdram", 5000),
    ],
)
def test_pipelined_loop(benchmark, build, board, a, b, repeats):
    program, x = build(".asm", board), np.ones((2, 4096), np.int16)
    x, y = x[0].copy(), x[1].copy()
    measure(benchmark, lambda: program.call("dot", x, y, 2000, repeats, place={0: a, 1: b}))


@pytest.mark.parametrize(
    ("board", "place"),
    [("c6201", {}), ("c6201", {"x": "sdram"}), ("c6201", {"sort": "sdram"}), ("c6211", {"x": "sdram"})],
    ids=str,
)
def test_branchy_code(benchmark, build, board, place):
    program, x = build(".c", board), np.random.default_rng(0).integers(0, 1 << 30, 10_000, np.int32)
    measure(benchmark, lambda: program.call("sort", x.copy(), len(x), place=place))


@pytest.mark.parametrize("size", [8000, 200_000])
def test_software_floats(benchmark, build, size):
    program, x = build(".c"), np.random.default_rng(0).random(size, np.float32)
    measure(benchmark, lambda: program.call("norm", x, size))


def test_trivial_call(benchmark, build):
    program = build(".asm")
    benchmark(program.call, "nothing", 1)
