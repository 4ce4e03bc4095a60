"""One `.cproc` or `.proc` region, from statements to the back end's intermediate form."""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from target_sim.c62x import isa
from target_sim.c62x.assembler.directives import Collector
from target_sim.c62x.assembler.mnemonics import BRANCHES
from target_sim.c62x.assembler.operands import parse_register, require_register
from target_sim.c62x.assembler.selection import check_mnemonic
from target_sim.c62x.assembler.syntax import Statement, split_operands
from target_sim.c62x.backend import ir
from target_sim.c62x.backend.ir import MACHINE, Block, Guard, Instr, Pair, Reg, Symbol
from target_sim.c62x.backend.lower import ARGUMENT_REGISTERS
from target_sim.c62x.linear.operands import CIRCULAR, PAGE_POINTER, Names
from target_sim.errors import BuildError, suggest
from target_sim.image import Location, Note

_DECLARATIONS = (
    ".reg",
    ".rega",
    ".regb",
    ".map",
    ".circ",
    ".pref",
    ".reserve",
    ".mdep",
    ".no_mdep",
    ".volatile",
)
DIRECTIVES = (*_DECLARATIONS, ".endproc", ".trip", ".mptr", ".call", ".return")
_REFERENCE = re.compile(r"\{\s*([\w$.]+)\s*\}")
_CALL = re.compile(r"(?:([^=()]+)=)?\s*(?:\(\s*\*\s*([\w$.]+)\s*\)|([\w$.]+))\s*\((.*)\)")
_OPERAND_COUNTS = {"ZERO": {1}} | {name: {2} for name in ("MV", "NEG", "NOT", "MVKL", "MVKLH")}
_OPERAND_COUNTS |= {name: {len(form.operands) for form in forms} for name, forms in isa.BY_MNEMONIC.items()}

Banks = tuple[Hashable, int, int | None]


@contextmanager
def _at(statement: Statement) -> Iterator[Location]:
    try:
        yield Location(statement.file, statement.line)
    except BuildError as error:
        raise statement.locate(error) from None


def _words(operand: Reg | Pair) -> tuple[Reg, ...]:
    return tuple(operand) if isinstance(operand, Pair) else (operand,)


class Procedure:
    def __init__(self, statements: list[Statement], collector: Collector) -> None:
        self.opener, *self.body, self.closer = statements
        self.collector = collector
        self.names = Names(collector)
        self.inline = self.opener.mnemonic == ".proc"
        self.reserved: set[Reg] = set()
        self.independent = False
        self.dependences: dict[tuple[str, str], Statement] = {}
        self.volatile: set[str] = set()
        self.references: set[str] = set()
        self.banks: dict[str, Banks] = {}
        self.moved: dict[str, int] = {}
        """How far the pointers that `.mptr` describes have moved since the block began."""
        self.block = Block()
        self.blocks = [self.block]
        self.labels: dict[str, Block] = {}
        self.low_halves: dict[Reg, tuple[Instr, int | Symbol]] = {}
        """The MVKs that an MVKH may yet complete."""
        self.cut: dict[Instr, Statement] = {}
        """MVKs whose constant needs an MVKH."""

    def translate(self) -> ir.Function:
        self.declare_all()
        with _at(self.opener) as location:
            parameters = self.receive(location)
        for statement in self.body:
            with _at(statement) as here:
                self.statement(statement, here)
        with _at(self.closer) as here:
            self.statement(self.closer._replace(mnemonic=""), here)
            self.finish(here)
        self.check()
        named = [
            Instr("MV", (machine,), reg, location=location) for machine, reg in self.names.machine.items()
        ]
        entry = Block([*named], ir.Jump(self.blocks[0]))
        return ir.Function(
            self.opener.label,
            [entry, *self.blocks],
            parameters,
            may_alias=self.may_alias(),
            location=location,
            linear=True,
            inline=self.inline,
            reserved=tuple(
                reg for reg in MACHINE if reg in self.reserved | self.names.pinned - {PAGE_POINTER}
            ),
        )

    def may_alias(self) -> Callable[[Hashable, Hashable], bool]:
        independent, dependences = self.independent, set(self.dependences)
        return lambda first, second: not independent or (first, second) in dependences

    def declare_all(self) -> None:
        """Declarations hold throughout, wherever they stand."""
        with _at(self.opener):
            for text in self.opener.operands:
                self.names.declare(text)
        for statement in (*self.body, self.closer):
            with _at(statement) as location:
                if label := statement.label:
                    if label in self.labels or label == self.opener.label:
                        raise BuildError(f"the label '{label}' is defined twice")
                    self.labels[label] = Block(loop=ir.Loop(location))
                if statement.mnemonic in _DECLARATIONS:
                    self.declare(statement)
                elif statement.mnemonic == ".mptr":
                    self.banks.setdefault(*self.bank_facts(statement))
                elif statement.mnemonic == "MVC" and [each.upper() for each in statement.operands[1:]] == [
                    "AMR"
                ]:
                    self.names.pinned.update(CIRCULAR)

    def declare(self, statement: Statement) -> None:
        word, operands = statement.mnemonic, tuple(filter(None, statement.operands))
        if word == ".no_mdep":
            self.independent = True
        elif word == ".mdep" and operands:
            if len(operands) != 2:
                raise BuildError(
                    ".mdep takes the names of two loads or stores", fix="Name one so: *p++{name}"
                )
            self.dependences[operands[0], operands[1]] = statement
        elif word == ".volatile":
            self.volatile.update(operands)
        elif word == ".reserve":
            self.reserved.update(MACHINE[require_register(text)] for text in operands)
        for text in operands if word in (".map", ".circ", ".pref") else ():
            name, *machines = (part.strip() for part in text.split("/"))
            if not machines:
                raise BuildError(
                    f"{word} takes a name and a machine register", fix=f"Write {word} {name}/A4."
                )
            numbers = [require_register(machine) for machine in machines]
            self.names.declare(name)
            if word != ".pref":
                self.names.mapped[name] = machines[0]
            if word == ".circ":
                if MACHINE[numbers[0]] not in CIRCULAR:
                    raise BuildError(f"{machines[0]} cannot be circular", fix="Use A4 to A7 or B4 to B7.")
                self.names.pinned.update(CIRCULAR)
        for text in operands if word.startswith(".reg") else ():
            self.names.declare(text, {".rega": 0, ".regb": 1}.get(word))

    def bank_facts(self, statement: Statement) -> tuple[str, Banks]:
        if len(statement.operands) not in (2, 3):
            raise BuildError(".mptr takes a pointer, a base and a stride", fix="Write .mptr p, x+2, 4.")
        name, start, *stride = statement.operands
        base, *offset = re.split(r"(?=[-+])", start, maxsplit=1)
        constant = self.collector.reader.constant
        if base.strip()[:1].isdigit():
            base, offset = "", [start]
        return name, (base.strip(), sum(map(constant, offset)), constant(stride[0]) if stride else None)

    def receive(self, location: Location) -> list[ir.Argument]:
        if self.inline:
            self.machine_registers(self.opener)
            return []
        if len(self.opener.operands) > len(ARGUMENT_REGISTERS):
            raise BuildError(f".cproc takes at most {len(ARGUMENT_REGISTERS)} arguments")
        parameters: list[ir.Argument] = []
        for text, (machine, _) in zip(self.opener.operands, ARGUMENT_REGISTERS, strict=False):
            number = parse_register(text.rpartition(":")[2].strip())
            if number is not None and MACHINE[number] is not machine:
                raise BuildError(f"argument {len(parameters) + 1} arrives in {machine.name}, not in {text}")
            words = _words(self.names.dest(text))
            parameters.append(ir.Argument(tuple(Reg(word.name) for word in words)))
            for arrived, word in zip(parameters[-1].words, words, strict=True):
                self.block.code.append(Instr("MV", (arrived,), word, location=location))
        return parameters

    def machine_registers(self, statement: Statement) -> list[Reg]:
        """What `.proc` or its `.endproc` lists."""
        found = []
        for name in (half.strip() for text in statement.operands for half in text.split(":")):
            if (number := parse_register(self.names.mapped.get(name, name))) is None:
                raise BuildError(
                    f"'{name}' must be a machine register, for the code outside .proc to use it",
                    fix=f"Use .cproc, or write .map {name}/A4.",
                )
            found.append(MACHINE[number])
        return found

    def start(self, block: Block, end: ir.End) -> None:
        self.block.end = end
        self.block = block
        self.blocks.append(block)
        self.moved.clear()
        self.low_halves.clear()

    def statement(self, statement: Statement, location: Location) -> None:
        word = statement.mnemonic
        if statement.label:
            self.start(self.labels[statement.label], ir.Jump(self.labels[statement.label]))
        if statement.parallel:
            raise BuildError("linear assembly has no parallel instructions", fix="Drop the '||'.")
        if word == ".trip":
            self.trip(statement)
        elif word == ".mptr":
            name, facts = self.bank_facts(statement)
            self.banks[name] = facts
        elif word == ".call":
            self.call(", ".join(statement.operands), location)
        elif word == ".return":
            self.leave(statement, location)
        elif word in BRANCHES:
            self.branch(statement, location)
        elif word and word != "NOP" and not word.startswith("."):
            self.instruction(statement, location)

    def trip(self, statement: Statement) -> None:
        counts = [self.collector.reader.constant(text) if text else None for text in statement.operands]
        if not 1 <= len(counts) <= 3 or any(count is not None and count < 0 for count in counts):
            raise BuildError(".trip takes the least count, and may add the greatest and a factor")
        least, most = [*counts, None][:2]
        if least and most and most < least:
            raise BuildError(f"the greatest trip count, {most}, is below the least, {least}")
        if self.block.loop and not self.block.code:
            self.block.loop.min_trips, self.block.loop.max_trips = least or 1, most or None
        else:
            text = "this .trip is ignored: it has to come straight after its loop's label"
            self.collector.reader.notes.append(Note(text, statement.file, statement.line))

    def guard(self, statement: Statement) -> Guard | None:
        if not statement.predicate:
            return None
        reg = self.names.register(statement.predicate.removeprefix("!"))
        if reg.number is not None:
            raise BuildError(f"{reg.name} cannot be a predicate on the C62x")
        return Guard(reg, statement.predicate.startswith("!"))

    def branch(self, statement: Statement, location: Location) -> None:
        target = ", ".join(statement.operands)
        if target not in self.labels:
            fix = "Leave with .return, and call with .call."
            if not self.names.find(target) and (close := suggest(target, self.labels)).startswith("Did"):
                fix = close
            raise BuildError(f"a branch must go to a label inside its procedure, not to '{target}'", fix=fix)
        following, guard = Block(), self.guard(statement)
        taken = self.labels[target]
        self.start(
            following, _branch(guard, taken, following, location) if guard else ir.Jump(taken, location)
        )

    def call(self, text: str, location: Location) -> None:
        if not (match := _CALL.fullmatch(text)):
            raise BuildError(f"cannot read the call '{text}'", fix="Write .call result = function(a, b).")
        result, pointer, name, given = match.groups("")
        target = (
            self.names.register(pointer) if pointer else self.names.find(name) or self.names.constant(name)
        )
        if isinstance(target, int):
            raise BuildError(f"'{name}' is a number, not a function", fix="Put the address in a register.")
        sources = map(self.names.source, split_operands(given))
        arguments = tuple(ir.Argument(tuple(each) if isinstance(each, Pair) else (each,)) for each in sources)
        results = _words(self.names.dest(result.strip() or "A5:A4"))
        self.block.code.append(ir.Call(target, arguments, results, None, location))
        self.low_halves.clear()

    def leave(self, statement: Statement, location: Location) -> None:
        if self.inline:
            raise BuildError(".return belongs in .cproc", fix="List the results after .endproc.")
        if len(statement.operands) > 1:
            raise BuildError(".return takes one register or pair")
        value = self.names.source(statement.operands[0]) if statement.operands else None
        words = () if value is None else tuple(value) if isinstance(value, Pair) else (value,)
        self.start(Block(), ir.Return(words, location))

    def finish(self, location: Location) -> None:
        if self.inline:
            machines = self.machine_registers(self.closer)
            values = [self.names.register(machine.name) for machine in machines]
            copies = zip(values, machines, strict=True)
            self.block.code += [
                Instr("MV", (value,), machine, location=location) for value, machine in copies
            ]
            self.block.end = ir.Return(tuple(machines), location)
        elif self.closer.operands:
            raise BuildError(".endproc takes no registers after .cproc", fix="Give the result with .return.")
        else:
            # With no .return, what the author has put in A4 is the result.
            result = MACHINE[4] if MACHINE[4] in self.names.pinned else self.names.machine.get(MACHINE[4])
            written = any(each.operands[-1:] in (("A4",), ("a4",)) for each in self.body)
            self.block.end = ir.Return((result,) if result and written else (), location)

    def instruction(self, statement: Statement, location: Location) -> None:
        name = statement.mnemonic
        check_mnemonic(statement)
        if name == "IDLE":
            raise BuildError("IDLE cannot be in a procedure")
        references = [found for text in statement.operands for found in _REFERENCE.findall(text)]
        operands = [_REFERENCE.sub("", text).strip() for text in statement.operands]
        if len(operands) not in _OPERAND_COUNTS[name]:
            wanted = " or ".join(map(str, sorted(_OPERAND_COUNTS[name])))
            raise BuildError(f"{name} takes {wanted} operand{'s' * (wanted != '1')}, not {len(operands)}")
        side = re.match(r"[LSMD]?([12]?)", statement.unit)
        instr = Instr(name, guard=self.guard(statement), location=location, unit=side[1] if side else "")
        forms = isa.BY_MNEMONIC.get(name)
        if forms and forms[0].size_bytes:
            self.access(instr, forms[0], operands, references)
        elif name.startswith("MVK"):
            self.half(instr, operands, statement)
            return
        elif name == "MVC":
            self.control(instr, operands)
        else:
            instr.sources, instr.dest = (
                tuple(map(self.names.source, operands[:-1])),
                self.names.dest(operands[-1]),
            )
        if name == "ADDK":
            instr.op, instr.sources = (
                "ADD",
                (self.names.register(operands[1]), self.names.constant(operands[0])),
            )
        for reg in _mentioned(instr):
            self.low_halves.pop(reg, None)
        self.block.code += _split(instr) if name in ("MV", "ZERO") else [instr]

    def access(self, instr: Instr, form: isa.Form, operands: list[str], references: list[str]) -> None:
        place, data = operands if form.kind == "load" else operands[::-1]
        instr.address = address = self.names.address(place, form.size_bytes)
        if form.kind == "load":
            instr.dest = self.names.register(data)
        else:
            instr.sources = (self.names.register(data),)
        reference = references[0] if references else ""
        self.references.add(reference)
        pointer = next((name for name in self.banks if self.names.find(name) is address.base), "")
        banks = self.banks.get(reference)
        if pointer and not banks:
            step = address.offset if isinstance(address.offset, int) else 0
            base, offset, stride = self.banks[pointer]
            banks = base, offset + self.moved.get(pointer, 0) + step * (address.mode != "post"), stride
            self.moved[pointer] = self.moved.get(pointer, 0) + step * (address.mode != "offset")
        name = address.base.name if isinstance(address.base, Reg | Symbol) else ""
        instr.access = ir.Access(reference, volatile=reference in self.volatile, name=name, banks=banks)

    def control(self, instr: Instr, operands: list[str]) -> None:
        first, second = (text.upper() for text in operands)
        if self.names.find(operands[1]) and first in isa.READABLE_CONTROLS:
            instr.sources, instr.dest = (ir.Control(first),), self.names.register(operands[1])
        elif second in isa.WRITABLE_CONTROLS:
            instr.sources, instr.dest = (self.names.register(operands[0]),), ir.Control(second)
        else:
            raise BuildError("MVC reads or writes a control register of the C62x, such as AMR or CSR")
        instr.unit = ""

    def half(self, instr: Instr, operands: list[str], statement: Statement) -> None:
        """MVK or MVKL, then MVKH, become one constant, which the back end can hoist or make again."""
        value, dest = self.names.constant(operands[0]), self.names.register(operands[1])
        instr.dest = dest
        if instr.guard:
            self.low_halves.pop(instr.guard.reg, None)
        low, written = self.low_halves.pop(dest, (None, 0))
        if instr.op in ("MVK", "MVKL"):
            if instr.op == "MVK" and isinstance(value, int) and not -0x8000 <= value <= 0xFFFF:
                self.cut[instr] = statement
            instr.op, instr.sources = (
                ("MV", (isa.sext(value, 16),)) if isinstance(value, int) else ("MVKL", (value,))
            )
            if not instr.guard:
                self.low_halves[dest] = instr, value
            self.block.code.append(instr)
            return
        for other in [each for each in self.cut if each.dest is dest]:
            del self.cut[other]
        if instr.op == "MVKLH":
            if not isinstance(value, int):
                raise BuildError("MVKLH takes a number", fix="Use MVKL and MVKH for an address.")
            value <<= 16
        if low and not instr.guard and isinstance(value, int) and isinstance(written, int):
            low.sources = (value & ~0xFFFF | written & 0xFFFF,)
        elif low and not instr.guard and value == written:
            low.op = "MV"
        else:
            instr.op, instr.sources = "MVKH", (value,)
            self.block.code.append(instr)

    def check(self) -> None:
        for statement in self.cut.values():
            cause = f"{statement.operands[0]} is out of range for MVK, which takes -32768 to 32767"
            raise statement.error(cause, "Use MVKL and MVKH.")
        for names, statement in self.dependences.items():
            for name in set(names) - self.references:
                raise statement.error(f"no load or store is named '{name}'", f"Name one so: *p++{{{name}}}")
        code = [item for block in self.blocks for item in block.code]
        written = {
            reg for item in code for reg in (item.results if isinstance(item, ir.Call) else _dests(item))
        }
        for item in code:
            for reg in _mentioned(item) if isinstance(item, Instr) and item.location else ():
                if reg not in written and self.names.declared.get(reg.name) is reg and item.location:
                    written.add(reg)
                    note = Note(
                        f"'{reg.name}' is read but never written", item.location.file, item.location.line
                    )
                    self.collector.reader.notes.append(note)


def _branch(guard: Guard, taken: Block, otherwise: Block, location: Location) -> ir.Branch:
    arms = (otherwise, taken) if guard.negated else (taken, otherwise)
    return ir.Branch(guard.reg, *arms, location)


def _dests(instr: Instr) -> tuple[Reg, ...]:
    return _words(instr.dest) if isinstance(instr.dest, Reg | Pair) else ()


def _mentioned(instr: Instr) -> list[Reg]:
    parts = [*instr.sources, instr.dest, instr.guard and instr.guard.reg]
    parts += [instr.address.base, instr.address.offset] if instr.address else []
    return [reg for part in parts if isinstance(part, Reg | Pair) for reg in _words(part)]


def _split(instr: Instr) -> list[Instr]:
    """MV and ZERO as copies of single words."""
    dests = _dests(instr)
    source = instr.sources[0] if instr.sources else 0
    sources = (
        tuple(source) if isinstance(source, Pair) else (source,) * (len(dests) if instr.op == "ZERO" else 1)
    )
    if len(sources) != len(dests):
        raise BuildError("MV copies a register to a register, or a pair to a pair")
    if len(dests) == 1:
        return [Instr("MV", sources, dests[0], instr.guard, location=instr.location, unit=instr.unit)]
    saved = [Reg(), Reg()]
    copies = [
        Instr("MV", (word,), reg, location=instr.location) for word, reg in zip(sources, saved, strict=True)
    ]
    last = instr.guard and instr.guard.reg
    pairs = sorted(zip(saved, dests, strict=True), key=lambda pair: pair[1] is last)
    return copies + [Instr("MV", (reg,), dest, instr.guard, location=instr.location) for reg, dest in pairs]
