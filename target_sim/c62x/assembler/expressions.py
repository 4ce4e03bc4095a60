"""Assembly expressions (SPRU186N 3.9), parsed once to postfix order."""

import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from target_sim.c62x.objects import Expression
from target_sim.errors import BuildError

SYMBOL = r"[A-Za-z_.$][\w.$]*"
_TOKEN = re.compile(
    r"""\s*(?:(?P<real>(?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?|\d+e[-+]?\d+(?!\w))|(?P<number>\d\w*)"""
    rf"""|(?P<symbol>{SYMBOL})|'(?P<character>''|\\.|[^']?)'|(?P<operator><<|>>|[<>=!]=|<>|&&|\|\||\S))""",
    re.I | re.A,
)
_RADIXES = (
    (r"0x([\da-f]+)[ul]*", 16),
    (r"([\da-f]+)h", 16),
    (r"([01]+)b", 2),
    (r"0b([01]+)", 2),
    (r"([0-7]+)q", 8),
    (r"(0[0-7]*)[ul]*", 8),
    (r"(\d+)[ul]*", 10),
)
_MAX_DIGITS = 80
_LIMIT = 1 << 64


def _divide(left: float, right: float) -> float:
    """Integers divide towards zero, as in C."""
    if isinstance(left, float) or isinstance(right, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_FUNCTIONS_OF_ONE: dict[str, Callable[[Any], Any]] = {
    **{
        f"${name}": getattr(math, name)
        for name in ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")
    },
    **{
        f"${name}": getattr(math, name)
        for name in ("exp", "log", "log10", "sqrt", "fabs", "ceil", "floor", "trunc")
    },
    "$cvf": float,
    "$cvi": int,
    "$round": lambda value: int(value + math.copysign(0.5, value)),
}
_FUNCTIONS_OF_TWO: dict[str, Callable[[Any, Any], Any]] = {
    "$atan2": math.atan2,
    "$fmod": math.fmod,
    "$pow": math.pow,
    "$max": max,
    "$min": min,
}
"""From TI's later assemblers, for tables. Once its comma is read, such a function is an infix operator."""

_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **_FUNCTIONS_OF_TWO,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - _divide(left, right) * right,
    "+": operator.add,
    "-": operator.sub,
    "<<": lambda left, right: left << min(right, 64),
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&": operator.and_,
    "^": operator.xor,
    "|": operator.or_,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
}
_UNARY: dict[str, Callable[[Any], Any]] = {
    **_FUNCTIONS_OF_ONE,
    "(+)": lambda value: value,
    "(-)": operator.neg,
    "(~)": operator.invert,
    "(!)": operator.not_,
}
_SPELLINGS = {"=": "==", "<>": "!="}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def _ranks(*groups: str) -> dict[str, int]:
    groups = (" ".join(_FUNCTIONS_OF_TWO), *groups, " ".join(_UNARY))
    return {name: rank for rank, group in enumerate(groups) for name in group.split()}


_TI_RANKS = _ranks("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_GNU_RANKS = _ranks("||", "&&", " ".join(_COMPARISONS), "+ -", "| ^ &", "* / % << >>")


class Unresolved(Exception):
    """The value depends on a symbol that has none yet."""

    def __init__(self, name: str = "") -> None:
        self.name = name


def parse_integer(text: str) -> int:
    for pattern, radix in _RADIXES:
        if len(text) < _MAX_DIGITS and (digits := re.fullmatch(pattern, text, re.I)):
            return _checked(int(digits[1], radix))
    raise BuildError(f"'{text[:_MAX_DIGITS]}' is not a number")


def _checked(value: Any) -> Any:
    if isinstance(value, int | float) and not (-_LIMIT < value < _LIMIT or isinstance(value, float)):
        raise BuildError("a value does not fit in 64 bits")
    return value + 0 if isinstance(value, bool) else value


@lru_cache(maxsize=1 << 14)
def parse(text: str, gnu: bool = False) -> Expression:
    ranks = _GNU_RANKS if gnu else _TI_RANKS
    output: list[int | float | str] = []
    waiting: list[str] = []
    wants_value = True

    def unwind(rank: int) -> None:
        while waiting and ranks.get(waiting[-1], -1) >= rank:
            output.append(waiting.pop())
            if gnu and output[-1] in _COMPARISONS:
                output.append("(-)")  # GNU's truth is -1.

    for token in _TOKEN.finditer(text.rstrip()):
        kind = token.lastgroup or ""
        word = _SPELLINGS.get(token[kind], token[kind]) if kind == "operator" else token[kind]
        if wants_value and kind == "symbol" and word in _TI_RANKS:
            waiting.append(word if word in _FUNCTIONS_OF_ONE else f"{word},")
        elif wants_value and kind != "operator":
            output.append(_value(kind, word))
            wants_value = False
        elif wants_value and (word == "(" or f"({word})" in _UNARY):
            waiting.append(word if word == "(" else f"({word})")
        elif not wants_value and kind == "operator" and word in _BINARY:
            unwind(ranks[word])
            waiting.append(word)
            wants_value = True
        elif not wants_value and word == "," and (opened := _awaiting_comma(waiting)):
            unwind(0)
            waiting[-2:], wants_value = ["(", opened], True
        elif not wants_value and kind == "operator" and word == ")" and "(" in waiting:
            unwind(0)
            if waiting.pop() != "(" or "".join(waiting[-1:]).endswith(","):
                raise BuildError(f"a function in '{text}' takes two values")
        else:
            fix = (
                "Operands need commas between them, and a comment starts with ';'." if not wants_value else ""
            )
            raise BuildError(f"unexpected '{token[0].strip()}' in '{text}'", fix=fix)
    unwind(0)
    if wants_value or waiting:
        raise BuildError(
            f"the expression '{text}' is incomplete" if text.strip() else "an operand is missing"
        )
    return tuple(output)


def _awaiting_comma(waiting: list[str]) -> str:
    """The function of two whose bracket is the innermost open one, if its comma has not come yet."""
    bracket = next((index for index in reversed(range(len(waiting))) if waiting[index] == "("), 0)
    return waiting[bracket - 1][:-1] if bracket and waiting[bracket - 1].endswith(",") else ""


def _value(kind: str, word: str) -> int | float | str:
    if kind == "character":
        return ord({"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\0": "\0", "": "\0"}.get(word, word[-1:]))
    return parse_integer(word) if kind == "number" else float(word) if kind == "real" else word


def symbols(expression: Expression) -> list[str]:
    return [item for item in expression if isinstance(item, str) and item not in _TI_RANKS]


def evaluate(expression: Expression, lookup: Callable[[str], Any]) -> Any:
    """`lookup` gives a symbol's value, which may be any object that has the operators."""
    stack: list[Any] = []
    try:
        for item in expression:
            if not isinstance(item, str):
                stack.append(item)
            elif item in _BINARY:
                right = stack.pop()
                stack[-1] = _checked(_BINARY[item](stack[-1], right))
            elif item in _UNARY:
                stack[-1] = _checked(_UNARY[item](stack[-1]))
            else:
                stack.append(lookup(item))
    except ZeroDivisionError:
        raise BuildError("division by zero") from None
    except (ValueError, OverflowError):
        cause = "a shift count is negative" if item in ("<<", ">>") else f"a value is out of range for {item}"
        raise BuildError(cause) from None
    except TypeError:
        if any(isinstance(value, float) for value in (*expression, *stack)):
            raise BuildError("the operator needs integers") from None
        raise Unresolved(next(iter(symbols(expression)), "")) from None
    return stack[0]


def as_integer(value: float) -> int:
    """A real number loses its fraction, as in TI's assembler."""
    if isinstance(value, float) and not math.isfinite(value):
        raise BuildError("the value is not finite")
    return int(_checked(int(value)))
