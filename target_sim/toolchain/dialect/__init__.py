"""Rewrites TI's keywords and pragmas, and `long`, into C that Clang takes.

It works on preprocessed text and keeps every line where it is. Macros could not do this: they cannot tell the
keyword `far` from a variable of that name, or see a pragma.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from target_sim.errors import BuildError
from target_sim.image import Note
from target_sim.toolchain.clang import clang
from target_sim.toolchain.dialect import longs
from target_sim.toolchain.dialect.promises import Promise, leaves_early
from target_sim.toolchain.dialect.restrict import mark_restrict
from target_sim.toolchain.dialect.tokens import Source, Token

__all__ = ["Promise", "Translation", "rewrite", "translate"]

_PRAGMA = re.compile(r"#pragma\s+(\w+)\s*(?:\((.*)\))?[\s;]*")
_KEYWORDS = {"near", "far", "interrupt", "cregister"}
_INFERRED = re.compile(rb" (?:nsw|nuw|nneg|exact|disjoint|samesign|noundef|range\(.*?\))(?= )")
"""What LLVM writes beside an operation that is no part of its result."""


@dataclass
class Translation:
    text: str = ""
    """For Clang's `-x cpp-output`."""
    changed: bool = False
    sections: dict[str, str] = field(default_factory=dict)
    interrupts: set[str] = field(default_factory=set)
    control_registers: set[str] = field(default_factory=set)
    uses_csr: bool = False
    notes: list[Note] = field(default_factory=list)


def translate(source: Path, flags: Sequence[str], long_bits: int | None, dsp: bool = False) -> Translation:
    """Preprocess a user's file and rewrite it. With `dsp`, a plain `long` needs `long_bits`."""
    flags = [flag for flag in flags if flag not in ("-S", "-emit-llvm")]
    # With Microsoft's extensions Clang expands macros in the pragmas that it does not know, as TI does.
    preprocess = [*flags, "-E", "-fms-extensions", "-x", "c"]
    if long_bits:
        preprocess += ["-U__LONG_MAX__", f"-D__LONG_MAX__={(1 << long_bits - 1) - 1}L"]
    for extra in ([], ["-D__TS_USES_CSR"]):
        output = clang(source, [*preprocess, *extra])
        rewriter = _Rewriter(output.data.decode("latin-1"), long_bits, dsp)
        result = rewriter.run()
        if not result.uses_csr:
            break
    if dsp and not long_bits:
        _check_long_constants(source, flags, rewriter)
    result.notes += output.notes
    return result


def rewrite(text: str, long_bits: int | None, dsp: bool) -> Translation:
    """Of the preprocessor's output, with a character for each byte."""
    return _Rewriter(text, long_bits, dsp).run()


def _check_long_constants(path: Path, flags: list[str], source: Source) -> None:
    """`x * 1000L` needs a width as `long` does. `(int)0x7FFFFFFFL` does not: it gives the same code with both."""
    constants = [token for token in source.tokens if longs.LONG_CONSTANT.fullmatch(token.text)]
    if not constants:
        return

    def code(widened: int) -> bytes:
        for index, token in enumerate(constants):
            token.new = longs.long_constant(token.text, 40) if index < widened else None
        plain = ["-O1", "-g0", "-w", "-S", "-emit-llvm", "-x", "cpp-output"]
        return _INFERRED.sub(b"", clang(path, [*flags, *plain], source.rewritten()).data)

    narrow = code(0)

    def matters(widened: int) -> bool:
        try:
            return code(widened) != narrow
        except BuildError:  # Such as a failed static assertion.
            return True

    if matters(len(constants)):
        culprit = constants[bisect_left(range(1, len(constants)), True, key=matters)]
        raise longs.width_needed(f"{culprit.text} is a 'long', which", culprit)


class _Rewriter(Source):
    def __init__(self, text: str, long_bits: int | None, dsp: bool) -> None:
        super().__init__(text)
        self.long_bits, self.dsp = long_bits, dsp
        self.result = Translation()
        self.at_file_scope = Counter(token.text for token in self.tokens if not token.depth)

    def run(self) -> Translation:
        if self.dsp and not self.long_bits:
            longs.refuse_long(self)
        elif self.long_bits and not (self.dsp and self.long_bits == 32):
            for token in longs.set_long(self, self.long_bits):
                self.note(
                    token,
                    "%ld suits this width of long only in a literal given to printf; use %lld and a cast",
                )
        offered, taken = {token.text for token in self.offered}, set()
        for index, token in enumerate(self.tokens):
            text = token.text
            if text.startswith("#pragma"):
                self.pragma(index)
            elif text.strip("_") in _KEYWORDS and self.is_keyword(index):
                self.keyword(index)
            elif text.strip("_") == "inline" and not token.depth:
                self.inline(index)
            elif text.strip("_") == "restrict" and self.dsp:
                mark_restrict(self, index)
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
        for token in self.offered:
            token.new = "__ts_own" + token.text if token.text in taken else None
        self.result.changed = bool(self.edits()) or self.result.uses_csr
        self.result.text = self.rewritten()
        return self.result

    def inline(self, index: int) -> None:
        """To C99, a function that is only ever declared `inline` needs a second definition. To TI it does not."""
        first = index
        while self.tokens[first - 1].depth or self.tokens[first - 1].text not in ";}":
            first -= 1
        head = self.tokens[first : self.find(index, "{", ";") + 1]
        words = [token.text for token in head if not token.depth]
        said = {token.text.strip("_") for token in head}
        if words[-3:] != ["(", ")", "{"] or said & {"static", "extern", "gnu_inline"}:
            return
        name, start = words[-4], self.tokens[index].start
        in_a_header = re.search(rf"\b{re.escape(name)}\s*\(", self.text[:start])
        if self.at_file_scope[name] == 1 and not in_a_header:
            self.tokens[index].wrap(before="static ")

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

    def note(self, token: Token, text: str) -> None:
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
            trips = said.get("MUST_ITERATE", ["", "", ""]) if not leaves_early(self, index) else ["", "", ""]
            unroll = said.get("UNROLL", [""])[0]
            number = Promise.pack(trips[0], trips[1], trips[2], unroll)
            last.new = f"#pragma clang loop pipeline_initiation_interval({number})"
            last.new += " unroll(disable)" * bool(unroll)
            if any(trips) and token.text != "do":
                self.tokens[self.tokens[index + 1].partner].wrap(after=" if (__ts_body(), 0) {} else ")
