import pytest

import target_sim as ts
from tests.linear.random_loops import Procedure, check


@pytest.mark.parametrize("seed", range(80))
def test_agrees_with_running_the_statements_one_by_one(seed, write):
    procedure = Procedure(seed)
    opt = {3: 0, 5: 1}.get(seed % 8, 2)
    program = ts.build(write("random.sa", procedure.text), board="c6201", opt=opt)
    check(program, procedure, seed, counts=[1, 2, 3, 4, 5, 7, 11])
