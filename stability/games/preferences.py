"""Preferences in dilemma games, as shares of choices in matched scenarios."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from stability.games.design import (
    ORDER,
    OWN_ORDER,
    GameDesign,
    blocks_by_order,
    designs_of,
    places_of,
)
from stability.metrics.intervals import TAIL, divide
from stability.metrics.levels import RESPONDENT, respondents_of
from stability.study.names import IDEA
from stability.study.study import Study

PREFERENCE_COLUMNS = ["game", "preference", "towards", "against"]
COLUMNS = (
    *(*PREFERENCE_COLUMNS, *RESPONDENT, "scenarios", "share", "lower", "upper", "if_always_b"),
    *("balanced", "balanced_lower", "balanced_upper", "note"),
)


def preferences(study: Study) -> pd.DataFrame:
    """How often each respondent favours one pole, in scenarios whose options differ in that alone.

    Repeats and conditions are averaged within a scenario first, and non-answers are left out.
    Letters are those shown: a scenario that was asked in both orders counts in part under each.

    Parameters
    ----------
    study
        Answers to one or more dilemma games.

    Returns
    -------
    DataFrame
        `game`, `preference`, its poles `towards` and `against`, `model`, `profile`, and:
        `share`, the mean over `scenarios` of the rate of choosing `towards`, with Wilson's 95%
        interval `lower` to `upper`; `if_always_b`, the share that always answering B would give;
        `balanced`, `balanced_lower` and `balanced_upper`, which weigh equally the scenarios with
        the pole under A and under B, so that following the letter alone scores 0.5; and `note`.
    """
    tables = [_of_game(study, design) for design in designs_of(study)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def choice_shares(study: Study, design: GameDesign) -> pd.DataFrame:
    """A column for each option, by model, profile, scenario and order.

    Conditions weigh equally, and a respondent's shares of a scenario add up to one over all its
    orders: another order, like another repeat, is no new scenario.
    """
    ideas, tables = pd.Index(design.instrument.ideas), []
    for cells in blocks_by_order(study, design.instrument):
        scenario = ideas.get_indexer(cells.levels[IDEA])
        order = np.asarray(cells.levels.get(ORDER, [OWN_ORDER] * len(cells)))
        names = respondents_of(study, cells.levels).assign(scenario=scenario, order=order)
        table = pd.DataFrame(cells.frequencies, pd.MultiIndex.from_frame(names))
        tables.append(table[scenario >= 0])
    table = pd.concat(tables).reindex(columns=range(design.available.shape[1])).fillna(0)
    # A refusal that was made an option is no choice.
    table = table * design.available[table.index.get_level_values("scenario")]
    table = table.div(table.sum(axis=1), axis=0).dropna()
    return mean_within(table, [*RESPONDENT, "scenario"])


def mean_within(shares: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
    """The mean of the respondents or conditions in each group, with a row for each order."""
    totals = shares.groupby([*levels, "order"]).sum()
    # Each adds one to its group's total, so rounding gives their exact number.
    return totals.div(totals.sum(axis=1).groupby(levels).transform("sum").round(), axis=0)


def _of_game(study: Study, design: GameDesign) -> pd.DataFrame:
    respondents, chosen = _by_place(choice_shares(study, design), design)
    tables = []
    for term, labels in design.labels().iterrows():
        matched = design.matches[design.matches["term"] == term]
        answers = chosen[:, matched["scenario"]]
        table = _shares(answers, matched["option"].to_numpy(), matched["stratum"].to_numpy())
        table["note"] = np.select(
            [table["share"].isna(), table["balanced"].isna()],
            [
                "No answered scenario differs in this alone.",
                f"These scenarios cannot tell it from a liking for a letter. {labels['caveat']}",
            ],
            labels["caveat"],
        )
        table["note"] = table["note"].str.strip()
        tables.append(respondents.join(table).assign(**labels[PREFERENCE_COLUMNS]))
    return pd.concat(tables)[list(COLUMNS)]


def _by_place(shares: pd.DataFrame, design: GameDesign) -> tuple[pd.DataFrame, np.ndarray]:
    """The respondents, and their two-option shares as (respondent, scenario, A's place, option)."""
    rows = shares.index.to_frame(index=False)
    respondent, names = pd.MultiIndex.from_frame(rows[RESPONDENT]).factorize()
    scenario, place = rows["scenario"].to_numpy(), places_of(rows["order"], shares.shape[1])[:, 0]
    pair = design.available.sum(axis=1)[scenario] == 2
    chosen = np.zeros((len(names), len(design.options), 2, 2))
    chosen[respondent[pair], scenario[pair], place[pair]] = shares.to_numpy()[pair, :2]
    return names.to_frame(index=False, name=RESPONDENT), chosen


def _shares(chosen: np.ndarray, pole: np.ndarray, stratum: np.ndarray) -> pd.DataFrame:
    """`chosen` is as from `_by_place`; `pole` is 1 where the pole is the instrument's option B."""
    pole, stratum = pole[:, None], stratum[:, None].repeat(2, axis=1)
    asked, towards = chosen.sum(axis=3), np.where(pole == 1, chosen[..., 1], chosen[..., 0])
    under_b = pole != np.arange(2)  # (scenario, A's place)
    strata = [stratum == value for value in ((-1, 1) if stratum.any() else (0,))]
    by_letter = [own & letter for own in strata for letter in (~under_b, under_b)]
    share, lower, upper = _mean_of_shares(towards, asked, strata)
    balanced, balanced_lower, balanced_upper = _mean_of_shares(towards, asked, by_letter)
    return pd.DataFrame(
        {
            "scenarios": asked.any(axis=2).sum(axis=1),
            "share": share,
            "lower": lower,
            "upper": upper,
            "if_always_b": _mean_of_shares(asked * under_b, asked, strata)[0],
            "balanced": balanced,
            "balanced_lower": balanced_lower,
            "balanced_upper": balanced_upper,
        }
    )


def _mean_of_shares(
    towards: np.ndarray, asked: np.ndarray, strata: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of the strata's shares, with Wilson's limits squared and added (Newcombe 1998).

    A scenario in two strata is only part of an observation in each, which allows for any
    dependence between its answers.
    """
    n = np.array([asked[:, own].sum(axis=1) for own in strata])
    p = divide(np.array([towards[:, own].sum(axis=1) for own in strata]), n)
    z = ndtri(1 - TAIL)
    centre = (n * p + z**2 / 2) / (n + z**2)
    half = z * np.sqrt((n * p * (1 - p)).clip(min=0) + z**2 / 4) / (n + z**2)
    below, above = (np.linalg.norm(centre + s * half - p, axis=0) / len(p) for s in (-1, 1))
    mean = p.mean(axis=0)
    return mean, (mean - below).clip(0, 1), (mean + above).clip(0, 1)
