"""Rewrites TI's keywords and pragmas, and `long`, into C that Clang takes.

It works on preprocessed text and keeps every line where it is. Macros could not do this: they cannot tell the
keyword `far` from a variable of that name, or see a pragma.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import c_kernels
from target_sim.errors import BuildError
from target_sim.image import Note
from target_sim.toolchain.clang import clang

_TOKEN = re.compile(
    r"""^\#[^\n]*|\n|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\.?\d(?:[eEpP][-+]|[\w.])*|[\w$]+|[-+=!<>]=|\S""",
    re.MULTILINE,
)
_MARKER = re.compile(r'^# (\d+) "(.*)"([ \d]*)$', re.MULTILINE)
_OFFERED = re.compile(r"\b(?:_[a-z]\w+|u?int40_t)\b")
_PRAGMA = re.compile(r"#pragma\s+(\w+)\s*(?:\((.*)\))?[\s;]*")
_LONG_LITERAL = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|\d+)([uU]?)[lL]([uU]?)")
_HEADER = str(c_kernels.INCLUDE / "ts_dialect.h")
_KEYWORDS = {"near", "far", "interrupt", "cregister"}
_BEFORE_EXPRESSION = {"return", "case", "else", "do", "sizeof"}
_SPECIFIERS = {"long", "int", "signed", "unsigned", "double", "const", "volatile", "static", "extern"}
_SPECIFIERS |= {"register", "typedef", "_Complex", "__complex__", "__signed__"}
_LONG_FUNCTIONS = {"labs": "llabs", "atol": "atoll", "strtol": "strtoll", "strtoul": "strtoull"}
_LONG_FUNCTIONS |= {name: "l" + name for name in ("lround", "lroundf", "lrint", "lrintf")}
_SAME_OBJECT = r"{0} \+ [^-?]*|(\( [\w *]*\) )?__builtin_assume_aligned \( {0} ,[^?]*"
_PROMISE_MARK = 1 << 30
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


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


@dataclass
class Translation:
    text: str = ""
    """For Clang's `-x cpp-output`."""
    changed: bool = False
    flags: list[str] = field(default_factory=list)
    sections: dict[str, str] = field(default_factory=dict)
    interrupts: set[str] = field(default_factory=set)
    control_registers: set[str] = field(default_factory=set)
    uses_csr: bool = False
    notes: list[Note] = field(default_factory=list)


def translate(source: Path, flags: Sequence[str], long_bits: int | None, dsp: bool = False) -> Translation:
    """Preprocess a user's file and rewrite it. With `dsp`, a plain `long` needs `long_bits`."""
    # With Microsoft's extensions Clang expands macros in the pragmas that it does not know, as TI does.
    flags = [
        *(flag for flag in flags if flag not in ("-S", "-emit-llvm")),
        "-E",
        "-fms-extensions",
        "-x",
        "c",
    ]
    if long_bits:
        flags += ["-U__LONG_MAX__", f"-D__LONG_MAX__={(1 << long_bits - 1) - 1}L"]
    for extra in ([], ["-D__TS_USES_CSR"]):
        output = clang(source, [*flags, *extra])
        result = rewrite(output.data.decode("latin-1"), long_bits, dsp)
        if not result.uses_csr:
            break
    result.notes += output.notes
    return result


def rewrite(text: str, long_bits: int | None, dsp: bool) -> Translation:
    """Of the preprocessor's output, with a character for each byte."""
    return _Rewriter(text, long_bits, dsp).run()


@dataclass(slots=True)
class _Token:
    text: str
    start: int
    file: str = ""
    line: int = 0
    depth: int = 0
    """Brackets of any kind around it."""
    partner: int = 0
    """Index of the bracket that closes this one; for other tokens, of the bracket that opens around them."""
    new: str | None = None

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()

    def wrap(self, before: str = "", after: str = "") -> None:
        self.new = before + (self.text if self.new is None else self.new) + after


class _Rewriter:
    def __init__(self, text: str, long_bits: int | None, dsp: bool) -> None:
        self.text, self.long_bits, self.dsp = text, long_bits, dsp
        self.result = Translation()
        self.tokens = [_Token("", 0)]
        """The user's, between empty ones."""
        self.own: list[tuple[int, int]] = []
        """Where our header's text starts and ends."""
        self.scan()

    def scan(self) -> None:
        markers, opened = list(_MARKER.finditer(self.text)), [0]
        for marker, end in zip(markers, [*(m.start() for m in markers[1:]), len(self.text)], strict=True):
            file = os.fsdecode(marker[2].encode("latin-1").decode("unicode_escape").encode("latin-1"))
            line = int(marker[1]) - 1
            if file == _HEADER:
                self.own.append((marker.end(), end))
            elif "3" not in marker[3]:  # The flag of a system header.
                for match in _TOKEN.finditer(self.text, marker.end(), end):
                    if (text := match[0]) == "\n":
                        line += 1
                        continue
                    if text in ")]}" and len(opened) > 1:
                        self.tokens[opened.pop()].partner = len(self.tokens)
                    self.tokens.append(_Token(text, match.start(), file, line, len(opened) - 1, opened[-1]))
                    if text in _CLOSERS:
                        opened.append(len(self.tokens) - 1)
        for index in opened:
            self.tokens[index].partner = len(self.tokens)
        self.tokens += [_Token("", len(self.text)) for _ in range(3)]

    def run(self) -> Translation:
        own = [_Token(m[0], m.start()) for span in self.own for m in _OFFERED.finditer(self.text, *span)]
        offered, taken = {token.text for token in own}, set()
        for index, token in enumerate(self.tokens):
            text = token.text
            if text.startswith("#pragma"):
                self.pragma(index)
            elif text.strip("_") in _KEYWORDS and self.is_keyword(index):
                self.keyword(index)
            elif text == "long":
                self.long(index)
            elif text.strip("_") == "restrict" and self.dsp:
                self.restrict(index)
            elif text.strip("_") == "asm" and self.dsp and not token.depth:
                if self.tokens[index - 1].text in ";}" and self.tokens[index + 2].text.strip('" '):
                    cause = "cannot compile assembly at file scope"
                    raise BuildError(cause, token.file, token.line, "Put it in a .asm file.")
            elif text.strip("_") == "aligned" and self.tokens[index + 1].text in ",)" and self.dsp:
                if self.tokens[token.partner - 2].text.strip("_") == "attribute":
                    token.wrap(after="(8)")  # The EABI's largest alignment; Hexagon's is 16.
            elif text in offered and self.is_defined_at(index):
                taken.add(text)
            elif text == "CSR" and token.depth and text in self.result.control_registers:
                self.result.uses_csr = True
            elif self.long_bits and (literal := _LONG_LITERAL.fullmatch(text)):
                token.new = self.long_literal(literal[1], bool(literal[2] or literal[3]))
            elif self.long_bits == 40 and text in _LONG_FUNCTIONS and self.tokens[index + 1].text == "(":
                token.new = _LONG_FUNCTIONS[text]
        for token in own:
            token.new = "__ts_own" + token.text if token.text in taken else None
        if self.long_bits == 40:
            self.result.flags.append("-Werror=format")  # The C library's %ld is 32 bits.
        return self.finish(own)

    def finish(self, own: list[_Token]) -> Translation:
        pieces, done = [], 0
        for token in sorted((t for t in own + self.tokens if t.new is not None), key=lambda t: t.start):
            pieces += [self.text[done : token.start], token.new or ""]
            done = token.start + len(token.text)
        self.result.changed = bool(pieces) or self.result.uses_csr
        text = "".join([*pieces, self.text[done:]]).encode("latin-1").decode(errors="surrogateescape")
        # Bytes that are not UTF-8 can only be in literals by now, where they stand for themselves.
        self.result.text = re.sub("[\udc80-\udcff]", lambda byte: f"\\{ord(byte[0]) & 255:o}", text)
        return self.result

    def find(self, index: int, *wanted: str) -> int:
        """The next of these tokens that is not inside further brackets."""
        while (token := self.tokens[index]).text not in (*wanted, "", ")", "]", "}"):
            index = (token.partner if token.text in _CLOSERS else index) + 1
        return index

    def follows_type(self, index: int) -> bool:
        before = self.tokens[index - 1]
        return before.is_name and before.text not in _BEFORE_EXPRESSION

    def is_defined_at(self, index: int) -> bool:
        token, after = self.tokens[index : index + 2]
        if token.depth or not (self.follows_type(index) or self.tokens[index - 1].text in "*}"):
            return False
        return self.tokens[after.partner + 1].text == "{" if after.text == "(" else after.text in ";=,["

    def is_keyword(self, index: int) -> bool:
        before, token, after = self.tokens[index - 1 : index + 2]
        if before.text in ("struct", "union", "enum") or token.text.endswith("_"):
            return False
        if after.text == "*":
            return self.follows_type(index)
        return after.is_name and after.text not in ("__attribute__", "__asm__", "asm")

    def keyword(self, index: int) -> None:
        token = self.tokens[index]
        token.new = ""
        name = self.tokens[self.find(index, "(", ";", ",") - 1].text
        if token.text.endswith("interrupt"):
            token.new = "__attribute__((__used__))"
            self.result.interrupts.add(name)
        elif token.text.endswith("cregister"):
            around = self.tokens[max(0, index - 2) : self.find(index, ";")]
            self.result.control_registers |= {t.text for t in around[2:] if t.text.isupper()}
            if not self.dsp:
                token.new = "__attribute__((__weak__))"
                for other in around:
                    other.new = "" if other.text == "extern" else other.new

    def long(self, index: int) -> None:
        first = last = index
        while self.tokens[first - 1].text in _SPECIFIERS:
            first -= 1
        while self.tokens[last].text in _SPECIFIERS:
            last += 1
        token, words = self.tokens[index], [other.text for other in self.tokens[first:last]]
        if words.count("long") > 1 or "double" in words:
            return
        if self.dsp and self.long_bits == 32:
            return
        if self.long_bits:
            token.new = "int" if self.long_bits == 32 else "_BitInt(40)"
            for other in self.tokens[first:last]:
                other.new = "" if other.text == "int" else other.new
        elif self.dsp:
            fix = "Build with long_bits=40 (older TI projects) or long_bits=32 (the EABI), or use int32_t or int40_t."
            raise BuildError("'long' may mean 32 or 40 bits on this DSP", token.file, token.line, fix)

    def long_literal(self, digits: str, unsigned: bool) -> str | None:
        if self.long_bits == 32:
            return None if self.dsp else digits + "U" * unsigned
        number = int(digits, 0) if digits[:2].lower() in ("0x", "0b") else int(digits, 10)
        if digits[0] == "0" and set(digits) <= set("01234567"):
            number = int(digits, 8)
        unsigned = unsigned or (digits[0] == "0" and number >> 39 == 1)
        if number >> 39 + unsigned:
            return None
        return f"(({'unsigned ' * unsigned}_BitInt(40)){digits}LL)"

    def restrict(self, index: int) -> None:
        """Clang drops `restrict` from a local pointer, so each value that it is given passes through a marker."""
        tokens = self.tokens
        start = index + 1 + (tokens[index + 1].text == "const")
        name, block = tokens[start], tokens[start].partner
        in_for = tokens[block - 1].text == "for"
        if not (name.is_name and block and (in_for or tokens[block].text == "{")):
            return
        opening = index
        while opening > block and tokens[opening].text != ";":
            opening -= 1
        if any(token.text in ("static", "extern", "typedef") for token in tokens[opening:index]):
            return
        if in_for:
            body = tokens[block].partner + 1
            last = (
                tokens[body].partner
                if tokens[body].text == "{"
                else tokens[tokens[block - 1].partner].partner
            )
        else:
            last = tokens[block].partner
        uses = [at for at in range(start + 1, last) if tokens[at].text == name.text]
        assigned = [
            at for at in (start, *uses) if tokens[at + 1].text == "=" and tokens[at - 1].text not in ".>"
        ]
        assigned = [at for at in assigned if at == start or tokens[at - 1].text != "*"]
        # Unless every change of the pointer can be seen, an access through it might pass for another's.
        if any(
            (tokens[at - 1].text == "&" and tokens[at + 1].text != "[") or self.may_declare(at) for at in uses
        ):
            return
        if any(
            tokens[at + 2].text == "{" or not (at == start or self.starts_statement(at)) for at in assigned
        ):
            return
        for at in assigned:
            end = self.find(at + 1, ",", ";")
            value = " ".join(token.text for token in tokens[at + 2 : end])
            if not re.fullmatch(_SAME_OBJECT.format(re.escape(name.text)), value):
                tokens[at + 1].wrap(after=" __ts_restrict(")
                tokens[end].wrap(before=f", {start}, {at})")

    def starts_statement(self, index: int) -> bool:
        """Alone, or in a list that is joined by commas."""
        before, around = self.tokens[index - 1].text, self.tokens[index].partner
        return before in (";", "{", "}", ",", "(") and (
            self.tokens[around].text == "{" or self.tokens[around - 1].text == "for"
        )

    def may_declare(self, index: int) -> bool:
        """Whether a pointer's name may be declared anew here. It cannot be the operand of a product."""
        if self.tokens[index + 1].text not in (";", ",", "=", "["):
            return False
        while self.tokens[index - 1].text == "*":
            index -= 1
        if self.tokens[index - 1].text == "," and self.starts_statement(index):
            while (
                self.tokens[index - 1].text not in (";", "{", "}", "")
                and index - 1 != self.tokens[index].partner
            ):
                index -= 1
            return self.tokens[index].is_name and (
                self.tokens[index + 1].is_name or self.tokens[index + 1].text == "*"
            )
        return self.follows_type(index)

    def pragma(self, index: int) -> None:
        token = self.tokens[index]
        match = _PRAGMA.fullmatch(token.text)
        if not match or token.new is not None:
            return
        name, arguments = match[1], [part.strip() for part in (match[2] or "").split(",")]
        if name in ("MUST_ITERATE", "UNROLL", "PROB_ITERATE"):
            self.loop_pragmas(index)
            return
        if name in ("DATA_ALIGN", "DATA_SECTION", "CODE_SECTION", "DATA_MEM_BANK") and len(arguments) != 2:
            raise BuildError(f"#pragma {name} takes a name and one more argument", token.file, token.line)
        if name == "DATA_ALIGN":
            if found := self.declaration(index, arguments[0]):
                end = self.tokens[self.find(found, "=", ",", ";")]
                end.wrap(before=f" __attribute__((__aligned__({arguments[1]})))")
        elif name in ("DATA_SECTION", "CODE_SECTION"):
            if self.declaration(index, arguments[0]):
                self.result.sections[arguments[0]] = arguments[1].strip('"')
        elif name in ("INTERRUPT", "FUNC_CANNOT_INLINE", "FUNC_EXT_CALLED"):
            if found := self.declaration(index, arguments[0]):
                attribute = "__noinline__" if name == "FUNC_CANNOT_INLINE" else "__used__"
                self.tokens[found].wrap(before=f"__attribute__(({attribute})) ")
            if name == "INTERRUPT":
                self.result.interrupts.add(arguments[0])
        elif name in ("NMI_INTERRUPT", "STRUCT_ALIGN") and self.dsp:
            raise BuildError(f"#pragma {name} is not supported", token.file, token.line)
        elif name.isupper() and not name.startswith("FUNC_"):
            self.note(token, f"#pragma {name} is ignored")

    def note(self, token: _Token, text: str) -> None:
        self.result.notes.append(Note(text, token.file, token.line))

    def declaration(self, index: int, name: str) -> int:
        """Where the name in a pragma is declared: after it, as TI asks, or else before. 0 if it is nowhere."""
        pragma = self.tokens[index]
        pragma.new = ""
        for other in (*range(index, len(self.tokens)), *range(index)):
            token = self.tokens[other]
            declared = self.follows_type(other) or self.tokens[other - 1].text in "*,}"
            if token.text == name and token.depth == pragma.depth and declared:
                return other
        self.note(pragma, f"this pragma is ignored: the file does not declare '{name}'")
        return 0

    def loop_pragmas(self, index: int) -> None:
        said: dict[str, list[str]] = {}
        while (token := self.tokens[index]).text.startswith("#pragma"):
            match = _PRAGMA.fullmatch(token.text)
            if match and match[1].isupper():
                given = said.get(match[1], ["", "", ""])
                new = [*(part.strip() for part in (match[2] or "").split(",")), "", ""]
                said[match[1]] = [a or b for a, b in zip(new, given, strict=False)]
                token.new, last = "", token
            index += 1
        if token.text not in ("for", "while", "do"):
            self.note(last, "this pragma is ignored: a loop must follow it")
        elif self.dsp:
            trips = said.get("MUST_ITERATE", ["", "", ""]) if not self.leaves_early(index) else ["", "", ""]
            unroll = said.get("UNROLL", [""])[0]
            number = Promise.pack(trips[0], trips[1], trips[2], unroll)
            last.new = f"#pragma clang loop pipeline_initiation_interval({number})"
            last.new += " unroll(disable)" * bool(unroll)

    def leaves_early(self, index: int) -> bool:
        """Clang may rotate such a loop, after which its trips are not the ones that were promised."""
        end = self.find(index, "{", ";")
        end = self.tokens[end].partner if self.tokens[end].text == "{" else end
        if self.tokens[end + 1].text == "else":
            end = self.tokens[self.tokens[index].partner].partner
        for other in range(index + 1, end):
            text = self.tokens[other].text
            if text in ("goto", "return"):
                return True
            if text == "break" and not self.is_nested_break(other, index):
                return True
        return False

    def is_nested_break(self, index: int, loop: int) -> bool:
        return any(
            self.tokens[other].text in ("for", "while", "switch")
            and self.tokens[body := self.tokens[other + 1].partner + 1].text == "{"
            and body < index < self.tokens[body].partner
            for other in range(loop + 1, index)
        )
