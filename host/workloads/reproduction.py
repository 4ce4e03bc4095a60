"""Each paper's claims beside our figures, gathered from the workloads."""

import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

from host.workloads import WORKLOADS
from host.workloads.claims import ACCURACY_TOLERANCE, TIME_TOLERANCE, Claim, Verdict
from target_sim.errors import ArgumentError, InputError, suggest
from target_sim.report.document import Block, Bullets, Chart, Document, Reportable, Section, Series, Table
from target_sim.report.units import format_seconds
from target_sim.run import plain


@dataclass(frozen=True)
class Reproduction(Reportable):
    claims: dict[str, list[Claim]]
    """By workload."""
    data: Path | None

    def to_dict(self) -> dict[str, Any]:
        rows = [
            asdict(claim) | {"ratio": ratio(claim)} for claims in self.claims.values() for claim in claims
        ]
        return {"schema": 1, "claims": plain(rows)}

    def document(self, full: bool = False) -> Document:
        verdicts = [c.verdict for claims in self.claims.values() for c in claims if _is_papers(c)]
        tally = ", ".join(f"{verdicts.count(kind)} {kind}" for kind in get_args(Verdict) if kind in verdicts)
        assumptions = [
            f"Reproduced means within {TIME_TOLERANCE:.0%} for a time, or {100 * ACCURACY_TOLERANCE:g} point for "
            "an accuracy; beaten means better than that.",
            f"Data: {self.data}"
            if self.data
            else "No data was given, so times are for generated inputs of the right size. Accuracy needs --data; "
            "each row names the set that it needs.",
        ]
        sections = []
        for name, claims in self.claims.items():
            theirs, more = ([c for c in claims if _is_papers(c) == kind] for kind in (True, False))
            sections += [Section(f"{name}: the paper's claims", _against_paper(theirs))] if theirs else []
            sections += [Section(f"{name}: our other figures", _alone(more))] if more else []
        return Document(
            "The papers' claims beside our figures", f"Against the papers: {tally}.", assumptions, sections
        )


def reproduce(
    workloads: Sequence[str] = (), data: Path | None = None, progress: Callable[[int], None] | None = None
) -> Reproduction:
    """Measures the named workloads, or all. `data` has a folder for each data set."""
    names = list(dict.fromkeys(name.lower() for name in workloads or WORKLOADS))
    for name in names:
        if name not in WORKLOADS:
            raise ArgumentError(f"unknown workload '{name}'", fix=suggest(name, WORKLOADS))
    if data is not None and not data.is_dir():
        raise InputError(
            "no such folder", data, fix="--data takes the folder that holds orl_faces and the rest."
        )
    claims = {}
    for name in names:
        claims[name] = importlib.import_module(f"host.workloads.{name}.claims").claims(data)
        if progress:
            progress(len(claims))
    return Reproduction(claims, data)


def ratio(claim: Claim) -> float | None:
    """Ours over the paper's."""
    return claim.ours / claim.paper if claim.ours is not None and claim.paper else None


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    if unit in ("s", "fraction"):
        return format_seconds(value) if unit == "s" else f"{value:.2%}"
    return f"{value:.4g} {unit}".strip()


def _is_papers(claim: Claim) -> bool:
    """The paper gives a figure for it, or claims it in words."""
    return claim.paper is not None or claim.verdict != "not checkable"


def _bases(claims: list[Claim]) -> dict[str, str]:
    """For each basis, its first word and the number of its footnote."""
    bases = dict.fromkeys(claim.basis for claim in claims)
    return {basis: f"{basis.split()[0].rstrip(',:;')} [{number}]" for number, basis in enumerate(bases, 1)}


def _against_paper(claims: list[Claim]) -> list[Block]:
    bases = _bases(claims)
    rows = [
        (
            *(claim.id, claim.verdict, _figure(claim.paper, claim.unit), _figure(claim.ours, claim.unit)),
            "-" if (share := ratio(claim)) is None else f"{share:.3g}",
            bases[claim.basis],
        )
        for claim in claims
    ]
    columns = ("Claim", "Verdict", "Paper", "Ours", "Ours/paper", "Basis")
    return [Table(columns, rows, left=(0, 1, 5)), *_chart(claims), _notes(claims)]


def _alone(claims: list[Claim]) -> list[Block]:
    bases = _bases(claims)
    rows = [(claim.id, _figure(claim.ours, claim.unit), bases[claim.basis]) for claim in claims]
    return [Table(("Figure", "Ours", "Basis"), rows, left=(0, 2)), *_chart(claims), _notes(claims)]


def _notes(claims: list[Claim]) -> Bullets:
    """Claims that rest on the same things share one note."""
    notes: dict[str, list[str]] = {}
    for claim in claims:
        notes.setdefault(claim.note, []).append(claim.id.partition(".")[2])
    footnotes = [f"{short.split()[1]} {basis.rstrip('.')}." for basis, short in _bases(claims).items()]
    return Bullets([*footnotes, *(f"{', '.join(ids)}: {text}" for text, ids in notes.items() if text)])


def _chart(claims: list[Claim]) -> list[Chart]:
    """Of the times, if there are several."""
    series = []
    for side in ("ours", "paper"):
        times = {
            claim.id.partition(".")[2].removesuffix(".seconds"): seconds
            for claim in claims
            if claim.unit == "s" and (seconds := getattr(claim, side)) and math.isfinite(seconds)
        }
        series += [Series(side, list(times), list(times.values()))] if times else []
    several = sum(len(each.x) for each in series) > 1
    return [Chart("bar", series, y_label="seconds", log_y=True)] if several else []
