"""The search for the shortest word lengths that meet an error goal."""

import math
from collections.abc import Callable, Sequence

Widths = tuple[int | None, ...]
"""A word length for each variable; None leaves it in float."""


def shortest(excess: Callable[[Widths], float], count: int, allowed: Sequence[int]) -> Widths:
    """Widths for which `excess`, the error's power over what the goal allows, is 1 or less.

    No single variable of the result can take the next shorter width. If even the longest words miss the
    goal, they are returned. `excess` should remember its answers.
    """
    last = len(allowed) - 1

    def together(levels: Sequence[int]) -> float:
        return excess(tuple(allowed[level] for level in levels))

    def alone(variable: int, level: int) -> float:
        return excess(tuple(allowed[level] if index == variable else None for index in range(count)))

    if together([last] * count) > 1:
        return (allowed[last],) * count

    # A variable needs at least the bits that it would need if it were the only one.
    levels = [_first_passing(lambda level, v=v: alone(v, level), allowed) for v in range(count)]  # type: ignore[misc]

    # Independent errors add in power, so each step goes where it takes away most for each bit spent.
    def gain(variable: int) -> float:
        level = levels[variable]
        if level == last:
            return -math.inf
        now, then = alone(variable, level), alone(variable, level + 1)
        # A coefficient can round to the same value at several widths, so a flat step still has promise.
        return max(now - then, now / 4) / (allowed[level + 1] - allowed[level])

    for _ in range(4 * count):
        if min(levels) == last or (sum(map(alone, range(count), levels)) <= 2 and together(levels) <= 1):
            break
        levels[max(range(count), key=gain)] += 1
    while together(levels) > 1:
        levels = [min(level + 1, last) for level in levels]

    shortened = True
    while shortened:
        shortened = False
        for variable in sorted(range(count), key=lambda v: -levels[v]):
            trial = [level - (index == variable) for index, level in enumerate(levels)]
            if levels[variable] and together(trial) <= 1:
                levels, shortened = trial, True
    return tuple(allowed[level] for level in levels)


def _first_passing(excess: Callable[[int], float], allowed: Sequence[int]) -> int:
    """The lowest level that passes. A bit is worth about 6 dB, so each trial says where to try next."""
    failing, passing, wanted = -1, len(allowed) - 1, 12.0
    while passing - failing > 1:
        level = min(range(failing + 1, passing), key=lambda level: abs(allowed[level] - wanted))
        found = excess(level)
        failing, passing = (failing, level) if found <= 1 else (level, passing)
        middle = (allowed[max(failing, 0)] + allowed[passing]) / 2
        wanted = allowed[level] + math.log(found, 4) if 0 < found < math.inf else middle
    return passing
