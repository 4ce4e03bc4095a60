"""The files that users give to `run fingertips`, `gait` and `leaves`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np

from host.readers import Images, Video, is_collection
from target_sim.errors import InputError
from target_sim.files import PathName
from target_sim.inputs.images import eight_bit, read_pixels
from target_sim.report.document import Bullets, Section

VIDEO_SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".mpg", ".mpeg", ".webm", ".wmv", ".gif")


@contextmanager
def about(path: PathName) -> Iterator[None]:
    """Names `path` in input errors that name no file."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.file or path, error.line, error.fix) from None


class LeftOut:
    """The members of folders, zips and videos that gave no answer. A file that the user named must give one."""

    def __init__(self, named: Sequence[Path] = ()) -> None:
        self._named = named
        self.errors: dict[Path, InputError] = {}

    @contextmanager
    def attempt(self, path: Path) -> Iterator[None]:
        try:
            with about(path):
                yield
        except InputError as error:
            if path in self._named:
                raise
            self.errors[path] = error

    def require(self, answers: Sequence[object]) -> None:
        if not answers:
            raise next(iter(self.errors.values()))

    def causes(self) -> dict[str, str]:
        return {str(path): error.cause for path, error in self.errors.items()}

    def sections(self) -> list[Section]:
        lines = [f"{click.format_filename(path)}: {cause}" for path, cause in self.causes().items()]
        return [Section("Left out", [Bullets(lines)])] if lines else []


def each_frame(video: Video, left_out: LeftOut) -> Iterator[np.ndarray]:
    count = 0
    for frame in video:
        count += 1
        yield frame
    if not count:
        raise InputError("the video has no frames", video.path)
    # Some containers state a duration, from which the count is only estimated.
    if count < 0.95 * video.stated_frames - 1:
        cause = f"the video is cut off or damaged after {count} of its {video.stated_frames} frames"
        left_out.errors[video.path / "end"] = InputError(cause, video.path)


def each_image(paths: Sequence[Path], only: str, left_out: LeftOut) -> Iterator[tuple[Path, np.ndarray]]:
    """Pixels as stored: of files, of videos' frames, and of the images in folders and zips that match `only`."""
    for path in paths:
        if is_collection(path):
            images = Images(path)
            if not (names := [name for name in images.names if Path(name).match(only or "*")]):
                raise InputError(f"no image here matches '{only}'", path)
            yield from ((path / name, images.pixels(name)) for name in names)
        elif path.suffix.lower() in VIDEO_SUFFIXES:
            frames = enumerate(each_frame(Video(path), left_out))
            yield from ((path / f"frame{index:05}", frame) for index, frame in frames)
        else:
            yield path, read_pixels(path)


def mask_levels(pixels: np.ndarray, grey: bool = False) -> np.ndarray:
    """As `eight_bit`, which would round a 16-bit mask of class numbers to black."""
    if pixels.dtype.kind == "f":
        pixels = pixels.clip(0, 1)  # a mask of 0 and 255 is as clear as one of 0 and 1
    numbered = pixels.dtype.kind in "iu" and pixels.max() < 256
    return eight_bit(pixels.astype(np.uint8, copy=False) if numbered else pixels, grey)


def opaque(pixels: np.ndarray) -> np.ndarray | None:
    """Where an image with a transparent background is drawn on; None for any other image."""
    if pixels.shape[2:] != (4,):
        return None
    alpha = pixels[..., 3]
    drawn = alpha > alpha.max() / 2
    return None if drawn.all() else drawn


def shape_levels(pixels: np.ndarray, grey: bool = False) -> np.ndarray:
    """8-bit levels in which to find one figure. A cut-out, whatever its colour, comes back white on black."""
    drawn = opaque(pixels)
    if drawn is not None and drawn[[0, -1]].mean() + drawn[:, [0, -1]].mean() < 1:
        pixels = drawn * np.uint8(255)
    return mask_levels(pixels, grey)
