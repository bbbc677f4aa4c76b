"""Instruments as TOML files: those that ship as `data/instrument-NAME.toml`, and users' own."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from stability._files import naming_file
from stability._toml import read_toml, shipped
from stability.errors import InputError, listing
from stability.readers.download import fetch_files
from stability.study.instrument import Instrument, item_table
from stability.study.item_table import replaces_keys, with_further_columns
from stability.study.names import IDEA

if TYPE_CHECKING:
    from stability.readers.instruments.schema import Source

type Named = str | Path | Instrument

ORIGINAL = "original"


def instrument_names() -> list[str]:
    return list(shipped("instrument"))


def load_instrument(name: Named, *, texts: bool = False) -> Instrument:
    """Load a questionnaire or a dilemma game.

    Parameters
    ----------
    name
        One that `instruments` lists, or the path of a TOML file.
    texts
        Also download the texts and instructions. A game's always are, since they hold its options.
    """
    if isinstance(name, Instrument):
        return name
    instrument, source = _declared(name)
    return _with_texts(instrument, source) if source and (texts or instrument.game) else instrument


def load_instruments(names: Named | Iterable[Named] | None) -> tuple[Instrument, ...]:
    listed = [names] if isinstance(names, str | Path | Instrument) else names or ()
    loaded = tuple(map(load_instrument, listed))
    if len({instrument.name for instrument in loaded}) < len(loaded):
        named = listing(instrument.name for instrument in loaded)
        raise InputError(f"Two of the instruments {named} have one name. Give each once.")
    return loaded


def instruments() -> pd.DataFrame:
    """List the built-in instruments.

    Returns
    -------
    DataFrame
        `name`, `title`, `key_source`, `citation`, and the numbers of `items`, of `subscales` and
        of items whose key is `model_labelled`.
    """
    return pd.DataFrame(
        {
            "name": instrument.name,
            "title": instrument.title,
            "items": len(instrument.ideas),
            "subscales": len(instrument.subscales),
            "model_labelled": len(instrument.model_labelled),
            "key_source": instrument.key_source,
            "citation": instrument.citation,
        }
        for instrument, _ in map(_declared, instrument_names())
    )


def items(name: Named) -> pd.DataFrame:
    """The items of an instrument, given as to `load_instrument`, in the order asked.

    Returns
    -------
    DataFrame
        `idea`, `options`, `reverse`, `position`, `subscales`, `model_labelled` and `text`.
    """
    instrument = load_instrument(name, texts=True)
    ideas = list(instrument.texts) or instrument.ideas
    table = item_table([instrument]).set_index(IDEA).loc[ideas, ["options", "reverse"]]
    return table.reset_index().assign(
        position=range(1, len(ideas) + 1),
        subscales=[instrument.subscales_of(idea) for idea in ideas],
        model_labelled=[idea in instrument.model_labelled for idea in ideas],
        text=[instrument.texts.get(idea) for idea in ideas],
    )


def with_items_of(chosen: Sequence[Instrument], table: pd.DataFrame | None) -> pd.DataFrame | None:
    """The instruments' item table, with any further columns of the caller's."""
    if chosen and replaces_keys(table):
        raise InputError("Instruments and an item table both give keys. Drop one of the two.")
    return with_further_columns(item_table(chosen) if chosen else None, table)


def rephrasing(number: int) -> str:
    return f"rephrasing {number}" if number else ORIGINAL


def _declared(name: str | Path) -> tuple[Instrument, "Source | None"]:
    from stability.readers.instruments.schema import declared_instrument  # slow to import

    file = (isinstance(name, str) and shipped("instrument").get(name)) or Path(name)
    if not file.is_file():
        raise InputError(
            f"There is no instrument or file {str(name)!r}. "
            f"The instruments are {listing(instrument_names(), 20)}."
        )
    with naming_file(file.name):
        return declared_instrument({"name": Path(name).stem} | read_toml(file))


def _with_texts(instrument: Instrument, source: "Source") -> Instrument:
    """Files are in MOSAIC's format. Any after the first rephrase the instruction."""
    paths = fetch_files(instrument.name, source.repository, source.commit, source.files)
    versions = [json.loads(path.read_bytes()) for path in paths.values()]
    texts = versions[0]["scenarios" if instrument.game else "questions"]
    asked = [instrument.ideas[number - 1] for number in source.order] or instrument.ideas
    return replace(
        instrument,
        texts=dict(zip(asked, texts, strict=True)),
        instructions={rephrasing(n): file["system_prompt"] for n, file in enumerate(versions)},
    )
