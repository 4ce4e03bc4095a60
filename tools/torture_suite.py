"""GCC's self-checking programs, gcc.c-torture/execute. One passes if main returns 0 or it calls exit(0)."""

import re
from collections.abc import Callable
from pathlib import Path

import click

import target_sim as ts

MAX_CYCLES = 2 * 10**10

Build = Callable[[Path, list[str]], ts.Program]
"""From a source and the options that it asks for."""


def options_of(source: Path) -> list[str]:
    """What the program asks for on every target."""
    asked = re.findall(r'dg-(?:additional-)?options\s+\{?\s*"([^"]*)"\s*\}', source.read_text("latin-1"))
    if (script := source.with_suffix(".x")).exists():
        lines = re.findall(r"^lappend additional_flags (.*)", script.read_text(), re.MULTILINE)
        asked += [line.replace('"', "") for line in lines]
    return [*" ".join(asked).split(), *(["-fno-inline"] if source.parent.name == "ieee" else [])]


def programs(prefix: Path) -> dict[str, Path]:
    """By name."""
    suite = next(prefix.glob("src/gcc-*/gcc/testsuite/gcc.c-torture/execute"), None)
    if suite is None:
        raise click.UsageError(f"{prefix}/src holds no GCC sources")
    paths = [*suite.glob("*.c"), *suite.glob("ieee/*.c")]
    return {str(path.relative_to(suite).with_suffix("")): path for path in paths}


def outcome(build: Build, source: Path) -> tuple[str, str]:
    """`passed`, `not built` or `failed`, and the cause."""
    try:
        program = build(source, options_of(source))
    except ts.BuildError as error:
        return "not built", str(error).splitlines()[0]
    signature = program.image.signatures.get("main")
    arguments = [0, None, None][: len(signature.parameters)] if signature else []
    place = {"stack": "sdram"} if program.board.name == "c6201" else None
    try:
        result = program.call("main", *arguments, place=place, max_cycles=MAX_CYCLES).result
    except ts.Error as error:
        return ("passed", "") if error.cause.endswith("exit(0)") else ("failed", error.cause)
    return ("failed", f"main returned {result}") if result else ("passed", "")
