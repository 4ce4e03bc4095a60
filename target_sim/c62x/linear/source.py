"""A `.sa` file: procedures go through the back end, and what lies round them is rewritten for GNU as."""

from collections import defaultdict
from collections.abc import Container, Iterator
from functools import partial
from pathlib import Path

from target_sim.c62x.assembler.directives import Collector
from target_sim.c62x.assembler.operands import parse_address, parse_register
from target_sim.c62x.assembler.sections import Align, Data, Mark, Packet, Section
from target_sim.c62x.assembler.selection import Choices, assign_units, select
from target_sim.c62x.assembler.source import Reader
from target_sim.c62x.assembler.syntax import Statement
from target_sim.c62x.backend.driver import Generator
from target_sim.c62x.disassembler import format_instruction
from target_sim.c62x.linear.operands import evaluate, infix
from target_sim.c62x.linear.procedure import DIRECTIVES, Procedure
from target_sim.c62x.objects import INTERRUPTS, Compiled
from target_sim.c62x.packets import Conflict
from target_sim.errors import BuildError
from target_sim.image import Location
from target_sim.options import BuildOptions

_OPENERS = (".cproc", ".proc")
_BYTES_A_LINE = 16


def compile_linear(path: Path, options: BuildOptions, defines: Container[str] = ()) -> Compiled:
    reader = Reader(options.include_dirs, options.defines)
    collector = Collector(reader)
    procedures: dict[int, list[Statement]] = {}
    collector.collect(_outside(reader.read_file(path), procedures))
    printer = _Printer(collector, procedures, Generator(options.opt, INTERRUPTS in defines))
    printer.symbols()
    for section in collector.sections:
        if section.items:
            printer.section(section)
    return Compiled(text=printer.out.text, loops=printer.out.loops, notes=tuple(dict.fromkeys(reader.notes)))


def _outside(statements: Iterator[Statement], procedures: dict[int, list[Statement]]) -> Iterator[Statement]:
    """What is not in a procedure. A NOP holds each procedure's place; `procedures` has them by its identity."""
    body: list[Statement] | None = None
    label = ""
    for statement in statements:
        word = statement.mnemonic
        if word in _OPENERS:
            if body:
                raise statement.error(
                    f"{word} is inside the procedure of line {body[0].line}", "Add .endproc."
                )
            if not (statement.label or label):
                raise statement.error(f"{word} needs a label", f"Write `name: {word} ...`.")
            holder = Statement(statement.file, statement.line, statement.label, mnemonic="NOP")
            body = procedures[id(holder)] = [statement._replace(label=statement.label or label)]
            yield holder
        elif body and (word in DIRECTIVES or not word.startswith(".")):
            body.append(statement)
            if word == ".endproc":
                body = None
        elif word in DIRECTIVES:
            raise statement.error(f"{word} is outside any procedure", "Put it between .cproc and .endproc.")
        else:
            yield statement
        label = "" if word else statement.label
    if body:
        raise body[0].error(f"{body[0].mnemonic} has no .endproc")


class _Printer:
    def __init__(self, collector: Collector, procedures: dict[int, list[Statement]], out: Generator) -> None:
        self.collector, self.procedures = collector, procedures
        self.out = out
        self.names: dict[Mark, list[str]] = defaultdict(list)
        for name, mark in collector.symbols.marks.items():
            self.names[mark].append(name)

    def symbols(self) -> None:
        symbols = self.collector.symbols
        for name, binding in symbols.bindings.items():
            if binding != "local":
                self.out.directive(f".{'weak' if binding == 'common' else binding} {name}")
                if name in symbols.aliases:
                    self.out.directive(f".set {name}, {infix(evaluate(self.collector, name))}")

    def section(self, section: Section) -> None:
        out = self.out
        flags = "ax" if section.code else "aw" if section.writable else "a"
        empty = section.name.split(".")[1:2] in (["bss"], ["far"]) and not section.code
        out.directive(f'.section "{section.name}", "{flags}", @{"nobits" if empty else "progbits"}')
        out.directive(
            f".balign {section.align_bytes}", *[f".space {section.bank_offset}"] * bool(section.bank_offset)
        )
        for item in section.items:
            if isinstance(item, Mark):
                self.labels([item])
            elif isinstance(item, Align):
                out.directive(f".balign {item.boundary_bytes}")
            elif isinstance(item, Data):
                self.data(item)
            else:
                self.packet(item)

    def labels(self, marks: list[Mark]) -> None:
        for mark in marks:
            for name in self.names[mark]:
                self.out.label(name)

    def data(self, data: Data) -> None:
        if data.expression:
            try:
                value = self.collector.symbols.resolve(data.expression)
            except BuildError as error:
                raise data.statement.locate(error) from None
            self.out.directive(f".{data.size_bytes}byte {infix(value)}".replace(".1byte", ".byte"))
            return
        for start in range(0, len(data.content), _BYTES_A_LINE):
            self.out.directive(f".byte {', '.join(map(str, data.content[start : start + _BYTES_A_LINE]))}")
        if data.size_bytes > len(data.content):
            self.out.directive(f".space {data.size_bytes - len(data.content)}")

    def packet(self, packet: Packet) -> None:
        if body := self.procedures.get(id(packet.slots[0].statement)):
            if len(packet.slots) > 1:
                raise packet.slots[1].statement.error("'||' has no instruction before it")
            function = Procedure(body, self.collector).translate()
            if not function.inline:
                self.out.directive(f".type {function.name}, @function")
            self.out.body(function)
            return
        choices = [self.select(slot.statement) for slot in packet.slots]
        chosen = assign_units([each.instructions for each in choices])
        if isinstance(chosen, Conflict):
            statement = packet.slots[chosen.position].statement
            raise statement.error(f"{statement.mnemonic} cannot share this execute packet: {chosen.rule}")
        for slot, choice, instruction in zip(packet.slots, choices, chosen, strict=True):
            statement = slot.statement
            self.labels(slot.marks)
            self.out.locate(Location(statement.file, statement.line))
            if choice.fixup:
                operands = tuple(map(self.operand, statement.operands))
                unit = instruction.unit[1:] + (f"T{instruction.data_side + 1}" if instruction.address else "")
                self.out.lines.append(str(statement._replace(label="", unit=unit, operands=operands)))
            else:
                self.out.lines.append(f"{'||' * statement.parallel:<3}{format_instruction(instruction, 0)}")

    def select(self, statement: Statement) -> Choices:
        """Here, where an error has the user's line. An MVK may be the low half of a constant."""
        try:
            spelt = statement._replace(mnemonic="MVKL") if statement.mnemonic == "MVK" else statement
            return select(spelt, partial(evaluate, self.collector))
        except BuildError as error:
            raise statement.locate(error) from None

    def operand(self, text: str) -> str:
        """With TI's numbers and symbols worked out."""
        if text.startswith("*"):
            offset = parse_address(text).offset
            start = min((text.index(bracket) for bracket in "[(" if bracket in text), default=0)
            return f"{text[: start + 1]}{self.operand(offset)}{text[-1]}" if start else text
        if parse_register(text.partition(":")[0].strip()) is not None:
            return text
        return infix(evaluate(self.collector, text))
