"""The C builds, and how models and images are passed to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

import c_kernels
from host.workloads.faces.model import Method, Model, fit
from target_sim import fixed
from target_sim.boards import BoardLike, load_board
from target_sim.program import build as build_program
from target_sim.run import Run

KERNEL, FEATURE = fixed.Format(16, 15), fixed.Format(16, 13)
MAX_WEIGHT_BITS = 14
"""A feature is at most 2, so with Q1.15 kernels its sum then fits in 32 bits."""
MAX_CYCLES = 10**12


@dataclass(frozen=True)
class Build:
    name: str
    step: str
    """What it adds to the rung before."""
    opt: int = 0
    defines: tuple[str, ...] = ()
    memory: str = "chip"
    """`sdram`: all outside the chip. `cached`: code outside, through the program cache. `chip`: code inside."""

    def then(self, name: str, step: str, *defines: str, **changes: Any) -> "Build":
        return replace(self, name=name, step=step, defines=(*self.defines, *defines), **changes)

    @property
    def is_fixed(self) -> bool:
        return "FIXED_POINT" in self.defines

    @property
    def uses_dma(self) -> bool:
        return "DOUBLE_BUFFER" in self.defines


# The paper lists fixed point last. Each float operation is a call on this chip, which no compiler can speed up
# and no loop can pipeline, so in floats the four steps that follow it here would show next to nothing.
PLAIN = Build("plain", "float C at opt 0, with code, data and stack in SDRAM", memory="sdram")
FLOAT = PLAIN.then("memory", "the program cache, and the probe and stack on chip", memory="cached")
_FIXED = FLOAT.then("fixed-point", "fixed point", "FIXED_POINT")
_COMPILED = _FIXED.then("compiler", "the compiler at opt 3", opt=3)
_DMA = _COMPILED.then("dma", "DMA double buffering", "DOUBLE_BUFFER")
_PIPELINED = _DMA.then("pipelining", "software pipelining helped by promises, and unrolling", "UNROLLED")
OPTIMISED = _PIPELINED.then("linear-assembly", "a linear-assembly inner product", "LINEAR_ASSEMBLY")
LADDER = (PLAIN, FLOAT, _FIXED, _COMPILED, _DMA, _PIPELINED, OPTIMISED)
BEST = OPTIMISED.then("best", "code in program RAM", memory="chip")


class Prepared(NamedTuple):
    pixels: np.ndarray
    norms: np.ndarray


class Matches(NamedTuple):
    templates: np.ndarray
    distances: np.ndarray
    """In feature space, where 1.41 is as far apart as two faces can be."""
    run: Run


def padded(count: int) -> int:
    return -(-count // 4) * 4


def _pad(matrix: np.ndarray) -> np.ndarray:
    """Rows to a multiple of 4 values, as the C expects them."""
    out = np.zeros((*matrix.shape[:-1], padded(matrix.shape[-1])), matrix.dtype)
    out[..., : matrix.shape[-1]] = matrix
    return out


class Recogniser:
    """One build of one method on one board. Every board gives the same results."""

    def __init__(self, build: Build, method: Method, board: BoardLike = "host") -> None:
        self.build, self.method, board = build, method, load_board(board)
        self.value, self.sum = map(np.dtype, ("int16", "int32") if build.is_fixed else ("float32", "float32"))
        self.length = padded(math.prod(method.shape))
        dsp, folder = board.core == "c62x", c_kernels.ROOT / "faces"
        defines = [name for name in build.defines if dsp or name != "LINEAR_ASSEMBLY"]
        sources = [
            *sorted(folder.glob("*.c")),
            *([folder / "inner.sa"] if "LINEAR_ASSEMBLY" in defines else []),
        ]
        linked: dict[str, str] = {}
        self.place: dict[str, str] = {}
        if "idram1" in board.regions:
            large = ["images", "pixels", "kernels", "gallery.pixels", "gallery.weights", "gallery.features"]
            self.place = dict.fromkeys(large, "sdram")
            if build.uses_dma:
                linked = {"a_tiles": "idram0", "b_tiles": "idram1"}
                self.place["work.pixels"] = "sdram"
            if build.memory != "chip":
                linked[".text"] = "sdram"
            if build.memory == "cached":
                board = msgspec.structs.replace(board, program_memory="cache")
            if build.memory == "sdram":
                linked |= dict.fromkeys([".const", "stack"], "sdram")
                self.place |= dict.fromkeys(["method", "gallery", "work", "nearest", "distances"], "sdram")
        elif "l2" in board.regions:
            linked = {".text": "sdram"} | dict.fromkeys(["a_tiles", "b_tiles"] * build.uses_dma, "l2")
        self.program = build_program(
            sources, board, build.opt if dsp else 2, dict.fromkeys(defines), place=linked
        )
        self.twin = self if board.core == "native" else Recogniser(build, method)

    def _call(self, function: str, **args: Any) -> Run:
        gallery = args.get("gallery", {})
        given = {*args, *(f"gallery.{k}" for k, v in gallery.items() if v is not None)}
        given |= {"work.pixels"} if "work" in args else set()
        place = {name: region for name, region in self.place.items() if name in given}
        return self.program.call(function, *args.values(), place=place, max_cycles=MAX_CYCLES)

    def _method(self) -> dict[str, Any]:
        kernel = self.method.function
        degree, gamma, offset, shift = (
            0 if kernel.kind == "gaussian" else kernel.degree,
            kernel.gamma,
            kernel.offset,
            0,
        )
        if self.build.is_fixed:
            shift = -16 - math.frexp(gamma)[1]
            gamma, offset = min(round(gamma * 2.0 ** (32 + shift)), 0xFFFF), fixed.quantize(offset, KERNEL)
        shape = {"shrink": self.method.shrink, "normalise": int(self.method.normalise), "length": self.length}
        return shape | {"degree": degree, "gamma": gamma, "offset": offset, "gamma_shift": shift}

    def _values(self, values: np.ndarray, format: fixed.Format) -> np.ndarray:
        return _pad(fixed.quantize(values, format) if self.build.is_fixed else values.astype(np.float32))

    def _gallery(self, faces: Prepared, model: Model | None = None) -> dict[str, Any]:
        gallery = {
            "faces": len(faces.norms),
            "components": 0,
            "templates": 0,
            "weight_shift": 0,
        } | faces._asdict()
        if model is None:
            return gallery | dict.fromkeys(["kernel_mean", "weights", "features", "feature_norms"])
        bits = min(fixed.Format.covering(0, abs(model.weights).max(), 16).fraction_bits, MAX_WEIGHT_BITS)
        features = self._values(model.templates, FEATURE)
        return gallery | {
            "components": len(model.weights),
            "templates": len(features),
            "weight_shift": KERNEL.fraction_bits + bits - FEATURE.fraction_bits,
            "kernel_mean": self._values(model.kernel_mean, KERNEL),
            "weights": self._values(model.weights, fixed.Format(16, bits)),
            "features": features,
            "feature_norms": (features.astype(self.sum) ** 2).sum(1, self.sum),
        }

    def _work(self, faces: int, components: int = 0) -> dict[str, np.ndarray]:
        batch = 8 if self.build.uses_dma else 1  # BATCH in faces.h
        return {
            "pixels": np.zeros((batch, self.length), self.value),
            "sums": np.zeros((batch, padded(max(faces, components))), self.sum),
            "kernels": np.zeros((batch, padded(faces)), self.value),
            "features": np.zeros((batch, padded(components)), self.value),
        }

    def prepare(self, images: np.ndarray) -> Prepared:
        out = Prepared(np.zeros((len(images), self.length), self.value), np.zeros(len(images), self.sum))
        self._call("faces_prepare", method=self._method(), images=images, count=len(images), **out._asdict())
        return out

    def kernel_matrix(self, faces: Prepared) -> tuple[np.ndarray, Run]:
        """Between every two of the faces, as real numbers."""
        count = len(faces.norms)
        kernels = np.zeros((count, padded(count)), self.value)
        setting = {"method": self._method(), "gallery": self._gallery(faces), "work": self._work(count)}
        run = self._call("faces_kernel_matrix", **setting, **faces._asdict(), count=count, kernels=kernels)
        return kernels[:, :count] * np.float64(KERNEL.step if self.build.is_fixed else 1), run

    def enrol(self, images: np.ndarray, people: Sequence[str]) -> tuple[Model, Run]:
        """The kernel matrix comes from the board, and its eigenvectors from the host."""
        kernels, run = self.kernel_matrix(self.prepare(images))
        return fit(self.method, images, people, kernels), run

    def classify(self, model: Model, faces: Prepared, kernels: np.ndarray) -> Matches:
        """From rows of `kernel_matrix`."""
        rows = self._values(kernels, KERNEL)
        return self._match("faces_classify", {}, model, faces, kernels=rows, count=len(rows))

    def recognise(self, model: Model, images: np.ndarray) -> Matches:
        faces, method = self.twin.prepare(model.images), {"method": self._method()}
        return self._match("faces_recognise", method, model, faces, images=images, count=len(images))

    def _match(
        self, function: str, first: dict[str, Any], model: Model, faces: Prepared, **probes: Any
    ) -> Matches:
        nearest, squares = np.zeros(probes["count"], np.int32), np.zeros(probes["count"], self.sum)
        setting = {"gallery": self._gallery(faces, model), "work": self._work(*model.weights.shape[::-1])}
        run = self._call(function, **first, **setting, **probes, nearest=nearest, distances=squares)
        return Matches(
            nearest, np.sqrt(np.maximum(squares, 0)) * (FEATURE.step if self.build.is_fixed else 1), run
        )
