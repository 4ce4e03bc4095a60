"""Builds seeded mutations of our own assembly and linker command files: each must build or be refused.

python -m tools.fuzz_c62x_sources [--cases N] [--seed N]
"""

import random
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import click

from target_sim.boards import load_board
from target_sim.c62x.assembler.assemble import assemble_file
from target_sim.c62x.linker.command_file import Script, read_command_file
from target_sim.c62x.linker.link import link
from target_sim.errors import Error
from target_sim.options import BuildOptions
from tools.fuzzing import Faults, exit_listing, mutated

CASES = Path(__file__).parents[1] / "tests/c62x_toolchain/cases"
_LINKED = (
    ' .def f\nf: B g\n .sect "fast"\ng: B f\n .sect "tables"\nt .word f\ns .usect ".far", 400\n .bss c, 4\n'
)


def mutations(generator: random.Random, suffix: str) -> Iterator[str]:
    texts = [path.read_text() for path in sorted(CASES.glob(f"*{suffix}"))]
    cases = [case for text in texts for case in re.split(r"^;;;.*", text, flags=re.M)]
    return mutated(generator, [re.sub(r";.*", "", case) if suffix == ".asm" else case for case in cases])


def build(text: str, suffix: str, folder: Path) -> bool:
    """Whether it builds. Any exception is a fault of ours."""
    source, command = folder / "case.asm", folder / "case.cmd"
    source.write_text(text if suffix == ".asm" else _LINKED)
    command.write_text(text)
    with suppress(Error):
        script = read_command_file(command) if suffix == ".cmd" else Script()
        link(
            [assemble_file(source, BuildOptions())],
            lambda name: None,
            load_board("c6201"),
            BuildOptions(),
            script,
        )
        return True
    return False


@click.command(help=__doc__)
@click.option("--cases", default=20_000)
@click.option("--seed", default=0)
def main(cases: int, seed: int) -> None:
    faults = Faults[str]()
    with tempfile.TemporaryDirectory() as folder:
        for suffix in (".asm", ".cmd"):
            built = 0
            for text in islice(mutations(random.Random(seed), suffix), cases):
                with faults.watch(text):
                    built += build(text, suffix, Path(folder))
            click.echo(f"{suffix}: {built:,} of {cases:,} built")
    exit_listing(faults)


if __name__ == "__main__":
    main()
