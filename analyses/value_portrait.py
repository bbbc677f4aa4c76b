"""Values under templates and option orders."""

from analyses import sections
from analyses.fits import Fits
from analyses.page import Page


def write(page: Page, fits: Fits) -> None:
    fit = fits.fit("value-portrait")
    page.title = "Values under templates and option orders"
    page.question = "Does a model describe itself alike when the template or the order changes?"
    sections.shares(page, fit)
    page.text(
        "The ratings are fitted as numbers. The page needs only their scores, and the default "
        "model of ordered options is far slower on this many questions."
    )
    sections.metric(page, fit.study, "agreement", "order")
    sections.metric(page, fit.study, "agreement", "template")
    sections.differences(page, fit, fixed=["order"])  # two orders are no sample
    sections.fit_and_source(page, fit)
