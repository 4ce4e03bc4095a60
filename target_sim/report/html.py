"""Documents as one HTML page, with no script and nothing to fetch."""

import base64
from functools import cache

import jinja2
from markupsafe import escape

from target_sim.report.document import Chart, Document, Strips

COLOUR_COUNT = 10


def render_html(document: Document) -> str:
    return _template().render(document=document)


def in_frame(page: str) -> str:
    """For a notebook: the frame keeps the page's styles to itself."""
    style = "width:100%;height:640px;border:1px solid #ccc;resize:vertical"
    return f'<div><iframe sandbox style="{style}" srcdoc="{escape(page)}"></iframe></div>'


def _data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _chart_uri(chart: Chart) -> str:
    from target_sim.report.charts import draw_chart

    return _data_uri("image/svg+xml", draw_chart(chart))


def _legend(strips: Strips) -> dict[str, tuple[int, str]]:
    """Each label's colour, and its note if it has only one."""
    notes: dict[str, set[str]] = {}
    for lane in strips.lanes:
        for segment in lane.segments:
            notes.setdefault(segment.label, set()).add(segment.note)
    return {
        label: (index % COLOUR_COUNT, min(texts) if len(texts) == 1 else "")
        for index, (label, texts) in enumerate(notes.items())
    }


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("target_sim.report", "page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(data_uri=_data_uri, chart_uri=_chart_uri, legend=_legend)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")
