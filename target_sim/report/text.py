"""Documents as plain text."""

import io

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from target_sim.report.document import Block, Bullets, Code, Document, Table

WIDTH = 120


def render_text(document: Document) -> str:
    console = Console(file=io.StringIO(), width=WIDTH, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        for line in (document.title, document.verdict, *(f"  {item}" for item in document.assumptions)):
            console.print(Text(line), soft_wrap=True)
        for section in document.sections:
            if shown := [
                block for block in section.blocks if isinstance(block, str | Table | Bullets | Code)
            ]:
                console.print(Text(f"\n{section.title}"))
                for block in shown:
                    _print(console, block)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _print(console: Console, block: Block) -> None:
    match block:
        case Table(columns, rows, left):
            table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for index, name in enumerate(columns):
                words = index in left
                table.add_column(
                    Text(name), justify="left" if words else "right", overflow="fold", no_wrap=not words
                )
            for row in rows:
                table.add_row(*map(Text, row))
            console.print(Padding(table, (0, 0, 0, 2), expand=False))
        case Bullets(items):
            console.print(Text("\n".join(f"  - {item}" for item in items)), soft_wrap=True)
        case Code(text) | str(text):
            console.print(Text("\n".join(f"  {line}" for line in text.splitlines())), soft_wrap=True)
