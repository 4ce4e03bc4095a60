"""Makes floating nodes, folding constants and simplifying as it goes."""

import operator
from collections.abc import Callable
from itertools import permutations
from typing import Any

from target_sim.c62x.compiler.nodes import MOST, Node, Value, parts, range_of, split_offset, within
from target_sim.c62x.compiler.ranges import bounds, of_bits
from target_sim.c62x.isa import sext, zext
from target_sim.image import Location

_FOLDS: dict[str, Callable[[int, int], int]] = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    "SHL": lambda a, b: a << (b & 63),
    "SHR": lambda a, b: a >> (b & 63),
    "SHRU": lambda a, b: zext(a, 32) >> (b & 63),
    "MINU": lambda a, b: min(zext(a, 32), zext(b, 32)),
    "MAXU": lambda a, b: max(zext(a, 32), zext(b, 32)),
}
_COMMUTATIVE = {"ADD", "MUL", "AND", "OR", "XOR", "CMPEQ", "MIN", "MAX", "MINU", "MAXU"}


def is_flag(value: Value) -> bool:
    return within(value, 0, 1)


def test(value: Value) -> tuple[Value, bool]:
    """The register that a predicate on `value` needs to look at, and whether the sense is reversed."""
    negated = False
    while True:
        match parts(value, "CMPEQ"), parts(value, "XOR"):
            case (inner, 0), _:
                value, negated = inner, not negated
            case _, (inner, 1) if is_flag(inner):
                value, negated = inner, not negated
            case _:
                return value, negated


class Algebra:
    def __init__(self) -> None:
        self.location: Location | None = None
        """Given to new nodes."""
        self.nodes: dict[tuple[Any, ...], Node] = {}

    def __call__(self, op: str, *args: Value, info: Any = None) -> Value:
        args = tuple(sext(arg, 32) if isinstance(arg, int) else arg for arg in args)
        if op in _FOLDS and isinstance(args[0], int) and isinstance(args[1], int):
            return sext(_FOLDS[op](args[0], args[1]), 32)
        if op in _COMMUTATIVE:
            a, b = args
            if isinstance(a, int) or (isinstance(b, Node) and b.number < a.number):
                args = b, a
        if rule := _RULES.get(op):
            simpler = rule(self, *args) if info is None else rule(self, *args, info)
            if simpler is not None:
                return simpler
        return self.exactly(op, *args, info=info)

    def exactly(self, op: str, *args: Value, info: Any = None) -> Value:
        """The node as given, with no rewriting."""
        key = op, args, info
        if (node := self.nodes.get(key)) is None:
            node = self.nodes[key] = Node(op, args, info, self.location)
            node.range = bounds(op, info, [range_of(arg) for arg in args])
        return node.range[0] if node.range[0] == node.range[1] else node

    def field(self, value: Value, lowest: int, width: int, signed: bool = False) -> Value:
        return self("FIELD", value, info=(lowest, width, signed))

    def invert(self, flag: Value) -> Value:
        return self("XOR", flag, 1)

    def nonzero(self, value: Value) -> Value:
        return value if is_flag(value) else self.invert(self("CMPEQ", value, 0))

    def results(self, node: Value) -> tuple[Value, Value]:
        return self("RESULT", node, info=0), self("RESULT", node, info=1)

    def total(self, op: str, values: list[Value]) -> Value:
        """Combine values in a balanced tree."""
        while len(values) > 1:
            pairs = zip(values[::2], values[1::2], strict=False)
            values = [self(op, a, b) for a, b in pairs] + values[len(values) & ~1 :]
        return values[0] if values else 0


def low_bits(value: Value, width: int) -> Value:
    """Something no dearer with the same low bits."""
    while isinstance(value, Node) and value.op == "FIELD" and value.info[0] == 0 and value.info[1] >= width:
        value = value.args[0]
    return value


def _add(make: Algebra, a: Node, b: Value) -> Value | None:
    if isinstance(b, int):
        base, offset = split_offset(a)
        if offset:
            return make("ADD", base, offset + b)
        match parts(a, "SUB"):
            case (int(first), second):
                return make("SUB", first + b, second)
        return a if b == 0 else None
    for x, y in ((a, b), (b, a)):
        match parts(y, "SUB"):
            case (0, second):
                return make("SUB", x, second)
            case (first, second) if second is x:
                return first
    return None


def _sub(make: Algebra, a: Value, b: Value) -> Value | None:
    if isinstance(b, int):
        return make("ADD", a, -b)
    (first, offset), (second, other) = split_offset(a), split_offset(b)
    if first is second:
        return offset - other
    if b in parts(a, "ADD"):
        x, y = parts(a, "ADD")
        return y if x is b else x
    return None


def _mul(make: Algebra, a: Node, b: Value) -> Value | None:
    if not isinstance(b, int):
        return make("SELECT", a, b, 0) if is_flag(a) else make("SELECT", b, a, 0) if is_flag(b) else None
    if b in (0, -1):
        return b and make("SUB", 0, a)
    return make("SHL", a, zext(b, 32).bit_length() - 1) if zext(b, 32).bit_count() == 1 else None


def _opposite(a: Value, b: Value) -> bool:
    return is_flag(a) and is_flag(b) and (parts(a, "XOR") == (b, 1) or parts(b, "XOR") == (a, 1))


def _and(make: Algebra, a: Node, b: Value) -> Value | None:
    if a is b or b == -1:
        return a
    if b == 0 or _opposite(a, b):
        return 0
    return make.field(a, 0, b.bit_length()) if isinstance(b, int) and b > 0 and not b & b + 1 else None


def _or(make: Algebra, a: Node, b: Value) -> Value | None:
    if a is b or b == 0:
        return a
    if b == -1 or (b == 1 and is_flag(a)):
        return b
    return 1 if _opposite(a, b) else None


def _xor(make: Algebra, a: Node, b: Value) -> Value | None:
    match parts(a, "XOR"), b:
        case (inner, int(first)), int(second):
            return make("XOR", inner, first ^ second)
    return 0 if a is b else a if b == 0 else None


def _shl(make: Algebra, a: Value, b: Value) -> Value | None:
    if not isinstance(b, int):
        return 0 if a == 0 else None
    if b == 0 or b & 32:
        return 0 if b else a
    match parts(a, "SHL"):
        case (inner, int(first)):
            return make("SHL", inner, min(32, first + (b & 31)))
    return None if 0 < b < 32 else make("SHL", a, b & 31)


def _shr(make: Algebra, a: Value, b: Value) -> Value | None:
    if isinstance(b, int):
        return make.field(a, min(b & 63, 31), 32 - min(b & 63, 31), True)
    return 0 if a == 0 else None


def _shru(make: Algebra, a: Value, b: Value) -> Value | None:
    if isinstance(b, int):
        return 0 if b & 32 else make.field(a, b & 31, 32 - (b & 31))
    return 0 if a == 0 else None


def _field(make: Algebra, a: Value, info: tuple[int, int, bool]) -> Value | None:
    lowest, width, signed = info
    if isinstance(a, int):
        return sext((sext if signed else zext)(a >> lowest, width), 32)
    if lowest == 0 and within(a, *of_bits(width, signed)):
        return a
    if a.op == "FIELD":
        start, size, extended = a.info
        if lowest + width <= size:
            return make.field(a.args[0], start + lowest, width, signed)
        if not extended and lowest < size:
            return make.field(a.args[0], start + lowest, size - lowest)
        if extended and signed:
            lowest = min(lowest, size - 1)
            return make.field(a.args[0], start + lowest, size - lowest, True)
    match parts(a, "SHL"):
        case (inner, int(shift)) if shift <= lowest:
            return make.field(inner, lowest - shift, width, signed)
    base, offset = split_offset(a)
    match parts(base, "SHL"):
        case (inner, int(shift)) if shift == lowest and not offset % (1 << shift):
            return make.field(make("ADD", inner, offset >> shift), 0, width, signed)
    return None


def _cmpeq(make: Algebra, a: Value, b: Value) -> Value | None:
    if isinstance(a, Node) and is_flag(a) and b in (0, 1):
        return a if b else make.invert(a)
    return 1 if a is b else None


def _cmpltu(make: Algebra, a: Value, b: Value) -> Value | None:
    return 0 if a is b else make("CMPEQ", a, 0) if b == 1 else make.nonzero(b) if a == 0 else None


def _extreme(op: str) -> Callable[[Algebra, Value, Value], Value | None]:
    def rule(make: Algebra, a: Value, b: Value) -> Value | None:
        if op.endswith("U"):
            return make(op[:3], a, b) if within(a, 0, MOST) and within(b, 0, MOST) else None
        for small, large in ((a, b), (b, a)):
            if small is large or range_of(small)[1] <= range_of(large)[0]:
                return small if op == "MIN" else large
        return None

    return rule


def _select(make: Algebra, condition: Value, a: Value, b: Value) -> Value | None:
    inner, negated = test(condition)
    if inner is not condition:
        return make("SELECT", inner, *((b, a) if negated else (a, b)))
    if isinstance(condition, int) or a == b:
        return a if condition else b
    if parts(a, "SELECT")[:1] == (condition,):
        return make("SELECT", condition, parts(a, "SELECT")[1], b)
    if parts(b, "SELECT")[:1] == (condition,):
        return make("SELECT", condition, a, parts(b, "SELECT")[2])
    if is_flag(a) and is_flag(b) and (isinstance(a, int) or isinstance(b, int)):
        flag = make.nonzero(condition)
        if isinstance(b, int):
            return make("OR", make.invert(flag), a) if b else make("AND", flag, a)
        return make("OR", flag, b) if a else make("AND", make.invert(flag), b)
    for op, signed in (("CMPLT", ""), ("CMPLTU", "U")):
        if parts(condition, op) in ((a, b), (b, a)):
            return make(("MIN" if condition.args == (a, b) else "MAX") + signed, a, b)
        sides = parts(condition, op)
        differences = sides and (parts(b, "SUB"), parts(a, "SUB")) in permutations((sides, sides[::-1]))
        # The distance between two values that are too small for either difference to overflow.
        if differences and all(within(side, 0 if op == "CMPLTU" else -(1 << 29), 1 << 29) for side in sides):
            distance = make("ABS", make("SUB", *sides))
            return distance if parts(b, "SUB") == sides else make("SUB", 0, distance)
    return None


def _funnel(make: Algebra, low: Value, high: Value, shift: int) -> Value | None:
    if isinstance(low, int) or isinstance(high, int):
        return make("OR", make("SHRU", low, shift), make("SHL", high, 32 - shift))
    return make("SHR", low, shift) if high is make("SHR", low, 31) else None


def _result(make: Algebra, whole: Node, index: int) -> Value | None:
    if whole.op == "PRODUCT":
        (a, b), (signed_a, signed_b) = whole.args, whole.info
        x, y = range_of(a), range_of(b)
        if isinstance(a, int) and isinstance(b, int):
            return sext((a if signed_a else zext(a, 32)) * (b if signed_b else zext(b, 32)) >> 32 * index, 32)
        if 0 in (a, b):
            return 0
        exact = (signed_a or x[0] >= 0) and (signed_b or y[0] >= 0)
        products = [i * j for i in x for j in y]
        if exact and max(map(abs, products)) <= MOST:
            return make("SHR", make("MUL", a, b), 31 * index)
        if exact and min(products) >= 0 and max(products) >> 32 == 0:
            return 0 if index else make("MUL", a, b)
    elif whole.op in ("SUM", "DIFFERENCE"):
        a, a_high, b, b_high = whole.args
        op = "ADD" if whole.op == "SUM" else "SUB"
        if b == 0 or (a == 0 and op == "ADD"):
            return make(op, a_high, b_high) if index else make(op, a, b)
        if isinstance(a, int) and isinstance(b, int):
            low = _FOLDS[op](zext(a, 32), zext(b, 32))
            return make("ADD", make(op, a_high, b_high), low >> 32) if index else sext(low, 32)
    return None


_RULES: dict[str, Callable[..., Value | None]] = {
    "ADD": _add,
    "SUB": _sub,
    "MUL": _mul,
    "AND": _and,
    "OR": _or,
    "XOR": _xor,
    "SHL": _shl,
    "SHR": _shr,
    "SHRU": _shru,
    "FIELD": _field,
    "CMPEQ": _cmpeq,
    "CMPLT": lambda make, a, b: 0 if a is b else None,
    "CMPLTU": _cmpltu,
    "SELECT": _select,
    "FUNNEL": _funnel,
    "RESULT": _result,
    **{op: _extreme(op) for op in ("MIN", "MAX", "MINU", "MAXU")},
}
