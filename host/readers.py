"""What the workloads read: images, video, and collections of images."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from target_sim.errors import InputError
from target_sim.files import PathName, read_bytes
from target_sim.inputs.images import (
    IMAGE_SUFFIXES,
    MAX_IMAGE_BYTES,
    Video,
    decode_image,
    eight_bit,
    read_image,
    write_image,
)

__all__ = ["IMAGE_SUFFIXES", "Images", "Video", "is_collection", "read_image", "write_image"]


def is_collection(path: Path) -> bool:
    """Whether it is for `Images`."""
    return path.is_dir() or path.suffix.lower() == ".zip"


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, except back up. A broken one is listed, so that reading it names it."""
    if folder.resolve() in above:
        return
    try:
        paths = list(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read the folder: {error.strerror}", folder) from None
    for path in paths:
        if path.is_dir() and not path.name.startswith("."):
            yield from _files_under(path, (*above, folder.resolve()))
        elif path.is_file() or not path.exists():
            yield path


class Images:
    """The images in a folder or a zip, at any depth. Names are relative paths, with 2 before 10."""

    def __init__(self, path: PathName) -> None:
        self.path = Path(path)
        self._zip = None
        if self.path.is_dir():
            files = [file.relative_to(self.path).as_posix() for file in _files_under(self.path)]
        else:
            try:
                self._zip = zipfile.ZipFile(self.path)
            except (OSError, zipfile.BadZipFile, NotImplementedError):
                cause = (
                    "this is neither a folder nor a whole zip file"
                    if self.path.exists()
                    else "no such folder"
                )
                raise InputError(cause, path) from None
            files = [name for name in self._zip.namelist() if not name.endswith("/")]
        # Hidden files include the resource forks that macOS adds to a zip.
        files = [
            name for name in files if not any(part.startswith(".") for part in PurePosixPath(name).parts)
        ]
        files.sort(
            key=lambda name: [int(p) if p.isdecimal() else p.lower() for p in re.split(r"(\d+)", name)]
        )
        self.names = [name for name in files if name.lower().endswith(IMAGE_SUFFIXES)]
        self.others = [name for name in files if not name.lower().endswith(IMAGE_SUFFIXES)]
        """Files that are not images by their ending."""

    def read(self, name: str, grey: bool = False) -> np.ndarray:
        """As `read_image`."""
        return eight_bit(self.pixels(name), grey, self.path / name)

    def pixels(self, name: str) -> np.ndarray:
        """As `read_pixels`."""
        return decode_image(self.read_bytes(name), str(self.path / name))

    def read_bytes(self, name: str) -> bytes:
        if self._zip is None:
            return read_bytes(self.path / name, MAX_IMAGE_BYTES)
        try:
            if self._zip.getinfo(name).file_size > MAX_IMAGE_BYTES:
                raise InputError(f"the file is larger than {MAX_IMAGE_BYTES >> 20} MiB", self.path / name)
            return self._zip.read(name)
        except (KeyError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"cannot read it from the zip: {error}", self.path / name) from None

    def each(
        self, keep: Callable[[str], object] = bool, grey: bool = False
    ) -> Iterator[tuple[str, np.ndarray]]:
        return ((name, self.read(name, grey)) for name in self.names if keep(name))
