"""Decodes execute packets as the CPU comes to them, and links them to each other."""

import struct
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

from target_sim.c62x import isa
from target_sim.c62x.instruction import Instruction, decode
from target_sim.c62x.packets import find_conflict
from target_sim.c62x.simulator.chip import control, cpu, state
from target_sim.c62x.simulator.chip.operations import MEANING_OF, sources
from target_sim.c62x.simulator.chip.state import B15, PAGE_BITS, Op
from target_sim.c62x.simulator.device import Device
from target_sim.engine import SERVICE, Fault
from target_sim.image import Image
from target_sim.toolchain import libc

RETURN_ADDRESS = 0xFFFF_FFE0
"""In B3 at the call. No memory lies there."""
_is_library = lru_cache(libc.is_library)
_FETCH = isa.FETCH_PACKET_BYTES


class Shape(NamedTuple):
    """What the words of an execute packet say, wherever they lie."""

    instructions: tuple[Instruction, ...]
    ops: tuple[tuple[int, Op], ...]
    """Each with its position among the instructions. Loads come first, then stores in the order they land."""
    counted: tuple[int, ...]
    """The positions that are not padding."""
    cycles: int
    kind: int


class Decoded(NamedTuple):
    address: int
    shape: Shape
    first_op: int

    @property
    def end(self) -> int:
        return self.address + 4 * len(self.shape.instructions)


class Link(NamedTuple):
    source: int
    """A packet, or 0 for the call's entry and for interrupts."""
    target: int
    branch: int


@lru_cache(maxsize=1 << 16)
def _shape(words: tuple[int, ...]) -> Shape | tuple[int, str]:
    """Or the position and cause of what is wrong."""
    instructions = []
    for position, word in enumerate(words):
        if (instruction := decode(word)) is None:
            return position, f"{word:#010x} is not a C62x instruction"
        instructions.append(instruction)
    if instructions[-1].parallel:
        return 0, "the execute packet crosses the end of its fetch packet"
    if len(words) > 1 and (conflict := find_conflict(instructions)):
        return conflict.position, f"the execute packet is not valid: {conflict.rule}"
    working = [position for position, each in enumerate(instructions) if each.form.unit]
    working.sort(key=lambda position: _order(instructions[position]))
    ops = tuple((position, _op(instructions[position])) for position in working)
    if len(ops) > 1 and ops[1][1].size_bytes:
        ops[0][1].partner, ops[1][1].partner = 1, -1
    counted = tuple(n for n, each in enumerate(instructions) if each.form.kind != "nop" or each.cycles > 1)
    if any(each.form.kind == "idle" for each in instructions):
        return Shape(tuple(instructions), ops, counted, cpu.BRANCH_TICKS, state.IDLE)
    controlling = any(operand.type == "control" for each in instructions for operand in each.form.operands)
    cycles = max(each.cycles for each in instructions)
    return Shape(tuple(instructions), ops, counted or (0,), cycles, state.CONTROLLING * controlling)


def _order(instruction: Instruction) -> int:
    """Of two accesses the load goes first, or else the store from side A (SPRU577 1.4.6)."""
    kind = instruction.form.kind
    return 0 if kind == "load" else 1 + instruction.data_side if kind == "store" else 3


def _op(instruction: Instruction) -> Op:
    form, values = instruction.form, instruction.values
    op = Op(meaning=MEANING_OF[form], predicate=instruction.predicate or 0, negated=instruction.negated)
    op.delay, op.size_bytes, op.is_store = form.delay_slots, form.size_bytes, form.kind == "store"
    for position, operand in enumerate(sources(form)):
        op.operands[position] = values[operand.name]
    if address := instruction.address:
        op.operands[:] = address.base, address.offset, values.get("src", 0)
        op.indexed, op.modify, op.post = address.indexed, address.modify, address.post
        op.scale = -form.size_bytes if address.subtract else form.size_bytes
    result = next((operand for operand in form.operands if operand.name == "dst"), None)
    if form.kind == "branch":
        op.is_branch, op.results, op.target = 1, 1, state.PC
    elif result and result.type == "control":
        # ISR and ICR reach the flags a cycle late (SPRU189F 8.3.2).
        op.operands[1], op.results, op.delay = values["dst"], 1, values["dst"] in (control.IFR, control.ICR)
        op.target = state.FLAGS if op.delay else state.CONTROL
    elif result:
        op.target, op.results = values["dst"], 1 + (result.type == "long")
    op.watch_stack = (B15, 0) in instruction.writes() and form.mnemonic not in ("MVK", "MVKH", "MVC")
    op.adjusts_stack = op.watch_stack and B15 in instruction.reads()
    return op


_NOTHING = Shape((), (), (), 0, state.RETURN)


class Code:
    """The tables of packets and edges. Entries are only ever added, so counts can refer to them."""

    def __init__(self, device: Device, image: Image) -> None:
        self._device, self._state, self._image = device, device.state, image
        self.packets = [Decoded(RETURN_ADDRESS, _NOTHING, 0)] * 2
        self.links = [Link(0, 0, 0)]
        self.op_addresses = [0] * (cpu.INTERRUPT + 1)
        self.hidden_branches = {cpu.ENTRY, cpu.INTERRUPT}
        """Into and out of the call and its interrupts."""
        self.volatile = False
        """Whether anything has run that a reset may not put back."""
        self.branch_targets: dict[int, int] = {}
        """By op, for branches to labels."""
        self._current = {RETURN_ADDRESS: 1}
        self._known: dict[tuple[int, tuple[int, ...]], int] = {}
        self._edges: dict[Link, int] = {}
        self._code_pages: set[int] = set()
        self._functions = sorted({symbol.address for symbol in image.symbols if symbol.kind == "function"})
        self._fixed = [
            (s.address, s.address + s.size_bytes) for s in image.sections if s.executable and not s.writable
        ]
        self._service = next((symbol.address for symbol in [image.find(SERVICE)] if symbol), None)
        end = self._state.packets[1]
        end.kind, end.address, end.region = state.RETURN, RETURN_ADDRESS, -1
        self._state.packet_count = 2

    def link(self) -> None:
        """Supply the packet that the CPU is about to go to."""
        s = self._state
        source = self.packets[s.source]
        if not s.branch:
            s.packets[s.source].next = self._packet_at(source.end, source.address)
            return
        link = Link(s.source, s.target, s.branch)
        packet = self._packet_at(s.target, self.op_addresses[s.branch] if s.source else None)
        if link not in self._edges:
            self._add_edge(link)
        s.edges[self._edges[link]].packet = packet

    def forget(self) -> None:
        """Code has been overwritten: undo every link, so that each packet is read again before it runs."""
        s = self._state
        for number in self._current.values():
            s.packets[number].next = s.packets[number].node = s.packets[number].heat = 0
        for number in range(len(self.links)):
            s.edges[number].packet = 0
        for number in self._code_pages:
            s.pages[number].code_high = 0
        self._current, self._code_pages = {RETURN_ADDRESS: 1}, set()
        s.code_changed, self.volatile = 0, True

    def _add_edge(self, link: Link) -> None:
        s = self._state
        number = self._edges[link] = len(self.links)
        self._check_room(number, state.MAX_EDGES)
        self.links.append(link)
        edge, source = s.edges[number], s.packets[link.source]
        edge.target, edge.branch, edge.next, source.edge = link.target, link.branch, source.edge, number
        s.edge_count = number + 1
        if link.branch not in self.hidden_branches:
            functions, decoded = self._functions, self.packets[link.source]
            own, callee = bisect_right(functions, decoded.address), bisect_right(functions, link.target)
            edge.may_return = link.branch not in self.branch_targets
            edge.may_call = callee > 0 and functions[callee - 1] == link.target
            edge.fall_through = decoded.end
            edge.function_low = functions[own - 1] if own else 0
            edge.function_high = functions[own] if own < len(functions) else 1 << 32

    def _packet_at(self, address: int, origin: int | None) -> int:
        if address in self._current:
            return self._current[address]
        area = self._device.area_number(address & -_FETCH, _FETCH)
        if area is None or address & 3 or not self._device.areas[area].region.code:
            raise Fault("fetch", origin, address=address, size_bytes=4)
        data = self._device.read(address, _FETCH - address % _FETCH)
        if not any(low <= address < high for low, high in self._fixed):
            if not any(self._device.read(address & -_FETCH, _FETCH)):
                raise Fault("fetch", origin, address=address, size_bytes=4)
            self.volatile = self._state.watch_stores = True
            self._device.model.refresh(self._device.address)
        words = struct.unpack(f"<{len(data) // 4}I", data)
        words = words[: next((n + 1 for n, word in enumerate(words) if not word & 1), None)]
        if (address, words) not in self._known:
            self._known[address, words] = self._add_packet(address, words, area)
        self._mark_code(self._state.regions[area].host + address, 4 * len(words))
        self._current[address] = self._known[address, words]
        return self._current[address]

    def _mark_code(self, host: int, size_bytes: int) -> None:
        number = host - self._state.memory >> PAGE_BITS
        page = self._state.pages[number]
        page.code_low = min(host, page.code_low) if number in self._code_pages else host
        page.code_high = max(host + size_bytes, page.code_high)
        self._code_pages.add(number)

    def _add_packet(self, address: int, words: tuple[int, ...], area: int) -> int:
        shape = _shape(words)
        if not isinstance(shape, Shape):
            raise Fault("other", address + 4 * shape[0], cause=shape[1])
        s, number, first_op = self._state, len(self.packets), len(self.op_addresses)
        self._check_room(number, state.MAX_PACKETS)
        self._check_room(first_op + len(words), state.MAX_OPS)
        self.packets.append(Decoded(address, shape, first_op))
        packet = s.packets[number]
        packet.address, packet.region, packet.fetched = address, area, s.regions[area].kind != state.PROGRAM
        packet.first_op, packet.op_count, packet.cycles = first_op, len(shape.ops), shape.cycles
        packet.kind = state.SERVICE if address == self._service else shape.kind
        packet.instructions, s.packet_count = len(shape.counted), number + 1
        # A packet of NOPs still needs an op to hold its fetch stalls.
        for position, template in shape.ops or ((shape.counted[0], Op()),):
            self._add_op(address + 4 * position, template, shape.instructions[position])
        return number

    def _add_op(self, address: int, template: Op, instruction: Instruction) -> None:
        number = len(self.op_addresses)
        self.op_addresses.append(address)
        self._state.ops[number] = template
        op = self._state.ops[number]
        op.address, op.number = address, number
        if op.is_branch:
            kind = instruction.form.operands[0].type
            if kind == "label":
                op.operands[0] = (address & -_FETCH) + 4 * op.operands[0] & state.WORD
                self.branch_targets[number] = op.operands[0]
            elif kind == "control":
                self.hidden_branches.add(number)
        if (op.is_branch or op.is_store or op.watch_stack) and (place := self._image.lines.locate(address)):
            op.in_library = _is_library(place.file)
            op.adjusts_stack |= place.file.endswith((".c", ".h"))

    @staticmethod
    def _check_room(used: int, limit: int) -> None:
        if used >= limit:
            raise Fault("other", cause=f"the program has run more than {limit:,} different pieces of code")
