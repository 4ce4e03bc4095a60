"""Compiles the timing model. It adds narrow fields, views and record results to `target_sim.jit`."""

import ast
import ctypes
from collections.abc import Callable, Sequence
from typing import Any

from target_sim.arm.model import hooks
from target_sim.arm.model.views import External, View
from target_sim.jit.builder import Builder, Number, Place, Word
from target_sim.jit.lowering import Lowering, symbol
from target_sim.jit.subset import INLINED

_NARROW = {
    ctypes.c_int8: ("i8", "sext"),
    ctypes.c_uint8: ("i8", "zext"),
    ctypes.c_uint16: ("i16", "zext"),
    ctypes.c_int32: ("i32", "sext"),
    ctypes.c_uint32: ("i32", "zext"),
}


def model_ir() -> list[str]:
    """The definitions of `hooks.EXPORTS` and all that they call."""
    module = _Module()
    for function in hooks.EXPORTS:
        module.define(function, [None] * function.__code__.co_argcount)
    return list(module.parts)


class _Module:
    def __init__(self) -> None:
        self.parts = dict.fromkeys(f"declare i64 @llvm.{name}.i64(i64, i64)" for name in ("smax", "smin"))
        self._results: dict[Callable[..., Any], Any] = {}

    def define(self, function: Callable[..., Any], layouts: Sequence[Any]) -> Any:
        """Gives the layout of the function's result. That of a number is None."""
        if function not in self._results:
            lowering = _Lowering(self)
            arguments = [
                Place(f"%a{n}", 0, each) if each else Word(f"%a{n}") for n, each in enumerate(layouts)
            ]
            result = lowering.expand(function, arguments)
            self._results[function] = layout = _layout(result)
            lowering.builder.end(f"ret {lowering.builder.operand(result)}")
            # The model reaches a record that it passes to a function only through that parameter.
            parameters = ", ".join(
                f"{'ptr noalias' if each else 'i64'} %a{n}" for n, each in enumerate(layouts)
            )
            linkage = "" if function in hooks.EXPORTS else "internal "
            prototype = f"{linkage}{'ptr' if layout else 'i64'} @{symbol(function)}({parameters})"
            self.parts[lowering.builder.text(prototype)] = None
        return self._results[function]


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


class _Lowering(Lowering):
    def __init__(self, module: _Module) -> None:
        b = _Builder()
        replacements = {
            max: lambda x, y: b.intrinsic("smax", [x, y]),
            min: lambda x, y: b.intrinsic("smin", [x, y]),
            abs: lambda x: b.intrinsic("smax", [x, b.arithmetic("sub", 0, x)]),
        }
        super().__init__(b, replacements)
        self._module = module

    def call(self, function: Any, arguments: Sequence[Any]) -> Any:
        b = self.builder
        if function in self._replacements or function in INLINED:
            return super().call(function, arguments)
        if isinstance(function, View):
            table = Place(b.emit(f"inttoptr i64 {b.word(arguments[0])} to ptr"), 0, function.layout * 0)
            return b.element(table, arguments[1] if arguments[1:] else 0)
        operands = ", ".join(map(b.operand, arguments))
        if isinstance(function, External):
            self._module.parts[f"declare i64 @{function.name}({', '.join(['i64'] * len(arguments))})"] = None
            return Word(b.emit(f"call i64 @{function.name}({operands})"))
        layout = self._module.define(function, [_layout(each) for each in arguments])
        result = b.emit(f"call {'ptr' if layout else 'i64'} @{symbol(function)}({operands})")
        return Place(result, 0, layout) if layout else Word(result)

    def _load(self, node: ast.Attribute | ast.Subscript) -> Any:
        value = super()._load(node)
        return self.builder.load(value) if _layout(value) in _NARROW else value
