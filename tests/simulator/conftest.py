import itertools
import re

import pytest

import target_sim as ts
from target_sim.c62x.simulator import engine
from target_sim.c62x.simulator.chip.state import NEVER

RETURN = "\n B B3\n NOP 5\n"
MACROS = """
LOAD .macro value, register
 MVKL value, register
 MVKH value, register
 .endm
PUT .macro register, address
 LOAD address, A0
 STW register, *A0
 .endm
SETTO .macro address, value
 LOAD value, B9
 PUT B9, address
 .endm
GET .macro address, register
 LOAD address, A0
 LDW *A0, register
 NOP 4
 .endm
* Polls until the bits of the mask are all clear (with `B0`), or until one is set (with `!B0`).
POLL .macro address, mask, again
 LOAD address, A0
 LOAD mask, B9
poll? LDW *A0, B0
 NOP 4
 AND B0, B9, B0
 [again] B poll?
 NOP 5
 .endm
"""


@pytest.fixture
def assemble(write):
    """Builds the function `f` from a body whose first line is line 3, and adds its return."""
    serial = itertools.count()
    write("macros.inc", MACROS)

    def assemble(body, board="c6201", after="", **options):
        text = f' .include "macros.inc"\nf: .global f\n{body.strip(chr(10))}{RETURN}{after}\n'
        return ts.build(write(f"f{next(serial)}.asm", text), board=board, **options)

    return assemble


@pytest.fixture
def board_file(write):
    def board_file(text, extends="c6201"):
        return write("board.toml", f'extends = "{extends}"\n{text}\n')

    return board_file


@pytest.fixture
def both_paths(monkeypatch):
    """Calls a program interpreted and then translated, checks that all agrees, and gives the first outcome."""

    def outcome(program, hot_count, args, options):
        monkeypatch.setattr(engine, "HOT_COUNT", hot_count)
        machine, args = program.boot(), [a.copy() if hasattr(a, "copy") else a for a in args]
        try:
            run = machine.call("f", *args, **options)
        except ts.KernelError as error:
            return str(error), str(error)
        assert any(machine._engine._translator.heads.values()) == (hot_count != NEVER) or run.cycles < 100
        c = run.counters
        assert c.cycles.sum() == run.cycles
        tables = [c.addresses, c.executed, c.cycles, c.edges, *c.stalls.values(), *c.units.values()]
        facts = [run.result, run.cycles, run.instructions, c.traffic, c.stray_reads, run.details, run.memory]
        return run, [*facts, *(each.tolist() for each in [*tables, *args] if hasattr(each, "tolist"))]

    def both_paths(program, *args, hot_count=0, **options):
        run, plain = outcome(program, NEVER, args, options)
        assert outcome(program, hot_count, args, options)[1] == plain
        return run

    return both_paths


@pytest.fixture
def failure(both_paths):
    """The message of a fault, with each `file:line` replaced by that line's text."""

    def failure(program, *args, **options):
        message = both_paths(program, *args, **options)
        assert isinstance(message, str)
        lines = program.sources[0].read_text().splitlines()
        return re.sub(r"\S+\.asm:(\d+)", lambda match: f"<{lines[int(match[1]) - 1].strip()}>", message)

    return failure
