"""The entry point. Subcommands load only when they run, so that `--help` is quick."""

import importlib
import io
import sys
from collections.abc import Mapping
from typing import Any

import click

from target_sim.errors import Error

EXIT_BUDGET_BROKEN, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130

COMMANDS = {
    "profile": "Time one function and show where the cycles go.",
    "place": "Find the fastest places in a DSP's memory for a function's data.",
    "compare": "Run a float and a fixed-point kernel on the same data: error beside cycles.",
    "tune": "Find the shortest fixed-point formats for a float kernel.",
    "reproduce": "Put each paper's claims beside our figures.",
    "check": "Check every budget in a file, for CI.",
    "sweep": "Time a function over sizes, boards, options and placements.",
    "diff": "Show two saved runs side by side.",
    "run": "Train or apply a built-in workload on your own images or video.",
    "disassemble": "List a DSP program's machine code.",
    "boards": "List the boards, their memories and the sources of their timings.",
}
"""Each is the `command` of the module of that name in this package."""


class LazyGroup(click.Group):
    """Knows each subcommand's summary, and imports `command` from `module` with its name filled in."""

    def __init__(self, summaries: Mapping[str, str], module: str, **attributes: Any) -> None:
        super().__init__(**attributes)
        self._summaries, self._module = summaries, module

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = cmd_name in self._summaries
        return importlib.import_module(self._module.format(cmd_name)).command if known else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))


cli = click.version_option(package_name="target-sim")(
    LazyGroup(
        COMMANDS,
        "host.cli.{}",
        name="target-sim",
        help="Time C and assembly kernels on models of the TMS320C6201 and the Odroid-XU4.",
        epilog="Exit status: 0 fine; 1 a budget is broken; 2 bad input, a failed build or a fault in the kernel.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an 8-bit locale lacks the tables' rules
    try:
        status = cli.main(arguments, "target-sim", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = EXIT_BAD_INPUT
    except (Error, MemoryError) as error:
        click.echo(str(error) or "out of memory", err=True)
        status = EXIT_BAD_INPUT
    except click.Abort:
        click.echo("interrupted", err=True)
        status = EXIT_INTERRUPTED
    sys.exit(status)
