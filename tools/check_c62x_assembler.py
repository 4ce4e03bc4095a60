"""Compares our C62x assembler and disassembler with GNU as and objdump.

    python -m tools.check_c62x_assembler [--seed N] [C_FILE]...

Needs tic6x-elf-as and -objdump on PATH, and tic6x-elf-gcc for C files, whose assembly is
compared too.
"""

import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import click
import numpy as np
from elftools.elf.elffile import ELFFile

from target_sim.c62x import isa
from target_sim.c62x.assembler.assemble import assemble_file
from target_sim.c62x.disassembler import disassemble, format_instruction
from target_sim.c62x.instruction import MAX_NOP_CYCLES, Address, Instruction, controls, decode, encode
from target_sim.c62x.packets import find_conflict
from target_sim.errors import BuildError
from target_sim.options import BuildOptions

OTHER_SPELLINGS = """
mv .l1 a1, a2 | mv .l2x a1, b2 | mv .s1 a1, a2 | mv .s1x b1, a2 | mv .d2 b1, b2 | mv .l1 a1:a0, a3:a2
neg .l1 a1, a2 | neg .s2x a1, b2 | neg .l1 a1:a0, a3:a2 | not .l1 a1, a2 | not .s2x a1, b2
zero .l1 a5 | zero .l2 b5:b4 | zero .s2 b5 | zero .d1 a5 | nop
cmpgt .l1 a1, 5, a2 | cmpgt .l1x b1, a3, a2 | cmpgt .l1 a1:a0, a3, a2 | cmpgt .l1 a1:a0, -3, a2
cmplt .l1 a1, 5, a2 | cmplt .l1x b1, a3, a2 | cmplt .l1 a1:a0, a3, a2 | cmplt .l1 a1:a0, -3, a2
sub .l1 a1, 16, a2 | sub .l1 a1:a0, -15, a3:a2 | sub .s2x a1, 7, b2
mvkl .s1 0x1234abcd, a1 | mvkh .s1 0x1234abcd, a1 | mvklh .s2 0x1234abcd, b1
ret .s2 b3 | call .s2x a3 | callret .s2 b4 | ret .s2 irp
ldw .d1t1 *a4, a5 | ldh .d1t2 *a4++, b5 | ldb .d2t1 *--b4, a5 | stw .d2t1 a5, *+b15(400) | sth .d1t1 a5, *-a4(62)
ldw .d2t2 *+b14(124), b1 | ldw .d2t2 *+b14(128), b1 | stb .d1t2 b1, *a4--(3)
"""


def every_form(generator: random.Random) -> Iterator[Instruction]:
    """Each form on each side, with and without the cross path, at the limits of its constants."""
    for form, side, cross, turn in product(isa.FORMS, (0, 1), (False, True), range(24)):
        if (cross and not form.can_cross) or (form.side_b_only and not side) or (side and not form.unit):
            continue
        predicate = isa.PREDICATES[turn % 6] if form.unit else None
        operands = tuple(_operand(form, operand, side, cross, turn, generator) for operand in form.operands)
        yield Instruction(form, operands, side, cross, predicate, predicate is not None and turn % 12 >= 6)


def _operand(
    form: isa.Form, operand: isa.Operand, side: int, cross: bool, turn: int, generator: random.Random
) -> int | Address:
    file = 16 * (generator.randrange(2) if form.size_bytes else side ^ (cross and operand.cross))
    match operand.type:
        case "register" | "long":
            return file + generator.randrange(0, 16, 2 if operand.type == "long" else 1)
        case "control":
            return list(controls(form).values())[turn % len(controls(form))]
        case "far":
            return Address(30 + turn % 2, (32, 32767, generator.randrange(32, 32768))[turn % 3])
        case "address":
            indexed, subtract, mode = turn % 2, turn // 2 % 2, turn // 4 % 3
            base, index = (16 * side + generator.randrange(16) for _ in range(2))
            offset = index if indexed else generator.randrange(32)
            return Address(base, offset, bool(indexed), bool(subtract), mode > 0, mode > 1)
    least, greatest = (0, MAX_NOP_CYCLES - 1) if form.kind == "nop" else operand.limits
    return (least, greatest, generator.randint(least, greatest))[turn % 3]


def text_of(instruction: Instruction) -> str:
    """Branches are written relative to the label `start`, so that they need no linker."""
    return re.sub(r"(\bB \.S[12]) 0x\w+", r"\1 start", format_instruction(instruction))


def random_packets(instructions: list[Instruction], generator: random.Random, count: int) -> str:
    lines = []
    for _ in range(count):
        packet: list[Instruction] = []
        for candidate in generator.sample(instructions, generator.choice((1, 2, 4, 10, 80))):
            if candidate.form.unit and not find_conflict([*packet, candidate]):
                packet.append(candidate)
        lines += [f"{'||' if index else '  '} {text_of(each)}" for index, each in enumerate(packet)]
        if generator.random() < 0.05:
            lines.append(f"  .align {generator.randint(2, 5)}")
    return "\n".join(lines)


def normal_text(text: str) -> str:
    """Without what the two disassemblers spell differently: case, blanks, and units of offsets."""
    text = re.sub(r" <.*>|\|\|", "", text.lower()).strip()
    if memory := re.search(r"(?:ld|st)([bhw]).*\((\d+)\)", text):
        text = text.replace(f"({memory[2]})", f"[{int(memory[2]) >> 'bhw'.index(memory[1])}]")
    if branch := re.fullmatch(r"(.*\bb \.s[12]) 0x([0-9a-f]+)", text):
        text = f"{branch[1]} {int(branch[2], 16) % (1 << 32)}"
    text = re.sub(r"(mvkh \.s[12]) (\w+)", lambda match: f"{match[1]} {int(match[2], 0)}", text)
    return text.replace(" ", "")


def compare_assembly(source: Path) -> tuple[int, list[str]]:
    """The words compared, and the differences. Fields that a linker fills in are left out."""
    target = source.with_suffix(".o")
    subprocess.run(["tic6x-elf-as", "-march=c62x", source, "-o", target], check=True, capture_output=True)
    with target.open("rb") as file:
        sections = {section.name: section.data() for section in ELFFile(file).iter_sections()}
    words, differences = 0, []
    for section in assemble_file(source, BuildOptions()).sections:
        if not section.data:
            continue
        theirs = bytearray(sections[section.name])
        ours = bytearray(section.data.ljust(len(theirs), b"\0"))
        for fixup in section.fixups:
            kept = {"data": 0, "branch": 0xF000007F, "page": 0xFF8000FF}.get(fixup.kind, 0xFF80007F)
            for index, byte in enumerate(kept.to_bytes(4, "little")[: 4 if kept else fixup.size_bytes]):
                theirs[fixup.offset + index] &= byte
        words += len(theirs) // 4
        for offset in range(0, max(len(ours), len(theirs)), 4):
            if ours[offset : offset + 4] != theirs[offset : offset + 4]:
                pair = (
                    disassemble(int.from_bytes(each[offset : offset + 4], "little"))
                    for each in (ours, theirs)
                )
                differences.append(f"{source.name} {section.name}+{offset}: " + " against ".join(pair))
    return words, differences


def compare_disassembly(words: list[int], folder: Path) -> list[str]:
    words = words + [0] * (-len(words) % 8)  # objdump reads whole fetch packets
    path = folder / "words.bin"
    np.array(words, "<u4").tofile(path)
    command = ["tic6x-elf-objdump", "-z", "-D", "-EL", "-b", "binary", "-m", "tic6x", str(path)]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    theirs = re.findall(r"^ *[0-9a-f]+:\t[0-9a-f]{8} \t(.*)", listing, re.M)
    pairs = zip((disassemble(word, 4 * index) for index, word in enumerate(words)), theirs, strict=True)
    return [f"{ours} against {other}" for ours, other in pairs if normal_text(ours) != normal_text(other)]


def _compare_compiled(c_files: tuple[Path, ...], folder: Path) -> list[str]:
    files = words = 0
    differences: list[str] = []
    for path in c_files:
        source = folder / f"{path.stem}.s"
        command = ["tic6x-elf-gcc", "-O2", "-g", "-w", "-S", "-ffreestanding", str(path), "-o", str(source)]
        try:
            subprocess.run(command, check=True, capture_output=True)
            count, found = compare_assembly(source)
        except subprocess.CalledProcessError:
            continue
        except BuildError as error:
            count, found = 0, [str(error)]
        files, words, differences = files + 1, words + count, differences + found
    click.echo(
        f"GCC's output: {files} of {len(c_files)} files built by GNU, {words:,} words, {len(differences)} differences"
    )
    return differences


@click.command(help=__doc__)
@click.option("--seed", default=0)
@click.argument("c_files", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(seed: int, c_files: tuple[Path, ...]) -> None:
    generator = random.Random(seed)
    instructions = list(every_form(generator))
    programs = {
        f"{len(isa.FORMS)} forms": "\n".join(f"  {text_of(each)}" for each in instructions),
        "other spellings": "\n".join(f"  {line}" for line in re.split(r"[|\n]", OTHER_SPELLINGS)),
        "packets and padding": random_packets(instructions, generator, 5000),
    }
    differences = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, text in programs.items():
            source = folder / "program.s"
            source.write_text(f"start:\n{text}\n")
            count, found = compare_assembly(source)
            click.echo(f"as, {title}: {count:,} words, {len(found)} differences")
            differences += found
        words = [
            *map(encode, instructions),
            *filter(decode, (generator.getrandbits(32) for _ in range(400_000))),
        ]
        found = compare_disassembly(words, folder)
        click.echo(f"objdump: {len(words):,} words, {len(found)} differences")
        differences += found + (_compare_compiled(c_files, folder) if c_files else [])
    click.echo("\n".join(differences[:40]), nl=bool(differences))
    raise SystemExit(bool(differences))


if __name__ == "__main__":
    main()
