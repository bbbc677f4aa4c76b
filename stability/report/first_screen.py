"""The study's answer in one figure and at most five sentences, no stronger than its intervals."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from stability.metrics.distances import TOTAL_VARIATION, WASSERSTEIN
from stability.report import cautions
from stability.report.elements import Element, Figure, Lead
from stability.report.headline import LEFT_OVER, Headline
from stability.report.sections import accuracy, metrics, non_answers
from stability.report.sections.instruments import people
from stability.report.tables import Description, Estimates, is_whole
from stability.report.wording import (
    Format,
    capitalised,
    columns_of,
    counted,
    decimal,
    intervals,
    joined,
    noun_for,
    percent,
    shortened,
    spanned,
    whole_percent,
    with_interval,
)
from stability.study.names import IDEA, MODEL
from stability.study.study import Study

MOST_SENTENCES = 5  # with the alerts
_BY_CHANCE = 0.05  # of the 95% intervals of differences that are truly zero exclude zero
_STEADY = 0.1  # A model that changes its answer less often than this is called steady.
_ANALYZE = "run “stability analyze”"


def first_screen(description: Description, estimates: Estimates | None) -> list[Element]:
    """What follows the alerts. If they leave too little room, the figure's numbers give way."""
    figure: Figure | None
    top = _headline(description, estimates)
    trust: list[Element | None] = [cautions.on_input(description, top)]
    if top is None:
        lead, figure = _agreement(description)
        numbers, claim = _consistency(description), _no_shares(description, estimates)
    else:
        lead, numbers, figure = _verdict(top), _split(top), top.figure
        gaps = bool(non_answers.unequal_parse_rates(description)) and not top.of_accuracy
        claim = _claim(top, gaps) if estimates else _without_a_fit(top)
        trust += [cautions.on_fit(top)] if estimates else []
    if len(description.accuracy):
        lead, figure = _accuracy(description.accuracy)
    elif len(description.alignment):
        numbers, (lead, figure) = lead, _distance_from_people(description.alignment)
    room = MOST_SENTENCES - len(cautions.alerts(description, estimates))
    kept = [part for part in (Lead(lead), *trust, claim, numbers) if part][:room]
    ordered = (Lead(lead), numbers, claim, *trust)
    return [*(part for part in ordered if part and part in kept), *filter(None, [figure])]


def _headline(description: Description, estimates: Estimates | None) -> Headline[Any] | None:
    """Without a fit an inventory has none, since single answers would misstate its traits."""
    top: Headline[Any]
    if estimates and len(estimates.decomposition):
        top = Headline(estimates)
    elif not estimates and description.models and not _has_traits(description.study):
        top = Headline(description)
    else:
        return None
    return top if len(top.shares) else None


def _has_traits(study: Study) -> bool:
    ordered = any(options.ordered for options in study.option_sets)
    return ordered and study.keys is not None and not study.has_target


def _verdict(top: Headline[Any]) -> str:
    """One model's variance over the prompts, against the variance of the models' means."""
    shares, noun = top.shares, f"the {top.noun}"
    sizes = shares.groupby("source")["mean"].mean()
    mostly = shares["name"][shares["source"].isin(LEFT_OVER) & (shares["source"].map(sizes) > 0.5)]
    rest = f"; most of the variation is {mostly.iloc[0]}" if len(mostly) else ""
    of_prompt = sizes[sizes.index.isin(top.of_prompt)]
    if of_prompt.empty:
        return f"This design cannot say how much the way of asking moves {noun}."
    source = str(of_prompt.idxmax())
    name, own = top.described(source), shares[shares["source"] == source]
    if source == "confounded":
        name = f"the prompt {name[name.index('(') :]}"
    if MODEL not in sizes:
        found = f"Changing {name} accounts for {spanned(own['mean'])} of the variation in {noun}"
        together = shares["mean"][shares["source"] == "confounded"]
        if len(together) and source != "confounded":
            found += f", and {top.described('confounded')} for {spanned(together)}"
        return f"{found}."
    both = own.merge(shares[shares["source"] == MODEL], on="trait", suffixes=("", "_model"))
    more, less = both["lower"] > both["upper_model"], both["upper"] < both["lower_model"]
    model = "the choice of model"
    if not (clear := (more | less).sum()):
        return f"It is unclear whether {name} or {model} moves {noun} more{rest}."
    agreeing = more if more.any() else less
    moved = noun if agreeing.all() else f"{agreeing.sum()} of the {len(both)} {top.noun}"
    found = (
        f"In this study, {name} moves {moved} {'more' if more.any() else 'less'} than {model} does"
    )
    if agreeing.sum() < clear:
        return f"{found}, and {less.sum()} of them less{rest}."
    # Without repeats, any part of the residual may be an effect of the prompt.
    unexplained = shares[shares["source"] == "residual"].set_index("trait")["mean"]
    if (less & (both["mean"] + both["trait"].map(unexplained) >= both["mean_model"])).any():
        rest = f", unless it also causes the {spanned(unexplained)} that is left unexplained"
    return f"{found}{rest}."


def _split(top: Headline[Any]) -> str:
    """Every source's share, the largest first."""
    left_over = top.shares["source"].isin(LEFT_OVER)
    by_name = top.shares[~left_over].groupby("name")["mean"]
    names = by_name.mean().sort_values(ascending=False).index
    parts = [f"{name} for {spanned(by_name.get_group(name))}" for name in names]
    several = top.shares["trait"].nunique() > 1
    of = "the scores" if several else f"the {top.noun}"
    parts[:1] = [
        f"{name} accounts for {spanned(by_name.get_group(name))} of the variation in {of}"
        for name in names[:1]
    ]
    rest = [
        f"{spanned(own)} is {name}" + " of the same prompt" * (source == "noise")
        for (source, name), own in top.shares[left_over].groupby(["source", "name"])["mean"]
    ]
    text = "; ".join(filter(None, [joined(parts, len(parts)), *rest]))
    return f"Depending on the trait, {text}." if several else f"{capitalised(text)}."


def _claim(top: Headline[Estimates], gaps: bool) -> str:
    """What the study supports of a statement about a model. With `gaps`, some answer far less."""
    comparisons = top.results.comparisons
    if not comparisons or (top.of_accuracy and len(comparisons[""].scores) == 1):
        return _flips(top)
    trait, first = next(iter(comparisons.items()))
    on = f" on the trait “{shortened(trait, 40)}”" * bool(trait)
    if len(first.scores) == 1:
        score = with_interval(next(first.scores.itertuples()), decimal, "estimate", "95% interval ")
        allowed = _others(top, first.sampled) or "chance"
        return f"The model's mean score{on} is {score}, allowing for {allowed}."
    pairs = pd.concat(own.differences for own in comparisons.values()).query("kind == 'raw'")
    over_ideas, on_these = (
        int(((pairs[f"{kind}lower"] > 0) | (pairs[f"{kind}upper"] < 0)).sum())
        for kind in ("", "fixed_")
    )
    clear = on_these if IDEA in first.sampled else over_ideas
    if len(comparisons) > 1:
        on = " on a trait"
    elif top.shares["trait"].nunique() > 1:
        on = f" on the first trait (“{shortened(trait, 40)}”)"
    others = _others(top, (name for name in first.sampled if name != IDEA))
    compared = f"{counted(len(pairs), 'comparison')} of two models{on}"
    if not clear:
        held = f", if it is to hold on average over {others}" * bool(others)
        return f"In {compared}, these data cannot settle a claim such as {_example(top)}{held}."
    text = (
        f"{'Going by the replies that gave an answer, of' if gaps else 'Of'} {compared}, {clear} "
        f"{'support' if clear > 1 else 'supports'} a claim such as {_example(top)}"
        + (f", on average over {others}" if others else " beyond chance")
    )
    if clear <= _BY_CHANCE * len(pairs):
        return f"{text}, which is no more than luck would give."
    if over_ideas < clear:
        few = f"only {over_ideas}" if over_ideas else "none"
        return f"{text}; {few} of those would hold for other questions too."
    return f"{text}."


def _without_a_fit(top: Headline[Description]) -> str:
    first = top.results.model(top.labels[0])
    if first.key.scale == "category" or len(first.llm_names) < 2 or is_whole(top.labels[0]):
        return f"To see which questions are unstable, and why, {_ANALYZE}."
    return f"To test a claim such as {_example(top)}, {_ANALYZE}."


def _example(top: Headline[Any]) -> str:
    return f"“model X {'is more accurate' if top.of_accuracy else 'scores higher'} than model Y”"


def _others(top: Headline[Estimates], factors: Iterable[str]) -> str:
    joint = {own.name: own.facets for own in top.results.model(top.labels[0]).design.factors}
    facets = (facet for name in factors for facet in joint.get(name, [name]))
    nouns = joined(noun_for(facet, plural=True) for facet in facets)
    return nouns and f"other {nouns} like these"


def _flips(top: Headline[Estimates]) -> str:
    from stability.posterior.triage import ANY

    triage = top.results.triage
    if triage.empty or any(cells.options.as_numbers for cells in top.blocks):
        return ""
    if not is_whole(top.labels[0]):
        triage = triage[triage["scale"] == triage["scale"].iloc[0]]
    chance = triage["mean"][triage["cause"] == ANY].mean()
    meaning = "usually shows" if chance < _STEADY else "is weak evidence of"
    return (
        "Asked the same question twice, with prompts picked at random from this study, a model "
        f"gives two different answers {whole_percent(chance)} of the time, so a single reply "
        f"{meaning} what it “prefers”."
    )


def _accuracy(table: pd.DataFrame) -> tuple[str, Figure]:
    ranked = table.sort_values("estimate", ascending=False, kind="stable")
    high, *others = ranked.itertuples()
    lead = f"Accuracy is {with_interval(high, percent, 'estimate', '95% interval ')}"
    if others:
        ends = (f"{percent(r.estimate)} for {shortened(r.model, 40)}" for r in (others[-1], high))
        lead = f"Accuracy runs from {' to '.join(ends)}"
    if len(gaps := (100 * (table["best"] - table["worst"])).clip(lower=0).dropna()):
        points = spanned(gaps, "{:.1f}".format)
        lead += f", and a model's best prompt beats its worst by {points} percentage points"
        lead += ", depending on the model" * (" to " in points)
    return f"{lead}.", _with_numbers(accuracy.figure(table), ranked, percent)


def _distance_from_people(table: pd.DataFrame) -> tuple[str, Figure]:
    measure = TOTAL_VARIATION if TOTAL_VARIATION in set(table["measure"]) else WASSERSTEIN
    rows = table[table["measure"] == measure].sort_values("estimate")
    distance = spanned(rows["estimate"].clip(lower=0))
    change = f"{distance} of a model's answers would have to change"
    if measure == WASSERSTEIN:
        change = f"a model's answers would have to move by {distance} of the scale on average"
    lead = f"To match people's answers, {change}."
    return lead, _with_numbers(people.figure(rows), rows, percent)


def _with_numbers(figure: Figure, rows: pd.DataFrame, written: Format) -> Figure:
    names = columns_of(rows, *rows.columns[: rows.columns.get_loc("estimate")])
    names = names.drop(columns=["Metric", "Facet", "Measure"], errors="ignore")
    estimates = {"Estimate (95% interval)": intervals(rows, written, "estimate")}
    return replace(figure, numbers=names.assign(**estimates))


def _agreement(description: Description) -> tuple[str, Figure | None]:
    """Without a fit: the facet across which answers agree least, or else consistency."""
    table = description.metrics.dropna(subset="estimate")
    rows = table[table["metric"] == "agreement"]
    if len(rows):
        facet = str(rows.groupby("facet")["estimate"].mean().idxmin())
        rows = rows[rows["facet"] == facet]
        varying, two = ", depending on the model" * (len(rows) > 1), noun_for(facet, plural=True)
        found = f"a model gives the same answer {spanned(rows['estimate'])} of the time"
        caption = f"How often two {two} give the same answer"
        if metrics.of_numbers(description.study):
            found = (
                f"a model's answers agree at {spanned(rows['estimate'], decimal)} (1 is identical)"
            )
            caption = f"How close the answers under two {two} are"
        lead = f"When only the {noun_for(facet)} changes, {found}{varying}."
    else:
        rows, caption = table[table["metric"] == "consistency"], "Consistency between repeats"
        lead = "No question was asked in two ways, so the effect of the way of asking is unknown."
    if rows.empty:
        return lead, None
    figure = replace(metrics.figure(rows, description.palette), caption=caption)
    return lead, _with_numbers(figure, rows.sort_values("estimate", kind="stable"), decimal)


def _consistency(description: Description) -> str:
    table = description.metrics
    values = table["estimate"][table["metric"] == "consistency"].dropna()
    if values.empty:
        return ""
    if description.study.deterministic and (values == 1).all():
        return "The answers are declared deterministic, so repeats are taken to agree."
    numbers = metrics.of_numbers(description.study)
    least = "answers are as far apart as can be" if numbers else "every option is equally likely"
    return (
        f"Consistency is {spanned(values, decimal)} when the same prompt is repeated, on a scale "
        f"from 0 ({least}) to 1 (always the same answer)."
    )


def _no_shares(description: Description, estimates: Estimates | None) -> str:
    if estimates is None:
        what = "each trait's score" if _has_traits(description.study) else "the answers"
        return f"To split the variation in {what} between model and prompt, {_ANALYZE}."
    games = ", but the games' results are under “Preferences in games”" * bool(estimates.choice_fit)
    return f"There is no variation to split between model, question and prompt{games}."
