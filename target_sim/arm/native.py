"""Loads the timing model, which is compiled for this machine once and then kept in the build cache."""

import ctypes
from functools import cache
from typing import Any

from unicorn.unicorn_py3.unicorn import uclib

from target_sim.jit import linking
from target_sim.toolchain.cache import cached

_SOURCES = ("arm/model", "arm/records.py", "arm/compiler.py", "engine.py", "jit")


def entry_point(name: str) -> int:
    """The address of one of `model.hooks.EXPORTS`."""
    return int(_loaded()[f"hooks.{name}"])


def translate(in_order: bool, core: int, block: int, micros: int) -> tuple[int, Any]:
    """The address of code that times one block, given the addresses of its records; and what keeps it loaded."""
    from target_sim.arm.compiler import TRANSLATION, block_ir

    parts, called = block_ir(in_order, core, block, micros)
    code = linking.compile_ir(parts, linking.Effort.REGISTERS)
    library = linking.load(code, [TRANSLATION], {name: _loaded()[name] for name in called})
    return library[TRANSLATION], library


@cache
def _loaded() -> Any:
    def make() -> tuple[list[str], bytes]:
        from target_sim.arm.compiler import model_ir

        parts, defined = model_ir()
        return defined, linking.compile_ir(parts, linking.Effort.FULL)

    defined, code = cached(["xu4", linking.host_key()], tuple[list[str], bytes], make, _SOURCES)
    names = ("uc_reg_read", "uc_emu_stop")
    imports = {name: ctypes.cast(getattr(uclib, name), ctypes.c_void_p).value or 0 for name in names}
    return linking.load(code, defined, imports)
