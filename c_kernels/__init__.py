"""Target code shipped with target-sim: headers, the C runtime, building blocks and the workloads' kernels."""

from pathlib import Path

ROOT = Path(__file__).parent
INCLUDE = ROOT / "include"
"""On the include path of every build."""
RUNTIME = ROOT / "runtime"
"""Library functions, linked only when a program calls them."""
