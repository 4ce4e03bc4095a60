import random
import re
from pathlib import Path

import capstone
import pytest

import target_sim as ts
from target_sim.c62x import isa
from target_sim.c62x.assembler.assemble import assemble_file
from target_sim.c62x.disassembler import format_instruction
from target_sim.c62x.instruction import decode, encode
from target_sim.options import BuildOptions
from tools.check_c62x_assembler import every_form, random_packets

CASES = Path(__file__).with_name("cases")
INSTRUCTIONS = list(every_form(random.Random(0)))


def cases(name):
    parts = re.split(r"^;;; (.*)\n", (CASES / name).read_text(), flags=re.M)
    return [pytest.param(text, id=title) for title, text in zip(parts[1::2], parts[2::2], strict=True)]


def words_of(data):
    return [int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4)]


def listing(image):
    """Without the NOPs that pad a packet."""
    for section in image.sections:
        words = words_of(section.data) if section.executable else []
        for index, word in enumerate(words):
            if word > 1 or not (index and words[index - 1] & 1):
                yield format_instruction(decode(word), section.address + 4 * index)


@pytest.mark.parametrize("text", cases("spellings.asm"))
def test_spellings(build, text):
    image = build(case_asm=text).image
    assert list(listing(image)) == [each.strip() for each in re.findall(r"=> ([^=\n]*)", text)]
    data = b"".join(section.data for section in image.sections if not section.executable)
    assert data.hex(" ") == " ".join(re.findall(r"; bytes: (.*)", text))


@pytest.mark.parametrize("text", cases("errors.asm"))
def test_errors(build, text):
    line, words = next(
        (n, each.split("; error: ")[1]) for n, each in enumerate(text.split("\n"), 1) if "; error: " in each
    )
    with pytest.raises(ts.BuildError) as caught:
        build(case_asm=text)
    assert words in str(caught.value)
    assert (Path(caught.value.file).name, caught.value.line) == ("case.asm", line)


def test_words_from_the_manual(write):
    """The listing of SPRU186N example 5-13, but for MV, which TI's assembler writes as an ADD."""
    text = " ADD .S1 0,A1,A2\n|| CMPLT A0,A1,A1\n NOP 5\n ADD .S1 0,A0,A2\n"
    (section,) = assemble_file(write("min.asm", text), BuildOptions()).sections
    assert words_of(section.data) == [0x010401A1, 0x00840AF8, 0x00008000, 0x010001A0]


def test_every_form_survives_encoding_and_its_own_text(write):
    assert {each.form for each in INSTRUCTIONS} == set(isa.FORMS)
    assert [decode(encode(each)) for each in INSTRUCTIONS] == INSTRUCTIONS
    sample = [each for each in INSTRUCTIONS[::5] if each.form.opcode != 0x10]
    text = "".join(f" {format_instruction(each)}\n" for each in sample)
    (section,) = assemble_file(write("forms.asm", text), BuildOptions()).sections
    assert [format_instruction(decode(word)) for word in words_of(section.data)] == text.strip().split("\n ")


def test_capstone_reads_every_form_as_we_do():
    engine = capstone.Cs(capstone.CS_ARCH_TMS320C64X, capstone.CS_MODE_BIG_ENDIAN)
    engine.detail = True
    agreed = set()
    for ours in INSTRUCTIONS:
        (found,) = engine.disasm(encode(ours).to_bytes(4, "big"), 0)
        text, theirs = plain(format_instruction(ours)), plain(found.mnemonic + found.op_str)
        if ours.form.mnemonic == "MVKH":
            text = re.sub(r"mvkh(.s.)-?\d+", rf"mvklh\g<1>{isa.sext(ours.operands[0], 16)}", text)
        if ours.form.size_bytes or (ours.form.mnemonic == "SHL" and ours.cross):
            # Here Capstone 5 gets the register file wrong, by the manual and by objdump.
            text, theirs = (re.sub(r"[ab](?=\d)|\.d\d", "", each) for each in (text, theirs))
        if text.replace("nop1", "nop") == theirs:
            agreed.add(ours.form)
        else:
            # It writes in upper case the pseudo-instructions that it prefers.
            assert re.search(r"\b(MV|SUB|ZERO|NEG|NOT|subab)\.", found.mnemonic), (text, theirs)
    # It takes these for SUBAB; SPRU189F gives them opfields 110111 and 111011.
    missed = {(form.mnemonic, form.opcode >> 7) for form in set(isa.FORMS) - agreed}
    assert missed <= {("SUBAH", 0b110111), ("SUBAW", 0b111011)}


def plain(text):
    return re.sub(r"-?0x\w+", lambda number: str(isa.sext(int(number[0], 16), 32)), text.lower()).replace(
        " ", ""
    )


def test_no_packet_crosses_a_fetch_packet_and_padding_adds_none(write):
    source = random_packets(INSTRUCTIONS, random.Random(1), 300)
    (section,) = assemble_file(write("packets.s", f"start:\n{source}\n"), BuildOptions()).sections
    words = words_of(section.data)
    assert not any(word & 1 for word in words[7::8])
    assert sum(not word & 1 for word in words) == len(re.findall(r"^   [^.]", source, re.M))
    assert words.count(0) > 20


def test_lines_map_to_the_assembly_or_to_the_c_that_loc_names(build):
    image = build(
        own_asm="m .macro\n NOP\n .endm\nf: NOP\n\n m\n",
        gcc_s='\t.file 1 "dir/k.c"\n\t.global g\ng:\n\t.loc 1 7 3 is_stmt 0\n\tnop\n\t.loc 1 9\n\tnop\n',
    ).image
    found = [image.lines.locate(image.find(name).address + offset) for name in "fg" for offset in (0, 4)]
    assert [(Path(each.file).name, each.line) for each in found] == [
        ("own.asm", 4),
        ("own.asm", 6),
        ("k.c", 7),
        ("k.c", 9),
    ]


def test_includes_and_defines_take_part_in_the_cache(build, write, tmp_path):
    source = ' .include "inc\\SIZES.inc"\nf: MVK N * K, A4\n'
    for n, k in ((3, 2), (5, 2), (5, 4)):
        write("headers/inc/sizes.inc", f"N .set {n}\n")
        options = {"defines": {"K": k}, "include_dirs": [tmp_path / "headers"]}
        assert list(listing(build(options=options, f_asm=source).image)) == [f"MVK .S1 {n * k}, A4"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode() + b"\x1a",
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("sum", "和").encode("gbk"),
        lambda text: text.replace("  ", "\xa0\t").rstrip().encode(),
    ],
)
def test_files_as_editors_save_them(build, save):
    text = "f:  ADD .L1 A4, A5, A4 ; sum\n||  B B3\n  NOP 5\n"
    assert build(saved_asm=save(text)).image.sections == build(clean_asm=text).image.sections


def test_the_listing_has_addresses_words_labels_and_lines(write, cli):
    """The words are those of GNU as."""
    path = write("f.asm", "f: ADD .L1 A4, A5, A4\n|| B .S2 B3\nrest: NOP N\n")
    assert [" ".join(row.split()) for row in cli("disassemble", path, "-DN=5")[1].splitlines()] == [
        "; section .text, 32 bytes",
        "f:",
        "00000020 02148079 ADD .L1 A4, A5, A4 ; f.asm:1",
        "00000024 000c0362 || B .S2 B3 ; f.asm:2",
        "rest:",
        "00000028 00008000 NOP 5 ; f.asm:3",
    ]


def test_doubtful_lines_get_a_note(build):
    image = build(f_asm="f: MVK 0xFFFF, A1\n ADD .L1 A1, B1, A2\n .data\n .byte 300\n .half 0.5\n").image
    assert [(note.line, note.text.split()[0]) for note in image.notes] == [
        (1, "MVK"),
        (2, "an"),
        (4, "300"),
        (5, ".half"),
    ]
