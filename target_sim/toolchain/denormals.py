"""Keeps the vectoriser's float comparisons out of NEON, which takes a denormal for zero.

LLVM knows that NEON's float arithmetic is inexact and leaves such loops scalar, but it overlooks a loop that
only compares. A fence costs no instruction, and a loop that holds one is not vectorised.
"""

import re

VECTOR_COMPARISON = re.compile(rb"= fcmp \w+ <\d+ x float>")

_COMPARISON = re.compile(r"^(\s*%(\S+) = fcmp \w+ float )([^,]+),", re.MULTILINE)
_FENCED = r"  %fence.\2 = call float @llvm.arithmetic.fence.f32(float \3)\n\1%fence.\2,"


def fence_comparisons(unoptimised_ir: str) -> str:
    return _COMPARISON.sub(_FENCED, unoptimised_ir)
