"""The C62x simulator through `Program.call`, in CPU time.

pytest tools/benchmarks/test_c62x_simulator.py --benchmark-columns=median
"""

import time
from pathlib import Path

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

KINDS = ["fir", "sobel", "mix", "hadamard", "sort", "bytecode", "floats", "text", "double_buffering"]
SDRAM = {"x": "sdram", "y": "sdram"}
WORDS = np.random.default_rng(0).integers(-(2**31), 2**31, 4096, np.int32)


@pytest.fixture
def assembled(tmp_path):
    (tmp_path / "kernels.asm").write_text(ASSEMBLY)
    return lambda board="c6201": ts.build(tmp_path / "kernels.asm", board=board)


def compiled():
    return ts.build(Path(__file__).with_name("c62x_simulator.c"), board="c6201", stack_bytes=16384)


def measure(benchmark, call):
    """The first three calls include decoding and translation."""
    early = []
    for _ in range(3):
        started = time.process_time()
        cycles = call().cycles
        early.append(round(time.process_time() - started, 2))
    benchmark(lambda: call().stalls)
    rate = round(cycles / benchmark.stats["median"] / 1e6)
    benchmark.extra_info |= {"cycles": cycles, "M cycles a second": rate, "first calls, s": early}


@pytest.mark.parametrize(
    ("board", "a", "b", "repeats"),
    [
        ("c6201", "idram0", "idram1", 500),
        ("c6201", "idram0", "idram1", 10_000),
        ("c6201", "idram0", "idram0", 5000),
        ("c6201", "sdram", "sbsram", 300),
        ("c6211", "l2", "l2", 2000),
    ],
)
def test_pipelined_loop(benchmark, assembled, board, a, b, repeats):
    program, x, y = assembled(board), WORDS.copy(), WORDS.copy()
    measure(benchmark, lambda: program.call("dot", x, y, 2000, repeats, place={0: a, 1: b}))


@pytest.mark.parametrize(
    ("kind", "place", "cycles"),
    [
        *((kind, {}, 10**6) for kind in KINDS),
        *((kind, {}, 10**7) for kind in ("fir", "sobel", "mix")),
        ("sort", SDRAM, 10**6),
        ("sobel", SDRAM, 10**6),
    ],
    ids=str,
)
def test_compiled(benchmark, kind, place, cycles):
    """As many rounds as come nearest to `cycles`."""
    place, result = SDRAM if kind == "double_buffering" else place, WORDS * 0
    rounds = max(1, round(cycles / compiled().call(kind, WORDS, result, 1, place=place).cycles))
    program = compiled()
    measure(benchmark, lambda: program.call(kind, WORDS, result, rounds, place=place))


def test_trivial_call(benchmark, assembled):
    benchmark(assembled().call, "nothing", 1)
    benchmark.extra_info["ms"] = round(1e3 * benchmark.stats["median"], 3)
