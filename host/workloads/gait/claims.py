"""The gait paper's claims beside our figures."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePosixPath

import numpy as np

from host.readers import Images, Video
from host.workloads.claims import Claim, accuracy_claim, finding, time_claims
from host.workloads.data_sets import data_set
from host.workloads.gait import experiments, kernels, model, network, silhouettes
from host.workloads.gait.experiments import Passes
from host.workloads.gait.rendered import render_walk
from host.workloads.gait.walks import find_walks
from host.workloads.targets import INTEGER, Target
from target_sim.errors import InputError

PAPER_MATCH = 0.97125
SEEDS = 5
NOT_A_RATE = "The paper's figure is a match between two samples of one person, not an identification rate."
LOOKED_AT_D3 = "Head and legs were chosen by a trial on d3, and variants compared on its odd-numbered people."


def kth_passes(images: Images, scenario: str) -> Passes:
    walks, people, refused = [], [], []
    for folder, names in groupby(images.names, lambda name: PurePosixPath(name).parent):
        if folder.name.startswith(scenario):
            person = int(folder.parent.name.removeprefix("person")) - 1
            try:
                found = find_walks(np.array([images.read(name, grey=True) for name in names]))
            except InputError:
                refused.append(person)
                continue
            walks.append(max(found, key=lambda walk: len(walk.masks)))
            people.append(person)
    return Passes(walks, np.array(people), tuple(refused))


def _rendered_passes() -> Passes:
    people = np.repeat(np.arange(10), 4)
    return Passes(
        [find_walks(render_walk(int(person), take % 4))[0] for take, person in enumerate(people)], people
    )


def _network_claims(passes: Passes, rows: np.ndarray, what: str) -> Iterator[Claim]:
    basis = f"host: {what}, one pass of everybody held out, {SEEDS} seeds"
    results = {
        training: experiments.cross_validate(passes, rows, training, SEEDS) for training in network.TRAININGS
    }
    yield finding(
        "gait.published.accuracy", results["swarm-start"].accuracies.mean(), "fraction", basis, NOT_A_RATE
    )
    plain = results["plain"]
    for training, result in results.items():
        converged, plain_converged = np.isfinite(result.costs).sum(), np.isfinite(plain.costs).sum()
        holds = bool(np.median(result.costs) < np.median(plain.costs) and converged >= plain_converged)
        cost = np.median(result.costs)
        note = (
            f"{result}."
            if result is plain
            else f"The paper: faster and surer than plain. At equal cost, {result}."
        )
        ours = cost if np.isfinite(cost) else None
        yield finding(
            f"gait.{training}.convergence", ours, "passes", basis, note, None if result is plain else holds
        )


def _other_clothes_claims(known: Passes, rows: np.ndarray, probes: Passes) -> Iterator[Claim]:
    basis = f"host: trained on KTH d1, tested on the {len(probes.walks) + len(probes.refused)} passes of d3"
    for stem, answers, remark in (
        ("gait", experiments.nearest_people(known, probes), LOOKED_AT_D3),
        ("gait.baseline", experiments.baseline_people(known, probes), "The whole mean silhouette."),
    ):
        odd, even = (probes.accuracy(answers, slice(first, None, 2)) for first in (0, 1))
        note = (
            f"{remark} The odd-numbered people score {odd:.1%}, and the even-numbered {even:.1%}. "
            f"Passes with no gait cycle count as errors: {len(probes.refused)}."
        )
        yield finding(f"{stem}.other-clothes.accuracy", probes.accuracy(answers), "fraction", basis, note)
    asked = probes.features()
    networks = (network.train(rows, known.people, seed=seed)[0] for seed in range(SEEDS))
    accuracy = np.mean([probes.accuracy(experiments.network_people(each, asked)) for each in networks])
    yield finding("gait.published.other-clothes.accuracy", accuracy, "fraction", f"{basis}, {SEEDS} seeds")


def _time_claims(passes: Passes, what: str, video: Path | None) -> Iterator[Claim]:
    probe, *others = passes.walks
    gallery = model.enrol(
        [(str(person), walk) for person, walk in zip(passes.people[1:], others, strict=True)]
    )
    what = f"{len(probe.masks)} silhouettes of 160x120 from {what}, against {len(others)} other passes"
    note = f"Silhouettes to a name; the pass lasts {len(probe.masks) / 25:.1f} s. The paper gives no time."
    for method in "best", "published":

        def seconds(target: Target, published: bool = method == "published") -> float | None:
            return model.identify(gallery, probe, published, target).seconds

        yield from time_claims(f"gait.{method}", seconds, what, note=note)
    frames = np.array(list(Video(video, grey=True))) if video else probe.masks * 100 + 50
    sample, frame = silhouettes.background_frames(frames), frames[len(frames) // 3]
    empty, what = silhouettes.background(sample), f"160x120 frames of {'KTH' if video else 'rendered'} video"
    yield from time_claims(
        "gait.silhouette", lambda target: kernels.silhouette(frame, empty, target)[1].seconds, what,
        note="Subtraction and morphology, a frame.", targets=INTEGER,
    )  # fmt: skip
    yield from time_claims(
        "gait.background", lambda target: kernels.background(sample, target)[1].seconds, what,
        note=f"Set-up: the median of {len(sample)} frames.", targets=INTEGER,
    )  # fmt: skip


def claims(data: Path | None) -> list[Claim]:
    images = data_set(data, "kth_gait")
    passes, what = (
        (kth_passes(images, "d1"), "KTH d1") if images else (_rendered_passes(), "10 rendered walkers")
    )
    rows = passes.features()
    accuracy = passes.accuracy(experiments.nearest_people(passes))
    basis = f"host: {what}, leaving one pass out"
    if images:
        note = f"{NOT_A_RATE} One recording supplies all four passes, which flatters."
        found = [
            replace(
                accuracy_claim("gait.accuracy", PAPER_MATCH, accuracy, basis, note), verdict="not checkable"
            )
        ]
        found += _other_clothes_claims(passes, rows, kth_passes(images, "d3"))
    else:
        missing = "host: needs kth_gait in --data"
        found = [
            accuracy_claim("gait.accuracy", PAPER_MATCH, None, missing, NOT_A_RATE),
            finding("gait.other-clothes.accuracy", None, "fraction", missing),
            finding("gait.rendered.accuracy", accuracy, "fraction", basis),
        ]
    video = min(data.glob("kth_gait/*.avi"), default=None) if data else None
    return [*found, *_network_claims(passes, rows, what), *_time_claims(passes, what, video)]
