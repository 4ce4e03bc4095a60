"""Each mechanism of the two pipelines costs what the board file, or the source named, says."""

import numpy as np
import pytest

import target_sim as ts

CHAINS = {
    "alu": "add r2, r2, r3",
    "shift": "lsr r2, r2, #1",
    "saturate": "qadd r2, r2, r3",
    "multiply": "mul r2, r2, r3",
    "load": "ldr r0, [r0]",
    "float_add": "vadd.f32 s0, s0, s1",
    "double_multiply": "vmul.f64 d0, d0, d1",
    "float_divide": "vdiv.f32 s0, s0, s1",
    "neon_add": "vadd.i16 d0, d0, d1",
    "neon_multiply16": "vmul.i16 d0, d0, d1",
}


@pytest.mark.parametrize("kind", CHAINS)
def test_a_dependent_chain_costs_its_latency(cost, board, kind):
    timing = board.instructions[kind]
    assert cost(board, CHAINS[kind], "str r0, [r0]") == timing.latency_cycles + timing.early_cycles


def test_a_board_file_changes_a_latency(cost, write):
    path = write("slow.toml", 'extends = "xu4-a15"\ninstructions.multiply.latency_cycles = 9')
    assert cost(path, CHAINS["multiply"]) == 9


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("instructions.multiply.latency_cycles = 200", "127 cycles at most, not 200"),
        ("power.volts = [[800, 1.0], [200, 0.9]]", "rising order"),
        ("power.core_nf = inf", "core_nf"),
        ("clock_hz = 1", "from 1 MHz"),
    ],
)
def test_figures_that_the_model_cannot_follow_are_refused(write, line, message):
    with pytest.raises(ts.InputError, match=message):
        ts.load_board(write("odd.toml", f'extends = "xu4-a15"\n{line}'))


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("add r2, r2, #1; add r3, r3, #1", 1),
        ("add r2, r2, r4; add r3, r3, r4", 2),
        ("add r2, r2, r4; add r3, r3, #1", 1),
        ("ldr r2, [r0]; mov r3, r4", 1),
        ("mul r2, r4, r5; mov r3, r4", 2),
        ("smlal r2, r3, r4, r5", 1),
        ("mla r2, r4, r5, r2", 1),
        ("add r2, r3, r2, lsl #1", 2),
        ("add r2, r2, r3, lsl #1", 1),
        ("ldm r0, {r2-r9}", 4),
        ("vadd.i16 d0, d8, d9", 1),
        ("vadd.i16 q0, q8, q9", 2),
        ("vmla.f32 s0, s2, s3", 4),
        ("vldr s0, [r0]; mov r3, r4", 1),
        ("vldr d0, [r0]; mov r3, r4", 2),
    ],
)
def test_the_a7_pairs_and_forwards_as_rullgard_and_gcc_say(cost, a7, body, cycles):
    assert cost(a7, body) == cycles


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("add r2, r4, r5; add r3, r4, r5", 1),
        ("add r2, r4, r5; add r3, r4, r5; ldr r6, [r0]", 1),
        ("add r2, r4, r5; add r3, r4, r5; ldr r6, [r0]; vadd.i16 q0, q8, q9", 4 / 3),
        ("ldr r2, [r0]; ldr r3, [r0, #4]", 2),
        ("ldr r2, [r0]; str r3, [r0, #8]", 1),
        ("mul r2, r4, r5", 1),
        ("umull r2, r3, r4, r5", 2),
        ("add r2, r3, r2, lsl #1", 2),
        ("vadd.i16 q0, q8, q9; vadd.i16 q1, q8, q9", 1),
        ("vmul.i16 d0, d8, d9", 1),
        ("vmul.i16 q0, q8, q9", 2),
        ("vshr.u16 q0, q8, #1; vshr.u16 q1, q8, #1", 2),
    ],
)
def test_the_a15_has_the_width_and_pipes_that_gcc_describes(cost, a15, body, cycles):
    assert cost(a15, body) == cycles


@pytest.mark.parametrize(
    ("kind", "body"), [("multiply", "mla r2, r4, r5, r2"), ("neon_multiply16", "vmla.i16 d0, d8, d9")]
)
def test_an_accumulator_is_needed_late(cost, board, kind, body):
    assert cost(board, body) == board.instructions[kind].accumulate_cycles


def test_flags_carry_a_dependency(cost, a15):
    assert cost(a15, "cmp r2, r4; add r2, r4, r5") == 1
    assert cost(a15, "cmp r2, r4; adc r2, r4, r5") == 2


def test_a_conditional_instruction_waits_for_the_value_that_it_may_keep(cost, a15):
    assert cost(a15, "mul r2, r2, r3; mov r2, r4") == 1
    assert cost(a15, "mul r2, r2, r3; moveq r2, r4") == 3 + 1 + a15.instructions["multiply"].crossing_cycles


def test_a_round_trip_through_neon(cost, board):
    there, back = (board.instructions[kind].latency_cycles for kind in ("from_core", "to_core"))
    assert cost(board, "vmov d0, r2, r3; vmov r2, r3, d0") == there + back


def test_a_load_waits_for_a_store_to_the_same_bytes(cost, a15):
    forwarded = a15.pipeline.forward_cycles + a15.instructions["load"].latency_cycles
    assert cost(a15, "str r2, [r0]; ldr r2, [r0]") == forwarded
    assert cost(a15, "str r2, [r0]; ldr r2, [r0, #4]") == 1


def test_a_load_across_a_line_takes_another_cycle(cost, board):
    assert cost(board, "ldr r2, [r0, #62]") == 2


def test_a_long_quotient_takes_longer(cost, a7):
    """Rullgard measured 3 to 19 cycles between divides, and 4 to 20 if they are signed."""
    assert cost(a7, "sdiv r2, r4, r5", "mov r4, #0; mov r5, #1") == 4
    assert cost(a7, "sdiv r2, r4, r5", "mov r4, #0x80000000; mov r5, #1") == 20
    assert cost(a7, "udiv r2, r4, r5", "mov r4, #0; mov r5, #1") == 3
    assert cost(a7, "udiv r2, r4, r5", "mvn r4, #0; mov r5, #1") == 19


def test_the_window_limits_what_overlaps_a_slow_chain(cost, a15, changed):
    body = "vdiv.f64 d0, d0, d1; .rept 20; add r2, r4, r5; add r3, r4, r5; .endr"
    divide = a15.instructions["double_divide"].latency_cycles
    assert cost(a15, body, copies=4) == divide
    assert cost(changed(a15, "pipeline", window=8), body, copies=4).expected > divide + 10


def test_a_mispredicted_branch_costs_what_the_board_says(loop, board, changed):
    body = "ldrb r2, [r0], #1; cmp r2, #0; beq 2f; nop; 2:"
    coins = np.random.default_rng(0).integers(0, 2, 4000, np.uint8)
    dearer = changed(board, "branches", mispredict_cycles=board.branches.mispredict_cycles + 10)
    run, slower = (loop(each, body).call("f", coins, len(coins)) for each in (board, dearer))
    missed = run.details["events"]["mispredicts"]
    assert missed == pytest.approx(len(coins) / 2, rel=0.15)
    assert (slower.cycles - run.cycles) / missed == pytest.approx(10, rel=0.02)
    assert run.stalls["branch"] / missed == pytest.approx(board.branches.mispredict_cycles, rel=0.1)
    steady = loop(board, body).call("f", np.ones_like(coins), len(coins))
    assert steady.details["events"]["mispredicts"] < 20


def test_the_a15_learns_a_pattern(loop, a15):
    pattern = np.resize(np.uint8([1, 1, 0, 1, 0]), 4000)
    run = loop(a15, "ldrb r2, [r0], #1; cmp r2, #0; beq 2f; nop; 2:").call("f", pattern, len(pattern))
    assert run.details["events"]["mispredicts"] < 20


def test_returns_beyond_the_return_stack_are_mispredicted(write, board):
    text = "f: push {lr}\nsubs r0, r0, #1\nblne f\npop {pc}\n"
    program, depth = ts.build(write("deep.s", text), board=board), board.branches.return_stack
    within, beyond = (program.call("f", n, warm=True).details["events"] for n in (depth, depth + 30))
    assert beyond["mispredicts"] - within["mispredicts"] == pytest.approx(30, abs=1)


def test_thumb_costs_the_same_as_arm(cost, board):
    assert cost(board, "mul r2, r3, r2; eor r2, r2, r4", thumb=True) == cost(
        board, "mul r2, r3, r2; eor r2, r2, r4"
    )


def test_an_it_block_runs_and_counts_every_instruction(loop, board):
    body = "ldrb r2, [r0]; cmp r2, #0; itte ne; ldrbne r3, [r0, #1]; strbne r3, [r0]; strbeq r11, [r0]; adds r0, #2"
    data = np.uint8([0, 7, 1, 8, 0, 9, 5, 6])
    run = loop(board, body, thumb=True).call("f", data, 4)
    assert data.tolist() == [4, 7, 8, 8, 2, 9, 6, 6]
    assert run.loops[0].instructions == 4 * 9
    assert [traffic[:2] for traffic in run.counters.traffic.values()].count((4 + 2, 4)) == 1


def test_an_instruction_with_no_timing_entry_is_listed_and_not_free(loop, cost, board):
    body = "mrc p15, 0, r2, c13, c0, 3"
    run = loop(board, body).call("f", 0, 1)
    assert "loop.s:7: `mrc` has no timing entry" in str(run)
    assert cost(board, body).expected >= board.instructions["unknown"].busy_cycles
