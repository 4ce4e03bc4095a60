"""Building, the cache and board files."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import target_sim as ts
from target_sim.toolchain import clang

VALUE = '#include "value.h"\nint value(void) { return VALUE; }\n'


def value(source, **options):
    return ts.build(source, board="host", **options).call("value").result


def test_the_cache_follows_headers_and_options(write):
    source, folder = write("value.c", VALUE), write("include/value.h", "#define VALUE (1 + EXTRA)").parent
    assert value(source, include_dirs=[folder], defines={"EXTRA": 0}) == 1
    assert value(source, include_dirs=[folder], defines={"EXTRA": 5}) == 6
    write("include/value.h", "#define VALUE (2 + EXTRA)")
    assert value(source, include_dirs=[folder], defines={"EXTRA": 5}) == 7
    write("value.h", "#define VALUE 9")  # a new file that hides the other
    assert value(source, include_dirs=[folder], defines={"EXTRA": 5}) == 9


def test_a_cached_build_runs_no_compiler(write, monkeypatch):
    source = write("value.c", "int value(void) { return 3; }")
    assert value(source) == 3
    monkeypatch.delattr(clang, "_run")
    assert value(source) == 3


def test_parallel_builds_share_a_cache_and_damage_is_rebuilt(write, tmp_path, monkeypatch):
    monkeypatch.setenv("TARGET_SIM_CACHE", str(tmp_path / "cache"))
    source = write("value.c", "int value(void) { return 4; }")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(value, [source] * 4)) == [4] * 4
    for entry in (tmp_path / "cache").iterdir():
        if not entry.suffix and entry.is_file():
            entry.write_bytes(entry.read_bytes()[:-9])
    assert value(source) == 4


def test_a_build_killed_before_it_stores_leaves_the_cache_sound(write, tmp_path, monkeypatch):
    monkeypatch.setenv("TARGET_SIM_CACHE", str(tmp_path / "cache"))
    source = write("value.c", "int value(void) { return 5; }")
    script = "import os, sys, pathlib, target_sim as ts\n"
    script += "pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)\nts.build(sys.argv[1], 'host')"
    assert (
        subprocess.run([sys.executable, "-c", script, source], cwd=Path(ts.__file__).parents[1]).returncode
        == -9
    )
    assert value(source) == 5


def test_this_machines_headers_stay_out(write, monkeypatch):
    monkeypatch.setenv("CPATH", str(write("system/stdint.h", "#error the host's").parent))
    assert value(write("value.c", "#include <stdint.h>\nint16_t value(void) { return 6; }")) == 6


@pytest.mark.parametrize("board", ["host", "xu4-a7", "c6201"])
def test_files_as_people_save_them(write, board):
    write("dossier privé/value.h", b"\xef\xbb\xbf#define VALUE other()\r\nint other(void);\r\n")
    first = write(
        "dossier privé/VALUE.C",
        b"\xef\xbb\xbf/* \xd6\xd0\xce\xc4 */\r\n" + VALUE.replace("\n", "\r\n").encode(),
    )
    second = write("other file.c", "int other(void) {\treturn 8; } // 注释")
    assert ts.build([first, second], board=board).call("value").result == 8


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.c", "int f(void)\n{ return x; }", r"a.c:2: use of undeclared identifier 'x'"),
        ("a.c", "int g(void);\nint f(void) { return g(); }", r"a.c:2: undefined symbol: g"),
        ("a.s", "f:\n  nop\n  frob r0\n", r"a.s:3: invalid instruction"),
        ("a.s", "f:\n#ifdef FAST\n  nop\n#endif\n", r"a.s:2: a .s file does not go through the C prep"),
        ("a.S", "/*\n*/\nf: add r0, r0, #UNDEFINED\n", r"a.S:3: "),
        ("a.c", "volatile int g; __attribute__((constructor)) void c(void) { g = 1; }", "would never run"),
        ("a.cpp", "int f() { return 1; }", r"a.cpp: C\+\+ is not supported"),
        ("a.sa", "", "xu4-a15 cannot build this file"),
        ("a.elf", b"\x7fELF\x01\x01\x01" + bytes(20), "damaged or cut short"),
    ],
)
def test_build_errors_name_the_place(write, name, text, message):
    with pytest.raises(ts.BuildError, match=message):
        ts.build(write(name, text), board="xu4-a15")


def test_misspelt_names_get_the_nearest(write, tmp_path):
    source = write("kernel.c", "void f(void) {}")
    with pytest.raises(ts.Error, match=r"Did you mean 'kernel.c'"):
        ts.build(tmp_path / "kernal.c")
    with pytest.raises(ts.Error, match="Did you mean 'xu4-a15'"):
        ts.build(source, board="xu4a15")
    with pytest.raises(ts.Error, match="Did you mean 'fast_math'"):
        ts.build(source, fastmath=True)
    with pytest.raises(ts.Error, match="option opt"):
        ts.build(source, opt=4)


def test_host_points_out_long_and_refuses_neon(write):
    source = write("a.c", "/* long */ long long f(void) {\n  unsigned long x = 1;\n  return x << 31 << 1; }")
    assert [note.line for note in ts.build(source, board="host").call("f").notes] == [2]
    with pytest.raises(ts.BuildError, match=r"b.c:2: NEON intrinsics cannot run on host"):
        ts.build(write("b.c", "\n#include <arm_neon.h>\n"), board="host")


def test_floats_are_fused_only_when_asked(write):
    source = write("a.c", "float f(float a, float b, float c) { return a * b + c; }")
    a = 1 + 2.0**-12
    assert ts.build(source).call("f", a, a, -1.0).result == np.float32(a) * np.float32(a) - np.float32(1)
    assert ts.build(source, fast_math=True).call("f", a, a, -1.0).result == a * a - 1


def test_assembly_takes_words_and_names(write):
    text = (
        b"\xef\xbb\xbf.syntax unified\r\n.thumb\r\nlocal:\r\n  LDR r0, [r0]\r\n  adds r0, r1\r\n  bx lr\r\n"
    )
    program = ts.build(write("a.s", text), board="xu4-a7")
    run = program.call("local", np.array([5], np.int32), 0xFFFF_FFF0, names=["x", "n"])
    assert run.result == -11
    assert run.memory.buffer("x").read_bytes == 4
    assert {line.line for line in run.lines} == {4, 5, 6}
    with pytest.raises(ts.ArgumentError, match=r"np.float32"):
        program.call("local", 1.5)


@pytest.mark.parametrize("link_flags", [["--entry=0"], ["-shared"]], ids=["executable", "shared library"])
def test_a_prebuilt_elf(write, link_flags):
    source = write("a.c", "int table[] = {4, 5}, *last = table + 1;\nint f(short k) { return *last * k; }")
    flags = ["--target=armv7a-linux-gnueabihf", "-O2", "-gdwarf-4", "-fPIC", "-c"]
    program = ts.build(write("a.out", clang.link([clang.clang(source, flags).data], link_flags)))
    assert program.call("f", 3).result == 15
    with pytest.raises(ts.ArgumentError, match="range of short"):
        program.call("f", 70_000)
    with pytest.raises(ts.BuildError, match="is for 32-bit ARM"):
        ts.build(program.sources, board="c6201")


def test_a_board_file_extends_a_built_in_one(write):
    path = write("slow.toml", b'\xef\xbb\xbfextends = "XU4-A7"\r\n[branches]\r\nmispredict_cycles = 99\r\n')
    board, base = ts.load_board(path), ts.load_board("xu4-a7")
    assert (board.name, board.branches.mispredict_cycles, board.l2) == ("slow", 99, base.l2)
    assert board.branches.sources["mispredict_cycles"] == "slow.toml"
    assert "not validated" in board.accuracy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "xu4-a7"\n[l2]\nway = 4', r"(?s)b.toml:3: unknown key 'way'.*'ways'"),
        ('extends = "xu4-a7"\nclock_hz = "fast"', r"b.toml:2: clock_hz: expected"),
        ('extends = "b.toml"', "extends itself"),
        ('\nextends = "xu4-a8"', r"b.toml:2: 'xu4-a8' is neither"),
        ('extends = "xu4-a7"\nclock_hz = 1.2e9\nlayout.pointer_bytes = 8', "pointer_bytes = 4"),
        ("clock_hz = 5", "no known `core`"),
        ('extends = "xu4-a7"\n[l2\n', r"b.toml:2: not valid TOML"),
    ],
)
def test_bad_board_files(write, text, message):
    with pytest.raises(ts.InputError, match=message):
        ts.load_board(write("b.toml", text))


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("/* 1 */ mov r0, r0, LSL 4 @ lsl 4", 112),
        (".syntax divided\ncmp r0, #0\nsubnes r0, r0, #7\nmoveq r0, #5", 5),
        ("push {r0}\ncmp r0, #0\nldrneb r1, [sp]\nldmnefd sp!, {r2}\nadd r0, r1, r2", 14),
        (".func g\nadrl r1, word\nldr r0, [r1]\nbx lr\n.endfunc\nword: .word 9", 9),
        ("blx g\n.thumb\n.thumb_func\ng: cmp r0, #3\naddgt r0, r0, #1", 8),
        ('.file 1 "f.c"\n.loc 1 3 0 view -0\nadd r0, #1\n.loc 1 4 0 view .LVU1', 8),
        (
            '.file 1 "f.c"\n.loc 1 4 0 view .LVU1\nadd r0, #2\n.section .debug_info\n'
            ".section .debug_loc\n.uleb128 .LVU1\n.text",
            9,
        ),
    ],
)
def test_assembly_as_gnu_as_takes_it(write, body, result):
    source = write("a.s", f"f: mov r3, lr\n{body}\nbx r3\n")
    assert ts.build(source, board="xu4-a7").call("f", 7).result == result


@pytest.mark.parametrize("board", ["host", "xu4-a7", "c6201"])
def test_old_and_unusual_c(write, board):
    text = "_Thread_local int index = 4;\ndouble f(x) float x; { return x + index++; }"
    assert ts.build(write("a.c", text), board=board).call("f", 0.5).result == 4.5


def test_a_string_at_the_end_of_its_array_is_no_stray_read(write):
    source = write("a.c", "#include <string.h>\nint f(const char *s) { return strlen(s); }")
    run = ts.build(source, board="xu4-a7").call("f", "hello")
    assert (run.result, run.notes) == (5, [])


def test_a_run_keeps_the_source_that_was_built(write):
    source = write("a.c", "int g;\nint f(void) { return g + 1; }")
    program = ts.build(source, board="c6201")
    run = program.call("f")
    write("a.c", "int g;\nint f(void) { return g + 2; }")
    assert "g + 1" in run.lines[0].source
    with pytest.raises(ts.BuildError, match="has changed since"):
        program.call("f", place={"g": "sdram"})


def test_keywords_of_the_wrong_kind():
    for sources, options in ((None, {}), ("builtin:fir.c", {"defines": ["TAPS"]})):
        with pytest.raises(ts.BuildError, match=r"not a (path|dict)"):
            ts.build(sources, **options)
    with pytest.raises(ts.ArgumentError, match="not a dict"):
        ts.build("builtin:fir.c", "host", np.int64(2), include_dirs=None).call("fir", place="sdram")


@pytest.mark.parametrize(("mode", "thumb"), [(".thumb", False), (".arm", True)])
def test_c_calls_a_bare_label_in_the_other_instruction_set(write, mode, thumb):
    text = f"{mode}\n.global g, table\ng: adds r0, #1\nbx lr\n.align 2\ntable: .word 30\n"
    caller = write("a.c", "int g(int); extern int table[]; int f(int x) { return g(x) + table[0]; }")
    run = ts.build([caller, write("privé/b.S", text)], thumb=thumb).call("f", 1)
    assert run.result == 32
    assert "g: adds r0, #1" in {line.source for line in run.lines}


def test_statics_of_one_name_in_two_files(write):
    text = "static int n; static __attribute__((noinline)) int h(void) { return n++; }\n"
    first = write("a.c", text + "int g(void); int f(void) { return h() + g(); }")
    program = ts.build([first, write("b.c", text + "int g(void) { return h(); }")])
    assert {Path(f.file).name for f in program.call("f").functions if f.name == "h"} == {"a.c", "b.c"}
    with pytest.raises(ts.ArgumentError, match="several files"):
        program.boot().read("n")


@pytest.mark.parametrize("board", ["host", "xu4-a15", "c6201"])
def test_a_denormal_is_not_zero_in_a_loop_that_only_compares(write, board):
    source = "int k(const float *x, int n) { int c = 0; while (n--) c += *x++ > 0; return c; }"
    assert ts.build(write("k.c", source), board).call("k", np.full(64, 1e-40, np.float32), 64).result == 64
