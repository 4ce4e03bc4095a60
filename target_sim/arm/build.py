"""From C, assembly or a linked ELF to an image for the XU4."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from target_sim.files import is_elf
from target_sim.image import Image
from target_sim.options import BuildOptions
from target_sim.toolchain.cache import cached

SUFFIXES = (".c", ".s", ".S")
IMAGE_BASE = 0x10000


def build(sources: Sequence[Path], board: Any, options: BuildOptions) -> Image:
    def make() -> Image:
        # A cached build should not pay for importing pyelftools.
        from target_sim.toolchain.elf import load_elf
        from target_sim.toolchain.lld_build import Recipe, build_with_lld

        if is_elf(sources[0]):
            return load_elf(sources[0], "EM_ARM", IMAGE_BASE)
        flags: tuple[str, ...] = (
            "--target=armv7a-none-eabihf",
            f"-mcpu={board.cpu}",
            "-mfpu=neon-vfpv4",
            "-marm",
        )
        flags += ("-munaligned-access", "-fomit-frame-pointer", "-fno-unwind-tables")
        c_flags: tuple[str, ...] = ("-mthumb",) if options.thumb else ()
        if not options.fast_math:
            # NEON flushes denormals to zero, and this pass would move float arithmetic there regardless.
            c_flags += ("-fno-slp-vectorize",)
        link_flags = ("--entry=0", f"--image-base={IMAGE_BASE}", "-zmax-page-size=4096", "-znorelro")
        recipe = Recipe("arm", "arm", flags, c_flags, link_flags, exact_comparisons=not options.fast_math)
        return build_with_lld(sources, options, recipe)

    return cached([sources, board.cpu, options], Image, make, code=["arm/build.py"])
