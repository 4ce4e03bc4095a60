"""Scores the C on the host twin, whose results equal the board's, and the rival foreground rules."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from host.workloads.drone import datasets, reference
from host.workloads.drone.figures import MIRRORED, Pose
from host.workloads.drone.networks import POSE_SHAPE, shipped_weights
from host.workloads.drone.pipeline import Build, Pipeline, drone_record, network_record, program

WAVING = "/(wave1|wave2|jack)/"
NOT_WAVING = "/(walk|run|side|skip|jump|pjump|bend)/"


def find_people(windows: np.ndarray, build: Build = "best") -> np.ndarray:
    network = network_record(shipped_weights().person, build)
    return np.array(
        [program(build).call("person_permille", network, window).result > 500 for window in windows]
    )


def find_poses(masks: Iterable[np.ndarray]) -> np.ndarray:
    """Each mask holds one figure, whose box is all of its foreground."""
    network = network_record(shipped_weights().pose, "best")
    window = np.zeros(POSE_SHAPE, np.uint8)
    poses = []
    for mask in masks:
        drone = drone_record(width=mask.shape[1], height=mask.shape[0], mask=mask)
        program("best").call("cut_pose", drone, *reference.locate_figure(mask), window)
        poses.append(program("best").call("pose_of", network, window).result)
    return np.array(poses, int)


def real_poses(data: Path | None) -> tuple[list[np.ndarray], np.ndarray]:
    """Weizmann's waving frames that plainly show a pose. Everyone waves the same arm, so add mirror images."""
    labelled = [
        (mask, pose)
        for sequence in datasets.silhouettes(data, "weizmann", WAVING)
        for mask in sequence
        if (pose := datasets.pose_by_geometry(mask))
    ]
    labelled += [(mask[:, ::-1].copy(), MIRRORED[pose]) for mask, pose in labelled if pose >= Pose.RIGHT]
    return [mask for mask, _ in labelled], np.array([pose for _, pose in labelled], int)


@dataclass
class Bystanders:
    sequences: int = 0
    frames: int = 0
    posed_frames: int = 0
    commands: int = 0
    """Whether the drone was enabled or not."""


def watch_bystanders(sequences: Iterable[list[np.ndarray]]) -> Bystanders:
    seen = Bystanders()
    for masks in sequences:
        poses = [Pose(pose) for pose in find_poses(masks)]
        seen.sequences += 1
        seen.frames += len(poses)
        seen.posed_frames += np.count_nonzero(poses).item()
        for enabled in (False, True):
            seen.commands += np.count_nonzero(list(reference.commands(poses, enabled))).item()
    return seen


class Tally(Counter[str]):
    """Pixels by CDnet's labels: 255 is moving, 0 and 50 (shadow) are not, and the rest are not scored."""

    def add(self, mask: np.ndarray, truth: np.ndarray) -> None:
        found, moving, still = mask > 0, truth == 255, truth <= 50
        self["right"] += int(np.count_nonzero(found & moving))
        self["wrong"] += int(np.count_nonzero((found & still) | (moving & ~found)))

    @property
    def f_measure(self) -> float:
        return 2 * self["right"] / max(2 * self["right"] + self["wrong"], 1)


@dataclass(frozen=True)
class ForegroundScores:
    f_measures: dict[str, float]
    """For `best`, and for `paper` and `mog2` both alone and with `_stabilised`."""
    largest_shifts: dict[str, int]
    """For each build, in pixels."""
    scored_frames: int


def score_foreground(
    frames: Iterator[tuple[np.ndarray, np.ndarray | None]], rivals: bool = True
) -> ForegroundScores:
    """The rivals are the reference of the paper's rule, and OpenCV's default MOG2 with a 5x5 median."""
    tallies: dict[str, Tally] = {}
    shifts = {"best": 0, "paper": 0}
    scored = 0
    for index, (frame, truth) in enumerate(frames):
        grey = reference.grey(frame)
        if index == 0:
            first, pipeline = grey, Pipeline(frame.shape[1], frame.shape[0])
            rules = {
                suffix: (reference.Vibe(grey.shape), cv2.createBackgroundSubtractorMOG2())
                for suffix in ("", "_stabilised") * rivals
            }
        outcome = pipeline.step(frame)
        masks = {"best": outcome.mask}
        shifts["best"] = max(shifts["best"], *map(abs, outcome.shift))
        for suffix, (vibe, mog2) in rules.items():
            right, down = reference.find_shift(first, grey) if suffix else (0, 0)
            shifts["paper"] = max(shifts["paper"], abs(right), abs(down))
            masks["paper" + suffix] = vibe.apply(grey, right, down)
            labels = mog2.apply(reference.shifted(frame, -right, -down, cv2.BORDER_REPLICATE))
            masks["mog2" + suffix] = reference.shifted(cv2.medianBlur(labels // 255, 5), right, down)
        if truth is not None:
            scored += 1
            for name, mask in masks.items():
                tallies.setdefault(name, Tally()).add(mask, truth)
    return ForegroundScores({name: tally.f_measure for name, tally in tallies.items()}, shifts, scored)
