"""The C6201's stall tables (SPRU577), timers and interrupts."""

import itertools

import numpy as np
import pytest

import target_sim as ts

WORDS = np.zeros(1024, np.int32)
SIZES = {"B": 1, "H": 2, "W": 4}


def test_bank_conflicts_follow_figure_1_10(assemble):
    for (first, second), kinds in itertools.product(itertools.product("BHW", repeat=2), ("LL", "LS", "SS")):
        one = f" LD{first} *A4, A5" if kinds[0] == "L" else f" ST{first} A5, *A4"
        two = f"LD{second} *B4, B5" if kinds[1] == "L" else f"ST{second} B5, *B4"
        program = assemble(f" ADD A4, A6, A4\n ADD B4, B6, B4\n{one}\n|| {two}")
        for a, b in itertools.product(range(0, 8, SIZES[first]), range(0, 8, SIZES[second])):
            banks = [
                {byte // 2 for byte in range(at, at + SIZES[size])} for at, size in ((a, first), (b, second))
            ]
            for block, stalls in (("idram0", bool(banks[0] & banks[1])), ("idram1", 0)):
                run = program.call("f", WORDS, WORDS.copy(), a, b, place={0: "idram0", 1: block})
                assert run.cycles == 9 + stalls


def test_two_banks_cost_nothing_in_the_first_cycle(assemble, both_paths):
    program = assemble(" LDW *A4, A5\n|| LDW *B4, B5")
    assert both_paths(program, WORDS, WORDS.copy(), place={0: "idram0", 1: "idram0+4"}).cycles == 7


def test_conflicts_are_charged_to_the_pair_of_buffers(assemble, both_paths):
    program = assemble(
        " LDW *A4, A5\n|| LDW *B4, B5\n" * 4 + " LDW *A4, A5\n|| [B0] LDW *B4, B5\n LDW *B4, B5"
    )
    run = both_paths(program, WORDS, WORDS.copy(), names=["x", "h"], place={"x": "idram0", "h": "idram0"})
    assert run.stalls["bank"] == 4
    assert run.details["bank_conflicts"] == [{"buffers": ["x", "h"], "cycles": 4}]
    assert run.counters.traffic["x"].read_bytes == 20
    assert sum(each.stall_cycles for each in run.counters.traffic.values()) == 4


def test_a_load_goes_before_a_store_in_its_packet(assemble):
    x = np.array([1], np.int32)
    assert assemble(" MV A4, B5\n STW B4, *B5\n|| LDW *A4, A4\n NOP 4").call("f", x, 2).result == 1
    assert x[0] == 2


@pytest.mark.parametrize(
    ("region", "access", "opening", "stalls"),
    [
        ("sbsram", "LDW *A4, A5", "NOP", {15, 16}),
        ("sbsram", "STW A5, *A4", "NOP", {7, 8}),
        ("sdram", "LDW *A4, A5", "LDW *A4, A6", {17, 18}),
        ("sdram", "STW A5, *A4", "LDW *A4, A6", {7, 8}),
        ("sdram", "LDW *A4, A5", "NOP", {33, 34}),
        ("sdram", "STW A5, *A4", "NOP", {23, 24}),
        ("sdram", "LDW *+A4[A7], A5", "LDW *A4, A6", {33, 34}),
        ("async", "LDW *A4, A5", "NOP", {2 + 4 + 1 + 6 - 5}),
        ("async", "STW A5, *A4", "NOP", {6}),
    ],
)
def test_external_stalls_follow_table_3_3(assemble, region, access, opening, stalls):
    seen = set()
    for phase in (1, 2):
        run = assemble(f" MVK 256, A7\n {opening}\n NOP {phase}\n {access}").call(
            "f", WORDS, place={0: region}
        )
        seen |= {line.cycles - 1 for line in run.lines if line.line == 6}
        assert run.stalls["memory"] == run.counters.traffic["arg0"].stall_cycles
    assert seen == stalls


@pytest.mark.parametrize(("gap", "wait"), [("", 4), (" NOP 2\n", 2), (" NOP 9\n", 0)])
def test_an_access_waits_behind_an_asynchronous_store(assemble, gap, wait):
    run = assemble(f" STW A5, *A4\n{gap} STW A5, *A4").call("f", WORDS, place={0: "async"})
    assert run.stalls["memory"] == 6 + wait + 6


def test_emif_registers_set_the_timing(assemble):
    program = assemble(" SETTO 0x01800004, 0x00050a22\n LDW *A4, A5")
    assert (
        program.call("f", WORDS, place={0: "async"}).counters.traffic["arg0"].stall_cycles
        == 5 + 10 + 2 + 5 - 5
    )
    program = assemble(" SETTO 0x01800018, 0x07116000\n LDW *A4, A5")
    assert program.call("f", WORDS, place={0: "sdram"}).counters.traffic["arg0"].stall_cycles in (29, 30)


@pytest.mark.parametrize(
    ("access", "stalls"), [(" LDW *A0, A5", 5), (" STW A5, *A0", 5), (" LDW *A0, A5\n|| LDW *B5, B6", 9)]
)
def test_peripheral_stalls_follow_table_3_1(assemble, access, stalls):
    assert assemble(f" LOAD 0x01940004, A0\n MV A0, B5\n{access}").call("f").stalls["memory"] == stalls


def test_refresh_closes_the_row_every_third_period(assemble, board_file, both_paths):
    body = " MVK 4000, B0\nnext: [B0] B next\n LDW *A4, A5\n SUB B0, 1, B0\n NOP 3"
    without = assemble(body, board_file("[emif.sdram]\nrefresh_ns = 0")).call("f", WORDS, place={0: "sdram"})
    for clock in (200e6, 100e6):
        run = both_paths(assemble(body), WORDS, place={0: "sdram"}, clock=clock)
        refreshes = run.seconds // (3 * 15.625e-6)
        assert 16 * refreshes <= run.cycles - without.cycles <= (16 + 66) * refreshes
        assert run.seconds == run.cycles / clock


LOOP = " MVK 9, B0\n .align 32\nnext: [B0] B next\n SUB B0, 1, B0\n NOP 4"


@pytest.mark.parametrize(("mode", "fetches"), [("mapped", 11), ("cache", 2), ("freeze", 11), ("bypass", 11)])
def test_program_memory_modes(assemble, board_file, both_paths, mode, fetches):
    program = assemble(LOOP, board_file(f'program_memory = "{mode}"'), place={".text": "sbsram"})
    assert 29 * fetches <= both_paths(program).stalls["fetch"] <= 30 * fetches
    assert ("fetch" in {k for k, v in program.call("f", warm=True).stalls.items() if v}) == (mode != "cache")


def test_code_can_turn_the_program_cache_on(assemble, both_paths, failure):
    body = f" MVK 0x40, B0\n MVC B0, CSR\n{LOOP}"
    assert both_paths(assemble(body, place={".text": "sbsram"})).stalls["fetch"] <= 60
    assert "while CSR.PCC makes it a cache" in failure(assemble(body))


def test_map_0_puts_sbsram_at_zero(assemble, board_file):
    program = assemble(" MVC PCE1, B5\n LDW *A4, A5\n OR A4, B5, A4", board_file("memory_map = 0"))
    run = program.call("f", WORDS, place={0: "sbsram+4096"})
    assert (run.result & ~0xFF, run.cycles) in {(0x0140_1000, 24), (0x0140_1000, 25)}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("regions.sbsram.address = 0xF000", "overlap by 4096 bytes"),
        ("regions.sbsram.address = 0x400001", "multiples of 32 bytes"),
        ("regions.idram.size_bytes = 0x8000", "idram1 does not lie within"),
        ('regions.idram.within = "idram0"', "idram does not lie within"),
        ('layout.prefer = ["ipram"]', "one of them for data"),
        ('layout.prefer = ["ipram", "idram", "dram"]', "must name regions"),
        ("layout.pointer_bytes = 8", "pointer_bytes = 4"),
        (f"clock_hz = {2**70}", "clock_hz"),
        (f"transfers.fifo_elements = {2**40}", "fifo_elements"),
    ],
)
def test_impossible_boards_are_refused(board_file, line, message):
    with pytest.raises(ts.InputError, match=message):
        ts.load_board(board_file(line))


def test_calls_are_independent_and_machines_remember(assemble):
    program = assemble(" GET 0x03000000, A4\n ADD A4, 1, A4\n STW A4, *A0")
    machine = program.boot()
    assert [each.call("f").result for each in (program, program, machine, machine)] == [1, 1, 1, 2]


def test_code_that_is_overwritten_is_decoded_again(assemble):
    """It copies `MVK n, A4; B B3; NOP 5` to SDRAM, and goes there."""
    body = " LOAD 0x03000000, A5\n SHL A4, 7, A4\n LOAD 0x02000028, A6\n OR A4, A6, A4\n STW A4, *A5\n"
    body += " SETTO 0x03000004, 0x000c0362\n SETTO 0x03000008, 0x8000\n B A5\n NOP 5"
    program = assemble(body)
    for each in (program, program.boot()):
        assert [each.call("f", n).result for n in (1, 2, 3)] == [1, 2, 3]


TIMER = " SETTO 0x01940004, {period}\n SETTO 0x01940000, 0x2c0\n"


@pytest.mark.parametrize("board", ["c6201", "c6211"])
def test_a_timer_counts_every_fourth_cycle(assemble, both_paths, board):
    body = (
        TIMER.format(period=-1) + " MV A4, B0\nnext: [B0] B next\n SUB B0, 1, B0\n NOP 4\n GET 0x01940008, A4"
    )
    program = assemble(body, board)
    assert both_paths(program, 1100).result - both_paths(program, 100).result == 6 * 1000 // 4


VECTORS = " .align 1024\nvectors: .space {number} * 32\n B IRP\n ADD A9, 1, A9\n NOP 4"
ENABLE = " LOAD vectors, B0\n MVC B0, ISTP\n LOAD 0x4002, B0\n MVC B0, IER\n MVK 1, B0\n MVC B0, CSR\n"


def test_interrupts_cost_seven_cycles_and_their_routine(assemble, both_paths):
    body = TIMER.format(period=100) + " MVK 999, B0\nnext: [B0] B next\n SUB B0, 1, B0\n NOP 4\n MV A9, A4"
    quiet = assemble(ENABLE.replace("0x4002", "2") + body, after=VECTORS.format(number=14)).call("f")
    run = both_paths(assemble(ENABLE + body, after=VECTORS.format(number=14)))
    assert (quiet.result, run.result) == (0, 15)
    assert run.cycles - quiet.cycles == 15 * (7 + 6)


def test_pending_branches_hold_interrupts_off(assemble, both_paths):
    body = " MVK 999, B0\n B next\n NOP 2\nnext: [B0] B next\n [B0] SUB B0, 1, B0\n NOP\n NOP 9\n MV A9, A4"
    assert (
        both_paths(assemble(ENABLE + TIMER.format(period=100) + body, after=VECTORS.format(number=14))).result
        == 1
    )


def test_idle_waits_for_an_interrupt(assemble, both_paths):
    program = assemble(
        ENABLE + TIMER.format(period=3_000_000) + " IDLE\n MV A9, A4", after=VECTORS.format(number=14)
    )
    run = both_paths(program)
    assert run.result == 1
    assert 12_000_000 < run.cycles < 12_000_060
