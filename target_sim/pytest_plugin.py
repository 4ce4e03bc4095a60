"""The `budget` fixture. pytest loads this in every session, so it imports nothing heavy."""

from collections.abc import Callable
from typing import Any

import pytest

import target_sim

_PROPERTY = "target-sim budget"


@pytest.fixture
def budget(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`budget(run, time="50 us")` fails the test, showing the hot lines, if the run is over budget."""

    def check(result: Any, **limits: Any) -> None:
        __tracebackhide__ = True
        for outcome in target_sim.assert_budget(result, **limits):
            doubt = ": within the model's error" if outcome.status == "marginal" else ""
            request.node.user_properties.append((_PROPERTY, f"{outcome}{doubt}"))

    return check


def pytest_terminal_summary(terminalreporter: Any) -> None:
    lines = [
        f"{report.nodeid}: {text}"
        for report in terminalreporter.getreports("passed")
        for name, text in report.user_properties
        if name == _PROPERTY
    ]
    if lines:
        terminalreporter.section("budgets met")
        terminalreporter.write_line("\n".join(lines))
