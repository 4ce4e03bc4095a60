"""Decodes each of Unicorn's blocks when it first runs, and gives the hooks its address programs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from unicorn import arm_const

from target_sim.arm import addresses, records
from target_sim.arm.isa import Operation, analyse
from target_sim.arm.syntax import Line, disassemble
from target_sim.arm.tables import Growing, address_of, reserve

CORE_REGISTERS = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(16)]
_READABLE = [*CORE_REGISTERS, arm_const.UC_ARM_REG_APSR_NZCV]


@dataclass(frozen=True)
class Block:
    address: int
    code: list[tuple[Line, Operation]]
    plan: addresses.Plan


class Blocks:
    def __init__(self, tracer: Any, code_start: int, code_end: int) -> None:
        self.all: list[Block] = []
        self._numbers: dict[tuple[int, int], int] = {}
        self._distrusted: set[int] = set()
        self._code_start = tracer["code_start"] = code_start
        self._slots = reserve((code_end - code_start) // 2 + 1, np.uint32)
        tracer["slots"] = address_of(self._slots)
        self._programs = Growing(records.PROGRAM, tracer, "programs")
        self._late = Growing(records.PROGRAM, tracer, "late_programs")
        self._reads = Growing(records.READ, tracer, "reads")
        self._steps = Growing(records.STEP, tracer, "steps")
        self._programs.extend(np.zeros(1, records.PROGRAM))  # matches no block

    def decode(self, address: int, code: bytes, thumb: bool, it_state: int) -> Block:
        key = (address, len(code))
        if key not in self._numbers:
            self.all.append(self._analyse(address, code, thumb, it_state))
            plan = self.all[-1].plan
            late = self._late.extend([self._row(program, 0, 0, (0, 0)) for program in plan.late])
            self._programs.extend([self._row(plan.program, len(code), plan.size_words, late)])
            self._numbers[key] = len(self.all)
        self._slots[address - self._code_start >> 1] = self._numbers[key]
        return self.all[self._numbers[key] - 1]

    def distrust(self, load_address: int, block_address: int) -> None:
        """A load reads what its block stored, so the block has to be planned again without its value."""
        self._distrusted.add(load_address)
        self._slots[block_address - self._code_start >> 1] = 0
        self._numbers = {key: number for key, number in self._numbers.items() if key[0] != block_address}

    def find(self, address: int) -> tuple[Line, Operation]:
        return next(item for block in self.all for item in block.code if item[0].address == address)

    def _analyse(self, address: int, code: bytes, thumb: bool, it_state: int) -> Block:
        lines, end = list(disassemble(code, address, thumb, it_state)), address + len(code)
        while (at := lines[-1].address + lines[-1].size_bytes if lines else address) < end:
            # Capstone refuses some encodings that the core runs.
            size = 2 if thumb and code[at - address + 1] < 0xE8 else 4
            lines += [
                Line(at, size, "undefined", "", ""),
                *disassemble(code[at + size - address :], at + size, thumb),
            ]
        analysed = [(line, analyse(line.mnemonic, line.operands, line.condition)) for line in lines]
        return Block(address, analysed, addresses.plan(analysed, thumb, self._distrusted))

    def _row(
        self, program: addresses.Program, size: int, words: int, late: tuple[int, int]
    ) -> tuple[int, ...]:
        reads = self._reads.extend([(_READABLE[number], word) for number, word in program.reads])
        return (program.address, size, words, *reads, *self._steps.extend(program.steps), *late)
