import re
from pathlib import Path

import numpy as np
import pytest

import target_sim as ts

SOURCE = Path(__file__).with_name("hazards.c")


@pytest.fixture(scope="module")
def programs():
    return ts.build(SOURCE, board="host", opt=0), ts.build(SOURCE, board="c6201")


@pytest.mark.parametrize("name", re.findall(r"^HAZARD\((\w+)", SOURCE.read_text(), re.MULTILINE))
def test_agrees_with_the_host(programs, name):
    for n in (0, 1, 2, 3, 7, 16, 29, 40):
        x = np.random.default_rng(n).integers(-999, 999, 512, np.int16)
        expected, found = ((p.call(name, copy := x.copy(), n).result, copy.tolist()) for p in programs)
        assert found == expected, n
