"""The fingertip paper's claims beside our figures."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from host.readers import Images
from host.workloads.claims import Claim, finding, time_claims
from host.workloads.data_sets import data_set
from host.workloads.fingertips import experiments, kernels
from host.workloads.fingertips.hands import hand_mask
from host.workloads.fingertips.objectives import PAPER
from host.workloads.targets import Target
from target_sim.errors import InputError

PAPER_SECONDS = 4.36
HANDS, SEEDS = 15, 3
TIMED_IMAGE = "hand3_5_dif_seg_1_cropped.jpeg"

Signed = tuple[int, np.ndarray]
"""How many fingers a sign extends, and its mask."""


def real_hands(data: Path | None, name: str) -> Iterator[Signed]:
    """The people that no threshold was set on: Massey's 3 to 5, and HGR1's 4 to 6 in signs 1 to 5."""
    if (images := data_set(data, name)) is None:
        return
    pattern = "hand[345]_[0-9]_*" if name == "massey_asl" else "skin_masks/[1-5]_P_hgr1_id0[456]_*"
    for file in [each for each in images.names if Path(each).match(pattern)]:
        sign = int(Path(file).name.split("_")[name == "massey_asl"])
        yield sign if sign < 6 else 3, hand_mask(images.pixels(file))


def _passes(solver: experiments.Solver, count: int, mask: np.ndarray) -> bool:
    try:
        return experiments.plausible(mask, solver(mask, count, 0))
    except InputError:
        return False


def _real_claims(data: Path | None, name: str, label: str) -> Iterator[Claim]:
    if not (hands := list(real_hands(data, name))):
        return
    counted = np.mean([len(kernels.best(mask).tips) == count for count, mask in hands])
    basis = f"host: {len(hands)} {label} images of people not used to set thresholds"
    yield finding(
        f"fingertips.best.{label.lower()}.count", counted, "fraction", basis, "K found, against the sign's."
    )
    for method, solver in ("best", experiments.best()), ("published", experiments.published()):
        share = np.mean([_passes(solver, count, mask) for count, mask in hands if count])
        note = "K given. Every tip is on a thin part, near the convex hull and on its own finger; fists left out."
        yield finding(f"fingertips.{method}.{label.lower()}.plausible", share, "fraction", basis, note)


def _timed_mask(images: Images | None) -> tuple[np.ndarray, str]:
    for name in images.names if images else ():
        if images and name.endswith(TIMED_IMAGE):
            return hand_mask(images.pixels(name)), "a real 400x400 Massey mask with five fingers"
    return experiments.rendered_hands(5)[4][0], "a rendered 400x400 mask with five fingers"


def _time_claims(data: Path | None) -> Iterator[Claim]:
    mask, what = _timed_mask(data_set(data, "massey_asl"))
    note = "Mask to tips, objectives included, cold caches. The paper's time is on a 3.3 GHz Core i5."

    def best(target: Target) -> float | None:
        return kernels.best(mask, target=target).run.seconds

    def published(target: Target) -> float | None:
        return kernels.published(mask, 5, target=target).run.seconds

    yield from time_claims("fingertips.best", best, what, PAPER_SECONDS, note + " K is found too.")
    yield from time_claims(
        "fingertips.published", published, what, PAPER_SECONDS, note + " We run 100 generations."
    )


def _rendered_claims() -> Iterator[Claim]:
    hands = experiments.rendered_hands(HANDS)
    basis = f"host: {HANDS} rendered hands, {SEEDS} seeds"
    published, best = (
        experiments.trial(solver(), hands, SEEDS) for solver in (experiments.published, experiments.best)
    )
    note = f"Median {np.median(published.errors):.2f}. The search leaves out the palm and wrist."
    yield finding("fingertips.published.error", published.mean, "px", basis, note)
    yield finding("fingertips.best.error", best.mean, "px", basis, f"Median {np.median(best.errors):.2f}.")
    whole = experiments.trial(experiments.published(replace(PAPER, whole_hand=True)), hands, SEEDS)
    note = "The palm and wrist are searched too, as in the paper."
    yield finding("fingertips.published.whole-hand.error", whole.mean, "px", basis, note)
    for method, solver in ("published", experiments.published()), ("best", experiments.best()):
        armed = experiments.trial(solver, experiments.rendered_hands(HANDS, forearm=True), SEEDS)
        note = f"The same hands with forearms. Median {np.median(armed.errors):.2f}."
        yield finding(f"fingertips.{method}.forearm.error", armed.mean, "px", basis, note)
    for name in "nsga2", "mocell":
        rival = experiments.trial(experiments.rival(name), hands, SEEDS)
        note = "The paper: this error is above the published solver's. Equal evaluations."
        yield finding(f"fingertips.{name}.error", rival.mean, "px", basis, note, published.beats(rival))
    for parameter, values in experiments.SWEEPS.items():
        trials = experiments.sweep(parameter, hands, SEEDS)
        kind, holds = (
            ("minimum", experiments.is_minimum) if "spread" in parameter else ("knee", experiments.is_knee)
        )
        errors = ", ".join(
            f"{value}: {each.mean:.1f} px in {1000 * each.cpu_seconds:.0f} ms"
            for value, each in zip(values, trials, strict=True)
        )
        note = f"The paper: {values[2]} is the {kind}. Errors and host times are {errors}."
        yield finding(
            f"fingertips.{parameter.replace('_', '-')}.{kind}",
            trials[2].mean,
            "px",
            basis,
            note,
            holds(trials),
        )


def claims(data: Path | None) -> list[Claim]:
    real = [*_real_claims(data, "massey_asl", "Massey"), *_real_claims(data, "hgr1", "HGR1")]
    return [*_time_claims(data), *_rendered_claims(), *real]
