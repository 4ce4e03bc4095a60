"""Reads a budget file. It holds data only; all of it is checked before anything runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from board_models import BUILT_IN, Board
from target_sim.boards import load_board
from target_sim.budgets.limits import Budget, BudgetError, PipelineBudget, Quantity, read_limits
from target_sim.errors import ArgumentError, Error, InputError, PlacementError, suggest
from target_sim.files import PathName, convert_toml, missing_file, read_toml, toml_line
from target_sim.inputs.quantities import parse_quantity
from target_sim.inputs.values import file_named
from target_sim.job import Job
from target_sim.machine import MAX_CYCLES
from target_sim.program import source_path

_COMPARISON_KEYS = ("formats", "outputs", "scales")


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class _Call(_Table, frozen=True, kw_only=True):
    function: str
    args: dict[str, Any] = {}


class _Reference(_Table, frozen=True, kw_only=True):
    function: str
    sources: list[str] = []


class _Kernel(_Call, frozen=True, kw_only=True):
    name: str = ""
    sources: str | Annotated[list[str], Meta(min_length=1)]
    board: str
    inputs: list[dict[str, Any]] = []
    place: dict[str, str] = {}
    setup: str | _Call | list[str | _Call] = []
    warm: bool = False
    clock: Quantity | None = None
    cores: int | str | None = None
    max_cycles: Annotated[float, Meta(ge=1, lt=2**62)] = MAX_CYCLES
    reference: str | _Reference | None = None
    formats: dict[str, str] = {}
    outputs: list[str] = []
    scales: dict[str, str | float] = {}
    budget: Budget = Budget()
    opt: Annotated[int, Meta(ge=0, le=3)] = 2
    defines: dict[str, str | int | float | bool] = {}
    include_dirs: list[str] = []
    fast_math: bool = False
    thumb: bool = False
    long_bits: int | None = None
    stack_size: Quantity | None = None
    heap_size: Quantity | None = None


class _Pipeline(_Table, frozen=True, kw_only=True):
    name: str
    kernels: Annotated[list[str], Meta(min_length=1)]
    budget: PipelineBudget


class _File(_Table, frozen=True, kw_only=True):
    kernel: Annotated[list[_Kernel], Meta(min_length=1)]
    pipeline: list[_Pipeline] = []


@dataclass(frozen=True)
class Place:
    """A table in the file."""

    path: Path
    table: str
    index: int

    def error(self, cause: str, fix: str, *keys: str | int) -> InputError:
        return InputError(cause, self.path, toml_line(self.path, [self.table, self.index, *keys]), fix)

    @contextmanager
    def blamed(self, *keys: str | int) -> Iterator[None]:
        """Gives this place to an error that has no line of its own."""
        try:
            yield
        except BudgetError as error:
            raise self.error(error.cause, error.fix, "budget", *error.key.split(".")) from None
        except ArgumentError as error:  # its own place is the function's, but the slip is in this file
            key = "place" if isinstance(error, PlacementError) else "args" if error.line else None
            raise self.error(error.cause, error.fix, *(keys or filter(None, [key]))) from None
        except Error as error:
            if error.line:
                raise
            raise self.error(str(Error(error.cause, error.file)), error.fix, *keys) from None


@dataclass(frozen=True)
class Kernel:
    name: str
    jobs: list[Job]
    """One for each input."""
    limits: dict[str, float]
    comparison: dict[str, Any] | None
    """The keywords of `compare_job`, if there is a float reference."""
    place: Place


@dataclass(frozen=True)
class Pipeline:
    name: str
    kernels: list[str]
    limits: dict[str, float]


def read_budgets(path: PathName) -> tuple[list[Kernel], list[Pipeline]]:
    file = convert_toml(read_toml(path), _File, path)
    boards: dict[str, Board] = {}
    kernels: list[Kernel] = []
    pipelines: list[Pipeline] = []
    for index, table in enumerate(file.kernel):
        place, name = Place(Path(path), "kernel", index), table.name or table.function
        if name in boards:
            raise place.error(f"there is already a kernel named '{name}'", "Give each its own name.", "name")
        with place.blamed("board"):
            boards[name] = load_board(
                table.board if table.board.lower() in BUILT_IN else _beside(table.board, place)
            )
        kernels.append(_kernel(name, table, boards[name], place))
    for index, stages in enumerate(file.pipeline):
        place = Place(Path(path), "pipeline", index)
        if stages.name in {pipeline.name for pipeline in pipelines}:
            raise place.error(
                f"there is already a pipeline named '{stages.name}'", "Give each its own name.", "name"
            )
        for name in (name for name in stages.kernels if name not in boards):
            raise place.error(f"there is no kernel named '{name}'", suggest(name, boards), "kernels")
        with place.blamed():
            limits = read_limits(stages.budget, [boards[name] for name in stages.kernels])
        if not limits:
            raise place.error(
                "the pipeline's budget is empty", 'Write, say, frame_rate = "30 fps".', "budget"
            )
        pipelines.append(Pipeline(stages.name, stages.kernels, limits))
    return kernels, pipelines


def _beside(name: str, place: Place) -> str:
    """A board file is found from the budget file. Any other word is left for `load_board` to correct."""
    return str(place.path.parent / name) if Path(name).suffix else name


def _kernel(name: str, table: _Kernel, board: Board, place: Place) -> Kernel:
    folder = place.path.parent.absolute()
    reference = _Reference(function=table.reference) if isinstance(table.reference, str) else table.reference
    names = [table.sources] if isinstance(table.sources, str) else table.sources
    sources = [source_path(source, folder) for source in [*names, *(reference.sources if reference else ())]]
    calls = table.setup if isinstance(table.setup, list) else [table.setup]
    setup = [(call, {}) if isinstance(call, str) else (call.function, call.args) for call in calls]
    data = {"args": [table.args], "inputs": table.inputs, "setup": [args for _, args in setup]}
    files = {"sources": sources} | {key: list(_files(tables, folder)) for key, tables in data.items()}
    for key, paths in files.items():
        for path in (path for path in paths if not path.is_file()):
            with place.blamed(key):
                raise missing_file(path)
    for index, case in enumerate(table.inputs):
        for key in case.keys() - table.args.keys():
            raise place.error(
                f"input {index + 1} replaces '{key}', which is not in args",
                suggest(key, table.args),
                "inputs",
            )

    def quantity(key: str, unit: Any) -> int | None:
        with place.blamed(key):
            return None if getattr(table, key) is None else round(parse_quantity(getattr(table, key), unit))

    with place.blamed():
        limits = read_limits(table.budget, [board])
    compared = [key for key in _COMPARISON_KEYS if getattr(table, key)] + ["budget"] * ("sqnr_db" in limits)
    for key in () if reference else compared:
        raise place.error("accuracy needs a float kernel to compare with", 'Add reference = "its_name".', key)
    options = {key: getattr(table, key) for key in ("opt", "defines", "fast_math", "thumb", "long_bits")}
    options |= {"stack_bytes": quantity("stack_size", "byte"), "heap_bytes": quantity("heap_size", "byte")}
    options["include_dirs"] = [folder / name for name in table.include_dirs]
    settings = {"clock": quantity("clock", "hertz"), "cores": table.cores}
    settings = {key: value for key, value in settings.items() if value is not None}
    job = Job(
        sources,
        table.function,
        board,
        table.args,
        table.place,
        setup,
        options,
        settings,
        table.warm,
        int(table.max_cycles),
        folder,
    )
    comparison = None
    if reference:
        comparison = {key: getattr(table, key) for key in _COMPARISON_KEYS}
        comparison["reference"] = reference.function
    return Kernel(
        name,
        [replace(job, args=table.args | case) for case in table.inputs or [{}]],
        limits,
        comparison,
        place,
    )


def _files(value: Any, folder: Path) -> Iterator[Path]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _files(item, folder)
    elif isinstance(value, str) and (name := file_named(value)):
        yield folder / name
