"""Cracks an instruction into the micro-operations of one core, with that core's figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from board_models.arm import MAX_DELAY_CYCLES, ArmBoard, Timing
from target_sim.arm.isa import CARRY, NZ, Access, Operation, flags_tested, sets_all_flags
from target_sim.arm.records import MICRO, NO_REGISTER, OPERANDS, Role
from target_sim.arm.syntax import FIRST_D, FIRST_S, PC, Register, Shift

_ADDRESS, _IN_FLIGHT, _NOWHERE = 20, 21, 30
"""Registers that carry a value between the micro-operations of an instruction, and one that nothing reads."""

Operands = Sequence[tuple[int, ...]]


@dataclass
class _Micro:
    timing: Timing
    busy: int
    slots: int
    latency: int
    reads: list[tuple[int, int]] = field(default_factory=list)
    """Each register with how long after issue it is needed."""
    data: list[int] = field(default_factory=list)
    """What a store writes; it issues without them."""
    writes: list[tuple[int, int]] = field(default_factory=list)
    """Each register with how long after issue it is ready."""
    read_links: dict[int, int] = field(default_factory=dict)
    write_links: dict[int, int] = field(default_factory=dict)
    """A result reaches an accumulator late only if both have the same link: low word to low word, say."""
    fields: dict[str, int] = field(default_factory=dict)


class Lowering:
    def __init__(self, board: ArmBoard) -> None:
        self.timings, self.pipeline = board.instructions, board.pipeline
        self.pipes = list(board.pipeline.pipes)
        self._done: dict[int, tuple[Operation, bytes]] = {}

    def lower(self, op: Operation) -> bytes:
        """The instruction's `MICRO` records, lacking only its address and its words of the trace."""
        if id(op) not in self._done:
            micros = list(self._access(op, op.access)) if op.access else [self._plain(op)]
            if op.flow and op.kind != "branch":
                micros.append(self._start("branch"))
                self._read(micros[-1], [(PC,)])
            if not self.pipeline.in_order:
                self._dispatch_together(micros)
            self._done[id(op)] = op, np.array([self._pack(micro) for micro in micros], MICRO).tobytes()
        return self._done[id(op)][1]

    def _dispatch_together(self, micros: list[_Micro]) -> None:
        """The first of each group that fits a cycle takes the slots of all."""
        width, leader = self.pipeline.width, micros[0]
        for micro in micros[1:]:
            free = leader.timing.slots >= width > micro.slots
            if free or leader.slots + micro.slots <= width:
                leader.slots, micro.slots = min(leader.slots + micro.slots, width), 0
            else:
                leader = micro

    def _start(self, kind: str, form: str = "plain") -> _Micro:
        timing = self.timings.get(kind) or self.timings["unknown"]
        quad = timing.quad_cycles or timing.busy_cycles
        busy = {"plain": timing.busy_cycles, "quad": quad, "long": timing.long_cycles or quad}[form]
        if self.pipeline.in_order:
            slots = busy if timing.blocks else 1
        else:
            slots = timing.quad_slots if form == "quad" and timing.quad_slots else timing.slots
        latency = timing.latency_cycles + max(busy - timing.busy_cycles, 0)
        return _Micro(timing, busy, slots, (form == "quad" and timing.quad_latency_cycles) or latency)

    def _half_cycles(self, micro: _Micro) -> int:
        """An in-order core works on the low half of a Q register this long before the high half."""
        return micro.busy // 2 if self.pipeline.in_order else 0

    def _read(self, micro: _Micro, operands: Operands, delay: int = 0) -> None:
        for parts in operands:
            micro.reads += [(n, delay + half * self._half_cycles(micro)) for half, n in enumerate(parts)]

    def _write(self, micro: _Micro, operands: Operands) -> None:
        for parts in operands:
            for half, number in enumerate(parts):
                sooner = self._half_cycles(micro) * (len(parts) - 1 - half)
                micro.writes.append((number, max(micro.latency - sooner, 0)))

    def _plain(self, op: Operation) -> _Micro:
        micro = self._start(op.kind, op.form)
        timing = micro.timing
        usual = 0 if op.shifted else -timing.early_cycles - timing.crossing_cycles
        late = 0 if timing.accumulate_cycles is None else timing.latency_cycles - timing.accumulate_cycles
        self._read(micro, op.reads, usual)
        self._read(micro, op.shifted, -timing.early_cycles)
        self._read(micro, op.accumulators, late if late and self.pipeline.in_order else usual)
        self._write(micro, op.writes)
        if op.condition and op.kind != "nop":
            kept = [] if op.flow else [parts for parts in op.writes if parts not in op.accumulators]
            # In order, a branch can issue beside the instruction that sets its flags.
            self._read(micro, flags_tested(op.condition), int(self.pipeline.in_order and op.kind == "branch"))
            self._read(micro, kept)
        if not self.pipeline.in_order and (late or timing.crossing_cycles):
            micro.fields |= {"role": Role.FORWARDING, "chain_cycles": max(late, 0)}
            factors = {number for parts in op.reads for number in parts}
            places = {n: place for place, parts in enumerate(op.writes, 1) for n in parts} if late else {}
            micro.write_links = places
            micro.read_links = {
                n: places.get(n, 0) for parts in op.accumulators for n in parts if n not in factors
            }
        if op.sets_flags and self.pipeline.merges_flags and not sets_all_flags(op):
            self._read(micro, [(NZ,), (CARRY,)])
            self._write(micro, [(CARRY,)])
        if op.name in ("sdiv", "udiv"):
            role = Role.SIGNED_DIVIDE if op.name == "sdiv" else Role.DIVIDE
            micro.fields = {"role": role, "bits_per_cycle": min(timing.bits_per_cycle, 64) or 64}
        return micro

    def _access(self, op: Operation, access: Access) -> Iterator[_Micro]:
        sources = [(access.base,)] if access.base != PC else []
        address = sources + ([access.index.parts] if access.index else [])
        awkward = access.index and (access.index.negated or access.shift not in (None, Shift("lsl", 2)))
        if awkward and (adder := self._start("address")).timing.pipes:
            self._read(adder, address)
            self._write(adder, address := [(_ADDRESS,)])
            yield adder
        pieces = list(self._pieces(op, access))
        if access.base in access.registers and len(pieces) > 1 and not access.store:
            # Every piece uses the base as it was, so the one that overwrites it goes last.
            pieces.sort(key=lambda piece: access.base in piece[2])
        shuffled = op.kind.endswith(("_lane", "_structure")) and bool(
            self._start("neon_shuffle").timing.pipes
        )
        for position, (offset, size, numbers) in enumerate(pieces):
            micro = self._start(op.kind, "quad" if size > 8 else "plain")
            self._read(micro, address, -micro.timing.early_cycles)
            self._describe(micro, op, access, offset, size)
            shuffle = self._start("neon_shuffle")
            data: list[tuple[int, ...]] = [(number,) for number in numbers]
            if op.condition:
                self._read(micro, flags_tested(op.condition) + ([] if access.store else data))
            before, after = [], []
            if access.store and shuffled:
                self._read(shuffle, [(number,) for number in access.registers])
                self._write(shuffle, [(_IN_FLIGHT,)])
                before, micro.data = [shuffle], [_IN_FLIGHT]
            elif access.store:
                micro.data = list(numbers)
            elif shuffled:
                self._write(micro, [(_IN_FLIGHT,)])
                self._read(shuffle, [(_IN_FLIGHT,), *(data if access.lane else [])])
                self._write(shuffle, data)
                after = [shuffle]
            else:
                self._read(micro, data if access.lane else [], micro.latency - 1)
                self._write(micro, data)
            if position == len(pieces) - 1:
                self._write(micro, op.writes)
                after += self._write_back(micro, access)
            yield from (*before, micro, *after)

    def _pieces(self, op: Operation, access: Access) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        """Offset, size and registers of each transfer that the data path makes."""
        numbers, width = access.registers, 8
        if op.name[0] == "v":
            width = self.pipeline.vector_store_bytes if access.store else self.pipeline.vector_load_bytes
        if access.size_bytes <= width or op.kind.endswith("_lane"):
            yield 0, access.size_bytes, numbers
            return
        each = access.size_bytes // len(numbers)
        for offset in range(0, access.size_bytes, width):
            size = min(width, access.size_bytes - offset)
            yield offset, size, numbers[offset // each : (offset + size) // each]

    def _describe(self, micro: _Micro, op: Operation, access: Access, offset: int, size: int) -> None:
        role = Role.PRELOAD if op.kind == "preload" else Role.STORE if access.store else Role.LOAD
        split = self.pipeline.store_split_bytes if access.store else self.pipeline.load_split_bytes
        if op.kind.endswith("_lane") and micro.timing.register_cycles:
            more = (len(access.registers) - 1) * micro.timing.register_cycles
            micro.busy, micro.slots, micro.latency = (
                micro.busy + more,
                micro.slots + more,
                micro.latency + more,
            )
        micro.fields = {
            "role": role,
            "offset": offset,
            "size_bytes": size,
            "align_mask": 0 if offset else access.align_bytes - 1,
            # The pieces of a misaligned transfer share the chunks that they straddle.
            "split_bytes": 128 if offset and split <= size else split,
        }

    def _write_back(self, transfer: _Micro, access: Access) -> list[_Micro]:
        if access.step is None:
            return []
        micro = self._start("writeback")
        step = [access.step.parts] if isinstance(access.step, Register) else []
        if not micro.timing.pipes:
            self._read(transfer, step, -transfer.timing.early_cycles)
            transfer.writes.append((access.base, micro.latency))
            transfer.fields["updates_base"] = True
            return []
        self._read(micro, [(access.base,), *step])
        self._write(micro, [(access.base,)])
        return [micro]

    def _pack(self, micro: _Micro) -> tuple[object, ...]:
        reads = sorted(dict(sorted(micro.reads, key=lambda read: -read[1])).items())
        writes = [(alias, delay) for n, delay in dict(micro.writes).items() for alias in _aliases(n)]
        pipes = [self.pipes.index(name) for name in micro.timing.pipes] or [0]
        row: dict[str, Any] = _EMPTY | micro.fields
        row |= {"pipe": pipes[0], "other_pipe": pipes[-1], "busy": micro.busy, "slots": micro.slots}
        row |= {"first": micro.timing.pairs != "never", "second": micro.timing.pairs == "either"}
        row |= {
            "latency": max([1, *(delay for _, delay in writes)]),
            "write_count": min(len(writes), OPERANDS),
        }
        # The model always looks at three reads and one write, so a store's data comes after three.
        reads += [(NO_REGISTER, 0)] * (3 - len(reads))
        sources = reads + [(number, 0) for number in micro.data]
        row |= {"read_count": min(len(reads), OPERANDS), "data_end": min(len(sources), OPERANDS)}
        row["reads"], row["read_delays"] = _columns(sources, NO_REGISTER)
        row["writes"], row["write_delays"] = _columns(writes, _NOWHERE)
        if micro.write_links:
            row["read_links"] = tuple(micro.read_links.get(number, 0) for number in row["reads"])
            row["write_links"] = tuple(micro.write_links.get(number, 0) for number in row["writes"])
        return tuple(row.values())


_EMPTY: dict[str, Any] = dict.fromkeys(MICRO.names or (), 0)


def _columns(pairs: list[tuple[int, int]], filler: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    padded = (pairs + [(filler, 0)] * OPERANDS)[:OPERANDS]
    return tuple(number for number, _ in padded), tuple(min(delay, MAX_DELAY_CYCLES) for _, delay in padded)


def _aliases(number: int) -> tuple[int, ...]:
    """The registers that a write to this one changes: d0 to d15 are also s0 to s31."""
    if number >= FIRST_S:
        return number, FIRST_D + (number - FIRST_S) // 2
    if FIRST_D <= number < FIRST_D + 16:
        return number, FIRST_S + 2 * (number - FIRST_D), FIRST_S + 2 * (number - FIRST_D) + 1
    return (number,)
