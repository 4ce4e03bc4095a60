"""Runs calls on a C62x: the part in Python, which steps in when the compiled model needs it."""

import ctypes
from functools import partial
from numbers import Real
from typing import Any

from board_models.c62x import C62xBoard
from target_sim.c62x.simulator import abi, faults, results
from target_sim.c62x.simulator.attribution import Attribution
from target_sim.c62x.simulator.chip import cpu, state, tally
from target_sim.c62x.simulator.chip.state import B3, B15, NEVER
from target_sim.c62x.simulator.code import RETURN_ADDRESS, Code
from target_sim.c62x.simulator.device import Device
from target_sim.c62x.simulator.trace import Trace, trace_window
from target_sim.c62x.simulator.translator import HOT_COUNT, Translator
from target_sim.engine import MAX_CALLERS, Call, Execution, Fault, Span
from target_sim.errors import ArgumentError
from target_sim.image import Image

_SLICE_CYCLES = 2_000_000
"""Between chances for Python's signal handlers and the progress bar."""
_TRACE_MARGIN_CYCLES = 1_000_000
"""More than translated code can run past the cycle at which it is to stop."""
_LONGEST_PACKET_CYCLES = 1000
_SLOW_CALL_TICKS, _EAGERNESS = 100_000, 16
"""After two calls that each interpret that many cycles, and a fifth of their own, more such calls are
likely. Code is then translated that much sooner."""


class C62xEngine:
    def __init__(self, image: Image, board: C62xBoard) -> None:
        self._image, self._board = image, board
        self._device = device = Device(board, image)
        self._state, self._model = device.state, device.model
        self._code = Code(device, image)
        self._translator = Translator(device, self._code)
        self._attribution = Attribution(self._code, image, board.interrupts.overhead_cycles)
        self._hot_count, self._slow_calls = HOT_COUNT, 0
        self._spans: tuple[Span, ...] = ()
        self._data_page = next((s.address for s in [image.find("__c6xabi_DSBT_BASE")] if s), 0)
        self._tally = device.address + state.State.tally.offset  # type: ignore[attr-defined]
        self.read, self.write = device.read, device.write

    def reset(self) -> None:
        if self._code.volatile or self._state.code_changed:
            self._forget_code()
            self._code.volatile = self._state.watch_stores = False
        self._device.reset()

    def execute(self, call: Call) -> Execution:
        s, address = self._state, self._device.address
        window = trace_window(call.settings.get("trace"))
        self._device.set_clock(_clock_hz(call.settings.get("clock"), self._board))
        registers = self._enter(call)
        start, first_tick, trace = s.cycle, s.tick, []
        try:
            if window:
                trace = self._trace(call, start, *window)
            self._run(call, start, NEVER, self._hot_count)
            end, notes = s.cycle, self._notes()
            if s.active and (late := self._model.finish(address)):
                notes.append(
                    (None, f"a transfer ended {late:,} cycles after the return; they are not counted")
                )
            if s.stray_pc:
                notes.append((s.stray_pc - 1, faults.stray_read(s.stray_address, self._spans)))
            self._check(call, start, end)
        except BaseException as error:
            if isinstance(error, Fault) and not error.callers:
                error.callers = self._callers()
            self._abandon()
            raise
        if s.tick - first_tick >= max(_SLOW_CALL_TICKS, (end - start) // 5):
            self._slow_calls += 1
            if self._slow_calls == 2 and self._hot_count < NEVER:
                self._hot_count //= _EAGERNESS
        s.cycle, finished = end, s.cycle
        rows = self._model.gather(address)
        s.cycle = finished
        table = ctypes.string_at(self._tally, 8 * tally.COLUMNS * rows)
        if abi.is_in_memory(call.result):
            result = self.read(registers[abi.A3], call.result.size_bytes)
        else:
            result = abi.result_in(s.registers, call.result)
        return Execution(
            result=result,
            cycles=end - start,
            instructions=s.instructions,
            stack_peak_bytes=s.stack_high - 8 - s.stack_lowest,
            counters=partial(self._attribution.counters, table, self._spans, notes),
            details=self._details(table, start, end) | ({"trace": trace} if window else {}),
        )

    def _enter(self, call: Call) -> list[int]:
        s = self._state
        self._set_spans(tuple(call.spans))
        signature = self._image.signatures.get(call.entry.name)
        # The last named argument of a variadic function is on the stack, with the rest.
        in_registers = (
            len(signature.parameters) - 1 if signature and signature.variadic else len(call.arguments)
        )
        registers, stack = abi.enter(call, in_registers)
        if len(stack) > call.stack.size_bytes:
            raise Fault("stack", call.entry.address, address=registers[B15])
        registers[B3], registers[abi.B14] = RETURN_ADDRESS, self._data_page
        self.write(registers[B15], stack)
        s.registers[:] = registers
        s.stack_low, s.stack_high, s.stack_lowest = (
            call.stack.address,
            registers[B15] + len(stack),
            registers[B15],
        )
        s.frames[0].return_address = RETURN_ADDRESS
        s.packet = s.source = s.shadow = s.depth = s.discard_pc = s.stray_pc = 0
        s.branch, s.target, s.poll_pc = cpu.ENTRY, call.entry.address, -1
        s.pair_count = s.event_count = s.wait_cycles = 0
        s.transfer_count = s.transfer_bytes = s.transfer_cycles = 0
        return registers

    def _set_spans(self, spans: tuple[Span, ...]) -> None:
        if spans == self._spans:
            return
        if len(spans) >= state.MAX_SPANS:
            raise Fault("other", cause=f"the program has more than {state.MAX_SPANS:,} buffers")
        for number, span in enumerate(spans, 1):
            self._state.spans[number] = state.Span(
                span.address, span.address + span.size_bytes, span.writable
            )
        self._spans, self._state.span_count = spans, len(spans) + 1

    def _run(self, call: Call, start: int, until: int, hot_count: int) -> bool:
        """To the return, which gives True, or to a cycle. When stepping, it stops after one packet."""
        s, model, address = self._state, self._model, self._device.address
        s.hot_count, until = hot_count, min(until, start + call.max_cycles + 1)
        pause = s.cycle + _SLICE_CYCLES
        while s.cycle < until:
            if s.code_changed:
                self._forget_code()
            s.stop_at = min(until, pause)
            model.refresh(address)
            status = model.run(address)
            while status == cpu.MISSING and not s.problem.code and not s.code_changed:
                self._code.link()
                status = model.run(address)
            self._check(call, start, s.cycle)
            if status == cpu.RETURNED:
                return True
            if status == cpu.HOT:
                self._translator.translate()
            elif status == cpu.SERVING:
                s.served = 1
                call.service(*(s.registers[number] for number in abi.ARGUMENT_REGISTERS[:3]))
            elif s.stepping and status == cpu.STOPPED:
                break
            if s.cycle >= pause:
                pause = s.cycle + _SLICE_CYCLES
                if call.progress:
                    call.progress(s.cycle - start)
        return False

    def _check(self, call: Call, start: int, now: int) -> None:
        s = self._state
        if s.problem.code:
            raise faults.explain(self._device, self._spans)
        if now - start > call.max_cycles:
            raise Fault(
                "limit", self._code.packets[s.idling or (s.packet if s.packet > 1 else s.source)].address
            )

    def _trace(self, call: Call, start: int, first: int, last: int) -> list[dict[str, Any]]:
        """Every packet that is at work in those cycles."""
        s = self._state
        returned = self._run(call, start, start + first - _TRACE_MARGIN_CYCLES, self._hot_count)
        returned = returned or self._run(call, start, start + first - _LONGEST_PACKET_CYCLES, NEVER)
        trace, s.stepping = Trace(s, self._code, self._image, start), 1
        while not returned and s.cycle <= start + last:
            trace.begin_step()
            returned = self._run(call, start, NEVER, NEVER)
            if s.cycle > start + first:
                trace.end_step()
        s.stepping = 0
        return trace.rows

    def _forget_code(self) -> None:
        s = self._state
        if s.packet:
            s.source, s.branch, s.target, s.packet = 0, cpu.ENTRY, self._code.packets[s.packet].address, 0
        self._code.forget()
        self._translator.forget()

    def _callers(self) -> list[int]:
        s = self._state
        depths = range(s.depth, max(s.depth - MAX_CALLERS, 0), -1)
        return [self._code.op_addresses[s.edges[s.frames[depth].edge].branch] for depth in depths]

    def _abandon(self) -> None:
        """Leave a machine that can be called again."""
        s = self._state
        s.problem.code = 1
        self._model.gather(self._device.address)
        s.problem.code = s.stepping = s.idling = s.served = 0
        self._device.reset_controls()

    def _notes(self) -> list[tuple[int | None, str]]:
        s = self._state
        notes: list[tuple[int | None, str]] = []
        for slot in s.queue:
            if slot.mask >> abi.A4 & 1:
                notes.append(
                    (self._code.op_addresses[slot.writers[abi.A4]], "this write to A4 lands after the return")
                )
        if s.discard_pc:
            notes.append(
                (s.discard_pc - 1, "invalidating L1D discards unwritten data, which the simulator keeps")
            )
        return notes

    def _details(self, table: bytes, start: int, end: int) -> dict[str, Any]:
        s, device = self._state, self._device
        details: dict[str, Any] = {"clock_hz": device.clock_hz, "assumptions": []}
        details["bank_conflicts"] = results.bank_conflicts(device, self._spans)
        details["timeline"] = results.timeline(device, self._spans, start, end) if s.event_count else []
        if s.transfer_count:
            details["transfers"] = results.transfer_totals(device, table, self._spans)
        if s.event_count > state.MAX_EVENTS:
            details["assumptions"].append(
                f"the timeline shows the first {state.MAX_EVENTS:,} of {s.event_count:,} events"
            )
        return details


def _clock_hz(setting: Any, board: C62xBoard) -> int:
    if setting is None:
        return board.clock_hz or 1
    if not isinstance(setting, Real) or not 1e6 <= float(setting) <= 1e10:
        raise ArgumentError(
            f"the clock cannot be {setting!r}", fix="Give it in Hz, from 1 MHz to 10 GHz: clock=133e6."
        )
    return round(float(setting))
