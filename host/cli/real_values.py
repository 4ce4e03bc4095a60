"""The real-valued arguments that `compare` and `tune` take."""

from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import click

from host.cli.options import pair_option
from target_sim.errors import ArgumentError, suggest

if TYPE_CHECKING:
    from target_sim.job import Job

output_option = click.option(
    "--output",
    "outputs",
    multiple=True,
    metavar="NAME",
    help="An array to judge, or `return` [the result and every array written].",
)
scale_option = pair_option(
    "--scale",
    "scales",
    metavar="NAME=FACTOR",
    help="Multiply an argument, as in image=1/256. A WAV file is scaled to -1..1.",
)


def real_values(
    texts: Mapping[str, str], scales: Mapping[str, str], whole: Collection[str] = (), seed: str = ""
) -> dict[str, Any]:
    """A WAV file for one of `whole`, which take whole numbers, stays as it is. `seed` varies `random`."""
    import numpy as np

    from target_sim.inputs.values import parse_value
    from target_sim.job import nest

    values = {name: parse_value(text, seed + name) for name, text in texts.items()}
    for name, value in values.items():
        if name in scales:
            try:
                values[name] = np.multiply(value, float(Fraction(scales[name])), dtype=np.float64)
            except (ValueError, TypeError, ArithmeticError):
                raise ArgumentError(
                    f"cannot scale {name} by '{scales[name]}'", fix="Write 0.5 or 1/256."
                ) from None
        elif texts[name].lower().endswith(".wav") and value.dtype.kind != "f" and name not in whole:
            values[name] = value / 2.0 ** (8 * value.itemsize - 1) - (value.dtype.kind == "u")
    return nest(values)


def job_values(
    job: "Job", scales: Mapping[str, str], whole: Collection[str]
) -> tuple[dict[str, Any], list[Any]]:
    """The arguments, and the set-up calls with theirs."""
    for name in scales.keys() - job.args.keys():
        raise ArgumentError(f"there is no argument '{name}' to scale", fix=suggest(name, job.args))
    setup = [(function, real_values(args, scales, whole)) for function, args in job.setup]
    return real_values(job.args, scales, whole), setup


def integer_parameters(program: Any, function: str) -> set[str]:
    signature = program.function(function)[1]
    return {
        p.name for p in (signature.parameters if signature else ()) if (p.type.target or p.type).kind == "int"
    }
