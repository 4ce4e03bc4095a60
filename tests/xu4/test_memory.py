"""Caches, TLBs, prefetching and DRAM cost what the board file says."""

import numpy as np
import pytest

KIB, MIB = 1 << 10, 1 << 20
READ = "vld1.8 {q0, q1}, [r0]!; vld1.8 {q2, q3}, [r0]!; vadd.i8 q8, q0, q3"
FILL = "vst1.8 {q0, q1}, [r0]!; vst1.8 {q0, q1}, [r0]!"


@pytest.fixture
def chase(loop):
    """Cycles for each of a chain of loads, `stride` bytes apart, that goes round `size` bytes."""

    def chase(board, size, stride, laps=(2, 6), chains=1):
        steps = "ldr $, [r0, $]; ", "add $, $, r1; ", "and $, $, r10; "
        body = "".join(step.replace("$", f"r{2 + n}") for step in steps for n in range(chains))
        # The data holds each word's own offset, so the next address needs the load.
        data = np.arange(0, size, 4, dtype=np.uint32)
        starts = "".join(f"ldr r{2 + n}, ={n * size // chains}; " for n in range(chains))
        program = loop(board, body, f"{starts} ldr r1, ={stride}; ldr r10, ={size - 1}")
        trips = [round(lap * size / stride) for lap in laps]
        short, long = (program.call("f", data, count).cycles for count in trips)
        return (long - short) / (trips[1] - trips[0]) - 2

    return chase


def hit_cycles(board):
    return board.instructions["load"].latency_cycles + board.instructions["load"].early_cycles


def cycles_of(board, nanoseconds):
    return nanoseconds * board.clock_hz / 1e9


@pytest.fixture
def plain(board, changed):
    """With no prefetcher and free TLB misses."""
    return changed(changed(board, "l2", prefetch_lines=0), "tlb", miss_cycles=0, walk_cycles=0)


def test_a_hit_and_a_miss_in_l1(chase, plain):
    assert chase(plain, 8 * KIB, 64) == pytest.approx(hit_cycles(plain), abs=0.1)
    assert chase(plain, 256 * KIB, 64, (8, 10)) >= hit_cycles(plain) + plain.l2.latency_cycles - 0.2
    assert chase(plain, 128 * KIB, 64) == pytest.approx(hit_cycles(plain) + plain.l2.latency_cycles, rel=0.1)


def test_a_miss_in_l2_and_a_new_dram_row(chase, plain):
    open_row = hit_cycles(plain) + plain.l2.latency_cycles + cycles_of(plain, plain.dram.latency_ns)
    assert chase(plain, MIB, 64, (0.1, 0.5)) == pytest.approx(open_row, rel=0.01)
    new_row = open_row + cycles_of(plain, plain.dram.row_miss_ns)
    assert chase(plain, MIB, 4 * KIB, (0.1, 0.5)) == pytest.approx(new_row, rel=0.01)


def test_a_tlb_miss(chase, board):
    stride = 4 * KIB + 64
    assert (
        chase(board, 512 * KIB, stride, (1, 2))
        > chase(board, 16 * KIB, stride, (300, 400)) + board.tlb.miss_cycles
    )


def test_misses_overlap_up_to_the_limit(chase, plain, changed):
    plain = changed(plain, "dram", read_line_ns=0, shared_line_ns=0)  # or the second waits for the bus
    one = chase(plain, 4 * MIB, 4 * KIB, (0.05, 0.2))
    assert chase(plain, 4 * MIB, 4 * KIB, (0.05, 0.2), chains=2) == pytest.approx(one, rel=0.1)
    blocking = changed(plain, "l1d", load_misses=1)
    assert chase(blocking, 4 * MIB, 4 * KIB, (0.05, 0.2), chains=2) == pytest.approx(2 * one, rel=0.1)


def test_the_a15_prefetches_a_stride_within_a_page(chase, a15, changed):
    unaided = chase(changed(a15, "l2", prefetch_lines=0), MIB, 64, (0.1, 0.5))
    assert chase(a15, MIB, 64, (0.1, 0.5)) < unaided / 3
    assert chase(a15, MIB, 4 * KIB, (0.1, 0.5)) > unaided


def line_ns(program, size=4 * MIB, **settings):
    return program.call("f", np.zeros(size, np.uint8), size // 64, **settings).seconds * 1e9 / (size // 64)


def test_pld_reaches_the_clusters_dram_limit(loop, board):
    preloaded = line_ns(loop(board, READ + "; pld [r0, #512]"))
    assert preloaded == pytest.approx(board.dram.read_line_ns, rel=0.05)
    assert line_ns(loop(board, READ)) > 1.15 * preloaded


def test_a_stream_of_stores_reads_nothing(loop, board):
    run = loop(board, FILL).call("f", np.zeros(4 * MIB, np.uint8), 4 * MIB // 64)
    assert run.details["events"]["dram_reads"] < 20
    assert line_ns(loop(board, FILL)) == pytest.approx(board.dram.write_line_ns, rel=0.02)


def test_stores_to_part_of_a_line_fetch_it(loop, board):
    run = loop(board, "str r2, [r0], #64").call("f", np.zeros(64 * KIB, np.uint8), KIB)
    assert run.details["events"]["dram_reads"] == pytest.approx(KIB, abs=20)


def test_cores_share_dram(loop, board):
    program = loop(board, READ + "; pld [r0, #512]")
    assert line_ns(program, MIB, cores=4) == pytest.approx(board.dram.read_line_ns, rel=0.05)


def test_dram_keeps_its_speed_at_a_lower_clock(loop, board):
    assert line_ns(loop(board, FILL), clock=1e9) == pytest.approx(board.dram.write_line_ns, rel=0.02)


def test_code_larger_than_l1_stalls_on_fetch(loop, board):
    def fetch_stalls(size):
        program = loop(board, f".rept {size // 4}; mov r2, r3; .endr")
        return program.call("f", 0, 2, warm=True).stalls.get("fetch", 0)

    assert fetch_stalls(4 * KIB) == 0
    assert fetch_stalls(48 * KIB) > 1000
