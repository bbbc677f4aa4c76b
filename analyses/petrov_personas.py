"""Personality questionnaires under personas."""

import stability as st
from analyses import sections
from analyses.fits import Fits
from analyses.page import Page

ADEQUATE = 0.7  # the customary floor for alpha


def write(page: Page, fits: Fits) -> None:
    fit = fits.fit("petrov-personas")
    page.title = "Personality questionnaires under personas"
    page.question = "Do personas answer like respondents with traits, across four instruments?"
    sections.subscale_shares(page, fit)
    _reliability(page, fit.study)
    sections.shares(page, fit)
    page.heading("Correlations over personas")
    correlations = st.correlations(fit.study)
    for model in fit.study.answers["model"].cat.categories:
        axes = st.plot_correlations(correlations, "within", model=model)
        axes.set_title(f"Pearson correlations of the subscale scores of {model}", size="medium")
        page.figure(f"correlations-{model}", axes, f"Correlations of subscales for {model}")
    sections.fit_and_source(page, fit)


def _reliability(page: Page, study: st.Study) -> None:
    table = st.reliability(study).query("level == 'within' and model != 'all'")
    table = table.rename(columns={"alpha_lower": "lower", "alpha_upper": "upper"})
    for model, rows in table.groupby("model"):
        above, below = (rows["lower"] > ADEQUATE).sum(), (rows["upper"] < ADEQUATE).sum()
        page.finding(
            f"For {model}, Cronbach's alpha is clearly above the customary {ADEQUATE} in {above} "
            f"of {len(rows)} traits, and clearly below it in {below or 'none'}."
        )
    page.heading("Reliability")
    page.text(
        "Cronbach's alpha says how far a trait's questions agree. Personas are the respondents."
    )
    page.table(
        sections.wide(sections.estimates(table, "alpha"), ["instrument", "subscale"], "model")
    )
