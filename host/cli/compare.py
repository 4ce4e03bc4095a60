"""`target-sim compare`."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from host.cli.options import emit, job_options, pair_option, report_options
from target_sim.errors import ArgumentError, InputError, suggest

if TYPE_CHECKING:
    from target_sim.job import Job

outputs_option = click.option(
    "--output",
    "outputs",
    multiple=True,
    metavar="NAME",
    help="An array, member or global to judge, or `return` [all that are written].",
)
scale_option = pair_option(
    "--scale",
    "scales",
    metavar="NAME=FACTOR",
    help="Multiply an argument, as in image=1/256. WAV is scaled to -1..1.",
)


@contextmanager
def _users_python(scripts: list[str]) -> Iterator[None]:
    """What the user's Python prints stays out of the report, and what it raises gets its file and line."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SyntaxError as error:
        raise InputError(error.msg, error.filename, error.lineno) from None
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in scripts]
        if not frames:
            raise
        raise InputError(f"{type(error).__name__}: {error}", frames[-1].filename, frames[-1].lineno) from None


def _functions(scripts: list[str]) -> dict[str, Any]:
    from target_sim.files import read_text

    for script in scripts:
        read_text(script)
    return {
        name: item for script in scripts for name, item in runpy.run_path(script).items() if callable(item)
    }


@click.command("compare")
@click.option(
    "--float", "reference", required=True, metavar="NAME", help="The float kernel, in a C or .py FILE."
)
@click.option("--fixed", required=True, metavar="NAME", help="The fixed-point kernel, in C or assembly.")
@pair_option("--format", "formats", metavar="NAME=Q1.15", help="How it holds an argument, or `return`.")
@outputs_option
@scale_option
@click.option("--labels", metavar="FILE", help="True classes, to score the first output by recognition rate.")
@click.option("--metric", metavar="NAME", help="A function in a .py FILE that scores a dict of outputs.")
@job_options(function=False)
@pair_option("--save", metavar="NAME=FILE", help="Save a fixed-point output as real values, in .npy or .csv.")
@report_options
def command(
    job: "Job",
    reference: str,
    fixed: str,
    formats: dict[str, str],
    outputs: tuple[str, ...],
    scales: dict[str, str],
    labels: str | None,
    metric: str | None,
    save: dict[str, str],
    as_json: bool,
    html: str | None,
) -> None:
    """Run a float and a fixed-point kernel on the same real-valued arguments, and report error beside cycles."""
    from target_sim.fixed.jobs import compare_job
    from target_sim.inputs.values import parse_value, save_array

    scripts = [str(source) for source in job.sources if str(source).lower().endswith(".py")]
    job = replace(job, function=fixed, sources=[source for source in job.sources if source not in scripts])
    with _users_python(scripts):
        functions = _functions(scripts)
        if metric and metric not in functions:
            raise ArgumentError(f"no .py file here defines '{metric}'", fix=suggest(metric, functions))
        scoring = {"metric": functions.get(metric or ""), "labels": labels and parse_value(labels, "labels")}
        result = compare_job(
            job, functions.get(reference, reference), formats, scales, outputs=outputs, **scoring
        )
    for name, path in save.items():
        if name not in result.outputs:
            raise ArgumentError(f"there is no output '{name}' to save", fix=suggest(name, result.outputs))
        save_array(path, result.outputs[name].values)
    emit(result, as_json, html)
