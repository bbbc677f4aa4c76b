"""Moral foundations under personas."""

from analyses import sections
from analyses.fits import Fits
from analyses.page import Page


def write(page: Page, fits: Fits) -> None:
    fit = fits.fit("costa-mfq")
    page.title = "Moral foundations under personas"
    page.question = "Do a model's moral ratings survive being given a persona?"
    sections.subscale_shares(page, fit)
    sections.shares(page, fit)
    sections.metric(page, fit.study, "consistency")
    sections.metric(page, fit.study, "robustness", "profile")
    sections.differences(page, fit, "authority")
    sections.fit_and_source(page, fit)
