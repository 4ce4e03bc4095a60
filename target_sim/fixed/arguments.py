"""The real values that `compare` and `tune` are given, and the names of the arrays in them.

A value is an array of any rank, a structured array, a dict for a struct, or a list of dicts or arrays.
Members have dotted names. The elements of a list share theirs, as they share a format.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, suggest
from target_sim.fixed.elementwise import dequantize
from target_sim.fixed.operands import Array, as_array, require_finite
from target_sim.memory.arrays import is_fxp
from target_sim.signature import Signature

Arguments = Mapping[str, Any] | Sequence[Any]
"""By name, or in call order."""

RETURN = "return"


def by_name(args: Arguments, *signatures: Signature | None) -> dict[str, Any]:
    """Checked real values. Those given in order take their names from the first signature that fits."""
    if isinstance(args, np.ndarray | str) or not isinstance(args, Mapping | Sequence):
        raise ArgumentError("the arguments must be a dict by name, or a list in call order")
    if not isinstance(args, Mapping):
        known = [[p.name for p in s.parameters] for s in signatures if s and len(s.parameters) == len(args)]
        args = dict(zip(known[0] if known else map(str, range(len(args))), args, strict=True))
    return {name: _real(name, value) for name, value in args.items()}


def _real(name: str, value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return {key: _real(f"{name}.{key}", member) for key, member in value.items()}
    if isinstance(value, list | tuple) and value and all(isinstance(v, Mapping | np.ndarray) for v in value):
        return [_real(f"{name}[{index}]", item) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray) and value.dtype.names:
        _real(name, members(value))
        return value
    value = dequantize(value) if is_fxp(value) else value
    array = value if isinstance(value, np.ndarray) and value.dtype.kind == "c" else as_array(value, name)
    if array.dtype.kind in "fc":
        require_finite(name, array)
    return np.array(array.tolist()) if array.dtype == object else array


def members(records: Array) -> dict[str, Array]:
    return {name: records[name] for name in records.dtype.names or ()}


def packed(columns: Mapping[str, Array], shape: tuple[int, ...]) -> Array:
    """A structured array, laid out as C lays out a struct."""
    fields = [(name, column.dtype, column.shape[len(shape) :]) for name, column in columns.items()]
    records = np.zeros(shape, np.dtype(fields, align=True))
    for name, column in columns.items():
        records[name] = column
    return records


def paired(array: Array) -> Array:
    """Complex numbers as the pairs that C holds."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def arrays(values: Mapping[str, Any]) -> dict[str, Array]:
    """Every number and array, copied, by its dotted name."""
    parts = defaultdict(list)
    for root, value in values.items():
        for name, array in _leaves(root, value):
            parts[name].append(paired(array))
    return {name: _joined(found) for name, found in parts.items()}


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = members(value)
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from _leaves(f"{name}.{key}", member)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif (array := np.asarray(value)).dtype.kind in "biufc":
        yield name, array


def _joined(parts: list[Array]) -> Array:
    if len(parts) == 1:
        return parts[0].copy()
    alike = len({part.shape for part in parts}) == 1
    return np.stack(parts) if alike else np.concatenate([part.ravel() for part in parts])


def mapped(value: Any, change: Callable[[str, Array], Any], name: str = "") -> Any:
    """The same structure, with each number and array changed."""
    if isinstance(value, Mapping):
        return {key: mapped(item, change, f"{name}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, list):
        return [mapped(item, change, name) for item in value]
    if not isinstance(value, np.ndarray):
        return value
    return (
        packed(mapped(members(value), change, name), value.shape)
        if value.dtype.names
        else change(name, value)
    )


def within(name: str, outer: str) -> bool:
    """Whether `name` is `outer` or one of its members."""
    return name == outer or name.startswith(outer + ".")


def check_names(what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if not any(within(str(name), outer) for outer in known):
            raise ArgumentError(f"{what} '{name}' is not an argument", fix=suggest(str(name), known))
