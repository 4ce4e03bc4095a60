"""Integers of 32, 64 and 128 bits for Numba, which on its own widens all arithmetic to 64.

A loop written with these functions is compiled once for each width, so short words fill the vector
registers and long ones stay exact. Uncompiled, the same loop runs on Python's integers, which have no limit.
Numba does not notice changes to this file in its cache of `loops`: touch that file too.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, overload, register_jitable, register_model

from target_sim.fixed.rounding import Plan


class Lane(types.Type):
    """A signed integer that wraps. An ordinary integer beside it in an operation takes its width."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"Lane{bits}")


@register_model(Lane)
class _LaneModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lane: Lane) -> None:
        super().__init__(manager, lane, ir.IntType(lane.bits))


def _resize(builder: Any, value: Any, kind: Any, bits: int) -> Any:
    if value.type.width > bits:
        return builder.trunc(value, ir.IntType(bits))
    signed = isinstance(kind, Lane) or getattr(kind, "signed", False)
    return (builder.sext if signed else builder.zext)(value, ir.IntType(bits))


def _define(function: Any, instruction: str) -> None:
    compares = not instruction[0].isalpha()

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            if isinstance(args[0], Lane):
                return signature(types.boolean if compares else args[0], *map(types.unliteral, args))
            return None

    @lower_builtin(function, Lane, types.Any)
    def lower(context: Any, builder: Any, call: Any, args: Any) -> Any:
        other = _resize(builder, args[1], call.args[1], call.args[0].bits)
        if compares:
            return builder.icmp_signed(instruction, args[0], other)
        return getattr(builder, instruction)(args[0], other)


for _name, _instruction in {
    **{"add": "add", "sub": "sub", "mul": "mul", "and_": "and_", "xor": "xor", "lshift": "shl"},
    **{"rshift": "ashr", "lt": "<", "gt": ">", "ne": "!=", "ge": ">="},
}.items():
    _define(getattr(operator, _name), _instruction)


@intrinsic
def _cast(typing: Any, value: Any, like: Any) -> Any:
    """Between lanes, integers and floats. Floats convert only to and from 64 bits or fewer."""

    def generate(context: Any, builder: Any, call: Any, args: Any) -> Any:
        wanted = context.get_value_type(call.return_type)
        if isinstance(call.args[0], types.Float):
            return builder.fptosi(args[0], wanted)
        return _resize(builder, args[0], call.args[0], wanted.width)

    return types.unliteral(like)(types.unliteral(value), like), generate


@intrinsic
def _load(typing: Any, plan: Any) -> Any:
    lane = Lane(plan.dtype.bitwidth * plan.ndim)
    result = types.NamedUniTuple(lane, len(Plan._fields), Plan)

    def generate(context: Any, builder: Any, call: Any, args: Any) -> Any:
        data = context.make_array(plan)(context, builder, args[0]).data
        data = builder.bitcast(data, ir.IntType(lane.bits).as_pointer())
        places = (builder.gep(data, [ir.IntType(32)(index)]) for index in range(result.count))
        return context.make_tuple(builder, result, [builder.load(place, align=4) for place in places])

    return result(plan), generate


@intrinsic
def _quotient(typing: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda context, builder, call, args: builder.udiv(*args)


def constants(plan: Any) -> Any:
    """A `Plan` of lanes, from an array of int32, of int64, or of pairs of uint64."""
    return plan


def widen(value: Any, like: Any) -> Any:
    """An integer, or a float that is whole, as a lane of the same width as `like`."""
    return int(value)


def word(lane: Any) -> Any:
    """The lane's lowest 64 bits, to be stored in an array."""
    return lane


def quotient(a: Any, b: Any) -> Any:
    """Of two lanes that are not negative, rounded down."""
    return a // b


overload(constants)(lambda plan: lambda plan: _load(plan))
overload(word)(lambda lane: lambda lane: _cast(lane, 0))


@overload(widen, strict=False)
def _widen(value: Any, like: Any) -> Any:
    if isinstance(value, types.Float) and like.bits == 128:
        return lambda value, like: _from_float(value, like)
    return lambda value, like: _cast(value, like)


@overload(quotient, strict=False)
def _choose_quotient(a: Any, b: Any) -> Any:
    return (lambda a, b: _long_quotient(a, b)) if a.bits == 128 else (lambda a, b: _quotient(a, b))


# LLVM leaves the three operations below, at 128 bits, to a library that the process may not have.


@register_jitable
def _from_float(value: float, like: Any) -> Any:
    if abs(value) < 2.0**62:
        return _cast(int(value), like)
    mantissa, exponent = math.frexp(value)
    return _cast(int(mantissa * 2.0**53), like) << (exponent - 53)


@register_jitable
def _to_float(lane: Any) -> float:
    return word(lane >> 64) * 2.0**64 + word((lane >> 32) & 0xFFFFFFFF) * 2.0**32 + word(lane & 0xFFFFFFFF)


@register_jitable
def _long_quotient(a: Any, b: Any) -> Any:
    """Each round takes away a multiple of `b` that floats estimate, a little low, to 48 bits."""
    if a >> 63 < 1 and b >> 63 < 1:
        return _cast(word(a) // word(b), a)
    total, inverse = a & 0, (1 - 2.0**-48) / _to_float(b)
    while a >= b:
        part = _from_float(max(_to_float(a) * inverse, 1.0), a)
        total, a = total + part, a - part * b
    return total
