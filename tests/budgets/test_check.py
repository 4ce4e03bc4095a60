"""Budget files, baselines and assertions."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import target_sim as ts

pytest_plugins = ["pytester"]

EXAMPLES = Path(__file__).parents[2] / "examples/budgets"
KERNEL = """[[kernel]]
name = "wait"
sources = ["wait.asm"]
function = "wait"
board = "c6201"
args = { n = 99 }
"""


@pytest.fixture
def budgets(write, wait):
    return lambda text: write("budgets.toml", KERNEL + text)


@pytest.mark.parametrize(
    ("budget", "status", "headroom"),
    [
        ('time = "3.5 us"', 0, 0.0),
        ('time = "7 us"', 0, 0.5),
        ("cycles = 699", 1, -1 / 699),
        ('frame_rate = "300000 fps"', 1, 1 / 1.05 - 1),
        ('memory = { ipram = "16 B" }', 1, None),
        ('stack = "1 KiB", memory = { sdram = "0 B" }', 0, 1.0),
    ],
)
def test_the_exit_status_and_headroom(cli, budgets, budget, status, headroom):
    code, out, _ = cli("check", budgets(f"budget = {{ {budget} }}"), "--json")
    report = json.loads(out)
    assert (code, report["passed"], report["schema"]) == (status, not status, 1)
    assert headroom is None or report["kernels"][0]["budgets"][0]["headroom"] == pytest.approx(headroom)


def test_the_worst_input_the_clock_and_pipelines(budgets):
    text = 'inputs = [{ n = 9 }, { n = 199 }, {}]\nclock = "100 MHz"\n'
    text += (
        '[[pipeline]]\nname = "frame"\nkernels = ["wait", "wait"]\nbudget = { time = "27 us", cycles = 2800 }'
    )
    result = ts.check(budgets(text))
    assert result.kernels[0].figures["cycles"] == 1400
    assert [(o.measured, o.status) for o in result.pipelines[0].outcomes] == [(28e-6, "fail"), (2800, "pass")]
    assert "input 2 is the slowest" in str(result)


def test_a_pass_within_the_models_error_is_marked(write, wait):
    write("rough.toml", 'extends = "c6201"\nerror_fraction = 0.1')
    text = KERNEL.replace('"c6201"', '"rough.toml"') + 'budget = { cycles = 750, time = "4 us" }'
    result = ts.check(write("budgets.toml", text))
    assert {o.budget: o.status for o in result.kernels[0].outcomes} == {"time": "pass", "cycles": "marginal"}
    assert result.passed
    assert "within the model's error" in str(result)


def test_setup_energy_and_accuracy(write):
    write(
        "k.c",
        """#include <stdint.h>
static int rounds;
void init(int n) { rounds = n; }
int work(void) { int s = 0; for (volatile int i = 0; i < rounds; i++) s++; return s; }
void half_float(const float *x, float *y, int n) { while (n--) y[n] = x[n] / 2; }
void half(const int8_t *x, int8_t *y, int n) { while (n--) y[n] = x[n] >> 1; }
""",
    )
    common = '[[kernel]]\nsources = "k.c"\nboard = "xu4-a7"\n'
    text = (
        common
        + 'function = "work"\nsetup = { function = "init", args = { n = 500 } }\nbudget.energy = "1 nJ"\n'
    )
    text += common + 'function = "half"\nreference = "half_float"\nformats = { x = "Q1.7", y = "Q1.7" }\n'
    text += 'args = { x = "random:float32:999", y = "zeros:float32:999", n = 999 }\nbudget.sqnr_db = 60'
    work, half = ts.check(write("budgets.toml", text)).kernels
    assert (work.run.result, work.passed, half.passed) == (500, False, False)
    # Signal 1/12; truncation and input noise 7/48 of a squared step.
    assert half.figures["sqnr_db"] == pytest.approx(39.7, abs=1)


def test_a_regression_names_the_line_that_grew(cli, budgets, wait, tmp_path):
    path, baseline = budgets(""), tmp_path / "baseline.json"
    assert cli("check", path, "--save-baseline", baseline)[0] == 0
    assert cli("check", path, "--baseline", baseline)[0] == 0
    wait.write_text(wait.read_text().replace("   [A1] B", "        MV    A1, A2\n   [A1] B"))
    status, out, _ = cli("check", path, "--baseline", baseline, "--json")
    assert status == 1
    assert [(c["line"], c["change"]) for c in json.loads(out)["kernels"][0]["lines_that_grew"]] == [(5, 99)]
    saved = baseline.read_text()
    assert cli("check", path, "--baseline", baseline, "--save-baseline", baseline)[0] == 1
    assert baseline.read_text() == saved
    assert cli("check", path, "--baseline", baseline, "--tolerance", "15%")[0] == 0
    baseline.write_text('{"schema": 7}')
    assert "schema 7" in cli("check", path, "--baseline", baseline)[2]


def test_junit_and_markdown_keep_names_as_text(cli, write, wait, tmp_path):
    name = "<b>a|b</b> & *c*"
    text = (
        KERNEL.replace('name = "wait"', f'name = "{name}\\u0001"')
        + 'budget = { cycles = 1, stack = "1 KiB" }'
    )
    cli("check", write("b.toml", text), "--junit", tmp_path / "j.xml", "--markdown", tmp_path / "r.md")
    suite = ElementTree.parse(tmp_path / "j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find("testcase").get("classname") == name
    assert "wait.asm:6" in suite.find("testcase/failure").text
    assert r"&lt;b&gt;a\|b&lt;/b&gt; &amp; \*c\*" in (tmp_path / "r.md").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('budget = { tiem = "1 us" }', "budgets.toml:7: unknown key 'tiem'\n  Did you mean 'time'?"),
        ('budgets = { time = "1 us" }', "budgets.toml:7: unknown key 'budgets'\n  Did you mean 'budget'?"),
        ("budget = { time = 50 }", "budgets.toml:7: budget time: 50 has no unit"),
        ("[kernel.budget]\ncycles = 5\ntime = '__import__(\"os\")'", "budgets.toml:9: budget time"),
        ('budget = { energy = "1 mJ" }', "c6201 has no power model"),
        ('budget = { memory = { idrm = "1 KiB" } }', "Did you mean 'idram'?"),
        ("budget = { sqnr_db = 40 }", "needs a float kernel"),
        (KERNEL, "budgets.toml:8: there is already a kernel"),
        (KERNEL.replace('"wait', '"wiat'), "Did you mean 'wait.asm'?"),
        ('inputs = [{ n = "data.npy" }]', "budgets.toml:7: "),
        ("inputs = [{ m = 1 }]", "replaces 'm'"),
        (
            '[[pipeline]]\nname = "p"\nkernels = ["wiat"]\nbudget = { cycles = 1 }',
            "toml:9: there is no kernel",
        ),
    ],
)
def test_bad_files_give_the_place_and_the_nearest_choice(cli, budgets, text, message):
    status, out, err = cli("check", budgets(text))
    assert (status, out) == (2, "")
    assert message in err


def test_the_example_fails_for_its_stated_cause_and_the_fix_passes(cli):
    status, out, _ = cli("check", EXAMPLES / "slow.toml")
    assert status == 1
    assert "edges.c:7: memory stalls" in out
    assert "--place image=idram" in out
    assert cli("check", EXAMPLES / "fixed.toml")[0] == 0


def test_the_pytest_fixture(pytester, wait, monkeypatch):
    pytester.makepyfile(
        f"""
        import pytest, target_sim as ts

        @pytest.mark.parametrize("limit", ["4 us", "3 us"])
        def test_wait(budget, limit):
            budget(ts.build({str(wait)!r}, board="c6201").call("wait", 99), time=limit)
        """
    )
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES.parents[1]))
    result = pytester.runpytest_subprocess("-p", "target_sim.pytest_plugin")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        ["*time is 3.5 us against a budget of 3 us*", "*wait.asm:6 *", "*headroom 12.5%*"]
    )


def test_an_assertion_with_a_misspelt_or_no_limit_cannot_pass(wait):
    run = ts.build(wait, board="c6201").call("wait", 1)
    for limits in ({"cycle": 100}, {}, {"time": 1.0}, {"sqnr_db": 3}):
        with pytest.raises(ts.Error):
            ts.assert_budget(run, **limits)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('args = { x = [1] }\nbudget = { time = "50 Ms" }', "b.toml:6: budget time: 'Ms' has the wrong case"),
        ("args = { x = [1] }\nbudget = { frame_rate = -1 }", "b.toml:6: .*frame_rate"),
        ('args = { x = [1] }\noutputs = ["x"]', "b.toml:6: accuracy needs a float kernel"),
        ('args = { x = [1] }\nplace = { xx = "sdram" }', "b.toml:6: there is no array 'xx'"),
        ('args = { x = [1] }\nplace = { x = "sdrm" }', "b.toml:6: c6201 has no region"),
        ("args = { x = 1 }\nmax_cycles = 1e9", "b.toml:5: x is 1"),
        ("args = { x = [1, [2]] }", "b.toml:5: x is not a list of numbers"),
        ("args = { x = [1.5] }", r"b.toml:5: element \[0\] of x is 1.5"),
    ],
)
def test_a_slip_is_reported_at_its_line_of_the_budget_file(write, text, message):
    write("f.c", "int f(int *x) { return *x; }")
    head = '[[kernel]]\nsources = "f.c"\nfunction = "f"\nboard = "c6201"\n'
    with pytest.raises(ts.InputError, match=message):
        ts.check(write("b.toml", head + text))
