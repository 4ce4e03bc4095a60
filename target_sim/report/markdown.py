"""Documents as Markdown, for a pull request or a CI summary."""

import re

from target_sim.report.document import Block, Bullets, Code, Document, Table


def render_markdown(document: Document) -> str:
    parts = [
        f"## {_text(document.title)}",
        f"**{_text(document.verdict)}**",
        _block(Bullets(document.assumptions)),
    ]
    for section in document.sections:
        if blocks := list(filter(None, map(_block, section.blocks))):
            parts += [f"### {_text(section.title)}", *blocks]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: Block) -> str:
    match block:
        case str():
            return _text(block)
        case Bullets(items):
            return "\n".join(f"- {_text(item)}" for item in items)
        case Code(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}\n{text}\n{fence}"
        case Table(columns, rows, left):
            rule = [":--" if index in left else "--:" for index in range(len(columns))]
            cells = [map(_text, columns), rule, *(map(_text, row) for row in rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
    return ""


def _text(text: str) -> str:
    """Users' text stays text: no markup, links, HTML or new cells."""
    escaped = re.sub(r"([\\`*_\[\]|#~!$@])", r"\\\1", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
