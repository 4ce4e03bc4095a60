"""Users' recordings: videos, and folders of frames."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from host.readers import IMAGE_SUFFIXES, Images, Video, is_collection, read_image
from host.workloads.inputs import VIDEO_SUFFIXES, LeftOut, each_frame, shape_levels
from target_sim.errors import InputError

MAX_FRAMES = 5000
WORKING_SIDE = 320


class Recording(NamedTuple):
    path: Path
    read: Callable[[LeftOut], np.ndarray]
    """Grey frames, scaled down to WORKING_SIDE."""


def _stack(frames: Iterable[np.ndarray], stated: int) -> np.ndarray:
    kept: list[np.ndarray] = []
    for frame in frames:
        if max(stated, len(kept) + 1) > MAX_FRAMES:
            raise InputError(
                f"the recording has more than the limit of {MAX_FRAMES} frames", fix="Cut it up."
            )
        if not kept:
            shape = frame.shape
        if frame.shape != shape:
            raise InputError(f"frame {len(kept) + 1} differs in size from the first")
        size = np.maximum(np.array(shape[::-1]) * min(max(shape), WORKING_SIDE) // max(shape), 1)
        kept.append(cv2.resize(frame, size.tolist(), interpolation=cv2.INTER_AREA))
    return np.array(kept)


def _read_file(path: Path, left_out: LeftOut) -> np.ndarray:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        read_image(path)
        raise InputError("less than one gait cycle: this is a single image", fix="Give the folder of frames.")
    video = Video(path, grey=True)
    return _stack(each_frame(video, left_out), video.stated_frames)


def _read_frames(images: Images, names: list[str], _: LeftOut) -> np.ndarray:
    return _stack((shape_levels(images.pixels(name), grey=True) for name in names), len(names))


def each_recording(path: Path, only: str = "*") -> Iterator[Recording]:
    """A video, or in a folder or zip each video and each folder of frames whose path ends in `only`."""
    if not is_collection(path):
        yield Recording(path, partial(_read_file, path))
        return
    images = Images(path)
    folders: dict[Path, list[str]] = {}
    for name in images.names:
        folders.setdefault((path / name).parent, []).append(name)
    videos = [path / name for name in images.others if name.lower().endswith(VIDEO_SUFFIXES)]
    if videos and not path.is_dir():
        raise InputError("videos cannot be read inside a zip", path, fix="Unpack it.")
    found = [Recording(folder, partial(_read_frames, images, names)) for folder, names in folders.items()]
    found += [Recording(video, partial(_read_file, video)) for video in videos]
    if not (found := [each for each in found if each.path.absolute().match(only or "*")]):
        raise InputError(f"no video or folder of frames here matches '{only}'", path)
    yield from found
