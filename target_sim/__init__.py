"""Time C and assembly kernels on models of the TMS320C6201 and the Odroid-XU4."""

import importlib
from typing import TYPE_CHECKING, Any

from target_sim.errors import ArgumentError, BuildError, Error, InputError, KernelError

if TYPE_CHECKING:
    from target_sim import fixed as fixed
    from target_sim.boards import load_board as load_board
    from target_sim.budgets.assertion import assert_budget as assert_budget
    from target_sim.budgets.check import check as check
    from target_sim.diffs import diff as diff
    from target_sim.fixed.compare import compare as compare
    from target_sim.fixed.tune import tune as tune
    from target_sim.machine import Machine as Machine
    from target_sim.memory.values import Address as Address
    from target_sim.placement.plan import place as place
    from target_sim.program import Program as Program
    from target_sim.program import build as build
    from target_sim.run import Run as Run
    from target_sim.sweeps import sweep as sweep

# Public names load on first use, so that `--help` does not wait for NumPy and Numba.
_HOMES = {
    "Address": "memory.values",
    "Machine": "machine",
    "Program": "program",
    "Run": "run",
    "assert_budget": "budgets.assertion",
    "build": "program",
    "check": "budgets.check",
    "diff": "diffs",
    "sweep": "sweeps",
    "fixed": "fixed",
    "compare": "fixed.compare",
    "place": "placement.plan",
    "tune": "fixed.tune",
    "load_board": "boards",
}

__all__ = ["ArgumentError", "BuildError", "Error", "InputError", "KernelError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'target_sim' has no attribute '{name}'")
    module = importlib.import_module(f"target_sim.{_HOMES[name]}")
    return module if name == "fixed" else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
