"""The C62x as a `Target`: sources to an image, and an image to a simulator."""

import gc
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from board_models import Board
from board_models.c62x import C62xBoard
from target_sim.c62x import disassembler, isa
from target_sim.c62x.instruction import decode
from target_sim.c62x.objects import INTERRUPTS, Compiled, Module
from target_sim.engine import Engine
from target_sim.errors import BuildError
from target_sim.files import is_elf
from target_sim.image import Image, Note, Section
from target_sim.options import BuildOptions
from target_sim.toolchain import libc
from target_sim.toolchain.cache import cached

suffixes = (".c", ".sa", ".asm", ".s")

_ASSEMBLER = ("c62x/assembler", "c62x/isa.py", "c62x/instruction.py", "c62x/packets.py", "c62x/objects.py")
_TRANSLATORS = {".c": ("c62x/compiler", "c62x/backend"), ".sa": ("c62x/linear", "c62x/backend")}
_LINKER = ("c62x/linker", "c62x/target.py")


def __getattr__(name: str) -> Any:
    """`settings` is the simulator's, which a build has no need to import."""
    if name != "settings":
        raise AttributeError(name)
    from target_sim.c62x.simulator import settings

    return settings


def boot(image: Image, board: Board) -> Engine:
    from target_sim.c62x import simulator

    return simulator.boot(image, board)


_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def build(sources: Sequence[Path], board: Board, options: BuildOptions) -> Image:
    def make() -> Image:
        if is_elf(sources[0]):
            return _load_elf(sources[0], board, options)
        from target_sim.c62x.linker.command_file import Script, read_command_file
        from target_sim.c62x.linker.link import link

        script = read_command_file(Path(options.linker_command)) if options.linker_command else Script()

        def linked(defines: dict[str, str]) -> Image:
            modules = [_user_module(source, board, options, defines) for source in sources]
            load = cache(lambda source: source and _module(source, BuildOptions(), defines, library=True))
            return link(modules, lambda name: load(libc.source_for(name, "c62x")), board, options, script)

        image = linked({})
        pipelined = any(loop.interval_cycles for loop in image.loops)
        return linked({INTERRUPTS: "1"}) if pipelined and _has_handler(image) else image

    code = (*_ASSEMBLER, *_LINKER, *_TRANSLATORS[".c"], *_TRANSLATORS[".sa"])
    return cached([list(sources), board, options], Image, make, code)


def _has_handler(image: Image) -> bool:
    """Whether any code returns from an interrupt. Pipelined loops then have to hold interrupts off."""
    code = b"".join(
        section.data[: len(section.data) & ~3] for section in image.sections if section.executable
    )
    branch = next(form for form in isa.BY_MNEMONIC["B"] if form.operands[0].type == "control")
    words = {word for (word,) in struct.iter_unpack("<I", code) if word & branch.opcode == branch.opcode}
    return any(found.form is branch for word in words if (found := decode(word)))


def scheduled_assembly(source: Path, board: Board, options: BuildOptions) -> str:
    """What a C or linear assembly file compiles to; empty for any other file."""
    return (
        _user_module(source, board, options, {}).source.text if source.suffix.lower() in _TRANSLATORS else ""
    )


def _user_module(source: Path, board: Board, options: BuildOptions, defines: dict[str, str]) -> Module:
    """One of the user's files, compiled and assembled. Placement does not change it."""
    chip = "__TS_C6211__" if isinstance(board, C62xBoard) and board.caches else "__TS_C6201__"
    own = BuildOptions(
        opt=options.opt,
        defines=options.defines,
        include_dirs=options.include_dirs,
        fast_math=options.fast_math,
        long_bits=options.long_bits,
    )
    return _module(source, own, {chip: "1", **defines}, library=False)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """At Python's default rate, looking for garbage takes a tenth of the time."""
    young, *older = gc.get_threshold()
    if not 0 < young < _OBJECTS_BETWEEN_COLLECTIONS:  # Another thread may be compiling.
        yield
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)


def _module(source: Path, options: BuildOptions, defines: dict[str, str], library: bool) -> Module:
    suffix = source.suffix.lower()

    @_rare_collections()
    def make() -> Module:
        from target_sim.c62x.assembler.assemble import assemble_compiled, assemble_file

        if suffix not in _TRANSLATORS:
            return assemble_file(source, options)
        return assemble_compiled(_compile(source, options, defines, library), str(source))

    return cached(
        [source, options, defines, library], Module, make, (*_ASSEMBLER, *_TRANSLATORS.get(suffix, ()))
    )


def _compile(source: Path, options: BuildOptions, defines: Mapping[str, str], library: bool) -> Compiled:
    if source.suffix.lower() == ".sa":
        from target_sim.c62x.linear import compile_linear

        return compile_linear(source, options, defines)
    from target_sim.c62x.compiler import compile_c

    return compile_c(source, options, defines, library=library)


def _load_elf(path: Path, board: Board, options: BuildOptions) -> Image:
    from target_sim.toolchain.elf import load_elf

    if options.place.keys() - {"stack", "heap"} or options.linker_command:
        raise BuildError("a linked ELF file keeps its own addresses", path, fix="Place it when you link it.")
    image = load_elf(path, "EM_TI_C6000")
    sections, notes = [], []
    for section in image.sections:
        try:
            _check_fit(section, board, path)
        except BuildError as error:
            # GNU ld's own script reserves 33 MiB for a C library's start-up code, which a call never runs.
            if section.name not in (".heap", ".stack") or section.data:
                raise
            notes.append(Note(f"{error.cause}; it is left out"))
        else:
            sections.append(section)
    return replace(image, sections=tuple(sections), notes=(*image.notes, *notes))


def _check_fit(section: Section, board: Board, path: Path) -> None:
    regions = {name: region for name, region in board.regions.items() if not region.within}
    name = next((name for name, each in regions.items() if each.address <= section.address < each.end), None)
    if name is None:
        listed = ", ".join(f"{name} at 0x{each.address:08X}" for name, each in regions.items())
        cause = f"section {section.name} is at 0x{section.address:08X}, where {board.name} has no memory"
        raise BuildError(cause, path, fix=f"The board has {listed}.")
    needed = section.address + section.size_bytes - regions[name].address
    if (over := needed - regions[name].size_bytes) > 0:
        raise BuildError(
            f"section {section.name} does not fit in {name}: "
            f"{needed:,} bytes needed, {regions[name].size_bytes:,} available, {over:,} over",
            path,
        )


def listing(image: Image) -> str:
    """Every word of code, with its address, its labels and its source line."""
    labels: dict[int, list[str]] = {}
    for symbol in image.symbols:
        if symbol.kind in ("function", "label"):
            labels.setdefault(symbol.address, []).append(f"{symbol.name}:")
    rows, last = [], None
    for section in (each for each in image.sections if each.executable):
        rows.append(f"; section {section.name}, {section.size_bytes:,} bytes")
        addresses = range(section.address, section.address + len(section.data) - 3, 4)
        for address, text in zip(addresses, disassemble(image, addresses), strict=True):
            (word,) = struct.unpack_from("<I", section.data, address - section.address)
            place = image.lines.locate(address)
            source = f"; {Path(place.file).name}:{place.line}" if place and place != last else ""
            indent = "" if text.startswith("||") else "   "
            rows += [
                *labels.get(address, ()),
                f"{address:08x}  {word:08x}  {indent + text:40}{source}".rstrip(),
            ]
            last = place
    return "\n".join(rows)


def disassemble(image: Image, addresses: Sequence[int]) -> list[str]:
    names = {symbol.address: symbol.name for symbol in image.symbols if symbol.kind in ("function", "label")}
    texts = []
    for address in addresses:
        section = next(
            (each for each in image.sections if 0 <= address - each.address < each.size_bytes), None
        )
        offset = address - section.address if section else 0
        data = section.data if section else b""
        parallel = address % 32 and offset and int.from_bytes(data[offset - 4 : offset], "little") & 1
        text = disassembler.disassemble(int.from_bytes(data[offset : offset + 4], "little"), address, names)
        texts.append(f"|| {text}" if parallel else text)
    return texts
