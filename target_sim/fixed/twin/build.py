"""Builds the host twin."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

import c_kernels
from target_sim.boards import load_board
from target_sim.fixed.twin.storage import Unit
from target_sim.image import Image
from target_sim.native.build import architecture, recipe
from target_sim.options import BuildOptions
from target_sim.program import Program
from target_sim.toolchain.cache import cached, stored
from target_sim.toolchain.llvm_ir import parse

T = TypeVar("T")

_MEMBERS = "scale step low high half sentinel least greatest not_finite saturations"
SLOT = np.dtype([(name, np.float64) for name in _MEMBERS.split()])
"""`struct __ts_slot` of ts_probes.h."""


def build_twin(
    sources: Sequence[Path],
    options: BuildOptions,
    probe: type[T],
    add_probes: Callable[..., list[T]],
    *settings: object,
) -> tuple[Program, list[T]]:
    """The C files with probes added by `add_probes(units, *settings)`, and what it said of each probe."""

    def make() -> tuple[Image, list[T]]:
        from target_sim.toolchain.lld_build import build_with_lld, compile_source, user_file_flags

        units = []
        for source in sources:
            flags = user_file_flags(source, replace(options, opt=0), recipe())
            flags = ["-include", str(c_kernels.INCLUDE / "ts_probes.h"), *flags]
            flags += ["-Xclang", "-disable-O0-optnone", "-S", "-emit-llvm"]
            text = _ready_to_optimise(compile_source(source, flags).data.decode())
            units.append(Unit(text.split("\n"), parse(text, pointer_bytes=8)))
        probes = add_probes(units, *settings)
        count = len(probes) + 1
        tables = f"double __ts_slots[{count * SLOT.itemsize // 8}];\nlong long __ts_counts[{count}];\n"
        files = [stored("\n".join(unit.rows).encode(), ".ll") for unit in units] + [
            stored(tables.encode(), ".c")
        ]
        return build_with_lld(files, options, recipe()), probes

    options = replace(options, opt=2, fast_math=False, place={}, linker_command=None, stack_bytes=None)
    key, schema = [sources, architecture(), options, settings], tuple[Image, list[probe]]  # type: ignore[valid-type]
    image, probes = cached(key, schema, make, code=["native", "fixed/twin"])
    return Program(tuple(sources), load_board("host"), options, image), probes


def _ready_to_optimise(text: str) -> str:
    """At -O0 Clang forbids inlining, and does not ask that parameters outlive optimisation in the debug data."""
    parameters = defaultdict(list)
    for variable, function in re.findall(
        r"^(!\d+) = !DILocalVariable\(.*arg: \d+, scope: (!\d+)", text, re.MULTILINE
    ):
        parameters[function].append(variable)
    return re.sub(
        r"^((!\d+) = distinct !DISubprogram\(.*retainedNodes: )!\d+",
        lambda match: f"{match[1]}!{{{', '.join(parameters[match[2]])}}}",
        text.replace("{ noinline ", "{ "),
        flags=re.MULTILINE,
    )
