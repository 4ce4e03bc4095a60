"""A board and a precision to run a workload's C on."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

import c_kernels
import target_sim as ts

STACK_BYTES = 10 << 10
"""The gait kernels keep rows of a frame on the stack, which a DSP's default would not hold."""


@cache
def _build(workload: str, board: str, defines: tuple[tuple[str, int], ...]) -> ts.Program:
    sources = sorted((c_kernels.ROOT / workload).glob("*.c"))
    return ts.build(
        sources, board=board, defines={name: str(value) for name, value in defines}, stack_bytes=STACK_BYTES
    )


@dataclass(frozen=True)
class Target:
    board: str = "host"
    fixed: bool = True

    def __str__(self) -> str:
        return f"{self.board}, {'fixed point' if self.fixed else 'float'}"

    def program(self, workload: str, **defines: int) -> ts.Program:
        return _build(
            workload, self.board, tuple((defines | ({"FIXED_POINT": 1} if self.fixed else {})).items())
        )

    def reals(self, *shape: int) -> np.ndarray:
        """Zeros of the type `real` in ts_real.h."""
        return np.zeros(shape, np.int32 if self.fixed else np.float32)

    def encode(self, values: ArrayLike, format: str = "Q16.16") -> np.ndarray:
        return np.ascontiguousarray(
            ts.fixed.quantize(values, format) if self.fixed else np.asarray(values, np.float32)
        )

    def decode(self, raw: np.ndarray, format: str = "Q16.16") -> np.ndarray:
        return ts.fixed.dequantize(raw, format) if self.fixed else raw.astype(float)


HOST = Target()
A15 = Target("xu4-a15")
TIMED = (A15, Target("xu4-a15", False), Target("xu4-a7"), Target("c6201"), Target("c6201", False))
INTEGER = tuple(target for target in TIMED if target.fixed)
"""For kernels that are the same in both builds."""


def seconds_of(run: ts.Run) -> float:
    """For a run on a simulated board."""
    assert run.seconds is not None
    return run.seconds


def total_seconds(*runs: ts.Run) -> float | None:
    """None on the host, which has no clock."""
    return None if runs[0].seconds is None else sum(map(seconds_of, runs))
