"""Delay slots where branches, calls and returns follow one another closely."""

from itertools import product
from random import Random

import numpy as np
import pytest

FLAGS = "pqrs"
MAZES = 12
HELPER = "halve: .cproc a\n SHRU a, 1, a\n .return a\n .endproc\n"

# In linear assembly and in Python. `fuel` limits how often a branch goes back.
BRANCHES = [
    ("[{a}] B at{later}", "if {a}: goto = {later}"),
    ("[!{a}] B at{later}", "if not {a}: goto = {later}"),
]
OTHERS = [
    ("CMPEQ {b}, 0, {a}", "{a} = int({b} == 0)"),
    ("ADD sum, sum, sum\n ADD sum, {a}, sum", "sum = 2 * sum + {a} & 0xFFFFFFFF"),
    ("[{b}] ADD sum, 5, sum", "sum = sum + 5 * bool({b}) & 0xFFFFFFFF"),
    ("MPYU {a}, {b}, {a}", "{a} = ({a} & 0xFFFF) * ({b} & 0xFFFF)"),
    ("LDW *+cells[{cell}], {a}", "{a} = cells[{cell}]"),
    ("STW {a}, *+cells[{cell}]", "cells[{cell}] = {a}"),
    ("[fuel] SUB fuel, 1, fuel\n [fuel] B at{earlier}", "if fuel := max(0, fuel - 1): goto = {earlier}"),
    (".call {a} = halve({b})", "{a} = {b} >> 1"),
]
RETURN = ("ADD sum, {here}, sum\n .return sum", "sum = sum + {here} & 0xFFFFFFFF; goto = -1")


def maze(random):
    """Blocks of statements in both languages."""
    count = random.randint(4, 9)
    others = random.sample(OTHERS, random.randint(2, 6))
    share = random.choice([0.3, 0.7])

    def fill(statement, here):
        fields = {"a": random.choice(FLAGS), "b": random.choice(FLAGS), "cell": random.randrange(2)}
        fields |= {"here": here << 10, "earlier": random.randint(0, here)}
        fields["later"] = random.randint(min(here + 1, count), count)
        return [each.format(**fields) for each in statement]

    def block(here):
        kinds = [BRANCHES if random.random() < share else others for _ in range(random.randint(1, 4))]
        statements = [*map(random.choice, kinds), *[RETURN] * (random.random() < 0.3)]
        return [fill(statement, here) for statement in statements]

    return [*map(block, range(count)), [fill(RETURN, count)]]


def source(name, blocks):
    body = "".join(
        f"at{here}:\n" + "".join(f" {text}\n" for text, _ in block) for here, block in enumerate(blocks)
    )
    return f"{name}: .cproc {', '.join(FLAGS)}, sum, fuel, cells\n{body} .endproc\n"


def evaluate(blocks, flags, cells):
    state = dict(zip(FLAGS, flags, strict=True), sum=1, fuel=5, cells=cells)
    here = 0
    while here >= 0:
        state["goto"] = None
        for _, code in blocks[here]:
            if state["goto"] is None:
                exec(code, state)
        here = here + 1 if state["goto"] is None else state["goto"]
    return state["sum"]


@pytest.mark.parametrize("seed", range(4))
def test_every_path_through_a_maze(linear, seed):
    mazes = {f"f{number}": maze(Random(MAZES * seed + number)) for number in range(MAZES)}
    text = HELPER + "".join(source(name, blocks) for name, blocks in mazes.items())
    machine = linear(text, opt=[2, 0, 2, 1][seed % 4]).boot()
    for (name, blocks), flags in product(mazes.items(), product((0, 3), repeat=len(FLAGS))):
        cells, expected = np.array([0, 2], np.uint32), [0, 2]
        result = machine.call(name, *flags, 1, 5, cells, max_cycles=10**5).result & 0xFFFFFFFF
        assert (result, cells.tolist()) == (evaluate(blocks, flags, expected), expected), (name, flags)
