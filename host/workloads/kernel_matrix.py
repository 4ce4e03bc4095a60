"""Kernel matrices in NumPy, for kernel PCA and support vector machines."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from target_sim.errors import ArgumentError, suggest

Kind = Literal["linear", "polynomial", "gaussian"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Kernel:
    """`x.y`, `(gamma x.y + offset)^degree` or `exp(-gamma |x - y|^2)`, as scikit-learn defines them."""

    kind: Kind = "gaussian"
    gamma: float = 1.0
    degree: int = 2
    offset: float = 1.0

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ArgumentError(f"unknown kernel '{self.kind}'", fix=suggest(self.kind, KINDS))
        if not 0 < self.gamma < np.inf or self.degree < 1:
            raise ArgumentError(
                f"a kernel needs gamma above 0 and a degree of 1 or more, not {self.gamma} and {self.degree}"
            )

    def matrix(self, a: ArrayLike, b: ArrayLike) -> Matrix:
        """The kernel between each row of `a` and each row of `b`."""
        a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
        if self.kind == "gaussian":
            return np.exp(-self.gamma * squared_distances(a, b))
        products = a @ b.T
        return products if self.kind == "linear" else (self.gamma * products + self.offset) ** self.degree


def squared_distances(a: Matrix, b: Matrix) -> Matrix:
    """Between each row of `a` and each row of `b`."""
    distances = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * (a @ b.T)
    return np.maximum(distances, 0, out=distances)
