"""What the model may use besides the subset: views of raw addresses, and Unicorn's functions.

They have meaning only in compiled code; `arm/compiler.py` gives it.
"""

import ctypes
from dataclasses import dataclass
from typing import Any

from numpy.ctypeslib import as_ctypes_type

from target_sim.arm import records


@dataclass(frozen=True)
class View:
    """`view(address, index)` is that element of a table of `layout`; the index is 0 by default."""

    layout: Any

    def __call__(self, address: int, index: int = 0) -> Any:
        raise NotImplementedError("only compiled code can make this call")


@dataclass(frozen=True)
class External:
    """A C function of integers, whose result is not used."""

    name: str

    def __call__(self, *arguments: int) -> None:
        raise NotImplementedError("only compiled code can make this call")


def call_at(code: int, *arguments: Any) -> None:
    """Calls the function at a host address."""
    raise NotImplementedError("only compiled code can make this call")


def possibly(condition: int) -> bool:
    """False only if the condition is known to be false when the code is compiled. It is never tested."""
    raise NotImplementedError("only compiled code can make this call")


def _rows(dtype: Any) -> View:
    return View(as_ctypes_type(dtype))


bytes_at, words_at, longs_at = (View(each * 0) for each in (ctypes.c_uint8, ctypes.c_uint32, ctypes.c_int64))
block_at, cache_at, core_at = map(_rows, (records.BLOCK, records.CACHE, records.CORE))
edge_at, frame_at, line_at = map(_rows, (records.EDGE, records.FRAME, records.LINE))
micro_at, program_at, read_at = map(_rows, (records.MICRO, records.PROGRAM, records.READ))
span_at, step_at, tracer_at = map(_rows, (records.SPAN, records.STEP, records.TRACER))

read_register, stop_emulator = External("uc_reg_read"), External("uc_emu_stop")
