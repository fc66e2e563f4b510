"""The figures as one HTML file that loads nothing, runs nothing and holds no record's state."""

from base64 import b64encode
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from medroute import __version__
from medroute.evaluation.plots import plots
from medroute.evaluation.tables import counts_sentence, tables


def as_html(result: Mapping[str, Any], source: str) -> str:
    """`source` names the records' file."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["address"] = lambda svg: f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(
        result=result, source=source, version=__version__, counts=counts_sentence, tables=tables, plots=plots
    )
