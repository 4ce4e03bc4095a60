"""`target-sim profile`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from host.cli.options import emit, job_options, output_option, pair_option, progress_bar, report_options
from target_sim.errors import ArgumentError, suggest

if TYPE_CHECKING:
    from target_sim.job import Job


def _cycle_range(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    first, _, last = text.partition(":")
    if not first.isdecimal() or not last.isdecimal():
        raise click.BadParameter("give two cycle numbers, as in 0:100", context, option)
    return int(first), int(last)


@click.command("profile")
@job_options()
@click.option(
    "--trace", callback=_cycle_range, metavar="FIRST:LAST", help="On the DSPs: list these cycles' packets."
)
@click.option("--save-assembly", metavar="FOLDER", help="On the DSPs: save each source's scheduled assembly.")
@pair_option("--save", metavar="NAME=FILE", help="Save an array after the run, as .npy, .csv or .png.")
@output_option("--callgrind", help="Also write the profile for KCachegrind.")
@output_option("--chrome-trace", help="Also write a trace for Perfetto.")
@report_options
def command(
    job: "Job",
    trace: tuple[int, int] | None,
    save: dict[str, str],
    save_assembly: str | None,
    callgrind: str | None,
    chrome_trace: str | None,
    as_json: bool,
    html: str | None,
) -> None:
    """Time one function of C, assembly or a linked ELF file, and show where the cycles go."""
    import numpy as np

    from target_sim.inputs.values import save_array

    if trace:
        job = replace(job, settings={**job.settings, "trace": trace})
    program = job.build()
    if save_assembly:
        program.save_assembly(save_assembly)
    values = job.values(program)
    fields = {
        f"{n}.{key}": v
        for n, struct in values.items()
        if isinstance(struct, dict)
        for key, v in struct.items()
    }
    arrays = {name: value for name, value in (values | fields).items() if isinstance(value, np.ndarray)}
    for name in save.keys() - arrays.keys():
        raise ArgumentError(f"there is no array '{name}' to save", fix=suggest(name, arrays))
    for path in (path for path in save.values() if not Path(path).parent.is_dir()):
        raise ArgumentError("the folder does not exist", path)
    with progress_bar("cycles") as progress:
        run = job.call(program, values, progress)
    for name, path in save.items():
        save_array(path, arrays[name])
    if callgrind:
        run.save_callgrind(callgrind)
    if chrome_trace:
        run.save_chrome_trace(chrome_trace)
    emit(run, as_json, html)
