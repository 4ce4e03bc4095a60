"""Loads the compiled timing model.

Numba compiles it once, in a process of its own, and the object file is cached. Later runs then need only
llvmlite, which starts in a tenth of the time.
"""

import ctypes
import os
import subprocess
import sys
from functools import cache
from typing import Any

import llvmlite
from llvmlite import binding
from unicorn.unicorn_py3.unicorn import uclib

from target_sim.toolchain.cache import cached

PREFIX = "target_sim_arm_"


def target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(cpu=binding.get_host_cpu_name(), features=_features(), jit=True)


def unicorn_symbols() -> None:
    for name in ("uc_reg_read", "uc_emu_stop"):
        binding.add_symbol(name, ctypes.cast(getattr(uclib, name), ctypes.c_void_p).value)


def entry_point(name: str) -> int:
    """The address of one of `model.hooks.EXPORTS`."""
    return int(_loaded().get_function_address(PREFIX + name))


def _features() -> str:
    return str(binding.get_host_cpu_features().flatten())


@cache
def _loaded() -> Any:
    key = [llvmlite.__version__, binding.get_process_triple(), binding.get_host_cpu_name(), _features()]
    code = cached(key, bytes, _compile, code=["arm/model", "arm/records.py", "arm/native.py"])
    unicorn_symbols()
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _compile() -> bytes:
    # Numba would optimise each function several times over; the whole is optimised once at the end.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"NUMBA_OPT": "0", "NUMBA_LOOP_VECTORIZE": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", "target_sim.arm.model"]
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"the XU4 model did not compile:\n{done.stderr.decode(errors='replace')}")
    return done.stdout
