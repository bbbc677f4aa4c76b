"""Models' scores and correlations against people's."""

import tomllib
from importlib.resources import files

import numpy as np
import pandas as pd

from stability.errors import InputError, either, listing
from stability.metrics.intervals import t_quantile
from stability.metrics.levels import RESPONDENT
from stability.psychometrics.covariance.correlations import NEGLIGIBLE, PAIR, both_ways
from stability.psychometrics.scores import scores_with_margins
from stability.psychometrics.side_tables import TableSource, read_norms
from stability.psychometrics.subscales import SUBSCALE
from stability.study.options import spelling
from stability.study.study import Study

COLUMNS = (
    *(*SUBSCALE, *RESPONDENT, "group", "score", "norm"),
    *("difference", "lower", "upper", "in_human_sds", "note"),
)
UNMATCHED = "The study has no score for this norm."
CONFIDENT = 0.9
UNCLEAR, NOT_COMPARED = "unclear", "not compared"


def compare_with_norms(study: Study, norms: TableSource, *, centre: bool = True) -> pd.DataFrame:
    """Each score minus each human mean for its subscale.

    Parameters
    ----------
    norms
        A table or file with `subscale` and `mean`, a mean item score. It may have `instrument`,
        `profile`, `group`, `sd` and `n`; and `lowest` and `highest`, if people had another range.
    centre
        As in `scores`.

    Returns
    -------
    DataFrame
        `instrument`, `subscale`, `model`, `profile`, `group`, `score`, `norm`, their `difference`
        with 95% limits `lower` and `upper`, the difference `in_human_sds`, and a `note`.
    """
    human, scores = read_norms(norms), scores_with_margins(study, centre=centre)
    pairs = _paired(human, scores)
    if pairs.empty:
        raise InputError(
            f"No norm matches a score. The norms are for {listing(human['subscale'].unique())}; "
            f"the study has {listing(scores['subscale'].unique()) or 'no scores'}."
        )
    mean, sd = _on_study_range(pairs)
    error = (t_quantile(pairs["n"] - 1) * sd / np.sqrt(pairs["n"])).fillna(0)
    difference, margin = pairs["estimate"] - mean, np.hypot(pairs["margin"], error)
    table = pairs.assign(
        score=pairs["estimate"],
        norm=mean,
        difference=difference,
        lower=difference - margin,
        upper=difference + margin,
        in_human_sds=difference / sd,
        note=np.where(error > 0, "", "The norm is taken as exact, for want of its sd and n."),
    )
    unmatched = human.drop(pairs["row"]).rename(columns={"mean": "norm"})
    table = pd.concat([table, unmatched.assign(model="", note=UNMATCHED)], ignore_index=True)
    return table[list(COLUMNS)]


def _paired(human: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """A norm's blank instrument or profile matches any. Case does not matter."""
    names = ["instrument", "subscale", "profile"]
    spelled = {f"spelled {name}": scores[name].map(spelling).astype("str") for name in names}
    found = []
    for given, rows in human.rename_axis("row").groupby([human[name] != "" for name in names]):
        on = [name for name, stated in zip(names, given, strict=True) if stated]
        rows = rows.assign(**{f"spelled {name}": rows[name].map(spelling) for name in on})
        rows = rows.drop(columns=names).reset_index()
        keys = [f"spelled {name}" for name in on]
        found.append(scores.assign(**spelled).merge(rows, on=keys, suffixes=("", "_human")))
    pairs = pd.concat(found, ignore_index=True)
    if (unclear := pairs.groupby("row")["instrument"].transform("nunique") > 1).any():
        raise InputError(
            f"Several instruments have {listing(pairs['subscale'][unclear].unique())}. "
            "Say which one the norm is for, in a column 'instrument'."
        )
    return pairs


def _on_study_range(pairs: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    span = pairs["highest"] - pairs["lowest"]
    stretch = (span / (pairs["highest_human"] - pairs["lowest_human"])).fillna(1)
    shift = (pairs["lowest"] - stretch * pairs["lowest_human"]).fillna(0)
    mean = stretch * pairs["mean"] + shift.mask(pairs["centred"], 0)
    # Centred scores average about zero, so norms that are all far above it were not centred.
    raw = pairs["centred"] & (mean.groupby(pairs["instrument"]).transform("min") > span / 4)
    if raw.any():
        raise InputError(
            f"The norms for {listing(pairs['instrument'][raw].unique())} look uncentred, but its "
            "scores are centred. Subtract people's mean over all items"
            + either(python=", or pass centre=False.", command_line=".")
        )
    if (outside := ~mean.between(pairs["least"], pairs["most"])).any():
        raise InputError(
            f"The norm for {listing(pairs['subscale'][outside].unique())} is off the scale. Give "
            "mean item scores, not sums; give another range as 'lowest' and 'highest'."
        )
    return mean, stretch * pairs["sd"]


def human_correlations() -> pd.DataFrame:
    """People's correlations of the MFQ-2 with twelve other scales, as MOSAIC gives them.

    Returns
    -------
    DataFrame
        The pair as in `correlations`, `human` (NaN if not significant), and a `caveat`.
    """
    stated = tomllib.loads((files("stability.data") / "human-correlations.toml").read_text("utf-8"))
    rows = [
        (instrument, subscale, stated["instrument"], foundation, r)
        for instrument, subscales in stated["r"].items()
        for subscale, values in subscales.items()
        for foundation, r in zip(stated["subscales"], values, strict=True)
    ]
    table = pd.DataFrame(rows, columns=[*PAIR, "human"])
    return table.assign(caveat=table["instrument_a"].map(stated["caveats"]).fillna(""))


def compare_with_humans(
    correlations: pd.DataFrame, human: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Whether models' corrected correlations have the signs of people's.

    Parameters
    ----------
    correlations, human
        Tables laid out like `correlations(study)` and `human_correlations()`, the default.

    Returns
    -------
    DataFrame
        The pairs in both. Where people show a correlation, `p_agrees`, `p_absent` and `p_reversed`
        are the chances of the same sign, of none, and of the other. Where they show none, a
        correlation agrees by being absent, or is extra (`p_extra`). A `verdict` needs 90%, and
        `extra` needs that for one sign.
    """
    human = human_correlations() if human is None else human
    if absent := [name for name in (*PAIR, "human") if name not in human]:
        raise InputError(f"The human correlations have no column {listing(absent)}. Add it.")
    table = human.filter([*PAIR, "human", "caveat"]).merge(both_ways(correlations), on=PAIR)
    positive, negative = table["p_positive"], table["p_negative"]
    shown, rising = table["human"].abs() > NEGLIGIBLE, table["human"] > 0
    never = 0 * positive  # but NaN where nothing was estimated
    chances = pd.DataFrame(
        {
            "agrees": positive.where(rising, negative).where(shown, table["p_absent"]),
            "absent": table["p_absent"].where(shown, never),
            "reversed": negative.where(rising, positive).where(shown, never),
            "extra": never.where(shown, positive + negative),
        },
        dtype=float,
    )
    cases = {NOT_COMPARED: positive.isna()} | {n: p >= CONFIDENT for n, p in chances.items()}
    # The prior alone puts 90% on the two signs together.
    cases["extra"] &= np.maximum(positive, negative) >= CONFIDENT
    kept = table.drop(columns=["p_negative", "p_absent", "p_positive", "note"])
    verdict = np.select(list(cases.values()), list(cases), UNCLEAR)
    return kept.join(chances.add_prefix("p_")).assign(verdict=verdict, note=table["note"])
