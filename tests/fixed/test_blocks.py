"""The error bounds that ts_fixed.h states, against float64."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import target_sim as ts

SOURCE = Path(__file__).with_name("blocks.c")
RNG = np.random.default_rng(0)
# Every input at which a result can differ from its limit, and a sample of the rest.
UNSIGNED = np.r_[np.arange(1 << 21), RNG.integers(0, 1 << 32, 10**6), 2**31, 2**32 - 1]
SIGNED = np.r_[np.arange(-1 << 20, 1 << 20), RNG.integers(-1 << 31, 1 << 31, 10**5), -(2**31), 2**31 - 1]
REAL = np.clip(SIGNED / 65536, -50, 50)


def each(name, x, setting=0, board="host"):
    out = np.zeros(len(x), np.int32)
    ts.build(SOURCE, board).call(f"each_{name}", x.astype(np.int32), out, len(x), setting)
    return out.astype(np.int64)


def test_exponentials():
    assert abs(each("exp2_neg", UNSIGNED) - np.minimum(32768 * 2 ** (-UNSIGNED / 65536), 32767)).max() <= 1.1
    assert abs(each("exp_neg", UNSIGNED) - np.minimum(32768 * np.exp(-UNSIGNED / 65536), 32767)).max() <= 1.1
    exact = np.minimum(65536 * np.exp(REAL), 2**31 - 1)
    assert (abs(each("exp", SIGNED) - exact) <= 0.5 + 5e-5 * exact).all()


def test_sigmoid():
    assert abs(each("sigmoid", SIGNED) - np.minimum(32768 * expit(REAL), 32767)).max() <= 0.75


@pytest.mark.parametrize("bits", [0, 30, 32, 45, 62])
def test_reciprocal(bits):
    exact = np.minimum(2.0**bits / np.maximum(UNSIGNED, 1e-30), 2**31 - 1)
    assert (abs(each("recip", UNSIGNED, bits) - exact) <= 0.5 + 7e-8 * exact).all()


def test_square_root():
    x = np.r_[UNSIGNED, np.arange(1, 65536) ** 2 - 1, np.arange(65536) ** 2]
    assert np.array_equal(each("sqrt", x), np.floor(np.sqrt(x)))


def test_shifts_and_products_round_to_nearest():
    x = SIGNED[-(10**5) :]
    for shift in (0, 1, 15, 31):
        assert np.array_equal(each("round_shift", x, shift), np.floor(x / 2**shift + 0.5))
    short = np.arange(-32768, 32768)
    for factor in (-32768, -77, 32767):
        assert np.array_equal(each("mul32x16", x, factor), np.floor(x * factor / 65536 + 0.5))
        assert np.array_equal(
            each("mul_q15", short, factor), np.minimum(np.floor(short * factor / 32768 + 0.5), 32767)
        )


def test_sums_equal_the_numpy_side():
    program, rng = ts.build(SOURCE, "host"), np.random.default_rng(1)
    a, b = rng.integers(-32768, 32768, (5, 24), np.int16), rng.integers(-9000, 9000, (3, 24), np.int16)
    c, y = np.zeros((5, 3), np.int16), np.zeros(97, np.int16)
    program.call("matmul", a, b, c, 5, 24, 3)
    program.call("fir", a.ravel(), b[0], y, 97, 24)
    assert np.array_equal(c, ts.fixed.matmul(a, b.T, "Q1.15", "nearest_posinf"))
    assert np.array_equal(y, ts.fixed.convolve(a.ravel(), b[0], "Q1.15", "nearest_posinf", mode="valid"))
    assert program.call("dot", a[0], b[0], 24).result == a[0].astype(int) @ b[0]
    assert program.call("dot_wide", a, a, a.size).result == (a.astype(int) ** 2).sum()


@pytest.mark.parametrize("board", ["c6201", "xu4-a15"])
def test_boards_agree_with_the_host(board):
    x = np.r_[SIGNED[::9973], SIGNED[-2:], 0]
    for name, setting in {
        "exp2_neg": 0,
        "exp_neg": 0,
        "exp": 0,
        "recip": 32,
        "sqrt": 0,
        "sigmoid": 0,
    }.items():
        assert np.array_equal(each(name, x, setting, board), each(name, x, setting)), name
