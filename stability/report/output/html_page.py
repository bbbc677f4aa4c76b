"""Sections as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined

from stability.report.elements import Alert, Element, Section
from stability.report.glossary import terms_in


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    alerts: Sequence[Alert]
    opening: Sequence[Element]
    questions: Mapping[str, Sequence[Section]] = field(default_factory=dict)  # folded


def render(page: Page) -> str:
    templates = Environment(
        loader=PackageLoader("stability.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(kind=lambda part: type(part).__name__, terms=terms_in)
    return templates.get_template("page.html").render(page=page)
