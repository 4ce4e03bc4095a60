"""dav1d's NEON routines, called by dav1d's own checkasm tests so that the arguments are those measured."""

from pathlib import Path

import numpy as np

import target_sim as ts
from target_sim.boards import BoardLike
from target_sim.engine import Edge
from tools.xu4.debian import source_tree
from tools.xu4.rows import Routine

_CONFIG = {"ARCH_ARM": 1, "HAVE_ASM": 1, "CONFIG_8BPC": 1, "CONFIG_16BPC": 1, "HAVE_POSIX_MEMALIGN": 1}
_CONFIG |= {"HAVE_AS_FUNC": 0, "ENDIANNESS_BIG": 0, "ARCH_X86": 0, "ARCH_AARCH64": 0, "NDEBUG": 1}
_CONFIG |= {"ARCH_X86_64": 0, "ARCH_X86_32": 0}


def in_debian(routine: Routine) -> bool:
    """Whether Debian's release has the very file that was measured: those of `mc` and `msac`."""
    return "identical in 1.0.0" in routine.note


def _build(routine: Routine, board: BoardLike) -> ts.Program:
    tree = source_tree("dav1d", "src", "include", "tests/checkasm")
    (tree / "version.h").touch()
    if not (tree / "config.h").exists():
        (tree / "config.h").write_text(
            "".join(f"#define {name} {value}\n" for name, value in _CONFIG.items())
        )
    if routine.group == "msac":
        names = ["msac.c", "arm/32/msac.S"]
        defines = {"TEST_FILE": '"tests/checkasm/msac.c"', "TEST": "checkasm_check_msac"}
    else:
        bits = "16" if routine.deep else "8"
        names = ["arm/32/" + routine.group + ".S", "arm/mc_init_tmpl.c", "mc_tmpl.c", "tables.c"]
        defines = {
            "TEST_FILE": '"tests/checkasm/mc.c"',
            "TEST": f"checkasm_check_mc_{bits}bpc",
            "BITDEPTH": bits,
        }
    sources = [Path(__file__).with_name("checkasm_driver.c"), *(tree / "src" / name for name in names)]
    folders = [tree, tree / "include", tree / "include/dav1d"]
    return ts.build(sources, board=board, defines=defines, include_dirs=folders)


def predict(routine: Routine, board: BoardLike) -> float:
    """The mean of the timed calls, each with the code that passes its arguments."""
    program = _build(routine, board)
    name = np.frombuffer(routine.symbol.removesuffix("_neon").encode() + b"\0", np.int8)
    run = program.call("bench", name, 1 + int(4000 / routine.cycles))
    counters, cycles = run.counters, 0
    marks = sorted(symbol.address for symbol in program.image.symbols if symbol.name.startswith("timed_"))
    calls = counters.edges[counters.edges[:, 3] == Edge.CALL]
    for start, end in zip(marks[::2], marks[1::2], strict=True):
        cycles += counters.cycles[(start <= counters.addresses) & (counters.addresses < end)].sum()
        cycles += calls[(start <= calls[:, 0]) & (calls[:, 0] < end), 4].sum()
    return float(cycles / run.result)
