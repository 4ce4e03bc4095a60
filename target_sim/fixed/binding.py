"""Real-valued arguments, given once, made fit for a float kernel or a fixed-point one."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from target_sim.errors import ArgumentError, suggest
from target_sim.fixed.arguments import RETURN, arrays, by_name, members, packed, paired, within
from target_sim.fixed.elementwise import quantize
from target_sim.fixed.formats import Format, FormatLike
from target_sim.fixed.operands import Array, first_place, require_finite
from target_sim.fixed.rounding import Overflows
from target_sim.image import Image
from target_sim.machine import Machine, Placement
from target_sim.run import Run
from target_sim.signature import CType

Setup = Sequence[tuple[str, Mapping[str, Any]]]
"""Calls that run first. A parameter that one leaves out gets the main call's argument of that name."""

NAME_OUTPUTS = "Name the outputs: arrays, members of structs, or globals that are not static."

_Copies = dict[tuple[int, Any], Any]
"""What each value became in each type, so that one given twice stays one."""


class Outcome(NamedTuple):
    """Every number and array of a call, by name."""

    run: Run | None
    before: dict[str, Array]
    after: dict[str, Array]

    def written(self) -> list[str]:
        """The result and the arrays that changed. Lone members count only without those: they are mostly state."""
        changed = [
            name
            for name, values in self.after.items()
            if within(name, RETURN)
            or not np.array_equal(values, self.before.get(name, np.zeros_like(values)))
        ]
        return [name for name in changed if self.after[name].ndim or within(name, RETURN)] or changed

    def select(self, outputs: Iterable[str]) -> list[str]:
        """A struct stands for its members."""
        found = ([name for name in self.after if within(name, outer)] or [outer] for outer in outputs)
        return list(dict.fromkeys(name for names in found for name in names))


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
    saturated: Counter[str] = field(default_factory=Counter)
    """Input values that did not fit their format."""

    def __post_init__(self) -> None:
        self.signature = self.image.signatures.get(self.function)
        self.types: dict[str, CType | None] = {RETURN: self.signature.result if self.signature else None}

    def call(
        self,
        machine: Machine,
        args: Mapping[str, Any],
        setup: Setup,
        outputs: Collection[str],
        max_cycles: int,
        place: Placement | None = None,
        ready: Callable[[], object] = object,
        **keywords: Any,
    ) -> Outcome:
        """Runs the set-up calls, `ready` and the kernel, on fresh copies. `args` and `outputs` may name globals."""
        copies: _Copies = {}
        given = self._arguments(args, copies)
        roots = dict.fromkeys([*args, *(name.partition(".")[0] for name in outputs)])
        symbols = {name: symbol for name in roots if name not in given and (symbol := self.symbol(name))}
        for name, symbol in symbols.items():
            self.types[name] = self.image.variables[symbol]
            if name in args:
                machine.write(symbol, self._convert(name, args[name], self.types[name], copies))
        for function, own in [(function, by_name(own)) for function, own in setup]:
            signature = machine.program.function(function)[1]
            shared = {
                p.name: args[p.name] for p in (signature.parameters if signature else ()) if p.name in args
            }
            values = Binding(self.image, function, self.wanted)._arguments(shared | own, copies)
            machine.call(function, *values.values(), max_cycles=max_cycles)

        def state() -> dict[str, Array]:
            return arrays(given | {name: machine.read(symbol) for name, symbol in symbols.items()})

        ready()
        before = state()
        keywords["place"] = {key: at for key, at in (place or {}).items() if key in given or key not in args}
        run = machine.call(
            self.function, *given.values(), max_cycles=max_cycles, names=list(given), **keywords
        )
        return Outcome(run, before, state() | arrays({RETURN: run.result}))

    def symbol(self, name: str) -> str | None:
        """The global that a name stands for. `a/b` is `a` for the float kernel and `b` for the other."""
        symbol = name.split("/")[0 if self.is_reference else -1]
        return symbol if symbol in self.image.variables else None

    def error(self, cause: str, fix: str = "") -> ArgumentError:
        place = (self.signature.file, self.signature.line) if self.signature else (None, None)
        return ArgumentError(cause, *place, fix)

    def parameters(self, args: Mapping[str, Any]) -> dict[str, CType | None]:
        """Which of `args` are passed: by name if it names all the parameters, and otherwise in the order given."""
        types: dict[str, CType | None] = dict.fromkeys(name for name in args if "/" not in name)
        if self.signature:
            named: dict[str, CType | None] = {p.name: p.type for p in self.signature.parameters}
            if not named.keys() <= types.keys() and len(named) != len(types):
                raise self.error(
                    f"{self.function} takes ({', '.join(named)}), but was given ({', '.join(args)})"
                )
            types = named if named.keys() <= args.keys() else dict(zip(types, named.values(), strict=True))
        return types

    def _arguments(self, args: Mapping[str, Any], copies: _Copies) -> dict[str, Any]:
        types = self.parameters(args)
        self.types |= types
        return {name: self._convert(name, args[name], type, copies) for name, type in types.items()}

    def _held(self, type: CType | None) -> CType | None:
        """The number or struct at the end of any pointers and arrays."""
        while type and type.target:
            type = self.image.records.get(type.target.record, type.target)
        return type

    def _members(self, type: CType | None) -> dict[str, CType]:
        held = self._held(type)
        return {member.name: member.type for member in held.fields} if held else {}

    def _number(self, type: CType | None) -> CType | None:
        """A plain array may stand for complex numbers, or for structs whose members share a type."""
        held = self._held(type)
        while held and held.fields:
            held = self._held(held.fields[0].type)
        if held and held.kind == "other" and "complex" in held.name.lower():
            return CType("float", held.name, held.size_bytes // 2)
        return held if held and held.kind in ("int", "float") else None

    def _convert(self, name: str, value: Any, type: CType | None, copies: _Copies) -> Any:
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, list):
            items = [self._convert(name, item, type, copies) for item in value]
            of_pointers = type and type.target and type.target.kind == "pointer"
            return items if of_pointers or not all(np.ndim(item) for item in items) else np.stack(items)
        if isinstance(value, Mapping):
            types = self._members(type)
            struct = {k: self._convert(f"{name}.{k}", v, types.get(k), copies) for k, v in value.items()}
            return copies.setdefault((id(value), tuple(types.values())), struct)
        if value.dtype.names:
            columns, order = self._convert(name, members(value), type, {}), self._members(type)
            if order and order.keys() != columns.keys():
                raise self.error(f"{name} has the fields ({', '.join(columns)}), not ({', '.join(order)})")
            converted = packed({key: np.asarray(columns[key]) for key in order or columns}, value.shape)
        elif (number := self._number(type)) and number.kind == "float":
            with np.errstate(over="ignore"):
                converted = paired(value).astype(f"f{number.size_bytes}", order="C")
            require_finite(name, converted)
        else:
            converted = self._integers(name, paired(value), number)
        if not converted.ndim:
            return converted.item()
        return copies.setdefault((id(value), converted.dtype), converted)

    def _integers(self, name: str, value: Array, type: CType | None) -> Array:
        word = type and Format(type.bits or min(8 * type.size_bytes, 64), 0, type.signed)
        if format := self._format(name, type):
            counts = Overflows()
            raw = np.asarray(quantize(value, format, counts=counts, name=name), format.dtype)
            self.saturated += Counter({name: counts.results})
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

    def output_format(self, name: str) -> Format | None:
        """After a call."""
        root, *path = name.split(".")
        type = self.types.get(root)
        for key in path:
            type = self._members(type).get(key)
        return self._format(name, self._number(type))

    def _format(self, name: str, type: CType | None) -> Format | None:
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

    def output(self, outcome: Outcome, name: str, function: str = "") -> Array:
        """As float64. `function` is the one that gave the outcome, if not this kernel."""
        function = function or self.function
        if name not in outcome.after:
            raise self.error(f"{function} has no output '{name}'", suggest(name, outcome.after))
        if not (values := outcome.after[name]).size:
            raise ArgumentError(f"the output {name} is empty")
        if not (finite := np.isfinite(values)).all():
            raise ArgumentError(
                f"after {function}, {first_place(name, values, ~finite)}, which fixed point cannot hold"
            )
        return values.astype(np.float64)
