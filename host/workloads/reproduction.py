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
        verdicts = [c.verdict for claims in self.claims.values() for c in claims if c.paper is not None]
        tally = ", ".join(f"{verdicts.count(kind)} {kind}" for kind in get_args(Verdict) if kind in verdicts)
        assumptions = [
            f"Reproduced means within {TIME_TOLERANCE:.0%} for a time, or {100 * ACCURACY_TOLERANCE:g} point for "
            "an accuracy; beaten means better than that.",
            f"Data: {self.data}"
            if self.data
            else "No data was given, so times are for generated inputs of the right size. Accuracy needs --data; "
            "the notes say where to get it.",
        ]
        sections = [Section(name, _blocks(claims)) for name, claims in self.claims.items()]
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


def _blocks(claims: list[Claim]) -> list[Block]:
    rows = [
        (
            *(claim.id, _figure(claim.paper, claim.unit), _figure(claim.ours, claim.unit)),
            "-" if (share := ratio(claim)) is None else f"{share:.3g}",
            "-" if claim.paper is None and claim.verdict == "not checkable" else claim.verdict,
            claim.basis.split()[0].rstrip(",:;"),
        )
        for claim in claims
    ]
    # Claims that rest on the same things share one note.
    notes: dict[str, list[str]] = {}
    for claim in claims:
        notes.setdefault(f"{claim.basis.rstrip('.')}. {claim.note}".strip(), []).append(claim.id)
    blocks: list[Block] = [
        Table(("Claim", "Paper", "Ours", "Ours/paper", "Verdict", "Basis"), rows, left=(0, 4, 5)),
        Bullets([f"{', '.join(ids)}: {text}" for text, ids in notes.items()]),
    ]
    if times := {c.id: c.ours for c in claims if c.unit == "s" and c.ours and math.isfinite(c.ours)}:
        blocks.append(
            Chart("bar", [Series("ours", list(times), list(times.values()))], y_label="seconds", log_y=True)
        )
    return blocks
