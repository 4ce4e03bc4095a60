"""Cycle counts are judged against the formulas of TI's DSPLIB and IMGLIB manuals, SPRU402B and SPRU400B."""

import csv
from pathlib import Path
from statistics import geometric_mean

import pytest

import target_sim as ts
from tools.c62x_routines import ROUTINES, SOURCES, measured, outcome, published, routines_in

SPELLINGS = Path(__file__).with_name("spellings.c")


@pytest.mark.parametrize("source", [*SOURCES, SPELLINGS], ids=lambda path: path.name)
def test_results_equal_the_hosts_and_inner_loops_are_pipelined(source):
    host, program = (ts.build(source, board=board) for board in ("host", "c6201"))
    for routine in routines_in(host):
        run, results = outcome(program, routine, routine.size)
        assert results == outcome(host, routine, routine.size)[1], routine.function
        assert any(loop.feedback and loop.feedback.interval_cycles for loop in run.loops), routine.function


def ratios(sources, shared):
    with (shared / "reference/c62x-cycles.csv").open(encoding="utf-8") as file:
        formulas = {row["name"]: row["cycles"] for row in csv.DictReader(file)}
    for source in sources:
        host, program = (ts.build(source, board=board) for board in ("host", "c6201"))
        for routine in routines_in(host):
            yield measured(program, host, routine) / published(formulas[routine.published_as], routine)


def test_the_routines_are_within_half_again_of_hand_assembly(shared):
    found = list(ratios(SOURCES, shared))
    assert len(found) == len(ROUTINES)
    assert geometric_mean(found) < 1.5


def test_so_are_other_spellings_of_them(shared):
    assert geometric_mean(ratios([SPELLINGS], shared)) < 1.5
