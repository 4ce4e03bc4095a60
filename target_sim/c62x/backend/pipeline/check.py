"""Runs a pipeline and its source loop on made-up data, to catch a wrong schedule before it is used.

Additions and left shifts are worked out, since pointers rely on them. Any other result is a hash of the
operation and its inputs, and so is what memory holds before it is written.
"""

from collections.abc import Iterable, Mapping

from target_sim.c62x.backend.code import END, LOOP, STORE, Op, registers
from target_sim.c62x.backend.ir import Reg, Slot, Source
from target_sim.c62x.backend.memory import SCALES
from target_sim.c62x.backend.pipeline.expand import Expansion, Pipeline

_MASK = 0xFFFFFFFF


class _Machine:
    def __init__(self, seeds: dict[object, int], constants: Mapping[Reg, Op]) -> None:
        self.seeds, self.constants = seeds, constants
        self.registers: dict[Reg, int] = {}
        self.spilt: dict[tuple[Slot, int], int] = {}
        self.accesses: list[tuple[str, int, int]] = []

    def value(self, source: Source) -> int:
        if isinstance(source, int):
            return source & _MASK
        if isinstance(source, tuple):
            return hash(tuple(map(self.value, source))) & _MASK
        if isinstance(source, Reg) and source in self.registers:
            return self.registers[source]
        if isinstance(source, Reg) and source in self.constants:
            return self.results(self.constants[source])[0][1]
        return self.seeds.setdefault(source, hash((len(self.seeds), 1)) & _MASK)

    def results(self, op: Op) -> list[tuple[Reg, int]]:
        values = [self.value(source) for source in op.sources]
        found = []
        if op.address and isinstance(op.access.alias, Slot):
            place = op.access.alias, self.value(op.address.base) + self.value(op.address.offset) & _MASK
            if op.kind == STORE:
                self.spilt[place] = values[0]
            return [(reg, self.spilt.get(place, 0)) for reg in op.writes]
        if address := op.address:
            scale = 1 if isinstance(address.offset, int) else op.shape.size_bytes
            base = self.value(address.base)
            moved = base + self.value(address.offset) * (-scale if address.subtract else scale) & _MASK
            values.append(base if address.mode == "post" else moved)
            self.accesses.append((op.name, values[-1], values[0] if op.kind == STORE else 0))
            found = [(reg, moved) for reg in op.tied]
        elif op.name == "MV":
            return [(op.writes[0], values[0])]
        elif op.name in SCALES and isinstance(op.dest, Reg):
            return [(op.dest, values[0] + SCALES[op.name] * values[1] & _MASK)]
        elif op.name == "SHL" and isinstance(op.dest, Reg) and isinstance(op.sources[1], int):
            return [(op.dest, values[0] << values[1] & _MASK)]
        else:
            values += map(self.value, op.tied)
        mixed = hash((*op.name.encode(), *values)) >> 8
        return found + [(reg, mixed + half & _MASK) for half, reg in enumerate(registers(op.dest))]

    def holds(self, op: Op, counter: Reg | None = None) -> bool:
        """Hashes are hardly ever zero, so one of their bits decides."""
        if not op.guard:
            return True
        value = self.value(op.guard.reg)
        return bool(value if op.guard.reg is counter else value & 1) != op.guard.negated

    def run(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if op.kind == LOOP:
                self.run_pipeline(op.pipeline)
            elif self.holds(op):
                self.registers.update(self.results(op))

    def run_pipeline(self, pipeline: Pipeline) -> None:
        landings: dict[int, list[tuple[Reg, int]]] = {}
        jumps = set()

        def run_cycles(timed: list[tuple[int, Op]], start: int, stop: int) -> None:
            packets: dict[int, list[Op]] = {}
            for offset, op in timed:
                packets.setdefault(start + offset, []).append(op)
            for cycle in range(start, stop):
                self.registers.update(landings.pop(cycle, ()))
                for op in packets.get(cycle, ()):
                    if not self.holds(op, pipeline.counter):
                        continue
                    if op.kind == END:
                        jumps.add(cycle + op.shape.latency)
                    for reg, value in self.results(op) if op.kind != END else ():
                        landings.setdefault(cycle + op.latency(reg), []).append((reg, value))

        run_cycles(pipeline.prolog, 0, cycle := pipeline.prolog_cycles)
        while pipeline.kernel:
            run_cycles(pipeline.kernel, cycle, cycle := cycle + pipeline.interval)
            if cycle not in jumps or cycle > 1 << 14:
                break
        run_cycles(pipeline.epilog, cycle, cycle + max([0] + [offset for offset, _ in pipeline.epilog]) + 8)


def agrees(
    source: list[Op],
    code: list[Op],
    expansion: Expansion,
    known: int | None,
    live_out: set[Reg],
    constants: Mapping[Reg, Op],
) -> bool:
    """Whether both make the same accesses and leave the same results. `known` is a constant trip count."""
    plan, seeds = expansion.plan, {}  # type: ignore[var-annotated]
    trips = known if known and known <= plan.min_trips else plan.min_trips + 2
    plain, pipelined = _Machine(seeds, constants), _Machine(seeds, constants)
    plain.run(source * trips)
    step = plan.decrement.sources[1]
    assert isinstance(step, int)
    pipelined.registers[expansion.counter] = (trips - expansion.uncounted_trips) * step
    pipelined.run(code)
    results = [reg for op in source for reg in op.writes if reg in live_out]
    stores = [
        sorted(each for each in machine.accesses if each[0][0] == "S") for machine in (plain, pipelined)
    ]
    return (
        stores[0] == stores[1]
        and set(pipelined.accesses) <= set(plain.accesses)
        and all(plain.value(reg) == pipelined.value(reg) for reg in results)
    )
