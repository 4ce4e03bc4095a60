"""`target-sim reproduce`."""

from pathlib import Path

import click

from host.cli.options import emit, progress_bar, report_options


@click.command("reproduce")
@click.argument("workloads", metavar="[WORKLOAD]...", nargs=-1)
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The data sets, a folder each. Without it, generated inputs are timed and accuracy is left out.",
)
@report_options
def command(workloads: tuple[str, ...], data: Path | None, as_json: bool, html: str | None) -> None:
    """Put each paper's claims beside our figures: faces, drone, fingertips, gait, leaves, or all five."""
    from host.workloads.reproduction import reproduce

    with progress_bar("workloads done") as progress:
        result = reproduce(workloads, data, progress)
    emit(result, as_json, html)
