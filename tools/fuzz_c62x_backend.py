"""Runs the tests' random linear assembly with many more seeds, and prints those that go wrong."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import click

import target_sim as ts
from tests.linear import test_branches, test_random_loops


@click.command()
@click.option("--first", default=1000, help="The first seed.")
@click.option("--count", default=500, help="How many procedures with loops; a tenth as many files of mazes.")
def main(first: int, count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def linear(text: str, opt: int) -> ts.Program:
            path = Path(folder, "random.sa")
            path.write_text(text)
            return ts.build(path, board="c6201", opt=opt)

        checks = [
            partial(test, linear, seed)
            for test, seeds in (
                (test_random_loops.test_agrees_with_running_the_statements_one_by_one, count),
                (test_branches.test_every_path_through_a_maze, count // 10),
            )
            for seed in range(first, first + seeds)
        ]
        failures = 0
        for check in checks:
            try:
                check()
            except (AssertionError, ts.Error) as error:
                failures += 1
                print(f"{check.func.__name__}, seed {check.args[1]}: {error}", flush=True)
    print(f"{len(checks) - failures} of {len(checks)} agree")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
