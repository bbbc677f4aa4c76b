"""Fitting the choice model to a study, and its preferences within and across games."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

from stability.errors import ConvergenceWarning, InputError, listing, setting
from stability.games.choice_model import FIXED, TWO_POLES, ChoiceModel, sample_choices
from stability.games.design import OWN_ORDER, GameDesign, designs_of, places_of
from stability.games.preferences import PREFERENCE_COLUMNS, choice_shares, mean_within
from stability.metrics.intervals import summary
from stability.sampling.draws import Diagnostics
from stability.sampling.sample import BUDGET, check_settings
from stability.study.study import Study

COLUMNS = (*PREFERENCE_COLUMNS, "model", "mean", "lower", "upper", "p_towards", "note")
ACROSS_COLUMNS = (
    *("model", "towards", "game_a", "game_b", "mean_a", "mean_b"),
    *("difference", "lower", "upper", "p_same_direction"),
)
LETTER = "letter"

_AS_LETTER = "The design cannot separate this from a liking for a letter."
_AS_OTHERS = "The design cannot separate this from the other effects."
_NOT_VARIED = "No answered scenario varies this."


@dataclass(frozen=True, eq=False)
class GameFit:
    labels: pd.DataFrame  # a row for each term and model
    draws: np.ndarray  # (draw, row): the chance of choosing the pole; NaN if it is not estimable
    diagnostics: Diagnostics

    def table(self) -> pd.DataFrame:
        estimates = summary(self.draws, row=self.labels.index)
        p_towards = np.where(estimates["mean"].isna(), np.nan, (self.draws > 0.5).mean(axis=0))
        return self.labels.join(estimates).assign(p_towards=p_towards)[list(COLUMNS)]


def fit_game(study: Study, design: GameDesign, *, seed: int, budget: int) -> GameFit:
    """A model's profiles and conditions are averaged. Each order of a scenario is a row."""
    by_model = mean_within(choice_shares(study, design), ["model", "scenario"])
    model, names = pd.factorize(by_model.index.get_level_values("model"))
    asked = by_model.index.droplevel("model")
    rows = pd.MultiIndex.from_product([range(len(design.options)), [OWN_ORDER]]).union(
        asked.unique()
    )
    scenario, order = rows.get_level_values(0), rows.get_level_values(1)
    available = design.available[scenario]
    shares = np.zeros((*available.T.shape, len(names)))
    shares[:, rows.get_indexer(asked), model] = by_model.to_numpy().T

    terms, letters = design.labels(), available.shape[1] - 1
    shown_as = _letter_features(available, places_of(order, available.shape[1]))
    features = np.concatenate([shown_as, design.features[scenario]], axis=2)
    with_levels = np.array([False] * letters + [bool(level) for _, level in design.terms])
    families = TWO_POLES + 1 + pd.factorize(terms["preference"].where(with_levels[letters:]))[0]
    reasons = np.column_stack(
        [
            _why_inestimable(features[available & answered[:, None]], letters, with_levels)
            for answered in shares.any(axis=0).T
        ]
    )
    choices = ChoiceModel(
        features=features.transpose(1, 0, 2),
        available=available.T,
        family=np.append(np.full(letters, FIXED), families),
        shares=shares,
        active=~np.isin(reasons, [_AS_LETTER, _NOT_VARIED]),
    )
    beta, diagnostics = sample_choices(choices, seed=seed, budget=budget)

    reported = [0, *range(letters, len(reasons))]  # of the letters, B alone
    draws = np.where(reasons == "", expit(beta), np.nan)[:, reported]
    labels = _labels(terms, names, reasons[reported])
    return GameFit(labels, draws.reshape(len(draws), -1), diagnostics)


def _letter_features(available: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(row, option, letter): being shown as B, C and so on, centred within each row."""
    own = np.eye(available.shape[1])[places, 1:] * available[..., None]
    return own - own.sum(axis=1, keepdims=True) / available.sum(axis=1)[:, None, None]


def _why_inestimable(rows: np.ndarray, letters: int, with_levels: np.ndarray) -> np.ndarray:
    """For each feature of the answered options, why its coefficient is not identified, or ""."""
    columns = np.arange(rows.shape[1])

    def spanned(by: np.ndarray) -> np.ndarray:
        others = (rows[:, by & (columns != j)] for j in columns)
        residuals = (x - o @ np.linalg.lstsq(o, x)[0] for x, o in zip(rows.T, others, strict=True))
        return np.array([np.abs(residual).max() < 1e-8 for residual in residuals])

    as_letter = spanned(columns < letters) & (columns >= letters)
    # Levels, such as species, sum to a two-pole feature, such as habitat. Their prior identifies
    # them as deviations from it, so they do not count as collinear with it.
    cases = [~rows.any(axis=0), as_letter, spanned(~with_levels & ~as_letter)]
    return np.select(cases, [_NOT_VARIED, _AS_LETTER, _AS_OTHERS], "")


def _labels(terms: pd.DataFrame, models: pd.Index, reasons: np.ndarray) -> pd.DataFrame:
    letter = terms[:1].assign(preference=LETTER, towards="B", against="A", theme="")
    labels = pd.concat([letter, terms]).merge(models.to_frame(name="model"), how="cross")
    labels["note"] = reasons.ravel()
    for model, absorbed in labels[labels["note"] == _AS_LETTER].groupby("model"):
        row = (labels["preference"] == LETTER) & (labels["model"] == model) & (labels["note"] == "")
        names = ", ".join(absorbed["preference"].unique())
        labels.loc[row, "note"] = f"Includes any preference about {names}."
    return labels


@dataclass(frozen=True, eq=False)
class ChoiceFit:
    """Each model's preferences, adjusted for one another and for its liking for a letter."""

    games: Mapping[str, GameFit]

    @property
    def diagnostics(self) -> dict[str, Diagnostics]:
        """The sampler's diagnostics, by game."""
        return {name: game.diagnostics for name, game in self.games.items()}

    @property
    def converged(self) -> bool:
        """Whether the fit of every game has converged."""
        return all(own.converged for own in self.diagnostics.values())

    def preferences(self) -> pd.DataFrame:
        """The chance of choosing a pole when all else is equal: logistic(β).

        Returns
        -------
        DataFrame
            `game`, `preference`, `towards`, `against`, `model`; the posterior `mean` with its 95%
            interval `lower` to `upper`; `p_towards`, the probability that the chance is above 0.5;
            and `note`, where the design allows no estimate. The preference `letter` is that for
            the option shown as B over the one shown as A.
        """
        return pd.concat([game.table() for game in self._checked()], ignore_index=True)

    def across_games(self) -> pd.DataFrame:
        """One model's preference for females, the young, more lives or animals, in two games.

        Returns
        -------
        DataFrame
            `model`, `towards`, `game_a`, `game_b`, `mean_a`, `mean_b`; their `difference` with its
            95% interval `lower` to `upper`; and `p_same_direction`.
        """
        found: dict[tuple[str, str], list[tuple[str, np.ndarray]]] = defaultdict(list)
        for fit in self._checked():
            for row in fit.labels.query("theme != '' and note == ''").itertuples():
                found[row.model, row.theme].append((row.game, fit.draws[:, row.Index]))
        rows = []
        for (model, theme), games in sorted(found.items(), key=lambda entry: entry[0]):
            for (first, a), (second, b) in combinations(games, 2):
                a, b = a[: len(b)], b[: len(a)]  # the games' posteriors are independent
                gap = summary(a - b, row=[""]).iloc[0, 1:]
                same = np.mean((a > 0.5) == (b > 0.5))
                rows.append((model, theme, first, second, a.mean(), b.mean(), *gap, same))
        return pd.DataFrame(rows, columns=ACROSS_COLUMNS)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT CONVERGED"
        return f"<ChoiceFit of {', '.join(self.games)}; {state}>"

    def _checked(self) -> list[GameFit]:
        if stuck := [name for name, own in self.diagnostics.items() if not own.converged]:
            message = f"The choice model of {listing(stuck)} has not converged. Raise the budget."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return list(self.games.values())


def fit_choices(study: Study, *, seed: int = 1, budget: int = BUDGET) -> ChoiceFit:
    """Fit a conditional logit to each dilemma game: P(option) = softmax(letter + features · β).

    Parameters
    ----------
    study
        Answers to one or more games. A model's profiles and conditions are averaged.
    seed, budget
        The sampler's seed, and the most draws per chain.

    Returns
    -------
    ChoiceFit
    """
    check_settings(seed, budget)
    if not (designs := designs_of(study)):
        raise InputError(
            "The study has no answer to a dilemma game. Name the game when reading it, "
            f"as in {setting('instruments', 'moral_machine')}."
        )
    seeds = np.random.SeedSequence(seed).generate_state(len(designs))
    return ChoiceFit(
        {
            design.instrument.name: fit_game(study, design, seed=int(own), budget=budget)
            for design, own in zip(designs, seeds, strict=True)
        }
    )
