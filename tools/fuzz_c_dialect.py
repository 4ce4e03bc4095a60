"""Gives the C front end seeded mutations of the tests' own C: each must compile or be refused.

python -m tools.fuzz_c_dialect [--rewrites N] [--builds N] [--seed N]

The dialect's rewriter is cheap and gets most. The IR parser only ever reads what Clang prints, so it is reached
by whole builds.
"""

import random
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import click

import target_sim as ts
from target_sim.c62x.compiler import compile_c
from target_sim.options import BuildOptions
from target_sim.toolchain.dialect import rewrite
from tools.fuzzing import Faults, exit_listing, mutated

CASES = Path(__file__).parents[1] / "tests/compiler"


def mutations(seed: int) -> Iterator[str]:
    """Of each paragraph that defines something, after the first two of its file, which hold the includes."""
    files = [(CASES / name).read_text().split("\n\n") for name in ("dialect.c", "hazards.c", "language.c")]
    heads = "\n".join(re.findall(r"^#(?:include|define).*", "\n".join(p for f in files for p in f[:2]), re.M))
    paragraphs = [re.sub(r"/\*.*?\*/", "", part, flags=re.S) for parts in files for part in parts[2:]]
    return (
        f"{heads}\n{text}\n"
        for text in mutated(random.Random(seed), paragraphs + ["\n".join(files[0][2:])] * 5)
    )


def rewrites(text: str, long_bits: int | None) -> bool:
    """Whether the rewriter accepts it. Any exception is a fault of ours."""
    text = '# 1 "case.c"\n' + text.encode().decode("latin-1")
    with suppress(ts.Error):
        assert rewrite(text, long_bits, dsp=True).text.count("\n") == text.count("\n"), "lines have moved"
        return True
    return False


def compiles(text: str, opt: int) -> bool:
    with tempfile.TemporaryDirectory() as folder, suppress(ts.Error):
        (path := Path(folder, "case.c")).write_text(text, "utf-8")
        return bool(compile_c(path, BuildOptions(opt=opt, long_bits=40), {}))
    return False


@click.command(help=__doc__)
@click.option("--rewrites", "rewrite_count", default=10_000)
@click.option("--builds", default=500)
@click.option("--seed", default=0)
def main(rewrite_count: int, builds: int, seed: int) -> None:
    faults = Faults[str]()
    stages: list[tuple[Callable[..., bool], int, list[int | None]]] = [
        (rewrites, rewrite_count, [None, 32, 40]),
        (compiles, builds, [0, 2]),
    ]
    for step, count, settings in stages:
        accepted = 0
        for index, text in enumerate(islice(mutations(seed), count)):
            with faults.watch(text):
                accepted += step(text, settings[index % len(settings)])
        click.echo(f"{step.__name__}: {accepted:,} of {count:,} accepted")
    exit_listing(faults)


if __name__ == "__main__":
    main()
