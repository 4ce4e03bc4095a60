"""`profile` and `boards`."""

import json

import numpy as np
import pytest

SOURCE = """#include <stdint.h>
typedef struct { const int16_t *taps; int n; } Filter;
static int offset;
void init(int16_t *y, int by) { offset = by; y[0] = 100; }
int scale(const Filter *f, int16_t *y) {
    for (int i = 0; i < f->n; i++) y[i] += f->taps[i] * GAIN + offset;
    return y[0];
}
int crash(const int *p) { return *p; }
"""


@pytest.fixture
def profile(cli, write):
    source = write("k.c", SOURCE)
    return lambda *args: cli("profile", source, "-DGAIN=2", *args)


def test_files_structs_setup_and_saving(profile, write, tmp_path):
    taps = write("taps.csv", "tap\n1\n2\n3\n")
    args = ["--arg", "y=zeros:int16:3", "--arg", f"f.taps={taps}", "--arg", "f.n=3", "--setup", "init by=10"]
    status, out, _ = profile("--function", "scale", *args, "--save", f"y={tmp_path}/y.npy", "--json")
    report = json.loads(out)
    assert (status, report["schema"], report["result"], report["start"]) == (0, 1, 112, "kept")
    assert np.load(tmp_path / "y.npy").tolist() == [112, 14, 16]


def test_the_text_report_leads_with_the_answer(cli):
    args = ["x=random:int16:287", "h=random:int16:32", "y=zeros:int16:256", "n=256"]
    command = ["profile", "builtin:fir.c", "-f", "fir", "-b", "c6201", "--place", "x=sdram"]
    status, out, _ = cli(*command, *(f"--arg={arg}" for arg in args))
    lines = out.splitlines()
    assert (status, lines[0]) == (0, "fir on c6201")
    assert "cycles at 200 MHz" in lines[1]
    assert "x in sdram" in out
    assert "--place x=idram" in out
    order = [lines.index(title) for title in ("Functions", "Loops", "Lines", "Memory")]
    assert order == sorted(order)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-f", "crash", "--arg", "p=null", "--board", "host"], "k.c:9: the kernel crashed"),
        (["-f", "crash", "--arg", "p=null"], "k.c:9: 4-byte read of unmapped memory"),
        (["-f", "crash", "--arg", "p=zeros:int16:4"], "k.c:9: p holds int16"),
        (["-f", "crash", "--arg", "p"], "not NAME=VALUE"),
        (["-f", "init", "--arg", "by=1", "--arg", "yy=zeros:int16:1"], "no parameter 'yy'"),
        (["-f", "crash", "--arg", "p=null", "--save", "q=q.npy"], "no array 'q' to save"),
        (["-f", "crash", "--clock", "1400"], "has no unit"),
    ],
)
def test_bad_input_exits_with_2(profile, args, message):
    status, out, err = profile(*args, "--json")
    assert (status, out) == (2, "")
    assert message in err


def test_boards_lists_memories_and_sources(cli):
    boards = {board["name"]: board for board in json.loads(cli("boards", "--json")[1])["boards"]}
    assert set(boards) == {"host", "xu4-a15", "xu4-a7", "c6201", "c6211"}
    assert boards["c6201"]["regions"]["idram"]["address"] == 0x8000_0000
    assert "SPRU642" in cli("boards")[1]
    assert "branches.mispredict_cycles" in cli("boards", "xu4-a7")[1]


@pytest.mark.parametrize(("name", "message"), [("k.c", "would destroy"), ("no/a.html", "does not exist")])
def test_a_slip_in_an_output_name_is_found_first(profile, tmp_path, name, message):
    status, _, errors = profile("-f", "missing", "--html", tmp_path / name)
    assert status == 2
    assert message in errors
    assert (tmp_path / "k.c").read_text() == SOURCE


def test_output_follows_a_link_and_keeps_permissions(cli, write, tmp_path):
    page, link = write("page.html", "old"), tmp_path / "link.html"
    page.chmod(0o600)
    link.symlink_to(page)
    assert cli("boards", "--html", link)[0] == 0
    assert link.is_symlink()
    assert "c6201" in page.read_text()
    assert page.stat().st_mode & 0o777 == 0o600


def test_a_report_does_not_replace_an_input_or_another_report(cli, write, tmp_path):
    source, taps = write("a.c", "int f(int *x, _Bool b) { return *x; }"), write("taps.csv", "1,2")
    call = ["profile", source, "-f", "f", "-b", "host", "--arg", f"x={taps}", "--arg", "b=true"]
    assert cli(*call)[0] == 0
    assert "would destroy an input" in cli(*call, "--html", taps)[2]
    assert "two outputs" in cli(*call, "--html", tmp_path / "o", "--callgrind", tmp_path / "o")[2]
    assert taps.read_text() == "1,2"


def test_an_array_of_a_set_up_call_can_be_placed(cli, write):
    source = write("a.c", "int *kept; void init(int *t) { kept = t; } int f(void) { return *kept; }")
    call = ["profile", source, "-f", "f", "-b", "c6201", "--setup", "init t=ones:int32:4", "--json"]
    assert "memory" in json.loads(cli(*call, "--place", "t=sdram")[1])["stalls"]
