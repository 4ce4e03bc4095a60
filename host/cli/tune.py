"""`target-sim tune`."""

from typing import TYPE_CHECKING, Any

import click

from host.cli.compare import outputs_option, scale_option
from host.cli.main import EXIT_BUDGET_BROKEN
from host.cli.options import emit, job_options, output_option, pair_option, report_options, setup_option

if TYPE_CHECKING:
    from target_sim.job import Job


def _widths(context: click.Context, option: click.Parameter, text: str) -> list[int] | None:
    try:
        return None if text.lower() == "any" else [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter("give word lengths such as 8,16,32, or `any`", context, option) from None


@click.command("tune")
@job_options(board=False)
@setup_option
@outputs_option
@scale_option
@click.option("--sqnr", type=float, metavar="DB", help="The least SQNR for every output.")
@click.option("--max-error", type=float, metavar="X", help="The greatest error for any element.")
@click.option(
    "--widths", default="any", callback=_widths, metavar="8,16,32", help="Word lengths to use [2 to 32]."
)
@pair_option(
    "--confirm", metavar="NAME=VALUE", help="Another value for an argument, which the search does not see."
)
@click.option("--margin", "margin_db", default=0.5, metavar="DB", help="Aim this far above the goal [0.5].")
@click.option("--headroom", "headroom_bits", default=0, metavar="BITS", help="Integer bits to spare [0].")
@click.option("--unsigned", is_flag=True, help="Give no sign bit to variables that were never negative.")
@click.option(
    "--rounding", type=click.Choice(["nearest", "floor"]), default="nearest", help="Of results [nearest]."
)
@output_option("--header", help="Write the formats as a C header.")
@output_option("--plot", help="Draw error against word length, as .svg or .png.")
@report_options
def command(
    job: "Job",
    scales: dict[str, str],
    confirm: dict[str, str],
    header: str | None,
    plot: str | None,
    as_json: bool,
    html: str | None,
    **search: Any,
) -> int:
    """Find the shortest fixed-point formats with which a float C kernel meets an error goal.

    The exit status is 1 if the goal cannot be met, or is missed on the inputs given with --confirm.
    """
    from target_sim.fixed.jobs import tune_job

    result = tune_job(job, confirm, scales, **search)
    if header:
        result.save_header(header)
    if plot:
        result.save_plot(plot)
    emit(result, as_json, html)
    return 0 if result.met and (result.confirmed or not confirm) else EXIT_BUDGET_BROKEN
