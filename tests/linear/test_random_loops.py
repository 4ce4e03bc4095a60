import pytest

from tests.linear.random_loops import Procedure, check


@pytest.mark.parametrize("seed", range(80))
def test_agrees_with_running_the_statements_one_by_one(linear, seed):
    procedure = Procedure(seed)
    program = linear(procedure.text, opt={3: 0, 5: 1}.get(seed % 8, 2))
    check(program, procedure, seed, counts=[1, 2, 3, 4, 5, 7, 11])
