"""Trained models on disk: a NumPy `.npz` archive with a JSON header, and no pickle."""

import io
import zipfile
import zlib
from typing import Any, TypeVar

import msgspec
import numpy as np

from target_sim.errors import InputError
from target_sim.files import PathName, replacing

T = TypeVar("T")

MAX_MODEL_BYTES = 1 << 30


class _Header(msgspec.Struct):
    workload: str
    version: int
    model: Any


def is_model(path: PathName) -> bool:
    """Of any workload or version."""
    return zipfile.is_zipfile(path) and zipfile.Path(path, "header.npy").exists()


def save_model(path: PathName, model: object, workload: str, version: int = 1) -> None:
    """Replace `path` atomically. `model` is a dataclass of arrays, JSON values and other such dataclasses."""
    arrays: dict[str, Any] = {}

    def store(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise NotImplementedError(f"a model cannot hold a {type(value).__name__}")
        name = f"array{len(arrays)}"
        arrays[name] = value
        return name

    header = msgspec.json.encode(_Header(workload, version, model), enc_hook=store)
    # An open file keeps NumPy from adding `.npz` to the user's name.
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(header, np.uint8), **arrays)


def load_model(path: PathName, schema: type[T], workload: str, version: int = 1) -> T:
    """Read what `save_model` wrote. A `ValueError` from the dataclass's `__post_init__` means damage."""
    train = f"Train one with `target-sim run {workload}`."
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise InputError(f"the model is larger than the limit of {MAX_MODEL_BYTES >> 30} GiB", path)

            def fetch(_: type, name: str) -> np.ndarray:
                # Reading the member whole checks its CRC before NumPy parses any of it.
                array = np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
                if array.dtype.kind not in "buif":
                    raise ValueError("an array holds no numbers")
                return array

            header = msgspec.json.decode(fetch(np.ndarray, "header").tobytes(), type=_Header)
            if header.workload != workload:
                raise InputError(
                    f"this is a {header.workload} model, not a {workload} model", path, fix=train
                )
            if header.version != version:
                cause = f"the model has format version {header.version}, and this release reads {version}"
                raise InputError(cause, path, fix="Train it again, or use the release that wrote it.")
            return msgspec.convert(header.model, schema, dec_hook=fetch)
    except OSError as error:
        raise InputError(f"cannot read the model: {error.strerror}", path) from None
    except msgspec.ValidationError as error:
        raise InputError(f"the model is damaged: {error}", path, fix=train) from None
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError, EOFError, MemoryError):
        raise InputError("the file is not a target-sim model, or is damaged", path, fix=train) from None
