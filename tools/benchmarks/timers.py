"""Clocks for pytest-benchmark."""

import resource


def cpu_seconds():
    """Of this process and those that it has run."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
