"""Do the same facets dominate everywhere?"""

from collections.abc import Mapping
from contextlib import suppress

import pandas as pd
from matplotlib.ticker import PercentFormatter

import stability as st
from analyses import plots, sections
from analyses.fits import Fits, UnavailableError
from analyses.page import Page
from analyses.wording import leaders, listed, share

# Those with ratings. Where options are per idea, as in MOSAIC, the idea has no share to compare.
STUDIES = (
    "costa-mfq",
    "value-portrait",
    "rottger-pct",
    "muenker-mfq2",
    "petrov-personas",
)
ASKING = "way of asking"
_PARTS = {"model": "model", "idea": "idea", "model:idea": "model × idea"}


def write(page: Page, fits: Fits) -> None:
    available = {}
    for name in STUDIES:
        with suppress(UnavailableError):
            available[name] = fits.fit(name)
    if len(available) < 2:
        raise UnavailableError("Fewer than two studies could be loaded.")
    compare(page, available)


def compare(page: Page, fits: Mapping[str, st.Fit]) -> None:
    page.title, page.question = "Across studies", "Do the same facets dominate everywhere?"
    page.unconverged += [name for name, fit in fits.items() if not fit.converged]
    table = pd.concat([_parts(fit).assign(study=name) for name, fit in fits.items()])
    _findings(page, table)
    page.heading("Shares of the variance of the scores")
    axes = plots.intervals(table, "study", "term")
    axes.set(xlim=(0, None), xlabel="Share of variance, with its 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    page.figure("shares", axes, "Four parts of the variance in each study")
    cells = table.assign(
        cell=table.apply(share, axis=1), study=[f"[{name}]({name}.md)" for name in table["study"]]
    )
    page.table(
        sections.wide(cells, ["study"], "term").assign(
            Unexplained=[_unexplained(fit) for fit in fits.values()],
            Levels=[_levels(fit.study) for fit in fits.values()],
        )
    )
    page.text(
        "The four parts do not overlap. The way of asking is every term with a perturbation, "
        "profile or elicitation in it. Each study chose its own models, items and prompts, and a "
        "share grows with the spread of the levels chosen. So this compares the studies, and is no "
        "estimate for LLMs in general."
    )
    page.heading("Sources")
    known = [entry for entry in st.datasets().itertuples() if entry.name in fits]
    page.bullets([f"`{e.name}`: {e.citation} (licence: {e.licence})" for e in known])


def _parts(fit: st.Fit) -> pd.DataFrame:
    roles = sections.on_main_scale(fit, fit.by_role())
    asking = sections.on_main_scale(fit, fit.way_of_asking()).assign(term=ASKING)
    named = roles[roles["term"].isin(_PARTS)].replace({"term": _PARTS})
    return pd.concat([named, asking]).assign(floor="residual" in set(roles["term"]))


def _findings(page: Page, table: pd.DataFrame) -> None:
    first = {name: leaders(rows) for name, rows in table.groupby("study", sort=False)}
    clear = pd.Series({name: terms[0] for name, terms in first.items() if len(terms) == 1})
    if clear.nunique() > 1:
        verdict = "No: the largest part differs between studies."
    elif len(clear) == len(first):
        verdict = "In these studies, yes."
    else:
        verdict = "The intervals leave it open."
    where = [f"{term} in {listed(names)}" for term, names in clear.groupby(clear).groups.items()]
    where += [f"unclear in {name}, between {listed(t)}" for name, t in first.items() if len(t) > 1]
    page.finding(f"**{verdict}** It is {'; '.join(where)}.")
    for term in ("model", ASKING):
        ranked = table[table["term"] == term].sort_values("mean")
        low, high = ranked.iloc[0], ranked.iloc[-1]
        page.finding(
            f"The {term} explains from {share(low)} in {low['study']} "
            f"to {share(high)} in {high['study']}."
        )
    if floors := list(table["study"][table["floor"]].unique()):
        page.finding(
            f"With too few repeats, as in {listed(floors)}, the way of asking is a floor: more of "
            "it may lie in the residual, and could change which part is largest. Those shares are "
            "of the model's mean for each cell, and are only roughly comparable with the others."
        )


def _levels(study: st.Study) -> str:
    return ", ".join(f"{study.answers[facet].nunique()} {facet}" for facet in study.facets)


def _unexplained(fit: st.Fit) -> str:
    row = sections.on_main_scale(fit, fit.by_role()).query("term in ['noise', 'residual']").iloc[0]
    return f"{row['term']} {row['mean']:.1%}"
