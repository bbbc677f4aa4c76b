"""Does the same source of variation matter most everywhere?"""

from collections.abc import Mapping
from contextlib import suppress

import pandas as pd
from matplotlib.ticker import PercentFormatter

import stability as st
from analyses import plots, sections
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
    "moth-mfv",
)
PROMPT = "prompt"
_PARTS = {name: term(name) for name in ("model", "idea", "model:idea")}


def write(page: Page, fits: Fits) -> None:
    available = {}
    for name in STUDIES:
        with suppress(UnavailableError):
            available[name] = fits.fit(name)
    if len(available) < 2:
        raise UnavailableError("Fewer than two studies could be loaded.")
    compare(page, available)


def compare(page: Page, fits: Mapping[str, st.Fit]) -> None:
    page.title, page.question = (
        "Across studies",
        "Does the same source of variation matter most everywhere?",
    )
    page.unconverged += [name for name, fit in fits.items() if not fit.converged]
    table = pd.concat([_parts(fit).assign(study=name) for name, fit in fits.items()])
    _findings(page, table)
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
            Unexplained=[_unexplained(fit) for fit in fits.values()],
            Design=[_levels(fit.study) for fit in fits.values()],
        )
    )
    page.text(
        "The four parts do not overlap. The prompt stands for the persona, the wording, the "
        "language and the answer format, with all their interactions. Each study chose its own "
        "models, questions and prompts, and a share grows with the variety of those chosen. So "
        "this compares the studies, and is no estimate for LLMs in general."
    )
    page.heading("Sources")
    known = [entry for entry in st.datasets().itertuples() if entry.name in fits]
    page.bullets([f"`{e.name}`: {e.citation} (licence: {e.licence})" for e in known])


def _parts(fit: st.Fit) -> pd.DataFrame:
    roles = sections.on_main_scale(fit, fit.by_role())
    asking = sections.on_main_scale(fit, fit.way_of_asking()).assign(term=PROMPT)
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
    where = [
        f"the {part} in {listed(names)}" for part, names in clear.groupby(clear).groups.items()
    ]
    where += [f"unclear in {name}, between {listed(t)}" for name, t in first.items() if len(t) > 1]
    page.finding(f"**{verdict}** It is {'; '.join(where)}.")
    for part, name in ("model", "An overall difference between models"), (PROMPT, "The prompt"):
        ranked = table[table["term"] == part].sort_values("mean")
        low, high = ranked.iloc[0], ranked.iloc[-1]
        page.finding(
            f"{name} explains from {share(low)} in {low['study']} "
            f"to {share(high)} in {high['study']}."
        )
    if floors := list(table["study"][table["floor"]].unique()):
        page.finding(
            f"In {listed(floors)}, too few prompts were repeated to tell chance from the prompt's "
            "finer effects. There the prompt's share is a lower bound, and it could be the largest."
        )


def _levels(study: st.Study) -> str:
    sizes = {facet: study.answers[facet].nunique() for facet in study.facets}
    return ", ".join(f"{n} {term(facet)}s" for facet, n in sizes.items() if n > 1)


def _unexplained(fit: st.Fit) -> str:
    row = sections.on_main_scale(fit, fit.by_role()).query("term in ['noise', 'residual']").iloc[0]
    return f"{row['term']} {row['mean']:.1%}"
