"""Runs c_kernels/leaves on a board."""

import math
from typing import Any

import numpy as np

import target_sim as ts
from host.workloads.leaves.model import FEATURE_SCALE, OPPONENT
from host.workloads.leaves.svm import Svm
from host.workloads.targets import HOST, Target

TABLE_BITS = 6
"""Of each channel."""
_CUBE_CORNERS = 255 * (np.arange(8)[:, None] >> np.arange(3) & 1) @ OPPONENT.T


def _gaussian_fields(gain: float, alphas: np.ndarray, biases: np.ndarray, target: Target) -> dict[str, Any]:
    scale = max(np.abs(alphas).max(), np.abs(biases).max() / 1024, 1e-30) * 1.001
    fields = {
        "alphas": target.encode(alphas / scale, "Q1.15"),
        "biases": target.encode(biases / scale, "Q14.18"),
    }
    if not target.fixed:
        return fields | {"gain": gain}
    # The kernel wants a power of two in UQ16.16, from a 16-bit multiplier.
    gain *= math.log2(math.e) * (1 << 16)
    mantissa, exponent = math.frexp(gain)
    limit = min(math.ceil((17 << 16) / gain), 1 << 25)
    return fields | {"gain": int(mantissa * (1 << 16)), "shift": min(-exponent, 31), "limit": limit}


def _polynomial_fields(
    gain: float, offset: float, alphas: np.ndarray, biases: np.ndarray, target: Target
) -> dict[str, Any]:
    scale = max(np.abs(alphas).max(), np.abs(biases).max(), 1e-30)
    fields = {
        "long_alphas": target.encode(alphas / scale, "Q2.30"),
        "biases": target.encode(biases / scale, "Q2.30"),
    }
    if not target.fixed:
        return fields | {"gain": gain, "offset": offset}
    mantissa, exponent = math.frexp(gain)
    return fields | {
        "gain": int(mantissa * (1 << 31)),
        "shift": 1 - exponent,
        "offset": round(offset * (1 << 30)),
    }


def svm_struct(svm: Svm, target: Target) -> dict[str, Any]:
    """The C struct `Svm`. Scaling every score alike changes no class, so the alphas fill their word."""
    vectors = np.rint(svm.vectors * FEATURE_SCALE)
    alphas, biases = (svm.alphas[:, 1:] - svm.alphas[:, :1]).T, svm.biases[1:] - svm.biases[0]
    gain, offset, degree = svm.kernel.gamma / FEATURE_SCALE**2, svm.kernel.offset, svm.kernel.degree
    fields = {
        "vectors": np.ascontiguousarray(vectors.T, np.int16 if target.fixed else np.float32),
        "count": len(vectors),
        "classes": len(svm.biases),
    } | {"alphas": None, "long_alphas": None, "degree": 0, "offset": 0, "shift": 0, "limit": 0}
    if svm.kernel.kind == "gaussian":
        return fields | _gaussian_fields(gain, alphas, biases, target)
    largest = float(np.abs(gain * vectors @ _CUBE_CORNERS.T + offset).max())
    scaled = gain / largest, offset / largest, alphas * largest**degree
    return fields | {"degree": degree} | _polynomial_fields(*scaled, biases, target)


def _label(program: ts.Program, function: str, model: object, image: np.ndarray) -> tuple[np.ndarray, ts.Run]:
    labels = np.zeros(image.shape[:-1], np.uint8)
    return labels, program.call(function, model, np.ascontiguousarray(image), labels, labels.size)


def _program(target: Target, bits: int = TABLE_BITS, label_bits: int = 1) -> ts.Program:
    return target.program("leaves", TABLE_BITS=bits, LABEL_BITS=label_bits)


def classify(svm: Svm, image: np.ndarray, target: Target = HOST) -> tuple[np.ndarray, ts.Run]:
    """Labels from the SVM at every pixel, and the run."""
    return _label(_program(target), "leaves_classify", svm_struct(svm, target), image)


def fill_table(svm: Svm, target: Target = HOST, bits: int = TABLE_BITS) -> tuple[np.ndarray, ts.Run]:
    """The table is indexed by red, green and then blue, whose labels are packed into bytes."""
    label_bits, side = next(width for width in (1, 2, 4) if len(svm.biases) <= 1 << width), 1 << bits
    table = np.zeros((side, side, side * label_bits // 8), np.uint8)
    return table, _program(target, bits, label_bits).call("leaves_fill_table", svm_struct(svm, target), table)


def look_up(table: np.ndarray, image: np.ndarray, target: Target = HOST) -> tuple[np.ndarray, ts.Run]:
    side, _, row_bytes = table.shape
    return _label(
        _program(target, side.bit_length() - 1, 8 * row_bytes // side), "leaves_look_up", table, image
    )
