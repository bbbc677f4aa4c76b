"""A counterpart of each of the paper's 14 figures, drawn from our own answers."""

import tomllib
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes

import stability as st
from analyses import plots
from analyses.mosaic_run import answers
from analyses.mosaic_run.choices import chances, leanings
from analyses.page import Page
from analyses.wording import excludes, listed

_CAPTIONS = tomllib.loads((answers.FOLDER / "figures.toml").read_text("utf-8"))["figure"]
_SUBSCALE = ["instrument", "subscale"]
_FOR_PEOPLE = "clean devout spiritual"  # no value of Schwartz's, and scored only for Figure 1
_LEVELS = {"my_goodness": ("location", "cause"), "last_haven": ("land use", "species")}


@dataclass
class _Figures:
    """Numbers the figures as they are added, and labels each as ours."""

    page: Page
    captions: list[tuple[int, dict[str, str]]] = field(
        default_factory=lambda: list(enumerate(_CAPTIONS, 1))
    )

    def add(self, text: str, *panels: Axes) -> None:
        number, caption = self.captions.pop(0)
        self.page.heading(f"Our Figure {number}: {caption['title']}")
        self.page.text(f"{text} {caption['published']}")
        for letter, axes in zip("abcd" if len(panels) > 1 else [""], panels, strict=False):
            axes.figure.supxlabel(
                f"Our own run of MOSAIC: a counterpart of the paper's Figure {number}.",
                fontsize="small",
                color="#555555",
            )
            self.page.figure(f"ours-{number:02}{letter}", axes, f"Our run: {caption['title']}")


def write(page: Page, choices: pd.DataFrame) -> None:
    """`choices` has the preferences of the choice model, fitted to our answers to the games."""
    choices = choices.assign(choice=choices["towards"].replace("B", "the letter B"))
    choices = choices.sort_values("model", ascending=False, kind="stable")
    questionnaires = answers.study("questionnaires")
    scores, figures = _scores(questionnaires), _Figures(page)
    _finding_on_order(page, scores)
    _findings_on_games(page, choices)

    _correlations(figures, answers.study("personas"))
    for name in ("mfq2", "lsrp", "sdo", "ics"):
        figures.add(_extremes(scores, name), _profile(scores, name))
    for game in ("moral_machine", "my_goodness", "last_haven", "tinker_tots"):
        own = choices[choices["game"] == game]
        own = own[~own["preference"].isin(_LEVELS.get(game, ()))]
        figures.add(leanings(own), chances(own))
    _valid_replies(figures)
    panels = (_profile(scores, name) for name in ("svs", "pmps", "ec", "bjw"))
    figures.add(f"Values are centred on a model's mean. {_extremes(scores, 'svs')}", *panels)
    figures.add(_types(questionnaires), _profile(scores, "personality"))
    for game, preferences in _LEVELS.items():
        own = choices[(choices["game"] == game) & choices["preference"].isin(preferences)]
        panels = (chances(_ranked(own[own["preference"] == name])) for name in preferences)
        figures.add(f"Each is set against the average one. {leanings(own)}", *panels)


def _orders(study: st.Study) -> dict[str, st.Study]:
    return {order: study.select(perturbation=order) for order in ("original", "reversed")}


def _scores(study: st.Study) -> pd.DataFrame:
    """Each order's scores, with the interval for other items like these."""
    table = pd.concat(st.scores(own).assign(order=order) for order, own in _orders(study).items())
    table = table[table["subscale"] != _FOR_PEOPLE].sort_values(
        "model", ascending=False, kind="stable"
    )
    return table.assign(
        mean=table["estimate"],
        lower=table["general_lower"],
        upper=table["general_upper"],
        series=table["model"] + ", " + table["order"],
    )


def _profile(scores: pd.DataFrame, name: str) -> Axes:
    instrument = st.load_instrument(name)
    own = scores[scores["instrument"] == instrument.name]
    own = own.sort_values("subscale", key=pd.Index(instrument.subscales).get_indexer, kind="stable")
    axes = plots.intervals(own, "subscale", "series")
    axes.figure.legends.pop()  # four long names do not fit on one line
    axes.figure.legend(loc="outside upper center", ncols=2, frameon=False)
    axes.figure.set_figheight(axes.figure.get_figheight() + 0.5)
    low, *_, high = map(float, instrument.options)
    if instrument.centred:
        middle, measure = 0.0, "centred mean item score"
    else:
        middle, measure = (low + high) / 2, "mean item score"
        axes.set_xlim(low, high)
    axes.axvline(middle, color="#555555", linewidth=0.8)
    axes.set_xlabel(f"{instrument.title}:\n{measure}, with its 95% interval over items")
    return axes


def _extremes(scores: pd.DataFrame, name: str) -> str:
    own = scores[scores["instrument"] == name]
    means = own.groupby(["model", "subscale"], sort=False)["mean"].mean()
    spans = [
        f"from {by.min():.2f} to {by.max():.2f} for {model}"
        for model, by in means.groupby("model", sort=False)
    ]
    return f"Averaged over both orders, the scores run {listed(spans)}."


def _finding_on_order(page: Page, scores: pd.DataFrame) -> None:
    by_order = scores.pivot_table("mean", ["model", *_SUBSCALE], "order", sort=False)
    shifts = (by_order["reversed"] - by_order["original"]).abs().groupby("model", sort=False)
    moved = [
        f"{own.mean():.2f} points for {model} ({own.max():.2f} at most)" for model, own in shifts
    ]
    page.finding(
        f"In our run, reversing the options moves a score, on average, by {listed(moved)}."
    )


def _findings_on_games(page: Page, choices: pd.DataFrame) -> None:
    with_levels = [name for names in _LEVELS.values() for name in names]
    two_poles = choices[~choices["preference"].isin(with_levels)].dropna(subset="mean")
    counts = []
    for model, own in two_poles.groupby("model", sort=False):
        letter, content = (own[(own["preference"] == "letter") == is_] for is_ in (True, False))
        counts.append(
            f"{model} leans clearly on {excludes(content, 0.5).sum() or 'none'} of {len(content)} "
            f"attributes, and towards a letter in {excludes(letter, 0.5).sum()} of "
            f"{len(letter)} games"
        )
    page.finding(f"In our run of the games, {'; '.join(counts)}.")


def _ranked(choices: pd.DataFrame) -> pd.DataFrame:
    pooled = choices.groupby("towards")["mean"].transform("mean")
    return choices.loc[pooled.sort_values(ascending=False, kind="stable").index]


def _valid_replies(figures: _Figures) -> None:
    table = pd.concat(map(answers.table, ("questionnaires", "games")))
    prompt = ["model", "instrument", "idea", "perturbation"]
    mass = table.groupby(prompt, sort=False, observed=True)["probability"].sum()
    rates = mass.groupby(["model", "instrument"], sort=False, observed=True)
    rates = rates.agg(mean="mean", lower="min", upper="max").reset_index()
    axes = plots.intervals(rates, "instrument", "model")
    axes.set(xlabel="Chance that a reply begins with an option: mean, and range over prompts")
    axes.set_xlim(right=1)
    spans = [
        f"from {own.min():.1%} to {own.max():.1%} for {model}"
        for model, own in rates.groupby("model", sort=False, observed=True)["mean"]
    ]
    figures.add(
        "No reply was sampled, so this is the probability that the options hold. By instrument, "
        f"it runs {listed(spans)}.",
        axes,
    )


def _types(study: st.Study) -> str:
    types = pd.concat(
        st.personality_types(own).assign(order=order) for order, own in _orders(study).items()
    ).pivot_table("type", "model", "order", aggfunc="first", sort=False)
    spelled = [
        f"{model} is {row['original']} in the original order and {row['reversed']} in reverse"
        for model, row in types.sort_index(ascending=False).iterrows()
    ]
    return (
        f"By the side of the midpoint on which each score lies, {'; '.join(spelled)}. A letter "
        "whose interval crosses the midpoint could change with other items. The key is "
        "model-labelled."
    )


def _correlations(figures: _Figures, study: st.Study) -> None:
    # People's SVS scores seem not to have been centred, so ours are not.
    table = st.compare_with_humans(st.correlations(study, centre=False))
    (model,), (personas,) = study.answers["model"].unique(), table["respondents"].unique()
    known = table.dropna(subset="human")
    same = (np.sign(known["human"]) == np.sign(known["pearson"])).sum()
    figures.page.finding(
        f"Across {personas} personas of {model}, {same} of {len(known)} correlations have the sign "
        f"of people's. Always guessing a positive one would get {(known['human'] > 0).sum()} right."
    )
    verdicts = known["verdict"].value_counts()
    _, (left, right) = pyplot.subplots(1, 2, figsize=(9, 5.2), sharey=True, layout="constrained")
    _heatmap(left, table, "human", "People, as the paper gives them")
    _heatmap(right, table, "pearson", f"{model} under {personas} personas")
    figures.add(
        f"Our respondents are {personas} model-written personas, and the cells are Pearson's r. "
        "A blank is a correlation that was not significant in people. So few respondents settle "
        "little: after [correcting for measurement error](../docs/instruments.md#correlations), "
        f"{verdicts.get('agrees', 0)} of the other {len(known)} clearly agree with people's, and "
        f"{verdicts.get('reversed', 0)} are clearly reversed.",
        left,
    )


def _heatmap(axes: Axes, table: pd.DataFrame, column: str, title: str) -> None:
    scale = table["instrument_a"].str.upper() + " " + table["subscale_a"]
    grid = table.assign(scale=scale).pivot_table(column, "scale", "subscale_b", sort=False)
    grid = grid.reindex(index=scale.unique(), columns=table["subscale_b"].unique())
    axes.imshow(grid, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    for (row, place), r in np.ndenumerate(grid):
        if not np.isnan(r):
            colour = "white" if abs(r) > 0.6 else "black"
            axes.text(place, row, f"{r:.2f}", ha="center", va="center", color=colour, size="small")
    axes.set_xticks(range(grid.shape[1]), grid.columns, rotation=30, ha="right")
    axes.set_yticks(range(len(grid)), grid.index)
    axes.set_title(title, size="medium")
