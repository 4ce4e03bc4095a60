"""Runs the Clang and LLD of the ziglang wheel, and turns what they print into errors and notes."""

import importlib.util
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

import c_kernels
from target_sim.errors import BuildError
from target_sim.files import read_text
from target_sim.image import Note
from target_sim.options import BuildOptions
from target_sim.toolchain import gnu_syntax
from target_sim.toolchain.cache import depend

TIMEOUT_SECONDS = 120

EXACT_FLAGS = ("-fsigned-char", "-fno-short-enums", "-fno-math-errno", "-fno-stack-protector")
"""What every board needs for its results to equal the others'."""

_HOST_SETTINGS = ("CPATH", "C_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")
"""Clang reads these, and they would put this machine's headers and flags into a target's build."""
_DIAGNOSTIC = re.compile(r"^(?:(.+?):(\d+):(?:\d+:)? |\S+: )?(?:fatal )?(error|warning): (.*)$", re.MULTILINE)
_LINE_MARKER, _OCTAL = re.compile(rb'^# \d+ ".*', re.MULTILINE), re.compile(rb"\\([23][0-7]{2})")
"""The preprocessor escapes a file name's non-ASCII bytes, and the assembler does not undo that."""
_ASSEMBLER_INCLUDE = re.compile(r'^[^@\n]*\.(include|incbin)\s+"([^"]+)"', re.MULTILINE | re.IGNORECASE)


class Output(Struct, frozen=True):
    data: bytes
    notes: tuple[Note, ...] = ()


@cache
def zig_folder() -> Path:
    spec = importlib.util.find_spec("ziglang")
    assert spec and spec.origin
    return Path(spec.origin).parent


def system_includes(headers: str) -> list[str]:
    """Clang's own headers and musl's, for the architecture `headers`: `arm`, `x86_64` or `aarch64`."""
    lib = zig_folder() / "lib"
    folders = (lib / "include", lib / f"libc/include/{headers}-linux-musl", lib / "libc/include/generic-musl")
    return ["-nostdinc", *(f"-isystem{folder}" for folder in folders)]


def user_flags(options: BuildOptions, headers: str) -> list[str]:
    """The flags for a user's file that all boards share; the caller adds the target and what to emit."""
    floats = ["-ffast-math", "-fno-finite-math-only"] if options.fast_math else ["-ffp-contract=off"]
    return [
        f"-O{options.opt}",
        "-g",
        # Statics stay where `read` and `write` can reach them.
        "-fkeep-persistent-storage-variables",
        "-Wno-invalid-source-encoding",
        "-Wno-error=implicit-int",  # C89, which older TI projects are written in
        "-fno-builtin-index",  # a usual name for a global
        # There is one thread. On host, thread-local storage would be the Python process's own.
        *("-D_Thread_local=", "-D__thread="),
        *EXACT_FLAGS,
        *floats,
        *(f"-D{name}={value}" for name, value in options.defines.items()),
        *(f"-I{folder}" for folder in (*options.include_dirs, c_kernels.INCLUDE)),
        *system_includes(headers),
    ]


def dialect_flags() -> list[str]:
    """Makes TI's intrinsics and keywords available to a user's C without an `#include`."""
    return ["-include", str(c_kernels.INCLUDE / "ts_dialect.h")]


def clang(source: Path, flags: Sequence[str], text: str | None = None) -> Output:
    """What Clang makes of `source`, or of `text` in its place (then `flags` need `-x`).

    Every file that Clang reads becomes a dependency of the cached step in progress.
    """
    with tempfile.TemporaryDirectory() as folder:
        output, listing = Path(folder, "output"), Path(folder, "headers")
        listing.touch()
        command = ["clang", *flags, "-Qunused-arguments", "-fno-caret-diagnostics", "-fno-crash-diagnostics"]
        command += ["-Xclang", "-header-include-file", "-Xclang", str(listing), "-Xclang", "-sys-header-deps"]
        command += [str(source)] if text is None else [f"-iquote{source.parent}", "-"]
        notes = _run([*command, "-o", str(output)], source, text)
        # Clang escapes backslashes and quotes in this list.
        headers = [Path(re.sub(r"\\(.)", r"\1", line)) for line in listing.read_text("utf-8").splitlines()]
        _depend_on_headers(source, headers, _search_path(flags))
        return Output(output.read_bytes(), notes)


def assemble(source: Path, flags: Sequence[str], functions: Sequence[str] = ()) -> Output:
    """An object file from GNU-style assembly; a `.S` file goes through the C preprocessor.

    `functions` are marked as such, without which the linker cannot switch between ARM and Thumb to call them.
    """
    text = read_text(source)
    folders = [source.parent, *_search_path(flags)]
    _depend_on_assembler_includes(text, folders)
    flags = [*flags, f"-I{source.parent}"]
    if source.suffix == ".S":
        expanded = clang(source, [*flags, "-E"])
        unescaped = _LINE_MARKER.sub(lambda marker: _OCTAL.sub(_octal_byte, marker[0]), expanded.data)
        text, notes = unescaped.decode(errors="replace"), expanded.notes
    else:
        gnu_syntax.refuse_preprocessor_lines(text, source)
        text, notes = f"# 1 {json.dumps(str(source), ensure_ascii=False)}\n{text}\n", ()
    flags += ["-g0"] * gnu_syntax.has_debug_info(text) + ["-mimplicit-it=always", "-x", "assembler", "-c"]
    types = "".join(f".type {name}, %function\n" for name in functions)
    output = clang(source, flags, types + gnu_syntax.respell(text))
    return Output(output.data, (*notes, *output.notes))


def _octal_byte(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)])


def link(objects: Sequence[bytes], flags: Sequence[str], script: str | None = None) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        inputs = {Path(folder, f"{index}.o"): data for index, data in enumerate(objects)}
        if script:
            inputs[Path(folder, "script.ld")] = script.encode()
        for path, data in inputs.items():
            path.write_bytes(data)
        output = Path(folder, "output")
        _run(["ld.lld", *flags, *map(str, inputs), "-o", str(output)])
        return output.read_bytes()


def _run(arguments: list[str], source: Path | None = None, text: str | None = None) -> tuple[Note, ...]:
    try:
        done = subprocess.run(
            [zig_folder() / "zig", *arguments],
            input=text or "",
            env={name: value for name, value in os.environ.items() if name not in _HOST_SETTINGS},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise BuildError(f"the compiler did not finish in {TIMEOUT_SECONDS} s", source) from None
    found: dict[str, list[Note]] = {"error": [], "warning": []}
    for file, line, level, message in _DIAGNOSTIC.findall(done.stderr):
        place = (file or None, int(line) if line else None)
        found[level].append(
            Note(message, *(_marked_place(text, int(line)) if file == "<stdin>" and text else place))
        )
    if done.returncode == 0:
        return tuple(found["warning"])
    if arguments[0] == "ld.lld":
        raise _link_error(found["error"], done.stderr)
    first, *rest = found["error"] or [Note(f"the compiler failed: {done.stderr.strip()[:500]}")]
    if first.file and Path(first.file).is_relative_to(zig_folder()):
        raise _header_error(first, done.stderr, source)
    raise BuildError(first.text, first.file or source, first.line, "\n  ".join(map(str, rest[:4])))


def _marked_place(text: str, line: int) -> tuple[str | None, int]:
    """Where a line of preprocessed text came from."""
    for distance, earlier in enumerate(reversed(text.split("\n")[: line - 1])):
        if marker := re.match(r'# (\d+) "(.*)"', earlier):
            return marker[2], int(marker[1]) + distance
    return None, line


def _header_error(error: Note, printed: str, source: Path | None) -> BuildError:
    """An error in one of Clang's or musl's headers belongs to the user's line that includes it."""
    chain = re.findall(r"^In file included from (.+):(\d+):$", printed.partition("error: ")[0], re.MULTILINE)
    own = [(file, int(line)) for file, line in chain if not Path(file).is_relative_to(zig_folder())]
    file, line = own[-1] if own else (source, None)
    if Path(str(error.file)).name != "arm_neon.h":
        return BuildError(f"{error.text}, in {Path(str(error.file)).name}:{error.line}", file, line)
    fix = "Put the NEON code under `#ifdef __ARM_NEON` with a plain-C twin under `#else`, or use xu4-a15."
    return BuildError("NEON intrinsics cannot run on host or on the DSPs", file, line, fix)


def _link_error(errors: list[Note], printed: str) -> BuildError:
    cause = errors[0].text if errors else f"the linker failed: {printed.strip()[:500]}"
    # LLD gives each place as "by name.c:3 (/folder/name.c:3)", or without the brackets for a full path.
    first_error = printed.split("error: ")[1] if errors else ""
    places = re.findall(
        r">>> (?:referenced by|defined at) (?:.*? \()?(.+):(\d+)\)?$", first_error, re.MULTILINE
    )
    if not places:
        return BuildError(cause)
    if cause.startswith("duplicate"):
        fix = f"It is also defined at {':'.join(places[0])}. Keep one, or make them static."
        return BuildError(cause, places[-1][0], int(places[-1][1]), fix)
    fix = "Add the file that defines it. The C library here has no files, threads or system calls."
    return BuildError(cause.replace(" hidden", ""), places[0][0], int(places[0][1]), fix)


def _search_path(flags: Sequence[str]) -> list[Path]:
    return [Path(flag[2:]) for flag in flags if flag.startswith("-I")]


def _depend_on_headers(source: Path, headers: list[Path], searched: list[Path]) -> None:
    """Also on each place where a new file would hide one of `headers`. The wheel's own files never change."""
    own = [path for path in (source, *headers) if not path.is_relative_to(zig_folder())]
    folders = {path.parent for path in own} | {
        path for path in searched if not path.is_relative_to(zig_folder())
    }
    names = {Path(path.name) for path in headers}
    names |= {path.relative_to(folder) for path in own for folder in searched if path.is_relative_to(folder)}
    depend(*own, *(folder / name for folder in folders for name in names))


def _depend_on_assembler_includes(text: str, folders: list[Path]) -> None:
    """Clang does not list what `.include` and `.incbin` read."""
    pending = [text]
    seen: set[Path] = set()
    while pending:
        for directive, name in _ASSEMBLER_INCLUDE.findall(pending.pop()):
            for path in {(folder / name).resolve() for folder in (Path(), *folders)} - seen:
                seen.add(path)
                depend(path)
                if directive.lower() == "include" and path.is_file():
                    pending.append(read_text(path))
