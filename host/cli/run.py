"""`target-sim run`."""

from host.cli.main import LazyGroup
from host.workloads import WORKLOADS

command = LazyGroup(
    WORKLOADS,
    "host.workloads.{}.command",
    name="run",
    help="Train or apply a built-in workload on your own images or video.",
)
