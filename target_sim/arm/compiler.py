"""Compiles the timing model whole, and its pipeline once more for each hot block.

It adds narrow fields, views and record results to `target_sim.jit`. In a block's translation the figures of the
board and of the block's instructions are constants, so that most of the pipeline's decisions fold away.
"""

import ast
import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from target_sim.arm.model import hooks, pipeline
from target_sim.arm.model.views import External, View, block_at, call_at, core_at, micro_at, possibly
from target_sim.arm.records import MICRO
from target_sim.jit.builder import Builder, Number, Place, Word
from target_sim.jit.lowering import Lowering, symbol
from target_sim.jit.subset import INLINED

TRANSLATION = "block"

_INTRINSICS = [f"declare i64 @llvm.{name}.i64(i64, i64)" for name in ("smax", "smin")]
_CONSTANT_FIELDS = {
    core_at.layout: {"width", "window", "load_queue", "queue_sizes", "forward_cycles", "taken_cycles"}
    | {"drain_ticks", "store_buffer_ticks", "mispredict_cycles", "counter_mask", "history_mask"},
    block_at.layout: {"first", "last", "words", "address", "end", "flow", "conditional", "backward"}
    | {"buffered", "branch_address"},
    micro_at.layout: set(MICRO.names or ()) - {"cycles", "span", "stray", "stalls"},
}
"""They never change once a block has been learnt."""
_NARROW = {
    ctypes.c_int8: ("i8", "sext"),
    ctypes.c_uint8: ("i8", "zext"),
    ctypes.c_uint16: ("i16", "zext"),
    ctypes.c_int32: ("i32", "sext"),
    ctypes.c_uint32: ("i32", "zext"),
}


def model_ir() -> tuple[list[str], list[str]]:
    """The IR of `hooks.EXPORTS` and all that they call, and the names that it defines."""
    model = _model()
    return [*_INTRINSICS, *model.parts], [symbol(function) for function in model.results]


def block_ir(in_order: bool, core: int, block: int, micros: int) -> tuple[list[str], list[str]]:
    """The IR of a block's translation, given the addresses of its records, and the names that it calls."""
    builder = _Specialiser({"%core": core, "%block": block}, micros)
    lowering = _Lowering(builder, _model())
    arguments = [Place("%core", 0, core_at.layout), Place("%block", 0, block_at.layout), Word("%entry")]
    lowering.expand(pipeline.in_order if in_order else pipeline.out_of_order, arguments)
    builder.end("ret i64 0")
    text = builder.text(f"i64 @{TRANSLATION}(ptr noalias %core, ptr %block, i64 %entry)")
    declarations = [f"declare {_model().prototypes[function]}" for function in lowering.called]
    return [*_INTRINSICS, *declarations, text], [symbol(function) for function in lowering.called]


class _Model:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.prototypes: dict[Callable[..., Any], str] = {}
        self.results: dict[Callable[..., Any], Any] = {}
        """The layout of each function's result. That of a number is None."""

    def define(self, function: Callable[..., Any], layouts: Sequence[Any]) -> None:
        if function in self.results:
            return
        lowering = _Lowering(_Builder(), self)
        arguments = [Place(f"%a{n}", 0, each) if each else Word(f"%a{n}") for n, each in enumerate(layouts)]
        result = lowering.expand(function, arguments)
        lowering.builder.end(f"ret {lowering.builder.operand(result)}")
        # The model reaches a record that it passes to a function only through that parameter.
        parameters = ", ".join(f"{'ptr noalias' if each else 'i64'} %a{n}" for n, each in enumerate(layouts))
        self.results[function] = layout = _layout(result)
        self.prototypes[function] = f"{'ptr' if layout else 'i64'} @{symbol(function)}({parameters})"
        self.parts.append(lowering.builder.text(self.prototypes[function]))


@cache
def _model() -> _Model:
    model = _Model()
    for function in hooks.EXPORTS:
        model.define(function, [None] * function.__code__.co_argcount)
    return model


def _layout(value: Any) -> Any:
    return value.layout if isinstance(value, Place) else None


class _Builder(Builder):
    def load(self, place: Place) -> Number:
        if place.layout not in _NARROW:
            return super().load(place)
        kind, extend = _NARROW[place.layout]
        value = self.emit(f"load {kind}, ptr {self.pointer(place)}")
        return Word(self.emit(f"{extend} {kind} {value} to i64"))

    def store(self, place: Place, value: Number) -> None:
        if place.layout in _NARROW:
            kind, _ = _NARROW[place.layout]
            cut = self.emit(f"trunc i64 {self.word(value)} to {kind}")
            self.lines.append(f"store {kind} {cut}, ptr {self.pointer(place)}")
        else:
            super().store(place, value)

    def table(self, address: Number, layout: Any) -> Place:
        return Place(self.emit(f"inttoptr i64 {self.word(address)} to ptr"), 0, layout * 0)

    def extreme(self, pick: Callable[[int, int], int], first: Number, second: Number) -> Number:
        """`min` or `max` without a branch, which the host would often mispredict."""
        if isinstance(first, int) and isinstance(second, int):
            return pick(first, second)
        return self.intrinsic(f"s{pick.__name__}", [first, second])


class _Specialiser(_Builder):
    """Reads constant fields now. `known` gives the host address that each of some pointers has now."""

    def __init__(self, known: dict[str, int], micros: int) -> None:
        super().__init__()
        self._known, self._micros = known, micros

    def table(self, address: Number, layout: Any) -> Place:
        place = super().table(address, layout)
        if layout is micro_at.layout:
            self._known[place.base] = self._micros
        return place

    def field(self, place: Place, name: str) -> Place:
        return super().field(place, name)._replace(fixed=name in _CONSTANT_FIELDS.get(place.layout, ()))

    def load(self, place: Place) -> Number:
        if place.fixed and place.base in self._known:
            return int(place.layout.from_address(self._known[place.base] + place.offset).value)
        return super().load(place)


class _Lowering(Lowering):
    builder: _Builder

    def __init__(self, b: _Builder, model: _Model) -> None:
        replacements: dict[Any, Callable[..., Any]] = {
            max: lambda x, y: b.extreme(max, x, y),
            min: lambda x, y: b.extreme(min, x, y),
            abs: lambda x: b.extreme(max, x, b.arithmetic("sub", 0, x)),
            possibly: lambda condition: int(condition != 0),
            call_at: self._call_at,
        }
        super().__init__(b, replacements)
        self._model = model

    def call(self, function: Any, arguments: Sequence[Any]) -> Any:
        b, model = self.builder, self._model
        if function in self._replacements or function in INLINED:
            return super().call(function, arguments)
        if isinstance(function, View):
            return b.element(b.table(arguments[0], function.layout), arguments[1] if arguments[1:] else 0)
        operands = ", ".join(map(b.operand, arguments))
        if isinstance(function, External):
            declaration = f"declare i64 @{function.name}({', '.join(['i64'] * len(arguments))})"
            model.parts += [declaration] * (declaration not in model.parts)
            return Word(b.emit(f"call i64 @{function.name}({operands})"))
        model.define(function, [_layout(each) for each in arguments])
        self.called[function], layout = None, model.results[function]
        result = b.emit(f"call {'ptr' if layout else 'i64'} @{symbol(function)}({operands})")
        return Place(result, 0, layout) if layout else Word(result)

    def _call_at(self, code: Number, *arguments: Any) -> Word:
        callee = self._host_pointer(code).removeprefix("ptr ")
        return Word(
            self.builder.emit(f"call i64 {callee}({', '.join(map(self.builder.operand, arguments))})")
        )

    def _load(self, node: ast.Attribute | ast.Subscript) -> Any:
        value = super()._load(node)
        return self.builder.load(value) if _layout(value) in _NARROW else value

    def _for(self, node: ast.For) -> None:
        """A loop with constant bounds is unrolled. It must not use `break` or `continue`."""
        assert isinstance(node.target, ast.Name) and isinstance(node.iter, ast.Call)
        bounds = [self._value(each) for each in node.iter.args]
        if all(isinstance(bound, int) for bound in bounds):
            for index in range(*bounds):
                self._variables[node.target.id] = index
                self._block(node.body)
        else:
            super()._for(node)

    def _while(self, node: ast.While) -> None:
        """A loop that is known not to start is left out. Its test must change nothing."""
        if self._value(node.test) != 0:
            super()._while(node)
