"""Gives each reader seeded mutations of small files made here: each must be read or refused, and quickly.

python -m tools.fuzz_files [--cases N] [--seed N] [NAME]...
"""

import random
import re
import resource
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
from scipy.io import wavfile

import target_sim as ts
from board_models import BUILT_IN
from target_sim.inputs.values import parse_value, save_array
from target_sim.toolchain.clang import clang, link
from tools.fuzzing import Faults

MAX_DATA_BYTES = 12 << 30
"""The XU4's engine reserves 4 GiB of address space that it hardly touches."""

_KERNEL = """
typedef struct { const int *p; int n; } Row;
int scale = 3, *where = &scale;
int total(const Row *row) { int sum = 0; for (int i = 0; i < row->n; i++) sum += row->p[i] * *where; return sum; }
"""
_BUDGET = """
[[kernel]]
name = "a"
sources = ["builtin:fir.c"]
function = "fir"
board = "c6201"
args = { x = "random:int16:40", h = "ones:int16:32", y = "zeros:int16:8", n = 8 }
inputs = [{ n = 4 }]
setup = { function = "fir", args = { n = 1 } }
place = { x = "sdram+4" }
clock = "100 MHz"
max_cycles = 100000
budget = { time = "50 us", stack = "1 KiB", cycles = 9000, memory = { idram = "8 KiB" } }
[[pipeline]]
name = "b"
kernels = ["a", "a"]
budget = { frame_rate = "30 fps" }
"""
_VALUES = (b"0", b"1", b"-1", b"3", b"1e400", b"nan", b"4294967297", b'""', b'"0 s"', b"[]", b"{}", b"true")
_C6000 = (140).to_bytes(2, "little")


def _fir(board: str | Path) -> ts.Run:
    x = np.ones(40, np.int16)
    return ts.build("builtin:fir.c", board).call("fir", x, x, x.copy(), 8, max_cycles=10**5)


def _total(path: Path) -> object:
    program = ts.build(path, "c6201" if "dsp" in path.name else "xu4-a7")
    return program.call("total", {"p": np.ones(4, np.int32), "n": 4}, max_cycles=10**4)


USES: dict[str, Callable[[Path], object]] = {
    **dict.fromkeys(["arm.elf", "shared.elf", "dsp.elf"], _total),
    **dict.fromkeys(["a.npy", "a.wav", "a.png", "a.csv"], lambda path: parse_value(str(path))),
    **dict.fromkeys(["xu4-a15.toml", "xu4-a7.toml", "c6201.toml", "c6211.toml"], _fir),
    "budgets.toml": ts.check,
    "run.json": lambda path: ts.diff(path, path),
}
"""What a user does with each kind of file."""


def write_seed(path: Path) -> None:
    numbers = np.arange(12, dtype=np.uint16).reshape(3, 4)
    if path.suffix == ".elf":
        flags = ["--target=armv7a-none-eabihf", "-O1", "-g", "-fPIC", "-c", "-x", "c"]
        kind = {"arm": "--image-base=0x10000", "shared": "-shared", "dsp": "--image-base=0"}[path.stem]
        data = link([clang(path, flags, _KERNEL).data], [kind, "--entry=0", "-zmax-page-size=16"])
        # Only the loader is in question, so ARM code under the DSP's machine number will do.
        path.write_bytes(data[:18] + _C6000 + data[20:] if path.stem == "dsp" else data)
    elif path.stem in BUILT_IN:
        path.write_text(re.sub(r"(?m)^#.*\n", "", BUILT_IN[path.stem].read_text()))
    elif path.suffix == ".toml":
        path.write_text(_BUDGET)
    elif path.suffix == ".json":
        _fir("c6201").save(path)
    elif path.suffix == ".wav":
        wavfile.write(path, 8000, numbers.astype(np.int16))
    else:
        save_array(path, numbers)


def mutate(seed: bytes, generator: random.Random) -> bytes:
    """Text mostly keeps its syntax and gets an odd value; other files get odd bytes, or are cut off."""
    data = bytearray(seed)
    if seed.isascii() and generator.random() < 0.85:
        values = list(re.finditer(rb'(?<=[=:,\[] )[\w.]+|(?<=[=:] )"[^"\n]{0,20}"|(?<=,)\d+', seed))
        data[slice(*generator.choice(values).span())] = generator.choice(_VALUES)
    elif generator.random() < 0.1:
        del data[generator.randrange(len(data)) :]
    else:
        for _ in range(generator.randint(1, 3)):
            data[generator.randrange(len(data))] = generator.choice(
                (0, 1, 127, 255, generator.randrange(256))
            )
    return bytes(data)


def faults(name: str, cases: int, seed: int, folder: Path) -> dict[str, bytes]:
    """A file for each way of failing other than by a `ts.Error`."""
    path, generator, found = folder / name, random.Random(seed), Faults[bytes]()
    write_seed(path)
    clean = path.read_bytes()
    for data in (clean, *(mutate(clean, generator) for _ in range(cases))):
        path.write_bytes(data)
        # The clean file's time includes the builds that the others find cached.
        with found.watch(data, timed=data is not clean), suppress(ts.Error):
            str(USES[name](path))
    return found.inputs


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(USES)))
@click.option("--cases", default=1000)
@click.option("--seed", default=0)
def main(names: tuple[str, ...], cases: int, seed: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_DATA_BYTES, MAX_DATA_BYTES))
    folder, count = Path(tempfile.mkdtemp()), 0
    click.echo(f"After a crash, the file that caused it is in {folder}.")
    for name in names or USES:
        for fault, data in faults(name, cases, seed, folder).items():
            count += 1
            (folder / f"{count}.{name}").write_bytes(data)
            click.echo(f"{folder}/{count}.{name}: {fault}")
    click.echo(f"{count} faults")
    raise SystemExit(bool(count))


if __name__ == "__main__":
    main()
