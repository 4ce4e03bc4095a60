"""`target-sim place`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from host.cli.options import emit, job_options, output_option, progress_bar, report_options

if TYPE_CHECKING:
    from target_sim.job import Job
    from target_sim.run import Run


@click.command("place")
@job_options()
@click.option("--keep", multiple=True, metavar="NAME", help="Leave this where --place or the default has it.")
@output_option("--save-cmd", help="Save the answer as a TI linker command file.")
@report_options
def command(job: "Job", keep: tuple[str, ...], save_cmd: str | None, as_json: bool, html: str | None) -> None:
    """Find the fastest places on a DSP for a function's arrays, globals and stack.

    --place gives the placement to start from and compare with.
    """
    from target_sim.placement.plan import find_plan

    program = job.build()
    values = job.values(program)

    def attempt(place: Mapping[str, str]) -> "Run":
        return replace(job, place=place).call(program, values)

    with progress_bar("placements") as progress:
        plan = find_plan(program, job.function, attempt, values, job.place, keep, progress)
    if save_cmd:
        plan.save_linker_command(save_cmd)
    emit(plan, as_json, html)
