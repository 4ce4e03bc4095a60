"""The method in NumPy: the reference for the C, and the eigenvectors that training takes from the host."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from host.workloads.kernel_matrix import Kernel, Kind, Matrix, squared_distances
from target_sim.errors import ArgumentError, InputError

WIDTH, HEIGHT = 92, 112
"""Of a raw image, as in the ORL set."""
MEAN, DEVIATION, LEAST_DEVIATION = 128, 48, 2
"""Grey levels after normalisation, and the least contrast that is stretched that far."""
MAX_FACES = 1200
"""So that the full-size gallery and its kernel matrix fit in the C6201's SDRAM."""


@dataclass(frozen=True)
class Method:
    """The defaults are those of the fastest build."""

    kernel: Kind = "gaussian"
    sigma: float = 10.0
    """Of the Gaussian kernel, on pixels from 0 to 1."""
    degree: int = 2
    components: int = 50
    shrink: int = 4
    normalise: bool = False
    classifier: Literal["nearest", "means"] = "nearest"

    def __post_init__(self) -> None:
        ranges = {"sigma": (1, 100), "degree": (1, 8), "components": (1, MAX_FACES), "shrink": (1, 16)}
        for name, (low, high) in ranges.items():
            if not low <= getattr(self, name) <= high:
                raise ArgumentError(f"{name} must be from {low} to {high}, not {getattr(self, name)}")

    @property
    def shape(self) -> tuple[int, int]:
        return HEIGHT // self.shrink, WIDTH // self.shrink

    @property
    def size(self) -> str:
        return "{1}x{0}".format(*self.shape)

    @property
    def function(self) -> Kernel:
        """On grey levels from 0 to 255. Each kind is scaled to at most 1, which moves no neighbour."""
        full = self.shape[0] * self.shape[1] * 255**2
        if self.kernel == "gaussian":
            return Kernel("gaussian", 1 / (2 * (255 * self.sigma) ** 2))
        if self.kernel == "linear":
            return Kernel("polynomial", 1 / full, 1, 0)
        return Kernel(self.kernel, 0.5 / full, self.degree, 0.5)

    def prepare(self, images: np.ndarray) -> Matrix:
        """A row of pixels for each raw image."""
        (height, width), factor = self.shape, self.shrink
        squares = images[:, : height * factor, : width * factor].reshape(-1, height, factor, width, factor)
        pixels = squares.mean((2, 4)).reshape(len(images), -1)
        if not self.normalise:
            return pixels
        gain = DEVIATION / np.maximum(pixels.std(1, keepdims=True), LEAST_DEVIATION)
        return np.clip(MEAN + (pixels - pixels.mean(1, keepdims=True)) * gain, 0, 255)


PAPER = Method(shrink=1, normalise=True)


@dataclass(frozen=True)
class Model:
    method: Method
    images: np.ndarray
    """The enrolled faces, raw."""
    kernel_mean: np.ndarray
    weights: np.ndarray
    """Components by faces."""
    templates: np.ndarray
    """The features that a probe is matched against: of each face, or each person's mean."""
    people: list[str]
    """Whose each template is."""

    def __post_init__(self) -> None:
        faces, reals = len(self.images), (self.kernel_mean, self.weights, self.templates)
        shapes = [(faces,), (len(self.weights), faces), (len(self.people), len(self.weights))]
        if self.images.shape[1:] != (HEIGHT, WIDTH) or self.images.dtype != np.uint8:
            raise ValueError(f"the faces are not {WIDTH}x{HEIGHT} bytes")
        if [array.shape for array in reals] != shapes or not self.templates.size:
            raise ValueError("the arrays' shapes disagree")
        if not all(array.dtype.kind == "f" and np.isfinite(array).all() for array in reals):
            raise ValueError("a weight is not a finite number")

    def project(self, kernels: Matrix) -> Matrix:
        """Each eigenvector sums to zero, so the rest of the centring falls away."""
        return (kernels - self.kernel_mean) @ self.weights.T

    def classify(self, kernels: Matrix) -> np.ndarray:
        """The nearest template for each row of kernels."""
        return squared_distances(self.project(kernels), self.templates).argmin(1)


def fit(method: Method, images: np.ndarray, people: Sequence[str], kernels: Matrix) -> Model:
    """The model for enrolled faces, given their kernel matrix."""
    mean = kernels.mean(0)
    values, vectors = np.linalg.eigh(kernels - mean - mean[:, None] + mean.mean())
    # Below this an eigenvalue is rounding noise of a Q1.15 kernel matrix, and its weights would be huge.
    kept = np.flatnonzero(values > np.sqrt(len(mean)) * 2.0**-15)[::-1][: method.components]
    if not kept.size:
        raise InputError(
            "the enrolled faces are all alike to the kernel", fix="Use other images or a smaller sigma."
        )
    weights = (vectors[:, kept] / np.sqrt(values[kept])).T
    templates, owners = (kernels - mean) @ weights.T, list(people)
    if method.classifier == "means":
        owners = list(dict.fromkeys(people))
        templates = np.array([templates[np.equal(people, person)].mean(0) for person in owners])
    return Model(method, images, mean, weights, templates, owners)
