"""A trained segmenter: colour features, sampling from marks, and its file."""

from dataclasses import dataclass

import numpy as np

from host.workloads.kernel_matrix import Kind
from host.workloads.leaves import training
from host.workloads.leaves.svm import Svm
from target_sim.errors import InputError

UNMARKED = -1
MAX_CLASSES = 16
MAX_SAMPLES = 2000
FEATURE_SCALE = 1530
OPPONENT = np.array([[1, 1, 1], [6, -6, 0], [3, 3, -6]])
"""Lightness at half weight, red against green, and yellow against blue: whole numbers, unlike Lab."""


@dataclass(frozen=True)
class Segmenter:
    svm: Svm
    penalty: float
    colours: np.ndarray
    """The RGB colour that marked each class."""

    def __post_init__(self) -> None:
        classes = len(self.svm.biases)
        if (
            self.colours.shape != (classes, 3)
            or not 2 <= classes <= MAX_CLASSES
            or self.svm.vectors.shape[1] != 3
        ):
            raise ValueError("the classes and their colours disagree")


def colour_features(pixels: np.ndarray) -> np.ndarray:
    return pixels.reshape(-1, 3) @ OPPONENT.T / FEATURE_SCALE


def sample(
    image: np.ndarray, labels: np.ndarray, per_class: int = 100, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Features and labels of up to `per_class` random marked pixels of each class."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    if sum(len(each) > 0 for each in members) < 2:
        raise InputError("the marks hold a single class", fix="Mark at least two, each in its own colour.")
    chosen = np.concatenate([rng.choice(each, min(per_class, len(each)), replace=False) for each in members])
    if len(chosen) > MAX_SAMPLES:
        raise InputError(f"{len(chosen)} training pixels are more than the limit of {MAX_SAMPLES}")
    return colour_features(image.reshape(-1, 3)[chosen]), labels.ravel()[chosen]


def fit(
    features: np.ndarray,
    labels: np.ndarray,
    method: str = "reduced",
    swarm: bool = False,
    kind: Kind = "gaussian",
    penalty: float = training.DEFAULT_PENALTY,
    seed: int = 0,
) -> tuple[Svm, float]:
    """The model and the penalty that it was trained with."""
    trainer, kernel = training.TRAINERS[method], training.default_kernel(features, kind)
    if swarm:
        kernel, penalty = training.tune(trainer, features, labels, kernel, seed)
    return trainer(features, labels, kernel, penalty), penalty
