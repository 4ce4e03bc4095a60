"""Software floats against NumPy, bit for bit."""

import itertools

import numpy as np
import pytest

import target_sim as ts

SOURCE = """
    #include <stdint.h>
    #include <math.h>
    #define EACH(name, In, Out, value) \\
        void name(const In *x, const In *y, Out *out, int n) \\
        { for (int i = 0; i < n; i++) { In a = x[i], b = y[i]; out[i] = value; } }
    #define CONVERSIONS(Real, Integer) EACH(Real##_##Integer, Real, Integer, a) EACH(Integer##_##Real, Integer, Real, a)
    #define ALL(Real) \\
        EACH(Real##_add, Real, Real, a + b) EACH(Real##_subtract, Real, Real, a - b) \\
        EACH(Real##_multiply, Real, Real, a * b) EACH(Real##_divide, Real, Real, a / b) \\
        EACH(Real##_order, Real, int, (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | !(a > b) << 4) \\
        CONVERSIONS(Real, int32_t) CONVERSIONS(Real, uint32_t) CONVERSIONS(Real, int64_t) CONVERSIONS(Real, uint64_t)
    ALL(float) ALL(double)
    EACH(float_double, float, double, a) EACH(double_float, double, float, a)
    EACH(float_sqrt, float, float, sqrtf(a)) EACH(double_sqrt, double, double, sqrt(a))
"""
REALS = {"float": np.float32, "double": np.float64}
COUNT = 1500


@pytest.fixture(scope="module")
def each(tmp_path_factory):
    (path := tmp_path_factory.mktemp("floats") / "floats.c").write_text(SOURCE)
    program = ts.build(path, board="c6201")

    def each(name, x, y, expected):
        out = np.zeros_like(expected)
        program.call(name, x, y, out, len(x))
        same = (out.view(f"u{out.itemsize}") == expected.view(f"u{out.itemsize}")) | (
            np.isnan(out) & np.isnan(expected)
        )
        assert same.all(), (name, x[~same][:3], y[~same][:3], out[~same][:3], expected[~same][:3])

    return each


def operands(dtype):
    """Special values, any bits, neighbours that cancel, short significands that tie, and the subnormal border."""
    random, limits, bits = np.random.default_rng(1), np.finfo(dtype), f"u{np.dtype(dtype).itemsize}"
    special = [
        0,
        limits.smallest_subnormal,
        limits.tiny,
        0.5,
        1,
        1 + limits.eps,
        3,
        limits.max,
        np.inf,
        np.nan,
    ]
    x, y = np.array(list(itertools.product([*special, *(-value for value in special)], repeat=2)), dtype).T

    def anything():
        return random.integers(0, np.iinfo(bits).max, COUNT, bits).view(dtype)

    def scaled(significand_bits, least, most):
        significands = random.integers(-(2**significand_bits), 2**significand_bits, COUNT).astype(dtype)
        return np.ldexp(significands, random.integers(least, most, COUNT) - significand_bits)

    near, short, full = anything(), limits.nmant // 2 + 2, limits.nmant + 1
    pairs = [
        (x, y),
        (anything(), anything()),
        (near, (near.view(bits) + random.integers(0, 9, COUNT, bits)).view(dtype)),
        (scaled(short, -30, 30), scaled(short, -30, 30)),
        (scaled(full, -3, 3), scaled(full, -full - 2, 3)),
        (scaled(full, limits.minexp - full, limits.minexp + 4), scaled(full, -3, 3)),
        (
            scaled(full, limits.minexp - full, limits.minexp + 4),
            scaled(full, limits.minexp - 3, limits.minexp + 4),
        ),
        (scaled(full, limits.maxexp - 3, limits.maxexp), scaled(full, -1, 4)),
    ]
    return [np.concatenate(side) for side in zip(*pairs, strict=True)]


@pytest.mark.parametrize("real", REALS)
@np.errstate(all="ignore")
def test_arithmetic_and_order(each, real):
    x, y = operands(REALS[real])
    for name in ("add", "subtract", "multiply", "divide"):
        each(f"{real}_{name}", x, y, getattr(np, name)(x, y))
    flags = [x < y, x <= y, x == y, x != y, ~(x > y)]
    each(f"{real}_order", x, y, sum(flag.astype(np.int32) << bit for bit, flag in enumerate(flags)))
    each(f"{real}_sqrt", x[::7].copy(), y[::7].copy(), np.sqrt(x[::7]))


@pytest.mark.parametrize("real", REALS)
@np.errstate(all="ignore")
def test_conversions(each, real):
    random, (x, _) = np.random.default_rng(2), operands(REALS[real])
    (other,) = REALS.keys() - {real}
    border = (x * REALS[real](2.0**-130)).astype(REALS[real])
    for values in (x, border):
        each(f"{real}_{other}", values, values, values.astype(REALS[other]))
    for integer in ("int32", "uint32", "int64", "uint64"):
        limits = np.iinfo(integer)
        whole = random.integers(limits.min, limits.max, COUNT, integer, endpoint=True)
        whole >>= random.integers(0, limits.bits, COUNT, integer)
        whole[:3] = limits.min, limits.max, 0
        each(f"{integer}_t_{real}", whole, whole, whole.astype(REALS[real]))
        fitting = np.concatenate([x, whole.astype(REALS[real])])
        fitting = fitting[(fitting >= limits.min) & (fitting < 2.0 ** limits.max.bit_length())]
        each(f"{real}_{integer}_t", fitting, fitting, fitting.astype(integer))
