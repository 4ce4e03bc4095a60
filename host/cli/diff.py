"""`target-sim diff`."""

import click

from host.cli.options import emit, protect, report_options


@click.command("diff")
@click.argument("before")
@click.argument("after")
@report_options
def command(before: str, after: str, as_json: bool, html: str | None) -> None:
    """Show two runs side by side. Each is a file of what `profile --json` printed."""
    from target_sim.diffs import diff

    protect(before, after)
    emit(diff(before, after), as_json, html)
