import itertools

import pytest

import target_sim as ts
from target_sim.c62x.simulator import engine
from target_sim.c62x.simulator.chip.state import NEVER

RETURN = "\n B B3\n NOP 5\n"


@pytest.fixture
def assemble(write):
    """Builds the function `f` from a body whose first line is line 2, and adds its return."""
    serial = itertools.count()

    def assemble(body, board="c6201", after="", **options):
        text = f"f: .global f\n{body.strip(chr(10))}{RETURN}{after}\n"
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
        assert bool(machine._engine._translator.heads) == (hot_count != NEVER)
        c = run.counters
        assert c.cycles.sum() == run.cycles
        tables = [c.addresses, c.executed, c.cycles, c.edges, *c.stalls.values(), *c.units.values()]
        facts = [run.result, run.cycles, run.instructions, c.traffic, c.stray_reads, run.details, run.memory]
        return run, [*facts, *(each.tolist() for each in [*tables, *args] if hasattr(each, "tolist"))]

    def both_paths(program, *args, hot_count=3, **options):
        run, plain = outcome(program, NEVER, args, options)
        assert outcome(program, hot_count, args, options)[1] == plain
        return run

    return both_paths
