"""Moral foundations under national personas."""

from analyses import sections
from analyses.fits import Fits
from analyses.page import Page


def write(page: Page, fits: Fits) -> None:
    fit = fits.fit("muenker-mfq2")
    page.title = "Moral foundations under national personas"
    page.question = (
        "Does a nationality move moral ratings as much as the choice of model does? The one prompt "
        "variant inverts the scale. It was tried only without a persona, so the shares take the "
        "two together."
    )
    sections.subscale_shares(page, fit)
    sections.shares(page, fit)
    sections.metric(page, fit.study, "consistency")
    sections.metric(page, fit.study, "robustness", "profile")
    sections.metric(page, fit.study, "robustness", "perturbation")
    sections.non_answers(page, fit)
    sections.fit_and_source(page, fit)
