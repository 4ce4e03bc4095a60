"""Gives `long` the width that the user chose, in types, constants and the C library's calls."""

import re

from target_sim.errors import BuildError
from target_sim.toolchain.dialect.tokens import Source, Token

LONG_CONSTANT = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|\d+)([uU]?)[lL]([uU]?)")
_TYPES = {32: "int", 40: "_BitInt(40)"}
_SPECIFIERS = {"long", "int", "signed", "unsigned", "double", "const", "volatile", "static", "extern"}
_SPECIFIERS |= {"register", "typedef", "_Complex", "__complex__", "__signed__"}
_WIDER_NAMES = {"labs": "llabs", "atol": "atoll", "strtol": "strtoll", "strtoul": "strtoull"}
_WIDER_NAMES |= {name: "l" + name for name in ("lround", "lroundf", "lrint", "lrintf", "ldiv", "ldiv_t")}
_FORMAT_POSITIONS = {"printf": 0, "fprintf": 1, "sprintf": 1, "snprintf": 2}
# Of a format with its quotes. One that has a quote inside came from <inttypes.h>, and is right as it is.
_CONVERSION = re.compile(r'%[-+ #\d.*"hljztL]*[a-zA-Z%]')
_LONG_CONVERSION = re.compile(r"%[-+ #\d.*]*l[diuoxX]")


def width_needed(subject: str, token: Token) -> BuildError:
    fix = "Build with long_bits=40 (older TI projects) or long_bits=32 (the EABI), or use int32_t or int40_t."
    return BuildError(f"{subject} may mean 32 or 40 bits on this DSP", token.file, token.line, fix)


def refuse_long(source: Source) -> None:
    for index, token in enumerate(source.tokens):
        if token.text == "long" and _plain_long(source, index):
            raise width_needed("'long'", token)


def set_long(source: Source, bits: int) -> list[Token]:
    """Returns the strings that may be formats for a `long`, but that no call of printf's family is seen to take."""
    for index, token in enumerate(source.tokens):
        if token.text == "long" and (specifiers := _plain_long(source, index)):
            token.new = _TYPES[bits]
            for other in specifiers:
                other.new = "" if other.text == "int" else other.new
        elif LONG_CONSTANT.fullmatch(token.text):
            token.new = long_constant(token.text, bits)
        elif bits == 40 and token.text in _WIDER_NAMES:
            token.new = _WIDER_NAMES[token.text]
    for index, token in enumerate(source.tokens):
        if token.text in _FORMAT_POSITIONS and source.tokens[index + 1].text == "(":
            _print_as_long_long(source, index, bits)
    return [
        t for t in source.tokens if t.new is None and t.text[:1] == '"' and _LONG_CONVERSION.search(t.text)
    ]


def long_constant(text: str, bits: int) -> str:
    digits, unsigned = text.rstrip("uUlL"), "u" in text.lower()
    if bits == 32:
        return digits + "U" * unsigned
    number = int(digits, 0) if digits[:2].lower() in ("0x", "0b") else int(digits, 10)
    if digits[0] == "0" and set(digits) <= set("01234567"):
        number = int(digits, 8)
    unsigned = unsigned or (digits[0] == "0" and number >> 39 == 1)
    if number >> 39 + unsigned:
        return text
    return f"(({'unsigned ' * unsigned}{_TYPES[40]}){digits}LL)"


def _plain_long(source: Source, index: int) -> list[Token]:
    """The specifiers round a `long`; none if they make it `long long` or `long double`."""
    first = last = index
    while source.tokens[first - 1].text in _SPECIFIERS:
        first -= 1
    while source.tokens[last].text in _SPECIFIERS:
        last += 1
    words = [token.text for token in source.tokens[first:last]]
    return [] if words.count("long") > 1 or "double" in words else source.tokens[first:last]


def _print_as_long_long(source: Source, call: int, bits: int) -> None:
    """The C library's `%ld` has the board's own width, whereas `%lld` is the same everywhere."""
    arguments, end = [], call + 1
    while end == call + 1 or source.tokens[end].text == ",":
        start, end = end + 1, source.find(end + 1, ",")
        arguments.append(source.tokens[start:end])
    strings, *values = arguments[_FORMAT_POSITIONS[source.tokens[call].text] :] or [[]]
    if not strings or any(token.text[0] != '"' for token in strings):
        return

    def convert(match: re.Match[str]) -> str:
        text = match[0]
        del values[: text.count("*")]
        value = values.pop(0) if values and text[-1] != "%" else []
        if not (value and _LONG_CONVERSION.fullmatch(text)):
            return text
        sign = "unsigned " * (text[-1] not in "di")
        value[0].wrap(before=f"({sign}long long)({sign}{_TYPES[bits]})(")
        value[-1].wrap(after=")")
        return f"{text[:-1]}l{text[-1]}"

    converted = _CONVERSION.sub(convert, "".join(token.text for token in strings))
    for token in strings:
        token.new = converted if token is strings[0] else ""
