"""The second pass: with every label in place, statements become words and fixups."""

from pathlib import Path

from target_sim.c62x.assembler import expressions
from target_sim.c62x.assembler.directives import MAX_DATA_BYTES, Collector
from target_sim.c62x.assembler.sections import Data, Packet, Section, Slot
from target_sim.c62x.assembler.selection import Choices, assign_units, select
from target_sim.c62x.assembler.source import Reader
from target_sim.c62x.assembler.syntax import Statement
from target_sim.c62x.instruction import encode
from target_sim.c62x.isa import FETCH_PACKET_BYTES, zext
from target_sim.c62x.objects import Compiled, Expression, Fixup, InputSection, Module
from target_sim.c62x.packets import Conflict
from target_sim.errors import BuildError
from target_sim.image import Location, Note
from target_sim.options import BuildOptions

_MVKH_REACH = 64
"""Instructions after an MVK in which an MVKH to its register shows that only the low half is meant."""


def assemble_file(path: Path, options: BuildOptions) -> Module:
    reader = Reader(options.include_dirs, options.defines)
    collector = Collector(reader)
    collector.collect(reader.read_file(path))
    module = _Encoder(collector).finish(Compiled(text=""), str(path))
    module.source.notes = tuple(dict.fromkeys(reader.notes))
    return module


def assemble_compiled(source: Compiled, name: str) -> Module:
    """A compiler's output, which is in GNU's dialect. `name` is what an error in it is reported under."""
    reader = Reader()
    collector = Collector(reader)
    collector.collect(reader.read_generated(source.text, name))
    module = _Encoder(collector).finish(source, name)
    module.generated = True
    for symbol in source.declared.keys() & module.definitions.keys():
        definition = module.definitions[symbol]
        definition.location = location = source.declared[symbol]
        if definition.kind == "object" and definition.section is not None:
            for fixup in module.sections[definition.section].fixups:
                fixup.location = location
    return module


class _Encoder:
    def __init__(self, collector: Collector) -> None:
        self._collector, self._symbols = collector, collector.symbols
        self._choices: dict[tuple[str, str, str, tuple[str, ...]], Choices] = {}

    def finish(self, source: Compiled, file: str) -> Module:
        sections = [section for section in self._collector.sections if section.items]
        for section in sections:
            section.lay_out()
        definitions = self._symbols.definitions(sections)
        weak = [name for name, binding in self._symbols.bindings.items() if binding == "weak"]
        return Module(
            file=file,
            sections=[self._encode(section) for section in sections],
            definitions=definitions,
            weak_references=[name for name in weak if name not in definitions],
            source=source,
        )

    def _note(self, text: str, statement: Statement) -> None:
        self._collector.reader.notes.append(Note(text, statement.file, statement.line))

    def _evaluate(self, text: str) -> int | Expression:
        value = self._symbols.resolve(self._collector.parse(text))
        return value if isinstance(value, tuple) else expressions.as_integer(value)

    def _encode(self, section: Section) -> InputSection:
        result = InputSection(
            name=section.name,
            size_bytes=section.size_bytes,
            align_bytes=section.align_bytes,
            bank_offset=section.bank_offset,
            code=section.code,
            writable=section.writable
            and (not section.code or any(isinstance(item, Data) for item in section.items)),
        )
        if section.code:
            result.align_bytes = max(section.align_bytes, FETCH_PACKET_BYTES)
            result.size_bytes += -section.size_bytes % FETCH_PACKET_BYTES
        slots = [slot for item in section.items if isinstance(item, Packet) for slot in item.slots]
        content = bytearray()
        done = 0
        for item in section.items:
            if isinstance(item, Packet):
                done += len(item.slots)
                encoded = self._packet(item, slots[done : done + _MVKH_REACH], result)
            elif not isinstance(item, Data) or not (encoded := self._data(item, result)):
                continue
            if item.offset > MAX_DATA_BYTES:
                statement = item.statement if isinstance(item, Data) else item.slots[0].statement
                raise statement.error(
                    f"section {section.name} is past the limit of {MAX_DATA_BYTES >> 20} MiB"
                )
            content += bytes(item.offset - len(content)) + encoded
        result.data = bytes(content)
        return result

    def _data(self, data: Data, result: InputSection) -> bytes:
        statement, bits = data.statement, 8 * data.size_bytes
        location = Location(statement.file, statement.line)
        if result.code:
            result.lines.append((data.offset, location))
        if not data.expression:
            return data.content
        try:
            value = self._symbols.resolve(data.expression)
            if isinstance(value, tuple):
                result.fixups.append(Fixup(data.offset, "data", data.size_bytes, value, location))
                return bytes(data.size_bytes)
            exact, value = value, expressions.as_integer(value)
        except BuildError as error:
            raise statement.locate(error) from None
        if value != exact:
            self._note(f"{statement.mnemonic} drops the fraction of a real number", statement)
        if not -(1 << bits - 1) <= value < 1 << bits:
            self._note(f"{value} is cut to {bits} bits", statement)
        return zext(value, bits).to_bytes(data.size_bytes, "little")

    def _select(self, slot: Slot, packet: Packet, following: list[Slot]) -> Choices:
        statement = slot.statement
        if statement.mnemonic == "MVK" and len(statement.operands) == 2:
            # Before MVKL existed, MVK and MVKH made a 32-bit constant.
            register = statement.operands[1].upper()
            others = (each.statement for each in (*packet.slots, *following))
            if any(
                other.mnemonic in ("MVKH", "MVKLH")
                and other.operands
                and other.operands[-1].upper() == register
                for other in others
            ):
                statement = statement._replace(mnemonic="MVKL")
        key = statement.predicate, statement.mnemonic, statement.unit, statement.operands
        if key not in self._choices:
            try:
                self._choices[key] = select(statement, self._evaluate)
            except BuildError as error:
                raise statement.locate(error) from None
        if note := self._choices[key].note:
            self._note(note, statement)
        return self._choices[key]

    def _packet(self, packet: Packet, following: list[Slot], result: InputSection) -> bytes:
        choices = [self._select(slot, packet, following) for slot in packet.slots]
        chosen = assign_units([each.instructions for each in choices])
        if isinstance(chosen, Conflict):
            statement = packet.slots[chosen.position].statement
            raise statement.error(
                f"{statement.mnemonic} cannot share this execute packet: {chosen.rule}",
                f"The packet starts on line {packet.slots[0].statement.line}. Move one instruction out.",
            )
        for index, (slot, each) in enumerate(zip(packet.slots, choices, strict=True)):
            offset = packet.offset + 4 * index
            if not result.lines or result.lines[-1][1] != slot.location:
                result.lines.append((offset, slot.location))
            if each.fixup:
                kind, expression = each.fixup
                result.fixups.append(
                    Fixup(offset, kind, chosen[index].form.size_bytes, expression, slot.location)
                )
        words = [*map(encode, chosen), *[0] * packet.padding]
        return b"".join(
            (word | (index < len(words))).to_bytes(4, "little") for index, word in enumerate(words, 1)
        )
