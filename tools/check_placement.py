"""Compares `place` with an exhaustive search, on random kernels whose arrays meet in the banks.

python -m tools.check_placement [--cases N]
"""

import random
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations, product
from pathlib import Path

import click
import numpy as np

import target_sim as ts

ARGUMENT_REGISTERS = ("A4", "B4", "A6", "B6", "A8", "B8", "A10", "B10")


def paired_loads(
    generator: random.Random, arrays: int, dtype: type, trips: int, every_pair: bool = False
) -> str:
    """A function `kernel`: loops that each read two of its arrays in step, one some elements ahead."""
    load = {1: "LDB", 2: "LDH", 4: "LDW"}[np.dtype(dtype).itemsize]
    pairs = list(combinations(ARGUMENT_REGISTERS[:arrays], 2))
    lines = ["kernel:"]
    for number, (first, second) in enumerate(
        pairs if every_pair else generator.choices(pairs, k=4 * len(pairs))
    ):
        count, ahead = (
            (trips, 0) if every_pair else (generator.randint(trips // 4, trips - 4), generator.randrange(4))
        )
        lines += [
            f" MV {first}, A0 || MV {second}, B5",
            f" MVKL {count}, B0\n MVKH {count}, B0\n ADDK {ahead * np.dtype(dtype).itemsize}, B5",
            f"loop{number}: {load} *A0++, A1 || {load} *B5++, B1 || SUB B0, 1, B0",
            f" [B0] B loop{number}\n NOP 5",
        ]
    return "\n".join([*lines, " B B3\n ZERO A4\n NOP 4\n"])


def exhaustive_cycles(program: ts.Program, arrays: Sequence[np.ndarray]) -> int:
    """The best over every block and bank offset, and each external memory."""
    banks = (
        f"{block}+{offset}" for block in ("idram0", "idram1") for offset in range(0, 8, arrays[0].itemsize)
    )
    best = program.call("kernel", *arrays).cycles or 0
    for places in product([*banks, "sbsram", "sdram"], repeat=len(arrays)):
        with suppress(ts.ArgumentError):
            best = min(best, program.call("kernel", *arrays, place=dict(enumerate(places))).cycles or 0)
    return best


@click.command(help=__doc__)
@click.option("--cases", default=40)
def main(cases: int) -> None:
    outcomes = {"equal": 0, "better": 0, "worse": 0}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(cases):
            generator = random.Random(seed)
            count, dtype = generator.choice(((2, np.int8), (3, np.int16), (3, np.int32), (4, np.int32)))
            source = Path(folder, f"{seed}.asm")
            source.write_text(paired_loads(generator, count, dtype, 100))
            sizes_bytes = generator.choices((400, 8000, 16_384, 24_000, 32_768, 40_000, 300_000), k=count)
            arrays = [np.ones(size_bytes, np.int8).view(dtype) for size_bytes in sizes_bytes]
            program = ts.build(source, "c6201")
            found, best = ts.place(program, "kernel", *arrays).cycles, exhaustive_cycles(program, arrays)
            outcomes["equal" if found == best else "better" if found < best else "worse"] += 1
            if found > best:
                click.echo(f"case {seed}: {found} cycles against {best}")
        source.write_text(paired_loads(random.Random(0), 8, np.int16, 2000))
        start = time.process_time()
        plan = ts.place(source, "kernel", *(np.ones(2000, np.int16) for _ in range(8)))
    click.echo(f"against the exhaustive search: {outcomes}")
    seconds = time.process_time() - start
    click.echo(
        f"eight buffers: {plan.before.cycles:,} to {plan.cycles:,} cycles, {plan.runs} runs, {seconds:.1f} s"
    )
    raise SystemExit(bool(outcomes["worse"]))


if __name__ == "__main__":
    main()
