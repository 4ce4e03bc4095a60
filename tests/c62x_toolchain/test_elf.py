"""Linked C6000 ELF files. LLD links them as ARM files, which then get the DSP's machine number."""

import pytest

import target_sim as ts
from target_sim.toolchain import clang

# The words are GNU as 2.40's for `LDW .D2T1 *+B14[0], A4`, `B .S2 B3` and `NOP 5`.
SOURCE = """
    .text
    .global f
f:  .word 0x023802e4, 0x000c0362, 0x00008000
    .data
    .global __c6xabi_DSBT_BASE
__c6xabi_DSBT_BASE: .word 42
"""
RESERVED = '.section {}, "aw", %nobits\n .space 0x100000\n'


@pytest.fixture
def load(write):
    def load(data_address, more=""):
        source = write("a.s", SOURCE + more)
        script = write(
            "a.ld", f"SECTIONS {{ .text 0 : {{ *(.text) }} .data {data_address} : {{ *(.data) }} }}"
        )
        data = clang.link(
            [clang.clang(source, ["--target=armv7a-none-eabi", "-c"]).data], ["-T", str(script)]
        )
        return ts.build(write("a.out", data[:18] + (140).to_bytes(2, "little") + data[20:]), "c6201")

    return load


def test_it_runs_at_its_own_addresses(load):
    run = load(0x8000_0100).call("f")
    assert (run.result, run.cycles) == (42, 7)


def test_the_heap_and_stack_of_gnu_lds_own_script_are_left_out(load):
    run = load(0x8000_0000, RESERVED.format(".heap") + RESERVED.format(".stack")).call("f")
    assert run.result == 42
    assert [note.text.endswith("it is left out") for note in run.notes] == [True, True]


def test_other_sections_must_fit(load):
    with pytest.raises(ts.BuildError, match="1,048,580 bytes needed, 65,536 available, 983,044 over"):
        load(0x8000_0000, RESERVED.format(".far"))
    with pytest.raises(ts.BuildError, match="0x70000000, where c6201 has no memory"):
        load(0x7000_0000)


def test_data_in_program_ram_is_named(load):
    with pytest.raises(ts.KernelError, match=r"of \.data\) lies in program RAM"):
        load(0x9000).call("f")
