"""Runs c_kernels/leaves on a board."""

import math
from typing import Any

import numpy as np

from host.workloads.leaves.model import FEATURE_SCALE, OPPONENT
from host.workloads.leaves.svm import Svm
from host.workloads.targets import HOST, Target

TABLE_BITS = 6
_CUBE_CORNERS = 255 * (np.arange(8)[:, None] >> np.arange(3) & 1) @ OPPONENT.T


def _gain_fields(gain: float) -> dict[str, int]:
    """`gain` as a 15-bit multiplier over 2^16, with a shift before or after it."""
    mantissa, exponent = math.frexp(gain)
    return {
        "gain": int(mantissa * (1 << 15)),
        "up": max(exponent + 1, 0),
        "down": min(max(-exponent - 1, 0), 31),
    }


def svm_struct(svm: Svm, target: Target) -> dict[str, Any]:
    """The C struct `Svm`. Scaling every score alike changes no class, so the alphas fill their word."""
    vectors = np.rint(svm.vectors * FEATURE_SCALE)
    alphas, biases = (svm.alphas[:, 1:] - svm.alphas[:, :1]).T, svm.biases[1:] - svm.biases[0]
    gain, offset, degree = svm.kernel.gamma / FEATURE_SCALE**2, 0.0, 0
    if svm.kernel.kind == "polynomial":
        degree = svm.kernel.degree
        largest = np.abs(gain * vectors @ _CUBE_CORNERS.T + svm.kernel.offset).max()
        gain, offset, alphas = gain / largest, svm.kernel.offset / largest, alphas * largest**degree
    scale = max(np.abs(alphas).max(), np.abs(biases).max() / 1024, 1e-30) * 1.001
    fields = {"gain": gain, "offset": offset, "up": 0, "down": 0, "limit": 0}
    if target.fixed:
        gain *= 1 << 15 if degree else math.log2(math.e) * (1 << 16)
        limit = min(math.ceil((17 << 16) / gain), 1 << 25)
        fields = _gain_fields(gain) | {"offset": min(round(offset * (1 << 15)), 32767), "limit": limit}
    return fields | {
        "vectors": np.ascontiguousarray(vectors.T, np.int16 if target.fixed else np.float32),
        "alphas": target.encode(alphas / scale, "Q1.15"),
        "biases": target.encode(biases / scale, "Q14.18"),
        "count": len(vectors),
        "classes": len(svm.biases),
        "degree": degree,
    }


def _label(program: Any, function: str, model: Any, image: np.ndarray) -> tuple[np.ndarray, Any]:
    labels = np.zeros(image.shape[:-1], np.uint8)
    return labels, program.call(function, model, np.ascontiguousarray(image), labels, labels.size)


def classify(svm: Svm, image: np.ndarray, target: Target = HOST) -> tuple[np.ndarray, Any]:
    """Labels from the SVM at every pixel, and the run."""
    return _label(
        target.program("leaves", TABLE_BITS=TABLE_BITS), "leaves_classify", svm_struct(svm, target), image
    )


def fill_table(svm: Svm, target: Target = HOST, bits: int = TABLE_BITS) -> tuple[np.ndarray, Any]:
    table = np.zeros((1 << bits,) * 3, np.uint8)
    return table, target.program("leaves", TABLE_BITS=bits).call(
        "leaves_fill_table", svm_struct(svm, target), table
    )


def look_up(table: np.ndarray, image: np.ndarray, target: Target = HOST) -> tuple[np.ndarray, Any]:
    return _label(
        target.program("leaves", TABLE_BITS=len(table).bit_length() - 1), "leaves_look_up", table, image
    )
