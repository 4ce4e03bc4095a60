"""Builds seeded mutations of our own assembly and linker command files: each must build or be refused.

python tools/fuzz_c62x_sources.py [--cases N] [--seed N]
"""

import random
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from target_sim.boards import load_board
from target_sim.c62x.assembler.assemble import assemble_file
from target_sim.c62x.linker.command_file import Script, read_command_file
from target_sim.c62x.linker.link import link
from target_sim.errors import Error
from target_sim.options import BuildOptions

CASES = Path(__file__).parents[1] / "tests/c62x_toolchain/cases"
SLOW_SECONDS = 5
_TOKEN = re.compile(r"[\w.$]+|\s+|.", re.S)
_ODD = (
    "0",
    "-1",
    "99999999999",
    "1e400",
    "0x80000000",
    "1.5",
    "()",
    '""',
    "''",
    "$",
    "\\",
    "é",
    "٣",
    "\n",
    "1/0",
    ",",
)
_LINKED = (
    ' .def f\nf: B g\n .sect "fast"\ng: B f\n .sect "tables"\nt .word f\ns .usect ".far", 400\n .bss c, 4\n'
)


def mutations(generator: random.Random, suffix: str) -> Iterator[str]:
    texts = [path.read_text() for path in sorted(CASES.glob(f"*{suffix}"))]
    cases = [case for text in texts for case in re.split(r"^;;;.*", text, flags=re.M)]
    return mutated(generator, [re.sub(r";.*", "", case) if suffix == ".asm" else case for case in cases])


def mutated(generator: random.Random, texts: list[str]) -> Iterator[str]:
    seeds = [seed for seed in map(_TOKEN.findall, texts) if len(seed) > 3]
    words = sorted({token for seed in seeds for token in seed})
    while True:
        tokens = list(generator.choices(seeds, [len(seed) ** 0.5 for seed in seeds])[0])
        for _ in range(generator.randint(1, 3)):
            start, other = generator.randrange(len(tokens) + 1), generator.randrange(len(tokens) + 1)
            changes = [[], [generator.choice(words)], [generator.choice(_ODD)], tokens[other : other + 6]]
            tokens[start : start + generator.randint(0, 2)] = generator.choice(changes)
        yield "".join(tokens)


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
    faults = {}
    with tempfile.TemporaryDirectory() as folder:
        for suffix in (".asm", ".cmd"):
            built, texts = 0, mutations(random.Random(seed), suffix)
            for _ in range(cases):
                text, start = next(texts), time.process_time()
                try:
                    built += build(text, suffix, Path(folder))
                except Exception as error:
                    faults[repr(error)] = text
                if time.process_time() - start > SLOW_SECONDS:
                    faults["slow"] = text
            click.echo(f"{suffix}: {built:,} of {cases:,} built")
    for fault, text in faults.items():
        click.echo(f"--- {fault}\n{text}")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
