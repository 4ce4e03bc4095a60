"""What the fuzzers share: mutations of text, and the record of inputs that are neither taken nor refused."""

import random
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import click

Input = TypeVar("Input", str, bytes)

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


class Faults(Generic[Input]):
    """An input for each way of going wrong."""

    def __init__(self) -> None:
        self.inputs: dict[str, Input] = {}

    @contextmanager
    def watch(self, given: Input, timed: bool = True) -> Iterator[None]:
        start = time.process_time()
        try:
            yield
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            self.inputs[f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"] = given
        if timed and time.process_time() - start > SLOW_SECONDS:
            self.inputs["slow"] = given


def exit_listing(faults: Faults[str]) -> None:
    for fault, text in faults.inputs.items():
        click.echo(f"--- {fault}\n{text}")
    raise SystemExit(bool(faults.inputs))
