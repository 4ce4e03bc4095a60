"""The fields of a source line (SPRU186N 3.5), in TI's dialect or GNU's."""

import codecs
import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from target_sim.c62x.assembler.expressions import SYMBOL
from target_sim.c62x.assembler.mnemonics import LATER_CORES, MNEMONICS
from target_sim.errors import BuildError

MAX_LINE_CHARACTERS = 1 << 16
_MAX_CAUSE_CHARACTERS = 500

STRINGS = {False: r'"(?:[^"\n]|"")*"', True: r'"(?:[^"\\\n]|\\.)*"'}
"""By whether the dialect is GNU's: TI doubles a quote, and gives a backslash no meaning."""
CHARACTER = r"'(?:''|\\.|[^'\n]?)'"
_COMMENTS = {
    gnu: re.compile(
        rf"({string}|{CHARACTER}|^[ \t]*#[ \t]*(?:include|define|if|ifdef|ifndef)\b)"
        r"|;.*|//.*|^[ \t]*[*#].*|^!.*|/\*(?s:.*?)(\*/|\Z)|([\u2013\u2212])",
        re.M,
    )
    for gnu, string in STRINGS.items()
}
_PIECES = {gnu: re.compile(rf"{string}|{CHARACTER}|[(\[\]),]") for gnu, string in STRINGS.items()}
_GNU_ONLY = re.compile(
    r"^[ \t]*(?:[\w.$]+:[ \t]*)?\.(?:section|type|c6xabi_attribute|p2align|balign|loc|globl|rept|asciz)\s",
    re.M,
)
_TI_ONLY = re.compile(
    r"^\*|^[^;\n]{0,200}?(?<![\w.])\.(?:def|ref|asg|u?sect|eval|loop|field|title|c?proc)\b"
    r"|^\w+:?[ \t]+\.(?:set|equ|macro)\b",
    re.M | re.I,
)
_NAME = rf"{SYMBOL}\??"
_PLAIN_LABEL = re.compile(rf"\s*({_NAME}|\d+)(?:\s*:|(?=\s+\.(?:set|equ|macro|usect|cproc)\b))", re.A | re.I)
"""In any column: a name before a colon, or before a directive that needs one."""
_FIRST_COLUMN = re.compile(rf"({_NAME})(?:\s+|$|(?=\[))", re.A)
_FIELDS = re.compile(r"\s*(\|\|)?\s*(?:\[([^\]]*)\])?\s*(\.?\w[\w$]*|=)?(.*)", re.A)
_UNIT = re.compile(r"\.([LSMD][12]?X?(?:T[12])?|[12]X?)(?:\s+|$|(?=[*(-]))", re.I)


class Statement(NamedTuple):
    """Instructions are in upper case, and directives in lower case with their dot."""

    file: str
    line: int
    """For a line of a macro, where the macro is called."""
    label: str = ""
    parallel: bool = False
    predicate: str = ""
    """Without its brackets."""
    mnemonic: str = ""
    unit: str = ""
    """In upper case, without its dot."""
    operands: tuple[str, ...] = ()
    origin: str = ""
    """For a line of a macro, where it is written."""

    def __str__(self) -> str:
        parts = (
            self.label and f"{self.label}:",
            "||" * self.parallel,
            self.predicate and f"[{self.predicate}]",
            self.mnemonic,
            self.unit and f".{self.unit}",
            ", ".join(self.operands),
        )
        return " " * (not self.label) + " ".join(filter(None, parts))

    def error(self, cause: str, fix: str = "") -> BuildError:
        if len(cause) > _MAX_CAUSE_CHARACTERS:
            cause = f"{cause[:_MAX_CAUSE_CHARACTERS]}..."
        return BuildError(f"{cause} ({self.origin})" if self.origin else cause, self.file, self.line, fix)

    def locate(self, error: BuildError) -> BuildError:
        """`error` with this statement's place, unless it has its own."""
        return error if error.line else self.error(error.cause, error.fix)


class Fields(NamedTuple):
    label: str
    parallel: bool
    predicate: str
    word: str
    rest: str


def is_gnu(text: str, suffix: str) -> bool:
    """The dialects differ in `.align`, strings and precedence. Directives tell which, or else the name."""
    return bool(_GNU_ONLY.search(text)) or (suffix.lower() == ".s" and not _TI_ONLY.search(text))


def strip_comments(text: str, gnu: bool, file: str) -> list[str]:
    def replace(match: re.Match[str]) -> str:
        if match[2] == "":
            raise BuildError("the comment is never closed", file, text.count("\n", 0, match.start()) + 1)
        return match[1] or (match[3] and "-") or "\n" * match[0].count("\n") + " "

    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise BuildError(f"the line is longer than {MAX_LINE_CHARACTERS:,} characters", file, number)
    # DOS editors end a file with Ctrl-Z, and code pasted from a page has no-break spaces and dashes.
    return _COMMENTS[gnu].sub(replace, text.replace("\x1a", "").replace("\xa0", " ")).split("\n")


def split_fields(text: str, macros: Container[str] = ()) -> Fields:
    label = ""
    match = _PLAIN_LABEL.match(text) or _FIRST_COLUMN.match(text)
    if match and (match.re is _PLAIN_LABEL or _is_label(match[1], text[match.end() :], macros)):
        label, text = match[1], text[match.end() :]
    parallel, predicate, word, rest = _fields(text)
    return Fields(label, bool(parallel), predicate, word, rest.strip())


def _fields(text: str) -> tuple[str, ...]:
    match = _FIELDS.match(text)
    assert match, "every part is optional"
    return match.groups("")


def _is_label(word: str, rest: str, macros: Container[str]) -> bool:
    """TI takes any word in column 1 for a label; people also start instructions and directives there."""
    if word.startswith("."):
        return bool(re.match(r"\.L[A-Z]*\d", word))
    name = word.upper()
    if name.partition(".")[0] not in MNEMONICS and name not in LATER_CORES and word not in macros:
        return True
    if not rest.strip():
        return name not in ("NOP", "IDLE") and word not in macros
    parallel, predicate, second, operands = _fields(rest)
    if second.startswith("."):
        return not _UNIT.match(rest) and not second.startswith(".L")
    complete = bool(operands.strip()) and not operands.lstrip().startswith(",")
    return (
        bool(parallel or predicate) or second.upper() == "NOP" or (second.upper() in MNEMONICS and complete)
    )


def split_unit(rest: str) -> tuple[str, str]:
    """The functional unit, if one is given, and the operands."""
    match = _UNIT.match(rest)
    return (match[1].upper(), rest[match.end() :]) if match else ("", rest)


@lru_cache(maxsize=1 << 14)
def split_operands(text: str, gnu: bool = False) -> tuple[str, ...]:
    """At the commas that lie outside strings and brackets."""
    operands, start, depth = [], 0, 0
    for piece in _PIECES[gnu].finditer(text):
        depth += (piece[0] in "([") - (piece[0] in ")]")
        if piece[0] == "," and depth <= 0:
            operands.append(text[start : piece.start()].strip())
            start = piece.end()
    return (*operands, text[start:].strip()) if text.strip() else ()


def is_string(text: str, gnu: bool) -> bool:
    return bool(re.fullmatch(STRINGS[gnu], text))


def unquote(text: str) -> str:
    """A name or message that may be in quotes."""
    return text[1:-1].replace('""', '"') if len(text) > 1 and text[0] == text[-1] == '"' else text


def string_bytes(text: str, escapes: bool) -> bytes:
    if not escapes:
        return unquote(text).encode()

    def replace(escape: re.Match[bytes]) -> bytes:
        if escape[1] or escape[2]:
            return bytes([(int(escape[1], 8) if escape[1] else int(escape[2], 16)) & 255])
        return codecs.escape_decode(escape[0])[0] if escape[3] in b"abfnrtv" else escape[3]

    return re.sub(rb"\\(?:([0-7]{1,3})|x([\da-fA-F]+)|(.))", replace, text[1:-1].encode())
