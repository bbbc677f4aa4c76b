"""Does the same source of variation matter most everywhere?"""

import re
from collections.abc import Mapping
from contextlib import suppress

import pandas as pd
from matplotlib.ticker import PercentFormatter

import stability as st
from analyses import cultural_trends, plots, sections
from analyses.fits import Fits, UnavailableError
from analyses.page import Page
from analyses.wording import leaders, listed, share, term

# Those with ratings. Where options are per idea, as in MOSAIC, the idea has no share to compare.
STUDIES = (
    "costa-mfq",
    "value-portrait",
    "rottger-pct",
    "muenker-mfq2",
    "petrov-personas",
    "cultural-trends",
    "moth-mfv",
)
PROMPT = "prompt"
_PARTS = [*map(term, ("model", "idea", "model:idea")), PROMPT]


def write(page: Page, fits: Fits) -> None:
    available = {}
    for name in STUDIES:
        with suppress(UnavailableError):
            study = fits.study(name)
            available[name] = (
                cultural_trends.crossed(study) if name == cultural_trends.NAME else study
            )
    if len(available) < 2:
        raise UnavailableError("Fewer than two studies could be loaded.")
    compare(page, available)


def compare(page: Page, studies: Mapping[str, st.Study]) -> None:
    page.title = "Across studies"
    page.question = "Does the same source of variation matter most everywhere?"
    whole = pd.concat([_parts(study).assign(study=name) for name, study in studies.items()])
    table, rest = whole[whole["term"].isin(_PARTS)], whole[~whole["term"].isin(_PARTS)]
    _findings(page, table, list(rest["study"][rest["term"] == "residual"]))
    page.heading("Shares of the variance in how high a single answer is")
    axes = plots.intervals(table, "study", "term")
    axes.set(xlim=(0, None), xlabel="Share of variance, with its 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    page.figure("shares", axes, "Four parts of the variance in each study")
    cells = table.assign(
        cell=table.apply(share, axis=1), study=[f"[{name}]({name}.md)" for name in table["study"]]
    )
    page.table(
        sections.wide(cells, ["study"], "term").assign(
            Unexplained=[f"{row.term} {row.mean:.1%}" for row in rest.itertuples()],
            Design=[_levels(study) for study in studies.values()],
        )
    )
    page.text(
        "The four parts do not overlap. The prompt stands for the persona, the wording, the "
        "language and the answer format, with all their interactions. Each study chose its own "
        "models, questions and prompts, and a share grows with the variety of those chosen. So "
        "this compares the studies, and is no estimate for LLMs in general."
    )
    page.text(
        "All shares are by the method of moments. They can differ from a fit's on the study's own "
        "page, by several points if many answers are missing. A part that sums several terms has "
        "the sum of their 95% limits, which is wider than it need be."
    )
    page.heading("Sources")
    known = [entry for entry in st.datasets().itertuples() if entry.name in studies]
    page.bullets([f"`{e.name}`: {e.citation} (licence: {e.licence})" for e in known])


def _parts(study: st.Study) -> pd.DataFrame:
    """The four parts and what is left, on the first score scale: the pooled one, if any."""

    def part(name: str) -> str:
        if name in ("noise", "residual"):
            return name
        roles = {study.roles.get(facet, PROMPT) for facet in re.split("[:+]", name)}
        return term(":".join(sorted(roles, reverse=True))) if roles <= {"model", "idea"} else PROMPT

    shares = st.moment_shares(study, scale="score").rename(columns={"estimate": "mean"})
    shares = shares[shares["scale"] == shares["scale"].iloc[0]]
    parts = shares.groupby(shares["term"].map(part))[["mean", "lower", "upper"]].sum().clip(0, 1)
    return parts.reindex([*_PARTS, "noise", "residual"]).dropna().reset_index()


def _findings(page: Page, table: pd.DataFrame, unrepeated: list[str]) -> None:
    first = {name: leaders(rows) for name, rows in table.groupby("study", sort=False)}
    clear = pd.Series({name: terms[0] for name, terms in first.items() if len(terms) == 1})
    if clear.nunique() > 1:
        verdict = "No: the largest part differs between studies."
    elif len(clear) == len(first):
        verdict = "In these studies, yes."
    else:
        verdict = "The intervals leave it open."
    where = [f"the {part} in {listed(own)}" for part, own in clear.groupby(clear).groups.items()]
    where += [f"unclear in {name}, between {listed(t)}" for name, t in first.items() if len(t) > 1]
    page.finding(f"**{verdict}** It is {'; '.join(where)}.")
    page.finding(
        "Here the model's part is only the overall difference between models. The studies' own "
        "pages add model × question to it, and so may name another source as the largest."
    )
    for part, name in ("model", "An overall difference between models"), (PROMPT, "The prompt"):
        ranked = table[table["term"] == part].sort_values("mean")
        low, high = ranked.iloc[0], ranked.iloc[-1]
        page.finding(
            f"{name} explains from {share(low)} in {low['study']} "
            f"to {share(high)} in {high['study']}."
        )
    if unrepeated:
        page.finding(
            f"In {listed(unrepeated)}, too few prompts were repeated to tell chance from the "
            "prompt's finer effects. There the prompt's share is a lower bound, and more of it may "
            "lie in the residual."
        )


def _levels(study: st.Study) -> str:
    sizes = {facet: study.answers[facet].nunique() for facet in study.facets}
    return ", ".join(f"{n} {term(facet)}s" for facet, n in sizes.items() if n > 1)
