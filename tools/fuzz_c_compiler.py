"""Runs seeded random C on the C6201 and the host, for more seeds than the tests have time for.

python -m tools.fuzz_c_compiler loops|programs FIRST LAST [--opt N]... [--keep FOLDER]
"""

import sys
import tempfile
import traceback
from pathlib import Path

import click

import target_sim as ts
from tests.compiler.random_c import Loop, Program, differences, source

KINDS: dict[str, tuple[type[Loop | Program], int]] = {"loops": (Loop, 8), "programs": (Program, 2)}
"""The generator, and how many of its functions share a file."""


def failures(functions: list[Loop | Program], levels: tuple[int, ...], folder: Path) -> int:
    path = folder / f"{functions[0].name}_{len(functions)}.c"
    path.write_text(source(functions))
    try:
        host = ts.build(path, board="host", opt=0)
        programs = [ts.build(path, board="c6201", opt=opt) for opt in levels]
        found = [text for each in functions if (text := next(differences(each, host, programs), None))]
    except Exception as error:
        if len(functions) > 1:
            return sum(failures([each], levels, folder) for each in functions)
        found = [str(error) if isinstance(error, ts.Error) else traceback.format_exc(limit=-3)]
    for text in found:
        print(f"{path}: {text}", flush=True)
    if not found:
        path.unlink()
    return len(found)


@click.command(help=__doc__)
@click.argument("kind", type=click.Choice(list(KINDS)))
@click.argument("first", type=int)
@click.argument("last", type=int)
@click.option("--opt", "levels", type=int, multiple=True, default=(0, 1, 2, 3), show_default=True)
@click.option("--keep", type=click.Path(exists=True, path_type=Path), help="Where failing files are left.")
def main(kind: str, first: int, last: int, levels: tuple[int, ...], keep: Path | None) -> None:
    generator, together = KINDS[kind]
    seeds, failed = range(first, last + 1), 0
    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, len(seeds), together):
            functions = [generator(seed, f"f{seed}") for seed in seeds[start : start + together]]
            failed += failures(functions, levels, keep or Path(folder))
    print(f"{failed} of {len(seeds)} {kind} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
