"""`compare` and `tune` for a `Job`, as the command line and budget files state it."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, suggest
from target_sim.fixed.binding import Setup
from target_sim.fixed.compare import compare
from target_sim.fixed.comparison import Comparison
from target_sim.fixed.formats import Format, FormatLike
from target_sim.fixed.tune import tune
from target_sim.fixed.tuning import Tuning
from target_sim.inputs.values import parse_value
from target_sim.job import Job, nest
from target_sim.program import Program

Scales = Mapping[str, str | float]
"""Factors for arguments, such as `1/256`."""


def compare_job(
    job: Job,
    reference: str | Callable[..., Any],
    formats: Mapping[str, FormatLike],
    scales: Scales | None = None,
    **keywords: Any,
) -> Comparison:
    """The job's function is the fixed-point kernel. `keywords` are those of `compare`."""
    program = job.build()
    whole = set() if callable(reference) else _integer_parameters(program, reference)
    wavs = [name for name, given in _flattened(job.args) if _is_wav(given) and name in formats]
    whole |= {name for name in wavs if Format.parse(formats[name]).fraction_bits <= 0}
    reader = _Reader(job, scales or {}, whole)
    keywords |= {name: getattr(job, name) for name in ("place", "warm", "max_cycles", "settings")}
    args, setup = reader.values(job.args), reader.setup()
    return compare(program, reference, job.function, args, formats=formats, setup=setup, **keywords)


def tune_job(job: Job, confirm: Mapping[str, Any], scales: Scales | None = None, **keywords: Any) -> Tuning:
    """`confirm` replaces some of the job's arguments; without it, those that are `random` are drawn again."""
    for name in confirm.keys() - job.args.keys():
        raise ArgumentError(f"there is no argument '{name}' to confirm on", fix=suggest(name, job.args))
    program = job.build()
    reader = _Reader(job, scales or {}, _integer_parameters(program, job.function))
    if confirm:
        # The very same text would otherwise give the very same random numbers.
        keywords["confirm"] = reader.values({**job.args, **confirm}, redraw=confirm)
    elif any(str(given).lower().startswith("random") for given in job.args.values()):
        keywords["confirm"] = lambda: reader.values(job.args, redraw=job.args)
    args, setup = reader.values(job.args), reader.setup()
    return tune(program, job.function, args, setup=setup, max_cycles=job.max_cycles, **keywords)


class _Reader:
    """Reads real values. A WAV file is scaled to -1..1 unless it is for one of `whole`, which take integers."""

    def __init__(self, job: Job, scales: Scales, whole: Collection[str]) -> None:
        self.job, self.scales, self.whole = job, scales, whole
        self.draws = itertools.count()
        for name in scales.keys() - (names := dict(_flattened(job.args))).keys():
            raise ArgumentError(f"there is no argument '{name}' to scale", fix=suggest(name, names))

    def setup(self) -> Setup:
        return [(function, self.values(args)) for function, args in self.job.setup]

    def values(self, args: Mapping[str, Any], redraw: Collection[str] = ()) -> dict[str, Any]:
        return nest({name: self._value(name, given, name in redraw) for name, given in _flattened(args)})

    def _value(self, name: str, given: Any, redraw: bool) -> Any:
        seed = f"{name} {next(self.draws)}" if redraw else name
        value = parse_value(given, seed, self.job.folder) if isinstance(given, str) else given
        if name in self.scales:
            try:
                return np.multiply(value, float(Fraction(self.scales[name])), dtype=np.float64)
            except (ValueError, TypeError, ArithmeticError):
                raise ArgumentError(
                    f"cannot scale {name} by '{self.scales[name]}'", fix="Write 0.5 or 1/256."
                ) from None
        if _is_wav(given) and value.dtype.kind != "f" and name not in self.whole:
            return value / 2.0 ** (8 * value.itemsize - 1) - (value.dtype.kind == "u")
        return value


def _flattened(args: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, given in args.items():
        if isinstance(given, Mapping) and given:
            yield from _flattened(given, f"{prefix}{name}.")
        else:
            yield prefix + name, given


def _is_wav(given: Any) -> bool:
    return isinstance(given, str) and given.strip().lower().endswith(".wav")


def _integer_parameters(program: Program, function: str) -> set[str]:
    signature = program.function(function)[1]
    return {
        p.name for p in (signature.parameters if signature else ()) if (p.type.target or p.type).kind == "int"
    }
