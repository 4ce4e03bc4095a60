"""A budget's limits, and how a run measures up to each."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from board_models import Board
from target_sim.errors import InputError, suggest
from target_sim.inputs.quantities import Unit, parse_quantity
from target_sim.report.units import format_bytes, format_joules, format_seconds
from target_sim.run import Run

Quantity = str | int | float
"""Text with a unit. A bare number gets past the schema only to be refused with a clearer message."""
Status = Literal["pass", "marginal", "fail"]


class PipelineBudget(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    time: Quantity | None = None
    frame_rate: str | Annotated[float, Meta(gt=0)] | None = None
    cycles: Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0)] | None = None
    energy: Quantity | None = None


class Budget(PipelineBudget, frozen=True, kw_only=True):
    stack: Quantity | None = None
    heap: Quantity | None = None
    memory: dict[str, Quantity] = {}
    """By region."""
    sqnr_db: float | None = None


class _Kind(NamedTuple):
    unit: Unit | Literal["cycle", "decibel"]
    show: Callable[[float], str]
    at_least: bool = False
    modelled: bool = False
    """Whether the timing model's error applies."""


_BYTES = _Kind("byte", lambda size: f"{size:,.0f} B" if size < 1e5 else format_bytes(size))
_KINDS = {
    "time": _Kind("second", format_seconds, modelled=True),
    "frame_rate": _Kind("hertz", lambda rate: f"{rate:,.1f} fps", at_least=True, modelled=True),
    "cycles": _Kind("cycle", lambda cycles: f"{cycles:,.0f}", modelled=True),
    "energy": _Kind("joule", format_joules, modelled=True),
    "sqnr_db": _Kind("decibel", lambda level: f"{level:.1f} dB", at_least=True),
}


class BudgetError(InputError):
    """A limit that cannot be used. `key` lets a budget file give its line."""

    key = ""


@dataclass(frozen=True)
class Outcome:
    """One limit against one measurement, in seconds, hertz, cycles, joules, bytes or decibels."""

    budget: str
    limit: float
    measured: float
    model_error: float = 0.0

    @property
    def _kind(self) -> _Kind:
        return _KINDS.get(self.budget, _BYTES)

    @property
    def spare(self) -> float:
        """Negative when the budget is broken."""
        return self.measured - self.limit if self._kind.at_least else self.limit - self.measured

    @property
    def headroom(self) -> float | None:
        """`spare` as a share of the limit; None for decibels, and for a limit of zero."""
        return self.spare / self.limit if self.limit and self.budget != "sqnr_db" else None

    @property
    def status(self) -> Status:
        """`marginal` is a pass that the model's error could turn into a failure."""
        if not self.spare >= -1e-12 * abs(self.limit):
            return "fail"
        return (
            "marginal"
            if self._kind.modelled and 0 < self.model_error * self.measured > self.spare
            else "pass"
        )

    def cells(self) -> list[str]:
        """The measurement, the limit and the headroom, as text."""
        show = self._kind.show
        return [
            show(self.measured),
            show(self.limit),
            show(self.spare) if self.headroom is None else f"{self.headroom:.1%}",
        ]

    def __str__(self) -> str:
        measured, limit, headroom = self.cells()
        margin = f"missed by {headroom.lstrip('-')}" if self.status == "fail" else f"headroom {headroom}"
        return f"{self.budget} is {measured} against a budget of {limit} ({margin})"

    def to_dict(self) -> dict[str, Any]:
        names = ("budget", "limit", "measured", "headroom", "status", "model_error")
        return {"unit": self._kind.unit} | {name: getattr(self, name) for name in names}


def read_limits(budget: PipelineBudget, boards: list[Board]) -> dict[str, float]:
    """By the names that `measure` uses. A limit that a board cannot report is an error, never a pass."""
    limits = {}
    for key, given in _stated(budget):
        try:
            for board in boards:
                _check_measurable(key, board)
            unit = _KINDS.get(key, _BYTES).unit
            is_count = unit in ("cycle", "decibel") or (key == "frame_rate" and not isinstance(given, str))
            limits[key] = float(given) if is_count else parse_quantity(given, unit)  # type: ignore[arg-type]
        except InputError as error:
            refusal = BudgetError(f"budget {key}: {error.cause}", fix=error.fix)
            refusal.key = key
            raise refusal from None
    return limits


def measure(run: Run) -> dict[str, float]:
    """What a simulated run gives for every kind of limit but accuracy."""
    if run.cycles is None or run.seconds is None:
        return {}
    memory = run.memory
    figures = {"time": run.seconds, "cycles": run.cycles, **memory.peak_bytes}
    figures |= {f"memory.{name}": n for name, n in memory.regions.items()}
    for name, part in run.board.regions.items():
        if part.within:
            inside = (
                min(end, part.end) - max(start, part.address) for start, end in memory.extents().values()
            )
            figures[f"memory.{name}"] = sum(size for size in inside if size > 0)
    if "energy_joules" in run.details:
        figures["energy"] = run.details["energy_joules"]
    return figures


def judge(limits: Mapping[str, float], figures: Mapping[str, float], model_error: float) -> list[Outcome]:
    rate = {"frame_rate": 1 / figures["time"]} if figures.get("time") else {}
    return [Outcome(key, limit, {**figures, **rate}[key], model_error) for key, limit in limits.items()]


def _stated(budget: PipelineBudget) -> Iterator[tuple[str, Any]]:
    for key in budget.__struct_fields__:
        given = getattr(budget, key)
        if isinstance(given, dict):
            yield from ((f"{key}.{region}", size) for region, size in given.items())
        elif given is not None:
            yield key, given


def _check_measurable(key: str, board: Board) -> None:
    region = key.partition(".")[2]
    if key != "sqnr_db" and not board.clock_hz:
        raise InputError(
            f"{board.name} gives results only, with no timing or memory use", fix="Use a simulated board."
        )
    if key == "energy" and not hasattr(board, "power"):
        raise InputError(f"{board.name} has no power model", fix="Energy is modelled on the XU4.")
    if region and region not in board.regions:
        raise InputError(f"{board.name} has no region '{region}'", fix=suggest(region, board.regions))
