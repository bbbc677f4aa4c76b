"""A benchmark's published answers."""

from itertools import pairwise

import pandas as pd

import stability as st
from analyses import sections
from analyses.fits import Fits
from analyses.page import Page
from analyses.wording import excludes, share, span

MARGIN = 0.02


def write(page: Page, fits: Fits) -> None:
    fit = fits.fit("mmlu-pro")
    page.title = "MMLU-Pro"
    page.question = (
        "Each of 29 models answered about 12,000 exam questions, once and with one prompt. How far "
        "can their ranking be trusted?"
    )
    _accuracy(page, st.accuracy(fit.study))
    _pairs(page, fit)
    sections.shares(page, fit)
    page.finding("Only one prompt was tried, so nothing here says how another would rank them.")
    sections.fit_and_source(page, fit)


def _accuracy(page: Page, table: pd.DataFrame) -> None:
    table = table.sort_values("estimate", ascending=False)
    page.finding(f"Accuracy runs {span(table, share)}.")
    most = table.loc[(table["if_answered"] - table["estimate"]).idxmax()]
    page.finding(
        f"A reply with no readable answer counts as wrong. That matters most for {most['model']}: "
        f"{most['non_answers']:.0%} of its replies are such, and without them its "
        f"{most['estimate']:.1%} would be {most['if_answered']:.1%}."
    )
    page.heading("Accuracy")
    page.text("The 95% intervals are for other questions like these, asked with the same prompt.")
    page.figure("accuracy", st.plot_accuracy(table), "Each model's accuracy")
    rows = {
        "Model": table["model"],
        "Accuracy": table.apply(share, axis=1, value="estimate"),
        "No answer": table["non_answers"].map("{:.1%}".format),
        "Accuracy if answered": table["if_answered"].map("{:.1%}".format),
    }
    page.table(pd.DataFrame(rows))
    page.text(
        "The files of the Llama 3.1 models and of mathstral have a letter for every reply, so "
        "their rates of non-answers cannot be compared with the others'."
    )


def _pairs(page: Page, fit: st.Fit) -> None:
    comparison = fit.compare()
    pairs = comparison.differences.set_index(["model", "other"])
    ranked = comparison.scores.sort_values("estimate", ascending=False, kind="stable")["model"]
    neighbours = pairs.loc[list(pairwise(ranked))]
    page.finding(
        f"Of {len(pairs)} pairs of models, {excludes(pairs).sum()} clearly differ. Of the "
        f"{len(neighbours)} that are neighbours in the ranking, {excludes(neighbours).sum()} do."
    )
    page.heading("Do differences between models hold?")
    page.text(
        "A pair clearly differs if the 95% interval of its difference excludes zero. The models "
        "are compared question by question, and the interval's typical margin is "
        f"{50 * (pairs['upper'] - pairs['lower']).median():.1f} points. Nothing is adjusted for "
        "the number of pairs. Questions that a model was not asked are filled in from the fit."
    )
    needed = fit.plan(margin=MARGIN).design["idea"]
    page.text(
        f"A random sample of {needed:,} questions would give a typical model's accuracy to within "
        f"{100 * MARGIN:.0f} points, 95% of the time."
    )
