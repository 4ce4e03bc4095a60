"""Finds what each name refers to, and takes from the library only what is used."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from target_sim.c62x.assembler.expressions import symbols
from target_sim.c62x.objects import Definition, Expression, Fixup, InputSection, Module
from target_sim.errors import BuildError, suggest

Library = Callable[[str], Module | None]
"""The module that defines a symbol; the same object each time."""

_STRENGTH = {"weak": 0, "common": 1, "global": 2}
_MAX_LISTED = 8


@dataclass(eq=False)
class Piece:
    """An input section that goes into the image."""

    section: InputSection
    unit: "Unit"
    names: list[str] = field(default_factory=list)
    """Of the symbols in it."""
    address: int = 0
    trampolines: dict[Expression, Fixup] = field(default_factory=dict)
    """A branch for each target that is out of reach."""


@dataclass(frozen=True)
class Target:
    unit: "Unit"
    definition: Definition

    @property
    def piece(self) -> Piece | None:
        return None if self.definition.section is None else self.unit.pieces[self.definition.section]

    @property
    def address(self) -> int:
        piece = self.piece
        return self.definition.offset + (piece.address if piece else 0)


class Unit:
    """A module in a link."""

    def __init__(self, module: Module, library: bool = False) -> None:
        self.module, self.library = module, library
        self.pieces = [Piece(section, self) for section in module.sections]
        self.targets: dict[str, Target | None] = {}
        """What its references mean. None is left to the linker's own symbols, or else is a weak zero."""
        for name, definition in module.definitions.items():
            if definition.section is not None:
                self.pieces[definition.section].names.append(name)


def spellings(name: str) -> tuple[str, ...]:
    """TI's COFF tools put an underscore before each C name, and the later ELF tools do not."""
    return (name, name[1:], f"_{name}") if name.startswith("_") else (name, f"_{name}")


class Resolver:
    def __init__(self, modules: Sequence[Module], library: Library, provided: Iterable[str]) -> None:
        self.units = [Unit(module) for module in modules]
        self.globals: dict[str, Target] = {}
        self._library, self._provided = library, set(provided)
        self._loaded: dict[str, Unit] = {}
        for unit in self.units:
            for name, definition in unit.module.definitions.items():
                if definition.binding != "local":
                    self._export(name, Target(unit, definition))

    def _export(self, name: str, target: Target) -> None:
        new = target.definition
        old = self.globals.setdefault(name, target).definition
        if old is not new and old.binding == new.binding == "global":
            if old.section is None and new.section is None and old.offset == new.offset:
                return
            where = f"{old.location.file}:{old.location.line}"
            raise BuildError(f"'{name}' is also defined at {where}", new.location.file, new.location.line)
        if (_STRENGTH[new.binding], new.size_bytes * (new.binding == "common")) > (
            _STRENGTH[old.binding],
            old.size_bytes * (old.binding == "common"),
        ):
            self.globals[name] = target

    def resolve(self) -> list[Piece]:
        """Every section of the user's files, and the library's sections that those lead to."""
        pieces = [piece for unit in self.units for piece in unit.pieces]
        kept = set(pieces)
        missing: dict[str, Fixup] = {}
        for piece in pieces:
            unit = piece.unit
            for fixup in piece.section.fixups:
                for name in symbols(fixup.expression):
                    if name in unit.targets:
                        continue
                    target = unit.targets[name] = self.find(unit, name)
                    if target and (found := target.piece) and found not in kept:
                        kept.add(found)
                        pieces.append(found)
                    elif not (target or name in self._provided or name in unit.module.weak_references):
                        missing.setdefault(name, fixup)
        if missing:
            raise self._undefined(missing)
        return pieces

    def find(self, unit: Unit, name: str) -> Target | None:
        own = unit.module.definitions.get(name)
        if own and own.binding == "local":
            return Target(unit, own)
        if name in self.globals or name in self._provided:
            return self.globals.get(name)
        if own:
            return Target(unit, own)
        for other in spellings(name)[1:]:
            # Between two C files the underscore is part of the name.
            if (target := self.globals.get(other)) and not (_is_c(unit) and _is_c(target.unit)):
                return target
        if name in unit.module.weak_references:
            return None
        helper = f"__c6xabi_{name.lstrip('_')}"
        wanted = (name, name[1:], helper) if name.startswith("_") and not _is_c(unit) else (name,)
        return next(filter(None, map(self._from_library, wanted)), None)

    def _from_library(self, name: str) -> Target | None:
        module = self._library(name)
        if module is None or name not in module.definitions:
            return None
        if module.file not in self._loaded:
            self._loaded[module.file] = Unit(module, library=True)
        unit = self._loaded[module.file]
        return Target(unit, unit.module.definitions[name])

    def _undefined(self, missing: Mapping[str, Fixup]) -> BuildError:
        (name, fixup), *others = missing.items()
        cause = f"undefined symbol '{name}'"
        if others:
            listed = (
                f"'{other}' ({use.location.file}:{use.location.line})" for other, use in others[:_MAX_LISTED]
            )
            cause += f"; also {', '.join(listed)}{', ...' if others[_MAX_LISTED:] else ''}"
        known = {each: unit for unit in self.units for each in unit.module.definitions if each[0] != "."}
        if hidden := next((each for each in spellings(name) if each in known), None):
            file = known[hidden].module.file
            fix = f"{file} defines '{hidden}', but only for itself: make it global."
        else:
            close = suggest(name, known)
            fix = close if close.startswith("Did") else "Add the file that defines it to the sources."
        return BuildError(cause, fixup.location.file, fixup.location.line, fix)


def _is_c(unit: Unit) -> bool:
    return unit.module.file.lower().endswith(".c")
