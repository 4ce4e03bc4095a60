"""Preprocessed C as tokens that can be replaced where they stand."""

import os
import re
from dataclasses import dataclass

import c_kernels

_TOKEN = re.compile(
    r"""^\#[^\n]*|\n|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\.?\d(?:[eEpP][-+]|[\w.])*|[\w$]+|[-+=!<>]=|\S""",
    re.MULTILINE,
)
_MARKER = re.compile(r'^# (\d+) "(.*)"([ \d]*)$', re.MULTILINE)
_OFFERED = re.compile(r"\b(?:_[a-z]\w+|u?int40_t)\b")
_HEADER = str(c_kernels.INCLUDE / "ts_dialect.h")
_BEFORE_EXPRESSION = {"return", "case", "else", "do", "sizeof"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(slots=True)
class Token:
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


class Source:
    def __init__(self, text: str) -> None:
        """From the preprocessor's output, with a character for each byte."""
        self.text = text
        self.tokens = [Token("", 0)]
        """The user's, between empty ones."""
        self.offered: list[Token] = []
        """The names in our own header that the user's file may define for itself."""
        self.scan()

    def scan(self) -> None:
        markers, opened = list(_MARKER.finditer(self.text)), [0]
        for marker, end in zip(markers, [*(m.start() for m in markers[1:]), len(self.text)], strict=True):
            file = os.fsdecode(marker[2].encode("latin-1").decode("unicode_escape").encode("latin-1"))
            line = int(marker[1]) - 1
            if file == _HEADER:
                self.offered += [
                    Token(m[0], m.start()) for m in _OFFERED.finditer(self.text, marker.end(), end)
                ]
            elif "3" not in marker[3]:  # The flag of a system header.
                for match in _TOKEN.finditer(self.text, marker.end(), end):
                    if (text := match[0]) == "\n":
                        line += 1
                        continue
                    if text in ")]}" and len(opened) > 1:
                        self.tokens[opened.pop()].partner = len(self.tokens)
                    self.tokens.append(Token(text, match.start(), file, line, len(opened) - 1, opened[-1]))
                    if text in _CLOSERS:
                        opened.append(len(self.tokens) - 1)
        for index in opened:
            self.tokens[index].partner = len(self.tokens)
        self.tokens += [Token("", len(self.text)) for _ in range(3)]

    def edits(self) -> list[Token]:
        return sorted((t for t in self.offered + self.tokens if t.new is not None), key=lambda t: t.start)

    def rewritten(self) -> str:
        pieces, done = [], 0
        for token in self.edits():
            pieces += [self.text[done : token.start], token.new or ""]
            done = token.start + len(token.text)
        text = "".join([*pieces, self.text[done:]]).encode("latin-1").decode(errors="surrogateescape")
        # Bytes that are not UTF-8 can only be in literals by now, where they stand for themselves.
        return re.sub("[\udc80-\udcff]", lambda byte: f"\\{ord(byte[0]) & 255:o}", text)

    def find(self, index: int, *wanted: str) -> int:
        """The next of these tokens that is not inside further brackets."""
        while (token := self.tokens[index]).text not in (*wanted, "", ")", "]", "}"):
            index = (token.partner if token.text in _CLOSERS else index) + 1
        return index

    def follows_type(self, index: int) -> bool:
        before = self.tokens[index - 1]
        return before.is_name and before.text not in _BEFORE_EXPRESSION
