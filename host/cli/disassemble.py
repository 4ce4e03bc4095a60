"""`target-sim disassemble`."""

from typing import Any

import click

from host.cli.options import pair_option


@click.command("disassemble")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True)
@click.option("--board", "-b", default="c6201", help="A DSP's name, or a board file [c6201].")
@click.option("--opt", "-O", type=click.IntRange(0, 3), default=2, help="Optimisation level [2].")
@pair_option("--define", "-D", "defines", metavar="NAME=VALUE", help="Define a macro.")
@click.option("--include", "-I", "include_dirs", multiple=True, metavar="DIR", help="Look for headers here.")
def command(**options: Any) -> None:
    """Build sources for a DSP, or load a linked ELF file, and list each word of code."""
    from target_sim.program import build

    click.echo(build(**options).disassemble())
