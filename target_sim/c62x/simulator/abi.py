"""The call into a function, as the C6000 EABI has it."""

from collections.abc import Sequence
from typing import NamedTuple

from target_sim.c62x.isa import sext, zext
from target_sim.c62x.simulator.chip.state import B15, WORD
from target_sim.engine import Call
from target_sim.signature import CType

A3, A4, B14 = 3, 4, 30
ARGUMENT_REGISTERS = (4, 20, 6, 22, 8, 24, 10, 26, 12, 28)
_PAIR_BYTES = 8


class Entry(NamedTuple):
    registers: list[int]
    stack: bytes
    """What lies from B15 to the top of the stack."""


def enter(call: Call, in_registers: int) -> Entry:
    """At most `in_registers` arguments go in registers. What needs more than a pair goes by reference."""
    registers, copies = [0] * 32, b""
    top = (call.stack.address + call.stack.size_bytes) & -8

    def reserve(data: bytes) -> int:
        nonlocal copies
        copies = data + bytes(-len(data) % 8) + copies
        return top - len(copies) & WORD

    if is_in_memory(call.result):
        registers[A3] = reserve(bytes(call.result.size_bytes))
    # The word at B15 is the callee's to use.
    passed = bytearray(4)
    for position, argument in enumerate(call.arguments):
        data = argument.data
        if len(data) > _PAIR_BYTES:
            data = reserve(data).to_bytes(4, "little")
        if position < min(in_registers, len(ARGUMENT_REGISTERS)):
            value, register = _value(argument.type, data), ARGUMENT_REGISTERS[position]
            registers[register : register + 2] = value & WORD, value >> 32 & WORD if len(data) > 4 else 0
        else:
            slot_bytes = 1 << max(len(data) - 1, 0).bit_length()
            passed += bytes(-len(passed) % slot_bytes) + data.ljust(slot_bytes, b"\0")
    registers[B15] = reserve(bytes(passed))
    return Entry(registers, copies)


def _value(kind: CType, data: bytes) -> int:
    value = int.from_bytes(data, "little", signed=kind.kind == "int" and kind.signed)
    return value & (1 << kind.bits) - 1 if kind.bits > 32 else value


def is_in_memory(result: CType) -> bool:
    return result.size_bytes > _PAIR_BYTES


def result_in(registers: Sequence[int], result: CType) -> bytes:
    value = registers[A4] | registers[A4 + 1] << 32
    if result.bits > 32:
        value = (sext if result.signed else zext)(value, result.bits) % (1 << 64)
    return value.to_bytes(8, "little")[: result.size_bytes]
