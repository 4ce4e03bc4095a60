"""A paper's claim beside our figure, and the rules that give the verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, SupportsFloat

import numpy as np

from host.workloads.targets import A15, TIMED, Target

Verdict = Literal["reproduced", "beaten", "not reproduced", "not checkable"]

TIME_TOLERANCE = 0.25
ACCURACY_TOLERANCE = 0.01


@dataclass(frozen=True)
class Claim:
    id: str
    """The workload's name, then what is measured: `faces.best.seconds`."""
    paper: float | None
    ours: float | None
    unit: str
    """`s` for a time and `fraction` for an accuracy from 0 to 1."""
    verdict: Verdict
    basis: str
    """Starts with `simulated`, `extrapolated`, `estimated` or `host`, and says on what data."""
    note: str = ""
    """The assumptions that move the figure, or what would make the claim hold."""


def time_claim(id: str, paper: float | None, ours: float | None, basis: str, note: str = "") -> Claim:
    gain = None if paper is None or ours is None else (paper - ours) / paper
    return Claim(id, paper, ours, "s", _judge(gain, TIME_TOLERANCE), basis, note)


def accuracy_claim(id: str, paper: float | None, ours: float | None, basis: str, note: str = "") -> Claim:
    gain = None if paper is None or ours is None else ours - paper
    return Claim(id, paper, ours, "fraction", _judge(gain, ACCURACY_TOLERANCE), basis, note)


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
    return Claim(id, None, None if ours is None else float(ours), unit, verdict_of(holds), basis, note)


def verdict_of(holds: bool | None) -> Verdict:
    return "not checkable" if holds is None else "reproduced" if holds else "not reproduced"


def _judge(gain: float | None, tolerance: float) -> Verdict:
    if gain is None:
        return "not checkable"
    if round(abs(gain), 9) <= tolerance:
        return "reproduced"
    return "beaten" if gain > 0 else "not reproduced"
