"""Reads TI linker command files (SPRU186N 7.5 to 7.13)."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from target_sim.c62x.assembler import expressions
from target_sim.c62x.assembler.expressions import Unresolved
from target_sim.c62x.assembler.source import find_included
from target_sim.c62x.objects import Expression
from target_sim.errors import BuildError, suggest
from target_sim.files import read_text
from target_sim.image import Location, Note
from target_sim.toolchain.cache import depend
from target_sim.toolchain.clang import clang

MAX_FILE_BYTES = 1 << 20
MAX_RANGES = 256
MAX_RULES = 4096
MAX_DEPTH = 8
"""Of groups, and of command files that name others."""
MAX_FILES = 64

_COMMENT = re.compile(r'("[^"\n]*")|//.*|/\*(?s:.*?)(\*/|\Z)')
_SPACE = re.compile(r"[\s,;]*")
_NAME = re.compile(
    r'"([^"\n]*)"|([\w.$]+(?::(?!(?:load|run|align|type|fill|page)\b)[A-Za-z_.$][\w.$]*)*)', re.A
)
_WORD = re.compile(r"[\w.$]+", re.A)
_FILE = re.compile(r'"([^"\n]*)"|((?:[^\s(){},;<=/]|/(?!\*))+)(?:\s*<([^>]*)>)?')
_TERM = re.compile(r"\s*[-+~!(\s]*(?:(end|start|size)\s*\(\s*([\w.$]+)\s*\)|[\w.$]+)", re.I | re.A)
_OPERATOR = re.compile(r"[ \t]*(?:<<|>>(?=\s*[\d(])|[-+*/%&^]|\|(?=\s*[\d(~]))")
_ASSIGNMENT = re.compile(r"([\w.$]+)\s*([-+]?)=", re.A)
_OPTION = re.compile(r"(--?[A-Za-z_]+)\s*=?\s*")
_SIZES = {"-stack": ".stack", "--stack_size": ".stack", "-heap": ".sysmem", "--heap_size": ".sysmem"}
_KEYWORD = re.compile(
    r"((?:load|run)(?=\s*[=>(]|\s+\d)|(?:p?align|block|type|fill|page)(?=\s*[=(]|\s+\d)"
    r"|(?:table|(?:load_|run_)?(?:start|end|size))(?=\s*\())",
    re.I,
)
_RANGE_KEY = re.compile(r"(origin|org|o|length|len|l|fill|f)\s*=", re.I)
_MAX_EXPRESSION_CHARACTERS = 1000


class Range(NamedTuple):
    name: str
    address: int
    size_bytes: int
    attributes: str
    location: Location


class Pattern(NamedTuple):
    """Input sections: `file(section)`, with shell wildcards."""

    file: str
    section: str


class Hole(NamedTuple):
    """What an assignment puts among input sections: a label, a gap or an alignment."""

    label: str = ""
    size_bytes: int = 0
    align_bytes: int = 1


@dataclass
class Rule:
    """An output section, or a GROUP of them."""

    name: str
    location: Location
    contents: list[Pattern | Hole] = field(default_factory=list)
    ranges: list[str] = field(default_factory=list)
    address: int | None = None
    align_bytes: int = 1
    split: bool = False

    def error(self, cause: str, fix: str = "") -> BuildError:
        return BuildError(cause, self.location.file, self.location.line, fix)


@dataclass
class Script:
    file: str = ""
    ranges: dict[str, Range] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)
    """Of `.stack` and `.sysmem`."""
    symbols: dict[str, Expression] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    files_read: int = 0


def read_command_file(path: Path) -> Script:
    script = Script(str(path))
    _read_into(script, path, 0)
    for rule in script.rules:
        for name in rule.ranges:
            if name not in script.ranges and not name.startswith("("):
                cause = f"{rule.name} is put in '{name}', which MEMORY does not list"
                raise rule.error(cause, suggest(name, script.ranges))
    return script


def _read_into(script: Script, path: Path, depth: int) -> None:
    depend(path)
    script.files_read += 1
    text = read_text(path, MAX_FILE_BYTES).replace("\x1a", "")
    if re.search(r"^[ \t]*#[ \t]*[a-z]", text, re.M):
        text = _preprocessed(path, text)
    _Parser(text, str(path), script, depth).read()


def _preprocessed(path: Path, text: str) -> str:
    """Later linkers run the C preprocessor. Its line markers are turned back into blank lines."""
    lines: list[str] = []
    output = clang(path, ["-E", "-undef", "-x", "assembler-with-cpp", f"-I{path.parent}"], text).data
    own, first = True, None
    for line in output.decode(errors="replace").split("\n"):
        if marker := re.match(r'# (\d+) "(.*)"', line):
            first = first or marker[2]
            own = marker[2] in (first, str(path))
            if own:
                lines[:] = _fitted(lines, min(int(marker[1]) - 1, text.count("\n")))
        elif own or not lines:
            lines.append(line)
        else:
            lines[-1] += f" {line}"
    return "\n".join(lines)


def _fitted(lines: list[str], count: int) -> list[str]:
    if len(lines) <= count:
        return lines + [""] * (count - len(lines))
    joined = " ".join(lines[max(count - 1, 0) :])
    return [*lines[: max(count - 1, 0)], joined] if count or joined.strip() else []


class _Parser:
    def __init__(self, text: str, file: str, script: Script, depth: int) -> None:
        def blank(match: re.Match[str]) -> str:
            if match[2] == "":
                raise BuildError("the comment is never closed", file, text.count("\n", 0, match.start()) + 1)
            return match[1] or " " + "\n" * match[0].count("\n")

        self._text, self._at = _COMMENT.sub(blank, text), 0
        self._file, self._script, self._depth = file, script, depth
        self._counted = 0, 1

    def read(self) -> None:
        try:
            while self._more():
                self._top_level()
        except BuildError as error:
            if error.file and error.line:
                raise
            raise BuildError(error.cause, self._file, error.line or self._line(), error.fix) from None

    def _line(self) -> int:
        at, line = self._counted
        self._counted = self._at, line + self._text.count("\n", at, self._at)
        return self._counted[1]

    def _more(self) -> bool:
        self._take(_SPACE)
        return self._at < len(self._text)

    def _take(self, pattern: re.Pattern[str] | str) -> re.Match[str] | None:
        match = re.compile(pattern).match(self._text, self._at)
        self._at = match.end() if match else self._at
        return match

    def _accept(self, pattern: re.Pattern[str] | str) -> re.Match[str] | None:
        """`_take` after any blanks, which stay if it does not match."""
        start = self._at
        self._take(r"\s*")
        match = self._take(pattern)
        self._at = self._at if match else start
        return match

    def _expect(self, pattern: re.Pattern[str] | str, what: str) -> re.Match[str]:
        if match := self._accept(pattern):
            return match
        self._take(r"\s*")
        found = self._text[self._at : self._at + 40].split()
        raise BuildError(f"expected {what}, but found {repr(found[0]) if found else 'the end of the file'}")

    def _inside_braces(self) -> bool:
        if not self._more():
            raise BuildError("a '{' is never closed")
        return not self._take(r"\}")

    def _expression(self) -> Expression:
        text = ""
        while len(text) < _MAX_EXPRESSION_CHARACTERS:
            term = self._expect(_TERM, "a number")
            text += term[0][: term.start(1) - term.start()] + str(self._measure(term)) if term[1] else term[0]
            while text.count("(") > text.count(")") and self._accept(r"\)"):
                text += ")"
            if not (operator := self._take(_OPERATOR)):
                return expressions.parse(re.sub(r"\b(\d+)([KM])\b", _scaled, text.strip()))
            text += operator[0]
        raise BuildError(f"the expression is longer than {_MAX_EXPRESSION_CHARACTERS} characters")

    def _measure(self, term: re.Match[str]) -> int:
        if (known := self._script.ranges.get(term[2])) is None:
            raise BuildError(f"MEMORY does not list '{term[2]}' before this line")
        word = term[1].lower()
        return known.address * (word != "size") + known.size_bytes * (word != "start")

    def _number(self) -> int:
        def lookup(name: str) -> int | float | str:
            value = self._script.symbols.get(name, ())
            if len(value) != 1 or isinstance(value[0], str):
                raise Unresolved(name)
            return value[0]

        try:
            value = expressions.as_integer(expressions.evaluate(self._expression(), lookup))
        except Unresolved as error:
            raise BuildError(f"expected a number, but found '{error.name}'") from None
        if not 0 <= value <= 1 << 32:
            raise BuildError(f"{value} is not a 32-bit address or size")
        return value

    def _alignment(self) -> int:
        size_bytes = self._number()
        if size_bytes & size_bytes - 1:
            raise BuildError(f"an alignment must be a power of two, not {size_bytes}")
        return max(size_bytes, 1)

    def _top_level(self) -> None:
        if self._take(r"(?i)MEMORY\b(?!\.)"):
            self._expect(r"\{", "'{'")
            while self._inside_braces():
                self._range()
        elif self._take(r"(?i)SECTIONS\b(?!\.)"):
            self._expect(r"\{", "'{'")
            while self._inside_braces():
                if len(self._script.rules) > MAX_RULES:
                    raise BuildError(f"there are more than {MAX_RULES} sections")
                if not self._assignment():
                    self._script.rules.append(self._rule())
        elif (option := _OPTION.match(self._text, self._at)) and option[1].lower() in _SIZES:
            self._at = option.end()
            self._script.sizes[_SIZES[option[1].lower()]] = self._number()
        elif not self._assignment():
            # Other options, and the names of object files and libraries.
            word = self._expect(r'(?:"[^"\n]*"|[^\s{}"])+', "MEMORY, SECTIONS or an option")
            if self._accept(r"\{"):
                raise BuildError(
                    f"unknown directive '{word[0]}'", fix=suggest(word[0], ("MEMORY", "SECTIONS"))
                )
            name = re.sub(r'^(-l|--library=)|"', "", word[0])
            if name.lower().endswith(".cmd"):
                self._include(name)

    def _include(self, name: str) -> None:
        if self._depth == MAX_DEPTH or self._script.files_read == MAX_FILES:
            raise BuildError(
                f"command files nest more than {MAX_DEPTH} deep, or number more than {MAX_FILES}",
                fix="Look for one that names itself.",
            )
        path = find_included(name, [Path(self._file).parent])
        if path is None:
            raise BuildError(f"cannot find '{name}'", fix="Put it beside this file.")
        _read_into(self._script, path, self._depth + 1)

    def _note(self, text: str) -> None:
        self._script.notes.append(Note(text, self._file, self._line()))

    def _fill(self) -> None:
        if self._number():
            self._note("the fill value is ignored: holes and reserved memory start as zeros")

    def _assignment(self) -> bool:
        if not (match := self._take(_ASSIGNMENT)):
            return False
        value = self._expression()
        self._script.symbols[match[1]] = (
            (*self._script.symbols.get(match[1], (0,)), *value, match[2]) if match[2] else value
        )
        if len(self._script.symbols[match[1]]) > _MAX_EXPRESSION_CHARACTERS:
            raise BuildError(f"'{match[1]}' is assigned too often")
        return True

    def _range(self) -> None:
        self._accept(r"(?i)PAGE\s+\d+\s*:")
        name = self._expect(_WORD, "the name of a memory range")[0]
        line = self._line()
        attributes = self._accept(r"\(\s*([RWXIrwxi]+)\s*\)")
        self._accept(":")
        values = {}
        while key := self._accept(_RANGE_KEY):
            values[key[1][0].lower()] = self._number()
            self._accept(",")
        if "o" not in values or "l" not in values:
            raise BuildError(
                f"{name} needs an origin and a length", line=line, fix=f"Write {name}: o = 0x0, l = 0x100."
            )
        new = Range(
            name,
            values["o"],
            values["l"],
            attributes[1].upper() if attributes else "RWXI",
            Location(self._file, line),
        )
        if name in self._script.ranges:
            raise BuildError(f"MEMORY lists {name} twice", line=line)
        if len(self._script.ranges) == MAX_RANGES:
            raise BuildError(f"MEMORY lists more than {MAX_RANGES} ranges")
        for old in self._script.ranges.values():
            start = max(old.address, new.address)
            shared = min(old.address + old.size_bytes, new.address + new.size_bytes) - start
            if shared > 0:
                raise BuildError(
                    f"{name} overlaps {old.name} by {shared:,} bytes, from 0x{start:08X}", line=line
                )
        self._script.ranges[name] = new

    def _rule(self, depth: int = 0) -> Rule:
        match = self._expect(_NAME, "the name of a section")
        rule = Rule(match[1] or match[2] or "", Location(self._file, self._line()))
        group = rule.name in ("GROUP", "UNION")
        if group and depth == MAX_DEPTH:
            raise BuildError(f"groups nest more than {MAX_DEPTH} deep")
        if rule.name == "UNION":
            self._note("the members of a UNION are not overlaid: each gets memory of its own")
        if group:
            self._accept(r"\(\s*[A-Za-z_][\w.$]*\s*\)")
        self._accept(r"\(\s*(COPY|DSECT|NOLOAD)\s*\)")
        self._accept(":")
        after: list[Pattern | Hole] = []
        loading, running = Rule("", rule.location), Rule("", rule.location)
        current = loading
        while True:
            self._accept(",")
            if self._accept(r"\{"):
                while self._inside_braces():
                    rule.contents += self._rule(depth + 1).contents if group else self._input()
            elif keyword := self._accept(_KEYWORD):
                word = keyword[1].lower()
                if word in ("load", "run"):
                    current = running if word == "run" else loading
                    self._destination(current)
                else:
                    self._property(rule, word, after)
            elif self._accept(r"(?=>|\d|\()"):
                self._destination(current)
            elif self._accept("="):
                self._fill()
            else:
                break
        # Only where a section runs matters: nothing is copied at start-up.
        chosen = running if running.ranges or running.address is not None else loading
        rule.ranges, rule.address, rule.split = chosen.ranges, chosen.address, chosen.split
        own: list[Pattern | Hole] = [] if group else [Pattern("", rule.name)]
        rule.contents = [Hole(align_bytes=rule.align_bytes), *rule.contents, *own, *after]
        return rule

    def _destination(self, rule: Rule) -> None:
        arrow = self._accept(r">>|>|=")
        rule.split = bool(arrow and arrow[0] == ">>")
        if attributes := self._accept(r"\(\s*([RWXI]+)\s*\)"):
            rule.ranges = [f"({attributes[1]})"]
        elif self._accept(r"(?=\(?\s*\d|(?i:end|start)\s*\()"):
            rule.address = self._number()
        elif not self._accept(r"(?i)(?=align\b)"):
            rule.ranges = []
            while not rule.ranges or self._accept(r"\|"):
                rule.ranges.append(self._expect(_WORD, "a memory range or an address")[0])
                self._accept(r"(?i)\(\s*HIGH\s*\)")

    def _property(self, rule: Rule, word: str, after: list[Pattern | Hole]) -> None:
        self._accept("=")
        if word in ("align", "palign", "block"):
            rule.align_bytes = self._alignment()
        elif word == "fill":
            self._fill()
        elif word == "page":
            self._number()
        elif word == "type":
            self._expect(_WORD, "a section type")
        else:
            name = self._expect(r"\(\s*([\w.$]+)\s*\)", "a name in parentheses")[1]
            start, end = f".L{name}$start", f".L{name}$end"
            rule.contents.insert(0, Hole(start))
            after.append(Hole(end))
            values: dict[str, Expression] = {
                "start": (start,),
                "end": (end,),
                "size": (end, start, "-"),
                "table": (0,),
            }
            self._script.symbols[name] = values[word.rpartition("_")[2]]

    def _input(self) -> list[Pattern | Hole]:
        if self._take(r"\.\s*\+="):
            return [Hole(size_bytes=self._number())]
        if self._take(r"(?i)\.\s*=\s*p?align\b"):
            return [Hole(align_bytes=self._alignment())]
        if self._take(r"\.\s*=\s*\.\s*\+"):
            return [Hole(size_bytes=self._number())]
        if match := self._take(_ASSIGNMENT):
            here = f".L{match[1]}$here"
            self._script.symbols[match[1]] = tuple(
                here if item == "." else item for item in self._expression()
            )
            return [Hole(here)]
        self._take(r"-l\s*|--library\s*=\s*")
        match = self._expect(_FILE, "an input section such as *(.text)")
        file = re.split(r"[\\/]", match[1] or match[2] or "")[-1]
        listed = self._accept(r"\(([^()]*)\)")
        sections = re.findall(r'[^\s,"]+', listed[1]) if listed else ["*"]
        return [Pattern(file, section) for section in sections]


def _scaled(size: re.Match[str]) -> str:
    return f"({size[1]}<<{10 if size[2] == 'K' else 20})"
