"""MUST_ITERATE and UNROLL, on their way through Clang."""

from typing import NamedTuple

from target_sim.toolchain.dialect.tokens import Source

_PROMISE_MARK = 1 << 30


class Promise(NamedTuple):
    """MUST_ITERATE and UNROLL; 0 where nothing is said.

    They reach the IR packed in the number of one of Clang's own loop pragmas, so Clang works out their
    arguments, and they stay with the loop when it is inlined.
    """

    least: int = 0
    most: int = 0
    multiple: int = 0
    unroll: int = 0

    @staticmethod
    def pack(least: str, most: str, multiple: str, unroll: str) -> str:
        """A number too large for its field becomes a weaker promise."""
        a, b, c, d = (f"({text.strip() or 0})" for text in (least, most, multiple, unroll))
        fields = f"({a}>511?511:{a}) | ({b}>255?0:{b})<<9 | ({c}<256?{c}:{c}%128?{c}&-{c}:128)<<17"
        return f"{_PROMISE_MARK} | {fields} | ({d}>16?16:{d})<<25"

    @classmethod
    def unpack(cls, number: int) -> "Promise":
        """A number without our mark is from the user's own use of Clang's pragma, and promises nothing."""
        number = max(0, number - _PROMISE_MARK)
        return cls(number & 511, number >> 9 & 255, number >> 17 & 255, number >> 25)


def leaves_early(source: Source, index: int) -> bool:
    """Clang may rotate such a loop, after which its trips are not the ones that were promised."""
    end = source.find(index, "{", ";")
    end = source.tokens[end].partner if source.tokens[end].text == "{" else end
    if source.tokens[end + 1].text == "else":
        end = source.tokens[source.tokens[index].partner].partner
    for other in range(index + 1, end):
        text = source.tokens[other].text
        if text in ("goto", "return"):
            return True
        if text == "break" and not _is_nested_break(source, other, index):
            return True
    return False


def _is_nested_break(source: Source, index: int, loop: int) -> bool:
    return any(
        source.tokens[other].text in ("for", "while", "switch")
        and source.tokens[body := source.tokens[other + 1].partner + 1].text == "{"
        and body < index < source.tokens[body].partner
        for other in range(loop + 1, index)
    )
