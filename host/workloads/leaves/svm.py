"""Least-squares SVMs: dense, pruned as published, and our reduced one. Labels count from 0."""

import warnings
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from host.workloads.kernel_matrix import Kernel
from target_sim.errors import InputError

PRUNED_EACH_ROUND = 0.1
PRUNING_LOSS = 0.01
"""Pruning stops before it costs this much accuracy on the whole training set."""
REDUCED_VECTORS = 32


@dataclass(frozen=True)
class Svm:
    """One output for each class against the rest; the largest wins."""

    kernel: Kernel
    vectors: np.ndarray
    alphas: np.ndarray
    """A row for each vector and a column for each class, with the label's sign folded in."""
    biases: np.ndarray

    def __post_init__(self) -> None:
        shapes = self.vectors.ndim == 2 and self.alphas.shape == (len(self.vectors), *self.biases.shape)
        if not (shapes and all(np.isfinite(part).all() for part in (self.vectors, self.alphas, self.biases))):
            raise ValueError("the vectors, alphas and biases disagree")

    def scores(self, features: np.ndarray) -> np.ndarray:
        blocks = np.array_split(features, len(features) // 4096 + 1)
        return (
            np.concatenate([self.kernel.matrix(block, self.vectors) @ self.alphas for block in blocks])
            + self.biases
        )


def targets_of(labels: np.ndarray) -> np.ndarray:
    if labels.min() == labels.max():
        raise InputError("the training pixels are all of a single class", fix="Mark at least two classes.")
    return np.where(labels[:, None] == np.arange(labels.max() + 1), 1.0, -1.0)


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="error", category=scipy.linalg.LinAlgWarning):
        try:
            return scipy.linalg.solve(matrix, right, assume_a="pos")
        except (scipy.linalg.LinAlgError, scipy.linalg.LinAlgWarning):
            cause = "the linear system is singular: samples repeat or nearly so, and the penalty is too high"
            raise InputError(cause, fix="Lower the penalty.") from None


def _dual(gram: np.ndarray, targets: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Solves [0 1'; 1 K + I/C] [b; alpha] = [0; y] through its positive definite block."""
    solved = _solve(gram + np.eye(len(gram)) / penalty, np.column_stack([np.ones(len(gram)), targets]))
    biases = solved[:, 1:].sum(0) / solved[:, 0].sum()
    return solved[:, 1:] - solved[:, :1] * biases, biases


def fit_dense(features: np.ndarray, labels: np.ndarray, kernel: Kernel, penalty: float) -> Svm:
    return Svm(kernel, features, *_dual(kernel.matrix(features, features), targets_of(labels), penalty))


def fit_sparse(features: np.ndarray, labels: np.ndarray, kernel: Kernel, penalty: float) -> Svm:
    """Suykens' pruning: drop the samples of smallest |alpha| and train again on the rest alone."""
    gram, targets = kernel.matrix(features, features), targets_of(labels)

    def train(kept: np.ndarray) -> tuple[Svm, float]:
        alphas, biases = _dual(gram[np.ix_(kept, kept)], targets[kept], penalty)
        accuracy = ((gram[:, kept] @ alphas + biases).argmax(1) == labels).mean()
        return Svm(kernel, features[kept], alphas, biases), accuracy

    kept = np.arange(len(labels))
    model, dense_accuracy = train(kept)
    while (size := int(len(kept) * (1 - PRUNED_EACH_ROUND))) >= targets.shape[1]:
        kept = kept[np.argsort(-np.abs(model.alphas).max(1), kind="stable")[:size]]
        smaller, accuracy = train(kept)
        if accuracy < dense_accuracy - PRUNING_LOSS:
            break
        model = smaller
    return model


def fit_reduced(features: np.ndarray, labels: np.ndarray, kernel: Kernel, penalty: float) -> Svm:
    """Few vectors, picked by pivoted Cholesky to span the rest, but every sample stays in the loss."""
    gram, targets = kernel.matrix(features, features), targets_of(labels)
    factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=1e-4 * gram.diagonal().max(), lower=True)
    size = min(rank, REDUCED_VECTORS)
    basis, order = np.tril(factor)[:, :size], pivots - 1
    centred = basis - basis.mean(0)
    weights = _solve(centred.T @ centred + np.eye(size) / penalty, centred.T @ targets[order])
    alphas = scipy.linalg.solve_triangular(basis[:size].T, weights)
    return Svm(kernel, features[order[:size]], alphas, targets.mean(0) - basis.mean(0) @ weights)
