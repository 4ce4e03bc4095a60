"""Face images: the user's own, the ORL set, and generated ones for timing."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np

from host.readers import Images, is_collection, read_image
from host.workloads.data_sets import parts_of
from host.workloads.faces.model import HEIGHT, MAX_FACES, WIDTH
from target_sim.errors import InputError

NAMED = 20
"""Unreadable files that one error lists."""
_NO_PICTURES = re.compile(r"(^|/)(readme|licen[cs]e|copying)$|\.(txt|md|csv|json|db|ini)$", re.IGNORECASE)


class Faces(NamedTuple):
    images: np.ndarray
    names: list[str]
    unreadable: list[str]
    """Each file that could not be used, with the reason."""

    @property
    def people(self) -> list[str]:
        """Each image belongs to the person that its folder is named after."""
        return [PurePosixPath(name).parent.name for name in self.names]


def framed(image: np.ndarray) -> np.ndarray:
    """Geometric normalisation: the middle of a grey image, at the raw size. The face must fill the frame."""
    height, width = image.shape
    scale = min(height / HEIGHT, width / WIDTH)
    top, left = int(height - HEIGHT * scale) // 2, int(width - WIDTH * scale) // 2
    middle = image[top : height - top, left : width - left]
    return cv2.resize(
        middle, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA if scale > 1 else cv2.INTER_LINEAR
    )


def read_faces(paths: Iterable[Path], limit: int | None = None) -> Faces:
    """From image files, folders and zips."""
    readers: dict[str, Callable[[], np.ndarray]] = {}
    for path in paths:
        if is_collection(path):
            found = Images(path)
            # A picture in an unusual format is tried too, so that it is either read or named.
            others = [name for name in found.others if not _NO_PICTURES.search(name)]
            if not found.names + others:
                raise InputError("there are no images here", path)
            readers |= {f"{path.as_posix()}/{n}": partial(found.read, n, True) for n in found.names + others}
        else:
            readers[path.as_posix()] = partial(read_image, path, True)
        if limit and len(readers) > limit:
            raise InputError(f"there are {len(readers):,} images, and the limit is {limit:,}", path)
    images, unreadable = {}, []
    for name, read in readers.items():
        try:
            images[name] = framed(read())
        except InputError as error:
            unreadable.append(f"{name}: {error.cause}")
    return Faces(
        np.array(list(images.values()), np.uint8).reshape(-1, HEIGHT, WIDTH), list(images), unreadable
    )


def refuse_unreadable(faces: Faces, fix: str) -> None:
    if count := len(faces.unreadable):
        listed = faces.unreadable[:NAMED] + [f"and {count - NAMED} more"] * (count > NAMED)
        raise InputError(
            "\n  ".join([f"{count} {'file' if count == 1 else 'files'} cannot be read:", *listed]), fix=fix
        )


def read_orl(data: Path | None) -> Faces | None:
    """From `orl_faces` in the data folder, zipped or not; None if it is not there."""
    if not (parts := parts_of(data, "orl_faces")):
        return None
    faces = read_faces(parts[:1], MAX_FACES)
    refuse_unreadable(faces, "Fetch the set again.")
    if set(np.unique(faces.people, return_counts=True)[1]) != {10} or len(faces.names) != 400:
        raise InputError("this is not the ORL set, which has 40 folders of 10 images", parts[0])
    return faces


def generated_faces(people: int = 40, each: int = 10) -> Faces:
    """Smooth random patterns with noise: the right size and spread of grey levels for timing, but no faces."""
    rng = np.random.default_rng(0)
    coarse = rng.normal(0, 40, (people, 1, 14, 12)) + rng.normal(120, 25, (people, each, 14, 12))
    images = np.array([cv2.resize(pattern, (WIDTH, HEIGHT)) for pattern in coarse.reshape(-1, 14, 12)])
    names = [f"s{person + 1}/{image + 1}" for person in range(people) for image in range(each)]
    return Faces(np.clip(images + rng.normal(0, 8, images.shape), 0, 255).astype(np.uint8), names, [])
