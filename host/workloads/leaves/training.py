"""The trainers that the paper compares, and the swarm that tunes them."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from host.workloads.kernel_matrix import Kernel, Kind
from host.workloads.leaves import svm
from host.workloads.swarm import minimise
from target_sim.errors import InputError

DEFAULT_PENALTY = 10.0
DEGREE = 3
"""Of the polynomial kernel."""
MAX_STEPS = 1_000_000
PARTICLES, ROUNDS, FOLDS = 8, 6, 3


def fit_standard(features: np.ndarray, labels: np.ndarray, kernel: Kernel, penalty: float) -> svm.Svm:
    """scikit-learn's LIBSVM, each class against the rest like the others, so the same kernels run it."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC

    gram, targets = kernel.matrix(features, features), svm.targets_of(labels)
    alphas, biases = np.zeros_like(targets), np.zeros(targets.shape[1])
    for column in range(len(biases)):
        if column == 1 and len(biases) == 2:
            alphas[:, 1], biases[1] = -alphas[:, 0], -biases[0]
            break
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = SVC(C=penalty, kernel="precomputed", max_iter=MAX_STEPS).fit(gram, targets[:, column])
        if fitted.fit_status_:
            raise InputError(
                f"the standard SVM does not converge in {MAX_STEPS:,} steps", fix="Lower the penalty."
            )
        alphas[fitted.support_, column], biases[column] = fitted.dual_coef_[0], fitted.intercept_[0]
    used = alphas.any(1)
    return svm.Svm(kernel, features[used], alphas[used], biases)


Trainer = Callable[[np.ndarray, np.ndarray, Kernel, float], svm.Svm]
TRAINERS: dict[str, Trainer] = {
    "standard": fit_standard,
    "dense": svm.fit_dense,
    "sparse": svm.fit_sparse,
    "reduced": svm.fit_reduced,
}


def default_kernel(features: np.ndarray, kind: Kind = "gaussian") -> Kernel:
    """Gamma is one over the total variance."""
    variance = features.var(0).sum()
    if variance < 1e-12:
        raise InputError("every training pixel has the same colour, so the classes cannot be told apart")
    return Kernel(kind, float(1 / variance), DEGREE)


def tune(
    trainer: Trainer, features: np.ndarray, labels: np.ndarray, kernel: Kernel, seed: int = 0
) -> tuple[Kernel, float]:
    """The kernel and penalty with the least cross-validated error. Only training samples are seen."""
    rng = np.random.default_rng(seed)
    targets = svm.targets_of(labels)
    if np.bincount(labels).min() < FOLDS:
        raise InputError(
            f"tuning needs {FOLDS} samples of each class", fix="Mark more of the smallest class."
        )
    folds = np.argsort(np.lexsort((rng.random(len(labels)), labels))) % FOLDS

    def settings(point: np.ndarray) -> tuple[Kernel, float]:
        return replace(kernel, gamma=float(kernel.gamma * 10 ** point[0])), float(10 ** point[1])

    def cost(point: np.ndarray) -> float:
        scores = np.empty_like(targets)
        for held in folds == np.arange(FOLDS)[:, None]:
            try:
                scores[held] = trainer(features[~held], labels[~held], *settings(point)).scores(
                    features[held]
                )
            except InputError:
                return np.inf
        # Many settings make no error on so few samples; the margin decides among them.
        return (scores.argmax(1) != labels).mean() + 0.1 * ((1 - scores * targets).clip(0, 2) ** 2).mean()

    widest = 1.5 if kernel.kind == "gaussian" else 0
    return settings(minimise(cost, (-1.5, -1), (widest, 3), PARTICLES, ROUNDS, rng).position)
