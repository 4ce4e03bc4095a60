"""Cuts a recording into passes of at least one gait cycle, or says why there is none."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from host.workloads.gait import silhouettes, template
from target_sim.errors import InputError

STRETCH_FRAMES = 50
SPECK = 0.02
"""Of the largest blob's area."""
MIN_HEIGHT = 16
MIN_FRAMES = 14
"""In fewer, noise can pass for two short steps."""
MIN_STEP_FRAMES, MAX_STEP_FRAMES = 4, 120
MIN_SWING = 0.4
"""The least deviation of the legs' spread, in 64ths of the height."""
MIN_REPEAT = 0.45
"""The least correlation of that spread with itself one step later."""
MAX_BOB = 0.035
"""The deviation of a walker's height, over its mean."""
MIN_STRIDE = 10
"""In 64ths of the height."""


@dataclass(frozen=True)
class Walk:
    masks: np.ndarray
    first_frame: int
    step_frames: int
    """Half a gait cycle."""


def is_two_tone(frames: np.ndarray) -> bool:
    """Silhouettes, allowing for the grey edges that a lossy format leaves."""
    sample = silhouettes.background_frames(frames)
    low, high = int(sample.min()), int(sample.max())
    near_low, near_high = (np.abs(sample.astype(int) - level) <= (high - low) / 5 for level in (low, high))
    return (~(near_low | near_high)).sum() <= min(near_low.sum(), near_high.sum()) / 2


def step_frames(masks: np.ndarray, boxes: list[silhouettes.Box]) -> int | None:
    """The first lag at which the legs' spread repeats, if the frames hold two such steps."""
    if len(masks) < MIN_FRAMES:
        return None
    legs = np.array([template.normalise(*pair)[44:60].sum(0) for pair in zip(masks, boxes, strict=True)])
    offsets = np.abs(np.arange(template.WIDTH) - (template.WIDTH - 1) / 2)
    spread, times = legs @ offsets / np.maximum(legs.sum(1), 1), np.arange(len(legs))
    spread -= np.polyval(np.polyfit(times, spread, 1), times)
    if spread.std() < MIN_SWING:
        return None
    repeats = []
    for lag in range(min(len(spread) // 2, MAX_STEP_FRAMES) + 2):
        early, late = spread[: len(spread) - lag], spread[lag:]
        repeats.append(early @ late / (np.linalg.norm(early) * np.linalg.norm(late) + 1e-9))
    for lag in range(MIN_STEP_FRAMES, len(repeats) - 1):
        if repeats[lag] >= max(repeats[lag - 1], repeats[lag + 1], MIN_REPEAT) and min(repeats[:lag]) < -0.3:
            return lag
    return None


def _is_walking(masks: np.ndarray) -> bool:
    """Waving and jumping repeat too. Whoever stays in place must keep their height, and part their feet."""
    boxes = [silhouettes.locate(mask) for mask in masks]
    heights = np.array([box.height for box in boxes])
    if np.ptp([box.centre for box in boxes]) / 128 > heights.mean() / 4:
        return True
    feet = np.array([template.normalise(*pair)[52:].any(0) for pair in zip(masks, boxes, strict=True)])
    apart = template.WIDTH - feet.argmax(1) - feet[:, ::-1].argmax(1)
    return bool(heights.std() < MAX_BOB * heights.mean() and np.ptp(apart) > MIN_STRIDE)


def _one_way(run: np.ndarray, centres: np.ndarray, height: float) -> Iterator[np.ndarray]:
    """Splits a run of frames where the walker turns back by more than their height."""
    path = centres[run]
    for turn in path.argmax(), path.argmin():
        if min(abs(path[turn] - path[0]), abs(path[turn] - path[-1])) > height:
            yield from _one_way(run[:turn], centres, height)
            yield from _one_way(run[turn:], centres, height)
            return
    yield run


def _without_specks(mask: np.ndarray) -> np.ndarray:
    """A tripod that creeps leaves a trail of them along every edge in the scene."""
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(mask)
    areas = stats[:, cv2.CC_STAT_AREA]
    return mask & (areas >= SPECK * areas[1:].max(initial=0))[blobs]


def _subtracted(frames: np.ndarray) -> Iterator[np.ndarray]:
    """Each stretch has its own background, since light changes and tripods creep."""
    for start in range(0, len(frames), STRETCH_FRAMES):
        first = max(min(start - STRETCH_FRAMES, len(frames) - 3 * STRETCH_FRAMES), 0)
        nearby = silhouettes.background_frames(frames[first : first + 3 * STRETCH_FRAMES])
        empty = silhouettes.background(nearby)
        yield from (silhouettes.silhouette(frame, empty) for frame in frames[start : start + STRETCH_FRAMES])


def find_walks(frames: np.ndarray) -> list[Walk]:
    """`frames` are grey: a fixed camera's view, or silhouettes of either polarity."""
    filmed = not is_two_tone(frames)
    if filmed:
        masks = np.array([_without_specks(mask) for mask in _subtracted(frames)])
    else:
        masks = (frames > (int(frames.min()) + int(frames.max())) // 2).view(np.uint8)
        masks ^= np.uint8(masks[:, [0, -1]].mean() > 0.5)
    boxes = [silhouettes.locate(mask) for mask in masks]
    left, right, top, bottom, centres = np.array(boxes).T
    heights, centres = bottom - top, centres / 128
    present = heights >= MIN_HEIGHT
    if filmed:
        present &= (left > 0) & (right < frames.shape[2])
    if not present.any():
        raise InputError(f"no walker: no frame shows a whole moving figure {MIN_HEIGHT} pixels tall or more")
    seen = np.flatnonzero(present)
    height = float(np.median(heights[seen]))
    # A frame or two may be lost; a jump in position is somebody else.
    breaks = (np.diff(seen) > 3) | (np.abs(np.diff(centres[seen])) > height / 2)
    runs = [
        part for run in np.split(seen, np.flatnonzero(breaks) + 1) for part in _one_way(run, centres, height)
    ]
    steps = [step_frames(masks[run], [boxes[index] for index in run]) for run in runs]
    walks = [Walk(masks[run], int(run[0]), step) for run, step in zip(runs, steps, strict=True) if step]
    if not walks:
        longest = max(map(len, runs))
        cause = f"less than one gait cycle: the legs do not swing twice in {longest} frames"
        raise InputError(cause, fix="Give a side view of two steps or more.")
    if not (walks := [walk for walk in walks if _is_walking(walk.masks)]):
        raise InputError("no walker: the figure moves on the spot, and does not stride")
    return walks
