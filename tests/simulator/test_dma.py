"""The C6201's DMA, programmed through its registers (SPRU577)."""

import itertools

import numpy as np
import pytest

INC, PRI, TCINT, FS = 0x50, 1 << 24, 1 << 25, 1 << 26
GBLCNTA, GBLIDXA, GBLADDRB = 0x01840028, 0x01840030, 0x0184003C
DATA = np.arange(1, 257, dtype=np.int32)


def base(channel):
    return 0x01840000 + (channel & 1) * 0x40 + (channel & 2) * 2


def setup(count, source="A4", target="B4", channel=0):
    at = base(channel)
    text = f" PUT {source}, {at + 0x10}\n PUT {target}, {at + 0x18}\n SETTO {at + 0x20}, {count}\n"
    return text + f" SETTO {GBLCNTA}, {count}\n" * (count > 0xFFFF)


def start(options=INC, channel=0):
    return f" SETTO {base(channel)}, {options | 1} ; start\n"


def wait(channel=0):
    return f" POLL {base(channel)}, 0xc, B0\n"


def transfers(run):
    return [bar for bar in run.details["timeline"] if bar["lane"] != "CPU"]


def duration(run):
    return max(bar["end_cycle"] for bar in transfers(run)) - min(bar["start_cycle"] for bar in transfers(run))


def test_two_channels_take_217_cycles_as_in_3_2_1(assemble, both_paths):
    body = setup(2 << 16 | 20) + setup(40, "A6", "B6", 1) + start() + start(channel=1) + wait(1)
    arrays = [DATA[:40].copy() for _ in range(4)]
    run = both_paths(assemble(body), *arrays, place={0: "sbsram", 3: "sbsram"})
    assert duration(run) == 217
    assert run.details["transfers"]["bytes"] == 320
    assert run.stalls["dma"] > 0


@pytest.mark.parametrize(("external", "start_cycles", "burst_cycles"), [(0, 10, 901), (1, 17, 898)])
def test_asynchronous_bursts_are_as_in_3_2_2(assemble, external, start_cycles, burst_cycles):
    run = assemble(setup(128) + start() + wait()).call("f", DATA, DATA.copy(), place={external: "async"})
    assert duration(run) == start_cycles + burst_cycles


@pytest.mark.parametrize(
    ("place", "frames", "cycles"),
    [
        ({0: "sbsram"}, 1, 20 + 2 * 100),
        ({1: "sbsram"}, 2, 18 + 2 * (200 + 4) + 4),
        ({0: "sdram"}, 2, 13 + 16 + 2 * (6 + 200) + 16),
        ({1: "sdram"}, 2, 21 + 16 + 2 * 200 + 10),
        ({0: "async"}, 2, 10 + 2 * (700 + 5) + 1),
        ({}, 1, 8 + 20 * (5 + 8 + 5 + 9)),
    ],
)
def test_start_frame_gap_and_turn_tables(assemble, place, frames, cycles):
    target = np.zeros(256, np.int32)
    run = assemble(setup(frames << 16 | 100) + start() + wait()).call("f", DATA, target, place=place)
    assert duration(run) == cycles
    assert np.array_equal(target, np.where(100 * frames >= DATA, DATA, 0))


ACCESSES = list(itertools.product(("async", "sdram", "sbsram"), ("read", "write")))
# To asynchronous memory, SDRAM (read), SDRAM (write) and SBSRAM.
TABLE_3_4 = [
    "1-2 5-7 5-7 2-3",
    "1 1 1 2-3",
    "12-15 16-18 18-20 13-17",
    "4-5 10 8 5-7",
    "2-4 7-9 7-9 4-6",
    "2-3 5-7 5-7 4",
]
# To a channel of lower priority: after a read and after a write.
TABLE_3_5 = ["2-4 8-15", "4-8 0-4"]


def test_switching_takes_the_upper_ends_of_tables_3_4_and_3_5(assemble):
    def upper_end(row, column):
        return int(row.split()[column].rpartition("-")[2])

    def run(program, *accesses):
        place = {2 * n + (way == "write"): region for n, (region, way) in enumerate(accesses)}
        return program.call("f", *(DATA.copy() for _ in range(4)), place=place)

    alone = assemble(setup(20) + start() + wait())
    both = assemble(setup(40) + setup(20, "A6", "B6", 1) + start() + " NOP 9\n" + start(channel=1) + wait(1))
    for after, column, start_cycles in zip(
        ACCESSES, (0, 0, 1, 2, 3, 3), (10, 17, 13, 21, 12, 18), strict=True
    ):
        burst_cycles = duration(run(alone, after)) - start_cycles
        for before, row in zip(ACCESSES, TABLE_3_4, strict=True):
            first, second = (bar["end_cycle"] for bar in transfers(run(both, before, after)))
            between_channels = upper_end(TABLE_3_5[before[1] == "write"], after[1] == "write")
            assert second - first - burst_cycles == upper_end(row, column) + between_channels


@pytest.mark.parametrize(
    ("region", "burst_cycles", "after_read", "after_write"),
    [("async", 9, 16, 7), ("sdram", 18, 20, 11), ("sbsram", 6, 17, 8)],
)
def test_synchronised_writes_follow_table_3_8(assemble, region, burst_cycles, after_read, after_write):
    for field, cycles in ((14, after_read), (19, after_write)):
        body = (
            setup(1) + start(INC | 1 << field) + " SETTO 0x01940004, 20\n SETTO 0x01940000, 0x2c0\n" + wait()
        )
        assert (
            duration(assemble(body).call("f", DATA, DATA.copy(), place={1: region}))
            == 1 + cycles + burst_cycles
        )


@pytest.mark.parametrize(("region", "elements"), [("idram", 5), ("async", 3), ("sdram", 6), ("sbsram", 5)])
def test_one_port_moves_the_bursts_of_table_3_9(assemble, region, elements):
    """The element after a full burst pays for turning round."""
    program, x = assemble(setup(0) + f" PUT A6, {base(0) + 0x20}\n" + start() + wait()), DATA[:16]
    times = [duration(program.call("f", x, x.copy(), n, place={0: region, 1: region})) for n in range(1, 9)]
    steps = np.diff(times)
    assert np.argmax(steps > steps[0]) + 1 == elements


@pytest.mark.parametrize(
    ("second", "cycles"),
    [("", 1), ("|| LDW *B6, B5\n", 2), ("|| LDW *+B6[1], B5\n", 2), ("|| LDW *B4, B5\n", 1)],
)
def test_priority_costs_the_cpu_a_cycle_or_two_with_both_ports(assemble, both_paths, second, cycles):
    """The transfer reads one word of block 0 every other cycle, so one of two phases meets it."""
    stalls = set()
    for phase in (1, 2):
        body = " MV A6, B6\n" + setup(64) + start(0x40 | PRI) + " NOP 9\n" * 4 + f" NOP {phase}\n"
        program = assemble(f"{body} MV A8, B4\n LDW *A6, A5\n{second}" + wait())
        arrays = [DATA.copy() for _ in range(3)]
        run = both_paths(
            program, *arrays, 0, DATA.copy(), place={0: "idram0", 1: "sbsram", 2: "idram0", 4: "idram1"}
        )
        stalls.add(sum(sum(line.stalls.values()) for line in run.lines if "LDW *" in line.source))
    assert max(stalls) == cycles


def test_indexing_transposes(assemble):
    source, target = np.arange(24, dtype=np.int16).reshape(4, 6), np.zeros((6, 4), np.int16)
    body = setup(4 << 16 | 6) + f" SETTO {GBLIDXA}, {(-38 & 0xFFFF) << 16 | 8}\n" + start(0x1D0) + wait()
    assemble(body).call("f", source, target, place={0: "sdram", 1: "sbsram"})
    assert np.array_equal(target, source.T)


def test_bytes_go_backwards_or_fill(assemble):
    source, target = np.arange(9, dtype=np.uint8), np.zeros(9, np.uint8)
    assemble(" ADD A4, 8, A4\n" + setup(9) + start(0x260) + wait()).call("f", source, target)
    assert target.tolist() == source[::-1].tolist()
    assemble(setup(9) + start(0x240) + wait()).call("f", source + 5, target)
    assert set(target) == {5}


def test_the_lower_channel_takes_over(assemble, both_paths):
    body = setup(200, channel=2) + setup(20, "A6", "B6") + start(channel=2) + start() + wait(2)
    run = both_paths(
        assemble(body), DATA, DATA.copy(), DATA.copy(), DATA.copy(), place={0: "sbsram", 2: "sbsram"}
    )
    ends = {bar["lane"]: bar["end_cycle"] for bar in transfers(run)}
    assert ends["DMA channel 0"] < ends["DMA channel 2"] - 300


@pytest.mark.parametrize(("region", "pause"), [("sbsram", " NOP 9\n NOP 9\n NOP 9\n"), ("idram0", "")])
def test_priority_decides_who_waits(assemble, both_paths, region, pause):
    reads = (
        " MVK 20, B0\nnext: [B0] B next\n"
        + " LDW *A6, A5\n" * (1 if pause else 5)
        + "|| SUB B0, 1, B0\n"
        + pause
    )
    runs = []
    for priority in (0, PRI):
        body = setup(256) + start(INC | priority) + reads + wait()
        place = {0: "sbsram", 1: "idram0", 2: region}
        runs.append(both_paths(assemble(body), DATA, DATA.copy(), DATA.copy(), place=place))
    waits = [run.counters.traffic["arg2"].stall_cycles for run in runs]
    assert waits[0] < waits[1]
    assert duration(runs[0]) > duration(runs[1]) == pytest.approx(20 + 2 * 256, abs=10)
    assert pause or waits[0] == 0


def test_polling_in_external_memory_does_not_shut_a_transfer_out(assemble, both_paths):
    body = setup(16) + start() + f" LOAD {base(0)}, B6\n"
    body += "next: LDW *B6, B0\n NOP 3\n LDW *A6, A5\n AND 12, B0, B0\n [B0] B next\n LDW *A6, A5\n NOP 4\n"
    arrays = [DATA.copy() for _ in range(3)]
    run = both_paths(assemble(body), *arrays, place={0: "sdram", 2: "sdram"}, max_cycles=10**5)
    assert run.details["transfers"]["bytes"] == 64
    assert run.stalls["dma"] > 0


def test_reload_and_completion_interrupts(assemble, both_paths):
    """Each tick of timer 0 moves a frame; the target starts again after each block, and the source goes on."""
    body = " LOAD vectors, B0\n MVC B0, ISTP\n MVK 0x102, B0\n MVC B0, IER\n MVK 1, B0\n MVC B0, CSR\n"
    body += setup(2 << 16 | 8) + f" PUT B4, {GBLADDRB}\n" + start(INC | 2 | TCINT | FS | 1 << 14 | 1 << 30)
    body += " SETTO 0x01940004, 100\n SETTO 0x01940000, 0x2c0\n"
    body += "next: CMPEQ A9, 3, A1\n [!A1] B next\n NOP 5\n" + f" SETTO {base(0)}, 0"
    routine = (
        f" .align 1024\nvectors: .space 8 * 32\n SETTO {base(0) + 8}, 0x80\n B IRP\n ADD A9, 1, A9\n NOP 4"
    )
    program, target = assemble(body, after=routine), np.zeros(16, np.int32)
    run = both_paths(program, DATA, target)
    assert 6 * 400 < run.cycles < 7 * 400
    program.call("f", DATA, target)
    assert target.tolist() == DATA[32:48].tolist()


def test_a_transfer_loads_an_overlay(assemble):
    overlays = "".join(f" .align 32\no{n}: ADD A4, {n}, A4\n B B3\n NOP 5\n" for n in (1, 2))
    body = " MV B3, B10\n LOAD 0x8000, B4\n"
    for n in (1, 2, 1):
        body += f" LOAD o{n}, A6\n" + setup(8, "A6") + start() + wait()
        body += f" B B4\n LOAD back{len(body)}, B3\n NOP 3\nback{len(body)}:\n"
    assert assemble(body + " MV B10, B3", after=overlays).call("f", 10).result == 14


@pytest.mark.parametrize(
    ("access", "message"),
    [
        (
            "LDW *+B4[31], B5",
            "reads 4 bytes at 0x8000007c (byte 124 of arg1) before DMA channel 0 has filled it",
        ),
        (
            "STB A5, *+A4[31]",
            "overwrites 1 byte at 0x0200001f (byte 31 of arg0) before DMA channel 0 has sent it",
        ),
        ("STW B5, *+B4[31]", "which DMA channel 0 has yet to fill"),
        (f"PUT A4, {base(0) + 0x10}", "DMA channel 0 is set up again while it is still running"),
    ],
)
def test_races_name_both_lines(assemble, failure, access, message):
    text = failure(assemble(setup(64) + start() + f" {access}\n"), DATA, DATA.copy(), place={0: "sdram"})
    assert text.startswith(f"<{access}>: race: ")
    assert message in text
    assert "; start>: the transfer started here" in text


def test_the_gaps_of_a_transfer_are_free(assemble):
    body = setup(100) + f" SETTO {GBLIDXA}, 8\n" + start(0xD0) + " STW A6, *+B4[31]\n LDW *+A4[31], A5\n"
    target = DATA * 0
    assemble(body + wait()).call("f", DATA, target, 7, place={0: "sdram"})
    assert target[30:33].tolist() == [16, 7, 17]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f" GET {base(0) + 0x18}, B5\n"),
        ("", f" GET {base(0) + 0x20}, B5\n"),
        (f" SETTO {base(0) + 8}, 8\n", f" POLL {base(0) + 8}, 4, !B0\n"),
    ],
    ids=["address", "count", "frame flag"],
)
def test_bytes_that_have_moved_are_free_once_the_cpu_can_tell(assemble, both_paths, failure, before, after):
    def program(before, after):
        body = setup(32 << 16 | 8) + before + start() + " NOP 9\n" * 9 + after
        return assemble(body + " LDW *B4, A4\n" + wait())

    assert both_paths(program(before, after), DATA, DATA * 0, place={0: "sdram"}).result == 1
    assert "race: the CPU reads" in failure(program("", ""), DATA, DATA * 0, place={0: "sdram"})


def test_a_transfer_that_overruns_a_global_is_told_from_a_missing_wait(assemble, failure):
    body = " LOAD tile, B4\n" + setup(64) + start() + " LDW *+B4[20], B5\n"
    program = assemble(body, after=" .bss tile, 64, 4\n .bss other, 256, 4")
    assert "It starts in tile, which has 64 bytes" in failure(program, DATA, place={0: "sdram"})


def test_a_transfer_that_reads_past_an_array_is_noted(assemble, both_paths):
    program = assemble(setup(64) + start() + wait())
    run = both_paths(program, DATA[:60].copy(), DATA * 0, place={0: "sdram"})
    assert ["reads past the end of arg0" in note.text for note in run.notes] == [True]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            setup(300) + start(),
            "of 1200 bytes from 0x02000000 to 0x80000000 on DMA channel 0: after 1024 bytes it writes",
        ),
        (" ADD A4, 2, A4\n" + setup(4) + start(), "(byte 2 of arg0) is not aligned for elements of 4 bytes"),
        (" LOAD 0x70000000, A4\n" + setup(4) + start(), "there is no memory at 0x70000000"),
        (setup(0) + start(), "its element count is 0"),
        (setup(4) + start(INC | 0x300), "ESIZE must be 0 to 2"),
        (" MVK 0x4000, B4\n" + setup(4) + start(INC | 0x100), "program RAM takes only elements of 4 bytes"),
    ],
)
def test_impossible_transfers(assemble, failure, body, message):
    text = failure(assemble(body), DATA, DATA.copy(), place={0: "sdram"})
    assert "; start>: impossible transfer" in text
    assert message in text


def test_a_transfer_that_outlasts_the_call_is_noted(assemble):
    target = DATA * 0
    run = assemble(setup(256) + start()).call("f", DATA, target, place={0: "sdram"})
    assert np.array_equal(target, DATA)
    assert any("after the return" in note.text for note in run.notes)


def test_the_timeline_has_work_waiting_and_the_transfer(assemble):
    run = assemble(setup(256) + start() + wait()).call(
        "f", DATA, DATA * 0, place={0: "sdram"}, names=["x", "y"]
    )
    cpu = [bar for bar in run.details["timeline"] if bar["lane"] == "CPU"]
    assert [bar["label"] for bar in cpu] == ["work", "wait", "work"]
    assert sum(bar["end_cycle"] - bar["start_cycle"] for bar in cpu) == run.cycles
    assert [bar["label"] for bar in transfers(run)] == ["1024 bytes from x to y"]
    assert abs(run.details["transfers"]["wait_cycles"] - duration(run)) < 20
