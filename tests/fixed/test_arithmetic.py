"""`ts.fixed` against exact rational arithmetic, fxpmath and cases that users have reported elsewhere."""

import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest
import scipy.signal
from fxpmath import Fxp
from hypothesis import given
from hypothesis import strategies as st

import target_sim as ts
from target_sim import fixed
from target_sim.fixed import Format, Overflows

HALF = Fraction(1, 2)


def away(x):
    return math.ceil(x) if x > 0 else math.floor(x)


def nearest(tie):
    return lambda x: tie(x) if x - math.floor(x) == HALF else round(x)


ROUND = {
    "nearest_even": round,
    "nearest_posinf": nearest(math.ceil),
    "nearest_neginf": nearest(math.floor),
    "nearest_away": nearest(away),
    "nearest_zero": nearest(math.trunc),
    "floor": math.floor,
    "ceil": math.ceil,
    "to_zero": math.trunc,
    "away": away,
    "to_odd": lambda x: int(x) if x == int(x) else math.floor(x) | 1,
}
MODES = [(rounding, overflow) for rounding in ROUND for overflow in ("saturate", "wrap")]
OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}


def value(raw, format):
    return int(raw) / Fraction(2) ** format.fraction_bits


def fit(whole, format, overflow):
    low, high = (
        (-(2 ** (format.bits - 1)), 2 ** (format.bits - 1) - 1) if format.signed else (0, 2**format.bits - 1)
    )
    return min(max(whole, low), high) if overflow == "saturate" else (whole - low) % 2**format.bits + low


def expected(values, format, rounding, overflow):
    wholes = [ROUND[rounding](x * Fraction(2) ** format.fraction_bits) for x in values]
    raws = [fit(whole, format, overflow) for whole in wholes]
    return raws, sum(map(operator.ne, raws, wholes))


def check(function, arguments, exact, format, modes=MODES, **keywords):
    for mode in modes:
        counts = Overflows()
        result = function(*arguments, format, *mode, counts=counts, **keywords)
        assert (result.tolist(), counts.results) == expected(exact, format, *mode), mode
        assert result.dtype == format.dtype


def any_format(rng):
    bits = rng.choice([1, 2, 8, 15, 16, 24, 30, 31, 32, 33, 40, 62, 63, 64, rng.randint(1, 64)])
    fraction_bits = rng.choice(
        [bits - 1, rng.randint(0, bits), rng.randint(-8, bits + 8), rng.randint(-80, 140)]
    )
    return Format(bits, fraction_bits, rng.random() < 0.7)


def raws(rng, format, count=12, zero=True):
    """The extremes, ties, small numbers and anything."""
    low, high = format.min_raw, format.max_raw
    pool = [low, low, high, -1, 1, *(rng.randint(low, high) for _ in range(4))]
    pool += [rng.randint(-5, 5) << rng.randrange(format.bits) for _ in range(6)]
    pool = [raw for raw in pool if low <= raw <= high and (zero or raw)]
    return np.array(rng.choices(pool, k=count), format.dtype)


@pytest.mark.parametrize("name", OPERATORS)
def test_arithmetic_is_exact_in_every_mode(name):
    rng = random.Random(name)
    for _ in range(150):
        first, second, result = any_format(rng), any_format(rng), any_format(rng)
        a, b = raws(rng, first), raws(rng, second, zero=name != "divide")
        exact = [OPERATORS[name](value(x, first), value(y, second)) for x, y in zip(a, b, strict=True)]
        check(getattr(fixed, name), (a, b), exact, result, inputs=(first, second))


def test_requantize_is_exact_in_every_mode():
    rng = random.Random(1)
    for _ in range(200):
        source, result = any_format(rng), any_format(rng)
        a = raws(rng, source)
        check(fixed.requantize, (a, source), [value(x, source) for x in a], result)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6), st.integers(0, 10**6)
)
def test_quantize_is_exact_in_every_mode(floats, seed):
    rng = random.Random(seed)
    format = any_format(rng)
    near = [(int(raw) + rng.choice([0, 0.5, -0.5, 0.25])) * format.step for raw in raws(rng, format, 6)]
    values = [*floats, *near, *(math.nextafter(x, 0) for x in near), 5e-324, -5e-324, -0.0]
    check(fixed.quantize, (values,), [Fraction(x) for x in values], format)


@pytest.mark.parametrize("values", [[2**63 + 1, -3], [2**200 + 5, -(2**90)], np.array([2**62 + 1, -(2**63)])])
def test_quantize_keeps_every_bit_of_an_integer(values):
    for format in (Format(64, 0, False), Format(64, -3)):
        check(fixed.quantize, (values,), [Fraction(int(x)) for x in values], format)


@pytest.mark.parametrize("name", [*OPERATORS, "requantize", "quantize"])
def test_long_arrays_agree_with_short_ones(name):
    rng = random.Random(name)
    for first, second, result in [
        ("Q1.15", "Q1.15", "Q1.15"),
        ("Q1.15", "Q1.15", "Q15.1"),
        ("Q1.15", "Q1.15", "Q17.-1"),
        ("Q4.8", "Q3.9", "Q4.12"),
    ]:
        a, b = raws(rng, Format.parse(first), 64), raws(rng, Format.parse(second), 64, zero=False)
        for mode in MODES:
            results, counts = [], [Overflows(), Overflows()]
            for repeats, count in zip((1, 40), counts, strict=True):
                x, y = np.tile(a, repeats), np.tile(b, repeats)
                arguments = {"quantize": (np.float32(x / 1024.0),), "requantize": (x, first)}.get(
                    name, (x, y)
                )
                inputs = {"inputs": (first, second)} if name in OPERATORS else {}
                results.append(getattr(fixed, name)(*arguments, result, *mode, counts=count, **inputs))
            assert np.array_equal(np.tile(results[0], 40), results[1])
            assert 40 * counts[0].results == counts[1].results


def accumulate(pairs, bits, overflow):
    total = overflows = 0
    for x, y in pairs:
        exact = total + int(x) * int(y)
        total = fit(exact, Format(bits, 0), overflow)
        overflows += total != exact
    return total, overflows


@pytest.mark.parametrize("name", ["dot", "matmul", "convolve"])
def test_sums_follow_the_accumulator(name):
    rng = random.Random(name)
    for _ in range(200):
        first, second, result = any_format(rng), any_format(rng), any_format(rng)
        if first.dtype == np.uint64 or second.dtype == np.uint64:
            first = second = Format(rng.choice([40, 64]), 7, False)
        a, b = raws(rng, first, 18), raws(rng, second, 18)
        if name == "dot":
            terms = [zip(a, b, strict=True)]
        elif name == "matmul":
            a, b = a.reshape(3, 6), b.reshape(6, 3)
            terms = [zip(row, column, strict=True) for row in a for column in b.T]
        else:
            b = b[:5]
            terms = [[(a[n - k], b[k]) for k in range(5) if 0 <= n - k < 18] for n in range(22)]
        bits, (rounding, overflow), counts = rng.choice([3, 32, 40, 64]), rng.choice(MODES), Overflows()
        totals, overflows = zip(*(accumulate(pairs, bits, overflow) for pairs in terms), strict=True)
        exact = [value(total, first) * value(1, second) for total in totals]
        ours = getattr(fixed, name)(
            a, b, result, rounding, overflow, inputs=(first, second), accumulator=bits, counts=counts
        )
        assert (np.ravel(ours).tolist(), counts.results) == expected(exact, result, rounding, overflow)
        assert counts.accumulator == sum(overflows)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(("signal", "taps"), [((3000,), (6,)), ((9, 11), (3, 4)), ((7,), (7,))])
def test_convolution_modes_are_scipys(mode, signal, taps):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-(2**15), 2**15, signal), rng.integers(-(2**15), 2**15, taps)
    ours = fixed.convolve(a, b, "Q64.0", inputs="Q16.0", mode=mode)
    assert np.array_equal(ours, scipy.signal.convolve(a, b, mode, "direct"))


@pytest.mark.parametrize(("format", "largest"), [("Q16.0", 2**15), ("Q32.0", 2**22), ("Q32.0", 2**29)])
def test_long_dot_product(format, largest):
    a, b = np.random.default_rng(0).integers(-largest, largest, (2, 5000))
    assert fixed.dot(a, b, "Q64.0", inputs=format) == accumulate(zip(a, b, strict=True), 64, "saturate")[0]


def test_large_matrices_of_short_words_are_exact():
    rng = np.random.default_rng(0)
    a, b = (
        rng.integers(-(2**15), 2**15, (67, 601), np.int16),
        rng.integers(-(2**15), 2**15, (70, 601), np.int16).T,
    )
    a[:2], b[:, :3] = [[-32768], [32767]], [-32768, 32767, -1]
    assert np.array_equal(
        fixed.matmul(a, b, "Q64.0", inputs="Q16.0"), a.astype(np.int64) @ b.astype(np.int64)
    )


FXPMATH_MODES = (
    "around nearest_posinf nearest_neginf nearest_zero nearest_away bit_trunc floor ceil fix trunc"
)


@pytest.mark.parametrize("rounding", FXPMATH_MODES.split())
@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
def test_agrees_with_fxpmath(rounding, overflow):
    rng = np.random.default_rng(0)
    modes = {"rounding": rounding, "overflow": overflow}
    for name in ("fxp-s16/15", "fxp-u8/3", "fxp-s6/-2", "fxp-s12/14"):
        values = rng.integers(-300, 300, 40) * Format.parse(name).max / 256
        values[:10] = (np.arange(-5, 5) + 0.5) * Format.parse(name).step
        theirs = Fxp(values, dtype=name, **modes)
        assert np.array_equal(fixed.quantize(values, name, rounding, overflow), theirs.val)
    a, b = (Fxp(rng.uniform(-4, 4, 24), dtype="Q4.8") for _ in range(2))
    for ours, exact in [
        (fixed.add(a, b, "Q3.5", **modes), a + b),
        (fixed.subtract(a, b, "Q3.5", **modes), a - b),
        (fixed.multiply(a, b, "Q3.5", **modes), a * b),
        (fixed.requantize(a, None, "Q3.5", **modes), a),
        (fixed.dot(a, b, "Q3.5", **modes), a.dot(b)),
        (fixed.convolve(a, b, "Q3.5", **modes), Fxp(np.convolve(a(), b()), dtype="Q16.16")),
    ]:
        theirs = Fxp(exact(), dtype="Q3.5", **modes)
        assert (ours.dtype, ours().tolist()) == (theirs.dtype, theirs().tolist())


def test_an_fxp_result_works_in_fxpmath():
    result = fixed.to_fxp(np.array([16384, -32768], np.int16), "Q1.15")
    assert (result * result)().tolist() == [0.25, 1]
    assert result.hex() == ["0x4000", "0x8000"]
    assert fixed.dequantize(result).tolist() == [0.5, -1]
    assert fixed.quantize(result, "Q2.2").tolist() == [2, -4]


def test_cases_reported_against_other_libraries():
    assert fixed.subtract(2, 8, "Q4.0", overflow="wrap", inputs="Q8.0") == -6
    assert fixed.add(2, 8, "Q4.0", overflow="wrap", inputs="Q8.0") == -6
    assert fixed.quantize(2, "UQ64.0", overflow="wrap") == 2
    assert fixed.quantize(0.0, "Q16.16", overflow="wrap") == 0
    assert (Format.parse("Q10.-2").bits, fixed.quantize(16, "Q10.-2")) == (8, 4)
    # The exact product needs 69 bits as Q29.40, but its value fits an unsigned 64-bit word.
    product = fixed.multiply(7971079 << 20, [1108670], "UQ24.40", inputs=("Q24.20", "Q5.20"))
    assert product.tolist() == [9266576652951879680]
    assert fixed.convolve([1] * 4, [1] * 4, "Q32.0")[:4].tolist() == [1, 2, 3, 4]
    assert fixed.from_bits(0xE25398FA9F, "Q2.38") == -127446484321
    assert fixed.dot([1] * 10, [1] * 10, "Q8.0", accumulator=3) == 3
    assert fixed.add([0, 1, -2], 1, "Q64.0", inputs=("Q64.0", "Q10.0")).tolist() == [1, 2, -1]
    assert fixed.quantize(1.0, "Q1.15") == 32767
    assert fixed.multiply(-(2**31), -(2**31), "Q1.31") == 0x7FFFFFFF
    assert fixed.multiply(2**30, 2, "Q1.31") == 1
    assert fixed.dot([-32768] * 2, [-32768] * 2, "Q64.0", inputs="Q16.0") == 2**31
    assert fixed.divide(-1 << 16, 2 << 16, "Q16.16") == -32768
    assert fixed.divide(1587 << 16, 2000 << 16, "Q16.16") == 0xCB23
    assert fixed.dequantize(fixed.divide(65536, -2, "Q16.16"), "Q16.16") == -32768.0
    assert fixed.requantize([-(2**31), 2**31 - 1], "Q16.16", "Q32.0").tolist() == [-32768, 32768]


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("Q1.15", Format(16, 15)),
        (" uq8.8 ", Format(16, 8, False)),
        ("S-3.11", Format(8, 11)),
        ("Q15", Format(16, 15)),
        ("Q31", Format(32, 31)),
        ("U8", Format(8, 0, False)),
        ("fxp-u1/-4", Format(1, -4, False)),
    ],
)
def test_notations(text, format):
    assert Format.parse(text) == format == Format.parse(str(format))


@pytest.mark.parametrize(
    ("low", "high", "text"), [(-1, 0.99, "Q1.15"), (-1, 1, "Q2.14"), (-1.01, 0, "Q2.14"), (0, 0.01, "Q-5.21")]
)
def test_covering(low, high, text):
    assert str(Format.covering(low, high, 16)) == text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fixed.quantize([[0, 1], [np.nan, 2]], "Q1.15"), r"values\[1, 0\] is nan"),
        (lambda: fixed.quantize(-np.inf, "Q10.-2", overflow="wrap"), "values is -inf"),
        (lambda: fixed.quantize([1j], "Q1.15"), "real numbers"),
        (lambda: fixed.quantize([[1], [1, 2]], "Q1.15"), "differ in length"),
        (lambda: fixed.quantize(1, "Q33.32"), "impossible format Q33.32: its word has 65 bits"),
        (lambda: fixed.quantize(1, "Q0.0"), "impossible format"),
        (lambda: fixed.quantize(1, "1.15"), "not a fixed-point format"),
        (lambda: fixed.quantize(1, "Q1.15", "truncate"), "unknown rounding mode"),
        (lambda: fixed.quantize(1, "Q1.15", overflow="clip"), "unknown overflow mode"),
        (lambda: fixed.add([1, 2], [1, 2, 3], "Q1.15"), r"shapes \(2,\) and \(3,\)"),
        (lambda: fixed.add([0.5], [1], "Q1.15"), "not raw integers"),
        (lambda: fixed.add([1], [0, 40000], "Q1.15"), r"b\[1\] is 40000, outside the raw range of Q1.15"),
        (lambda: fixed.divide([1, 2], [1, 0], "Q1.15"), r"division by zero: b\[1\]"),
        (lambda: fixed.matmul([[1, 2]], [[1, 2]], "Q1.15"), r"shapes \(1, 2\) and \(1, 2\)"),
        (lambda: fixed.dot([1], [1], "Q1.15", accumulator=65), "2 to 64 bits"),
        (lambda: fixed.convolve([1], [1, 2], "Q1.15", mode="valid"), "must fit inside"),
        (lambda: fixed.dequantize([1]), "format of raw is not given"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ts.Error, match=message):
        call()


def test_shapes_are_kept():
    assert fixed.quantize(np.zeros((0, 3)), "Q1.15").shape == (0, 3)
    assert fixed.multiply(np.arange(6).reshape(2, 3).T, 2, "Q8.0").tolist() == [[0, 6], [2, 8], [4, 10]]
    assert fixed.matmul(np.zeros((2, 0), int), np.zeros((0, 3), int), "Q8.0").tolist() == [[0] * 3] * 2
