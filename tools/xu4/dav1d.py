"""dav1d's NEON routines, called by dav1d's own checkasm tests so that the arguments are those measured."""

import re
from pathlib import Path
from typing import Any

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
    return "identical in 1.0.0" in routine.note


def debian_tree() -> Path:
    return source_tree("dav1d", "src", "include", "tests/checkasm")


def build(tree: Path, routine: Routine, board: BoardLike) -> Any:
    family = re.sub("(16|_common)$", "", routine.group)
    plain, bits = family.replace("_", ""), 16 if routine.deep else 8
    if not (tree / "config.h").exists():
        (tree / "version.h").touch()
        (tree / "config.h").write_text(
            "".join(f"#define {name} {value}\n" for name, value in _CONFIG.items())
        )
    names = ["src/tables.c", f"src/{family}.c"]
    for stem in {family, plain}:
        names += [f"src/{stem}_tmpl.c", f"src/arm/{stem}_init_tmpl.c", f"src/arm/32/{stem}_common.S"]
        names.append(f"src/arm/32/{stem}{'16' * routine.deep}.S")
    sources = [tree / name for name in sorted(names) if (tree / name).exists()]
    suffix = "" if family == "msac" else f"_{bits}bpc"
    defines = {"TEST_FILE": f'"tests/checkasm/{plain}.c"', "TEST": f"checkasm_check_{plain}{suffix}"}
    defines |= {"BITDEPTH": str(bits)} if suffix else {}
    folders = [tree, tree / "include", tree / "include/dav1d"]
    driver = Path(__file__).with_name("checkasm_driver.c")
    return ts.build([driver, *sources], board=board, defines=defines, include_dirs=folders)


def predict(program: Any, routine: Routine) -> float:
    """The mean of the timed calls, each with the code that passes its arguments."""
    name = np.frombuffer(routine.symbol.removesuffix("_neon").encode() + b"\0", np.int8)
    run = program.call("bench", name, 1 + int(4000 / routine.cycles))
    counters, cycles = run.counters, 0
    marks = sorted(symbol.address for symbol in program.image.symbols if symbol.name.startswith("timed_"))
    calls = counters.edges[counters.edges[:, 3] == Edge.CALL]
    for start, end in zip(marks[::2], marks[1::2], strict=True):
        cycles += counters.cycles[(start <= counters.addresses) & (counters.addresses < end)].sum()
        cycles += calls[(start <= calls[:, 0]) & (calls[:, 0] < end), 4].sum()
    return float(cycles / run.result)
