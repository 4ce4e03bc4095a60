"""Writes one function of LLVM IR as text, folding constants as it goes."""

import ctypes
import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from target_sim.jit.subset import FIXED_FIELDS


class Word(NamedTuple):
    """A 64-bit value that is known only when the code runs."""

    name: str


class Flag(NamedTuple):
    """A truth value that is known only when the code runs."""

    name: str
    expected: bool | None = None


class Place(NamedTuple):
    """A record, an array or a number in memory."""

    base: str
    offset: int
    layout: Any
    fixed: bool = False


Number = int | Word | Flag
ROOT = "%s"
"""The pointer to the record that holds all others: every function's first argument."""

_FOLD: dict[str, Callable[[int, int], int]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul,
    "sdiv": operator.floordiv, "srem": operator.mod, "shl": operator.lshift, "ashr": operator.rshift,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor,
    "eq": operator.eq, "ne": operator.ne, "slt": operator.lt,
    "sle": operator.le, "sgt": operator.gt, "sge": operator.ge,
    "ult": lambda first, second: first % (1 << 64) < second % (1 << 64),
}  # fmt: skip
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "shl": 0, "ashr": 0, "or": 0, "xor": 0, "and": -1}


@cache
def _field(record: Any, name: str) -> tuple[int, Any, bool]:
    return getattr(record, name).offset, dict(record._fields_)[name], (record, name) in FIXED_FIELDS


class Builder:
    def __init__(self, known_at: int | None = None) -> None:
        """`known_at` is the address of a root record whose fixed fields are to be taken as constants."""
        self.lines = ["v0:"]
        """Of the block being written."""
        self._blocks = [self.lines]
        self.block: str | None = "v0"
        """None where control cannot reach."""
        self._known_at = known_at
        self._names = 0

    def text(self, prototype: str) -> str:
        body = "\n".join(line for lines in self._blocks for line in lines)
        return f"define {prototype} nounwind {{\n{body}\n}}"

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def emit(self, text: str) -> str:
        name = "%" + self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def begin(self, block: str) -> None:
        self.block, self.lines = block, [block + ":"]
        self._blocks.append(self.lines)

    def end(self, text: str) -> None:
        self.lines.append(text)
        self.block = None

    def branch(self, condition: Flag) -> tuple[str, str]:
        """Ends the block, and names those for true and for false."""
        taken, other = self.name(), self.name()
        weights = "" if condition.expected is None else f", !prof !{condition.expected:d}"
        self.end(f"br i1 {condition.name}, label %{taken}, label %{other}{weights}")
        return taken, other

    def word(self, value: Number) -> str:
        if isinstance(value, Flag):
            return self.emit(f"zext i1 {value.name} to i64")
        return value.name if isinstance(value, Word) else str(int(value))

    def flag(self, value: Number) -> Flag | int:
        if isinstance(value, Word):
            return Flag(self.emit(f"icmp ne i64 {value.name}, 0"))
        return value if isinstance(value, Flag) else int(bool(value))

    def expect(self, value: Number, expected: bool | None) -> Flag | int:
        flag = self.flag(value)
        return Flag(flag.name, expected) if isinstance(flag, Flag) else flag

    def arithmetic(self, operation: str, first: Number, second: Number) -> Number:
        if isinstance(first, int) and isinstance(second, int):
            return (_FOLD[operation](first, second) + (1 << 63)) % (1 << 64) - (1 << 63)
        if isinstance(first, int) and operation in ("add", "mul", "and", "or", "xor"):
            first, second = second, first
        if second == _NEUTRAL.get(operation):
            return first
        if second == 0 and operation in ("and", "mul"):
            return 0
        if isinstance(first, Flag) and operation in ("and", "or"):
            if isinstance(second, Flag):
                return Flag(self.emit(f"{operation} i1 {first.name}, {second.name}"))
            if second == 1:
                return first if operation == "and" else 1
        return Word(self.emit(f"{operation} i64 {self.word(first)}, {self.word(second)}"))

    def compare(self, relation: str, first: Number, second: Number) -> Flag | int:
        if isinstance(first, int) and isinstance(second, int):
            return int(_FOLD[relation](first, second))
        return Flag(self.emit(f"icmp {relation} i64 {self.word(first)}, {self.word(second)}"))

    def negate(self, value: Number) -> Flag | int:
        if isinstance(value, Flag):
            return Flag(self.emit(f"xor i1 {value.name}, true"))
        return self.compare("eq", value, 0)

    def select(self, condition: Number, first: Number, second: Number) -> Number:
        flag = self.flag(condition)
        if isinstance(flag, int) or first == second:
            return first if flag else second
        return Word(self.emit(f"select i1 {flag.name}, i64 {self.word(first)}, i64 {self.word(second)}"))

    def intrinsic(self, name: str, values: Sequence[Number], more: str = "") -> Word:
        arguments = ", ".join(f"i64 {self.word(value)}" for value in values)
        return Word(self.emit(f"call i64 @llvm.{name}.i64({arguments}{more})"))

    def field(self, place: Place, name: str) -> Place:
        offset, layout, fixed = _field(place.layout, name)
        return Place(place.base, place.offset + offset, layout, fixed)

    def element(self, place: Place, index: Number) -> Place:
        layout = place.layout._type_
        distance = self.arithmetic("mul", index, ctypes.sizeof(layout))
        if isinstance(distance, int):
            return Place(place.base, place.offset + distance, layout, place.fixed)
        base = self.emit(f"getelementptr i8, ptr {place.base}, i64 {self.word(distance)}")
        return Place(base, place.offset, layout)

    def pointer(self, place: Place) -> str:
        return self.emit(f"getelementptr i8, ptr {place.base}, i64 {place.offset}")

    def load(self, place: Place) -> Number:
        if place.fixed and place.base == ROOT and self._known_at is not None:
            return ctypes.c_int64.from_address(self._known_at + place.offset).value
        return Word(self.emit(f"load i64, ptr {self.pointer(place)}"))

    def store(self, place: Place, value: Number) -> None:
        self.lines.append(f"store i64 {self.word(value)}, ptr {self.pointer(place)}")

    def increase(self, place: Place, amount: Number) -> None:
        if amount != 0:
            self.store(place, self.arithmetic("add", self.load(place), amount))

    def operand(self, value: Number | Place) -> str:
        """With its type, as an argument is written."""
        return f"ptr {self.pointer(value)}" if isinstance(value, Place) else f"i64 {self.word(value)}"
