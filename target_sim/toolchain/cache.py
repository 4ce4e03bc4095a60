"""The build cache. An entry is valid while its key and the content of every file that it read stay the same.

Entries are written by renaming, so processes can share the cache and a killed one leaves nothing half done.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import platformdirs

from target_sim.files import write_file

T = TypeVar("T")

_PACKAGE = Path(__file__).parents[1]
_SHARED_CODE = ("toolchain", "image.py", "signature.py")

# The files read by the step that is being built, with their digests; None until the step ends.
_reads: ContextVar[dict[str, bytes | None] | None] = ContextVar("reads", default=None)


class _Entry(msgspec.Struct):
    files: dict[str, bytes]
    value: msgspec.Raw


def cache_folder() -> Path:
    folder = Path(os.environ.get("TARGET_SIM_CACHE") or platformdirs.user_cache_path("target-sim"))
    with suppress(OSError):  # writing an entry reports it
        folder.mkdir(parents=True, exist_ok=True)
    return folder.absolute()


def depend(*paths: str | os.PathLike[str]) -> None:
    """Record that the step being built read these files, or looked for them and found none."""
    if (reads := _reads.get()) is not None:
        for path in paths:
            reads.setdefault(str(Path(path).absolute()), None)


def cached(key: Any, schema: type[T], make: Callable[[], T], code: Iterable[str] = ()) -> T:
    """The result of `make`, which calls `depend` on what it reads. Steps may nest.

    `key` is anything that msgspec can encode. `code` names the files or folders under `target_sim` that
    produce the result, so that a change to them is a change of key.
    """
    salt = [code_digest(part) for part in (*_SHARED_CODE, *code)]
    path = (
        cache_folder()
        / _digest(msgspec.msgpack.encode([_PACKAGE, salt, str(schema), key], enc_hook=str)).hex()
    )
    files, value = _load(path, schema) or _make(path, make)
    if (outer := _reads.get()) is not None:
        outer.update(files)
    return value


def stored(data: bytes, suffix: str) -> Path:
    """A file in the cache that holds `data`, for tools that need a path."""
    path = cache_folder() / (_digest(data).hex() + suffix)
    if not path.is_file() or path.read_bytes() != data:
        write_file(path, data)
    return path


@cache
def code_digest(part: str) -> bytes:
    """Of a Python file or folder under `target_sim`."""
    root = _PACKAGE / part
    return _digest(b"".join(path.read_bytes() for path in sorted(root.rglob("*.py")) or [root]))


def _load(path: Path, schema: type[T]) -> tuple[dict[str, bytes], T] | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    checksum, body = data[:32], data[32:]
    if checksum != _digest(body):
        return None
    entry = msgspec.msgpack.decode(body, type=_Entry)
    if any(_file_digest(name) != digest for name, digest in entry.files.items()):
        return None
    return entry.files, msgspec.msgpack.decode(entry.value, type=schema)


def _make(path: Path, make: Callable[[], T]) -> tuple[dict[str, bytes], T]:
    started = time.time()
    reads: dict[str, bytes | None] = {}
    token = _reads.set(reads)
    try:
        value = make()
    finally:
        _reads.reset(token)
    files = {name: _digest_since(name, started) if seen is None else seen for name, seen in reads.items()}
    body = msgspec.msgpack.encode(_Entry(files, msgspec.Raw(msgspec.msgpack.encode(value))))
    write_file(path, _digest(body) + body)
    return files, value


def _digest_since(name: str, started: float) -> bytes:
    """A file saved during the build may not be what was built, so it gets a digest that never matches."""
    digest = _file_digest(name)
    return b"changed" if digest and started < Path(name).stat().st_mtime <= time.time() else digest


def _file_digest(name: str) -> bytes:
    try:
        return _digest(Path(name).read_bytes())
    except OSError:
        return b""


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
