"""How our objects look in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd

_MOST_ROWS = 60


def card(title: str, *tables: pd.DataFrame, notes: Iterable[str] = ()) -> str:
    """All text is escaped. The classes keep Jupyter from reading dollar signs as formulas."""
    shown = [
        table.to_html(
            index=False, border=0, max_rows=_MOST_ROWS, na_rep="", float_format="{:.3f}".format
        )
        for table in tables
        if len(table)
    ]
    paragraphs = [f"<p>{escape(note)}</p>" for note in notes]
    parts = "".join([f"<p><strong>{escape(title)}</strong></p>", *shown, *paragraphs])
    return f'<div class="tex2jax_ignore mathjax_ignore">{parts}</div>'
