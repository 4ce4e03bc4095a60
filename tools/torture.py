"""Runs the self-checking programs of GCC's gcc.c-torture/execute on the simulated C6201.

    python tools/torture.py GNU_PREFIX [NAME]... [--keep FOLDER]

GNU_PREFIX holds bin/tic6x-elf-gcc and GCC's sources under src/. A program passes if main returns 0 or it
calls exit(0). The exit status is 1 if one fails for a cause that is not known to lie outside this project.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

import target_sim as ts
from target_sim.c62x.simulator import engine
from target_sim.toolchain import libc
from target_sim.toolchain.clang import system_includes

STACK_BYTES = 4 << 20
MAX_CYCLES = 2 * 10**10


class NotBuilt(Exception):
    """The program never reached the simulator."""


class Compiler(NamedTuple):
    build: Callable[[Path, list[str]], ts.Program]
    """From a source and the options that it asks for. Raises `NotBuilt` or `ts.BuildError`."""
    known_causes: dict[str, str]
    """By program: why it fails through no fault of ours."""


class Gcc:
    """Links with libgcc, and with this project's C library compiled by GCC a file at a time."""

    def __init__(self, prefix: Path, opt: str, folder: Path) -> None:
        self._gcc, self._opt, self._folder = prefix / "bin/tic6x-elf-gcc", opt, folder
        own = self._run("-print-file-name=include").stdout.strip()
        self._flags = ["-w", "-msdata=none", "-DSIGNAL_SUPPRESS", f"-isystem{own}"]

    def build(self, source: Path, options: list[str]) -> ts.Program:
        linked = self._folder / f"{source.parent.name}-{source.stem}-O{self._opt}.elf"
        if not linked.exists():
            flags = [f"-O{self._opt}", *options, *system_includes("arm")]
            self._link(self._compile(source, flags, linked.with_suffix(".o")), linked)
        return ts.build(linked, board="c6201", stack_bytes=STACK_BYTES)

    def _run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"LC_ALL": "C"}
        return subprocess.run([self._gcc, *arguments], capture_output=True, text=True, env=environment)

    def _compile(self, source: Path, flags: list[str], output: Path) -> Path:
        """GCC's C62x scheduler sometimes crashes or breaks a rule of the assembler's; -O0 leaves it out."""
        for retreat in ([], ["-O1"], ["-O0"]):
            if output.exists():
                break
            errors = self._run(*self._flags, *flags, *retreat, "-c", source, "-o", output).stderr
        if not output.exists():
            message = re.search(r"(?:[Ee]rror|sorry[^:]*): (.*)", errors)
            raise NotBuilt(f"GCC: {message[1] if message else errors}")
        return output

    def _link(self, program: Path, output: Path) -> None:
        """On chip if it fits, and otherwise in SDRAM. The library gains whatever a program lacks."""
        script, library = self._folder / "link.ld", self._folder / "libc.a"
        if not library.exists():
            self._add_to(library, ["abort"])
        files = program, "-Wl,--start-group", library, "-lgcc", "-Wl,--end-group"
        for code, data in (("ipram", "idram"), ("sdram", "sdram")):
            script.write_text(_LINKER_SCRIPT.format(code=code, data=data))
            added: set[str] = set()
            while (done := self._run("-nostdlib", "-T", script, *files, "-o", output)).returncode:
                if not (missing := set(re.findall(r"undefined reference to `(\w+)'", done.stderr))):
                    break
                if missing <= added:
                    raise NotBuilt(f"GCC: nothing defines {min(missing)}")
                self._add_to(library, sorted(missing - added))
                added |= missing
            else:
                return
        raise NotBuilt(f"GNU ld: {done.stderr.splitlines()[0].rpartition(': ')[2]}")

    def _add_to(self, library: Path, symbols: list[str]) -> None:
        objects = dict.fromkeys(map(self._library_object, symbols))
        subprocess.run([self._gcc.with_name("tic6x-elf-ar"), "rcs", library, *objects], check=True)

    def _library_object(self, symbol: str) -> Path:
        source = libc.musl_folder() / f"src/string/{symbol}.c"
        if symbol in ("setjmp", "longjmp"):
            (source := self._folder / "setjmp.s").write_text(_SETJMP)
        elif symbol in ("memcpy", "memmove"):
            (source := self._folder / "memmove.c").write_text(_MEMMOVE)
        elif not source.exists():
            if (own := libc.source_for(symbol, "gnu")) is None:
                raise NotBuilt(f"needs {symbol}, which neither libgcc nor a board without an OS has")
            source = own
        flags = [flag for flag in libc.library_flags("arm") if not flag.startswith("-g")]
        return self._compile(source, flags, self._folder / f"libc-{source.parent.name}-{source.stem}.o")


_LINKER_SCRIPT = """
MEMORY {{
  ipram : ORIGIN = 0x00000020, LENGTH = 64K - 0x20
  idram : ORIGIN = 0x80000000, LENGTH = 64K
  sdram : ORIGIN = 0x02000000, LENGTH = 24M
}}
SECTIONS {{
  .text : {{ *(.text*) }} > {code}
  .data : {{ *(.const* .rodata* .neardata* .fardata* .data*) }} > {data}
  .bss : {{ __c6xabi_DSBT_BASE = .; *(.bss* .far* COMMON) }} > {data}
  /DISCARD/ : {{ *(.c6xabi.exidx* .c6xabi.extab*) }}
}}
"""
# GCC turns the vectors of this project's own memcpy back into calls of memcpy.
_MEMMOVE = """
__attribute__((weak)) void *memmove(void *to, const void *from, unsigned size) {
    for (unsigned i = 0; i < size; i++) {
        unsigned at = to < from ? i : size - 1 - i;
        ((volatile char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}
void *memcpy(void *, const void *, unsigned) __attribute__((weak, alias("memmove")));
"""
_KEPT = [*(f"{file}{number}" for file in "AB" for number in range(10, 16)), "B3"]
_SETJMP = "\n".join(
    [
        ".global setjmp, longjmp",
        "setjmp:",
        *(f"STW .D1 {name}, *+A4[{n}]" for n, name in enumerate(_KEPT)),
        "B .S2 B3",
        "MVK .S1 0, A4",
        "NOP 4",
        "longjmp:",
        *(f"LDW .D1 *+A4[{n}], {name}" for n, name in enumerate(_KEPT)),
        "NOP 4",
        "B .S2 B3",
        "MV .L1X B4, A4",
        "NOP 4\n",
    ]
)
_GCC_CAUSES = {
    "built-in-setjmp": "GCC stores a pointer at B15 + 36 and, after __builtin_longjmp, loads it from B15 + 12",
}


def gcc(prefix: Path, opt: str, folder: Path) -> Compiler:
    return Compiler(Gcc(prefix, opt, folder).build, _GCC_CAUSES)


COMPILERS: dict[str, Callable[[Path, str, Path], Compiler]] = {"gcc": gcc}
"""Each is made from the GNU prefix, the optimisation level and a folder for its files."""


def options_of(source: Path) -> list[str]:
    """What the program asks for on every target."""
    asked = re.findall(r'dg-(?:additional-)?options\s+\{?\s*"([^"]*)"\s*\}', source.read_text("latin-1"))
    if (script := source.with_suffix(".x")).exists():
        lines = re.findall(r"^lappend additional_flags (.*)", script.read_text(), re.MULTILINE)
        asked += [line.replace('"', "") for line in lines]
    return [*" ".join(asked).split(), *(["-fno-inline"] if source.parent.name == "ieee" else [])]


def programs(prefix: Path) -> dict[str, Path]:
    """By name."""
    suite = next(prefix.glob("src/gcc-*/gcc/testsuite/gcc.c-torture/execute"), None)
    if suite is None:
        raise click.UsageError(f"{prefix}/src holds no GCC sources")
    paths = [*suite.glob("*.c"), *suite.glob("ieee/*.c")]
    return {str(path.relative_to(suite).with_suffix("")): path for path in paths}


def outcome(compiler: Compiler, source: Path) -> tuple[str, str]:
    """`passed`, `not built` or `failed`, and the cause."""
    try:
        program = compiler.build(source, options_of(source))
    except (NotBuilt, ts.BuildError) as error:
        return "not built", str(error).splitlines()[0]
    signature = program.image.signatures.get("main")
    arguments = [0, None, None][: len(signature.parameters)] if signature else []
    place = {"stack": "sdram"} if program.board.name == "c6201" else None
    try:
        result = program.call("main", *arguments, place=place, max_cycles=MAX_CYCLES).result
    except ts.Error as error:
        return ("passed", "") if error.cause.endswith("exit(0)") else ("failed", error.cause)
    return ("failed", f"main returned {result}") if result else ("passed", "")


@click.command(help=__doc__)
@click.argument("prefix", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option(
    "--compiler", "compiler_name", type=click.Choice(list(COMPILERS)), default="gcc", show_default=True
)
@click.option("--opt", default="2", show_default=True, help="The optimisation level.")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="A folder in which built programs are kept and reused."
)
@click.option("--translate-after", type=int, help="Translate a packet once it has run this often.")
def main(
    prefix: Path,
    names: tuple[str, ...],
    compiler_name: str,
    opt: str,
    keep: Path | None,
    translate_after: int | None,
) -> None:
    engine.HOT_COUNT = translate_after or engine.HOT_COUNT
    sources = programs(prefix)
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        compiler = COMPILERS[compiler_name](prefix, opt, folder)
        for name in names or sorted(sources):
            verdict, cause = outcome(compiler, sources[name])
            if verdict != "passed" and name in compiler.known_causes:
                cause = compiler.known_causes[name]
            elif verdict == "failed":
                verdict = "failed, unexplained"
            totals[verdict] += 1
            if cause:
                print(f"{name}: {verdict}: {cause}", flush=True)
    print(
        f"{totals.total()} programs: "
        + ", ".join(f"{count} {verdict}" for verdict, count in totals.most_common())
    )
    sys.exit(bool(totals["failed, unexplained"]))


if __name__ == "__main__":
    main()
