import random
from itertools import islice

import pytest

from tools.fuzz_c62x_sources import build, mutations


@pytest.mark.parametrize("suffix", [".asm", ".cmd"])
def test_a_damaged_file_builds_or_is_refused(suffix, tmp_path):
    built = [build(text, suffix, tmp_path) for text in islice(mutations(random.Random(1), suffix), 200)]
    assert 0 < sum(built) < len(built)
