"""Builds C for the simulated C6201 with GCC, a compiler that knows nothing of this project."""

import os
import re
import subprocess
from pathlib import Path

import target_sim as ts
from target_sim.toolchain import libc
from target_sim.toolchain.clang import system_includes

STACK_BYTES = 4 << 20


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
            raise ts.BuildError(f"GCC: {message[1] if message else errors}")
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
                    raise ts.BuildError(f"GCC: nothing defines {min(missing)}")
                self._add_to(library, sorted(missing - added))
                added |= missing
            else:
                return
        raise ts.BuildError(f"GNU ld: {done.stderr.splitlines()[0].rpartition(': ')[2]}")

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
                raise ts.BuildError(f"needs {symbol}, which neither libgcc nor a board without an OS has")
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
