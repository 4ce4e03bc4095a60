"""One kernel over a grid of sizes, boards, options, defines and placements."""

import itertools
import math
import re
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from target_sim.boards import load_board
from target_sim.errors import ArgumentError, Error, suggest
from target_sim.files import PathName
from target_sim.inputs.quantities import parse_quantity
from target_sim.job import Arguments, Job
from target_sim.program import source_paths
from target_sim.report.sweep import Point, Sweep
from target_sim.run import plain

MAX_POINTS = 100_000
SAVE_SECONDS = 0.5

_OPTIONS = ("opt", "fast_math", "thumb", "long_bits")
_SETTINGS = ("clock", "cores")
_VARIABLE = re.compile(r"\{(\w+)(?:\*(\d+))?([-+]\d+)?\}")


def sweep(
    sources: PathName | Iterable[PathName],
    function: str,
    args: Arguments | Callable[[dict[str, Any]], Arguments],
    over: Mapping[str, Iterable[Any]],
    *,
    executor: Executor | None = None,
    csv: PathName | None = None,
    progress: Callable[[int], None] | None = None,
    **fixed: Any,
) -> Sweep:
    """Call `function` at every combination of the values in `over`.

    An axis is `board`, `warm`, `clock`, `cores`, `opt`, `fast_math`, `thumb`, `long_bits`, `define.NAME`,
    `place.NAME`, an argument's name, or a variable that texts in `args` use, as in `zeros:int16:{n+31}`. `args`
    may instead be a function of the point. `fixed` takes `board`, `place`, `setup`, `warm`, `max_cycles`, `clock`,
    `cores` and the options of `build`. `csv` is kept up to date as points finish, and Ctrl-C returns those that have.
    """
    own = {
        name: fixed.pop(name) for name in ("board", "place", "setup", "warm", "max_cycles") if name in fixed
    }
    if not callable(args) and not isinstance(args, Mapping):
        raise ArgumentError("a sweep's args are a dict in call order, or a function that returns one")
    calls = own.get("setup", ())
    own["setup"] = [
        (call, {}) if isinstance(call, str) else call
        for call in ([calls] if isinstance(calls, str) else calls)
    ]
    settings = {name: fixed.pop(name) for name in _SETTINGS if name in fixed}
    job = Job(source_paths(sources), function, options=fixed, settings=settings, **own)
    if callable(args):
        return sweep_job(job, over, executor, csv, progress, args)
    return sweep_job(replace(job, args=args), over, executor, csv, progress)


def sweep_job(
    job: Job,
    over: Mapping[str, Iterable[Any]],
    executor: Executor | None = None,
    csv: PathName | None = None,
    progress: Callable[[int], None] | None = None,
    make_args: Callable[[dict[str, Any]], Arguments] | None = None,
) -> Sweep:
    axes = {
        name: list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        for name, values in over.items()
    }
    _check_axes(axes, job, any_name=make_args is not None)
    # Workers may start in another folder.
    options = {**job.options, "include_dirs": source_paths(job.options.get("include_dirs", ()))}
    job = replace(job, sources=source_paths(job.sources), options=options, folder=job.folder.absolute())
    points = [Point(dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values())]
    jobs = [_job_at(job, point.at, make_args) for point in points]
    boards = [load_board(each.board) for each in jobs]
    result = Sweep(job.function, points, sorted({f"{b.name}: {b.accuracy}" for b in boards if b.accuracy}))
    if csv:
        result.save_csv(csv)  # a file that cannot be written is better found now
    with _executor(executor, len(jobs)) as pool:
        futures: dict[Future[dict[str, Any]], Point] = {}
        finished: SimpleQueue[Future[dict[str, Any]]] = SimpleQueue()
        try:
            for point, each in zip(points, jobs, strict=True):
                futures[future := pool.submit(_measure, each)] = point
                future.add_done_callback(finished.put)
            _collect(futures, finished, result, csv, progress)
        except KeyboardInterrupt:
            for future, point in futures.items():
                if future.done():
                    _record(future, point)
                future.cancel()
        finally:
            if csv:
                result.save_csv(csv)
    return result


def _collect(
    futures: Mapping[Future, Point],
    finished: SimpleQueue,
    result: Sweep,
    csv: PathName | None,
    progress: Callable[[int], None] | None,
) -> None:
    done = saved = 0
    saved_at = -math.inf
    while done < len(futures):
        try:
            future = finished.get(timeout=SAVE_SECONDS)
            _record(future, futures[future])
            done += 1
        except Empty:
            pass
        if csv and done > saved and time.monotonic() > saved_at + SAVE_SECONDS:
            result.save_csv(csv)
            saved, saved_at = done, time.monotonic()
        if progress:
            progress(done)


def _record(future: Future, point: Point) -> None:
    error = "cancelled" if future.cancelled() else future.exception()
    if error is None:
        point.figures = future.result()
    elif not isinstance(error, KeyboardInterrupt):
        point.error = str(error) if isinstance(error, Error | str) else f"{type(error).__name__}: {error}"


def _measure(job: Job) -> dict[str, Any]:
    run = job.run()[0]
    figures = {name: getattr(run, name) for name in ("cycles", "seconds", "instructions", "result")}
    figures["stall_cycles"] = sum(run.stalls.values()) if run.cycles else None
    figures |= {"stack_bytes": run.memory.stack_peak_bytes, "energy_joules": run.details.get("energy_joules")}
    return plain(figures)


@contextmanager
def _executor(given: Executor | None, points: int) -> Iterator[Executor]:
    """loky's processes need no `if __name__` guard in the user's script, and can be stopped mid-point."""
    if given:
        yield given
        return
    import loky

    workers = min(loky.cpu_count(), points)
    pool = loky.ProcessPoolExecutor(
        workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _check_axes(axes: Mapping[str, Sequence[Any]], job: Job, any_name: bool) -> None:
    count = math.prod(map(len, axes.values()))
    if not axes or not 0 < count <= MAX_POINTS:
        raise ArgumentError(f"a sweep has 1 to {MAX_POINTS:,} points, not {count if axes else 0:,}")
    for value in (value for value in axes.get("warm", ()) if value not in (True, False)):
        raise ArgumentError(f"warm is true or false, not {value!r}")
    used = {match[1] for match in _VARIABLE.finditer(repr([job.args, job.setup, job.options.get("defines")]))}
    for name in used - axes.keys():
        raise ArgumentError(f"{{{name}}} is not an axis of the sweep", fix=suggest(name, axes))
    known = ["board", "warm", *_OPTIONS, *_SETTINGS, *job.args, *used]
    for name in axes:
        if not any_name and name not in known and not name.startswith(("define.", "place.")):
            raise ArgumentError(
                f"nothing depends on the axis '{name}'", fix=suggest(name, [*known, f"define.{name}"])
            )


def _job_at(job: Job, at: dict[str, Any], make_args: Callable[[dict[str, Any]], Arguments] | None) -> Job:
    def fill(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: fill(item) for key, item in value.items()}
        return _VARIABLE.sub(lambda match: _substitute(match, at), value) if isinstance(value, str) else value

    def prefixed(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): value for name, value in at.items() if name.startswith(prefix)}

    args = make_args(dict(at)) if make_args else job.args
    # An argument that is written in terms of its own axis, as `n={n*2}` is, keeps that text.
    args = {
        name: at[name] if name in at and not make_args and not _VARIABLE.search(repr(value)) else fill(value)
        for name, value in args.items()
    }
    options = {**job.options, **{name: at[name] for name in _OPTIONS if name in at}}
    options["defines"] = fill(options.get("defines") or {}) | prefixed("define.")
    settings = {**job.settings, **{name: at[name] for name in _SETTINGS if name in at}}
    if isinstance(settings.get("clock"), str):
        settings["clock"] = round(parse_quantity(settings["clock"], "hertz"))
    return replace(
        job,
        board=load_board(at.get("board", job.board)),
        args=args,
        place={**job.place, **prefixed("place.")},
        setup=[(function, fill(given)) for function, given in job.setup],
        options=options,
        settings=settings,
        warm=bool(at.get("warm", job.warm)),
    )


def _substitute(match: re.Match[str], at: Mapping[str, Any]) -> str:
    value = at[match[1]]
    if not match[2] and not match[3]:
        return str(value)
    if isinstance(value, str):
        raise ArgumentError(f"{match[0]} needs numbers, but {match[1]} is '{value}'")
    return str(value * int(match[2] or 1) + int(match[3] or 0))
