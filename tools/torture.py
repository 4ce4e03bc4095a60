"""Tests the simulated C6201 on GCC's gcc.c-torture/execute, built by GCC.

    python -m tools.torture GNU_PREFIX [NAME]... [--keep FOLDER]

GNU_PREFIX holds bin/tic6x-elf-gcc and GCC's sources under src/. The exit status is 1 if a program
fails for a cause that is not known to lie outside this project.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from target_sim.c62x.simulator import engine
from tools.gcc import Gcc
from tools.torture_suite import outcome, programs

_KNOWN_CAUSES = {
    "built-in-setjmp": "GCC stores a pointer at B15 + 36 and, after __builtin_longjmp, loads it from B15 + 12",
}
"""By program: why it fails through no fault of ours."""


@click.command(help=__doc__)
@click.argument("prefix", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--opt", default="2", show_default=True, help="The optimisation level.")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="A folder in which built programs are kept and reused."
)
@click.option("--translate-after", type=int, help="Translate a packet once it has run this often.")
def main(
    prefix: Path, names: tuple[str, ...], opt: str, keep: Path | None, translate_after: int | None
) -> None:
    engine.HOT_COUNT = translate_after or engine.HOT_COUNT
    sources = programs(prefix)
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        gcc = Gcc(prefix, opt, folder)
        for name in names or sorted(sources):
            verdict, cause = outcome(gcc.build, sources[name])
            if verdict != "passed" and name in _KNOWN_CAUSES:
                cause = _KNOWN_CAUSES[name]
            elif verdict == "failed":
                verdict = "failed, unexplained"
            totals[verdict] += 1
            if cause:
                print(f"{name}: {verdict}: {cause}", flush=True)
    print(
        f"{totals.total()} programs: "
        + ", ".join(f"{count} {verdict}" for verdict, count in totals.most_common())
    )
    sys.exit(bool(totals["failed, unexplained"]))


if __name__ == "__main__":
    main()
