"""A budget as an assertion in a user's own test."""

from typing import Any

import msgspec
import numpy as np

from target_sim.budgets.limits import Budget, Outcome, judge, measure, read_limits
from target_sim.budgets.result import Item
from target_sim.errors import ArgumentError, suggest
from target_sim.run import Run


def assert_budget(result: Any, **budget: Any) -> list[Outcome]:
    """Raise AssertionError, showing the hot lines, unless a `Run` or `Comparison` meets every limit.

    The keywords are those of a budget file: `time="50 us"`, `cycles=10_000`, `memory={"idram": "8 KiB"}`.
    """
    __tracebackhide__ = True
    for key in budget.keys() - set(Budget.__struct_fields__):
        raise ArgumentError(f"there is no budget '{key}'", fix=suggest(key, Budget.__struct_fields__))
    run = getattr(result, "fixed_run", result)
    if not isinstance(run, Run) or ("sqnr_db" in budget and run is result):
        raise ArgumentError("a budget takes the Run of a call, or for sqnr_db the result of compare")
    numbers = {key: v.item() if isinstance(v, np.generic) else v for key, v in budget.items()}
    try:
        limits = read_limits(msgspec.convert(numbers, Budget), [run.board])
    except msgspec.ValidationError as error:
        raise ArgumentError(f"this is not a budget: {error}") from None
    if not limits:
        raise ArgumentError("the budget is empty", fix='Give a limit, such as time="50 us".')
    figures = measure(run) | ({} if run is result else {"sqnr_db": result.sqnr_db})
    outcomes = judge(limits, figures, run.board.error_fraction)
    item = Item(f"{run.function} on {run.board.name}", outcomes, figures, run=run)
    if not item.passed:
        raise AssertionError(item.explanation())
    return outcomes
