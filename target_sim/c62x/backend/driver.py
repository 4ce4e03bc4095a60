"""Takes functions through the back end's passes."""

from collections import defaultdict
from collections.abc import Iterable

from target_sim.c62x.backend import flow, frame, traces
from target_sim.c62x.backend.allocate import allocate
from target_sim.c62x.backend.code import LOOP, Node
from target_sim.c62x.backend.emit import Writer
from target_sim.c62x.backend.ir import Assembly, Function
from target_sim.c62x.backend.lower import lower
from target_sim.c62x.backend.pipeline import pipeline_loops
from target_sim.c62x.backend.rotation import rotate_loops
from target_sim.c62x.backend.sides import assign_sides
from target_sim.c62x.backend.simplify import simplify
from target_sim.image import LoopFeedback


class Generator(Writer):
    """Writes one file, a function at a time."""

    def __init__(self, opt: int, mask_interrupts: bool = False) -> None:
        super().__init__()
        self.opt, self.mask_interrupts = opt, mask_interrupts
        self.loops: dict[str, LoopFeedback] = {}

    @property
    def assembly(self) -> Assembly:
        return Assembly(self.text, self.loops)

    def function(self, function: Function) -> None:
        name = function.name
        self.directive(f'.section "{function.section}", "ax", @progbits', ".balign 32")
        if function.linkage != "local":
            self.directive(f".{function.linkage} {name}")
        self.directive(f".type {name}, @function")
        self.label(name)
        tables = self.body(function)
        self.directive(f".size {name}, . - {name}")
        for label, targets in tables.items():
            self.directive(f'.section ".const.{name}.switch", "a", @progbits', ".balign 4")
            self.label(label)
            self.directive(*(f".word {target}" for target in targets))

    def body(self, function: Function) -> dict[str, list[str]]:
        """The code alone; returns its jump tables."""
        routine = lower(function, self.new_label)
        simplify(routine, self.opt)
        reserved = frame.reserved_registers(routine)
        routine.mask_interrupts = self.mask_interrupts
        pipeline_loops(routine, self.opt, reserved, self.new_label)
        flow.find_loops(routine)
        assign_sides(routine, reorder=self.opt > 0)
        allocate(routine, reserved)
        frame.build_frame(routine, reserved)
        flow.tidy(routine)
        if self.opt >= 2:
            rotate_loops(routine)

        labels: dict[Node | None, str] = defaultdict(self.new_label)
        self.location = None
        self.locate(function.location)
        for head, line in traces.schedule(routine, self.opt, labels.__getitem__, self.new_label):
            self.label(labels[head])
            if head.feedback:
                self.loops[labels[head]] = head.feedback
            self.timeline(line)
        if None in labels:
            self.label(labels[None])
        for op in routine.ops():
            if op.kind == LOOP and op.pipeline.feedback:
                self.loops[op.pipeline.label] = op.pipeline.feedback
        return {
            node.table: [labels[each] for each in node.successors] for node in routine.nodes if node.table
        }


def generate(functions: Iterable[Function], opt: int, mask_interrupts: bool = False) -> Assembly:
    """Scheduled assembly and loop feedback. Loops are pipelined from `opt` 2.

    An interrupt would corrupt a pipeline, so a program that has handlers needs `mask_interrupts`.
    """
    generator = Generator(opt, mask_interrupts)
    for function in functions:
        generator.function(function)
    return generator.assembly
