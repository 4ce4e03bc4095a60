"""The C62x assembler and linker, in CPU time, beside GNU as and ld where they are on PATH.

pytest tools/benchmarks/test_c62x_assembler.py --benchmark-columns=min --benchmark-sort=name
"""

import random
import shutil
import subprocess

import pytest

from target_sim.boards import load_board
from target_sim.c62x.assembler import expressions, syntax
from target_sim.c62x.assembler.assemble import assemble_file
from target_sim.c62x.linker.command_file import read_command_file
from target_sim.c62x.linker.link import link
from target_sim.options import BuildOptions
from tools.benchmarks.timers import cpu_seconds
from tools.check_c62x_assembler import every_form, random_packets

pytestmark = pytest.mark.benchmark(timer=cpu_seconds)
needs_gnu = pytest.mark.skipif(not shutil.which("tic6x-elf-as"), reason="GNU's C6x tools are not on PATH")

COMMAND = """
MEMORY { CODE: o = 0x02000000, l = 16M  DATA: o = 0x03000000, l = 16M }
SECTIONS { .text > CODE  .data >> DATA }
"""


@pytest.fixture(scope="module", params=[10, 100, 1000])
def source(tmp_path_factory, request):
    """About 50 lines for each function. Each has a section, a global and a call of its own."""
    functions = request.param
    generator = random.Random(functions)
    instructions = [each for each in every_form(generator) if each.form.kind != "branch"]
    path = tmp_path_factory.mktemp("assembler") / "program.s"
    path.write_text(
        "".join(
            f'.section .text.f{n},"ax"\n.global f{n}\nf{n}:\n{random_packets(instructions, generator, 14)}\n'
            f" mvkl .s1 g{n}, a0\n mvkh .s1 g{n}, a0\n b .s1 f{n // 2}\n"
            f'.section .data.g{n},"aw"\ng{n}: .word f{n}, {n}\n'
            for n in range(functions)
        )
    )
    return path


def test_assemble(benchmark, source):
    def forget():
        expressions.parse.cache_clear()
        syntax.split_operands.cache_clear()

    benchmark.pedantic(lambda: assemble_file(source, BuildOptions()), setup=forget, rounds=2)


def test_link(benchmark, source):
    command = source.with_suffix(".cmd")
    command.write_text(COMMAND)
    modules, board = [assemble_file(source, BuildOptions())], load_board("c6201")
    benchmark.pedantic(
        lambda: link(modules, lambda name: None, board, BuildOptions(), read_command_file(command)), rounds=2
    )


def gnu(tool, *arguments):
    subprocess.run([f"tic6x-elf-{tool}", *arguments], check=True, capture_output=True)


@needs_gnu
def test_gnu_as(benchmark, source):
    benchmark.pedantic(gnu, ("as", "-march=c62x", source, "-o", source.with_suffix(".o")), rounds=2)


@needs_gnu
def test_gnu_ld(benchmark, source):
    gnu("as", "-march=c62x", source, "-o", source.with_suffix(".o"))
    benchmark.pedantic(
        gnu, ("ld", "-e", "f0", source.with_suffix(".o"), "-o", source.with_suffix("")), rounds=2
    )
