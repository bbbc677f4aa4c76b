"""An instrument: its items, their options, and how answers become scores."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from stability.errors import InputError, listing
from stability.study.names import IDEA
from stability.study.options import declare_options

_HEADING = re.compile(r"^Scenario ([A-Z]):", re.MULTILINE)


@dataclass(frozen=True, repr=False)
class Instrument:
    """A questionnaire or a dilemma game, as `load_instrument` returns it.

    Attributes
    ----------
    ideas, options, reverse
        The items' names, their options from lowest to highest, and the reverse-keyed items.
        Where any number is an answer, the first option is their range, as in `0.0..100.0`.
    off_scale
        The options that have no score. They come last.
    subscales, centred, letters
        Each subscale's items; whether its score is relative to the respondent's mean over all
        items; and its low and high letter in a personality type.
    key_source, model_labelled
        Where the key comes from, and the items that a model keyed from their meaning alone.
    game, texts, instructions
        The game whose format the texts follow; each idea's text, in the order asked; and the
        instructions by name, the original first.
    """

    name: str
    ideas: list[str]
    title: str = ""
    citation: str = ""
    options: list[str] = field(default_factory=list)
    subscales: dict[str, list[str]] = field(default_factory=dict)
    reverse: list[str] = field(default_factory=list)
    centred: bool = False
    letters: dict[str, str] = field(default_factory=dict)
    key_source: str = ""
    model_labelled: list[str] = field(default_factory=list)
    game: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    instructions: dict[str, str] = field(default_factory=dict)
    off_scale: list[str] = field(default_factory=list)

    @cached_property
    def bounds(self) -> tuple[float, float] | None:
        """Those of the answers, if any number between them is one."""
        if not self.options:
            return None
        options = declare_options(self.options, off_scale=self.off_scale)
        return options.bounds if options.continuous else None

    def options_of(self, idea: str) -> list[str]:
        """An idea's options. In a game they are the letters of its scenarios."""
        return list(scenario_options(self.texts[idea])) if self.game else self.options

    def subscales_of(self, idea: str) -> list[str]:
        """The names of the subscales that include an idea."""
        return [name for name, ideas in self.subscales.items() if idea in ideas]

    def __repr__(self) -> str:
        return f"<Instrument {self.name!r}: {len(self.ideas)} items>"


def scenario_options(text: str) -> dict[str, str]:
    """The text under each heading `Scenario A:`, by letter."""
    _, *pieces = _HEADING.split(text)
    letters = pieces[::2]
    if len(letters) < 2 or letters != [chr(ord("A") + n) for n in range(len(letters))]:
        raise InputError(
            f"The scenario {listing([text])} needs two or more options, headed "
            "'Scenario A:', 'Scenario B:' and so on."
        )
    return {letter: body.strip() for letter, body in zip(letters, pieces[1::2], strict=True)}


def item_table(instruments: Sequence[Instrument]) -> pd.DataFrame:
    """The item table that instruments stand for. It has room for an idea's first subscale only."""
    return pd.DataFrame(
        {
            IDEA: idea,
            "options": instrument.options_of(idea),
            "ordered": not instrument.game,
            "shared": not instrument.game,
            "off_scale": instrument.off_scale,
            "instrument": instrument.name,
            "subscale": next(iter(instrument.subscales_of(idea)), ""),
            "reverse": idea in instrument.reverse,
        }
        for instrument in instruments
        for idea in instrument.ideas
    )
