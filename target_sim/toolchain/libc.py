"""The C library, built from source one function at a time.

Every board compiles the same sources, which is why `sinf` or `printf` give the same result on all of them.
Ours, in `c_kernels/runtime`, come first; the rest is musl as the ziglang wheel ships it.
"""

import re
from functools import cache
from pathlib import Path

import c_kernels
from target_sim.toolchain.cache import depend
from target_sim.toolchain.clang import EXACT_FLAGS, system_includes, zig_folder

_MUSL_FOLDERS = ("math", "complex", "string", "ctype", "stdlib", "prng")
_MUSL_FILES = {
    "stdio/printf.c": "printf",
    "stdio/fprintf.c": "fprintf",
    "stdio/sprintf.c": "sprintf",
    "stdio/snprintf.c": "snprintf",
    "stdio/vprintf.c": "vprintf",
    "stdio/vfprintf.c": "vfprintf",
    "stdio/vsprintf.c": "vsprintf",
    "stdio/vsnprintf.c": "vsnprintf",
    "stdio/fwrite.c": "fwrite __fwritex",
    "stdio/fputs.c": "fputs",
    "stdio/__uflow.c": "__uflow",
    "stdio/__toread.c": "__toread",
    "stdio/__towrite.c": "__towrite",
    "internal/intscan.c": "__intscan",
    "internal/floatscan.c": "__floatscan",
    "internal/shgetc.c": "__shgetc __shlim",
    "stdlib/strtol.c": "strtoul strtoll strtoull",
    "stdlib/strtod.c": "strtof",
    "stdlib/qsort.c": "__qsort_r qsort_r",
    "stdlib/qsort_nr.c": "qsort",
    "prng/rand.c": "srand",
    "prng/random.c": "srandom",
    "prng/drand48.c": "erand48",
    "prng/lrand48.c": "nrand48",
    "fenv/fenv.c": "fegetround fetestexcept feclearexcept feraiseexcept",
    "complex/__cexp.c": "__ldexp_cexp",
    "complex/__cexpf.c": "__ldexp_cexpf",
    "math/sqrt_data.c": "__rsqrt_tab",
    "math/powf_data.c": "__powf_log2_data",
    "math/pow_data.c": "__pow_log_data",
    "math/erf.c": "erfc",
    "math/erff.c": "erfcf",
}
_PROVIDES = re.compile(r"Provides:(.*?)(?:\*/|$)", re.MULTILINE)


def musl_folder() -> Path:
    return zig_folder() / "lib/libc/musl"


def source_for(symbol: str, core: str) -> Path | None:
    """The file that defines a library symbol for a kind of core.

    A file in `c_kernels/runtime/<core>`, or else in `c_kernels/runtime`, defines the symbol that it is named
    after and those that a comment in it lists after `Provides:`.
    """
    source = _own_index(core).get(symbol) or _musl_index().get(symbol)
    if source:
        depend(source)
    return source


def library_flags(headers: str) -> list[str]:
    """The flags for a library source; the caller adds the target and what to emit."""
    musl = musl_folder()
    folders = (musl / "arch" / headers, musl / "arch/generic", musl / "src/include", musl / "src/internal")
    return [
        "-O2",
        "-gline-tables-only",
        "-w",
        "-std=gnu11",
        "-ffreestanding",
        "-fno-strict-aliasing",
        "-ffp-contract=off",
        "-D_XOPEN_SOURCE=700",
        *EXACT_FLAGS,
        *(f"-I{folder}" for folder in (*folders, musl / "include", c_kernels.INCLUDE)),
        *system_includes(headers),
    ]


@cache
def is_library(file: str) -> bool:
    """Whether a source file is ours or the toolchain's, and so not the place for a user to look."""
    return any(
        Path(file).is_relative_to(home) for home in (zig_folder(), c_kernels.RUNTIME, c_kernels.INCLUDE)
    )


@cache
def _own_index(core: str) -> dict[str, Path]:
    index: dict[str, Path] = {}
    for folder in (c_kernels.RUNTIME, c_kernels.RUNTIME / core):
        for path in sorted(folder.glob("*.*")):
            if path.suffix != ".h":
                listed = " ".join(_PROVIDES.findall(path.read_text("utf-8"))).replace(",", " ").split()
                index |= dict.fromkeys([path.stem, *listed], path)
    return index


@cache
def _musl_index() -> dict[str, Path]:
    source = musl_folder() / "src"
    index = {path.stem: path for folder in _MUSL_FOLDERS for path in (source / folder).glob("*.c")}
    # musl's internal name for a function or table is its file's name after two underscores.
    index = {f"__{name}": path for name, path in index.items()} | index
    return index | {name: source / file for file, names in _MUSL_FILES.items() for name in names.split()}
