"""Puts GCC's gcc.c-torture/execute through our C compiler, at opt 0 and 2 with a 32-bit long.

    python -m tools.torture_compiler GNU_PREFIX RESULTS.jsonl [NAME]... [--retry]

A program counts if it passes on the XU4 at the same level. Each outcome is added to RESULTS as it comes, and
a later run goes on from there. The exit status is 1 if a program that counts gives a wrong result.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

import target_sim as ts
from tools.gcc import STACK_BYTES
from tools.torture_suite import Build, outcome, programs

LEVELS = (0, 2)
DSP, REFERENCE = "c6201", "xu4-a7"
# Many of the programs are older than C99, which Clang holds them to unless told otherwise.
_TOLERATED = (
    "implicit-int",
    "implicit-function-declaration",
    "int-conversion",
    "incompatible-pointer-types",
    "incompatible-function-pointer-types",
    "return-mismatch",
)
Key = tuple[str, str, int]
"""Program, board and level."""


def compiler(board: str, opt: int, folder: Path) -> Build:
    def build(source: Path, _: list[str]) -> ts.Program:
        wrapper = folder / source.name
        pragmas = "".join(f'#pragma clang diagnostic ignored "-W{name}"\n' for name in _TOLERATED)
        wrapper.write_text(f'{pragmas}#define SIGNAL_SUPPRESS\n#include "{source.absolute()}"\n')
        long_bits = 32 if board == DSP else None
        return ts.build(wrapper, board=board, opt=opt, long_bits=long_bits, stack_bytes=STACK_BYTES)

    return build


class Results(dict[Key, tuple[str, str]]):
    def __init__(self, path: Path, folder: Path) -> None:
        self.path, self.folder = path, folder
        for line in path.read_text().splitlines() if path.exists() else ():
            name, board, opt, verdict, cause = json.loads(line)
            self[name, board, opt] = verdict, cause

    def run(self, key: Key, source: Path) -> None:
        try:
            self[key] = outcome(compiler(*key[1:], self.folder), source)
        except Exception as error:  # A fault of ours, which must not end hours of work.
            self[key] = "failed", f"crashed: {error!r}"
        with self.path.open("a") as file:
            print(json.dumps([*key, *self[key]]), file=file)

    def passed(self, key: Key) -> bool:
        return key in self and self[key][0] == "passed"


def summarise(results: Results, names: list[str], opt: int) -> int:
    """Prints the score, and returns how many programs went wrong."""
    totals: Counter[str] = Counter()
    for name in sorted(names):
        if (name, DSP, opt) not in results:
            continue
        verdict, cause = results[name, DSP, opt]
        if (name, REFERENCE, opt) not in results:
            verdict += ", not yet run on the XU4"
        elif not results.passed((name, REFERENCE, opt)):
            verdict = "left out, as they do not pass on the XU4"
        elif verdict != "passed":
            print(f"{name} at opt {opt}: {verdict}: {cause}")
        totals[verdict] += 1
    print(f"opt {opt}: " + "; ".join(f"{count} {verdict}" for verdict, count in totals.most_common()))
    return totals["failed"]


@click.command(help=__doc__)
@click.argument("prefix", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--retry", is_flag=True, help="Run again what has failed or been refused.")
@click.option("--lazy", is_flag=True, help="Try on the XU4 only what does not pass on the DSP.")
@click.option(
    "--part", type=(int, int), default=(1, 1), help="K N: only the Kth of N shares, to run N at once."
)
def main(
    prefix: Path, path: Path, names: tuple[str, ...], retry: bool, lazy: bool, part: tuple[int, int]
) -> None:
    sources = programs(prefix)
    # In a fixed random order, so that an unfinished run is a fair sample.
    chosen = list(names) or random.Random(0).sample(sorted(sources), len(sources))[part[0] - 1 :: part[1]]
    with tempfile.TemporaryDirectory() as folder:
        results = Results(path, Path(folder))
        runs = [(name, opt) for name in chosen for opt in LEVELS]
        for name, opt in runs:
            key = name, DSP, opt
            if names or key not in results or (retry and not results.passed(key)):
                results.run(key, sources[name])
        for name, opt in runs:
            if (name, REFERENCE, opt) not in results and not (lazy and results.passed((name, DSP, opt))):
                results.run((name, REFERENCE, opt), sources[name])
    sys.exit(bool(sum(summarise(results, chosen, opt) for opt in LEVELS)))


if __name__ == "__main__":
    main()
