"""Real-valued arguments, given once, made fit for a float kernel or a fixed-point one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, suggest
from target_sim.fixed.elementwise import dequantize, quantize
from target_sim.fixed.formats import Format, FormatLike
from target_sim.fixed.operands import Array, as_array, first_place, is_fxp, require_finite
from target_sim.fixed.rounding import Overflows
from target_sim.image import Image
from target_sim.machine import Machine
from target_sim.signature import CType, Signature

Arguments = Mapping[str, Any] | Sequence[Any]
"""By name, or in call order."""

Setup = Sequence[tuple[str, Mapping[str, Any]]]
"""Calls that run first. A parameter that one leaves out gets the main call's argument of that name."""

RETURN = "return"


def by_name(args: Arguments, *signatures: Signature | None) -> dict[str, Any]:
    """Checked real values. Those given in order take their names from the first signature that fits."""
    if isinstance(args, np.ndarray) or not isinstance(args, Mapping | Sequence):
        raise ArgumentError("the arguments must be a dict by name, or a list in call order")
    if not isinstance(args, Mapping):
        known = [[p.name for p in s.parameters] for s in signatures if s and len(s.parameters) == len(args)]
        args = dict(zip(known[0] if known else map(str, range(len(args))), args, strict=True))
    return {name: _real(name, value) for name, value in args.items()}


def _real(name: str, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {key: _real(f"{name}.{key}", member) for key, member in value.items()}
    array = as_array(dequantize(value) if is_fxp(value) else value, name)
    if array.dtype.kind == "f":
        require_finite(name, array)
    return np.array(array.tolist()) if array.dtype == object else array


def leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """All but the structs, whose members have dotted names."""
    for name, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def check_names(what: str, names: Any, known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise ArgumentError(f"{what} '{name}' is not an argument", fix=suggest(str(name), known))


@dataclass
class Binding:
    """One kernel's own copy of the arguments, in its types."""

    image: Image
    function: str
    wanted: Mapping[str, FormatLike] = field(default_factory=dict)
    is_reference: bool = False
    """The float kernel uses no format, though its set-up calls may."""
    formats: dict[str, Format] = field(default_factory=dict)
    """Those of `wanted` that were applied."""
    saturated: dict[str, int] = field(default_factory=dict)
    """Input values that did not fit their format."""

    def __post_init__(self) -> None:
        self.signature = self.image.signatures.get(self.function)

    def prepare(
        self, machine: Machine, args: Mapping[str, Any], setup: Setup, max_cycles: int
    ) -> dict[str, Any]:
        """Fresh arguments in call order, once the set-up calls have run on them."""
        copies: dict[tuple[int, Any], Any] = {}
        given = self._arguments(args, copies)
        calls = [(function, by_name(own)) for function, own in setup]
        for function, own in calls:
            signature = machine.program.function(function)[1]
            shared = {
                p.name: args[p.name] for p in (signature.parameters if signature else ()) if p.name in args
            }
            values = Binding(self.image, function, self.wanted)._arguments(shared | own, copies)
            machine.call(function, *values.values(), max_cycles=max_cycles)
        return given

    def _arguments(self, args: Mapping[str, Any], copies: dict[tuple[int, Any], Any]) -> dict[str, Any]:
        """By name if all the parameters are named in `args`, and otherwise in the order given."""
        types: dict[str, CType | None] = dict.fromkeys(args)
        if self.signature:
            named: dict[str, CType | None] = {p.name: p.type for p in self.signature.parameters}
            if not named.keys() <= args.keys() and len(named) != len(args):
                raise self.error(
                    f"{self.function} takes ({', '.join(named)}), but was given ({', '.join(args)})"
                )
            types = named if named.keys() <= args.keys() else dict(zip(args, named.values(), strict=True))
        return {name: self._convert(name, args[name], type, copies) for name, type in types.items()}

    def error(self, cause: str, fix: str = "") -> ArgumentError:
        place = (self.signature.file, self.signature.line) if self.signature else (None, None)
        return ArgumentError(cause, *place, fix)

    def _convert(self, name: str, value: Any, type: CType | None, copies: dict[tuple[int, Any], Any]) -> Any:
        while type and type.target:
            type = self.image.records.get(type.target.record, type.target)
        if isinstance(value, Mapping):
            members = {member.name: member.type for member in type.fields} if type else {}
            struct = {
                key: self._convert(f"{name}.{key}", v, members.get(key), copies) for key, v in value.items()
            }
            return copies.setdefault((id(value), type and type.fields), struct)
        if value is None:
            return None
        type = type if type and type.kind in ("int", "float") else None
        if type and type.kind == "float":
            with np.errstate(over="ignore"):
                converted = value.astype(f"f{type.size_bytes}", order="C")
            require_finite(name, converted)
        else:
            converted = self._integers(name, value, type)
        # One array given twice is an operation in place.
        return (
            copies.setdefault((id(value), converted.dtype.str), converted) if value.ndim else converted.item()
        )

    def _integers(self, name: str, value: Array, type: CType | None) -> Array:
        word = type and Format(type.bits or min(8 * type.size_bytes, 64), 0, type.signed)
        if format := self.format_of(name, type):
            counts = Overflows()
            raw = np.asarray(quantize(value, format, counts=counts, name=name), format.dtype)
            self.saturated |= {name: counts.results} if counts.results else {}
            return raw.astype(word.dtype if word else format.dtype, order="C")
        if value.dtype.kind == "f" and (not word or (value != np.rint(value)).any()):
            span = (float(value.min(initial=0)), float(value.max(initial=0)))
            fitting = Format.covering(*span, word.bits if word else 16)
            raise self.error(
                f"{name} holds real values, and {self.function} takes integers",
                f"Give its format: {name}={fitting}.",
            )
        if word and (wrong := np.asarray((value < word.min_raw) | (value > word.max_raw))).any():
            raise self.error(f"{first_place(name, value, wrong)}, which does not fit the parameter's type")
        return value.astype(word.dtype if word else value.dtype, order="C")

    def format_of(self, name: str, type: CType | None) -> Format | None:
        if name not in self.wanted or self.is_reference or (type and type.kind == "float"):
            return None
        bits = type.bits or 8 * type.size_bytes if type else None
        try:
            format = Format.parse(self.wanted[name], bits)
        except ArgumentError as error:
            raise ArgumentError(f"{name}: {error.cause}", fix=error.fix) from None
        if (
            type
            and bits
            and (format.bits + (type.signed > format.signed) > bits or format.signed > type.signed)
        ):
            raise self.error(
                f"{name} is {type.name} in {self.function}, which cannot hold {format}",
                "The sign bit counts as an integer bit, so Q1.15 has 16 bits; an unsigned format starts with UQ.",
            )
        self.formats[name] = format
        return format


def results(given: Mapping[str, Any], returned: Any) -> dict[str, Array]:
    """Everything that could be an output, after a call."""
    found = {name: value for name, value in leaves(given) if isinstance(value, np.ndarray) and value.ndim}
    if isinstance(returned, Mapping):
        return found | {name: np.asarray(value) for name, value in leaves({RETURN: returned})}
    return found if returned is None else found | {RETURN: np.asarray(returned)}


def written(before: Mapping[str, Array], after: Mapping[str, Array]) -> list[str]:
    """The arrays that a call changed, and its result."""
    return [name for name in after if name not in before or not np.array_equal(before[name], after[name])]


def snapshot(given: Mapping[str, Any]) -> dict[str, Array]:
    return {name: array.copy() for name, array in results(given, None).items()}


def reference_values(function: str, name: str, values: Array) -> Array:
    """An output of the float kernel, as float64."""
    if not values.size:
        raise ArgumentError(f"the output {name} is empty")
    if not (finite := np.isfinite(values)).all():
        raise ArgumentError(
            f"after {function}, {first_place(name, values, ~finite)}, which fixed point cannot hold"
        )
    return values.astype(np.float64)
