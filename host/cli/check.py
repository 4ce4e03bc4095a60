"""`target-sim check`."""

import click

from host.cli.main import EXIT_BUDGET_BROKEN
from host.cli.options import emit, output_option, progress_bar, protect, report_options


def _share(context: click.Context, option: click.Parameter, text: str) -> float:
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
    except ValueError:
        pass
    raise click.BadParameter("give a percentage, as in 2%", context, option)


@click.command("check")
@click.argument("file", default="budgets.toml")
@click.option("--only", multiple=True, metavar="NAME", help="Check just this kernel or pipeline.")
@click.option("--baseline", metavar="FILE", help="Also fail if a kernel is worse than in this baseline.")
@click.option(
    "--tolerance", default="0%", callback=_share, metavar="N%", help="How much worse is allowed [0%]."
)
@output_option("--save-baseline", help="Write these figures as a baseline.")
@output_option("--junit", help="Also write JUnit XML.")
@output_option("--markdown", help="Also write Markdown.")
@report_options
def command(
    file: str,
    only: tuple[str, ...],
    baseline: str | None,
    tolerance: float,
    save_baseline: str | None,
    junit: str | None,
    markdown: str | None,
    as_json: bool,
    html: str | None,
) -> None:
    """Check every budget in FILE [budgets.toml]. The exit status is 1 if one is broken."""
    from target_sim.budgets.check import check
    from target_sim.files import write_file

    protect(file, None if save_baseline else baseline)
    if only and save_baseline:
        raise click.UsageError("--save-baseline with --only would lose the other kernels' figures")
    with progress_bar("cycles") as progress:
        result = check(file, baseline, tolerance, only, progress)
    if save_baseline and any(item.regressions for item in result.kernels):
        click.echo(f"{save_baseline} was not written, since a kernel regressed", err=True)
    elif save_baseline:
        result.save_baseline(save_baseline)
    if junit:
        write_file(junit, result.to_junit())
    if markdown:
        write_file(markdown, result.to_markdown())
    emit(result, as_json, html)
    click.get_current_context().exit(0 if result.passed else EXIT_BUDGET_BROKEN)
