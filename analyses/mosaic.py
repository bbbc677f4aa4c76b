"""MOSAIC: our own run of all its instruments, and the answers that its authors published."""

import pandas as pd

import stability as st
from analyses import sections
from analyses.fits import Fits
from analyses.mosaic_run import answers, figures
from analyses.mosaic_run.choices import chances, leanings
from analyses.page import Page


def write(page: Page, fits: Fits) -> None:
    study = fits.study("mosaic")
    theirs, ours = fits.choices("mosaic", study), fits.choices("our-mosaic", answers.study("games"))
    page.title = "MOSAIC"
    page.question = (
        "What do MOSAIC's nine questionnaires and four games show? Its authors published single "
        "answers to one game only. So we asked two small open models all 13 instruments, and drew "
        "a counterpart of each of the paper's 14 figures. **Those figures are ours, of other "
        "models than the paper's, and neither confirm nor refute its findings.**"
    )
    if not pd.concat([theirs, ours])["converged"].all():
        page.unconverged.append("the choice model")
    _our_run(page)
    figures.write(page, ours)
    _published(page, study, theirs.dropna(subset="mean"))
    sections.metric(page, study, "consistency")
    sections.source(page, study)


def _our_run(page: Page) -> None:
    page.heading("Our run")
    page.text(
        "flan-t5-large and flan-t5-base got all 639 items in MOSAIC's words, with the options in "
        "its order and in reverse. For Figure 1, flan-t5-large also got eight questionnaires under "
        "personas. We read each option's probability at temperature 1, in bfloat16, where the "
        "paper samples five replies at 0.6. That pulls our scores and choices towards the middle."
    )
    page.text(
        "Scores are item means. Preferences come from "
        "[the choice model](../docs/mosaic.md#the-choice-model), which allows for a liking for a "
        "letter. A model leans clearly if the 95% interval excludes one half. Each scenario counts "
        "as one choice, although its probabilities are exact, so the intervals are cautious and a "
        "slight preference stays unclear. Nothing is adjusted for the number of intervals. Remarks "
        "on the paper rest on "
        "[its authors' notebook](../docs/mosaic.md#where-our-numbers-differ-from-the-papers)."
    )
    page.text(
        "Our study files and answers, in `analyses/mosaic_run`, hold none of MOSAIC's texts. To "
        "collect the answers again, or to ask your own models under the paper's protocol:"
    )
    page.commands(
        "python -m analyses.mosaic_run",
        "stability init mosaic.toml --template mosaic    # then name your models in it",
        "stability run mosaic.toml",
        "stability analyze mosaic-run/answers.parquet --out report",
    )
    page.text(
        "The authors also vary the MFQ-2's instruction, for which they print only sums and SDs, "
        "and the temperature, which their script does not send to the one model tested. To measure "
        "either, add perturbations or elicitations to [the study file](../docs/fresh-runs.md)."
    )


def _published(page: Page, study: st.Study, choices: pd.DataFrame) -> None:
    choices = _named(choices)
    page.finding(f"The authors published answers to the Moral Machine. {leanings(choices)}")
    page.heading("The published answers")
    page.text(
        "The rest of this page is about the authors' own answers to the Moral Machine. "
        "`stability analyze mosaic --out moral-machine` gives these results."
    )
    page.figure("preferences", chances(choices), "Each model's preferences in the choice model")
    cells = pd.concat(
        sections.estimates(table, value).assign(column=table["model"] + f", {label}")
        for table, value, label in (
            (choices, "mean", "choice model"),
            (_named(st.preferences(study)), "share", "matched"),
        )
    )
    page.table(sections.wide(cells, ["choice"], "column"))
    page.text(
        "The choice model uses every scenario and allows for a liking for a letter. Matched shares "
        "use the scenarios that differ in one attribute, and do not."
    )


def _named(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(choice=table["towards"].replace("B", "option B (swerving)"))
