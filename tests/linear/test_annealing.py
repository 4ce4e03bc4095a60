"""The pipeliner's compiled annealers against the same code run by Python."""

from target_sim.c62x.backend.pipeline import modulo, partition
from target_sim.c62x.compiler import compile_c
from target_sim.options import BuildOptions

SOURCE = """
    int40_t f(const short *x, const short *y, short *restrict out, int n, int k)
    {
        int40_t total = 0;
    #pragma UNROLL(2)
        for (int i = 0; i < n; i++) {
            int a = x[i] * y[i + 1] >> 3, b = y[i];
            if (a > k) a = b ^ k;
            out[i] = a + b;
            total += a;
        }
        return total;
    }
"""


def test_machine_code_finds_the_schedule_that_python_does(tmp_path, monkeypatch):
    path = tmp_path / "loop.c"
    path.write_text(SOURCE)
    compiled = compile_c(path, BuildOptions(), {})
    assert any(loop.interval_cycles for loop in compiled.loops.values())
    for module in (modulo, partition):
        monkeypatch.setattr(module, "run", lambda function, *arguments: function(*arguments))
    assert compile_c(path, BuildOptions(), {}).text == compiled.text
