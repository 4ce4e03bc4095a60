"""`ts.fixed` beside APyTypes and fxpmath. Results are rounded to nearest even and saturated.

pytest tools/benchmarks/test_fixed.py --benchmark-columns=min
"""

import math
import time
from functools import partial

import numpy as np
import pytest
from apytypes import APyFixedArray, OverflowMode, QuantizationMode
from apytypes import convolve as apy_convolve
from fxpmath import Fxp

from target_sim import fixed

OPERATIONS = ["quantize", "requantize", "add", "multiply", "divide", "dot", "matmul", "convolve"]
OUR_SECONDS = {}


def inputs(name, size):
    rng = np.random.default_rng(0)
    side = math.isqrt(size)
    first, second = {"matmul": [(side, side)] * 2, "convolve": (size, min(64, size // 4))}.get(
        name, (size, size)
    )
    scale = 1 / 2048 if name in ("dot", "matmul", "convolve") else 1
    return rng.uniform(-1, 1, first), scale * rng.uniform(0.1, 1, second) * rng.choice([-1, 1], second)


def ours(name, x, y, format, short):
    if name == "quantize":
        return partial(fixed.quantize, x * 1.1, format)
    a, b = fixed.quantize(x, format), fixed.quantize(y, format)
    if name == "requantize":
        return partial(fixed.requantize, a, format, short)
    return partial(getattr(fixed, name), a, b, format)


def apytypes(name, x, y, format, short):
    def cast(value, to=format):
        modes = {"quantization": QuantizationMode.TIES_EVEN, "overflow": OverflowMode.SAT}
        return value.cast(int_bits=to.integer_bits, frac_bits=to.fraction_bits, **modes)

    def convert(values):
        # from_float wraps, so saturation takes a wider word and a cast.
        return cast(APyFixedArray.from_float(values, int_bits=format.integer_bits + 2, frac_bits=40))

    a, b, wide = convert(x), convert(y), x * 1.1
    return {
        "quantize": lambda: convert(wide),
        "requantize": lambda: cast(a, short),
        "add": lambda: cast(a + b),
        "multiply": lambda: cast(a * b),
        "divide": lambda: cast(a / b),
        "dot": lambda: cast(a @ b),
        "matmul": lambda: cast(a @ b),
        "convolve": lambda: cast(apy_convolve(a, b)),
    }[name]


def fxpmath(name, x, y, format, short):
    def cast(value, to=format):
        return Fxp(value, dtype=str(to), rounding="around", overflow="saturate")

    a, b = (fixed.to_fxp(fixed.quantize(values, format), format) for values in (x, y))
    wide = x * 1.1
    return {
        "quantize": lambda: cast(wide),
        "requantize": lambda: cast(a, short),
        "add": lambda: cast(a + b),
        "multiply": lambda: cast(a * b),
        "divide": lambda: cast(a / b),
        "dot": lambda: cast(a.dot(b)),
        "matmul": lambda: cast(a.dot(b)),
        "convolve": lambda: cast(np.convolve(a, b)),
    }[name]


@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("library", [ours, apytypes, fxpmath])
@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize(
    ("notation", "size"), [("Q1.15", 100), ("Q1.15", 10**6), ("Q1.15", 10**7), ("Q8.24", 10**6)]
)
def test_operation(benchmark, library, name, notation, size):
    format = fixed.Format.parse(notation)
    if (library is fxpmath and (format.bits > 16 or size > 10**6)) or (name == "matmul" and size > 10**6):
        pytest.skip("takes minutes")
    short = fixed.Format(format.bits // 2, format.fraction_bits // 2)
    operation = library(name, *inputs(name, size), format, short)
    benchmark.group = f"{name}, {notation}, {size} elements"
    if library is fxpmath and size > 100:
        benchmark.pedantic(operation, rounds=1)
    else:
        benchmark.pedantic(operation, rounds=5, warmup_rounds=1, iterations=1 if size > 100 else 20)
    if benchmark.stats and library is ours:
        OUR_SECONDS[benchmark.group] = benchmark.stats.stats.min
    elif benchmark.group in OUR_SECONDS:
        benchmark.extra_info["ours is faster by"] = round(
            benchmark.stats.stats.min / OUR_SECONDS[benchmark.group], 1
        )
