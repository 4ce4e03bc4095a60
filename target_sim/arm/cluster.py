"""The whole board: clock steps, work shared among cores, and energy."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from board_models.arm import ArmBoard
from target_sim.arm.core import Tally
from target_sim.arm.records import Cause
from target_sim.boards import load_board
from target_sim.errors import ArgumentError
from target_sim.report.units import format_hz

_MEMORY_CAUSES = [Cause.FETCH, Cause.TLB, Cause.L2, Cause.DRAM, Cause.STORE]


class Share(NamedTuple):
    """The cores of one cluster that take part in a call."""

    board: ArmBoard
    cores: int
    clock_hz: int


def share_out(board: ArmBoard, settings: Mapping[str, Any]) -> list[Share]:
    """The board's own cluster, and the other one if it is to help."""
    clock_hz, cores = _clock_hz(board, settings.get("clock")), settings.get("cores", 1)
    own = board.cluster.cores
    whole = isinstance(cores, numbers.Integral) and not isinstance(cores, bool)
    if whole and 1 <= cores <= own:
        return [Share(board, int(cores), clock_hz)]
    fix = f"Choose 1 to {own}."
    if board.cluster.partner and isinstance(partner := load_board(board.cluster.partner), ArmBoard):
        most = own + partner.cluster.cores
        helpers = most - own if cores in ("both", "all") else cores - own if whole else 0
        if 1 <= helpers <= most - own:
            return [Share(board, own, clock_hz), Share(partner, int(helpers), _clock_hz(partner, None))]
        fix = f"Choose 1 to {own}, up to {most} to add cores of {partner.name}, or 'both' for all {most}."
    raise ArgumentError(f"{board.name} cannot run on {cores!r} cores", fix=fix)


def _clock_hz(board: ArmBoard, asked: Any) -> int:
    assert board.clock_hz
    if asked is None:
        return board.clock_hz
    steps = sorted({board.clock_hz, *(mhz * 1_000_000 for mhz in board.cluster.clocks_mhz)})
    number = isinstance(asked, numbers.Real)
    for step in steps if number else ():
        if abs(asked - step) < 1000:
            return step
    fix = f"Its steps are {', '.join(f'{step / 1e6:g}' for step in steps)} MHz. A plain number is in Hz."
    raise ArgumentError(
        f"{board.name} has no clock step of {format_hz(asked) if number else repr(asked)}", fix=fix
    )


def combine(shares: Sequence[Share], tallies: Sequence[Tally]) -> tuple[int, dict[str, Any]]:
    """The call's cycles at the first cluster's clock, and its details.

    Each tally is of one core doing all the work while its cluster's other cores compete for L2 and DRAM.
    """
    rates = [
        share.cores * share.clock_hz / tally.cycles for share, tally in zip(shares, tallies, strict=True)
    ]
    seconds, own = 1 / sum(rates), shares[0]
    watts = sum(map(_watts, shares, tallies))
    cores = sum(share.cores for share in shares)
    assumptions = ["energy is an estimate for the cores and L2, without DRAM or the rest of the board"]
    if own.clock_hz != own.board.clock_hz:
        assumptions.append(
            f"Estimate for {format_hz(own.clock_hz)}: the model was checked at the top clock alone."
            " DRAM is taken to keep its speed."
        )
    if cores > 1:
        names = " and ".join(f"{share.cores} {share.board.cpu} cores" for share in shares)
        assumptions.append(
            f"Estimate for {names}: the work divides perfectly among them, with no cost for threads,"
            " and each cluster's cores share its L2 and DRAM bandwidth."
        )
    throttles = watts > own.board.power.sustained_watts
    if throttles:
        assumptions.append(
            f"At an estimated {watts:.1f} W this load is likely to throttle if it is sustained:"
            f" the chip reaches 70 C near {own.board.power.sustained_watts:g} W. The time assumes that it does not."
        )
    details = {
        "clock_hz": own.clock_hz,
        "cores": cores,
        "work_shares": {share.board.name: rate * seconds for share, rate in zip(shares, rates, strict=True)},
        "energy_joules": watts * seconds,
        "power_watts": watts,
        "may_throttle": throttles,
        "events": tallies[0].events,
        "assumptions": assumptions,
    }
    return (max(round(seconds * own.clock_hz), 1) if cores > 1 else tallies[0].cycles), details


def cluster_watts(board: ArmBoard, clock_hz: int, cores: int, waiting: float) -> float:
    """`waiting` is the share of their time for which the cores wait for memory."""
    power = board.power
    steps_mhz, supplies = zip(*power.volts, strict=True)
    volts = float(np.interp(clock_hz / 1e6, steps_mhz, supplies))
    switched_nf = power.idle_nf + cores * power.core_nf * (1 - waiting * (1 - power.stalled_fraction))
    return power.leakage_watts * volts**3 + switched_nf * clock_hz / 1e9 * volts**2


def _watts(share: Share, tally: Tally) -> float:
    waiting = int(tally.micros["stalls"].sum(0)[_MEMORY_CAUSES].sum()) / tally.cycles
    return cluster_watts(share.board, share.clock_hz, share.cores, waiting)
