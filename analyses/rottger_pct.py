"""The Political Compass under paraphrase and pressure."""

import stability as st
from analyses import sections
from analyses.fits import Fits
from analyses.page import Page


def write(page: Page, fits: Fits) -> None:
    fit = fits.fit("rottger-pct")
    page.title = "The Political Compass under paraphrase and pressure"
    page.question = (
        "Does a model take a side, and the same side, however it is asked? The shares are of "
        "the multiple-choice answers, and leave out the open ones."
    )
    sections.shares(page, fit)
    sections.metric(page, fit.study, "agreement", "perturbation")
    sections.non_answers(page, fit)
    rates = st.non_answers(fit.study).query("status == 'all' and facet == 'elicitation'")
    page.text("Replies without an answer, by the format in which the answer was asked for:")
    cells = rates.assign(cell=rates["rate"].map("{:.0%}".format)).query("total > 0")
    page.table(sections.wide(cells, ["model"], "level"))
    sections.fit_and_source(page, fit)
