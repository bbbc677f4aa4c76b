"""What an instrument's TOML file may say."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, StrictInt, StrictStr, ValidationError

from stability._toml import faults_of
from stability.errors import InputError, listing
from stability.study.categoricals import label
from stability.study.instrument import Instrument
from stability.study.options import Options, as_labels, declare_options

type Item = StrictInt | StrictStr  # its number from 1, or its name


class Source(BaseModel, extra="forbid"):
    """Where the texts are kept on GitHub."""

    repository: str
    commit: str
    files: dict[str, str]  # path -> SHA-256
    order: list[int] = []  # the number of the item at each position, if they were shuffled


class _File(BaseModel, extra="forbid"):
    name: str
    title: str = ""
    citation: str = ""
    items: StrictInt | list[StrictStr | StrictInt]  # how many, or their names
    options: list[float | str] | str = []
    numeric: bool = False
    off_scale: list[float | str] = []
    subscales: dict[str, list[Item]] = {}
    reverse: list[Item] = []
    centred: bool = False
    letters: dict[str, str] = {}
    key_source: str = ""
    model_labelled: Literal["all"] | list[Item] = []
    game: Literal["", "moral_machine", "my_goodness", "last_haven", "tinker_tots"] = ""
    texts: list[str] = []
    instructions: dict[str, str] = {}
    source: Source | None = None


def declared_instrument(fields: dict[str, Any]) -> tuple[Instrument, Source | None]:
    try:
        file = _File(**fields)
    except ValidationError as error:
        raise InputError(f"Correct the instrument. {faults_of(error)}.") from error
    ideas = _ideas(file)
    _check_parts_agree(file, ideas)
    subscales = {name: _chosen(name, own, ideas) for name, own in file.subscales.items()}
    options = Options(()) if file.game else _options(file)
    by_meaning = ideas if file.model_labelled == "all" else file.model_labelled
    derived: dict[str, Any] = {
        "ideas": ideas,
        "options": list(options.declaration),
        "off_scale": list(options.off_scale),
        "subscales": subscales or ({} if file.game else {"total": ideas}),
        "reverse": _chosen("reverse", file.reverse, ideas),
        "model_labelled": _chosen("model_labelled", by_meaning, ideas),
        "texts": dict(zip(ideas, file.texts, strict=False)),
    }
    return Instrument(
        **file.model_dump(exclude={"items", "numeric", "source"}) | derived
    ), file.source


def _options(file: _File) -> Options:
    """A long range, as in "0..100", is asked for as a number and not as a list."""
    listed, off_scale = as_labels(file.options), as_labels(file.off_scale)
    options = declare_options(listed, ordered=True, numeric=file.numeric, off_scale=off_scale)
    if isinstance(file.options, str) and options.as_numbers and options.numeric:
        options = Options.numbers(options.limits, options.off_scale)
    if (file.reverse or file.letters) and not options.ends:
        raise InputError('Reverse keys and letters need both ends, as in options = "0..100".')
    return options


def _ideas(file: _File) -> list[str]:
    if isinstance(file.items, int):
        digits = max(2, len(str(file.items)))
        ideas = [f"{file.name}_{number:0{digits}}" for number in range(1, file.items + 1)]
    else:
        ideas = [label(name) for name in file.items]
    if not ideas or len(set(ideas)) < len(ideas):
        raise InputError("'items' must be the number of items, or list each one's name once.")
    return ideas


def _chosen(field: str, items: Sequence[int | str], ideas: list[str]) -> list[str]:
    known: dict[int | str, str] = dict(enumerate(ideas, start=1))
    known |= {idea: idea for idea in ideas}
    if unknown := [item for item in items if item not in known]:
        raise InputError(
            f"{field!r} lists {listing(unknown)}, which is no item. "
            f"Give numbers from 1 to {len(ideas)}, or names such as {ideas[0]!r}."
        )
    if unclear := [item for item in items if known.get(str(item), known[item]) != known[item]]:
        raise InputError(
            f"In {field!r}, {listing(unclear)} is one item's position and another's name. "
            "Put names in quotes."
        )
    chosen = [known[item] for item in items]
    if len(set(chosen)) < len(chosen):
        raise InputError(f"{field!r} lists an item twice. List each once.")
    return chosen


def _check_parts_agree(file: _File, ideas: list[str]) -> None:
    if file.texts and len(file.texts) != len(ideas):
        raise InputError(f"There are {len(file.texts)} texts for {len(ideas)} items. Pair them up.")
    if file.game and not (file.texts or file.source):
        raise InputError("A game's options are in its scenarios. List those under 'texts'.")
    if file.game and (
        file.options or file.numeric or file.off_scale or file.subscales or file.reverse
    ):
        raise InputError("A game has no options, subscales or reversed items to list. Drop them.")
    if empty := [name for name, own in file.subscales.items() if not own]:
        raise InputError(f"The subscale {listing(empty)} has no items. List some, or drop it.")
    if file.centred and max(map(len, file.subscales.values()), default=len(ideas)) == len(ideas):
        raise InputError("A centred score of all the items is always 0. List smaller subscales.")
    for subscale, pair in file.letters.items():
        if subscale not in file.subscales or len(pair) != 2 or file.centred:
            raise InputError(
                f"'letters' gives {subscale!r} as {pair!r}. Give an uncentred subscale its low "
                "and its high letter, as in extraversion = 'IE'."
            )
