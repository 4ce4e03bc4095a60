"""The C6211's caches (SPRU609A), EDMA and QDMA (SPRU234)."""

import random

import numpy as np
import pytest

DATA = np.arange(1, 2049, dtype=np.int32)
CCFG, L2W, L2WI, L1DWI = 0x01840000, 0x01844000, 0x01844010, 0x01844030
CIPR, CIER, CCER, EER, ESR = 0x01A0FFE4, 0x01A0FFE8, 0x01A0FFEC, 0x01A0FFF4, 0x01A0FFFC
COPY, FS, LINK, TWO_D_SOURCE = 0x41200000, 1, 2, 1 << 26


@pytest.fixture
def build(assemble):
    return lambda body, board="c6211", **options: assemble(body, board, **options)


def code(number):
    return 1 << 20 | number << 16


def wait(number=1):
    return f" POLL {CIPR}, {1 << number}, !B0\n SETTO {CIPR}, {1 << number}\n"


def quick(count, options=COPY, source="A4", target="B4", index=0):
    text = f" PUT {source}, 0x02000004\n SETTO 0x02000008, {count}\n PUT {target}, 0x0200000c\n"
    return text + f" SETTO 0x02000010, {index}\n SETTO 0x02000020, {options | code(1)} ; start\n"


def parameters(number, options, count, source="A4", target="B4", index=0, link=0):
    at = 0x01A00000 + 24 * number
    text = f" SETTO {at}, {options}\n PUT {source}, {at + 4}\n SETTO {at + 8}, {count}\n PUT {target}, {at + 12}\n"
    return text + f" SETTO {at + 16}, {index}\n SETTO {at + 20}, {link}\n"


def block(operation, register, words=64):
    return f" PUT {register}, {operation}\n SETTO {operation + 4}, {words}\n POLL {operation + 4}, -1, B0\n"


def loads(*offsets):
    return "".join(f" MVK {offset // 4}, A5\n LDW *+A4[A5], A6\n" for offset in offsets)


def test_an_l1p_miss_costs_five_cycles_for_64_bytes(build, both_paths):
    program = build(" NOP\n" * 64)
    assert both_paths(program).stalls["fetch"] == 5 * 5
    assert program.call("f", warm=True).cycles == 64 + 6


@pytest.mark.parametrize(
    ("offsets", "misses"),
    [
        ((0, 28, 0), 1),
        ((0, 32), 2),
        ((0, 2048, 0, 2048), 2),
        ((0, 2048, 4096, 0), 4),
        ((0, 2048, 0, 4096, 0), 3),
    ],
)
def test_l1d_has_two_ways_and_drops_the_least_recent(build, both_paths, offsets, misses):
    run = both_paths(build(loads(*offsets)), DATA, place={0: "l2+8192"})
    assert run.stalls["memory"] == 4 * misses


@pytest.mark.parametrize("seed", range(4))
def test_hits_in_a_loop_keep_l1d_in_order_of_use(build, both_paths, seed):
    """Three lines share a set. A store that misses brings nothing in, and the NOPs let every write drain."""
    rng, trips = random.Random(seed), 20
    accesses = [(rng.choice((0, 512, 1024)), rng.random() < 0.4) for _ in range(12)]
    held, misses = [], 0
    for word, is_store in accesses * trips:
        misses += word not in held and not is_store
        if word in held or not is_store:
            held = [word, *(other for other in held if other != word)][:2]
    body = "".join(
        f" MVK {word}, A5\n {'STW A6, *+A4[A5]' if is_store else 'LDW *+A4[A5], A6'}\n NOP 9\n"
        for word, is_store in accesses
    )
    program = build(f" MVK {trips - 1}, B0\nnext:\n{body} [B0] B next\n SUB B0, 1, B0\n NOP 4")
    assert both_paths(program, DATA, place={0: "l2+8192"}, hot_count=3).stalls["memory"] == 4 * misses


def test_l1d_has_no_bank_conflicts_and_one_penalty_for_a_line(build):
    run = build(" MV A4, B4\n LDW *A4, A5\n|| LDW *B4, B5").call("f", DATA)
    assert (run.stalls["memory"], run.stalls.get("bank", 0)) == (4, 0)


def test_the_write_buffer_takes_four_words_and_drains_one_in_two_cycles(build):
    def stalls(body):
        return build(body).call("f", DATA.copy(), warm=True).stalls.get("memory", 0)

    assert stalls(" STW A5, *A4++\n" * 7) == 0
    assert stalls(" STW A5, *A4++\n" * 60) - stalls(" STW A5, *A4++\n" * 40) == 20
    assert stalls(" STW A5, *A4++\n NOP\n" * 60) == 0
    # Stores allocate nothing, and the load that follows waits for them.
    assert build(" STW A5, *A4\n STW A5, *A4\n LDW *A4, A5").call("f", DATA.copy()).stalls["memory"] == 2 + 4


def test_l2_keeps_128_bytes_of_external_memory(build, board_file):
    def stalls(offsets, board="c6211"):
        body = "".join(loads(offset) + " NOP 9\n" * 9 for offset in offsets)
        return build(body, board).call("f", np.zeros(10000, np.int32), place={0: "sdram"}).stalls["memory"]

    assert stalls([0, 32, 64, 96]) - stalls([0]) == pytest.approx(3 * 4, abs=1)
    conflicting = [0, 16384, 32, 16384 + 32]
    two_ways = stalls(conflicting, board_file("[caches]\nl2_cache_bytes = 32768", "c6211"))
    assert two_ways == pytest.approx(stalls(conflicting[:2]) + 2 * 4, abs=2)
    assert stalls(conflicting) > two_ways + 80
    assert stalls([0, 0], board_file("[caches]\nexternal_cacheable = false", "c6211")) > 60


def test_l2_that_becomes_cache_is_no_longer_ram(build, failure):
    message = failure(build(f" SETTO {CCFG}, 2\n LDW *A4, A5"), DATA, place={0: "l2+32768"})
    assert message.startswith(
        "<LDW *A4, A5>: 0x00008000 (byte 0 of arg0) lies in the part of L2 that is now cache"
    )


def test_a_write_through_a_null_pointer_is_caught_though_l2_starts_there(build, failure):
    assert "<STW A5, *A5>: 4-byte write out of bounds, at 0x0" in failure(build(" STW A5, *A5"))


def test_qdma_takes_a_tile(build, both_paths):
    image, tile = DATA.reshape(32, 64), np.zeros((4, 8), np.int32)
    program = build(quick(3 << 16 | 8, COPY | TWO_D_SOURCE, index=56 * 4 << 16) + wait())
    assert both_paths(program, image, tile, place={0: "sdram"}).details["transfers"]["bytes"] == 128
    program.call("f", image, tile, place={0: "sdram"})
    assert np.array_equal(tile, image[:4, :8])


def test_qdma_waits_for_room_in_the_queue(build):
    run = build(quick(512) + " STW B9, *A0\n" * 40 + " POLL 0x01a0ffe0, 4, !B0").call("f", DATA, DATA * 0)
    assert run.details["transfers"]["count"] == 41


def test_linking_and_chaining(build):
    """Channel 4 moves two frames on two events, links to a third, and then sets off channel 8."""
    body = parameters(4, COPY | FS | LINK, 1 << 16 | 4, link=0x180)
    body += " ADDAW B4, 8, B5\n" + parameters(16, COPY | FS | LINK | code(8), 2, target="B5", link=0x198)
    body += " ADDAW B4, 10, B5\n" + parameters(8, COPY | FS | code(1), 3, target="B5")
    target = np.zeros(14, np.int32)
    build(body + f" SETTO {CCER}, 0x100\n" + f" SETTO {ESR}, 0x10\n" * 4 + wait()).call("f", DATA, target)
    assert target.tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 1, 2, 3, 0]


def test_a_timer_paces_a_sort_by_elements_and_it_interrupts(build, both_paths):
    body = " LOAD vectors, B0\n MVC B0, ISTP\n MVK 0x102, B0\n MVC B0, IER\n MVK 1, B0\n MVC B0, CSR\n"
    body += parameters(
        1, COPY | 3 << 21 | LINK | code(5), 1 << 16 | 3, index=(-12 & 0xFFFF) << 16 | 8, link=3 << 16 | 0x180
    )
    body += f" SETTO {CIER}, 0x20\n SETTO {EER}, 2\n SETTO 0x01940004, 50\n SETTO 0x01940000, 0x2c0\n"
    body += "next: [!A1] B next\n NOP 5"
    program = build(body, after=" .align 1024\nvectors: .space 8 * 32\n B IRP\n MVK 1, A1\n NOP 4")
    target = np.zeros(6, np.int32)
    assert both_paths(program, DATA, target).cycles > 6 * 200
    program.call("f", DATA, target)
    assert target.tolist() == [1, 4, 2, 5, 3, 6]


def test_l2_ram_stays_coherent(build):
    body = " LDW *B4, B5\n LDW *A4, A5\n STW A6, *A4\n" + quick(8) + wait() + " LDW *B4, A4\n NOP 4"
    assert build(body).call("f", DATA.copy(), DATA * 0, 77).result == 77


@pytest.mark.parametrize(("cache_bytes", "flush"), [(16384, L2WI), (0, L1DWI)])
@pytest.mark.parametrize(
    ("before", "after", "external", "message"),
    [
        (
            " LDW *B4, B5\n",
            " LDW *+B4[1], B5\n",
            "B4",
            "<LDW *+B4[1], B5>: the CPU reads 4 bytes at 0x80000004 (byte 4 of arg1) from a stale cache line",
        ),
        (" LDW *A4, A5\n STW A6, *+A4[3]\n", "", "A4", "<STW A6, *+A4[3]>: they were written here"),
        (
            " LDW *B4, B5\n STW A6, *B4\n",
            block(L2WI, "B4") + block(L1DWI, "B4"),
            "B4",
            "a stale cache line is written back over",
        ),
    ],
)
def test_stale_lines(build, board_file, failure, cache_bytes, flush, before, after, external, message):
    board = board_file(f"[caches]\nl2_cache_bytes = {cache_bytes}", "c6211")
    place = {int(external == "B4"): "sdram"}
    text = failure(build(before + quick(64) + wait() + after, board), DATA.copy(), DATA * 0, place=place)
    assert message in text
    assert "; start>" in text
    program = build(before + block(flush, external) + quick(64) + wait() + after, board)
    assert program.call("f", DATA.copy(), DATA * 0, place=place).details["transfers"]["count"] == 1


def test_other_bytes_of_a_stale_line_can_be_read(build):
    body = " LDW *B4, B5\n" + quick(1) + wait() + " LDW *+B4[1], A4\n NOP 4"
    assert build(body).call("f", DATA, DATA * 2, place={1: "sdram"}).result == 4


def test_races_and_impossible_requests(build, failure):
    text = failure(build(quick(64) + " LDW *+B4[31], B5"), DATA, DATA * 0, place={0: "sdram"})
    assert "before QDMA has filled it" in text
    assert "PRI must be 1 or 2" in failure(build(quick(64, COPY & ~(7 << 29))), DATA, DATA * 0)
    body = parameters(0, COPY | FS | LINK, 4, link=0x184) + f" SETTO {ESR}, 1"
    assert "links to 0x01a00184, where no set of 24 bytes starts" in failure(build(body), DATA, DATA * 0)
