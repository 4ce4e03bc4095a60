"""A NumPy function as the float kernel of `compare`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError
from target_sim.fixed.arguments import RETURN, arrays, mapped
from target_sim.fixed.binding import Outcome
from target_sim.fixed.operands import Array


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", "the reference")


def run_reference(function: Callable[..., Any], real: Mapping[str, Any], outputs: list[str]) -> Outcome:
    """It takes the arguments that it names, or else all in order, and fills arrays or returns the `outputs`."""
    given = mapped(real, _in_double)
    before = arrays(given)
    parameters = inspect.signature(function).parameters.values()
    needed = {p.name for p in parameters if p.default is p.empty}
    if needed <= given.keys():
        returned = function(**{p.name: given[p.name] for p in parameters if p.name in given})
    else:
        variadic = any(p.kind is p.VAR_POSITIONAL for p in parameters)
        if len(needed) > len(given) + variadic:
            cause = f"{name_of(function)} takes {len(needed)} arguments, but there are only {len(given)}"
            raise ArgumentError(cause)
        returned = function(*list(given.values())[: None if variadic else len(needed)])
    outcome = Outcome(None, before, arrays(given))
    if returned is not None and not isinstance(returned, Mapping):
        values = returned if isinstance(returned, tuple) else (returned,)
        filled = outcome.written()
        slots = [output for output in outputs if output not in filled] or outputs
        if len(slots) == len(values) + 1 and RETURN in slots:
            slots = [RETURN] if np.ndim(values[0]) == 0 else slots[:-1]
        if len(slots) != len(values):
            listed = ", ".join(slots) or "none"
            cause = f"{name_of(function)} returns {len(values)} values, but the outputs are: {listed}"
            raise ArgumentError(cause, fix="Name the outputs in the order returned, or return a dict.")
        returned = dict(zip(slots, values, strict=True))
    return outcome._replace(after=outcome.after | arrays(returned or {}))


def _in_double(name: str, array: Array) -> Any:
    return array.astype(np.result_type(array, np.float64)) if array.ndim else array.item()
