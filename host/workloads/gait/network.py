"""The back-propagation network, trained by scikit-learn, with and without the paper's swarms."""

import warnings
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from host.workloads.swarm import minimise

Training = Literal["plain", "swarm-start", "swarm-inside"]
TRAININGS: tuple[Training, ...] = get_args(Training)
HIDDEN = 24
LEARNING_RATE = 1.5
BUDGET = 1500
"""In forward passes over the training set."""
EPOCH_COST = 2.3
"""The multiplications in an epoch over those in a forward pass, for 66 inputs and 25 people."""
START_SWARM = (20, 10)
INSIDE_SWARM = (4, 3)
EPOCHS_BETWEEN_SWARMS = 20
START_RANGE = 0.5


@dataclass(frozen=True)
class Network:
    """Two layers of sigmoids. The last row of each matrix holds its thresholds."""

    mean: np.ndarray
    gain: np.ndarray
    hidden: np.ndarray
    output: np.ndarray

    def __post_init__(self) -> None:
        inputs = self.mean.size
        if (
            self.gain.shape != (inputs,)
            or self.hidden.shape != (inputs + 1, HIDDEN)
            or len(self.output) != HIDDEN + 1
        ):
            raise ValueError("the network's layers disagree")

    def logits(self, features: np.ndarray) -> np.ndarray:
        return _forward((features - self.mean) * self.gain, self.hidden, self.output)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


def _forward(inputs: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    return sigmoid(inputs @ hidden[:-1] + hidden[-1]) @ output[:-1] + output[-1]


def train(
    features: np.ndarray, labels: np.ndarray, training: Training = "swarm-start", seed: int = 0
) -> tuple[Network, np.ndarray]:
    """The network, after the same budget for every training, and rows of (cost so far, loss)."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    rng = np.random.default_rng(seed)
    mean, gain = features.mean(0), 1 / np.maximum(features.std(0), 0.005)
    inputs, targets = (features - mean) * gain, labels[:, None] == np.arange(labels.max() + 1)
    first = (features.shape[1] + 1) * HIDDEN
    bound = np.full(first + (HIDDEN + 1) * targets.shape[1], START_RANGE)
    solver = MLPClassifier(
        (HIDDEN,), "logistic", solver="sgd", alpha=0, batch_size=len(labels), learning_rate_init=LEARNING_RATE,
        momentum=0, shuffle=False, n_iter_no_change=BUDGET, warm_start=True, random_state=seed,
    )  # fmt: skip

    def fit(epochs: int) -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            solver.set_params(max_iter=epochs).fit(inputs, targets)

    # Only makes the layers, whose weights are then replaced.
    fit(1)
    curve = [(0.0, np.inf)]

    def layers(weights: np.ndarray) -> list[np.ndarray]:
        return [weights[:first].reshape(-1, HIDDEN), weights[first:].reshape(HIDDEN + 1, -1)]

    def loss(weights: np.ndarray) -> float:
        logits = _forward(inputs, *layers(weights))
        value = float((np.logaddexp(0, logits) - targets * logits).sum(1).mean())
        curve.append((curve[-1][0] + 1, min(value, curve[-1][1])))
        return value

    def descend(weights: np.ndarray, epochs: int) -> np.ndarray:
        solver.coefs_ = [layer[:-1].copy() for layer in layers(weights)]
        solver.intercepts_ = [layer[-1].copy() for layer in layers(weights)]
        fit(epochs)
        spent = curve[-1][0]
        curve.extend(
            (spent + EPOCH_COST * (i + 1), value) for i, value in enumerate(solver.loss_curve_[-epochs:])
        )
        return np.concatenate(
            [np.vstack(pair).ravel() for pair in zip(solver.coefs_, solver.intercepts_, strict=True)]
        )

    def rescale(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The swarm picks the hidden layer's gain (section 2.2) and each layer's correction (2.3)."""
        in_hidden = np.arange(len(before)) < first

        def moved(point: np.ndarray) -> np.ndarray:
            return (before + np.where(in_hidden, *point[1:]) * (after - before)) * np.where(
                in_hidden, point[0], 1
            )

        return moved(
            minimise(lambda p: loss(moved(p)), (0.95, 1, 1), (1.05, 4, 4), *INSIDE_SWARM, rng).position
        )

    if training == "plain":
        weights = rng.uniform(-bound, bound)
    else:
        weights = minimise(loss, -bound, bound, *START_SWARM, rng).position
    if training == "swarm-inside":
        round_cost = EPOCHS_BETWEEN_SWARMS * EPOCH_COST + np.prod(INSIDE_SWARM)
        while curve[-1][0] + round_cost + EPOCH_COST <= BUDGET:
            weights = rescale(weights, descend(weights, EPOCHS_BETWEEN_SWARMS))
    weights = descend(weights, int((BUDGET - curve[-1][0]) / EPOCH_COST))
    return Network(mean, gain, *layers(weights)), np.array(curve[1:])
