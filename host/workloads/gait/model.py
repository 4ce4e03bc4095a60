"""Enrolled people, and who a pass looks like."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from host.workloads.gait import features, kernels, network, template
from host.workloads.gait.walks import Walk
from host.workloads.targets import HOST, Target, total_seconds
from target_sim.errors import InputError


@dataclass(frozen=True)
class Gallery:
    """Holds what both methods need, so one file serves either."""

    people: tuple[str, ...]
    labels: np.ndarray
    templates: np.ndarray
    network: network.Network

    def __post_init__(self) -> None:
        people = len(self.people)
        sizes = (self.templates.shape, self.network.mean.size, self.network.output.shape[1:])
        if sizes != ((self.labels.size, template.SIZE), features.SIZE, (people,)):
            raise ValueError("the people, templates and network disagree")
        if people < 2 or set(self.labels.tolist()) != set(range(people)):
            raise ValueError("somebody has no template")


@dataclass(frozen=True)
class Match:
    people: list[str]
    """The likeliest first."""
    scores: list[float]
    """Ours: the RMS distance to the person's nearest template. Published: the network's output."""
    seconds: float | None


def enrol(
    walks: Sequence[tuple[str, Walk]], training: network.Training = "swarm-start", seed: int = 0
) -> Gallery:
    people, labels = np.unique([name for name, _ in walks], return_inverse=True)
    if len(people) < 2:
        raise InputError(
            "the walks are of a single class: there is nobody to tell apart", fix="Give two people or more."
        )
    templates = np.array([kernels.mean_template(walk)[0] for _, walk in walks], np.float32)
    rows = np.array([kernels.walk_features(walk)[0] for _, walk in walks])
    return Gallery(tuple(people.tolist()), labels, templates, network.train(rows, labels, training, seed)[0])


def identify(gallery: Gallery, walk: Walk, published: bool = False, target: Target = HOST) -> Match:
    if published:
        row, first = kernels.walk_features(walk, target)
        logits, second = kernels.logits(gallery.network, row, target)
        order, scores = np.argsort(-logits), network.sigmoid(logits)
    else:
        mean, first = kernels.mean_template(walk, target)
        distances, second = kernels.match(mean, gallery.templates, target)
        scores = np.full(len(gallery.people), np.inf)
        np.minimum.at(scores, gallery.labels, np.sqrt(distances / template.SIZE))
        order = np.argsort(scores)
    return Match(
        [gallery.people[index] for index in order], scores[order].tolist(), total_seconds(first, second)
    )
