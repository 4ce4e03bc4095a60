"""Host CPU time to compile linear assembly, which is nearly all the back end's, by shape and size of the source."""

import re
import time
from pathlib import Path
from random import Random

import pytest

from target_sim.c62x.linear import compile_linear
from target_sim.options import BuildOptions

GUIDE = (Path(__file__).parents[2] / "tests/linear/loops.sa").read_text()
NAMES = [f"v{number}" for number in range(24)]


def statements(random, count):
    """Loads, arithmetic on recent results, and stores."""
    recent = ["k", "k"]
    for _ in range(count):
        dest, chance = random.choice(NAMES), random.random()
        first, second = (random.choice(recent[-4:]) for _ in range(2))
        if chance < 0.1:
            yield f" STH {first}, *y++"
            continue
        operation = random.choice(["ADD", "SUB", "MPY", "XOR"])
        yield f" LDH *x++, {dest}" if chance < 0.3 else f" {operation} {first}, {second}, {dest}"
        yield from [f" ADD total, {dest}, total"] * (chance > 0.85)
        recent.append(dest)


def procedure(body):
    head = ["f: .cproc x, y, n, k", f" .reg total, p, c, {', '.join(NAMES)}", " .no_mdep", " ZERO total"]
    return "\n".join([*head, *body, " .return total", " .endproc", ""])


def loop(label, body):
    return [" MV n, c", f"{label}:", *body, " SUB c, 1, c", f" [c] B {label}"]


def one_block(random, lines):
    return procedure(statements(random, lines))


def one_loop(random, lines):
    return procedure(loop("next", statements(random, lines)))


def many_loops(random, lines):
    return procedure(line for n in range(lines // 25) for line in loop(f"next{n}", statements(random, 18)))


def many_branches(random, lines):
    def detour(label):
        call = [" .call total = f(x, y, total, k)"] * (random.random() < 0.5)
        return [" CMPGT total, k, p", f" [p] B {label}", *statements(random, 6), *call, f"{label}:"]

    return procedure(line for n in range(lines // 10) for line in detour(f"skip{n}"))


def many_procedures(random, lines):
    return "".join(re.sub(r": +\.cproc", f"{n}: .cproc", GUIDE) for n in range(lines // 100))


@pytest.mark.benchmark(timer=time.process_time, min_rounds=1, max_time=0.5)
@pytest.mark.parametrize("lines", [100, 200, 2000])
@pytest.mark.parametrize("shape", [one_block, one_loop, many_loops, many_branches, many_procedures])
def test_compile(benchmark, tmp_path, shape, lines):
    path = tmp_path / "kernel.sa"
    path.write_text(shape(Random(lines), lines))
    benchmark(compile_linear, path, BuildOptions())
