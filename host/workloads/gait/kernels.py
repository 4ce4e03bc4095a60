"""Runs c_kernels/gait on a board. Each function returns its result and the run."""

import numpy as np

import target_sim as ts
from host.workloads.gait import features, template
from host.workloads.gait.network import Network
from host.workloads.gait.walks import Walk
from host.workloads.targets import HOST, Target
from target_sim.errors import ArgumentError

MAX_SIDE = 640
LEVEL = "Q8.8"


def _frames(frames: np.ndarray) -> tuple[np.ndarray, int, int, int]:
    """The frames widened to whole words, then their count, width and height."""
    if max(frames.shape[1:]) > MAX_SIDE:
        raise ArgumentError(f"the kernels take frames of up to {MAX_SIDE} pixels a side")
    padded = np.pad(frames, ((0, 0), (0, 0), (0, -frames.shape[2] % 4)))
    return padded, len(padded), padded.shape[2], padded.shape[1]


def background(frames: np.ndarray, target: Target = HOST) -> tuple[np.ndarray, ts.Run]:
    padded, *sizes = _frames(frames)
    empty = np.zeros_like(padded[0])
    return empty[:, : frames.shape[2]], target.program("gait").call("gait_background", padded, *sizes, empty)


def silhouette(frame: np.ndarray, empty: np.ndarray, target: Target = HOST) -> tuple[np.ndarray, ts.Run]:
    _frames(frame[None])
    mask = np.zeros(frame.shape, np.uint8)
    inputs = map(np.ascontiguousarray, (frame, empty))
    return mask, target.program("gait").call("gait_silhouette", *inputs, *frame.shape[::-1], mask)


def mean_template(walk: Walk, target: Target = HOST) -> tuple[np.ndarray, ts.Run]:
    mean = target.encode(np.zeros(template.SIZE), LEVEL)
    run = target.program("gait").call("gait_template", *_frames(walk.masks), mean)
    return target.decode(mean, LEVEL), run


def match(mean: np.ndarray, gallery: np.ndarray, target: Target = HOST) -> tuple[np.ndarray, ts.Run]:
    """Squared distances."""
    distances = target.reals(len(gallery))
    levels = target.encode(mean, LEVEL), target.encode(gallery, LEVEL)
    run = target.program("gait").call("gait_match", *levels, len(gallery), distances)
    return target.decode(distances), run


def walk_features(walk: Walk, target: Target = HOST) -> tuple[np.ndarray, ts.Run]:
    frames = len(walk.masks)
    rules = (features.REMOVABLE[0] + 2 * features.REMOVABLE[1]).astype(np.uint8)
    out, areas = target.reals(features.SIZE), np.zeros(frames, np.int32)
    canvas = np.zeros(np.add(walk.masks.shape[1:], (2 * features.MARGIN, 2 * features.MARGIN + 3)), np.uint8)
    work = areas, target.reals(frames, features.PER_FRAME), canvas
    run = target.program("gait").call(
        "gait_features", *_frames(walk.masks), walk.step_frames, rules, out, *work
    )
    return target.decode(out), run


def logits(network: Network, row: np.ndarray, target: Target = HOST) -> tuple[np.ndarray, ts.Run]:
    out = target.reals(network.output.shape[1])
    inputs = map(target.encode, (row, network.mean, network.gain, network.hidden, network.output))
    run = target.program("gait").call("gait_network", *inputs, len(out), out)
    return target.decode(out), run
