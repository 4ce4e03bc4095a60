"""Runs a float kernel and a fixed-point kernel on the same data."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from target_sim.boards import BoardLike
from target_sim.errors import ArgumentError, BuildError, Error, KernelError
from target_sim.files import PathName, is_elf
from target_sim.fixed.binding import (
    RETURN,
    Arguments,
    Binding,
    Setup,
    by_name,
    check_names,
    leaves,
    reference_values,
    results,
    snapshot,
    written,
)
from target_sim.fixed.comparison import Comparison, Event, Metric, Side
from target_sim.fixed.formats import Format, FormatLike
from target_sim.fixed.measures import OutputError, measure
from target_sim.fixed.operands import Array
from target_sim.fixed.twin import overflows
from target_sim.fixed.twin.build import build_twin
from target_sim.machine import MAX_CYCLES, Placement
from target_sim.program import Program, build
from target_sim.run import Run

Score = Callable[[dict[str, Array]], float]


def compare(
    sources: Program | PathName | Iterable[PathName],
    reference: str | Callable[..., Any],
    fixed: str,
    args: Arguments,
    *,
    board: BoardLike = "c6201",
    formats: Mapping[str, FormatLike] | None = None,
    outputs: Sequence[str] = (),
    metric: Score | None = None,
    labels: Any = None,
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
    names = [*dict(leaves(real)), RETURN]
    check_names("the format for", formats, names + [name for _, own in setup for name, _ in leaves(own)])
    check_names("the output", outputs, names)

    def call(binding: Binding) -> tuple[Run, dict[str, Array], dict[str, Array]]:
        """The run, with the arrays as they were before it and after."""
        placed, regions = program.placed(place or {}, binding.function, list(real))
        machine = placed.boot()
        given = binding.prepare(machine, real, setup, max_cycles)
        regions = {key: region for key, region in regions.items() if key in given or key not in real}
        before = snapshot(given)
        keywords = {
            "place": regions,
            "warm": warm,
            "max_cycles": max_cycles,
            "names": list(given),
            **(settings or {}),
        }
        run = machine.call(binding.function, *given.values(), **keywords)
        return run, before, results(given, run.result)

    binding = Binding(program.image, fixed, formats)
    fixed_run, before, raw = call(binding)
    if callable(reference):
        expected, changed, float_side = _run_python(reference, real, outputs or written(before, raw))
    else:
        float_run, float_before, expected = call(
            Binding(program.image, reference, formats, is_reference=True)
        )
        changed, float_side = written(float_before, expected), _side(reference, float_run, float_before)

    changed += written(before, raw)
    if not (outputs := outputs or [name for name in raw if name in expected and name in changed]):
        raise binding.error(
            "the kernels changed no array and returned nothing to compare", "Name the outputs."
        )
    binding.format_of(RETURN, signature.result if signature else None)
    errors = {name: _measure(name, expected, raw, binding, float_side.function) for name in outputs}
    events, notes = _count_events(
        program, binding, real, setup, {name: raw[name] for name in outputs}, max_cycles
    )
    notes += [
        f"{name} is not an integer in {fixed}, so its format was not used."
        for name in names
        if name in formats and name not in binding.formats
    ]
    notes += dict.fromkeys(str(note) for run in (float_side.run, fixed_run) if run for note in run.notes)
    return Comparison(
        *(program.board.name, float_side, _side(fixed, fixed_run, before), errors, binding.formats),
        *(binding.saturated, events, _score(errors, metric, labels), notes),
    )


def _side(function: str, run: Run, arrays: Mapping[str, Array]) -> Side:
    symbols = [run.program.image.find(called.name) for called in run.functions] if run.cycles else []
    code_bytes = sum(symbol.size_bytes for symbol in symbols if symbol)
    return Side(function, run, sum(array.nbytes for array in arrays.values()), code_bytes or None)


def _run_python(
    function: Callable[..., Any], real: Mapping[str, Any], outputs: list[str]
) -> tuple[dict[str, Array], list[str], Side]:
    """It takes the arguments that it names, or else all in order, and fills arrays or returns the outputs."""

    def copy(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: copy(member) for key, member in value.items()}
        return value if value is None else value.astype(np.float64) if value.ndim else value.item()

    name, given = getattr(function, "__name__", "the reference"), copy(real)
    before = snapshot(given)
    parameters = inspect.signature(function).parameters.values()
    needed = {p.name for p in parameters if p.default is p.empty}
    if needed <= given.keys():
        returned = function(**{p.name: given[p.name] for p in parameters if p.name in given})
    else:
        variadic = any(p.kind is p.VAR_POSITIONAL for p in parameters)
        if len(needed) > len(given) + variadic:
            raise ArgumentError(f"{name} takes {len(needed)} arguments, but there are only {len(given)}")
        returned = function(*list(given.values())[: None if variadic else len(needed)])
    found = results(given, None)
    changed = written(before, found)
    if returned is not None and not isinstance(returned, Mapping):
        values = returned if isinstance(returned, tuple) else (returned,)
        slots = [output for output in outputs if output not in changed] or outputs
        if len(slots) == len(values) + 1 and RETURN in slots:
            slots = [RETURN] if np.ndim(values[0]) == 0 else slots[:-1]
        if len(slots) != len(values):
            cause = f"{name} returns {len(values)} values, but the outputs are: {', '.join(slots) or 'none'}"
            raise ArgumentError(cause, fix="Name the outputs in the order returned, or return a dict.")
        returned = dict(zip(slots, values, strict=True))
    found |= {key: np.asarray(value) for key, value in (returned or {}).items()}
    return (
        found,
        [*changed, *(returned or ())],
        Side(name, None, sum(a.nbytes for a in before.values()), None),
    )


def _measure(
    name: str, expected: Mapping[str, Array], raw: Mapping[str, Array], binding: Binding, reference: str
) -> OutputError:
    for function, found in ((reference, expected), (binding.function, raw)):
        if name not in found:
            raise binding.error(f"{function} has no output '{name}'", "An output is an array or the result.")
    wanted, values, format = (
        reference_values(reference, name, expected[name]),
        raw[name],
        binding.formats.get(name),
    )
    if wanted.size != values.size or (min(wanted.ndim, values.ndim) > 1 and wanted.shape != values.shape):
        raise binding.error(
            f"{name} has shape {wanted.shape} from {reference}, but {values.shape} from {binding.function}"
        )
    if not format and values.dtype.kind != "f":
        if (wanted != np.rint(wanted)).any():
            cause = f"{name} is real in {reference} and an integer in {binding.function}"
            raise binding.error(cause, f"Give its format, as in {name}=Q1.15.")
        format = Format(8 * values.itemsize, 0, values.dtype.kind == "i")
    values = reference_values(binding.function, name, values) * (format.step if format else 1)
    return measure(name, wanted.reshape(values.shape), values, format)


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
        machine = twin.boot()
        given = Binding(twin.image, binding.function, binding.wanted).prepare(
            machine, real, setup, max_cycles
        )
        machine.write("__ts_counts", np.zeros(len(places) + 1, np.int64))
        found = results(given, machine.call(binding.function, *given.values(), max_cycles=max_cycles).result)
    except (BuildError, KernelError, ArgumentError) as error:
        reason = Error(error.cause, error.file, error.line)
        return None, [
            f"{uncounted}: that needs the C to run on the host, without assembly or NEON ({reason})."
        ]
    counts = machine.read("__ts_counts").tolist()
    events = sorted(Event(*place, count) for place, count in zip(places, counts, strict=False) if count)
    if all(np.array_equal(found[name], values) for name, values in outputs.items()):
        return events, []
    return events, [
        f"Overflows were counted on the host, where the results differ from those on {program.board.name}: "
        "the kernel relies on behaviour that C leaves undefined, such as signed overflow."
    ]


def _score(errors: Mapping[str, OutputError], metric: Score | None, labels: Any) -> Metric | None:
    sides = {name: e.reference for name, e in errors.items()}, {name: e.values for name, e in errors.items()}
    if metric:
        name = getattr(metric, "__name__", "metric").replace("<lambda>", "metric")
        return Metric(name, *(float(metric(side)) for side in sides))
    if labels is None:
        return None
    return Metric(
        "recognition rate", *(_recognition_rate(next(iter(side.values())), labels) for side in sides)
    )


def _recognition_rate(output: Array, labels: Any) -> float:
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
