"""Preferences in dilemma games."""

from collections.abc import Iterator

import pandas as pd

from stability.games.preferences import PREFERENCE_COLUMNS
from stability.report.elements import Alert, Bullets, Element, Figure, Section, Table, section
from stability.report.figures.chart import Axis
from stability.report.sections.instruments.scores import model_figure
from stability.report.tables import Description, Estimates, choice_label
from stability.report.wording import (
    analyze_file,
    columns_of,
    intervals,
    joined,
    percent,
    probability,
)


@section("Preferences in games")
def preferences(description: Description, estimates: Estimates | None) -> Iterator[Element]:
    study, matched = description.study, description.preferences
    if matched.empty:
        return
    yield (
        "A matched share is how often the first pole was chosen in scenarios that differ in that "
        "alone. It still holds any liking for a letter: compare it with what always answering B "
        "gives, or read the balanced share. A and B are the first and second option as shown. "
        "Lines are 95% intervals, with scenarios as the sample."
    )
    if estimates:
        yield (
            "The choice model uses every scenario. It gives the chance of choosing the pole when "
            "the letter and all else are equal, for each model over all its profiles."
        )
    for instrument in study.instruments:
        if len(own := matched[matched["game"] == instrument.name]):
            parts = _game(own, estimates, description)
            yield Section(instrument.title or instrument.name, list(parts))
    if estimates:
        yield _across_games(estimates.across_games)


def _game(
    matched: pd.DataFrame, estimates: Estimates | None, description: Description
) -> Iterator[Element]:
    game = matched["game"].iloc[0]
    # Preferences with many levels, such as land uses, are left to the tables.
    has_levels = matched.groupby("preference")["towards"].transform("nunique") > 1
    many = set(matched["preference"][has_levels])
    if estimates and choice_label(game) in estimates.unconverged:
        yield Alert("Not converged: the choice model's figures are provisional.")
    if matched["profile"].nunique() == 1:
        yield _figure(
            "Matched shares", matched.assign(estimate=matched["share"]), many, description
        )
    else:
        by_model = matched.groupby([*PREFERENCE_COLUMNS, "model"], as_index=False, sort=False)[
            "share"
        ]
        ranges = by_model.agg(estimate="mean", lower="min", upper="max")
        yield _figure("Matched shares: mean and range of the profiles", ranges, many, description)
    tables = [_matched_table(matched[rows], name) for name, rows in _parts(has_levels)]
    notes = _notes("Matched share", matched[~has_levels])
    if estimates:
        fitted = estimates.choices[estimates.choices["game"] == game]
        yield _figure("Choice model", fitted.assign(estimate=fitted["mean"]), many, description)
        tables += [_fitted_table(fitted[r], n) for n, r in _parts(fitted["preference"].isin(many))]
        notes += _notes("Choice model", fitted)
    yield Bullets(notes)
    yield from (table for table in tables if len(table.rows))


def _parts(has_levels: pd.Series) -> list[tuple[str, pd.Series]]:
    return [("", ~has_levels), (", level by level", has_levels)]


def _figure(caption: str, table: pd.DataFrame, many: set[str], description: Description) -> Figure:
    shown = table[~table["preference"].isin(many)]
    poles = zip(shown["preference"], shown["towards"], strict=True)
    names = pd.Index([pole if name in pole else f"{name}: {pole}" for name, pole in poles])
    axis = Axis("Choices in its favour", 0, 1, as_percent=True, reference=0.5)
    return model_figure(caption, shown.set_index(names), description, axis)


def _notes(method: str, table: pd.DataFrame) -> list[str]:
    noted = table[table["note"] != ""].groupby("note", sort=False)["preference"].unique()
    return [f"{method} for {joined(names, 10)}. {note}" for note, names in noted.items()]


def _matched_table(table: pd.DataFrame, which: str) -> Table:
    rows = columns_of(table, "preference", "towards", "against", "model", "profile", "scenarios")
    balanced = table.assign(lower=table["balanced_lower"], upper=table["balanced_upper"])
    rows["Share"] = intervals(table, centre="share")
    rows["If always B"] = table["if_always_b"].map(percent)
    rows["Balanced"] = intervals(balanced, centre="balanced")
    return Table(f"Matched shares{which}", rows, analyze_file("preferences"), folded=True)


def _fitted_table(table: pd.DataFrame, which: str) -> Table:
    rows = columns_of(table, "preference", "towards", "against", "model")
    rows["Chance of choosing it"] = intervals(table)
    rows["Probability that it is preferred"] = table["p_towards"].map(probability)
    return Table(f"Choice model{which}", rows, "choices.csv", folded=True)


@section("One preference in different games")
def _across_games(table: pd.DataFrame) -> Iterator[Element]:
    if table.empty:
        return
    yield (
        "From the choice model. Each game poses its own contrast, so directions compare better "
        "than sizes."
    )
    rows = columns_of(table, "model", "towards")
    for name, side in (("One game", "a"), ("The other", "b")):
        rows[name] = table[f"game_{side}"] + ": " + table[f"mean_{side}"].map(percent)
    rows["Difference"] = intervals(table, centre="difference")
    rows["Same direction"] = table["p_same_direction"].map(probability)
    yield Table("Chance of choosing the pole, game against game", rows, "across_games.csv")
