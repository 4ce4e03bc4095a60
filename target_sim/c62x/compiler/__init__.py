"""The C compiler for the C62x: Clang's IR in, the back end's IR out. docs/c62x-compiler.md describes it."""

from target_sim.c62x.compiler.driver import compile_c

__all__ = ["compile_c"]
