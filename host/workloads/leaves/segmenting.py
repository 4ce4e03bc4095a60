"""Labels for a user's picture, checked against the SVM in double precision."""

from dataclasses import dataclass

import numpy as np

from host.workloads.inputs import opaque
from host.workloads.leaves import kernels
from host.workloads.leaves.model import UNMARKED, Segmenter, colour_features
from host.workloads.leaves.svm import Svm
from host.workloads.targets import HOST, Target
from target_sim.errors import InputError
from target_sim.inputs.images import eight_bit

CHECKED_PIXELS = 4096
LEAST_AGREEMENT = 0.95


@dataclass(frozen=True)
class Segmented:
    image: np.ndarray
    labels: np.ndarray
    """UNMARKED where the image is transparent."""
    agreement: float
    """With the SVM in double precision, on CHECKED_PIXELS random pixels."""
    seconds: float | None

    def shares(self, classes: int) -> list[float]:
        counts = np.array([np.count_nonzero(self.labels == label) for label in range(classes)])
        return (counts / counts.sum()).tolist()

    def mask(self, colours: np.ndarray) -> np.ndarray:
        """RGB, or RGBA if the image has transparent pixels."""
        if self.labels.min() == UNMARKED:
            colours = np.pad(np.insert(colours, 3, 255, 1), ((0, 1), (0, 0)))
        return colours.take(self.labels, 0)


def _checked(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(count, size=CHECKED_PIXELS)


def _agreement(svm: Svm, pixels: np.ndarray, labels: np.ndarray) -> float:
    return float((svm.scores(colour_features(pixels)).argmax(1) == labels).mean())


def require_precision(svm: Svm, image: np.ndarray) -> None:
    """A system short of singular still solves, to huge alphas whose sum is lost in the kernels' words."""
    pixels = image.reshape(-1, 3)[_checked(image.size // 3)]
    if (agreement := _agreement(svm, pixels, kernels.classify(svm, pixels)[0])) < LEAST_AGREEMENT:
        cause = (
            f"the linear system is nearly singular: in fixed point {1 - agreement:.0%} of the labels change"
        )
        raise InputError(cause, fix="Give a lower --penalty.")


def segment(
    segmenter: Segmenter, stored: np.ndarray, table: np.ndarray | None, target: Target = HOST
) -> Segmented:
    """`stored` is as `read_pixels` gives it. Without a table, the SVM is evaluated at every pixel."""
    svm, drawn = segmenter.svm, opaque(stored)
    if stored.ndim == 2 and svm.vectors[:, 1:].any():
        raise InputError("the image is grey, but the model was trained on colour")
    if drawn is not None and not drawn.any():
        raise InputError("the image is empty: every pixel is transparent")
    image = eight_bit(stored, grey=False)
    labels, run = (
        kernels.classify(svm, image, target) if table is None else kernels.look_up(table, image, target)
    )
    checked = _checked(labels.size)
    agreement = _agreement(svm, image.reshape(-1, 3)[checked], labels.ravel()[checked])
    labels = labels.view(np.int8)
    if drawn is not None:
        labels[~drawn] = UNMARKED
    return Segmented(image, labels, agreement, run.seconds)
