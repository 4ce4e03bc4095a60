"""`target-sim sweep`."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from host.cli.main import EXIT_BAD_INPUT, EXIT_INTERRUPTED
from host.cli.options import emit, job_options, output_option, pair_option, progress_bar, report_options
from target_sim.errors import InputError

if TYPE_CHECKING:
    from target_sim.job import Job


def _value(text: str) -> Any:
    for read in (int, float):
        with suppress(ValueError):
            return read(text)
    return {"true": True, "false": False}.get(text.strip().lower(), text.strip())


@contextmanager
def _dask(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError:
        raise InputError("Dask is not installed", fix='Install the extra: pip install ".[dask]".') from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


@click.command("sweep")
@job_options()
@pair_option(
    "--over",
    metavar="AXIS=A,B,...",
    help="board, opt, clock, cores, warm, define.NAME, place.NAME, an argument, or a variable that arguments "
    "use, as in zeros:int16:{n+31}.",
)
@output_option("--csv", help="Write the table here, as points finish.")
@output_option("--plot", help="Write a plot, as .svg, .png or .pdf.")
@click.option("--dask", metavar="ADDRESS", help="Run the points on this Dask scheduler.")
@report_options
def command(
    job: "Job",
    over: dict[str, str],
    csv: str | None,
    plot: str | None,
    dask: str | None,
    as_json: bool,
    html: str | None,
) -> None:
    """Time a function at every combination of the axes, in parallel. The exit status is 2 if a point fails."""
    from target_sim.sweeps import sweep_job

    axes = {name: [_value(text) for text in texts.split(",")] for name, texts in over.items()}
    with _dask(dask) as executor, progress_bar("points", math.prod(map(len, axes.values()))) as progress:
        result = sweep_job(job, axes, executor, csv, progress)
    emit(result, as_json, html)
    if plot:
        result.save_plot(plot)
    failed = any(point.error for point in result.points)
    click.get_current_context().exit(EXIT_INTERRUPTED if result.interrupted else EXIT_BAD_INPUT * failed)
