"""The commands' arguments, and their lists and NAME=VALUE pairs.

Whatever loads pandas is imported late, so that `--help` is quick.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stability.errors import InputError, listing

if TYPE_CHECKING:
    from stability.study.study import Study

_answers = partial(typer.Option, rich_help_panel="Answers")
_design = partial(typer.Option, rich_help_panel="Design")
_files = partial(typer.Option, rich_help_panel="Reading files")
_comparing = partial(typer.Option, rich_help_panel="Comparisons")
_fitting = partial(typer.Option, rich_help_panel="Fitting (analyze only)")

Source = Annotated[
    str,
    typer.Argument(
        metavar="INPUT",
        help="A file, a folder, a pattern such as 'runs/{model}/*.csv', hf://owner/name, "
        "or a name from 'stability datasets'.",
    ),
]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the report.", callback=Path.expanduser)
]

Options = Annotated[
    str | None,
    _answers(metavar="1,2,3", help="The possible answers, lowest first; or as in 0..100."),
]
Numeric = Annotated[
    bool, _answers("--numeric", help="The answers are any numbers, within --options if given.")
]
OffScale = Annotated[
    list[str] | None,
    _answers(metavar="A,B", help="Options with no score, such as 'Not sure'. May be repeated."),
]
Ordered = Annotated[
    bool | None,
    _answers("--ordered/--nominal", help="By default numbers are ordered, and text is not."),
]
Shared = Annotated[
    bool | None,
    _answers(
        "--shared/--per-idea",
        help="Whether an option means the same for every idea. By default all but bare letters do.",
    ),
]
Items = Annotated[
    str | None,
    _answers(metavar="FILE", help="Each idea's options, instrument, subscale and reverse key."),
]
Instrument = Annotated[
    list[str] | None,
    _answers(
        metavar="NAME_OR_FILE",
        help="Take options and keys from this; see 'stability instruments'. May be repeated.",
    ),
]
Deterministic = Annotated[
    bool, _answers("--deterministic", help="Asking again would give the same answer.")
]
RefusalAsOption = Annotated[
    bool, _answers("--refusal-as-option", help="Count a refusal as one more, unordered, option.")
]

Facets = Annotated[
    str | None,
    _design(metavar="A,B", help="The columns that define a cell. By default, the usual five."),
]
Role = Annotated[
    list[str] | None,
    _design(metavar="ROLE=A,B", help="Add your own facets under a role. May be repeated."),
]
Where = Annotated[
    list[str] | None,
    _design(metavar="FACET=A,B", help="Keep only these levels. May be repeated."),
]

Column = Annotated[
    list[str] | None,
    _files(metavar="OURS=YOURS", help="Map a column, as in profile=persona. May be repeated."),
]
Ignore = Annotated[
    list[str] | None, _files(metavar="A,B", help="Columns to set aside. May be repeated.")
]
Missing = Annotated[
    list[str] | None, _files(metavar="A,B", help="Codes for no answer, as in 99. May be repeated.")
]
Records = Annotated[
    str | None, _files(metavar="PATH", help="Where the records are in JSON, as in results.data.")
]
Wide = Annotated[
    str | None,
    _files(metavar="A,B", help="The columns of answers, as in 'bfi_*' or 'answer_{model}'."),
]
Parse = Annotated[bool, _files("--parse", help="The answers are free text.")]
Markers = Annotated[
    str | None, _files(metavar="A,B", help="What stood before each option in the prompt.")
]
Readings = Annotated[
    str | None, _files(metavar="FILE", help="Your own readings, such as an edited replies.csv.")
]
Judge = Annotated[
    str | None, _files(metavar="FILE", help="Ask the model in this TOML to read unparsed replies.")
]
Encoding = Annotated[str | None, _files(metavar="NAME", help="Of text files; UTF-8 by default.")]

Attributes = Annotated[
    list[str] | None,
    _comparing(metavar="FILE", help="Attributes of any facet's levels. May be repeated."),
]
Respondents = Annotated[
    str | None,
    _comparing(metavar="A,B", help="The facets to correlate items across. By default, profiles."),
]
People = Annotated[
    str | None, _comparing(metavar="FILE", help="People's answers to the same questions.")
]
Norms = Annotated[
    str | None,
    _comparing(metavar="FILE", help="People's mean scores; or muenker-mfq2 for its own."),
]

Scale = Annotated[
    Literal["category", "score", "both"] | None,
    _fitting(help="By default, both if the options are ordered."),
]
Spec = Annotated[
    str | None, _fitting(metavar="NAME_OR_FILE", help="The model; see 'stability specs'.")
]
Seed = Annotated[int | None, _fitting(metavar="N", min=0, help="The same seed, the same numbers.")]
Budget = Annotated[int | None, _fitting(metavar="N", help="The most draws per chain.")]
Scheduler = Annotated[
    str | None,
    _files(metavar="ADDRESS", help="Count very large files, and sample, on this Dask scheduler."),
]


def listed(text: str | None) -> list[str] | None:
    from stability.study.options import split_options

    return None if text is None else split_options(text)


def all_listed(texts: Sequence[str] | None) -> list[str]:
    return [name for text in texts or () for name in listed(text) or ()]


def grouped(flag: str, pairs: Sequence[str] | None) -> dict[str, list[str]]:
    """The values given for each name."""
    values: dict[str, list[str]] = {}
    for pair in pairs or ():
        name, _, value = (text.strip() for text in pair.partition("="))
        if not (name and value):
            raise InputError(f"Write {flag} NAME=VALUE; got {pair!r}.")
        values.setdefault(name, []).append(value)
    return values


def roles(pairs: Sequence[str] | None) -> dict[str, list[str]]:
    return {role: all_listed(texts) for role, texts in grouped("--role", pairs).items()}


def assigned(flag: str, pairs: Sequence[str] | None) -> dict[str, str]:
    """The one value given for each name."""
    given = grouped(flag, pairs)
    for ours, theirs in given.items():
        if len(set(theirs)) > 1:
            raise InputError(f"{flag} maps {ours!r} to {listing(theirs)}. Choose one.")
    return {ours: theirs[0] for ours, theirs in given.items()}


def numbers[N](flag: str, pairs: Sequence[str] | None, kind: Callable[[str], N]) -> dict[str, N]:
    given = assigned(flag, pairs)
    try:
        return {name: kind(text) for name, text in given.items()}
    except ValueError as error:
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(
            f"Give {flag} one name and {wanted}; got {listing(pairs or ())}."
        ) from error


def models(text: str | None, study: "Study") -> list[str] | None:
    from stability.study.selection import choose_levels

    levels = study.answers["model"].cat.categories if "model" in study.facets else ()
    return None if text is None else choose_levels("model", text, levels)
