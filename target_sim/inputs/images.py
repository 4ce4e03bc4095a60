"""Image and video files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from target_sim.errors import InputError
from target_sim.files import PathName, read_bytes, write_file

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm", ".tif", ".tiff", ".webp")
MAX_IMAGE_BYTES = 256 << 20

_PNG_GREY_ALPHA = 4
_BINARY_PNM = re.compile(rb"P[56](?:(?:\s|#[^\n]*\n)+(\d+)){3}")

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def _native(path: PathName) -> Any:
    """As bytes, because OpenCV crashes on a string that holds a name which is not UTF-8."""
    return os.fsencode(path)


def read_pixels(path: PathName, raw: bool = False) -> np.ndarray:
    """An image as it is stored: grey, RGB or RGBA, with 8 or 16 bits. An alpha that hides nothing is dropped.

    Unless `raw`, a file that states its white level, such as 1023, is stretched to the range of its type.
    """
    return decode_image(read_bytes(path, MAX_IMAGE_BYTES), str(path), raw)


def read_image(path: PathName, grey: bool = False) -> np.ndarray:
    """An image as 8-bit RGB or grey, with anything transparent laid on black."""
    return eight_bit(read_pixels(path), grey, path)


def write_image(path: PathName, image: np.ndarray) -> None:
    """Grey, RGB or RGBA, in the format that the name's ending asks for."""
    if not cv2.haveImageWriter(_native(path)):
        raise InputError("the name does not end in a known image format", path, fix="Use .png.")
    pixels = (
        image
        if image.ndim == 2
        else cv2.cvtColor(image, cv2.COLOR_RGB2BGR if image.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    )
    write_file(path, cv2.imencode(Path(path).suffix, pixels)[1].tobytes())


class Video:
    """Iterates over 8-bit RGB or grey frames."""

    def __init__(self, path: PathName, grey: bool = False) -> None:
        self.path, self._grey = Path(path), grey
        capture = self._open()
        self.frames_a_second = capture.get(cv2.CAP_PROP_FPS)
        self.stated_frames = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        """What the header says. A file that was cut off gives fewer."""
        capture.release()

    def __iter__(self) -> Iterator[np.ndarray]:
        capture = self._open()
        try:
            while (frame := capture.read()[1]) is not None:
                yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY if self._grey else cv2.COLOR_BGR2RGB)
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        if not self.path.is_file():
            raise InputError("no such file", self.path)
        capture = cv2.VideoCapture(_native(self.path.absolute()))
        if not capture.isOpened():
            raise InputError("this is not a video that OpenCV can decode", self.path)
        return capture


def decode_image(data: bytes, name: str, raw: bool = False) -> np.ndarray:
    # Only the second mode keeps alpha, and only the first turns a photograph as its EXIF data says.
    mode = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH if data.startswith(b"\xff\xd8") else cv2.IMREAD_UNCHANGED
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError("this is not an image, or it is damaged or too large", name)
    if not raw and (header := _BINARY_PNM.match(data)):  # OpenCV ignores its white level
        white, top = int(header[1]), np.iinfo(pixels.dtype.name).max
        if white != top:
            pixels = np.rint(np.minimum(pixels, white) * (top / white)).astype(pixels.dtype)
    if pixels.ndim == 2:
        return pixels
    opaque = pixels.shape[2] == 3 or (
        pixels.dtype.kind == "u" and pixels[..., 3].min() == np.iinfo(pixels.dtype.name).max
    )
    if opaque and data[:4] == b"\x89PNG" and data[25] == _PNG_GREY_ALPHA:  # which OpenCV spreads over BGRA
        return np.ascontiguousarray(pixels[..., 0])
    return np.ascontiguousarray(pixels[..., [2, 1, 0] if opaque else [2, 1, 0, 3]])


def eight_bit(pixels: np.ndarray, grey: bool, file: PathName | None = None) -> np.ndarray:
    if pixels.dtype.kind in "if" and not 0 <= pixels.min() <= pixels.max() <= 1:
        cause = f"its {pixels.dtype} pixels go from {pixels.min():g} to {pixels.max():g}, so white is unknown"
        raise InputError(cause, file, fix="Save it with 8 or 16 bits, or as floats from 0 to 1.")
    if pixels.dtype != np.uint8:
        pixels = cv2.convertScaleAbs(
            pixels, alpha=255 / np.iinfo(pixels.dtype.name).max if pixels.dtype.kind in "iu" else 255
        )
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        pixels = np.ascontiguousarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA)[..., :3])
    if grey == (pixels.ndim == 2):
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if grey else cv2.COLOR_GRAY2RGB)
