"""A function's loops are transformed together, each using what the ones before it left."""

import numpy as np

import target_sim as ts

STAGE = """
    for (i = 0; i < n - {skip}; i++) total += *p++ * last;
    last = x[i] + (total & 7);
    p -= i - {skip} % 2;
    for (int row = 0; row < n / 4; row++) {{
        int sum = last;
        for (int j = 0; j < i / 2; j++) sum += x[row + j] * p[j];
        out[row] ^= sum;
    }}
"""


def test_loops_that_feed_one_another_agree_with_the_host(tmp_path):
    path = tmp_path / "stages.c"
    stages = "".join(STAGE.format(skip=skip) for skip in range(3))
    path.write_text(f"""
        int f(const short *x, int *restrict out, int n, int rounds)
        {{
            const short *p = x;
            int i, total = 0;
            short last = 1;
            while (rounds--) {{ {stages} }}
            return total + (p - x);
        }}
    """)
    programs = [ts.build(path, board=board) for board in ("host", "c6201")]
    x = np.random.default_rng(0).integers(-99, 99, 80, np.int16)
    for n in (*range(12), 37, 64):
        outs = [np.zeros(16, np.int32) for _ in programs]
        host, dsp = (each.call("f", x, out, n, 3).result for each, out in zip(programs, outs, strict=True))
        assert dsp == host and np.array_equal(*outs)
