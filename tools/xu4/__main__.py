"""Prints the XU4 model's predictions beside published measurements."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from tools.xu4 import board, dav1d, gmp, openssl
from tools.xu4.report import line, plot, read_results, summary, write_results
from tools.xu4.rows import BOARDS, Result, read_routines

_ROUTINE_SUITES = ("gmp", "openssl", "dav1d")
_SUITES = (*_ROUTINE_SUITES, *board.SUITES)


def results(reference: Path, suites: Sequence[str], held_out: bool) -> Iterator[Result]:
    for routine in read_routines(reference):
        if routine.suite not in suites or (routine.held_out and not held_out):
            continue
        name = BOARDS[routine.core]
        if routine.suite == "gmp":
            yield routine.result(gmp.predict(routine, name))
        elif routine.suite == "openssl":
            yield routine.result(openssl.cycles_per_byte(name, "ecb", 128))
        elif dav1d.in_debian(routine):
            yield routine.result(dav1d.predict(routine, name))
    for suite in filter(suites.__contains__, board.SUITES):
        for core in BOARDS:
            yield from board.SUITES[suite](core, board.measured(reference, core))


@click.command(help=f"{__doc__} REFERENCE is the folder that holds xu4-routines.csv and xu4-board.csv.")
@click.argument("reference", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--suite", "suites", type=click.Choice(_SUITES), multiple=True, default=_SUITES, help="Only this."
)
@click.option("--calibrating", is_flag=True, help="Leave out the held-out rows, so that they stay unseen.")
@click.option(
    "--add", type=click.Path(exists=True, path_type=Path), help="Rows from other runs, laid out as by --csv."
)
@click.option("--csv", "table", type=click.Path(path_type=Path), help="Save every row.")
@click.option("--plot", "picture", type=click.Path(path_type=Path), help="Save predicted against measured.")
def main(
    reference: Path,
    suites: Sequence[str],
    calibrating: bool,
    add: Path | None,
    table: Path | None,
    picture: Path | None,
) -> None:
    found = []
    for result in results(reference, suites, not calibrating):
        click.echo(line(result))
        found.append(result)
    run = {result.key for result in found}
    found += [result for result in (read_results(add) if add else ()) if result.key not in run]
    click.echo("\n" + summary(found))
    if table:
        write_results(found, table)
    if picture:
        plot(found, picture)


if __name__ == "__main__":
    main()
