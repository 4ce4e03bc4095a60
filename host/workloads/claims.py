"""A paper's claim beside our figure, and the rule that gives the verdict."""

from dataclasses import dataclass
from typing import Literal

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


def _judge(gain: float | None, tolerance: float) -> Verdict:
    if gain is None:
        return "not checkable"
    if round(abs(gain), 9) <= tolerance:
        return "reproduced"
    return "beaten" if gain > 0 else "not reproduced"
