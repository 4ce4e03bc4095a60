"""How far fixed-point results lie from their reference."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from target_sim.fixed.formats import Format
from target_sim.fixed.operands import Array

WORST = 5


class Element(NamedTuple):
    place: tuple[int, ...]
    reference: float
    fixed: float


@dataclass(frozen=True)
class OutputError:
    """One output's errors, as fixed minus reference, in real units."""

    name: str
    format: Format | None
    reference: Array
    values: Array
    sqnr_db: float
    """Infinite when the two are equal."""
    max_error: float
    rms_error: float
    bias: float
    worst: tuple[Element, ...]
    at_limits: int
    """Elements that hold their format's least or greatest value."""

    def in_lsbs(self, error: float) -> float | None:
        return None if self.format is None else error / self.format.step

    def to_dict(self) -> dict[str, Any]:
        errors = {"max_error": self.max_error, "rms_error": self.rms_error, "bias": self.bias}
        return {
            "format": self.format and str(self.format),
            "elements": self.values.size,
            "sqnr_db": finite(self.sqnr_db),
            "exact": self.max_error == 0,
            **errors,
            **{f"{key}_lsb": self.in_lsbs(error) for key, error in errors.items()},
            "at_limits": self.at_limits,
            "worst": [
                {
                    "index": list(e.place),
                    "float": e.reference,
                    "fixed": e.fixed,
                    "error": e.fixed - e.reference,
                }
                for e in self.worst
            ],
        }


def sqnr_db(reference: Array, errors: Array, least_noise: float = 0) -> float:
    signal, noise = float(np.vdot(reference, reference)), max(float(np.vdot(errors, errors)), least_noise)
    if noise == 0:
        return math.inf
    return 10 * math.log10(signal / noise) if signal and noise < math.inf else -math.inf


def measure(name: str, reference: Array, values: Array, format: Format | None) -> OutputError:
    """Both arrays are float64, of one shape and not empty."""
    errors = values - reference
    sizes = np.abs(errors).ravel()
    largest = np.argpartition(sizes, -WORST)[-WORST:] if sizes.size > WORST else np.arange(sizes.size)
    places = [
        tuple(map(int, np.unravel_index(index, values.shape)))
        for index in sorted(largest, key=lambda index: (-sizes[index], index))
        if sizes[index]
    ]
    limits = [] if format is None else [format.max, format.min] if format.signed else [format.max]
    return OutputError(
        name,
        format,
        reference,
        values,
        sqnr_db=sqnr_db(reference, errors),
        max_error=float(sizes.max()),
        rms_error=math.sqrt(np.vdot(sizes, sizes) / sizes.size),
        bias=float(np.mean(errors)),
        worst=tuple(Element(place, float(reference[place]), float(values[place])) for place in places),
        at_limits=int(np.isin(values, limits).sum()),
    )


def finite(number: float) -> float | None:
    """JSON has no infinity."""
    return number if math.isfinite(number) else None


def format_db(sqnr: float) -> str:
    return "exact" if sqnr == math.inf else f"{sqnr:.1f} dB"
