"""Exact products of large int16 matrices with x86's PMADDWD, which multiplies pairs and adds them in 32 bits.

Each element of b is split into two bytes, so that `DEPTH` products fit in 32 bits whatever the data.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from target_sim.fixed.operands import Array

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
AVAILABLE = "+avx2" in _FEATURES
COLUMNS, _PMADDWD = (16, "avx512.pmaddw.d.512") if "+avx512bw" in _FEATURES else (8, "avx2.pmadd.wd")
ROWS, DEPTH = 4, 256

_SUMS, _PAIRS, _TOTALS = (
    ir.VectorType(ir.IntType(bits), n * COLUMNS) for bits, n in ((32, 1), (16, 2), (64, 1))
)


class _Sums(types.Type):
    """A vector register with a 32-bit sum for each of `COLUMNS`."""


@register_model(_Sums)
class _SumsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type: _Sums) -> None:
        super().__init__(manager, type, _SUMS)


_sums = _Sums("Sums")


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, to: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


@intrinsic
def _zeros(typing: Any) -> Any:
    return _sums(), lambda context, builder, call, args: _SUMS(None)


@intrinsic
def _step(typing: Any, sums: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
    """Adds the products of the pair at `a[i]` with each of the pairs from `b[j]` on."""

    def generate(context: Any, builder: Any, call: Any, args: Any) -> Any:
        pair = builder.load(_pointer(context, builder, a, args[1], args[2], _SUMS.element), align=2)
        first = builder.insert_element(_SUMS(None), pair, _SUMS.element(0))
        copies = builder.bitcast(builder.shuffle_vector(first, first, _SUMS(None)), _PAIRS)
        pairs = builder.load(_pointer(context, builder, b, args[3], args[4], _PAIRS), align=2)
        prototype = ir.FunctionType(_SUMS, [_PAIRS, _PAIRS])
        multiply = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.x86.{_PMADDWD}")
        return builder.add(args[0], builder.call(multiply, [copies, pairs]))

    return _sums(sums, a, types.intp, b, types.intp), generate


@intrinsic
def _add_to(typing: Any, out: Any, i: Any, high: Any, low: Any) -> Any:
    """Joins the sums for the two bytes, and adds them to the int64 totals from `out[i]` on."""

    def generate(context: Any, builder: Any, call: Any, args: Any) -> Any:
        place = _pointer(context, builder, out, args[0], args[1], _TOTALS)
        upper, lower = (builder.sext(part, _TOTALS) for part in args[2:])
        joined = builder.add(builder.shl(upper, _TOTALS([8] * COLUMNS)), lower)
        builder.store(builder.add(builder.load(place, align=8), joined), place, align=8)

    return types.void(out, types.intp, high, low), generate


@njit(cache=True, nogil=True)
def _multiply(a: Any, b: Any, out: Any) -> None:
    """The shapes are multiples of `ROWS`, 2 and `COLUMNS`."""
    inner, pitch = b.shape
    panel = np.empty((inner // 2, 2, COLUMNS, 2), np.int16)
    for first in range(0, pitch, COLUMNS):
        for k in range(inner):
            for j in range(COLUMNS):
                panel[k // 2, 0, j, k & 1], panel[k // 2, 1, j, k & 1] = (
                    b[k, first + j] >> 8,
                    b[k, first + j] & 255,
                )
        for row in range(0, len(a), ROWS):
            for start in range(0, inner, DEPTH):
                h0 = h1 = h2 = h3 = l0 = l1 = l2 = l3 = _zeros()
                for k in range(start, min(start + DEPTH, inner), 2):
                    i, high, low = row * inner + k, 2 * COLUMNS * k, 2 * COLUMNS * (k + 1)
                    h0, l0 = _step(h0, a, i, panel, high), _step(l0, a, i, panel, low)
                    h1, l1 = _step(h1, a, i + inner, panel, high), _step(l1, a, i + inner, panel, low)
                    h2, l2 = _step(h2, a, i + 2 * inner, panel, high), _step(l2, a, i + 2 * inner, panel, low)
                    h3, l3 = _step(h3, a, i + 3 * inner, panel, high), _step(l3, a, i + 3 * inner, panel, low)
                _add_to(out, row * pitch + first, h0, l0)
                _add_to(out, (row + 1) * pitch + first, h1, l1)
                _add_to(out, (row + 2) * pitch + first, h2, l2)
                _add_to(out, (row + 3) * pitch + first, h3, l3)


def product(a: Array, b: Array) -> Array:
    """`a @ b` as int64, for values that fit in int16."""

    def padded(matrix: Array, *multiples: int) -> Array:
        out = np.zeros(
            [size + -size % step for size, step in zip(matrix.shape, multiples, strict=True)], np.int16
        )
        out[: len(matrix), : matrix.shape[1]] = matrix
        return out

    left, right = padded(a, ROWS, 2), padded(b, 2, COLUMNS)
    out = np.zeros((len(left), right.shape[1]), np.int64)
    _multiply(left, right, out)
    return out[: len(a), : b.shape[1]]
