"""`build`, and the program that it returns."""

import importlib
import os
import re
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
from msgspec.structs import replace

import c_kernels
from board_models import Board
from target_sim.boards import BoardLike, load_board
from target_sim.engine import Target
from target_sim.errors import ArgumentError, BuildError, suggest
from target_sim.files import MAX_TEXT_BYTES, PathName, is_elf, make_folder, missing_file, write_file
from target_sim.image import Image, Symbol
from target_sim.machine import MAX_CYCLES, Machine, Placement
from target_sim.options import BuildOptions
from target_sim.profile.sources import SourceTexts
from target_sim.run import Run
from target_sim.signature import Signature

BUILT_IN_PREFIX = "builtin:"

_CPP_SUFFIXES = {".cpp", ".cc", ".cxx", ".c++", ".hpp", ".cu"}


@dataclass(eq=False)
class Program:
    """Sources built for one board."""

    sources: tuple[Path, ...]
    board: Board
    options: BuildOptions
    image: Image = field(repr=False)
    texts: SourceTexts = field(init=False, repr=False)
    _idle: threading.local = field(default_factory=threading.local, repr=False)
    """Each thread's machine for independent calls."""
    _relinked: dict[frozenset[tuple[str, str]], "Program"] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.texts = SourceTexts(self.image.lines.files)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.sources, self.board, self.options, self.image)

    @property
    def target(self) -> Target:
        return target_for(self.board)

    def call(
        self,
        function: str,
        *args: Any,
        place: Placement | None = None,
        warm: bool = False,
        max_cycles: int = MAX_CYCLES,
        names: Sequence[str] = (),
        progress: Callable[[int], None] | None = None,
        **settings: Any,
    ) -> Run:
        """Run one function on a freshly booted board. Arrays are passed by address and updated in place.

        `place` maps arguments, `stack`, `heap`, globals, functions or sections to regions. `warm` times a
        second run on the same inputs. `names` labels arguments that have no signature. `progress` is called
        with the cycles so far. `settings` are the board's own, such as `clock`.
        """
        program, place = self.placed(place, function, names) if place else (self, {})
        machine = getattr(program._idle, "machine", None)
        if machine:
            machine.reset()
        else:
            # With no cycle of references, the simulated memory is freed as soon as the program is.
            machine = program._idle.machine = Machine(weakref.proxy(program))
        return machine._call(function, args, place, warm, max_cycles, names, progress, settings, program)

    def boot(self) -> Machine:
        """A machine that keeps its state from one call to the next."""
        return Machine(self)

    def assembly(self) -> dict[Path, str]:
        """On the DSPs, the scheduled assembly of each C and linear assembly source. It builds as it is."""
        translate = getattr(self.target, "scheduled_assembly", None)
        if translate is None:
            raise ArgumentError(f"only the DSPs' assembly can be saved, not that of {self.board.name}")
        texts = {source: translate(source, self.board, self.options) for source in self.sources}
        return {source: text for source, text in texts.items() if text}

    def disassemble(self) -> str:
        """On the DSPs, the linked machine code as text."""
        listing = getattr(self.target, "listing", None)
        if listing is None:
            raise ArgumentError(f"only the DSPs' code can be listed, not that of {self.board.name}")
        return str(listing(self.image))

    def save_assembly(self, folder: PathName) -> None:
        """Write `assembly` to a folder: `fir.c` becomes `fir.scheduled.asm`."""
        texts = self.assembly()
        make_folder(folder)
        stems = [source.stem for source in texts]
        for index, (stem, text) in enumerate(zip(stems, texts.values(), strict=True)):
            write_file(
                Path(folder, f"{stem}{f'.{index}' if stems.count(stem) > 1 else ''}.scheduled.asm"), text
            )

    def placed(
        self, place: Placement, function: str, names: Sequence[str] = ()
    ) -> tuple["Program", Placement]:
        """This program, relinked if `place` names globals, functions or sections; and the rest of `place`."""
        if not isinstance(place, Mapping):
            raise ArgumentError(f"place is {place!r}, not a dict", fix='Write place={"x": "sdram"}.')
        signature = self.image.signatures.get(function)
        arguments = {"stack", "heap", *names, *(p.name for p in (signature.parameters if signature else ()))}
        sections = {section.name for section in self.image.sections}
        linked = {
            key: region
            for key, region in place.items()
            if isinstance(key, str) and key not in arguments
            if key.startswith(".") or key in sections or self.image.find(key)
        }
        rest = {key: region for key, region in place.items() if key not in linked}
        if not linked:
            return self, rest
        key = frozenset(linked.items())
        if key not in self._relinked:
            for file in self.texts.edited():
                raise BuildError(
                    "the file has changed since this program was built", file, fix="Build it again."
                )
            options = replace(self.options, place=self.options.place | linked)
            self._relinked[key] = _build(self.sources, self.board, options)
        return self._relinked[key], rest

    def function(self, name: str) -> tuple[Symbol, Signature | None]:
        """A function that can be called, and its prototype if that is known."""
        symbol, signature = self.image.find(str(name)), self.image.signatures.get(name)
        if signature and (symbol is None or (symbol.local and not is_elf(self.sources[0]))):
            cause = (
                f"{name} is static or inline, so the compiler may have removed it or changed its parameters"
            )
            raise ArgumentError(
                cause, signature.file, signature.line, "Remove `static` or `inline` to call it."
            )
        if symbol is None or symbol.kind not in ("function", "label"):
            names = [s.name for s in self.image.symbols if s.kind == "function" and not s.local]
            own = [n for n in names if n in self.image.signatures] or names
            fix = f"{suggest(str(name), own)} A static function that nothing calls is left out.".strip()
            raise ArgumentError(f"the program has no function '{name}'", self.sources[0], fix=fix)
        return symbol, signature


def build(
    sources: PathName | Iterable[PathName],
    board: BoardLike = "xu4-a15",
    opt: int = 2,
    defines: Mapping[str, Any] | None = None,
    include_dirs: PathName | Iterable[PathName] = (),
    **options: Any,
) -> Program:
    """Compile, assemble and link for a board, or load a linked ELF file. `options` are those of `BuildOptions`.

    Builds are cached by the content of the sources, their headers and the options.
    """
    board = load_board(board)
    paths = source_paths(sources)
    if not isinstance(defines or {}, Mapping):
        raise BuildError(f"defines is {defines!r}, not a dict", fix='Write defines={"N": 4, "FAST": None}.')
    scripts = [path for path in paths if path.suffix.lower() == ".cmd"]
    scripts += source_paths(options.pop("linker_command", None) or ())
    if len(scripts) > 1:
        raise BuildError("there is more than one linker command file", scripts[1])
    for path in (*paths, *scripts):
        if not path.is_file():
            raise missing_file(path)
    options |= {
        "opt": opt,
        "defines": {name: _define(name, value) for name, value in (defines or {}).items()},
        "include_dirs": [str(path) for path in source_paths(include_dirs or ())],
        "linker_command": str(scripts[0]) if scripts else None,
    }
    paths = [path for path in paths if path not in scripts]
    _check_sources(paths, board)
    return _build(tuple(paths), board, _check_options(options))


def target_for(board: Board) -> Target:
    return cast(Target, importlib.import_module(f"target_sim.{board.core}.target"))


def _build(sources: tuple[Path, ...], board: Board, options: BuildOptions) -> Program:
    linked = options.linker_command or options.place.keys() - {"stack", "heap"}
    if linked and board.layout.paged and board.clock_hz:
        raise BuildError(f"{board.name} has one memory, so code and globals cannot be placed")
    return Program(sources, board, options, target_for(board).build(sources, board, options))


def source_paths(given: PathName | Iterable[PathName]) -> list[Path]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    for name in names:
        if not isinstance(name, str | os.PathLike) or "\0" in str(name):
            raise BuildError(f"{name!r} is not a path")
    return list(dict.fromkeys(map(source_path, names)))


def source_path(name: PathName, folder: Path = Path()) -> Path:
    """`builtin:fir.c` is one of the examples that come with target-sim."""
    if str(name).startswith(BUILT_IN_PREFIX):
        return c_kernels.ROOT / "examples" / str(name).removeprefix(BUILT_IN_PREFIX)
    return (folder / name).resolve()


def _define(name: str, value: Any) -> str:
    text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
    if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", str(name)) or not text.isprintable():
        raise BuildError(
            f"cannot define {name!r} as {text!r}", fix="A macro has a C name and a one-line value."
        )
    return text


def _check_options(options: dict[str, Any]) -> BuildOptions:
    for name in options.keys() - set(BuildOptions.__struct_fields__):
        raise BuildError(f"unknown option '{name}'", fix=suggest(name, BuildOptions.__struct_fields__))
    for folder in options["include_dirs"]:
        if not Path(folder).is_dir():
            raise BuildError("no such include folder", folder)
    options = {name: v.item() if isinstance(v, np.generic) else v for name, v in options.items()}
    try:
        return msgspec.convert(options, BuildOptions)
    except msgspec.ValidationError as error:
        cause, _, name = str(error).partition(" - at `$.")
        raise BuildError(f"option {name.rstrip('`')}: {cause[0].lower()}{cause[1:]}") from None


def _check_sources(paths: list[Path], board: Board) -> None:
    if not paths:
        raise BuildError("there are no source files to build")
    suffixes = target_for(board).suffixes
    for path in paths:
        if is_elf(path) and board.clock_hz:
            if len(paths) > 1:
                raise BuildError("an ELF file is a whole program and cannot be linked with other files", path)
        elif path.suffix.lower() in _CPP_SUFFIXES:
            raise BuildError("C++ is not supported", path, fix="Put the kernel in a C file.")
        elif path.suffix.lower() not in suffixes:
            raise BuildError(
                f"{board.name} cannot build this file", path, fix=f"It takes {', '.join(suffixes)}."
            )
        elif path.stat().st_size > MAX_TEXT_BYTES:
            raise BuildError(f"the file is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB", path)
