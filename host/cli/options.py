"""Options and output that the subcommands share."""

import functools
import json
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from target_sim.report.document import Reportable

Command = Callable[..., Any]

_OUTPUTS = "target-sim outputs"
_INPUT_SUFFIXES = (".c", ".s", ".sa", ".asm", ".elf", ".toml", ".h", ".cmd", ".npy", ".wav")


def pairs(
    context: click.Context | None, option: click.Parameter | None, texts: Sequence[str]
) -> dict[str, str]:
    """A click callback for a repeated NAME=VALUE option."""
    found: dict[str, str] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise click.BadParameter(f"'{text}' is not NAME=VALUE", context, option)
        if name.strip() in found:
            raise click.BadParameter(f"{name} is given twice", context, option)
        found[name.strip()] = value
    return found


def pair_option(*names: str, metavar: str, help: str) -> Callable[[Command], Command]:
    return click.option(*names, multiple=True, callback=pairs, metavar=metavar, help=help)


def _output(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    """Finds a slip before the work is done, not after it."""
    if name is None:
        return None
    path = Path(name)
    if path.is_dir() or not path.parent.is_dir():
        cause = "is a folder" if path.is_dir() else "is in a folder that does not exist"
        raise click.BadParameter(f"{name} {cause}", context, option)
    if path.suffix.lower() in _INPUT_SUFFIXES and path.exists():
        raise click.BadParameter(f"writing {name} would destroy an input file", context, option)
    outputs = context.meta.setdefault(_OUTPUTS, set())
    if path.resolve() in outputs and not path.is_char_device():
        raise click.BadParameter(f"{name} is given for two outputs", context, option)
    outputs.add(path.resolve())
    return name


def protect(*inputs: str | Path | None) -> None:
    """Refuses a command whose `output_option`s would replace one of these files."""
    for name in filter(None, inputs):
        if Path(name).resolve() in click.get_current_context().meta.get(_OUTPUTS, ()):
            raise click.UsageError(f"{name}: the command already uses this file, and would destroy an input")


def output_option(*names: str, help: str, required: bool = False) -> Callable[[Command], Command]:
    """For a file that the command writes."""
    return click.option(*names, metavar="FILE", callback=_output, help=help, required=required)


def _setup(context: click.Context, option: click.Parameter, texts: Sequence[str]) -> list[tuple[str, dict]]:
    try:
        calls = [shlex.split(text) for text in texts]
        return [(function, pairs(context, option, args)) for function, *args in calls]
    except ValueError:
        raise click.BadParameter("give a function, then its NAME=VALUE arguments", context, option) from None


def _cycle_count(context: click.Context, option: click.Parameter, text: str) -> int:
    try:
        return int(float(text))
    except (ValueError, OverflowError):
        raise click.BadParameter(f"'{text}' is not a number of cycles", context, option) from None


def _quantity(unit: Any) -> Callable[[click.Context, click.Parameter, str | None], int | None]:
    def parse(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
        if text is None or (text.isdecimal() and unit == "byte"):
            return None if text is None else int(text)
        from target_sim.inputs.quantities import parse_quantity

        return round(parse_quantity(text, unit))

    return parse


_SOURCE_OPTIONS = [
    click.argument("sources", metavar="FILE...", nargs=-1, required=True),
    pair_option(
        "--arg",
        "args",
        metavar="NAME=VALUE",
        help="In call order: a number, a file (.npy, image, WAV, CSV), or zeros, ones or random with a type "
        "and size, as in random:int16:256. NAME.FIELD gives a field of a struct.",
    ),
    click.option("--opt", "-O", type=click.IntRange(0, 3), default=2, help="Optimisation level [2]."),
    click.option("--define", "-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro."),
    click.option(
        "--include", "-I", "include_dirs", multiple=True, metavar="DIR", help="Look for headers here."
    ),
    click.option("--fast-math", is_flag=True, help="Allow floats to be fused and reordered."),
    click.option("--long-bits", type=click.Choice([32, 40]), help="Width of a plain long in DSP code."),
    click.option(
        "--max-cycles", default="1e10", callback=_cycle_count, metavar="N", help="Stop a longer run [1e10]."
    ),
]
setup_option = click.option(
    "--setup",
    multiple=True,
    callback=_setup,
    metavar="'FUNCTION NAME=VALUE...'",
    help="An untimed call that runs first. Parameters left out get the --arg of the same name.",
)
_BOARD_OPTIONS = [
    click.option("--board", "-b", default="xu4-a15", help="A board's name, or a board file [xu4-a15]."),
    pair_option(
        "--place", metavar="NAME=REGION", help="Where an array, the stack, a global or a section goes."
    ),
    setup_option,
    click.option("--warm", is_flag=True, help="Time the second of two runs."),
    click.option("--clock", callback=_quantity("hertz"), metavar="RATE", help="Such as 1.4GHz."),
    click.option("--cores", metavar="N", help="On the XU4: how many cores share the work."),
    click.option("--thumb", is_flag=True, help="On the XU4: compile as Thumb-2."),
    click.option("--stack", "stack_bytes", callback=_quantity("byte"), metavar="SIZE", help="Such as 8KiB."),
    click.option("--heap", "heap_bytes", callback=_quantity("byte"), metavar="SIZE", help="Room for malloc."),
]
_FUNCTION_OPTION = click.option(
    "--function", "-f", required=True, metavar="NAME", help="The function to call."
)
_BUILD_NAMES = ("opt", "include_dirs", "fast_math", "long_bits", "thumb", "stack_bytes", "heap_bytes")


def job_options(function: bool = True, board: bool = True) -> Callable[[Command], Command]:
    """Adds the options that describe a call. The command gets them as one `Job`, named `job`.

    Without `function` the job's function is empty; without `board` its board is `host`.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_job(**given: Any) -> Any:
            from target_sim.inputs.values import file_named
            from target_sim.job import Job

            options = {name: given.pop(name) for name in _BUILD_NAMES if name in given}
            defines = (text.partition("=") for text in given.pop("defines"))
            options["defines"] = {name: value if equals else None for name, equals, value in defines}
            clock, cores = given.pop("clock", None), given.pop("cores", None)
            settings = {"clock": clock, "cores": int(cores) if cores and cores.isdecimal() else cores}
            job = Job(
                function=given.pop("function") if function else "",
                board=given.pop("board") if board else "host",
                options=options,
                settings={name: value for name, value in settings.items() if value is not None},
                **{
                    n: given.pop(n)
                    for n in ("sources", "args", "place", "setup", "warm", "max_cycles")
                    if n in given
                },
            )
            tables = (job.args, *(args for _, args in job.setup))
            protect(
                *map(str, job.sources), *(file_named(text) for table in tables for text in table.values())
            )
            return command(job=job, **given)

        options = [_FUNCTION_OPTION] * function + _BOARD_OPTIONS[:1] * board + _SOURCE_OPTIONS
        return _apply(options + _BOARD_OPTIONS[1:] * board, with_job)

    return decorate


def report_options(command: Command) -> Command:
    """Adds `--json` and `--html`, which reach the command as `as_json` and `html`, for `emit`."""
    options = [
        click.option("--json", "as_json", is_flag=True, help="Print JSON alone."),
        output_option("--html", help="Also write a self-contained HTML report."),
    ]
    return _apply(options, command)


def _apply(options: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    return functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def emit(result: "Reportable", as_json: bool, html: str | None) -> None:
    if html:
        result.save_html(html)
    click.echo(json.dumps(result.to_dict(), indent=1) if as_json else click.format_filename(str(result)))


@contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Callable[[int], None] | None]:
    """Yields a function that takes the count so far, or None where nobody watches standard error."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    count = TextColumn("{task.completed:,.0f}" + (f" of {total:,}" if total else "") + f" {label}")
    with Progress(
        BarColumn(), count, TimeElapsedColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)
