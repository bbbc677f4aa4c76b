"""The parts of a report, printed. A figure is left to the page, unless it brings its numbers."""

import re

import rich.table
from rich.console import Console
from rich.text import Text

from stability.report.elements import (
    Alert,
    Bullets,
    Caution,
    Element,
    Figure,
    Lead,
    Section,
    Table,
    Verbatim,
)

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(*parts: Element) -> None:
    console = Console(soft_wrap=True)
    for part in parts:
        match part:
            case Section(title, inner) if inner:
                console.print(_plain(f"\n{title}", "bold"))
                show(*inner)
            case str(text) | Verbatim(text):
                console.print(_plain(text))
            case Alert(text):
                console.print(_plain(text, "bold red"))
            case Caution(text, points):
                console.print(_plain("\n- ".join([text, *points]), "yellow"))
            case Figure(caption, _, numbers) if numbers is not None:
                show(Table(caption, numbers))
            case Lead(text):
                console.print(_plain(text, "bold"))
            case Bullets(texts):
                for text in texts:
                    console.print(_plain(f"- {text}"))
            case Table():
                console.print(_plain(f"\n{part.caption}", "italic"))
                console.print(_table(part), soft_wrap=False)
                console.print(_plain(part.note))


def _table(table: Table) -> rich.table.Table:
    columns = (rich.table.Column(_plain(name), overflow="fold") for name in table.rows.columns)
    printed = rich.table.Table(*columns, box=None, pad_edge=False)
    for row in table.shown:
        printed.add_row(*map(_plain, row))
    return printed


def _plain(text: str, style: str = "") -> Text:
    """Users' text is neither Rich's markup nor the terminal's."""
    return Text(_CONTROL_CHARACTERS.sub("?", text), style)
