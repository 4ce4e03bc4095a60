"""From C to a position-independent image for this machine, with the same C library as the other boards."""

import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from board_models import Board
from target_sim.errors import BuildError
from target_sim.image import Image
from target_sim.options import BuildOptions
from target_sim.toolchain.cache import cached

if TYPE_CHECKING:
    from target_sim.toolchain.lld_build import Recipe


def architecture() -> str:
    machine = platform.machine()
    if sys.platform != "linux" or machine not in ("x86_64", "aarch64"):
        raise BuildError("the host board needs Linux on x86-64 or AArch64", fix="Use a simulated board.")
    return machine


def recipe() -> "Recipe":
    from target_sim.toolchain.lld_build import Recipe

    flags: tuple[str, ...] = (f"--target={architecture()}-linux-musl", "-fPIE")
    # The first makes a large frame touch the stack's guard page; the second finds an assertion's caller.
    flags += ("-fstack-clash-protection", "-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables")
    link_flags = ("-pie", "--no-dynamic-linker", "--entry=0", "-znorelro", "-zmax-page-size=65536")
    return Recipe("native", architecture(), flags, (), link_flags)


def build(sources: Sequence[Path], board: Board, options: BuildOptions) -> Image:
    def make() -> Image:
        from target_sim.native.portability import long_notes
        from target_sim.toolchain.lld_build import build_with_lld

        image = build_with_lld(sources, options, recipe())
        return replace(image, notes=image.notes + (() if options.long_bits else long_notes(image, sources)))

    return cached([sources, architecture(), options], Image, make, code=["native"])
