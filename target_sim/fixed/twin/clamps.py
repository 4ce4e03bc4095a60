"""Finds the comparisons with which C code saturates by hand, in unoptimised IR."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from target_sim.fixed.twin.storage import Unit
from target_sim.toolchain.llvm_ir import Block, Function, Instruction, Value

NEAR_LINES = 3

Passed = dict[tuple[str, int], list[Value]]
"""What each call gives a function's parameter, by the function's name and the position."""


class Clamp(NamedTuple):
    compare: Instruction
    value: Value
    bound: Value
    """The value saturates when it lies beyond this."""
    high: bool
    limit: int


def passed_values(units: Sequence[Unit]) -> Passed:
    passed = defaultdict(list)
    for unit in units:
        for _, step in unit.instructions():
            if step.opcode == "call" and step.operands[-1].kind == "global":
                for position, value in enumerate(step.operands[:-1]):
                    passed[step.operands[-1].data, position].append(value)
    return passed


def _is_limit(number: int, least_bits: int) -> bool:
    """Whether it is the end of an integer range, such as 255, 32767, -32768 or -32767."""
    size = abs(number)
    return size >= (1 << least_bits) - 1 and (not size & size + 1 or (number < 0 and not size & size - 1))


class Finder:
    def __init__(self, unit: Unit, function: Function, passed: Passed) -> None:
        self.metadata = unit.module.metadata
        self.blocks = {block.name: block for block in function.blocks}
        self.steps = {step: block for block in function.blocks for step in block.instructions}
        self.makers = {step.name: step for step in self.steps}
        self.users = {v.data: step for step in self.steps for v in step.operands if v.kind == "local"}
        self.entries = Counter(label for block in function.blocks for label in block.instructions[-1].labels)
        stores = [step.operands for step in self.steps if step.opcode == "store"]
        times = Counter(slot for _, slot in stores if slot.kind == "local")
        self.constant_parameters: dict[Value, list[int]] = {}
        """By the slot that holds one: what the calls pass, as in `clip(x, -128, 127)`."""
        for value, slot in stores:
            if value in function.parameters and times[slot] == 1:
                given = passed.get((function.name, function.parameters.index(value)), [])
                if given and all(each.kind == "int" for each in given):
                    self.constant_parameters[slot] = [each.data for each in given]

    def clamps(self) -> Iterator[Clamp]:
        compares = [step for step in self.steps if step.opcode == "icmp" and "dbg" in step.metadata]
        found = {
            clamp: self.metadata.position(clamp.compare.metadata["dbg"]) for clamp in self._each(compares)
        }
        seen = set()
        for clamp, position in found.items():
            # MAX(low, MIN(x, high)) as macros works the MIN out again, in an arm of the MAX.
            again = (position, clamp.limit) in seen and self.entries[self.steps[clamp.compare].name] == 1
            seen.add((position, clamp.limit))
            # A floor of 0 is a saturation beside a ceiling such as 255, but alone it is a rectifier.
            near = [other.limit for other, at in found.items() if abs(at.line - position.line) <= NEAR_LINES]
            if not again and (clamp.limit or (max(near) > 0 and min(near) == 0)):
                yield clamp

    def _each(self, compares: list[Instruction]) -> Iterator[Clamp]:
        for compare in compares:
            user = self.users.get(compare.name or "")
            if user and user.opcode == "br" and compare.predicate not in ("eq", "ne"):
                first, second = compare.operands
                above = compare.predicate[1] == "g"
                if clamp := self._clamp(compare, user, first, second, above) or self._clamp(
                    compare, user, second, first, not above
                ):
                    yield clamp

    def _clamp(
        self, compare: Instruction, branch: Instruction, value: Value, bound: Value, above: bool
    ) -> Clamp | None:
        """If the branch leads to a limit being chosen."""
        slot = self._slot(bound)
        if (
            value.type.kind != "int"
            or value.kind != "local"
            or (bound.kind != "int" and slot not in self.constant_parameters)
        ):
            return None
        for label, high in zip(branch.labels, (above, not above), strict=True):
            for chosen in self._chosen(self.blocks[label]):
                if slot and self._slot(chosen) == slot:
                    limits = self.constant_parameters[slot]
                    if all((end > 0) == high and (end == 0 or _is_limit(end, 7)) for end in limits):
                        return Clamp(compare, value, bound, high, max(limits))
                if slot or chosen.kind != "int":
                    continue
                limit = chosen.data % (1 << chosen.type.bits) if high else chosen.data
                if (limit > 0) != high or not (limit == 0 or _is_limit(limit, 3)):
                    continue
                if abs(limit - bound.data) <= 1:
                    return Clamp(compare, value, bound._replace(data=limit), high, limit)
                # The comparison may come before the shift that brings the sum down to the output's format.
                if _is_limit(limit, 7) and (bound.data > 0) == high and abs(bound.data) > abs(limit):
                    return Clamp(compare, value, bound, high, limit)
        return None

    def _slot(self, value: Value) -> Value | None:
        """The local variable that a value was read from, whatever its width since."""
        maker = self.makers.get(value.data) if value.kind == "local" else None
        if maker and maker.opcode in ("sext", "zext", "trunc"):
            return self._slot(maker.operands[0])
        return (
            maker.operands[0]
            if maker and maker.opcode == "load" and maker.operands[0].kind == "local"
            else None
        )

    def _chosen(self, block: Block) -> list[Value]:
        """What a branch stores, or hands to the conditional expression that it ends."""
        values = [step.operands[0] for step in block.instructions if step.opcode == "store"]
        for label in block.instructions[-1].labels:
            first = self.blocks[label].instructions[0]
            if first.opcode == "phi":
                values.append(first.operands[first.labels.index(block.name)])
        return values
