import numpy as np
import pytest

import target_sim as ts
from target_sim.c62x.backend.pipeline import transform
from target_sim.c62x.backend.pipeline.rehearsal import Rehearsal
from target_sim.c62x.compiler.driver import compile_c
from target_sim.options import BuildOptions


def source(folder, body):
    path = folder / "loop.c"
    path.write_text(f"""
        int f(const short *restrict x, short *restrict y, int n)
        {{
            int k = 0;
            _nassert((__UINTPTR_TYPE__)x % 4 == 0 && (__UINTPTR_TYPE__)y % 4 == 0 && n >= 64 && n % 8 == 0);
            for (int i = 0; i < n; i++) {{ {body} }}
            return k;
        }}""")
    return path


@pytest.mark.parametrize(
    ("body", "most_cycles"),
    [
        ("if (x[i] > x[k]) k = i;", 1),  # Loading x[k] anew would take 7.
        ("k += x[i] > y[i] ? x[i] - y[i] : y[i] - x[i];", 1.25),
        ("if (x[i] && x[i + 1] && x[i + 2] && !y[i + 64]) y[i] = k++; else y[i] = 0;", 7),
    ],
)
def test_awkward_spellings_make_tight_loops(tmp_path, body, most_cycles):
    host, program = (ts.build(source(tmp_path, body), board=board) for board in ("host", "c6201"))
    x, y = np.random.default_rng(1).integers(-2, 3, (2, 128), np.int16)
    expected, found = ((p.call("f", x, out := y.copy(), 64).result, out.tolist()) for p in (host, program))
    assert found == expected
    (loop,) = program.image.loops
    assert loop.interval_cycles / loop.unroll <= most_cycles


def test_a_rehearsal_saves_a_search_and_gives_the_same_code(tmp_path, monkeypatch):
    path, searches, search = source(tmp_path, "y[i] += x[i] * 77 >> 8;"), [], transform.search
    monkeypatch.setattr(transform, "search", lambda *given: searches.append(given) or search(*given))
    reused = compile_c(path, BuildOptions(), {})
    count = len(searches)
    monkeypatch.setattr(Rehearsal, "outcome_for", lambda *_: None)
    assert compile_c(path, BuildOptions(), {}).text == reused.text
    assert len(searches) == 2 * count + 1
