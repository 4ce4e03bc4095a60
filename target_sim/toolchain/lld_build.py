"""The build for boards that Clang has a back end for: compile, add the library functions used, link."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from target_sim.errors import BuildError
from target_sim.image import Image, Note
from target_sim.options import BuildOptions
from target_sim.toolchain import libc
from target_sim.toolchain.cache import cached
from target_sim.toolchain.clang import Output, assemble, clang, dialect_flags, link, user_flags
from target_sim.toolchain.denormals import VECTOR_COMPARISON, fence_comparisons
from target_sim.toolchain.dialect import translate
from target_sim.toolchain.elf import arm_callees, object_symbols, read_elf

_LONG_BITS = "-D__TS_LONG_BITS__="


@dataclass(frozen=True)
class Recipe:
    core: str
    headers: str
    flags: tuple[str, ...]
    """For every file."""
    c_flags: tuple[str, ...]
    """For the user's C only."""
    link_flags: tuple[str, ...]
    exact_comparisons: bool = False
    """Whether to keep the user's float comparisons from a vector unit that flushes denormals."""


class _Object(Struct):
    data: bytes
    defined: list[str]
    needed: list[str]
    notes: tuple[Note, ...]


def user_file_flags(source: Path, options: BuildOptions, recipe: Recipe) -> list[str]:
    flags = [*recipe.flags, *user_flags(options, recipe.headers)]
    if not _is_c(source):
        return flags
    flags += [*recipe.c_flags, *dialect_flags()]
    return [*flags, f"{_LONG_BITS}{options.long_bits}"] if options.long_bits else flags


def compile_source(source: Path, flags: list[str], functions: Sequence[str] = ()) -> Output:
    """An object file from C, LLVM IR or assembly; or IR text from C, if `flags` ask for it."""
    if source.suffix == ".ll":
        return clang(source, [*flags, "-x", "ir", "-c"])
    if not _is_c(source):
        return assemble(source, flags, functions)
    if dialect_flags()[-1] in flags:
        long_bits = next((int(flag.removeprefix(_LONG_BITS)) for flag in flags if _LONG_BITS in flag), None)
        translation = translate(source, flags, long_bits)
        if translation.changed or long_bits:
            output = clang(source, [*flags, "-x", "cpp-output", "-c"], translation.text)
            return Output(output.data, (*translation.notes, *output.notes))
    return clang(source, [*flags, "-x", "c", "-c"])


def build_with_lld(sources: Sequence[Path], options: BuildOptions, recipe: Recipe) -> Image:
    def compile_user(source: Path, functions: Sequence[str] = ()) -> _Object:
        return _compile(source, user_file_flags(source, options, recipe), functions, recipe.exact_comparisons)

    def compile_library(source: Path) -> _Object:
        return _compile(source, [*recipe.flags, *libc.library_flags(recipe.headers)])

    objects = _in_parallel(compile_user, sources)
    if len(sources) > 1 and any(source.suffix.lower() == ".s" for source in sources):
        called = {name for item in objects for name in arm_callees(item.data).intersection(item.needed)}
        for index, source in enumerate(sources):
            if source.suffix.lower() == ".s" and (functions := called.intersection(objects[index].defined)):
                objects[index] = compile_user(source, sorted(functions))
    notes = tuple(dict.fromkeys(note for item in objects for note in item.notes))
    added: set[Path | None] = {None}
    while True:
        defined = {name for item in objects for name in item.defined}
        missing = {name for item in objects for name in item.needed} - defined
        wanted = {libc.source_for(name, recipe.core) for name in missing} - added
        if not wanted:
            break
        added |= wanted
        objects += _in_parallel(compile_library, sorted(filter(None, wanted)))
    image = read_elf(link([item.data for item in objects], recipe.link_flags))
    if any(section.name == ".init_array" for section in image.sections):
        fix = "Remove the attribute, and make the function a set-up call."
        raise BuildError(
            "a constructor would never run, since there is no start-up code", sources[0], fix=fix
        )
    return replace(image, notes=notes)


def _is_c(source: Path) -> bool:
    return source.suffix.lower() == ".c"


def _compile(source: Path, flags: list[str], functions: Sequence[str] = (), exact: bool = False) -> _Object:
    def ir(*more: str) -> bytes:
        return compile_source(source, [*flags, "-S", "-emit-llvm", *more]).data

    def make() -> _Object:
        output = compile_source(source, flags, functions)
        has_floats = _is_c(source) and b"float\0" in output.data  # the type's name in the DWARF
        if exact and has_floats and VECTOR_COMPARISON.search(ir()):
            fenced = fence_comparisons(ir("-Xclang", "-disable-llvm-passes").decode())
            output = Output(clang(source, [*flags, "-x", "ir", "-c"], fenced).data, output.notes)
        return _Object(output.data, *object_symbols(output.data), output.notes)

    return cached([source, flags, functions, exact], _Object, make)


def _in_parallel(step: Callable[[Path], _Object], sources: Sequence[Path]) -> list[_Object]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        # The copied context lets each thread add to the dependencies of the build.
        jobs = [pool.submit(copy_context().run, step, source) for source in sources]
        return [job.result() for job in jobs]
