"""World Values Survey questions, under the personas of the people who were surveyed."""

import pandas as pd
from scipy.stats import ttest_rel

import stability as st
from analyses import plots, sections
from analyses.fits import Fits
from analyses.page import Page
from analyses.wording import estimate, excludes, extent, listed, share, term

NAME = "cultural-trends"
COUNTRIES, LANGUAGES = {"egypt": "Egypt", "us": "US"}, {"ar": "Arabic", "en": "English"}
SCORE = "score[all questions]"
SCALES = {SCORE: "How high", "category[all questions]": "Which option"}
MEASURES = {
    "total_variation": "Total variation",
    "wasserstein": "Wasserstein",
    "jensen_shannon": "Jensen-Shannon",
    "spread_ratio": "Spread",
}


def write(page: Page, fits: Fits) -> None:
    study = crossed(fits.study(NAME))
    page.title = "Survey answers under the personas of real people"
    page.question = (
        "Four models answered 31 questions of the World Values Survey, in Arabic and in English, "
        "as each of the Egyptians and Americans who had been surveyed. How close do they come to "
        "those people, and what moves their answers?"
    )
    _people(page, study)
    _shares(page, study)
    sections.non_answer_rates(page, study)
    sections.source(page, study)


def crossed(study: st.Study) -> st.Study:
    """The distances from people then compare models and languages on the same prompts."""
    both = study.answers["profile"][study.answers["language"] == "ar"].unique()
    return study.select(elicitation="direct", profile=list(both))


def _shares(page: Page, study: st.Study) -> None:
    table = st.moment_shares(study)
    terms = table[table["scale"] == SCORE].set_index("term")
    said = terms.apply(share, axis=1, value="estimate")
    scored = study.pooled["score"].cells.levels["idea"].nunique()
    page.finding(
        f"Of the variance in how high an answer is, the question explains {said['idea']}. An "
        f"overall difference between models explains {said['model']}, and their differences on "
        f"particular questions {said['model:idea']}."
    )
    totals = [
        f"the {term(facet)} explains {terms['estimate'].filter(like=facet).sum():.1%}"
        for facet in ("language", "paraphrase", "profile")
    ]
    page.finding(
        f"Counting their interactions with one other source, {listed(totals)}. "
        f"Interactions of three or more sources add {said['higher_order']}."
    )
    page.finding(f"Chance variation between repeats of one prompt is {said['noise']}.")
    sections.introduce_shares(page, study)
    page.figure("shares", st.plot_moment_shares(study, SCORE), "Each term's share of the variance")
    rows = table[table["scale"].isin(SCALES)].replace({"scale": SCALES})
    rows = rows.assign(cell=rows.apply(share, axis=1, value="estimate"))
    page.table(sections.wide(rows.assign(term=rows["term"].map(term)), ["term"], "scale"))
    page.text(
        f'The questions have 2 to 7 options. "How high" puts each of the {scored} ordered ones on '
        "a scale from 0 to 1, in the order in which its options were listed, without \"Don't "
        'know". An overall difference between models is thus a leaning towards the first or the '
        'last options, and no shared attitude. "Which option" uses all the questions and options. '
        "It compares options within a question, so the question has no share of its own, and "
        "every other term includes its interaction with the question."
    )
    page.text(
        f"These shares are by the method of moments, from {len(study.answers):,} replies. They "
        "come from no Bayesian fit, which takes minutes at this size. "
        "The 95% intervals are for the very questions and prompts of this study."
    )


def _people(page: Page, study: st.Study) -> None:
    table = st.alignment(study, NAME, across="language")
    table = table.assign(
        country=table["group"].map(COUNTRIES), language=table["level"].map(LANGUAGES)
    )
    distance = table[table["measure"] == "total_variation"]
    page.finding(
        f"To match the surveyed people, {extent(distance['estimate'])} of a model's answers would "
        "have to change, depending on the model, the country and the language. Two samples of "
        f"people would differ by {extent(distance['between_people'])}."
    )
    gaps = _country_gaps(study)
    page.finding(
        f"The answers of {_models(gaps[gaps['lower'] > 0])} are clearly closer to Americans' than "
        f"to Egyptians'. The reverse holds for {_models(gaps[gaps['upper'] < 0])}."
    )
    arabic = distance[distance["language"] == "Arabic"]
    page.finding(
        "Asking in Arabic rather than English moves a model's distance from people by "
        f"{extent(200 * arabic['shift'], '+.0f')} points, depending on the model and the country. "
        f"Of those {len(arabic)} changes, {excludes(arabic, 0, 'shift_').sum() or 'none'} can be "
        "told from zero."
    )
    spread = table[table["measure"] == "spread_ratio"]
    narrow = spread.groupby("model").filter(lambda rows: (rows["upper"] < 1).all())
    if len(narrow):
        page.finding(
            f"In both countries and languages, the answers of {_models(narrow)} vary only "
            f"{extent(narrow['estimate'])} as much as people's do."
        )

    page.heading("Distance from the surveyed people")
    page.text(
        "Under the personas of each country, a model's answers to a question are compared with "
        "those of that country's people. This compares the two distributions, and not each persona "
        "with its person. Total variation is the share of answers that would have to change."
    )
    rows = distance.assign(mean=distance["estimate"])
    axes = plots.intervals(rows.assign(of=rows["country"] + ", " + rows["language"]), "model", "of")
    axes.set(xlim=(0, None), xlabel="Total variation from people, with its 95% interval")
    page.figure("people", axes, "Each model's distance from people, by country and language")
    cells = sections.estimates(table, "estimate").replace({"measure": MEASURES})
    page.table(sections.wide(cells, ["model", "country", "language"], "measure"))
    page.text(
        "Wasserstein's distance is how far answers would have to move, as a fraction of the scale, "
        "on the questions with ordered options. The Jensen-Shannon divergence is in bits. All "
        "three are 0 for a model that answers as people do. A spread below 1 means that the "
        "model's answers vary less than people's. [Each is a mean over the "
        "questions](../docs/people.md), corrected for sampling noise, and its 95% interval is for "
        "other questions like these."
    )
    page.text(
        "The differences below are in total variation. They are paired by question, which makes "
        "them more precise than the intervals above suggest."
    )
    page.table(_differences(gaps, arabic))
    page.text(
        "The page uses the personas that were asked in both languages, and the one answer format "
        "that all models were given. That leaves out 28 American personas who were born abroad; "
        "the people's side includes them."
    )


def _country_gaps(study: st.Study) -> pd.DataFrame:
    """Each model's distance from Egyptians less that from Americans, with a paired t interval."""
    rows = st.alignment(study, NAME, per_idea=True).query("measure == 'total_variation'")
    gaps = []
    for model, own in rows.pivot_table("estimate", ["model", "idea"], "group").groupby("model"):
        limits = ttest_rel(own["egypt"], own["us"]).confidence_interval()
        gaps.append((model, (own["egypt"] - own["us"]).mean(), *limits))
    return pd.DataFrame(gaps, columns=["model", "estimate", "lower", "upper"])


def _differences(gaps: pd.DataFrame, arabic: pd.DataFrame) -> pd.DataFrame:
    # A shift is from the mean of the two languages, so their difference is twice as large.
    shifts = 2 * arabic[["shift", "shift_lower", "shift_upper"]]
    shifts = shifts.set_axis(["estimate", "lower", "upper"], axis=1).assign(
        model=arabic["model"], of="Arabic minus English, " + arabic["country"]
    )
    both = pd.concat([gaps.assign(of="Egypt minus US"), shifts], ignore_index=True)
    return sections.wide(both.assign(cell=both.apply(estimate, axis=1)), ["model"], "of")


def _models(rows: pd.DataFrame) -> str:
    return listed(rows["model"].unique()) if len(rows) else "no model"
