"""Numba settings, and views of raw addresses: the model has no reference counts and no bounds checks."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from target_sim.arm import records

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
compiled: Any = numba.njit(**_OPTIONS)
inlined: Any = numba.njit(forceinline=True, **_OPTIONS)


def _view(result: Any) -> Any:
    @intrinsic
    def view(_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(result))

        return result(types.int64), generate

    return view


def _rows(dtype: np.dtype) -> Any:
    """A function of a table's address and an index, which gives that record."""
    result = numba.from_dtype(dtype)

    @intrinsic
    def row(_context: Any, table: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            offset = builder.mul(arguments[1], ir.IntType(64)(dtype.itemsize))
            return builder.inttoptr(builder.add(arguments[0], offset), context.get_value_type(result))

        return result(types.int64, types.int64), generate

    return row


bytes_at, words_at, longs_at = (_view(types.CPointer(t)) for t in (types.uint8, types.uint32, types.int64))
block_at, cache_at, core_at = map(_rows, (records.BLOCK, records.CACHE, records.CORE))
edge_at, frame_at, line_at = map(_rows, (records.EDGE, records.FRAME, records.LINE))
micro_at, program_at, read_at = map(_rows, (records.MICRO, records.PROGRAM, records.READ))
span_at, step_at, tracer_at = map(_rows, (records.SPAN, records.STEP, records.TRACER))


@intrinsic
def larger(_context: Any, a: Any, b: Any) -> Any:
    """`max` that stays free of branches, which the host would often mispredict."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        long = ir.IntType(64)
        function = builder.module.declare_intrinsic("llvm.smax", [long], ir.FunctionType(long, [long, long]))
        return builder.call(function, arguments)

    return types.int64(types.int64, types.int64), generate
