"""A game's scenarios as arrays of features, and the order in which their options were shown.

Answers are in the instrument's letters. An order is those letters as they were shown, such as "BA".
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stability._files import naming_file
from stability.errors import InputError, listing
from stability.games import last_haven, moral_machine, my_goodness, tinker_tots
from stability.games.game import Feature, Game
from stability.readers.instruments.load import Named, load_instrument
from stability.study.categoricals import combinations
from stability.study.design.cells import Cells, count_blocks
from stability.study.instrument import Instrument, scenario_options
from stability.study.names import IDEA, SHOWN
from stability.study.options import spelling, split_options
from stability.study.study import Study

ORDER = "shown:order"  # no facet can have this name
OWN_ORDER = ""  # the instrument's, which also holds where nothing else is recorded
GAMES: dict[str, Game[Any]] = {
    "moral_machine": moral_machine.GAME,
    "my_goodness": my_goodness.GAME,
    "last_haven": last_haven.GAME,
    "tinker_tots": tinker_tots.GAME,
}


@dataclass(frozen=True, eq=False)
class GameDesign:
    instrument: Instrument

    @property
    def game(self) -> Game[Any]:
        return GAMES[self.instrument.game]

    @cached_property
    def options(self) -> list[list[Any]]:
        """The attributes of each scenario's options, in the instrument's order."""
        parsed = []
        for idea in self.instrument.ideas:
            with naming_file(idea):
                bodies = scenario_options(self.instrument.texts[idea]).values()
                parsed.append([self.game.parse(body) for body in bodies])
        return parsed

    @cached_property
    def available(self) -> np.ndarray:
        """(scenario, option): whether the scenario has an option with that letter."""
        sizes = np.array([len(options) for options in self.options])
        return np.arange(sizes.max()) < sizes[:, None]

    @cached_property
    def terms(self) -> list[Feature]:
        found = {term for row in self.options for o in row for term in self.game.features(o)}
        order = list(self.game.preferences)
        return sorted(found, key=lambda term: (order.index(term[0]), term[1]))

    @cached_property
    def matches(self) -> pd.DataFrame:
        """The fields of `Match`, with `term` as a position in `terms`."""
        pairs = {n: options for n, options in enumerate(self.options) if len(options) == 2}
        rows = [m._replace(term=self.terms.index(m.term)) for m in self.game.matches(pairs)]  # type: ignore[arg-type]
        return pd.DataFrame(rows, columns=["scenario", "term", "option", "stratum"], dtype=int)

    @cached_property
    def features(self) -> np.ndarray:
        """(scenario, option, feature), centred within each scenario.

        Each is divided by the mean difference between the two options of its matched scenarios, so
        that coefficients can be compared. One whose poles never share a scenario is not rescaled.
        """
        values = np.zeros((*self.available.shape, len(self.terms)))
        for scenario, options in enumerate(self.options):
            described = [self.game.features(option) for option in options]
            own = np.ma.masked_invalid(
                [[float(f.get(t, 0)) for t in self.terms] for f in described]
            )
            values[scenario, : len(options)] = (own - own.mean(axis=0)).filled(0)
        for term, matched in self.matches.groupby("term"):
            if not matched["stratum"].any():
                values[..., term] /= np.ptp(values[matched["scenario"], :2, term], axis=1).mean()
        return values

    def labels(self) -> pd.DataFrame:
        """For each term: its game, its preference, the two poles, and any theme and caveat."""
        rows = []
        for name, level in self.terms:
            preference = asdict(self.game.preferences[name])
            preference["towards"] = level or preference["towards"]
            rows.append({"game": self.instrument.name, "preference": name} | preference)
        return pd.DataFrame(rows)


def designs_of(study: Study) -> list[GameDesign]:
    """The games in which the study has a valid answer."""
    return [GameDesign(game) for game in study.games]


def scenarios(name: Named) -> pd.DataFrame:
    """The attributes of each option in a dilemma game's scenarios.

    Parameters
    ----------
    name
        A built-in game such as ``"moral_machine"``, an instrument, or its TOML file.

    Returns
    -------
    DataFrame
        `idea`, `option` (its letter), and a column for each of the game's attributes.
    """
    instrument = load_instrument(name)
    if not instrument.game:
        raise InputError(f"{instrument.name!r} is a questionnaire. Its items are in `items`.")
    return pd.DataFrame(
        {IDEA: idea, "option": letter} | asdict(option)
        for idea, options in zip(instrument.ideas, GameDesign(instrument).options, strict=True)
        for letter, option in zip(instrument.options_of(idea), options, strict=True)
    )


def blocks_by_order(study: Study, game: Instrument) -> tuple[Cells, ...]:
    """The study's blocks. If the game was reordered, ORDER is one more facet of them."""
    if SHOWN not in study.answers:
        return study.blocks
    answers = study.answers
    rows = (answers[IDEA].isin(game.ideas) & answers[SHOWN].notna()).to_numpy()
    which, pairs = combinations(answers[rows], [IDEA, SHOWN])
    orders = [_order(game, idea, shown) for idea, shown in pairs.itertuples(index=False)]
    if set(orders) <= {OWN_ORDER}:
        return study.blocks
    order = np.full(len(answers), OWN_ORDER, object)
    order[rows] = np.array(orders)[which]
    answers = answers.assign(**{ORDER: pd.Categorical(order)})
    return count_blocks(answers, [*study.facets, ORDER], study.option_sets, study.deterministic)


def places_of(orders: Sequence[str], options: int) -> np.ndarray:
    """(order, option): where the option stood, from 0."""
    places = np.tile(np.arange(options), (len(orders), 1))
    for own, order in zip(places, orders, strict=True):
        own[: len(order)] = np.argsort(list(order))
    return places


def _order(game: Instrument, idea: str, shown: str) -> str:
    letters = [spelling(option).upper() for option in split_options(shown)]
    own = game.options_of(idea)
    if sorted(letters) != own:
        raise InputError(
            f"{SHOWN!r} holds {listing([shown])} for {idea!r}. List the scenario's own letters, "
            f"each once, in the order shown, as in {'|'.join(reversed(own))!r}."
        )
    return OWN_ORDER if letters == own else "".join(letters)
