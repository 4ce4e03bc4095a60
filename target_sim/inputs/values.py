"""`256`, `samples.npy`, `random:int16:256` and the like, as numbers and arrays."""

import io
import math
import re
import warnings
import zlib
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from target_sim.errors import InputError, suggest
from target_sim.files import PathName, missing_file, read_bytes, replacing
from target_sim.inputs.tables import read_csv

MAX_ARRAY_BYTES = 1 << 30

DTYPES = [f"{kind}{bits}" for bits in (8, 16, 32, 64) for kind in ("int", "uint")] + [
    "float32",
    "float64",
    "bool",
]
_WORDS = {"null": None, "none": None, "true": True, "false": False}
_GENERATORS = ("zeros", "ones", "random")
_TABLES = (".csv", ".tsv", ".txt")
_VIDEOS = (".avi", ".mp4", ".mov", ".mkv", ".webm")
_FILE = re.compile(r"(.+?\.\w+)((?::[\w.]+)*)", re.DOTALL)


def parse_value(text: str, name: str = "", folder: Path = Path(), dtype: np.dtype | None = None) -> Any:
    """`name` seeds `random`. Files are found from `folder`. `dtype` is for a CSV file, which states none."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text == "{}":
        return {}
    for read in (int, lambda digits: int(digits, 0), float):
        with suppress(ValueError):
            return read(text)
    if text.partition(":")[0].lower() in _GENERATORS:
        return _generate(text, name)
    if not (match := _FILE.fullmatch(text)):
        fix = (
            "Give a number, a file (.npy, image, WAV, CSV), or zeros, ones or random as in random:int16:256."
        )
        raise InputError(f"'{text}' is not a value for {name or 'an argument'}", fix=fix)
    return _read(folder / match[1], match[2].lower().split(":")[1:], dtype)


def array_from_list(numbers: list[Any], dtype: np.dtype, name: str) -> np.ndarray:
    with suppress(ValueError):
        if (array := np.array(numbers)).dtype.kind in "biuf":
            return _convert(array, dtype, None, f" of {name}")
    raise InputError(f"{name} is not a list of numbers, or of equal rows of numbers")


def file_named(text: str) -> str | None:
    """The file that a value reads, if it does."""
    match = _FILE.fullmatch(text.strip())
    is_file = (
        match and Path(match[1]).suffix[1:2].isalpha() and text.partition(":")[0].lower() not in _GENERATORS
    )
    return match[1] if match and is_file else None


def save_array(path: PathName, array: np.ndarray) -> None:
    """As .npy, CSV or an image, by the name's ending."""
    suffix = Path(path).suffix.lower()
    if suffix == ".npy" or (suffix in _TABLES and array.ndim <= 2):
        with replacing(path) as temporary, temporary.open("wb") as file:
            if suffix == ".npy":
                np.save(file, array)
            else:
                np.savetxt(
                    file,
                    array,
                    "%.17g" if array.dtype.kind == "f" else "%d",
                    "," if suffix == ".csv" else "\t",
                )
    elif (
        suffix == ".png"
        and array.dtype in (np.uint8, np.uint16)
        and array.shape[2:] in ((), (3,))
        and array.ndim > 1
    ):
        from target_sim.inputs.images import write_image

        write_image(path, array)
    else:
        shape = "x".join(map(str, array.shape))
        fix = (
            "Use .npy; or .csv for up to two dimensions; or .png for a grey or RGB image of uint8 or uint16."
        )
        raise InputError(f"cannot save {shape} {array.dtype} in this format without loss", path, fix=fix)


def _dtype(name: str) -> np.dtype:
    if name not in DTYPES:
        raise InputError(f"'{name}' is not an element type", fix=suggest(name, DTYPES))
    return np.dtype(name)


def _generate(text: str, name: str) -> np.ndarray:
    match = re.fullmatch(
        r"(\w+):(\w+):(\d{1,12}(?:x\d{1,12}){0,7})(?::(-?\d+(?:\.\d+)?)\.\.(-?\d+(?:\.\d+)?))?", text.lower()
    )
    if not match or (match[4] and match[1] != "random"):
        fix = "Write it as zeros:uint8:480x640, or with a range as random:int16:256:-100..100."
        raise InputError(f"'{text}' needs a type and a size", fix=fix)
    dtype, shape = _dtype(match[2]), tuple(map(int, match[3].split("x")))
    if math.prod(max(extent, 1) for extent in shape) * dtype.itemsize > MAX_ARRAY_BYTES:
        raise InputError(f"'{text}' is larger than the limit of {MAX_ARRAY_BYTES >> 30} GiB")
    if match[1] != "random":
        return np.full(shape, match[1] == "ones", dtype)
    generator = np.random.default_rng(zlib.crc32(name.encode()))
    try:
        if dtype.kind == "f":
            return generator.uniform(float(match[4] or -1), float(match[5] or 1), shape).astype(dtype)
        whole = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return generator.integers(
            int(match[4] or whole[0]), int(match[5] or whole[1]), shape, dtype, endpoint=True
        )
    except ValueError:
        raise InputError(f"the range in '{text}' is empty or does not fit {dtype}") from None


def _read(path: Path, modifiers: list[str], dtype: np.dtype | None) -> np.ndarray:
    """Modifiers: a video's frame number, `grey` or `rgb`, and a type to convert to."""
    if not path.is_file():
        raise missing_file(path)
    suffix = path.suffix.lower()
    if suffix in _TABLES:
        array = read_csv(path)
        dtype = dtype or np.dtype(np.int32 if array.dtype.kind == "i" else np.float64)
    else:
        reader = {".npy": _read_npy, ".wav": _read_wav}.get(suffix)
        array, dtype = reader(path) if reader else _read_picture(path, modifiers), None
    for modifier in modifiers:
        dtype = _dtype(modifier)
    return _convert(array, dtype, path) if dtype else array


def _read_npy(path: Path) -> np.ndarray:
    try:
        stored = np.lib.format.open_memmap(path, "r")
    except Exception as error:  # NumPy's header parser lets several kinds through
        raise InputError(f"this is not a whole .npy file of numbers ({error})", path) from None
    if stored.nbytes > MAX_ARRAY_BYTES:
        raise InputError(f"the array is larger than the limit of {MAX_ARRAY_BYTES >> 30} GiB", path)
    return np.array(stored, stored.dtype.newbyteorder("="), order="C")


def _read_wav(path: Path) -> np.ndarray:
    from scipy.io import wavfile

    data = read_bytes(path, MAX_ARRAY_BYTES)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "Reached EOF")
            samples = wavfile.read(io.BytesIO(data))[1]
    except Exception as error:  # as does SciPy's
        raise InputError(f"this is not a whole PCM or float WAV file ({error})", path) from None
    return np.array(samples, samples.dtype.newbyteorder("="))


def _read_picture(path: Path, modifiers: list[str]) -> np.ndarray:
    """Removes the modifiers that it uses."""
    from target_sim.inputs.images import IMAGE_SUFFIXES, Video, read_image, read_pixels

    is_video = path.suffix.lower() in _VIDEOS
    number = int(modifiers.pop(0)) if is_video and modifiers and modifiers[0].isdecimal() else 0
    colour = modifiers.pop(0) if modifiers and modifiers[0] in ("grey", "gray", "rgb") else None
    if is_video:
        frame = next(islice(Video(path, grey=colour in ("grey", "gray")), number, None), None)
        if frame is None:
            raise InputError(f"the video ends before frame {number}", path)
        return frame
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        fix = "Use .npy, an image, WAV or CSV."
        raise InputError("this kind of file cannot be an argument", path, fix=fix)
    return read_image(path, grey=colour != "rgb") if colour else read_pixels(path, raw=True)


def _convert(array: np.ndarray, dtype: np.dtype, path: Path | None, owner: str = "") -> np.ndarray:
    """A float may round to a narrower float. Nothing else may change."""
    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(dtype)
    changed = np.isfinite(array) != np.isfinite(converted) if dtype.kind == "f" else converted != array
    if changed.any():
        index = tuple(np.argwhere(changed)[0].tolist())
        raise InputError(f"element {list(index)}{owner} is {array[index]}, which {dtype} cannot hold", path)
    return converted
