"""An item table from a file."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from stability.errors import InputError
from stability.readers.open_file import open_file
from stability.readers.read_settings import Request
from stability.readers.tidy.columns import ALIASES
from stability.study.categoricals import key, label
from stability.study.item_table import ITEM_COLUMNS
from stability.study.names import IDEA


def read_items(items: str | Path | pd.DataFrame, request: Request) -> pd.DataFrame:
    """The table, in any format that answers come in, with our names for its ideas and options."""
    if not isinstance(items, pd.DataFrame):
        path = Path(items).expanduser()
        if not path.is_file():
            raise InputError(f"There is no item table {str(items)!r}. Check its name.")
        asked = replace(
            request, columns={}, records="", facets=[*request.named_columns, *ITEM_COLUMNS]
        )
        items = pd.concat([part.frame for part in open_file(path, path.name, asked)]).astype(object)
    columns = {key(label(name).rpartition(".")[2]): name for name in items}
    renamed = {columns["options"]: "options"} if "options" in columns else {}
    theirs = {ours: key(name) for ours, name in request.columns.items()}
    for ours in {IDEA, "perturbation", "profile", "elicitation", *theirs} - set(ITEM_COLUMNS[1:]):
        usual = [] if ours in request.roles else ALIASES.get(ours, [])
        names = [key(ours), theirs.get(ours), *usual, *(["id"] if ours == IDEA else [])]
        if found := [columns[name] for name in names if name in columns]:
            renamed.setdefault(found[0], ours)
    return items.rename(columns=renamed)
