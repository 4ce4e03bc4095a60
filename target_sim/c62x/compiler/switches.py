"""A switch as jump tables where its cases are dense, and comparisons elsewhere."""

from target_sim.c62x.compiler.algebra import Algebra
from target_sim.c62x.compiler.nodes import Block, Value, Words
from target_sim.c62x.compiler.words import Integers, constant

_FEWEST_FOR_TABLE = 5
_MOST_ENTRIES_A_CASE = 4
_MOST_IN_A_ROW = 4


class Switches:
    def __init__(self, make: Algebra, chosen: Words, default: Block) -> None:
        self.make, self.integers = make, Integers(make)
        self.chosen, self.bits, self.default = chosen, 32 * len(chosen), default
        self.added: list[Block] = []

    def build(self, block: Block, cases: dict[int, Block]) -> list[Block]:
        """End `block` with the switch, and return the blocks that this took besides."""
        numbers = sorted(cases)
        if not numbers:
            block.finish("JUMP", (), [self.default], self.make.location)
            return self.added
        span = numbers[-1] - numbers[0] + 1
        if (
            self.bits == 32
            and len(numbers) >= _FEWEST_FOR_TABLE
            and span <= _MOST_ENTRIES_A_CASE * len(numbers)
        ):
            index, table = self.make("SUB", self.chosen[0], numbers[0]), self.new()
            self.branch(block, self.make("CMPLTU", index, span), table, self.default)
            targets = [cases.get(numbers[0] + step, self.default) for step in range(span)]
            table.finish("SWITCH", (index,), targets, self.make.location)
        elif len(numbers) <= _MOST_IN_A_ROW:
            rest, target = self.new(), cases[numbers[0]]
            same = [number for number in numbers if cases[number] is target]
            tests = [
                self.integers.equal(self.chosen, constant(number, self.bits), self.bits) for number in same
            ]
            self.branch(block, self.make.total("OR", tests), target, rest)
            self.build(rest, {number: cases[number] for number in numbers if number not in same})
        else:
            middle, low, high = numbers[len(numbers) // 2], self.new(), self.new()
            self.branch(
                block,
                self.integers.less(self.chosen, constant(middle, self.bits), self.bits, True),
                low,
                high,
            )
            self.build(low, {number: cases[number] for number in numbers if number < middle})
            self.build(high, {number: cases[number] for number in numbers if number >= middle})
        return self.added

    def new(self) -> Block:
        self.added.append(Block(weight=1))
        return self.added[-1]

    def branch(self, block: Block, condition: Value, taken: Block, otherwise: Block) -> None:
        block.finish("BRANCH", (condition,), [taken, otherwise], self.make.location)
