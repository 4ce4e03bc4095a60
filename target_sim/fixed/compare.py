"""Runs a float kernel and a fixed-point kernel on the same data."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from target_sim.boards import BoardLike
from target_sim.errors import ArgumentError, BuildError, Error, KernelError, suggest
from target_sim.files import PathName, is_elf
from target_sim.fixed.arguments import RETURN, Arguments, arrays, by_name, check_names
from target_sim.fixed.binding import NAME_OUTPUTS, Binding, Outcome, Setup
from target_sim.fixed.comparison import Comparison, Event, Metric, Side
from target_sim.fixed.formats import Format, FormatLike
from target_sim.fixed.lengths import check_lengths
from target_sim.fixed.measures import OutputError, measure
from target_sim.fixed.operands import Array
from target_sim.fixed.reference import name_of, run_reference
from target_sim.fixed.twin import overflows
from target_sim.fixed.twin.build import build_twin
from target_sim.machine import MAX_CYCLES, Placement
from target_sim.program import Program, build

Scorer = Callable[[dict[str, Array]], float]


def compare(
    sources: Program | PathName | Iterable[PathName],
    reference: str | Callable[..., Any],
    fixed: str,
    args: Arguments,
    *,
    board: BoardLike = "c6201",
    formats: Mapping[str, FormatLike] | None = None,
    outputs: Sequence[str] = (),
    metric: Scorer | None = None,
    labels: ArrayLike | None = None,
    setup: Setup = (),
    place: Placement | None = None,
    warm: bool = False,
    max_cycles: int = MAX_CYCLES,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Comparison:
    """What fixed point loses and gains.

    `reference` names a float kernel in `sources`, or is a NumPy function. `args` holds real values, by name or
    in call order, and is left unchanged; `formats` says how the kernel `fixed` holds them. `outputs` defaults
    to the arrays that both kernels write, and the result, which is named `return`. `metric` scores a dict of
    real-valued outputs; `labels` asks for the recognition rate instead. `setup` calls run before each kernel,
    `settings` are the board's own keywords of `call`, and `options` go to `build`.
    """
    program = sources if isinstance(sources, Program) else build(sources, board, **options)
    signature = program.function(fixed)[1]
    float_signature = None if callable(reference) else program.function(reference)[1]
    real = by_name(args, signature, float_signature)
    outputs, formats = [outputs] if isinstance(outputs, str) else list(outputs), dict(formats or {})
    binding = Binding(program.image, fixed, formats)
    check_names(
        "the output", [n for n in outputs if not binding.symbol(n.partition(".")[0])], [*real, RETURN]
    )
    in_setup = [name for _, own in setup for name in arrays(own)]
    check_names("the format for", formats, [*real, RETURN, *outputs, *in_setup])

    def call(binding: Binding) -> Outcome:
        placed, regions = program.placed(place or {}, binding.function, list(real))

        def run(binding: Binding, args: Mapping[str, Any]) -> Outcome:
            keywords = {"warm": warm, **(settings or {})}
            return binding.call(placed.boot(), args, setup, outputs, max_cycles, regions, **keywords)

        outcome = run(binding, real)
        spare = replace(binding, formats={}, saturated=Counter())
        check_lengths(binding, real, outcome, outputs, partial(run, spare))
        return outcome

    found = call(binding)
    for name in formats.keys() - {*found.after, *arrays(real), *in_setup, RETURN}:
        raise binding.error(f"the format for '{name}' names no number or array", suggest(name, found.after))
    if callable(reference):
        expected = run_reference(reference, real, found.select(outputs) or found.written())
        reference = name_of(reference)
    else:
        expected = call(Binding(program.image, reference, formats, is_reference=True))

    changed = {*found.written(), *expected.written()}
    if not (
        names := found.select(outputs) or [n for n in found.after if n in changed and n in expected.after]
    ):
        raise binding.error("the kernels changed no array and returned nothing to compare", NAME_OUTPUTS)
    errors = {name: _measure(name, expected, found, binding, reference) for name in names}
    events, notes = _count_events(
        program, binding, real, setup, {name: found.after[name] for name in names}, max_cycles
    )
    notes += [
        f"{name} is not an integer in {fixed}, so its format was not used."
        for name in formats
        if name not in in_setup and not (name in found.after and binding.output_format(name))
    ]
    notes += [
        f"{name} was given as integers, which stand for themselves and not for raw {format} values. "
        f"If they are raw, multiply them by {format.step:g} (--scale {name}=1/{2**format.fraction_bits})."
        for name, values in arrays(real).items()
        if binding.saturated[name] and values.dtype.kind in "iu"
        if (format := binding.formats[name]).fraction_bits > 0
    ]
    notes += dict.fromkeys(str(note) for run in (expected.run, found.run) if run for note in run.notes)
    return Comparison(
        board=program.board.name,
        reference=_side(reference, expected),
        fixed=_side(fixed, found),
        outputs=errors,
        formats=binding.formats,
        saturated_inputs=dict(binding.saturated),
        events=events,
        metric=_score(errors, metric, labels),
        notes=notes,
    )


def _side(function: str, outcome: Outcome) -> Side:
    run = outcome.run
    symbols = [run.program.image.find(called.name) for called in run.functions] if run and run.cycles else []
    code_bytes = sum(symbol.size_bytes for symbol in symbols if symbol)
    data_bytes = sum(array.nbytes for array in outcome.before.values() if array.ndim)
    return Side(function, run, data_bytes, code_bytes or None)


def _measure(name: str, expected: Outcome, found: Outcome, binding: Binding, reference: str) -> OutputError:
    wanted, values = binding.output(expected, name, reference), binding.output(found, name)
    format, raw = binding.output_format(name), found.after[name]
    if wanted.size != values.size or (min(wanted.ndim, values.ndim) > 1 and wanted.shape != values.shape):
        raise binding.error(
            f"{name} has shape {wanted.shape} from {reference}, but {values.shape} from {binding.function}"
        )
    if not format and raw.dtype.kind != "f":
        if (wanted != np.rint(wanted)).any():
            cause = f"{name} is real in {reference} and an integer in {binding.function}"
            raise binding.error(cause, f"Give its format, as in {name}=Q1.15, or Q16.0 for whole numbers.")
        format = Format(8 * raw.itemsize, 0, raw.dtype.kind == "i")
    return measure(name, wanted.reshape(values.shape), values * (format.step if format else 1), format)


def _count_events(
    program: Program,
    binding: Binding,
    real: Mapping[str, Any],
    setup: Setup,
    outputs: Mapping[str, Array],
    max_cycles: int,
) -> tuple[list[Event] | None, list[str]]:
    """Runs the fixed-point C again on the host, with probes. Also gives what the user should know of that."""
    # On the host a cycle is a nanosecond, and probes slow the kernel down.
    max_cycles = max(max_cycles, MAX_CYCLES)
    uncounted = "Saturations and overflows inside the kernel were not counted"
    sources = [path for path in program.sources if path.suffix.lower() == ".c" and not is_elf(path)]
    if not binding.signature or not sources:
        return None, [f"{uncounted}: that needs C source, and {binding.function} has none."]
    try:
        twin, places = build_twin(sources, program.options, overflows.Place, overflows.add_probes)
        machine, zeros = twin.boot(), np.zeros(len(places) + 1, np.int64)
        found = Binding(twin.image, binding.function, binding.wanted).call(
            machine, real, setup, outputs, max_cycles, ready=lambda: machine.write("__ts_counts", zeros)
        )
    except (BuildError, KernelError, ArgumentError) as error:
        reason = Error(error.cause, error.file, error.line)
        return None, [
            f"{uncounted}: that needs the C to run on the host, without assembly or NEON ({reason})."
        ]
    counts = machine.read("__ts_counts").tolist()
    events = sorted(Event(*place, count) for place, count in zip(places, counts, strict=False) if count)
    if all(np.array_equal(found.after[name], values) for name, values in outputs.items()):
        return events, []
    return events, [
        f"Overflows were counted on the host, where the results differ from those on {program.board.name}: "
        "the kernel relies on behaviour that C leaves undefined, such as signed overflow."
    ]


def _score(
    errors: Mapping[str, OutputError], metric: Scorer | None, labels: ArrayLike | None
) -> Metric | None:
    sides = {name: e.reference for name, e in errors.items()}, {name: e.values for name, e in errors.items()}
    if metric:
        name = getattr(metric, "__name__", "metric").replace("<lambda>", "metric")
        return Metric(name, *(float(metric(side)) for side in sides))
    if labels is None:
        return None
    return Metric(
        "recognition rate", *(_recognition_rate(next(iter(side.values())), labels) for side in sides)
    )


def _recognition_rate(output: Array, labels: ArrayLike) -> float:
    """The output holds a class for each label, a row of scores, or one score whose sign decides."""
    labels = np.ravel(labels)
    if not labels.size or output.size % labels.size:
        raise ArgumentError(f"{labels.size} labels do not match an output of shape {output.shape}")
    scores = output.reshape(labels.size, -1)
    if scores.shape[1] > 1:
        return float(np.mean(scores.argmax(1) == labels))
    if set(labels.tolist()) <= {-1, 1}:
        return float(np.mean((scores[:, 0] > 0) == (labels > 0)))
    return float(np.mean(np.rint(scores[:, 0]) == labels))
