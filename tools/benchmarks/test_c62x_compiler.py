"""Host CPU time to build C for the C6201, Clang and the linker included, by shape and size of the source."""

from random import Random
from uuid import uuid4

import pytest

import target_sim as ts
from tools.benchmarks.timers import cpu_seconds

PARAMETERS = "const short *restrict x, const short *restrict y, short *restrict out, int n, short k"
PROMISES = [
    "_nassert((int)x % 4 == 0 && (int)y % 4 == 0 && (int)out % 4 == 0);",
    "_nassert(n >= 8 && n % 4 == 0);",
]


def statements(random, count):
    """Fixed-point arithmetic on a, b and the samples round i."""
    for _ in range(count):
        (one, other), number = random.sample("ab", 2), random.randrange(3, 900)
        sample = f"{random.choice('xy')}[i + {random.randrange(3)}]"
        yield random.choice(
            [
                f"{one} += {sample} * k >> {random.randrange(16)};",
                f"{one} -= {sample} * {number};",
                f"{one} = ({other} >> {random.randrange(1, 9)}) + ({one} ^ {number});",
                f"if ({one} > {number}) {one} = {other};",
            ]
        )


def loop(random, count):
    head = ["for (int i = 0; i < n; i++) {", "int a = x[i], b = y[i];"]
    return [*head, *statements(random, count), random.choice(["out[i] = a + b;", "total += a ^ b;"]), "}"]


def nest(random):
    inner = [
        "int sum = 0;",
        "for (int j = 0; j < k; j++)",
        f"sum += x[{random.randrange(1, 3)} * i + j] * y[j];",
    ]
    return ["for (int i = 0; i < n; i++) {", *inner, f"out[i] = sum >> {random.randrange(16)};", "}"]


def stage(random):
    return nest(random) if random.random() < 0.2 else loop(random, random.randrange(1, 7))


def function(name, body):
    return [f"int {name}({PARAMETERS})", "{", "int total = 0;", *body, "return total;", "}"]


def until(lines, more):
    made = []
    while len(made) < lines:
        made += more(len(made))
    return made


def small_kernels(random, lines):
    """A loop to each function, half of them with promises that invite unrolling."""
    return until(lines, lambda at: function(f"f{at}", PROMISES * random.randrange(2) + stage(random)))


def long_kernels(random, lines):
    """200 lines of loops to each function."""
    return until(lines, lambda at: function(f"f{at}", until(195, lambda _: stage(random))))


def long_loops(random, lines):
    return until(lines, lambda at: function(f"f{at}", loop(random, random.choice([16, 41, 91]))))


def branches(random, lines):
    def case(at):
        return [f"case {at}:", *statements(random, 3), "if (a < b) b += f0(x, y, out, a, k);", "break;"]

    head = ["for (int i = 0, a = 0, b = k; i < n; i++, total += a - b) switch (x[i]) {"]
    return until(lines, lambda at: function(f"f{at}", [*head, *until(90, case), "}"]))


@pytest.mark.benchmark(timer=cpu_seconds)
@pytest.mark.parametrize("shape", [small_kernels, long_kernels, long_loops, branches])
@pytest.mark.parametrize("lines", [200, 2000])
def test_build(benchmark, tmp_path, shape, lines):
    path = tmp_path / "kernel.c"

    def write(source):
        path.write_text("\n".join([f"int not_in_the_cache_{uuid4().hex};", *source]))

    write(function("warm_up", loop(Random(0), 1)))
    ts.build(path, board="c6201")
    write(source := shape(Random(lines), lines))
    # The largest do not fit in the chip's 64 KB.
    program = benchmark.pedantic(ts.build, [path], {"board": "c6201", "place": {".text": "sdram"}}, rounds=1)
    benchmark.extra_info.update(lines=len(source), loops=len(program.image.loops))
