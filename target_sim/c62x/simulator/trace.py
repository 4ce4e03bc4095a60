"""The packet-by-packet trace."""

from numbers import Integral
from typing import Any

from target_sim.c62x import isa
from target_sim.c62x.disassembler import format_instruction
from target_sim.c62x.simulator.chip import control
from target_sim.c62x.simulator.chip.state import State
from target_sim.c62x.simulator.code import Code
from target_sim.errors import ArgumentError
from target_sim.image import Image

MAX_TRACE_CYCLES = 100_000


def trace_window(setting: Any) -> tuple[int, int] | None:
    match setting:
        case None:
            return None
        case [Integral(), Integral()] if 0 <= setting[0] <= setting[1] < setting[0] + MAX_TRACE_CYCLES:
            return int(setting[0]), int(setting[1])
    fix = f"Give the first and the last cycle, as in trace=(0, 99), for at most {MAX_TRACE_CYCLES:,} cycles."
    raise ArgumentError(f"cannot trace {setting!r}", fix=fix)


class Trace:
    """Takes a row from the state before and after each step of the interpreter."""

    def __init__(self, s: State, code: Code, image: Image, start: int) -> None:
        self.rows: list[dict[str, Any]] = []
        self._state, self._code, self._lines, self._start = s, code, image.lines, start
        self._names = {
            each.address: each.name for each in image.symbols if each.kind in ("function", "label")
        }
        self.begin_step()

    def begin_step(self) -> None:
        s = self._state
        self._cycle, self._tick, self._registers, s.landed = s.cycle, s.tick, s.registers[:], 0
        self._controls = self._read_controls()

    def end_step(self) -> None:
        """A row's writes are those that land before the next packet issues."""
        s = self._state
        if s.tick == self._tick or not s.source:
            return
        packet = self._code.packets[s.source]
        shown = {packet.address + 4 * n: packet.shape.instructions[n] for n in packet.shape.counted}
        writes = {name: s.registers[n] for n, name in enumerate(isa.REGISTERS) if s.landed >> n & 1}
        writes |= {name: now for name, now in self._read_controls().items() if now != self._controls[name]}
        place = self._lines.locate(packet.address)
        self.rows.append({
            "cycle": self._cycle - self._start,
            "address": packet.address,
            "file": place and place.file,
            "line": place and place.line,
            "instructions": [format_instruction(each, at, self._names) for at, each in shown.items()],
            "executed": [
                not each.predicate or bool(self._registers[each.predicate]) != each.negated
                for each in shown.values()
            ],
            "writes": writes,
            "stall_cycles": s.cycle - self._cycle - (s.tick - self._tick),
        })  # fmt: skip

    def _read_controls(self) -> dict[str, int]:
        return {name: control.read_control(self._state, n, 0) for name, n in isa.READABLE_CONTROLS.items()}
