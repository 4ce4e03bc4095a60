"""Runs calls on the XU4: Unicorn executes the code, and the compiled model follows it."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import unicorn
from unicorn import arm_const

from board_models.arm import ArmBoard
from target_sim.arm import abi, cluster
from target_sim.arm.blocks import CORE_REGISTERS, Blocks
from target_sim.arm.core import Core
from target_sim.arm.counters import count_instructions, make_counters
from target_sim.arm.emulator import EXIT, Emulator
from target_sim.arm.records import WORD_MASK, Stop
from target_sim.arm.syntax import LR, PC, SP
from target_sim.arm.tables import address_of
from target_sim.engine import SERVICE, Call, Execution, Fault
from target_sim.image import Image

_BYTES_BETWEEN_PAUSES = 12 << 20
"""Of code executed: about a twentieth of a second, after which Python's signal handlers get to run."""
_THUMB_BIT = 1 << 5


class ArmEngine:
    def __init__(self, image: Image, board: ArmBoard) -> None:
        self._image, self._board = image, board
        self._emulator = emulator = Emulator(image)
        self._cpu, self._tracer = emulator.cpu, emulator.tracer
        self._blocks = Blocks(self._tracer, emulator.code_start, emulator.code_end)
        self._cores = [Core(board)]
        """This cluster's, then the other cluster's once a call has used it."""
        self._core_addresses = np.zeros(2, np.int64)
        self._tracer["cores"] = address_of(self._core_addresses)
        service = image.find(SERVICE)
        self._tracer["service_address"] = service.address if service else -1

    def reset(self) -> None:
        self._emulator.reset()
        for core in self._cores:
            core.reset()

    def read(self, address: int, size_bytes: int) -> bytes:
        return self._emulator.memory[address : address + size_bytes].tobytes()

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._emulator.write(address, data)

    def execute(self, call: Call) -> Execution:
        shares = cluster.share_out(self._board, call.settings)
        self._cores += [Core(share.board) for share in shares[len(self._cores) :]]
        cores = self._cores[: len(shares)]
        total_cores = sum(share.cores for share in shares)
        for number, (core, share) in enumerate(zip(cores, shares, strict=True)):
            core.learn(self._blocks.all)
            limit = call.max_cycles * total_cores if number == 0 else 1 << 62
            core.begin(call.spans, limit, EXIT, share.clock_hz, share.cores)
            self._core_addresses[number] = core.address
        self._tracer["core_count"] = len(cores)

        vfp = abi.uses_vfp(self._image, call.entry.name)
        stack_pointer, result_address = self._pass_arguments(call, vfp)
        self._run(call, cores)

        tallies = [core.tally() for core in cores]
        cycles, details = cluster.combine(shares, tallies)
        blocks = self._blocks.all[:]
        return Execution(
            self._result(call, vfp, result_address),
            cycles,
            count_instructions(tallies[0]),
            stack_pointer - int(self._tracer["stack_low"]),
            partial(make_counters, tallies[0], blocks, call.spans, cycles),
            details,
        )

    def _pass_arguments(self, call: Call, vfp: bool) -> tuple[int, int | None]:
        """Gives the stack pointer, and the address of the result if it is returned in memory."""
        top = call.stack.address + call.stack.size_bytes & ~7
        result_address = None
        if abi.returns_in_memory(call.result, vfp):
            top = result_address = top - call.result.size_bytes & -max(call.result.align_bytes, 8)
        hidden = b"" if result_address is None else (result_address & WORD_MASK).to_bytes(4, "little")
        frame = abi.lay_out(call.arguments, vfp, hidden)
        top = top - len(frame.stack) & ~7
        if top < call.stack.address:
            raise Fault("stack", call.entry.address, address=top)
        if frame.stack:
            self.write(top, bytes(frame.stack))
        self._emulator.clear_registers()
        values = dict(enumerate(np.frombuffer(frame.core, "<u4").tolist())) | {SP: top, LR: EXIT}
        for number, value in values.items():
            self._cpu.reg_write(CORE_REGISTERS[number], value)
        for number, data in frame.singles.items():
            self._cpu.reg_write(arm_const.UC_ARM_REG_S0 + number, int.from_bytes(data, "little"))
        self._tracer["stack_low"], self._tracer["stack_limit"] = top, call.stack.address
        return top, result_address

    def _result(self, call: Call, vfp: bool, address: int | None) -> bytes:
        size = call.result.size_bytes
        if address is not None:
            return self.read(address, size)
        first = arm_const.UC_ARM_REG_S0 if vfp and abi.vfp_member_bytes(call.result) else CORE_REGISTERS[0]
        words = (self._cpu.reg_read(first + number) for number in range((size + 3) // 4))
        return b"".join(word.to_bytes(4, "little") for word in words)[:size]

    def _run(self, call: Call, cores: Sequence[Core]) -> None:
        tracer, cpu = self._tracer, self._cpu
        tracer["cursor"], tracer["served"], tracer["entry"] = tracer["trace"], 0, 0
        tracer["bytes_left"] = _BYTES_BETWEEN_PAUSES
        start = call.entry.address | call.entry.thumb
        while True:
            tracer["stop"], error = 0, None
            try:
                cpu.emu_start(start, EXIT)
            except unicorn.UcError as raised:
                error = raised
            stop = Stop(tracer["stop"])
            pc = int(tracer["stop_block"]) if stop else cpu.reg_read(CORE_REGISTERS[PC])
            # The model runs behind the emulator, and a fault that it has yet to see comes first.
            self._emulator.drain(pc)
            if cores[0].state["stop"]:
                raise self._model_fault(cores[0])
            if pc == EXIT:
                return
            if error or not stop:
                raise self._emulator_fault(call, cores[0], pc)
            status = cpu.reg_read(arm_const.UC_ARM_REG_CPSR)
            start = pc | bool(status & _THUMB_BIT)
            self._attend(stop, pc, status, call, cores)

    def _attend(self, stop: Stop, pc: int, status: int, call: Call, cores: Sequence[Core]) -> None:
        tracer = self._tracer
        address, detail = int(tracer["stop_address"]), int(tracer["stop_detail"])
        if stop == Stop.DECODE:
            it_state = status >> 8 & 0xFC | status >> 25 & 3
            block = self._blocks.decode(pc, self.read(pc, detail), bool(status & _THUMB_BIT), it_state)
            self._emulator.watch((program.address for program in block.plan.late), pc, pc + detail)
            for core in cores:
                core.learn(self._blocks.all)
        elif stop == Stop.ALIAS:
            self._blocks.distrust(address, pc)
        elif stop == Stop.STACK:
            raise Fault("stack", address, address=detail, callers=cores[0].callers())
        elif stop == Stop.SERVICE:
            try:
                call.service(*(self._cpu.reg_read(register) for register in CORE_REGISTERS[:3]))
            except Fault as fault:
                fault.pc, fault.callers = fault.pc or pc, fault.callers or cores[0].callers()
                raise
            tracer["served"] = 1
        if tracer["bytes_left"] < 0:
            tracer["bytes_left"] = _BYTES_BETWEEN_PAUSES
            for core in cores:
                core.translate_hot_blocks()
            if call.progress:
                call.progress(cores[0].cycles)

    def _model_fault(self, core: Core) -> Fault:
        stop, pc, address = (int(core.state[name]) for name in ("stop", "stop_address", "stop_detail"))
        if stop == Stop.LIMIT:
            return Fault("limit", pc, callers=core.callers())
        line, operation = self._blocks.find(pc)
        access = operation.access
        assert access is not None
        if stop == Stop.MISALIGNED:
            cause = f"`{line.mnemonic}` needs an address that is a multiple of {access.align_bytes}"
            return Fault(
                "misaligned",
                pc,
                address=address,
                size_bytes=access.size_bytes,
                cause=cause,
                callers=core.callers(),
            )
        size = int(core.state["stop_size"])
        return Fault(
            "read" if stop == Stop.READ else "write",
            pc,
            address=address,
            size_bytes=size,
            callers=core.callers(),
        )

    def _emulator_fault(self, call: Call, core: Core, pc: int) -> Fault:
        last = self._blocks.all[int(self._tracer["last_block"]) - 1] if self._tracer["entry"] else None
        for line, _ in last.code if last else ():
            # After `svc` the emulator's PC has moved on.
            if line.address == pc or (
                line.address + line.size_bytes == pc and line.mnemonic.startswith("svc")
            ):
                text = f"{line.mnemonic} {line.operands}".strip()
                trap = line.mnemonic in ("udf", "trap", "bkpt")
                cause = f"the kernel ran into a trap (`{text}`)" if trap else f"`{text}` cannot run here"
                fix = "" if trap else "The board runs ARMv7-A user code, with no operating system."
                return Fault("other", line.address, cause=cause, fix=fix, callers=core.callers())
        source = last.code[-1][0].address if last else call.entry.address
        return Fault("fetch", source, address=pc, callers=[at for at in core.callers() if at != source])
