"""A board and a precision to run a workload's C on, and the rows that its times add to `reproduce`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

import c_kernels
import target_sim as ts
from host.readers import Images
from host.workloads.claims import Claim, time_claim

STACK_BYTES = 10 << 10
"""The gait kernels keep rows of a frame on the stack, which a DSP's default would not hold."""


@cache
def _build(workload: str, board: str, defines: tuple[tuple[str, int], ...]) -> Any:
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

    def program(self, workload: str, **defines: int) -> Any:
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


def data_set(data: Path | None, name: str) -> Images | None:
    """A set in the `--data` folder, zipped or unpacked."""
    if data is None or not (data / name).is_dir():
        return None
    return Images(min((data / name).glob("*.zip"), default=data / name))


def total_seconds(*runs: Any) -> float | None:
    """None on the host, which has no clock."""
    return None if runs[0].seconds is None else sum(run.seconds for run in runs)


def time_claims(
    stem: str,
    seconds: Callable[[Target], float | None],
    data: str,
    paper: float | None = None,
    note: str = "",
    basis: str = "simulated",
    targets: tuple[Target, ...] = TIMED,
) -> list[Claim]:
    """`stem.seconds` is one A15 core in fixed point; the other rows name their board and precision."""
    rows = []
    for target in targets:
        name = "" if target == A15 else f".{target.board}.{'fixed' if target.fixed else 'float'}"
        rows.append(
            time_claim(f"{stem}{name}.seconds", paper, seconds(target), f"{basis}: {target}, {data}", note)
        )
    return rows


def clearly_above(these: np.ndarray, those: np.ndarray) -> bool:
    """Paired samples whose mean difference is more than two of its standard errors."""
    gains = these - those
    return bool(gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains)))


def finding(
    id: str, ours: SupportsFloat | None, unit: str, basis: str, note: str = "", holds: bool | None = None
) -> Claim:
    """For a claim that the paper makes in words, or a figure that it does not give (`holds` is None)."""
    verdict: Any = "not checkable" if holds is None else "reproduced" if holds else "not reproduced"
    return Claim(id, None, None if ours is None else float(ours), unit, verdict, basis, note)
