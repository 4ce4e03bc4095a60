"""Turns source text into statements, working out includes, macros, conditions, loops and local labels."""

import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from target_sim.c62x.assembler import expressions, syntax
from target_sim.c62x.assembler.expressions import Unresolved
from target_sim.c62x.assembler.mnemonics import MNEMONICS
from target_sim.c62x.assembler.operands import parse_register
from target_sim.c62x.assembler.substitution import MAX_DEPTH, Substitutions
from target_sim.c62x.assembler.syntax import Fields, Statement, split_operands, unquote
from target_sim.errors import BuildError
from target_sim.files import PathName, read_text
from target_sim.image import Note
from target_sim.toolchain.cache import depend

PREDEFINED = {
    **dict.fromkeys((".TMS320C6X", ".TMS320C6000", ".TMS320C6200", ".LITTLE_ENDIAN", ".SMALL_MODEL"), 1),
    **dict.fromkeys((".TMS320C6400", ".TMS320C6400_PLUS", ".TMS320C6700", ".TMS320C6740"), 0),
    **dict.fromkeys((".BIG_ENDIAN", ".LARGE_MODEL", ".LARGE_MODEL_OPTION"), 0),
    ".ASSEMBLER_VERSION": 500,
    "__TI_EABI__": 1,
}
_DEFAULT_TRIPS = 1024
_CLOSERS = {".macro": ".endm", ".loop": ".endloop", ".rept": ".endr", ".irp": ".endr"}
_CONDITIONS = (".if", ".ifdef", ".ifndef")
_NEW_BLOCK = (".newblock", ".sect", ".text", ".data")
_LOCAL = re.compile(rf"{syntax.STRINGS[False]}|(?<![\w.$])(\$\d+(?![\w$])|[A-Za-z_][\w$]*\?)")
_NUMBERED = re.compile(rf"{syntax.STRINGS[True]}|(?<![\w.$])(\d+)([bf])\b")

Flow = Generator[Statement, None, str]
"""Ends with the directive that cut it short: `.break`, `.mexit`, `.end`, or none."""


class _Line(NamedTuple):
    file: str
    number: int
    text: str


class _Macro(NamedTuple):
    name: str
    defaults: dict[str, str]
    body: Sequence[_Line]
    gnu: bool


class _Condition(NamedTuple):
    start: Statement
    active: bool
    settled: bool
    """Whether an arm has been taken, or the whole block is skipped."""
    last: bool
    """Whether this is the `.else`."""


class Reader:
    """Reads one source file. Statements come one at a time, so that what follows may use their symbols."""

    def __init__(
        self, include_dirs: Sequence[PathName] = (), defines: Mapping[str, str] | None = None
    ) -> None:
        self.gnu = False
        self.constants: dict[str, int | float] = dict(PREDEFINED)
        self.notes: list[Note] = []
        self.lookup: Callable[[str], object] = self._constant_named
        """Gives a symbol's value; the assembler puts its own here, which knows labels too."""
        self._include_dirs = [Path(folder) for folder in include_dirs]
        self._seen: set[str] = set()
        self._symbols = Substitutions(self.constant, self._is_defined)
        self._symbols.values.update({name: str(value) or "1" for name, value in (defines or {}).items()})
        self._macros: dict[str, _Macro] = {}
        self._blocks = count(1)
        self._block = 0
        self._numbered: Counter[str] = Counter()
        self._depth = 0
        self._caller: Statement | None = None
        self._parallel = False

    def read_file(self, path: PathName) -> Iterator[Statement]:
        depend(path)
        text = read_text(path)
        self.gnu = syntax.is_gnu(text, Path(path).suffix)
        self._symbols.gnu = self.gnu
        return self._run(self._lines(text, str(path)))

    def read_generated(self, text: str, file: str) -> Iterator[Statement]:
        """A compiler's output has no macros or conditions, so a line that recurs need be read only once."""
        self.gnu = self._symbols.gnu = True
        known: dict[str, Statement] = {}
        for line in self._lines(text, file):
            if line.text in known:
                yield Statement(file, line.number, *known[line.text][2:])
                continue
            statements = list(self._run([line]))
            if len(statements) == 1 and (statements[0].mnemonic == ".loc" or statements[0].unit):
                known[line.text] = statements[0]
            yield from statements

    def constant(self, text: str) -> int:
        """The value of an expression whose symbols are all defined by now."""
        try:
            value = expressions.evaluate(expressions.parse(text, self.gnu), self.lookup)
            if not isinstance(value, int | float):
                raise Unresolved(text)
        except Unresolved as error:
            raise BuildError(
                f"'{error.name}' is not a known constant here", fix="Define it with .set before this line."
            ) from None
        return expressions.as_integer(value)

    def name_register(self, name: str, register: str) -> None:
        self._symbols.assign(name, register)

    def forget_names(self, names: Iterable[str]) -> None:
        for name in names:
            self._symbols.values.maps[-1].pop(name, None)

    def _constant_named(self, name: str) -> int | float:
        if name not in self.constants:
            raise Unresolved(name)
        return self.constants[name]

    def _is_defined(self, name: str) -> bool:
        return name in self._seen or name in self.constants or name in self._symbols.values

    def _lines(self, text: str, file: str) -> list[_Line]:
        lines = enumerate(syntax.strip_comments(text, self.gnu, file), 1)
        return [_Line(file, number, line) for number, line in lines if line and not line.isspace()]

    def _place(self, line: _Line) -> Statement:
        if caller := self._caller:
            origin = f"in macro {caller.mnemonic} at {Path(line.file).name}:{line.number}"
            return Statement(caller.file, caller.line, origin=origin)
        return Statement(line.file, line.number)

    def _run(self, lines: Sequence[_Line]) -> Flow:
        conditions: list[_Condition] = []
        remaining = iter(lines)
        for line in remaining:
            place = self._place(line)
            try:
                if self._depth:
                    self._symbols.spend(4 + len(line.text) // 16)
                active = not conditions or conditions[-1].active
                fields = syntax.split_fields(
                    self._symbols.force(line.text) if active else line.text, self._macros
                )
                word = fields.word.lower()
                if word in (*_CONDITIONS, ".elseif", ".else", ".endif"):
                    yield from self._label(place, fields.label if active else "")
                    self._condition(conditions, place, word, fields.rest)
                elif word in _CLOSERS and active:
                    body = self._body(remaining, word)
                    if word == ".macro":
                        self._define(fields, body)
                    elif ending := (yield from self._repeat(place, fields, body)):
                        return ending
                elif active and (ending := (yield from self._statement(place, fields, line))):
                    return ending
            except BuildError as error:
                raise place.locate(error) from None
        if conditions:
            raise conditions[-1].start.error(".if has no .endif")
        return ""

    def _condition(self, conditions: list[_Condition], place: Statement, word: str, rest: str) -> None:
        if word in _CONDITIONS:
            start, settled = place, bool(conditions) and not conditions[-1].active
        elif not conditions:
            raise BuildError(f"{word} has no .if")
        else:
            start, _, settled, last = conditions.pop()
            if last and word != ".endif":
                raise BuildError(
                    f"{word} follows .else", fix=f"Look for a missing .endif after line {start.line}."
                )
        if word == ".else" and rest:
            raise BuildError(f".else takes no condition, but has '{rest}'", fix="Write .elseif as one word.")
        if word == ".endif":
            return
        if settled or word == ".else":
            active = not settled
        elif word in (".ifdef", ".ifndef"):
            active = self._is_defined(rest) == (word == ".ifdef")
        else:
            active = bool(self.constant(self._expand(rest)))
        conditions.append(_Condition(start, active, settled or active, word == ".else"))

    def _body(self, remaining: Iterator[_Line], opener: str) -> list[_Line]:
        body: list[_Line] = []
        depth = 1
        for line in remaining:
            fields = syntax.split_fields(line.text)
            word = fields.word.lower()
            depth += (_CLOSERS.get(word) == _CLOSERS[opener]) - (word == _CLOSERS[opener])
            if not depth:
                return [*body, line._replace(text=f"{fields.label}:")] if fields.label else body
            body.append(line)
        raise BuildError(f"{opener} has no {_CLOSERS[opener]}")

    @contextmanager
    def _nested(self) -> Iterator[None]:
        if self._depth == MAX_DEPTH:
            raise BuildError(
                f"macros, loops and included files nest more than {MAX_DEPTH} deep",
                fix="Look for a macro that calls itself, or a file that includes itself.",
            )
        self._depth += 1
        yield
        self._depth -= 1

    def _repeat(self, place: Statement, fields: Fields, body: Sequence[_Line]) -> Flow:
        yield from self._label(place, fields.label)
        text = self._expand(fields.rest)
        listed = fields.word.lower() == ".irp"
        name, *values = split_operands(text, self.gnu) or ("",)
        trips = len(values) if listed else self.constant(text) if text else _DEFAULT_TRIPS
        if not any(".break" in line.text.lower() for line in body):
            self._symbols.spend(max(trips, 0))
        with self._nested():
            for trip in range(trips):
                self._symbols.spend(1)
                ending = yield from self._run(_fill(body, {name: values[trip]}) if listed else body)
                if ending:
                    return "" if ending == ".break" else ending
        return ""

    def _define(self, fields: Fields, body: Sequence[_Line]) -> None:
        names = (
            re.split(r"[\s,]+", re.sub(r"\s*=\s*", "=", " ".join(fields.rest.split()))) if fields.rest else []
        )
        if not (fields.label or names):
            raise BuildError("the macro has no name", fix="Put the name before .macro, in column 1.")
        name = fields.label or names.pop(0)
        defaults = {parameter.partition("=")[0]: parameter.partition("=")[2] for parameter in names}
        for spelling in (name.lower(), name.upper()):
            self._macros.setdefault(spelling, _Macro(name, defaults, body, not fields.label))
        self._macros[name] = _Macro(name, defaults, body, not fields.label)

    def _call(self, place: Statement, macro: _Macro, text: str) -> Flow:
        self._symbols.spend(8)
        given = list(split_operands(text, self.gnu))
        last = max(len(macro.defaults) - 1, 0)
        if given[last + 1 :]:
            given[last:] = [",".join(given[last:])]
        pairs = zip(macro.defaults, given, strict=False)
        values = macro.defaults | {name: self._expand(unquote(value)) for name, value in pairs if value}
        outer = self._caller, self._block, self._symbols.values
        self._caller, self._block = place._replace(mnemonic=macro.name), next(self._blocks)
        self._symbols.values = self._symbols.values.new_child({} if macro.gnu else dict(values))
        with self._nested():
            ending = yield from self._run(
                _fill(macro.body, values | {"@": str(self._block)}) if macro.gnu else macro.body
            )
        final = self._symbols.values.maps[0]
        self._caller, self._block, self._symbols.values = outer
        # A substitution symbol is passed as a variable, so the macro can assign to it.
        for name, argument in zip(macro.defaults, given, strict=False):
            if argument in self._symbols.values and final.get(name, values[name]) != values[name]:
                self._symbols.assign(argument, final[name])
        return ending if ending == ".end" else ""

    def _include(self, line: _Line, name: str) -> Flow:
        path = find_included(name, [Path(line.file).parent, *self._include_dirs])
        if path is None:
            raise BuildError(
                f"cannot find '{name}'", fix="Put it beside this file, or add its folder to include_dirs."
            )
        depend(path)
        self._block = next(self._blocks)
        text = read_text(path)
        self._symbols.spend(len(text) // 1024)
        with self._nested():
            ending = yield from self._run(self._lines(text, str(path)))
        self._block = next(self._blocks)
        return ending

    def _expand(self, text: str) -> str:
        text = self._symbols.expand(text)
        if "?" in text or "$" in text:
            text = _LOCAL.sub(lambda m: f".L{m[1].rstrip('?')}${self._block}" if m[1] else m[0], text)
        if self.gnu and ("b" in text or "f" in text):
            text = _NUMBERED.sub(self._numbered_label, text)
        return text

    def _numbered_label(self, match: re.Match[str]) -> str:
        """GNU's `1b` and `1f`: the nearest label `1:` backwards or forwards."""
        if not match[1] or (match[2] == "b" and not self._numbered[match[1]]):
            return match[0]
        return f".L{match[1]}${self._numbered[match[1]] + (match[2] == 'f')}"

    def _label_name(self, label: str) -> str:
        if label.isdecimal():
            self._numbered[label] += 1
            return f".L{label}${self._numbered[label]}"
        name = self._expand(label) if label else ""
        if name != label and not re.fullmatch(expressions.SYMBOL, name):
            raise BuildError(f"'{label}' cannot be a label, as it stands for '{name}'")
        if parse_register(name) is not None and not self.gnu:
            raise BuildError(f"{name} is a register, so it cannot be a label")
        self._seen.add(name)
        return name

    def _label(self, place: Statement, label: str) -> Iterator[Statement]:
        if label:
            yield place._replace(label=self._label_name(label))

    def _statement(self, place: Statement, fields: Fields, line: _Line) -> Flow:
        label, parallel, predicate, word, rest = fields
        self._parallel |= parallel
        if word.upper() not in MNEMONICS and word in self._symbols.values:
            _, _, inner, word, rest = syntax.split_fields(f" {self._symbols.expand(word)} {rest}")
            predicate = predicate or inner
        if rest.startswith("=") and word not in ("", "="):
            label, word, rest = word, "=", rest[1:]
        if word.startswith(".") or word == "=":
            if parallel or predicate:
                raise BuildError(f"{word} is a directive, so it cannot be parallel or conditional")
            return (yield from self._directive(place, label, word.lower(), rest, line))
        if word in self._macros:
            if predicate:
                raise BuildError(f"the call of macro {word} cannot be conditional")
            yield from self._label(place, label)
            return (yield from self._call(place, self._macros[word], rest))
        if rest.startswith(":") and word:
            yield from self._label(place, label)
            again = syntax.split_fields(word + rest)
            if again.label:
                return (
                    yield from self._statement(
                        place, again._replace(parallel=parallel or again.parallel), line
                    )
                )
        if not word:
            if rest or predicate:
                fix = "Assembly is not run through the C preprocessor: use .include, .set and .if."
                raise BuildError(
                    f"cannot read '{line.text.strip()}'", fix=fix if rest.startswith("#") else ""
                )
            yield from self._label(place, label)
            return ""
        rest, bars, following = rest.partition("||")
        unit, operands = syntax.split_unit(self._expand(rest).strip())
        yield Statement(
            place.file,
            place.line,
            self._label_name(label) if label else "",
            self._parallel,
            "".join(self._expand(predicate).split()) if predicate else "",
            word.upper(),
            unit,
            split_operands(operands, self.gnu),
            place.origin,
        )
        self._parallel = False
        if bars:
            with self._nested():
                yield from self._statement(place, syntax.split_fields(bars + following), line)
        return ""

    def _directive(self, place: Statement, label: str, word: str, rest: str, line: _Line) -> Flow:
        if word in (".set", ".equ", "="):
            yield from self._set(place, label, rest)
            return ""
        label = self._label_name(label) if label else ""
        if word in _NEW_BLOCK:
            self._block = next(self._blocks)
        if word not in _OWN_DIRECTIVES:
            operands = split_operands(self._expand(rest), self.gnu)
            yield Statement(place.file, place.line, label, False, "", word, "", operands, place.origin)
            return ""
        if label:
            yield place._replace(label=label)
        match word:
            case ".asg" | ".eval" | ".define":
                text, comma, name = (part.strip() for part in rest.rpartition(","))
                if not comma:
                    raise BuildError(f"{word} takes a value and a name", fix=f"Write {word} A4, name.")
                text = self._symbols.expand(text)
                self._symbols.assign(name, str(self.constant(text)) if word == ".eval" else unquote(text))
            case ".unasg" | ".undefine":
                self.forget_names([rest])
            case ".var":
                self._symbols.values.update(dict.fromkeys(split_operands(rest), ""))
            case ".include" | ".copy":
                return (yield from self._include(line, unquote(self._symbols.expand(rest))))
            case ".emsg" | ".error" | ".err":
                raise BuildError(unquote(self._symbols.expand(rest)) or f"{word} was reached")
            case ".wmsg" | ".warning":
                self.notes.append(Note(unquote(self._symbols.expand(rest)), place.file, place.line))
            case ".break" | ".mexit" | ".exitm":
                if not self._depth:
                    raise BuildError(f"{word} is outside any loop or macro")
                return word if not rest or self.constant(self._expand(rest)) else ""
            case ".end":
                return word
            case ".endm" | ".endloop" | ".endr":
                raise BuildError(f"{word} closes nothing")
        return ""

    def _set(self, place: Statement, name: str, text: str) -> Iterator[Statement]:
        reassignable = not name
        if reassignable:
            name, _, text = (part.strip() for part in text.partition(","))
        elif not self.gnu and parse_register(self._symbols.values.get(name, "")) is None:
            name = self._label_name(name)
        if not re.fullmatch(expressions.SYMBOL, name) or not text:
            raise BuildError(
                ".set takes a name and a value", fix="Write `name .set 4`, with the name in column 1."
            )
        text = self._expand(text).strip()
        if parse_register(text.partition(":")[0]) is not None:
            self._symbols.assign(name, text)
            return
        self._seen.add(name)
        with suppress(Unresolved):
            value = expressions.evaluate(expressions.parse(text, self.gnu), self.lookup)
            if isinstance(value, int | float):
                if self.constants.get(name, value) != value and not (reassignable or self.gnu):
                    raise BuildError(
                        f"'{name}' is already set", fix="Use .asg or .eval for a value that changes."
                    )
                if reassignable or self.gnu:
                    # Each use sees the value of its own time.
                    self._symbols.assign(name, f"({value})" if value < 0 else str(value))
                self.constants[name] = value
        yield place._replace(label=name, mnemonic=".set", operands=(text,))


_OWN_DIRECTIVES = {
    *(".asg", ".eval", ".define", ".unasg", ".undefine", ".var", ".include", ".copy", ".newblock"),
    *(".emsg", ".error", ".err", ".wmsg", ".warning", ".mmsg"),
    *(".break", ".mexit", ".exitm", ".end", ".endm", ".endloop", ".endr"),
}


def _fill(body: Sequence[_Line], values: Mapping[str, str]) -> list[_Line]:
    """GNU's macros name a parameter with a backslash."""

    def replace(match: re.Match[str]) -> str:
        return "" if match[1] == "()" else values.get(match[1], match[0])

    return [line._replace(text=re.sub(r"\\(\w+|@|\(\))", replace, line.text)) for line in body]


def find_included(name: str, folders: Sequence[Path]) -> Path | None:
    """Projects from Windows write backslashes, and spell their files' names in any case."""
    paths = [folder / name.replace("\\", "/") for folder in folders]
    depend(*paths)
    return next(filter(None, map(_find_file, paths)), None)


def _find_file(path: Path) -> Path | None:
    with suppress(OSError):
        if path.is_file():
            return path
        return next(
            (p for p in path.parent.iterdir() if p.name.lower() == path.name.lower() and p.is_file()), None
        )
    return None
