"""Reading users' text, TOML and JSON files, and replacing files atomically."""

import io
import re
import secrets
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from target_sim.errors import InputError, suggest

T = TypeVar("T")
PathName = str | PathLike[str]

MAX_TEXT_BYTES = 16 << 20
MAX_SAVED_BYTES = 256 << 20


def read_bytes(path: PathName, max_bytes: int) -> bytes:
    try:
        size_bytes = Path(path).stat().st_size
        if size_bytes > max_bytes:
            raise InputError(f"the file is larger than the limit of {max_bytes >> 20} MiB", path)
        with Path(path).open("rb") as file:
            return file.read(size_bytes or max_bytes)  # a pipe has no size
    except FileNotFoundError:
        raise missing_file(Path(path)) from None
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", path) from None


def read_text(path: PathName, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A source or settings file as UTF-8, without BOM or CRs. Other bytes, as in comments, become U+FFFD."""
    text = io.TextIOWrapper(io.BytesIO(read_bytes(path, max_bytes)), "utf-8-sig", errors="replace").read()
    if "\0" in text:
        raise InputError("the file is binary or UTF-16", path, fix="Save it as UTF-8 text.")
    return text


def missing_file(path: Path) -> InputError:
    """With the nearest name in its folder."""
    names = sorted(
        other.name for other in path.parent.glob("*.*") if other.suffix.lower() == path.suffix.lower()
    )
    return InputError("no such file", path, fix=suggest(path.name, names))


def read_saved(path: PathName, schema: type[T], version: int, what: str) -> T:
    """A JSON file that target-sim wrote, whose `schema` number must be `version`."""
    try:
        data = msgspec.json.decode(read_text(path, MAX_SAVED_BYTES))
        if isinstance(data, dict) and data.get("schema", version) != version:
            cause = f"the file has schema {data['schema']!r}, and this release reads schema {version}"
            raise InputError(cause, path, fix="Upgrade target-sim.")
        return msgspec.convert(data, schema)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"this is not {what}: {error}", path) from None


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def read_toml(path: PathName) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise InputError(f"not valid TOML: {error}", path, int(line[1]) if line else None) from None


def convert_toml(table: dict[str, Any], schema: type[T], path: PathName) -> T:
    """Check what `read_toml` gave against a msgspec schema; an error names the line and the nearest key."""
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).partition(" - at ")
    steps = [int(index) if index else key for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", where)]
    if unknown := re.search(r"unknown field `(.*)`", cause):
        fix = suggest(unknown[1], _keys(msgspec.inspect.type_info(schema), steps))
        raise InputError(f"unknown key '{unknown[1]}'", path, toml_line(path, [*steps, unknown[1]]), fix)
    place = f"{where.strip('`').removeprefix('$.')}: " if where else ""
    raise InputError(place + cause[0].lower() + cause[1:], path, toml_line(path, steps))


def _keys(info: Any, steps: list[str | int]) -> list[str]:
    """The keys allowed in the table that `steps` lead to."""
    if inner := getattr(info, "item_type", None) or getattr(info, "value_type", None):
        return _keys(inner, steps[1:] if steps and isinstance(steps[0], int) else steps)
    if hasattr(info, "types"):
        return [key for choice in info.types for key in _keys(choice, steps)]
    fields = {field.encode_name: field.type for field in getattr(info, "fields", ())}
    if not steps:
        return list(fields)
    return _keys(fields.get(str(steps[0])), steps[1:])


def toml_line(path: PathName, steps: list[str | int]) -> int | None:
    """The line of a key, given the keys and array indices that lead to it; tomllib keeps no positions."""
    lines = [line.partition("#")[0] for line in read_text(path).split("\n")]
    found, previous = None, ""
    for step in steps:
        name, skip = (rf"\[\[\s*{previous}\s*\]\]", step) if isinstance(step, int) else ("", 0)
        previous = re.escape(str(step))
        pattern = re.compile(name or rf"(^|[\s{{,.\[]){previous}\s*[=.\]]|[\"']{previous}[\"']\s*[=.\]]")
        hits = [number for number in range(found or 1, len(lines) + 1) if pattern.search(lines[number - 1])]
        found = hits[skip] if skip < len(hits) else found
    return found


@contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """Yields a temporary name with the same ending, which takes the place of `path` if all goes well.

    A link is followed and the old file's permissions are kept. A device or a pipe is written to as it is.
    """
    if Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir():
        yield Path(path)
        return
    target = Path(path).resolve()
    temporary = target.parent / f".{secrets.token_hex(6)}{Path(path).suffix}"
    try:
        temporary.touch()
        yield temporary
        if target.is_file():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"cannot write the file: {error.strerror}", path) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def make_folder(folder: PathName) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder: {error.strerror}", folder) from None


def write_file(path: PathName, content: str | bytes) -> None:
    """Replace a file atomically."""
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
