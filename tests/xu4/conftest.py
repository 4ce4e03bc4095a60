import msgspec
import numpy as np
import pytest

import target_sim as ts


@pytest.fixture(params=["xu4-a15", "xu4-a7"])
def board(request):
    return ts.load_board(request.param)


@pytest.fixture
def a15():
    return ts.load_board("xu4-a15")


@pytest.fixture
def a7():
    return ts.load_board("xu4-a7")


@pytest.fixture
def changed():
    """A board with other figures in one table."""

    def changed(board, table, **figures):
        return msgspec.structs.replace(
            board, **{table: msgspec.structs.replace(getattr(board, table), **figures)}
        )

    return changed


@pytest.fixture
def loop(write):
    """Builds `f(data, trips)`, which repeats the body with r0 at the data. Semicolons part instructions."""

    def loop(board, body, setup="", thumb=False):
        mode = ".thumb\n.thumb_func" if thumb else ".arm"
        text = f""".syntax unified\n{mode}\nf: push {{r4-r11, lr}}\nmov r11, r1\n{setup}\n.p2align 6
            1: {body}\nsubs r11, r11, #1\nbne 1b\npop {{r4-r11, pc}}\n"""
        return ts.build(write("loop.s", text), board=board)

    return loop


@pytest.fixture
def cost(loop):
    """The steady cycles of some instructions whose data is in L1. Many copies hide the loop's own."""

    def cost(board, body, setup="", copies=48, thumb=False):
        program = loop(board, f".rept {copies}\n{body}\n.endr", setup, thumb)
        short, long = (program.call("f", np.zeros(1024, np.uint8), n, warm=True).cycles for n in (40, 80))
        return pytest.approx((long - short) / 40 / copies, abs=0.05)

    return cost
