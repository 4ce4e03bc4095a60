"""Identification rates, and the swarms against plain back-propagation."""

from dataclasses import dataclass

import numpy as np

from host.workloads.gait import kernels, network, template
from host.workloads.gait.walks import Walk
from host.workloads.kernel_matrix import squared_distances

CONVERGED_LOSS = 0.5
FOLDS = 4


@dataclass(frozen=True)
class Passes:
    walks: list[Walk]
    people: np.ndarray
    """Numbered from 0."""
    refused: tuple[int, ...] = ()
    """The people of the passes in which no gait cycle was found. These count as errors."""

    def templates(self) -> np.ndarray:
        return np.array([kernels.mean_template(walk)[0] for walk in self.walks])

    def features(self) -> np.ndarray:
        return np.array([kernels.walk_features(walk)[0] for walk in self.walks])

    def accuracy(self, answers: np.ndarray, among: slice = slice(None)) -> float:
        counts = np.bincount([*self.people, *self.refused])
        return float(
            np.bincount(self.people[answers == self.people], minlength=len(counts))[among].sum()
            / counts[among].sum()
        )


def nearest_people(gallery: Passes, probes: Passes | None = None) -> np.ndarray:
    """Without probes, each pass is matched against all the others."""
    known = gallery.templates()
    asked = known if probes is None else probes.templates()
    distances = np.array([kernels.match(mean, known)[0] for mean in asked])
    if probes is None:
        np.fill_diagonal(distances, np.inf)
    return gallery.people[distances.argmin(1)]


def baseline_people(gallery: Passes, probes: Passes) -> np.ndarray:
    """The nearest neighbour by the whole mean silhouette."""
    asked, known = (
        np.array([template.mean_silhouette(walk.masks).ravel() for walk in each.walks])
        for each in (probes, gallery)
    )
    return gallery.people[squared_distances(asked, known).argmin(1)]


def network_people(trained: network.Network, rows: np.ndarray) -> np.ndarray:
    return np.array([kernels.logits(trained, row)[0].argmax() for row in rows])


@dataclass(frozen=True)
class Convergence:
    accuracies: np.ndarray
    """One a seed."""
    costs: np.ndarray
    """Forward passes until the loss fell to CONVERGED_LOSS, one a training; infinite if it never did."""
    losses: np.ndarray

    def __str__(self) -> str:
        return (
            f"{np.isfinite(self.costs).sum()} of {len(self.costs)} trainings converge, after a median of "
            f"{np.median(self.costs):.0f} forward passes; final loss {self.losses.mean():.3f}; "
            f"accuracy {self.accuracies.mean():.1%} +- {self.accuracies.std():.1%}"
        )


def cross_validate(passes: Passes, rows: np.ndarray, training: network.Training, seeds: int) -> Convergence:
    """Each fold holds out one pass of everybody."""
    folds = np.argsort(np.argsort(passes.people, kind="stable")) % FOLDS
    accuracies, costs, losses = [], [], []
    for seed in range(seeds):
        answers = np.empty_like(passes.people)
        for fold in range(FOLDS):
            held = folds == fold
            trained, curve = network.train(rows[~held], passes.people[~held], training, FOLDS * seed + fold)
            answers[held] = network_people(trained, rows[held])
            costs.append(curve[curve[:, 1] <= CONVERGED_LOSS, 0].min(initial=np.inf))
            losses.append(curve[-1, 1])
        accuracies.append(passes.accuracy(answers))
    return Convergence(np.array(accuracies), np.array(costs), np.array(losses))
