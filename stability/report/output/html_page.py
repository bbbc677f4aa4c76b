"""Sections as one self-contained HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from stability.report.elements import Alert, Section


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    alerts: Sequence[Alert]
    sections: Sequence[Section]


def render(page: Page) -> str:
    templates = Environment(
        loader=PackageLoader("stability.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(kind=lambda part: type(part).__name__)
    return templates.get_template("page.html").render(page=page)
