"""Clock steps, several cores, energy, and long runs."""

import json
import resource

import pytest

import target_sim as ts
from target_sim.arm.core import HOT_TRIPS

CHAIN = ".rept 8; mul r2, r2, r3; .endr"


def test_a_clock_step_scales_work_that_stays_in_the_core(loop, board):
    program = loop(board, CHAIN)
    top, slow = (program.call("f", 0, 1000, warm=True, clock=clock) for clock in (None, 600e6))
    assert (slow.cycles, slow.clock_hz) == (top.cycles, 600e6)
    assert slow.seconds == slow.cycles / 600e6
    assert slow.details["energy_joules"] < top.details["energy_joules"]
    assert "Estimate for 600 MHz" in str(slow)
    assert "Estimate for" not in str(top)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clock": 650e6}, "no clock step of 650 MHz"),
        ({"cores": 9}, "cannot run on 9"),
        ({"cores": 0}, "on 0"),
    ],
)
def test_impossible_settings_are_refused(loop, board, settings, message):
    with pytest.raises(ts.Error, match=message):
        loop(board, CHAIN).call("f", 0, 1, **settings)


def test_work_divides_among_cores_and_clusters(loop, a15, a7):
    big, little = loop(a15, CHAIN), loop(a7, CHAIN)
    one, four, both = (big.call("f", 0, 1000, warm=True, cores=cores) for cores in (1, 4, "both"))
    helper = little.call("f", 0, 1000, warm=True)
    assert four.seconds == pytest.approx(one.seconds / 4, rel=1e-3)
    assert 1 / both.seconds == pytest.approx(4 / one.seconds + 4 / helper.seconds, rel=1e-3)
    assert sum(both.details["work_shares"].values()) == pytest.approx(1)
    assert sum(line.cycles for line in both.lines) == both.cycles
    assert "Estimate for 4 cortex-a15 cores and 4 cortex-a7 cores" in " ".join(both.assumptions)


@pytest.mark.parametrize(("cores", "watts"), [(1, 1.71), (2, 2.80), (3, 3.97), (4, 5.15)])
def test_power_is_near_powmons_dhrystone(loop, a15, cores, watts):
    run = loop(a15, CHAIN).call("f", 0, 1000, warm=True, cores=cores, clock=1.8e9)
    assert run.details["energy_joules"] / run.seconds == pytest.approx(watts, rel=0.05)


def test_a_hot_load_is_warned_of(loop, a15):
    program = loop(a15, CHAIN)
    one, four = (program.call("f", 0, 1000, cores=cores) for cores in (1, 4))
    assert (one.details["may_throttle"], four.details["may_throttle"]) == (False, True)
    assert "likely to throttle" in " ".join(four.assumptions)


def test_reports_give_the_measured_error(cli, board):
    command = ["profile", "builtin:fir.c", "-f", "fir", "-b", board.name, "--cores=2", "--clock=1GHz"]
    command += ["--arg=x=random:int16:96", "--arg=h=random:int16:32", "--arg=y=zeros:int16:64", "--arg=n=64"]
    assert f"{board.error_fraction:.1%} mean error" in "".join(cli(*command)[1].splitlines()[:5])
    assert json.loads(cli(*command, "--json")[1])["model_error"] == board.error_fraction > 0


def test_a_long_run_reports_progress_and_takes_no_more_memory(loop, a7):
    program, seen = loop(a7, CHAIN), []

    def progress(cycles):
        seen.append((cycles, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))

    run = program.call("f", 0, 8 * HOT_TRIPS, progress=progress)
    cycles, peaks_kib = zip(*seen, strict=True)
    assert len(seen) > 10
    assert list(cycles) == sorted(cycles)
    assert cycles[-1] <= run.cycles
    assert peaks_kib[-1] - peaks_kib[len(seen) // 2] < 1024  # by then the loop has been translated
