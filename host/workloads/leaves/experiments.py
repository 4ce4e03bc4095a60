"""Segmentation scores, and the paper's comparison of six trainers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from host.workloads.leaves import kernels, model, training
from host.workloads.leaves.svm import Svm

VARIANTS = [(method, swarm) for method in ("standard", "dense", "sparse") for swarm in (False, True)]
SCORED_PIXELS = 8192


@dataclass(frozen=True)
class Scene:
    """Labels are `model.UNMARKED` where there is no mark, or the truth is undecided."""

    image: np.ndarray
    marks: np.ndarray
    truth: np.ndarray


@dataclass(frozen=True)
class Split:
    features: np.ndarray
    labels: np.ndarray
    test_features: np.ndarray
    test_labels: np.ndarray


@dataclass(frozen=True)
class Score:
    accuracies: np.ndarray
    """One a split."""
    vectors: float
    """The time in use is proportional to this."""
    fit_seconds: float
    """Of the last fit alone."""
    training_seconds: float
    """With the swarm's search, if any."""

    @property
    def accuracy(self) -> float:
        return float(self.accuracies.mean())


def render_leaf(seed: int, width: int = 512, height: int = 256) -> Scene:
    """A shaded, noisy leaf with brown spots on a pale ground: classes 0, 1 and 2."""
    rng = np.random.default_rng(seed)
    truth = np.zeros((height, width), np.int8)
    axes = int(width * rng.uniform(0.3, 0.42)), int(height * rng.uniform(0.25, 0.35))
    cv2.ellipse(truth, (width // 2, height // 2), axes, rng.uniform(-15, 15), 0, 360, 1, -1)
    for x, y in rng.uniform(0.38, 0.62, (4, 2)) * (width, height):
        cv2.circle(truth, (int(x), int(y)), int(height * rng.uniform(0.02, 0.06)), 2, -1)
    colours = np.array([(205, 205, 195), (70, 125, 50), (140, 105, 45)]) + rng.normal(0, 8, (3, 3))
    light = cv2.resize(rng.uniform(0.7, 1.15, (4, 6)), (width, height), interpolation=cv2.INTER_CUBIC)
    image = cv2.GaussianBlur(colours[truth], (0, 0), 1) * light[..., None] + rng.normal(
        0, 6, (height, width, 3)
    )
    return Scene(image.clip(0, 255).astype(np.uint8), truth, truth)


def train_on(scene: Scene, method: str = "reduced", swarm: bool = False) -> Svm:
    return model.fit(*model.sample(scene.image, scene.marks), method, swarm)[0]


def segment(svm: Svm, image: np.ndarray, bits: int = kernels.TABLE_BITS) -> np.ndarray:
    return kernels.look_up(kernels.fill_table(svm, bits=bits)[0], image)[0]


def iou(labels: np.ndarray, truth: np.ndarray, label: int = 1) -> float:
    found, true = (each[truth != model.UNMARKED] == label for each in (labels, truth))
    return float((found & true).sum() / max((found | true).sum(), 1))


def pixel_split(scene: Scene) -> Split:
    """Trains on 100 pixels a class and tests on others drawn evenly from the image."""
    features, labels = model.sample(scene.image, scene.marks)
    test = np.random.default_rng(1).choice(scene.truth.size, SCORED_PIXELS, replace=False)
    return Split(
        features, labels, model.colour_features(scene.image.reshape(-1, 3)[test]), scene.truth.ravel()[test]
    )


def classic_splits(name: str, count: int) -> list[Split]:
    """Random halves of a UCI set that scikit-learn ships, standardised on the training half."""
    from sklearn import datasets
    from sklearn.model_selection import train_test_split

    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    splits = []
    for seed in range(count):
        train, test, known, unknown = train_test_split(
            features, labels, test_size=0.5, stratify=labels, random_state=seed
        )
        mean, deviation = train.mean(0), train.std(0)
        splits.append(Split((train - mean) / deviation, known, (test - mean) / deviation, unknown))
    return splits


def score(splits: Sequence[Split], method: str, swarm: bool, kind: model.Kind = "gaussian") -> Score:
    """Means over the splits; times are the host's CPU time."""
    rows = []
    for split in splits:
        start = time.process_time()
        svm, penalty = model.fit(split.features, split.labels, method, swarm, kind)
        tuned = time.process_time()
        training.TRAINERS[method](split.features, split.labels, svm.kernel, penalty)
        fit_seconds = time.process_time() - tuned
        accuracy = (svm.scores(split.test_features).argmax(1) == split.test_labels).mean()
        rows.append((accuracy, len(svm.vectors), fit_seconds, tuned - start if swarm else fit_seconds))
    return Score(np.array(rows)[:, 0], *np.mean(rows, 0)[1:].tolist())


def compare(splits: Sequence[Split], kind: model.Kind = "gaussian") -> dict[str, Score]:
    return {method + "+swarm" * swarm: score(splits, method, swarm, kind) for method, swarm in VARIANTS}
