from pathlib import Path

import numpy as np
import pytest

import target_sim as ts
from examples.double_buffering import three_ways
from host.readers import Video
from target_sim.placement.tiles import estimate_double_buffering

SOURCE = Path(__file__).with_name("copies.c")
DSPS = ["c6201", "c6211"]


@pytest.fixture(scope="module", params=[*DSPS, "host"])
def program(request):
    return ts.build(SOURCE, request.param)


@pytest.fixture(scope="module", params=DSPS)
def dsp(request):
    return ts.build(SOURCE, request.param)


def noise(*shape):
    return np.random.default_rng(0).integers(1, 256, shape, np.uint8)


@pytest.mark.parametrize(
    ("to_at", "to_pitch", "from_at", "from_pitch", "row_bytes", "rows"),
    [
        (0, 64, 0, 64, 64, 1),
        (1, 0, 2, 0, 7, 1),
        (0, 16, 4, 40, 16, 9),
        (2, 50, 0, 10, 10, 5),
        (3, 21, 0, 21, 5, 6),
        (0, 24, 0, 40, 16, 7),
        (0, 32, 0, 32, 32, 30),
        (0, 40_000, 0, 8, 8, 3),
        (0, 0, 0, 0, 300_004, 1),
        (0, 70_001, 1, 80_000, 66_560, 2),
        (0, 2, 0, 1, 1, 70_000),
        (0, 8, 0, 8, 0, 3),
        (0, 8, 0, 8, 8, 0),
    ],
)
def test_copies_of_every_shape(program, to_at, to_pitch, from_at, from_pitch, row_bytes, rows):
    source = noise(from_at + rows * from_pitch + row_bytes + 8)
    target = np.zeros(to_at + rows * to_pitch + row_bytes + 8, np.uint8)
    expected = target.copy()
    row, column = np.ogrid[:rows, :row_bytes]
    expected[to_at + row * to_pitch + column] = source[from_at + row * from_pitch + column]
    arguments = target, to_at, to_pitch, source, from_at, from_pitch, row_bytes, rows
    program.call("copy_2d", *arguments, place={"from": "sdram"})
    assert np.array_equal(target, expected)


@pytest.mark.parametrize(
    ("to_at", "size_bytes"), [(0, 0), (4, 4), (0, 6), (1, 64), (0, 262_140), (0, 262_144)]
)
def test_copies_of_one_row(program, to_at, size_bytes):
    source, target = noise(size_bytes + 8), np.zeros(size_bytes + 8, np.uint8)
    program.call("copy_row", target, to_at, source, size_bytes, place={"from": "sdram"})
    assert np.array_equal(target, np.pad(source[:size_bytes], (to_at, 8 - to_at)))


def test_more_copies_than_channels(program):
    source, target = noise(64, 8, 8), np.zeros((64, 8, 8), np.uint8)
    program.call("many", target, source, place={"from": "sdram"})
    assert np.array_equal(target, source[:, ::-1])


def test_copies_agree_with_the_caches(program):
    arrays = np.full(256, 2, np.int32), np.zeros(256, np.int32)
    assert program.call("through_the_caches", *arrays, place={0: "sdram", 1: "sdram"}).result == 42


def test_a_race_names_both_of_the_users_lines(dsp):
    lines = SOURCE.read_text().split("\n")
    with pytest.raises(ts.KernelError) as caught:
        dsp.call("too_early", np.zeros(1024, np.int32), np.zeros(1024, np.int32), place={"from": "sdram"})
    for word in ("starts", "reads"):
        assert f"copies.c:{next(n for n, line in enumerate(lines, 1) if f'/* {word} */' in line)}" in str(
            caught.value
        )


def test_dat(program):
    image = noise(16, 16)
    expected = image.copy()
    expected[0], expected[8:12, :6], expected[15, 1:6] = 7, image[1:5, 2:8], image[1, 2:7]
    assert program.call("dat", image, np.zeros(24, np.uint8), place={"image": "sdram"}).result == 0
    assert np.array_equal(image, expected)


def test_dma_and_edma_by_their_own_calls(dsp):
    source, target = np.arange(12, dtype=np.int16).reshape(4, 3), np.zeros((3, 4), np.int16)
    assert dsp.call("transpose", target, source, max_cycles=100_000).result == 1
    assert np.array_equal(target, source.T)


def test_a_timer_counts_every_fourth_cycle(dsp):
    short, long = (dsp.call("ticks", rounds) for rounds in (10, 1010))
    assert abs(4 * (long.result - short.result) - (long.cycles - short.cycles)) < 8


def check_three_ways(board, frame):
    program = ts.build(three_ways.SOURCE, board)
    runs = []
    for way in three_ways.WAYS:
        run, result = three_ways.filter_frame(program, way, frame)
        assert np.array_equal(result, three_ways.expected(frame))
        runs.append(run)
    direct, blocking, double = runs
    assert double.cycles < blocking.cycles
    if board == "c6201":
        compute = next(each.cycles for each in blocking.functions if each.name == "smooth_rows")
        assert double.cycles < 1.1 * max(compute, blocking.details["transfers"]["busy_cycles"])
        assert estimate_double_buffering(direct).cycles == pytest.approx(double.cycles, rel=0.15)


@pytest.mark.parametrize("board", DSPS)
def test_a_photograph_three_ways(board):
    check_three_ways(board, three_ways.load_frame())


def test_tiles_in_one_block_get_advice_and_place_parts_them():
    program, frame = ts.build(three_ways.SOURCE, "c6201"), three_ways.load_frame()[:122]
    plan = ts.place(
        program, "smooth_double_buffered", frame, frame.copy(), len(frame), place={0: "sdram", 1: "sdram"}
    )
    assert any("other block" in note.text for note in plan.before.advice)
    assert {plan.place["ping"], plan.place["pong"]} == {"idram0", "idram1"}
    assert plan.cycles < 0.9 * plan.before.cycles
    assert "transfers moved" in str(plan.after)


def test_a_video_frame_three_ways(shared):
    frame = next(iter(Video(shared / "data/vtest/vtest.avi", grey=True)))
    check_three_ways("c6201", frame[:480, :640].copy())
