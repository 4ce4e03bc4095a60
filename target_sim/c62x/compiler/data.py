"""Symbols and initialised data, as assembly."""

import json
import os
import re
from collections.abc import Iterator
from typing import Literal

from target_sim.c62x.compiler.words import Unsupported
from target_sim.errors import BuildError
from target_sim.image import Location
from target_sim.toolchain import llvm_ir
from target_sim.toolchain.dialect import Translation

_RESERVED = re.compile(r"[ab]\d\d?|amr|csr|ifr|isr|icr|ier|istp|irp|nrp|pce1|sp|fp|dp", re.IGNORECASE)
_BYTES_A_LINE = 32


def linkage(flags: dict[str, object]) -> Literal["global", "weak", "local"]:
    if "internal" in flags or "private" in flags:
        return "local"
    return "weak" if any(word.startswith(("weak", "linkonce", "common")) for word in flags) else "global"


class Symbols:
    def __init__(self, module: llvm_ir.Module, translation: Translation) -> None:
        self.module, self.translation = module, translation
        self.variables = [
            v for v in module.globals.values() if v.initializer and not v.name.endswith(".used")
        ]
        """Those that this file defines."""

    def name(self, name: str) -> str:
        """As assembly spells it. TI's leading underscore keeps a name from being read as a register."""
        name = name.removeprefix("\x01")
        if _RESERVED.fullmatch(name):
            return "_" + name
        return re.sub(r"^\.|[^\w.]", lambda m: f"_{ord(m[0]):x}_", name, flags=re.ASCII)

    def section(self, name: str, flags: dict[str, object], default: str) -> str:
        """Each function and variable has a section of its own, so that the linker can place or drop it."""
        chosen = self.translation.sections.get(name.rpartition(".")[2]) or flags.get("section")
        return f"{chosen}:{self.name(name)}" if chosen else f"{default}.{self.name(name)}"

    def align_bytes(self, name: str) -> int:
        """What can be relied on. Clang's figure for an array defined elsewhere is a guess."""
        variable = self.module.globals.get(name)
        if not variable or "alias" in variable.flags:
            return 1
        if variable.initializer is None or linkage(variable.flags) == "weak":
            return min(variable.type.align_bytes, variable.flags.get("align", 1))
        return max(int(variable.flags.get("align", 1)), 8 if variable.type.size_bytes >= 8 else 1)

    def label_number(self, function: str, label: str) -> int:
        """The address of a C label is its block's number, and a computed goto is a switch on that."""
        return 1 + [block.name for block in self.module.functions[function].blocks].index(label)

    def address(self, value: llvm_ir.Value) -> tuple[str | None, int]:
        """A constant as a symbol, if any, and a number."""
        if value.kind == "global":
            return self.name(value.data), 0
        if value.kind == "blockaddress":
            return None, self.label_number(*value.data)
        if value.kind != "expression":
            return None, value.data or 0
        made = value.data
        (symbol, number), *rest = map(self.address, made.operands)
        if made.opcode == "getelementptr" and not any(other for other, _ in rest):
            number += rest[0][1] * made.element.size_bytes
            type = made.element
            for _, index in rest[1:]:
                type, offset = type.member(index)
                number += offset
            return symbol, number
        if made.opcode in ("ptrtoint", "inttoptr", "bitcast", "trunc"):
            return symbol, number
        if made.opcode == "add" and not (symbol and rest[0][0]):
            return symbol or rest[0][0], number + rest[0][1]
        if made.opcode == "sub" and rest[0][0] in (None, symbol):
            return None if rest[0][0] else symbol, number - rest[0][1]
        raise Unsupported("an initialiser that is not an address plus a constant")

    def _position(self, item: llvm_ir.Function | llvm_ir.Global) -> llvm_ir.Position:
        metadata, described = self.module.metadata, item.metadata.get("dbg", "")
        return metadata.position(metadata.fields(described).get("var", described))

    def declared(self, items: list[llvm_ir.Function | llvm_ir.Global]) -> dict[str, Location]:
        positions = {self.name(item.name): self._position(item) for item in items}
        return {
            name: Location(os.path.normpath(at.file), at.line) for name, at in positions.items() if at.line
        }

    def assembly(self) -> str:
        lines = []
        for items in (self.module.globals, self.module.functions):
            lines += [f"\t.weak\t{self.name(name)}" for name in items if "extern_weak" in items[name].flags]
        for variable in self.variables:
            assert variable.initializer
            try:
                lines += self._variable(variable, variable.initializer)
            except Unsupported as error:
                file, line, *_ = self._position(variable)
                if variable.name in ("llvm.global_ctors", "llvm.global_dtors") and variable.initializer.data:
                    _, function, _ = variable.initializer.data[0].data
                    file, line, *_ = self._position(self.module.functions[function.data])
                raise BuildError(f"cannot compile {error}", file or None, line or None) from None
        return "\n".join([*lines, ""])

    def _variable(self, variable: llvm_ir.Global, value: llvm_ir.Value) -> Iterator[str]:
        name, flags, size = self.name(variable.name), variable.flags, variable.type.size_bytes
        if variable.name.startswith("llvm.global_") and not size:
            return
        if variable.name.startswith("llvm.") or "ifunc" in flags:
            raise Unsupported("a constructor, destructor or other function that the loader would have to run")
        if linkage(flags) != "local":
            yield f"\t.{linkage(flags)}\t{name}"
        if "alias" in flags:
            yield f"\t.set\t{name}, {_spell(*self.address(value))}"
            return
        pieces = list(self._pieces(value, 0))
        kind = ".const" if "constant" in flags else ".data" if pieces else ".bss"
        section = self.section(variable.name, flags, kind)
        attributes = '"a"' if kind == ".const" else '"aw",@nobits' if section.startswith(".bss.") else '"aw"'
        yield f"\t.section\t{json.dumps(section)},{attributes}"
        yield f"\t.balign\t{max(self.align_bytes(variable.name), flags.get('align', 1))}"
        yield f"\t.type\t{name}, @object\n\t.size\t{name}, {size}\n{name}:"
        done = 0
        for offset, piece in [*_joined(pieces), (max(size, 1), b"")]:
            if offset > done:
                yield f"\t.space\t{offset - done}"
            if isinstance(piece, str):
                yield f"\t.4byte\t{piece}"
            else:
                for start in range(0, len(piece), _BYTES_A_LINE):
                    yield "\t.byte\t" + ",".join(map(str, piece[start : start + _BYTES_A_LINE]))
            done = offset + (4 if isinstance(piece, str) else len(piece))

    def _pieces(self, value: llvm_ir.Value, offset: int) -> Iterator[tuple[int, bytes | str]]:
        """What is not all zero, by offset: bytes, or the text of an address."""
        if value.kind == "aggregate":
            for member, (_, start) in zip(value.data, value.type.members(), strict=True):
                yield from self._pieces(member, offset + start)
        elif value.kind == "bytes":
            yield offset, value.data
        else:
            symbol, number = self.address(value)
            size = (value.type.bits + 7) // 8
            if symbol and size < 4:
                raise Unsupported("an address cut to fewer than 32 bits in an initialiser")
            if symbol:
                yield offset, _spell(symbol, number)
            elif number:
                yield offset, (number % (1 << value.type.bits)).to_bytes(size, "little")


def _spell(symbol: str | None, number: int) -> str:
    return f"{symbol}{number:+}" if number else str(symbol)


def _joined(pieces: list[tuple[int, bytes | str]]) -> list[tuple[int, bytearray | str]]:
    joined: list[tuple[int, bytearray | str]] = []
    for offset, piece in pieces:
        start, last = joined[-1] if joined else (0, "")
        if isinstance(piece, bytes) and isinstance(last, bytearray) and offset - start - len(last) < 16:
            last += bytes(offset - start - len(last)) + piece
        else:
            joined.append((offset, piece if isinstance(piece, str) else bytearray(piece)))
    return joined
