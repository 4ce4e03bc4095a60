"""Substitution symbols, which `.asg` and macro parameters define, and their functions (SPRU186N 5.3)."""

import re
from collections import ChainMap
from collections.abc import Callable

from target_sim.c62x.assembler.expressions import SYMBOL
from target_sim.c62x.assembler.operands import parse_register
from target_sim.c62x.assembler.syntax import CHARACTER, MAX_LINE_CHARACTERS, STRINGS, split_operands, unquote
from target_sim.errors import BuildError

MAX_DEPTH = 32
"""Of macros, loops, included files and symbols that stand for symbols; TI's limit for macros."""
MAX_STEPS = 1_000_000
"""Bounds the time that expansion takes. A substitution is one step, and an expanded line four or more."""

_WORDS = {
    gnu: re.compile(rf"{string}|{CHARACTER}|(?<![\w.$])([A-Za-z_$][\w$]*'*)")
    for gnu, string in STRINGS.items()
}
_FORCED = re.compile(r":([A-Za-z_$][\w$]*)(?:\(([^:]{1,200})\))?:")
_FUNCTION = re.compile(
    r"\$(symlen|symcmp|firstch|lastch|isdefed|ismember|iscons|isname|isreg)\s*\(([^()]*)\)"
)
_CONSTANTS = (r"[01]+b", r"[0-7]+q", r"0x[\da-f]+|\d[\da-f]*h", CHARACTER, r"-?\d+")


class Substitutions:
    def __init__(self, constant: Callable[[str], int], is_defined: Callable[[str], bool]) -> None:
        self.values: ChainMap[str, str] = ChainMap()
        """The innermost macro's parameters come first, and the file's symbols last."""
        self._constant, self._is_defined = constant, is_defined
        self.gnu = False
        self._steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise BuildError(
                f"macros and loops expand past the limit of about {MAX_STEPS // 4:,} lines",
                fix="Look for a loop or macro that never ends.",
            )

    def assign(self, name: str, value: str) -> None:
        if not re.fullmatch(r"[A-Za-z_$.][\w$.]*'*", name):
            raise BuildError(f"'{name}' cannot be the name of a substitution symbol")
        scope = next((scope for scope in self.values.maps if name in scope), self.values.maps[-1])
        scope[name] = _bounded(value)

    def force(self, text: str) -> str:
        """Replace `:name:` and `:name(start, length):`, even inside words and strings."""

        def replace(match: re.Match[str]) -> str:
            if (value := self.values.get(match[1])) is None:
                return match[0]
            self.spend(1 + len(value) // 16)
            if not match[2]:
                return value
            start, length, *_ = (*(self._constant(self.expand(part)) for part in match[2].split(",")), 1)
            return value[start - 1 : start - 1 + length]

        return _bounded(_FORCED.sub(replace, text)) if ":" in text else text

    def expand(self, text: str, active: tuple[str, ...] = ()) -> str:
        """Replace whole words, until one comes round again."""

        def replace(match: re.Match[str]) -> str:
            name = match[1]
            if name in active or (value := self.values.get(name)) is None:
                return match[0]
            self.spend(1 + len(value) // 16)
            if len(active) == MAX_DEPTH:
                raise BuildError(f"substitution symbols nest more than {MAX_DEPTH} deep")
            return self.expand(value, (*active, name))

        if "$" in text and not active:
            text = _FUNCTION.sub(lambda call: str(int(self._call(call[1], call[2]))), text)
        return _bounded(_WORDS[self.gnu].sub(replace, text)) if any(self.values.maps) else text

    def _call(self, function: str, text: str) -> int:
        names = split_operands(text)
        wanted = 2 if function in ("symcmp", "firstch", "lastch", "ismember") else 1
        if len(names) != wanted:
            raise BuildError(f"${function} takes {wanted} argument{'s' * (wanted > 1)}")
        first, second = (self.values.get(name, unquote(name)) for name in (names[0], names[-1]))
        match function:
            case "symlen":
                return len(first)
            case "symcmp":
                return (first > second) - (first < second)
            case "firstch":
                return first.find(second.strip("'")) + 1
            case "lastch":
                return first.rfind(second.strip("'")) + 1
            case "isdefed":
                return first in self.values or self._is_defined(first) or names[0] in self.values.maps[-1]
            case "iscons":
                return next((n for n, form in enumerate(_CONSTANTS, 1) if re.fullmatch(form, first, re.I)), 0)
            case "isname":
                return bool(re.fullmatch(SYMBOL, first))
            case "isreg":
                return parse_register(self.expand(first, ("",))) is not None
        head, _, tail = second.partition(",")
        self.assign(names[0], head.strip())
        self.assign(names[1], tail.strip())
        return bool(second)


def _bounded(text: str) -> str:
    if len(text) > MAX_LINE_CHARACTERS:
        raise BuildError(f"substitution makes the line longer than {MAX_LINE_CHARACTERS:,} characters")
    return text
