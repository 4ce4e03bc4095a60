"""`target-sim boards`."""

import click

from host.cli.options import emit, report_options


@click.command("boards")
@click.argument("names", metavar="[BOARD]...", nargs=-1)
@report_options
def command(names: tuple[str, ...], as_json: bool, html: str | None) -> None:
    """List the boards, their memories and the sources of their timings. Name one to see every figure."""
    from board_models import BUILT_IN
    from target_sim.boards import load_board
    from target_sim.report.boards import BoardList

    emit(BoardList([load_board(name) for name in names or BUILT_IN], detailed=bool(names)), as_json, html)
