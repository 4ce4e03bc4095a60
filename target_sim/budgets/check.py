"""Runs every kernel of a budget file and judges it."""

from collections.abc import Callable, Mapping, Sequence

from target_sim.budgets.baseline import Entry, load_baseline
from target_sim.budgets.file import Kernel, Pipeline, read_budgets
from target_sim.budgets.limits import Outcome, judge, measure
from target_sim.budgets.result import Check, Item
from target_sim.diffs import Diff, saved_run
from target_sim.errors import ArgumentError, KernelError, short_path, suggest
from target_sim.files import PathName
from target_sim.job import Job
from target_sim.run import Run

HELD_TO_BASELINE = ("cycles", "stack", "heap", "sqnr_db")


def check(
    path: PathName,
    baseline: PathName | None = None,
    tolerance: float = 0.0,
    only: Sequence[str] = (),
    progress: Callable[[int], None] | None = None,
) -> Check:
    """Check every budget in a file, or those of the kernels and pipelines named in `only`.

    With a `baseline`, a kernel also fails if a figure is worse than it was by more than the share `tolerance`.
    """
    kernels, pipelines = read_budgets(path)
    earlier = load_baseline(baseline) if baseline else None
    if not 0 <= tolerance < 1:
        raise ArgumentError(f"the tolerance is a share from 0 to below 1, not {tolerance}")
    if only:
        only = [only] if isinstance(only, str) else only
        names = [item.name for items in (kernels, pipelines) for item in items]
        for name in (name for name in only if name not in names):
            raise ArgumentError(f"there is no kernel or pipeline '{name}'", path, fix=suggest(name, names))
        pipelines = [pipeline for pipeline in pipelines if pipeline.name in only]
        needed = {*only, *(name for pipeline in pipelines for name in pipeline.kernels)}
        kernels = [kernel for kernel in kernels if kernel.name in needed]
    items = {kernel.name: _check_kernel(kernel, earlier, tolerance, progress) for kernel in kernels}
    return Check(short_path(str(path)), list(items.values()), [_check_pipeline(p, items) for p in pipelines])


def _check_kernel(
    kernel: Kernel,
    baseline: Mapping[str, Entry] | None,
    tolerance: float,
    progress: Callable[[int], None] | None,
) -> Item:
    figures: dict[str, float] = {}
    slowest: tuple[int, Run] | None = None
    for index, job in enumerate(kernel.jobs):
        with kernel.place.blamed():
            try:
                run, measured = _run(job, kernel, progress)
            except KernelError as error:
                which = f" with input {index + 1}" * (len(kernel.jobs) > 1)
                cause = f"{error.cause}, while checking '{kernel.name}'{which}"
                raise KernelError(cause, error.file, error.line, error.fix) from None
        for key, value in measured.items():
            figures[key] = (min if key == "sqnr_db" else max)(value, figures.get(key, value))
        if slowest is None or (run.seconds or 0) > (slowest[1].seconds or 0):
            slowest = index, run
    assert slowest
    index, run = slowest
    notes = [f"the worst of {len(kernel.jobs)} inputs; input {index + 1} is the slowest"] * (
        len(kernel.jobs) > 1
    )
    outcomes = judge(kernel.limits, figures, run.board.error_fraction)
    regressions, change = [], None
    if baseline is not None and kernel.name not in baseline:
        notes.append("not in the baseline")
    elif baseline is not None:
        before = baseline[kernel.name]
        for key in (key for key in HELD_TO_BASELINE if key in figures and key in before.figures):
            slack = abs(before.figures[key]) * tolerance * (-1 if key == "sqnr_db" else 1)
            regressions.append(Outcome(key, before.figures[key] + slack, figures[key]))
        change = Diff(before.run, saved_run(run))
    return Item(kernel.name, outcomes, figures, notes, run, regressions, change)


def _run(job: Job, kernel: Kernel, progress: Callable[[int], None] | None) -> tuple[Run, dict[str, float]]:
    with kernel.place.blamed("sources"):
        program = job.build()
    with kernel.place.blamed("function"):
        program.function(job.function)
    if kernel.comparison is None:
        with kernel.place.blamed("args"):
            values = job.values(program)
        run = job.call(program, values, progress)
        return run, measure(run)
    from target_sim.fixed.jobs import compare_job

    comparison = compare_job(job, **kernel.comparison)
    return comparison.fixed_run, measure(comparison.fixed_run) | {"sqnr_db": comparison.sqnr_db}


def _check_pipeline(pipeline: Pipeline, items: Mapping[str, Item]) -> Item:
    """Stages run one after another, each at its worst."""
    stages = [items[name] for name in pipeline.kernels]
    summed = [key for key in ("time", "cycles", "energy") if all(key in stage.figures for stage in stages)]
    figures = {key: sum(stage.figures[key] for stage in stages) for key in summed}
    error = sum(s.figures["time"] * s.run.board.error_fraction for s in stages if s.run) / figures["time"]
    return Item(pipeline.name, judge(pipeline.limits, figures, error), figures, stages=stages)
