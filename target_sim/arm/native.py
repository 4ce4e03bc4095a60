"""Loads the timing model, which is compiled for this machine once and then kept in the build cache."""

import ctypes
from functools import cache
from typing import Any

from unicorn.unicorn_py3.unicorn import uclib

from target_sim.jit import linking
from target_sim.toolchain.cache import cached

_SOURCES = ("arm/model", "arm/records.py", "arm/compiler.py", "engine.py", "jit")
_HOOKS = ("drain", "on_block", "on_instruction", "on_page")


def entry_point(name: str) -> int:
    """The address of one of `model.hooks.EXPORTS`."""
    return int(_loaded()[f"hooks.{name}"])


@cache
def _loaded() -> Any:
    def make() -> bytes:
        from target_sim.arm.compiler import model_ir

        return linking.compile_ir(model_ir(), linking.Effort.FULL)

    code = cached(["xu4", linking.host_key()], bytes, make, _SOURCES)
    names = ("uc_reg_read", "uc_emu_stop")
    imports = {name: ctypes.cast(getattr(uclib, name), ctypes.c_void_p).value or 0 for name in names}
    return linking.load(code, [f"hooks.{name}" for name in _HOOKS], imports)
