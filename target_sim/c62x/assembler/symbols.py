"""The symbols of one file: labels, `.set` values, and what `.global`, `.type` and `.size` say of them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from target_sim.c62x.assembler import expressions
from target_sim.c62x.assembler.expressions import Unresolved
from target_sim.c62x.assembler.sections import Mark, Position, Section
from target_sim.c62x.assembler.syntax import Statement
from target_sim.c62x.objects import Definition, Expression
from target_sim.errors import BuildError
from target_sim.image import Location

MAX_TERMS = 1000
"""In an expression, once the symbols that stand for expressions are written out."""


def is_temporary(name: str) -> bool:
    """Compilers' labels, which reports leave out."""
    return name.startswith((".L", "$C$"))


class SymbolTable:
    def __init__(self, constants: dict[str, int | float]) -> None:
        self.constants = constants
        self.marks: dict[str, Mark] = {}
        self.aliases: dict[str, Expression] = {}
        self.bindings: dict[str, Literal["local", "global", "weak", "common"]] = {}
        self.functions: set[str] = set()
        self.sizes: dict[str, Expression] = {}
        self._statements: dict[str, Statement] = {}

    def define(self, name: str, value: Mark | Expression, statement: Statement) -> None:
        reassigned = name in self.constants and name not in self.marks and not isinstance(value, Mark)
        if (earlier := self._statements.get(name)) and not reassigned:
            fix = "In a macro, end the label with '?'." if statement.origin else ""
            raise BuildError(f"'{name}' is already defined at {earlier.file}:{earlier.line}", fix=fix)
        self._statements[name] = statement
        if isinstance(value, Mark):
            self.marks[name] = value
        else:
            self.aliases[name] = (self.constants[name],) if name in self.constants else value

    def lookup(self, name: str) -> int | float | Position:
        if name in self.constants:
            return self.constants[name]
        if (mark := self.marks.get(name)) and mark.offset is not None:
            return Position(mark.section, mark.offset)
        if name in self.aliases:
            return expressions.evaluate(self._written_out((name,)), self.lookup)
        raise Unresolved(name)

    def _written_out(self, expression: Expression) -> Expression:
        waiting = list(reversed(expression))
        done: list[int | float | str] = []
        for _ in range(MAX_TERMS + len(expression)):
            item = waiting.pop()
            if item in self.constants:
                done.append(self.constants[str(item)])
            elif item in self.aliases:
                waiting += reversed(self.aliases[str(item)])
            else:
                done.append(item)
            if not waiting:
                return tuple(done)
        name = next(name for name in expressions.symbols(expression) if name in self.aliases)
        raise BuildError(f"'{name}' is defined in terms of itself, or of more than {MAX_TERMS} terms")

    def resolve(self, expression: Expression) -> int | float | Expression:
        """The value, or else the expression in terms that the linker knows."""
        try:
            value = expressions.evaluate(expression, self.lookup)
        except Unresolved:
            value = None
        return value if isinstance(value, int | float) else self._written_out(expression)

    def definitions(self, sections: Sequence[Section]) -> dict[str, Definition]:
        """What the linker needs, once the sections are laid out."""
        indices = {section: index for index, section in enumerate(sections)}
        found = {}
        for name, statement in self._statements.items():
            binding, location = self.bindings.get(name, "local"), Location(statement.file, statement.line)
            try:
                value = self.lookup(name)
                size = expressions.evaluate(self.sizes.get(name, (0,)), self.lookup)
            except Unresolved as error:
                if binding == "local" and name not in self.marks:
                    continue
                raise statement.error(
                    f"'{name}' depends on '{error.name}', which this file does not define"
                ) from None
            except BuildError as error:
                raise statement.locate(error) from None
            if not isinstance(value, Position):
                found[name] = Definition(
                    None, expressions.as_integer(value), 0, "absolute", binding, location
                )
            elif value.section in indices:
                entry = name in self.functions or (binding != "local" and not is_temporary(name))
                kind: Literal["function", "label", "object"] = "function" if entry else "label"
                if not value.section.code:
                    kind = "label" if is_temporary(name) else "object"
                size = max(size, 0) if isinstance(size, int) else 0
                found[name] = Definition(indices[value.section], value.offset, size, kind, binding, location)
        _measure(found, sections)
        return found


def _measure(definitions: dict[str, Definition], sections: Sequence[Section]) -> None:
    """A function or object without a `.size` reaches to the next one."""
    members = defaultdict(list)
    for name, definition in definitions.items():
        if definition.section is not None and not is_temporary(name):
            members[definition.section].append(definition)
    for index, group in members.items():
        group.sort(key=lambda each: (each.offset, each.kind == "label"))
        if group[0].kind == "label":
            group[0].kind = "function"
        owners = [each for each in group if each.kind != "label"]
        starts = [*(each.offset for each in owners), sections[index].size_bytes]
        for each in owners:
            following = bisect_right(starts, each.offset, hi=len(starts) - 1)
            each.size_bytes = each.size_bytes or max(starts[following] - each.offset, 0)
