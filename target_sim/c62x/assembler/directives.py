"""The first pass: statements go into sections, and directives take effect (SPRU186N chapter 4)."""

import re
import struct
from collections.abc import Iterator
from itertools import count

from target_sim.c62x.assembler import expressions, structures
from target_sim.c62x.assembler.mnemonics import MNEMONICS
from target_sim.c62x.assembler.operands import require_register
from target_sim.c62x.assembler.sections import Data, Section
from target_sim.c62x.assembler.source import Reader
from target_sim.c62x.assembler.symbols import SymbolTable
from target_sim.c62x.assembler.syntax import Statement, is_string, string_bytes, unquote
from target_sim.c62x.objects import DATA_PAGE, Expression
from target_sim.c62x.packets import MAX_INSTRUCTIONS
from target_sim.errors import BuildError, suggest
from target_sim.image import Location

MAX_ALIGN_BYTES = 1 << 20
MAX_DATA_BYTES = 64 << 20
"""Of initialised data in one file. No board has more memory."""

_INTEGERS = {
    **dict.fromkeys((".byte", ".ubyte", ".char", ".uchar", ".string", ".ascii", ".asciz", ".cstring"), 1),
    **dict.fromkeys((".half", ".uhalf", ".short", ".ushort", ".hword", ".2byte"), 2),
    **dict.fromkeys((".word", ".uword", ".int", ".uint", ".long", ".ulong", ".4byte"), 4),
    **dict.fromkeys((".quad", ".8byte"), 8),
}
_REALS = {".float": 4, ".single": 4, ".double": 8}
_IGNORED = re.compile(
    r"\.(cfi_\w+|dw\w+|(dr|fc|m|ss)?(no)?list|title|page|length|width|option|tab|ident|arch|nocmp|hidden|internal"
    r"|protected|c6xabi_attribute|compiler_opts|battr|clink|retain(refs)?|sym|func|endfunc|line|block|endblock"
    r"|stag|etag|utag|eos|member|asmfunc|endasmfunc|cantunwind|handlerdata|personality(index)?|endp|elfsym)"
)
_LINEAR = (".cproc", ".proc", ".reg", ".return", ".trip", ".endproc", ".call", ".mptr", ".no_mdep")
_UNSUPPORTED = {
    ".cdecls": "Write the constants out with .set, or pass them as defines.",
    ".mlib": "Take the macros out of the archive and .include them.",
    ".org": "Give the code a section with .sect, and that an address in a linker command file.",
}
_UNLOADED = (".debug", ".comment", ".note", ".c6xabi.", ".stab")
_READ_ONLY = re.compile(r"\.(const|rodata|switch|cinit)\b")
_PAGE_OFFSET = re.compile(r"\$DPR_(byte|hword|word)\s*(\([^()]*\))", re.I)


class Collector:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.symbols = SymbolTable(reader.constants)
        reader.lookup = self._lookup
        self.sections: list[Section] = []
        self._named: dict[str, Section] = {}
        self._section = self._previous = self._open(".text")
        self._files: dict[str, str] = {}
        self._location: Location | None = None
        self._structures: dict[str, structures.Structure] = {}
        self._temporaries = count()
        self._field: tuple[Data, int] | None = None
        """The word that `.field` is filling, and the bits used."""
        self._data_bytes = 0
        self._mapped: list[str] = []

    def collect(self, statements: Iterator[Statement]) -> None:
        for statement in statements:
            try:
                if statement.mnemonic in structures.OPENERS:
                    elements = _INTEGERS | _REALS
                    found = structures.read_structure(
                        statement, statements, self.reader.constant, elements, self._structures
                    )
                    self.symbols.constants.update(found)
                elif not self._section.name.startswith(_UNLOADED) or statement.mnemonic in _SWITCHES:
                    self._take(statement)
            except BuildError as error:
                raise statement.locate(error) from None

    def parse(self, text: str) -> Expression:
        if "$" in text:
            shifts = {"byte": 0, "hword": 1, "word": 2}
            text = _PAGE_OFFSET.sub(lambda m: f"(({m[2]}-{DATA_PAGE})>>{shifts[m[1].lower()]})", text)
        return expressions.parse(text, self.reader.gnu)

    def _lookup(self, name: str) -> object:
        return self.symbols.lookup(self._here(Statement("", 0)) if name in ("$", ".") else name)

    def _here(self, statement: Statement) -> str:
        name = f".L$here{next(self._temporaries)}"
        self.symbols.define(name, self._section.mark(), statement)
        return name

    def _expression(self, text: str, statement: Statement) -> Expression:
        return tuple(self._here(statement) if item in ("$", ".") else item for item in self.parse(text))

    def _take(self, statement: Statement) -> None:
        word = statement.mnemonic
        if statement.label and word not in (".set", ".usect", ".tag", ".bes", ".field"):
            self._label(statement)
        if word.startswith("."):
            if handler := _HANDLERS.get(word):
                handler(self, statement)
            elif word in _LINEAR:
                raise BuildError(f"{word} belongs to linear assembly", fix="Give the file the ending .sa.")
            elif word in _UNSUPPORTED:
                raise BuildError(f"{word} is not supported", fix=_UNSUPPORTED[word])
            elif not _IGNORED.fullmatch(word):
                raise BuildError(
                    f"unknown directive '{word}'", fix=suggest(word, [*_HANDLERS, ".include", ".asg"])
                )
        elif word not in MNEMONICS and f".{word.lower()}" in (*_HANDLERS, ".equ", ".include"):
            raise BuildError(
                f"unknown instruction '{word}'", fix=f"A directive starts with a dot: .{word.lower()}"
            )
        elif word:
            self._instruction(statement)

    def _label(self, statement: Statement) -> None:
        self.symbols.define(statement.label, self._section.mark(), statement)

    def _instruction(self, statement: Statement) -> None:
        if any(_HERE.search(operand) for operand in statement.operands):
            # `$` is the address of the instruction's execute packet.
            name = self._here(statement)
            offset = 4 * self._section.open_slots() if statement.parallel else 0
            operands = (_HERE.sub(f"({name}-{offset})", operand) for operand in statement.operands)
            statement = statement._replace(operands=tuple(operands))
        self._section.add_instruction(statement, self._location or Location(statement.file, statement.line))
        if self._section.open_slots() > MAX_INSTRUCTIONS:
            raise BuildError(f"an execute packet holds at most {MAX_INSTRUCTIONS} instructions")

    def _operands(self, statement: Statement, least: int, most: int) -> list[str]:
        """The operands, with an empty one for each that is left out."""
        operands = statement.operands
        if not least <= len(operands) <= most:
            wanted = f"{least} to {most} operands" if least < most else f"{least} operand{'s' * (least != 1)}"
            raise BuildError(f"{statement.mnemonic} takes {wanted}, not {len(operands)}")
        return [*operands, *[""] * (most - len(operands))]

    def _size(self, text: str, default: int = 0) -> int:
        size = self.reader.constant(text) if text else default
        if not 0 <= size < 1 << 32:
            raise BuildError(f"{size} is not a possible size")
        return size

    def _boundary(self, size_bytes: int) -> int:
        if size_bytes & size_bytes - 1 or size_bytes > MAX_ALIGN_BYTES:
            raise BuildError(
                f"an alignment must be a power of two up to {MAX_ALIGN_BYTES:,} bytes, not {size_bytes}"
            )
        return max(size_bytes, 1)

    def _open(self, name: str) -> Section:
        if name not in self._named:
            self._named[name] = Section(name, writable=not _READ_ONLY.match(name))
            self.sections.append(self._named[name])
        return self._named[name]

    def switch_section(self, statement: Statement) -> None:
        word = statement.mnemonic
        if word == ".bss" and statement.operands:
            self.reserve(statement)
            return
        name = self._previous.name if word == ".previous" else word
        if word in (".sect", ".section"):
            name = unquote(self._operands(statement, 1, 6)[0])
        self._previous, self._section = self._section, self._open(name)
        self._section.named_text = name.startswith(".text")

    def reserve(self, statement: Statement) -> None:
        """Each reservation is a section of its own, so that it can be placed by name."""
        word = statement.mnemonic
        first, size, alignment, bank = self._operands(statement, 2, 4)
        name, section_name = (statement.label, unquote(first)) if word == ".usect" else (first, ".bss")
        size_bytes = self._size(size)
        natural = min(1 << max(size_bytes.bit_length() - 1, 0), 4)
        section = Section(".far" if word in (".comm", ".lcomm", ".farcommon") else section_name)
        section.align_bytes, section.bank_offset = (
            self._boundary(self._size(alignment, natural)),
            self._size(bank),
        )
        self.sections.append(section)
        if name:
            self.symbols.define(_symbol(name), section.mark(), statement)
        section.add_data(Data(size_bytes, statement))
        if "comm" in word and word != ".lcomm":
            self.symbols.bindings[name] = "local" if self.symbols.bindings.get(name) == "local" else "common"

    def align(self, statement: Statement) -> None:
        size = self._size(self._operands(statement, 0, 3)[0], 0)
        if statement.mnemonic == ".p2align" or (statement.mnemonic == ".align" and self.reader.gnu):
            size = 1 << min(size, 32)
        self._field = None
        self._section.align(self._boundary(size))

    def space(self, statement: Statement) -> None:
        size, fill = self._operands(statement, 1, 2)
        size_bytes, byte = self._size(size), self.reader.constant(fill or "0") & 255
        self._emit(Data(size_bytes, statement, bytes([byte]) * self._spend(size_bytes) if byte else b""))
        if statement.mnemonic == ".bes" and statement.label:
            self.symbols.define(statement.label, (self._here(statement), 1, "-"), statement)

    def fill(self, statement: Statement) -> None:
        repeat, size, value = self._operands(statement, 1, 3)
        element = (self.reader.constant(value or "0") % (1 << 32)).to_bytes(8, "little")[
            : self._size(size, 1)
        ]
        size_bytes = self._spend(self._size(repeat) * len(element))
        self._emit(Data(size_bytes, statement, element * self._size(repeat)))

    def _spend(self, size_bytes: int) -> int:
        self._data_bytes += size_bytes
        if self._data_bytes > MAX_DATA_BYTES:
            raise BuildError(
                f"the file has more than the limit of {MAX_DATA_BYTES >> 20} MiB of initialised data"
            )
        return size_bytes

    def _emit(self, data: Data, align_bytes: int = 1) -> None:
        self._field = None
        self._section.align(1 if self.reader.gnu else align_bytes, with_labels=True)
        self._section.add_data(data)

    def integers(self, statement: Statement) -> None:
        word, gnu = statement.mnemonic, self.reader.gnu
        size_bytes = _INTEGERS[word]
        alignment = 1 if word[1].isdigit() else size_bytes
        terminated = word in (".asciz", ".cstring") or (word == ".string" and gnu)
        for text in statement.operands:
            if is_string(text, gnu):
                characters = (
                    string_bytes(text, gnu or word in (".ascii", ".asciz", ".cstring")) + b"\0" * terminated
                )
                content = b"".join(character.to_bytes(size_bytes, "little") for character in characters)
                self._emit(Data(len(content), statement, content), alignment)
            else:
                self._emit(Data(size_bytes, statement, b"", self._expression(text, statement)), alignment)

    def reals(self, statement: Statement) -> None:
        size_bytes = _REALS[statement.mnemonic]
        for text in statement.operands:
            value = self.symbols.resolve(self.parse(re.sub(r"^0[fd](?=[-+.\d])", "", text)))
            if isinstance(value, tuple):
                raise BuildError(f"'{text}' is not a known constant here")
            try:
                content = struct.pack("<f" if size_bytes == 4 else "<d", value)
            except OverflowError:
                raise BuildError(f"{text} is too large for a float") from None
            self._emit(Data(size_bytes, statement, content), size_bytes)

    def field(self, statement: Statement) -> None:
        """Fields fill a word from its low end, and never straddle two."""
        text, width = self._operands(statement, 1, 2)
        bits = self._size(width, 32)
        if not 1 <= bits <= 32:
            raise BuildError(f"a field has 1 to 32 bits, not {bits}")
        section = self._section
        data, used = self._field or (None, 0)
        if data and used % 8 and statement.label and used + bits <= 32:
            raise BuildError("a label cannot name a field that starts inside a byte")
        full = bits > 8 * (-section.size_bytes % 4) + -used % 8
        if data is None or statement.label or full or section.items[-1:] != [data]:
            section.align(4 if bits > 8 * (-section.size_bytes % 4) else 1, with_labels=True)
            if statement.label:
                self._label(statement)
            data, used = Data(0, statement), 0
            section.add_data(data)
        if bits == 32:
            data.expression = self._expression(text, statement)
        else:
            value = int.from_bytes(data.content, "little") | self.reader.constant(text) % (1 << bits) << used
            data.content = value.to_bytes((used + bits + 7) // 8, "little")
        self._section.size_bytes += (used + bits + 7) // 8 - data.size_bytes
        data.size_bytes = (used + bits + 7) // 8
        self._field = data, used + bits

    def set(self, statement: Statement) -> None:
        self.symbols.define(statement.label, self._expression(statement.operands[0], statement), statement)

    def tag(self, statement: Statement) -> None:
        (name,) = self._operands(statement, 1, 1)
        if name not in self._structures or not statement.label:
            raise BuildError(".tag takes a label and a structure", fix=suggest(name, self._structures))
        for member, offset in self._structures[name].members.items():
            self.symbols.define(f"{statement.label}.{member}", (statement.label, offset, "+"), statement)

    def load_label(self, statement: Statement) -> None:
        """Sections are loaded where they run, so `.label` is a plain label."""
        self._label(statement._replace(label=_symbol(self._operands(statement, 1, 1)[0])))

    def map_registers(self, statement: Statement) -> None:
        """TI's assembly optimizer keeps the names of linear assembly in its output: `.map sum/A4`."""
        for text in statement.operands:
            name, _, register = (part.strip() for part in text.partition("/"))
            require_register(register)
            self.reader.name_register(name, register)
            self._mapped.append(name)

    def clear_map(self, statement: Statement) -> None:
        self.reader.forget_names(self._mapped)
        self._mapped = []

    def bind(self, statement: Statement) -> None:
        word = statement.mnemonic
        for name in map(_symbol, filter(None, statement.operands)):
            if word in (".weak", ".local"):
                self.symbols.bindings[name] = "weak" if word == ".weak" else "local"
            else:
                self.symbols.bindings.setdefault(name, "global")

    def describe(self, statement: Statement) -> None:
        name, text = self._operands(statement, 2, 2)
        if statement.mnemonic == ".size":
            self.symbols.sizes[name] = self._expression(text, statement)
        elif "func" in text.lower():
            self.symbols.functions.add(name)

    def source_file(self, statement: Statement) -> None:
        text = ",".join(statement.operands)
        if numbered := re.match(r'(\d+)[\s,]+(?:("[^"]*")\s+)?("(?:[^"\\]|\\.)*")', text):
            parts = [
                string_bytes(part, True).decode(errors="replace") for part in numbered.groups()[1:] if part
            ]
            self._files[numbered[1]] = parts[-1] if parts[-1].startswith("/") else "/".join(parts)

    def source_line(self, statement: Statement) -> None:
        numbers = re.match(r"(\d+)[\s,]+(\d{1,9})\b", ",".join(statement.operands))
        if numbers and numbers[1] in self._files:
            self._location = Location(self._files[numbers[1]], int(numbers[2]))


def _symbol(name: str) -> str:
    if not re.fullmatch(expressions.SYMBOL, name):
        raise BuildError(f"'{name}' is not a symbol's name")
    return name


_HERE = re.compile(r"(?<![\w.$'])[$.](?![\w.$'])")
_SWITCHES = (".text", ".data", ".const", ".bss", ".sect", ".section", ".previous")
_HANDLERS = {
    **dict.fromkeys(_SWITCHES, Collector.switch_section),
    **dict.fromkeys(
        (".usect", ".comm", ".lcomm", ".scomm", ".common", ".nearcommon", ".farcommon"), Collector.reserve
    ),
    **dict.fromkeys((".align", ".balign", ".p2align"), Collector.align),
    **dict.fromkeys((".space", ".bes", ".skip", ".zero"), Collector.space),
    **dict.fromkeys(_INTEGERS, Collector.integers),
    **dict.fromkeys(_REALS, Collector.reals),
    **dict.fromkeys((".global", ".globl", ".def", ".ref", ".extern", ".weak", ".local"), Collector.bind),
    **dict.fromkeys((".field", ".bits"), Collector.field),
    **dict.fromkeys((".type", ".size"), Collector.describe),
    ".fill": Collector.fill,
    ".set": Collector.set,
    ".tag": Collector.tag,
    ".label": Collector.load_label,
    ".map": Collector.map_registers,
    ".clearmap": Collector.clear_map,
    ".file": Collector.source_file,
    ".loc": Collector.source_line,
}
