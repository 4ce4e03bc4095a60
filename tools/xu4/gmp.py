"""GMP's assembly routines. Each figure is the slope between two warm runs whose operands fit in L1."""

import subprocess
from pathlib import Path

import numpy as np

import target_sim as ts
from target_sim.boards import BoardLike
from target_sim.toolchain.cache import stored
from tools.xu4.debian import source_tree
from tools.xu4.rows import Routine

LIMBS = (120, 480)
TABLE_LIMBS, TABLE_ENTRIES = (24, 72), 32
PAIRS = 512

# What GMP's `configure` would find for 32-bit ARM ELF.
_CONFIG = """ifdef(`WANT_ASSERT',,`
define(`CONFIG_TOP_SRCDIR',`..')define(`WANT_ASSERT',0)define(`WANT_PROFILING',``no'')
define(`M4WRAP_SPURIOUS',`no')define(`SIZEOF_UNSIGNED',4)define(`GLOBL',`.globl')define(`GLOBL_ATTR',`')
define(`TEXT',`.text')define(`DATA',`.data')define(`RODATA',`.section .rodata')define(`W32',`.long')
define(`LABEL_SUFFIX',`:')define(`GSYM_PREFIX',`')define(`LSYM_PREFIX',`.L')
define(`TYPE',`.type $1,%$2')define(`SIZE',`.size $1,$2')
define(`ALIGN_LOGARITHMIC',`yes')define(`ALIGN_FILL_0x90',`no')
define(`GMP_LIMB_BITS',32)define(`GMP_NAIL_BITS',0)define(`GMP_NUMB_BITS',32)
include(`asm-defs.m4')include(`arm/arm-defs.m4')')
"""


def assembly(file: str, symbol: str) -> Path:
    tree = source_tree("gmp", "mpn/arm", "mpn/asm-defs.m4")
    (tree / "config.m4").write_text(_CONFIG)
    operation = symbol.removeprefix("mpn_")
    if "lshC" in file:
        file = file.replace("lshC", operation[3:7])
    command = ["m4", f"-DOPERATION_{operation}", str(tree / file)]
    text = subprocess.run(command, cwd=tree / "mpn", check=True, capture_output=True).stdout
    return stored(text, ".s")


def predict(routine: Routine, board: BoardLike) -> float:
    sources = [assembly(routine.file, routine.symbol), assembly("mpn/arm/invert_limb.asm", "")]
    name = routine.symbol.removeprefix("mpn_")
    if name == "gcd_22":
        sources.append(assembly("mpn/arm/v6t2/gcd_11.asm", ""))
    program = ts.build([*sources, Path(__file__).with_name("gmp_support.c")], board=board)
    if name.startswith("gcd"):
        return _gcd(program, name)
    if name == "sec_tabselect":
        return _select(program)
    place = {1: "dram+4"} if "unaligned" in routine.note else None
    short, long = (
        program.call(f"__gmpn_{name}", *_arguments(name, routine.note, limbs), place=place, warm=True).cycles
        for limbs in LIMBS
    )
    return (long - short) / (LIMBS[1] - LIMBS[0]) / (2 if name == "addmul_2" else 1)


def _select(program: ts.Program) -> float:
    out, table = np.zeros(TABLE_LIMBS[1], np.uint32), np.zeros((TABLE_ENTRIES, TABLE_LIMBS[1]), np.uint32)
    short, long = (
        program.call("__gmpn_sec_tabselect", out, table, limbs, TABLE_ENTRIES, 3, warm=True).cycles
        for limbs in TABLE_LIMBS
    )
    return (long - short) / (TABLE_LIMBS[1] - TABLE_LIMBS[0]) / TABLE_ENTRIES


def _arguments(name: str, note: str, limbs: int) -> tuple[np.ndarray | int, ...]:
    random = np.random.default_rng(0)
    out, a, b = (random.integers(0, 1 << 32, limbs + 2, np.uint32) for _ in range(3))
    odd, even, top_bit = 0x3456789B, 0x3456789C, 0xB456789B
    if name in ("com", "copyi", "copyd"):
        return out, a, limbs
    if name.endswith("_n"):
        return out, a, b, limbs
    if name in ("bdiv_q_1", "divexact_1"):
        return out, a, limbs, even if note.startswith("unorm") else odd
    if name == "divrem_1":
        fraction = note.startswith("frac")
        return out, limbs * fraction, a, limbs * (not fraction), odd if note.startswith("unorm") else top_bit
    if name in ("mod_1_1p", "mod_1s_2p"):
        # The inverse, the shift, and powers of the limb base modulo the divisor.
        shifted = odd << 2
        constants = [((1 << 64) - 1) // shifted - (1 << 32), 2, *(pow(2, 32 * n, odd) for n in (1, 2, 3))]
        return a, limbs, shifted, np.array(constants, np.uint32)
    return {
        "addmul_2": (out, a, limbs, b),
        "lshift": (out, a, limbs, 5),
        "rshift": (out, a, limbs, 5),
        "mod_34lsub1": (a, limbs),
        "popcount": (a, limbs),
        "modexact_1c_odd": (a, limbs, odd, 0),
    }.get(name, (out, a, limbs, top_bit))


def _gcd(program: ts.Program, name: str) -> float:
    """Cycles for each further bit of two random odd operands."""
    cycles, sizes = [], (8, 32) if name == "gcd_11" else (40, 64)
    for bits in sizes:
        pairs = np.random.default_rng(0).integers(0, 1 << bits, 2 * PAIRS, np.uint64) | np.uint64(1)
        cycles.append(program.call(f"many_{name}", pairs, PAIRS, warm=True).cycles)
    return (cycles[1] - cycles[0]) / PAIRS / (sizes[1] - sizes[0])
