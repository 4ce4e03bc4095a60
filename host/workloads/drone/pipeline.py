"""Drives the C stages, on the host or on a board."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

import c_kernels
import target_sim as ts
from host.workloads.drone.figures import Pose
from host.workloads.drone.networks import Network, Weights, quantise, shipped_weights
from host.workloads.drone.reference import HOLD_FRAMES

Build = Literal["best", "paper"]

STAGES = {
    "stabilisation": "stabilise",
    "foreground": "find_foreground",
    "proposals": "propose_boxes",
    "person": "classify_people",
    "pose": "classify_poses",
    "command": "choose_command",
}
"""Each stage's C function."""

# These mirror c_kernels/drone/drone.h.
MAX_SIDE = 1024
LEARNING_FRAMES = 30
MAX_BOXES = 8
STATUS = ("frames", "boxes", "pose", "held_frames", "place", "enabled", "command")
BOX = ("x", "y", "width", "height", "pixels", "centre_x", "person_permille", "pose")
MIN_WIDTH, MIN_HEIGHT = 128, 112
"""Any smaller and the search could not reach 20 pixels each way."""


@cache
def program(build: Build, board: str = "host", **defines: int) -> ts.Program:
    folder = c_kernels.ROOT / "drone"
    sources = [folder / f"{build}_{part}.c" for part in ("stabilise", "foreground", "network")]
    sources += [folder / f"{part}.c" for part in ("proposals", "classify", "command", "frame")]
    return ts.build(sources, board=board, defines={build.upper(): 1, **defines})


def drone_record(**fields: Any) -> dict[str, Any]:
    """The C `Drone`, for a function that uses only these fields."""
    pointers = ("frame", "stabiliser", "background", "motion", "mask", "status", "boxes")
    return {"width": 0, "height": 0, "hold_frames": HOLD_FRAMES} | dict.fromkeys(pointers) | fields


def network_record(network: Network, build: Build) -> dict[str, Any]:
    """The C `Network`."""
    shapes = network.shapes()
    table, sizes = [], []
    for layer, (rows, columns, inputs) in zip(network.layers, shapes, strict=True):
        outputs, *kernel, _ = layer.weights.shape
        table.append([rows, columns, inputs, *kernel, outputs, layer.stride, layer.padding, layer.pool])
        sizes += [
            (rows + 2 * layer.padding) * (columns + 2 * layer.padding) * inputs,
            int(np.prod(layer.output_shape((rows, columns), pooled=False))) + outputs,
            2 * layer.weights[0].size,
        ]
    scratch_count = (max(sizes) + 127) // 64 * 64  # Vector copies overrun their ends.
    record = {
        "mean": network.mean,
        "layers": np.array(table, np.int32),
        "layer_count": len(table),
        "scratch_count": scratch_count,
    }
    if build == "paper":
        return record | {
            "weights": np.concatenate([layer.weights.ravel() for layer in network.layers]),
            "biases": np.concatenate([layer.bias for layer in network.layers]),
            "scratch": np.zeros(2 * scratch_count, np.float32),
        }

    def padded(values: np.ndarray, *multiples: int) -> np.ndarray:
        return np.pad(values, [(0, -size % step) for size, step in zip(values.shape, multiples, strict=True)])

    layers = quantise(network)
    matrices = [padded(layer.weights.reshape(len(layer.weights), -1), 4, 16) for layer in layers]
    groups = [matrix.reshape(len(matrix) // 4, 4, -1, 16).swapaxes(1, 2).ravel() for matrix in matrices]
    return record | {
        "weights": np.concatenate(groups),
        "biases": np.concatenate([padded(layer.bias, 4) for layer in layers]),
        "multipliers": np.concatenate([padded(layer.multipliers, 4) for layer in layers]),
        "score_scale": float(np.float32(network.layers[-1].peak / 127)),
        "scratch": np.zeros(3 * scratch_count, np.int8),
    }


@dataclass(frozen=True)
class Box:
    """Enlarged 1.2 times, so it may reach past the frame."""

    x: int
    y: int
    width: int
    height: int
    person_probability: float
    pose: Pose

    @property
    def is_person(self) -> bool:
        return self.person_probability > 0.5


@dataclass(frozen=True)
class Outcome:
    """What one frame gave."""

    shift: tuple[int, int]
    """How far the scene has moved right and down since the first frame."""
    mask: np.ndarray
    boxes: list[Box]
    learning: bool
    """The background is still being learnt, so nothing is seen yet."""
    held: Pose
    """The pose that an operator has held for long enough, whether or not the drone obeys it."""
    enabled: bool
    command: Pose
    """`OTHER` is to hover."""


class Pipeline:
    """The state of one video. It lives in arrays, so any frame can move from the host to a board."""

    def __init__(
        self,
        width: int,
        height: int,
        build: Build = "best",
        weights: Weights | None = None,
        frames_a_second: float = 30,
        defines: Mapping[str, int] | None = None,
    ) -> None:
        if not (MIN_WIDTH <= width <= MAX_SIDE and MIN_HEIGHT <= height <= MAX_SIDE):
            limits = f"{MIN_WIDTH}x{MIN_HEIGHT} to {MAX_SIDE}x{MAX_SIDE}"
            raise ts.ArgumentError(f"frames of {width}x{height} are outside the limits of {limits}")
        self.build, self.defines, self.shape = build, defines or {}, (height, width, 3)
        width, height = width + -width % 16, height + -height % 16
        host = program(build, **self.defines)
        self.drone: dict[str, Any] = {
            "width": width,
            "height": height,
            "hold_frames": max(HOLD_FRAMES, round(HOLD_FRAMES * frames_a_second / 30)),
            "frame": np.zeros((height, width, 3), np.uint8),
            "stabiliser": np.zeros(host.call("stabiliser_bytes", width, height).result, np.uint8),
            "background": np.zeros(host.call("background_bytes", width, height).result, np.uint8),
            "motion": np.zeros(6, np.float32),
            "mask": np.zeros((height, width), np.uint8),
            "status": np.zeros(len(STATUS), np.int32),
            "boxes": np.zeros((MAX_BOXES, len(BOX)), np.int32),
        }
        weights = weights or shipped_weights()
        self.networks = {
            "person": network_record(weights.person, build),
            "pose": network_record(weights.pose, build),
        }
        self._host = host

    def load(self, frame: np.ndarray) -> None:
        """Takes the next RGB frame, repeating its edges up to a multiple of 16 pixels."""
        if frame.shape != self.shape or frame.dtype != np.uint8:
            raise ts.ArgumentError(f"the frame is {frame.dtype} {frame.shape}, not uint8 {self.shape}")
        target, (height, width, _) = self.drone["frame"], self.shape
        target[:height, :width] = frame
        target[:height, width:] = frame[:, -1:]
        target[height:] = target[height - 1]

    def call(self, stage: str, machine: ts.Machine | ts.Program | None = None, **options: Any) -> ts.Run:
        """Runs one stage on the host, or on a board's `machine` or program of the same build."""
        network = [self.networks[stage]] if stage in self.networks else []
        return (machine or self._host).call(STAGES[stage], self.drone, *network, **options)

    def propose_person(self, x: int, y: int, width: int, height: int) -> None:
        """Puts one box in place of the proposals, to time the networks on."""
        self.drone["boxes"][0] = x, y, width, height, 0, x + width // 2, 1000, Pose.OTHER
        self.drone["status"][STATUS.index("boxes")] = 1

    def step(self, frame: np.ndarray) -> Outcome:
        """Runs every stage on the host."""
        self.load(frame)
        self._host.call("process_frame", self.drone, *self.networks.values())
        return self.outcome()

    def outcome(self) -> Outcome:
        status = dict(zip(STATUS, self.drone["status"].tolist(), strict=True))
        motion = self.drone["motion"].tolist()
        boxes = self.drone["boxes"][: status["boxes"]].tolist()
        return Outcome(
            shift=(round(motion[0]), round(motion[3])),
            mask=self.drone["mask"][: self.shape[0], : self.shape[1]].copy(),
            boxes=[Box(x, y, w, h, permille / 1000, Pose(pose)) for x, y, w, h, *_, permille, pose in boxes],
            learning=status["frames"] <= LEARNING_FRAMES,
            held=Pose(status["pose"] if status["held_frames"] == self.drone["hold_frames"] else Pose.OTHER),
            enabled=bool(status["enabled"]),
            command=Pose(status["command"]),
        )
