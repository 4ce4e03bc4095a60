import pytest

# Cycle counts follow from the manual: a packet takes one cycle, and a return with its delay slots takes six.
WAIT = """
        .global wait
wait:   MV    A4, A1
loop:   SUB   A1, 1, A1
   [A1] B     loop
        NOP   5
        B     B3
        NOP   5
"""


@pytest.fixture
def wait(write):
    """`wait(n)` takes 7 + 7 n cycles on the C6201, at 5 ns each."""
    return write("wait.asm", WAIT)
