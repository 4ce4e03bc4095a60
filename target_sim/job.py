"""A call described as data, the way the command line, budget files and sweeps state it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from target_sim.boards import BoardLike
from target_sim.errors import ArgumentError, suggest
from target_sim.files import PathName
from target_sim.inputs.values import array_from_list, parse_value
from target_sim.machine import MAX_CYCLES, Placement
from target_sim.memory.arrays import dtype_of, element_of
from target_sim.program import Program, build
from target_sim.run import Run
from target_sim.signature import CType

Arguments = Mapping[str, Any]
"""In call order. A string is read by `parse_value`; `s.n` is the field `n` of the struct `s`."""


@dataclass(frozen=True)
class Job:
    sources: Sequence[PathName]
    function: str
    board: BoardLike = "xu4-a15"
    args: Arguments = field(default_factory=dict)
    place: Placement = field(default_factory=dict)
    setup: Sequence[tuple[str, Arguments]] = ()
    """Calls that run first, untimed. A parameter that one leaves out gets the timed call's of that name."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """For `build`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The board's own keywords of `call`."""
    warm: bool = False
    max_cycles: int = MAX_CYCLES
    folder: Path = Path()
    """Where the files that `args` name are found."""

    def build(self) -> Program:
        return build(self.sources, self.board, **self.options)

    def values(self, program: Program) -> dict[str, Any]:
        """Fresh values for the timed call, in call order."""
        return self._values(program, self.function, self.args, {})

    def run(self, progress: Callable[[int], None] | None = None) -> tuple[Run, dict[str, Any]]:
        """The run, and the arguments as it left them."""
        program = self.build()
        values = self.values(program)
        return self.call(program, values, progress), values

    def call(self, program: Program, values: Arguments, progress: Callable[[int], None] | None = None) -> Run:
        names = list(values)
        # The user's names need not be the parameters', so places go by position.
        place: Placement = {
            names.index(key) if key in names else key: text for key, text in self.place.items()
        }
        common: dict[str, Any] = {"max_cycles": self.max_cycles, "progress": progress}
        call = program.call
        if self.setup:
            program, place = program.placed(place, self.function, names)
            call = program.boot().call
            known = dict(values)
            for function, args in self.setup:
                own = self._values(program, function, args, known)
                known = own | known
                shared = {key: text for key, text in self.place.items() if key in ("stack", "heap")}
                shared |= {i: self.place[name] for i, name in enumerate(own) if name in self.place}
                call(function, *own.values(), place=shared, names=list(own), **common)
            place = {key: text for key, text in place.items() if key not in known}
        return call(
            self.function,
            *values.values(),
            place=place,
            warm=self.warm,
            names=names,
            **common,
            **self.settings,
        )

    def _values(self, program: Program, function: str, args: Arguments, timed: Arguments) -> dict[str, Any]:
        signature = program.function(function)[1]
        parameters = {p.name: p.type for p in signature.parameters} if signature else {}
        nested = nest(args)
        if timed:
            nested = {name: None for name in parameters if name in timed} | nested
        names = _in_call_order(list(nested), list(parameters), function)
        types = dict(zip(names, parameters.values(), strict=False))

        def is_shared(name: str) -> bool:
            """The same name with the same text is one array, not two that are alike."""
            text = args.get(name)
            return name in timed and (
                name not in nest(args) or (isinstance(text, str) and text == self.args.get(name))
            )

        return {
            n: timed[n] if is_shared(n) else self._value(program, nested[n], n, types.get(n)) for n in names
        }

    def _value(self, program: Program, given: Any, name: str, type: CType | None) -> Any:
        held = type and (type.target if type.kind == "pointer" else type)
        if isinstance(given, Mapping):
            record = held and program.image.records.get(held.record, held)
            fields = {member.name: member.type for member in record.fields} if record else {}
            return {
                key: self._value(program, item, f"{name}.{key}", fields.get(key))
                for key, item in given.items()
            }
        dtype = dtype_of(element_of(held)) if held else None
        if isinstance(given, str):
            return given if held and held.kind == "function" else parse_value(given, name, self.folder, dtype)
        if isinstance(given, list) and type and type.kind == "pointer" and dtype is not None:
            return array_from_list(given, dtype, name)
        if isinstance(given, list):
            return [self._value(program, item, f"{name}[{i}]", held) for i, item in enumerate(given)]
        return copy.deepcopy(given)


def nest(args: Arguments) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in args.items():
        *outer, last = str(name).split(".")
        level = nested
        for key in outer:
            level = level.setdefault(key, {})
            if not isinstance(level, dict):
                raise ArgumentError(f"{key} is given both whole and by its fields")
        level[last] = value
    return nested


def _in_call_order(names: list[str], parameters: list[str], function: str) -> list[str]:
    """Names are only labels, unless they are the parameters' own: then their order cannot mislead."""
    if set(names) == set(parameters):
        return parameters
    for index, name in enumerate(names):
        if name in parameters and parameters.index(name) != index and len(names) == len(parameters):
            stranger = next(other for other in names if other not in parameters)
            cause = f"{function} has no parameter '{stranger}', and '{name}' is not in its own position"
            raise ArgumentError(cause, fix=suggest(stranger, parameters))
    return names
