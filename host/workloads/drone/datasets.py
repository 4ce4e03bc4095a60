"""The public data sets that train and score the drone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePosixPath

import numpy as np

from host.readers import Images
from host.workloads.data_sets import parts_of
from host.workloads.drone.figures import POSE_ARMS, Pose
from host.workloads.drone.networks import PERSON_SHAPE
from target_sim.errors import InputError

SOURCES = {
    "inria_person": "INRIA Person as 64x128 windows (http://pascal.inrialpes.fr/data/human/)",
    "cdnet2014": "CDnet 2014 (http://changedetection.net/)",
    "weizmann": "the Weizmann action masks (http://www.wisdom.weizmann.ac.il/~vision/SpaceTimeActions.html)",
    "kth_gait": "silhouettes of the KTH walks (https://www.csc.kth.se/cvap/actions/)",
}


def person_windows(data: Path | None, split: str) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """RGB windows, 1 for each person and 0 otherwise, and the file names."""
    windows, labels, names = [], [], []
    for images in map(Images, parts_of(data, "inria_person")):
        for name, window in images.each(re.compile(f"(^|/){split}/(pos|neg)/").search):
            if window.shape != PERSON_SHAPE:
                size = f"{window.shape[1]}x{window.shape[0]}"
                raise InputError(f"the window is {size}, not 64x128", images.path / name)
            windows.append(window)
            labels.append(f"{split}/pos/" in name)
            names.append(name)
    return np.array(windows), np.array(labels, np.int64), names


@dataclass(frozen=True)
class Clip:
    """A CDnet sequence."""

    images: Images
    folder: PurePosixPath

    def frames(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Each RGB frame, with its labels if it has any."""
        truths = {_number(name): name for name in self._names("groundtruth")}
        for name in self._names("input"):
            truth = truths.get(_number(name))
            yield self.images.read(name), self.images.read(truth, grey=True) if truth else None

    def _names(self, part: str) -> list[str]:
        return [name for name in self.images.names if PurePosixPath(name).parent == self.folder / part]


def _number(name: str) -> str:
    return re.sub(r"\D", "", PurePosixPath(name).stem).lstrip("0")


def clips(data: Path | None) -> dict[str, Clip]:
    """By name, such as `badminton`."""
    return {
        folder.parent.name or images.path.stem: Clip(images, folder.parent)
        for images in map(Images, parts_of(data, "cdnet2014"))
        for folder in sorted({PurePosixPath(name).parent for name in images.names})
        if folder.name == "input"
    }


def silhouettes(data: Path | None, name: str, pattern: str = "") -> Iterator[list[np.ndarray]]:
    """The masks, 0 or 255, of each sequence whose path matches."""
    for images in map(Images, parts_of(data, name)):
        frames = images.each(re.compile(pattern).search, grey=True)
        for _, sequence in groupby(frames, lambda frame: PurePosixPath(frame[0]).parent):
            yield [(mask > 127) * np.uint8(255) for _, mask in sequence]


def pose_by_geometry(mask: np.ndarray) -> Pose | None:
    """Labels an upright silhouette from where its arms reach, or gives None unless the pose is plain."""
    rows, columns = np.nonzero(mask)
    if not len(rows):
        return None
    feet, axis = rows.max(), round(float(np.median(columns)))
    trunk = mask[: int(np.median(rows)), max(axis - 1, 0) : axis + 2].any(1)
    height = feet - np.flatnonzero(~trunk).max(initial=0)  # to the top of the head
    up = (feet - rows) / max(height, 1)

    def arm(side: int) -> str:
        out = side * (columns - axis) / max(height, 1)
        if np.any((out > 0.1) & (up > 1.03)):
            return "raised"
        if out.max() > 0.36 and 0.72 < up[out.argmax()] < 0.88:
            return "level"
        return "unclear" if np.any((out > 0.2) | ((out > 0.11) & (up > 0.88))) else "down"

    return {arms: pose for pose, arms in POSE_ARMS.items()}.get((arm(-1), arm(1)))
