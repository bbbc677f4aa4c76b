"""Moral ratings, read from each model in six ways."""

import pandas as pd
from scipy.stats import chi2

import stability as st
from analyses import sections
from analyses.fits import Fits
from analyses.page import Page
from analyses.wording import extent

CONTROL = "Social Norms"  # These vignettes break a convention, and are no moral foundation.
# The author's posterior medians, quoted from results/derived/variance_ratio_v2.csv.
AUTHOR = pd.DataFrame.from_dict(
    {
        "Authority": (0.510, 0.466, 0.469, 0.231, 0.957),
        "Care": (0.260, 0.228, 0.181, 0.081, 0.369),
        "Fairness": (0.564, 0.515, 0.408, 0.199, 0.810),
        "Liberty": (0.398, 0.366, 0.317, 0.153, 0.633),
        "Loyalty": (0.211, 0.207, 0.181, 0.089, 0.355),
        "Sanctity": (0.360, 0.290, 0.246, 0.102, 0.527),
        CONTROL: (0.091, 0.105, 0.133, 0.067, 0.240),
    },
    "index",
    columns=["one_residual", "all_scores", "headline", "lower", "upper"],
)
STEPS = {
    "ours": "Ours",
    "their_definition": "1. Their definition",
    "their_terms": "2. Their terms",
    "one_residual": "3. Their estimator",
    "all_scores": "4. Their residuals",
    "headline": "5. Their exclusions",
}


def write(page: Page, fits: Fits) -> None:
    fit = fits.fit("moth-mfv")
    page.title = "Moral ratings, read from each model in six ways"
    page.question = (
        "A rating can be read from a model's text or from the probabilities of its tokens. Does "
        "that method, which we call the answer format, change which models seem strict?"
    )
    _against_the_author(page, fit.study)
    sections.shares(page, fit)
    sections.fit_and_source(page, fit)


def ratios(study: st.Study) -> dict[str, float]:
    """Model × method over model variance: ours, and what the author's analysis would make of it.

    The steps follow from the expected mean squares of a model × idea × method table.
    """
    share = st.moment_shares(study, scale="score").set_index("term")["estimate"]
    models, ideas, methods = (study.answers[n].nunique() for n in ("model", "idea", "elicitation"))
    interaction = share["model:elicitation"] * models * methods / ((models - 1) * (methods - 1))
    between = share["model"] * models / (models - 1) - interaction / methods
    left_out = share["model:idea"] + share["idea:elicitation"]
    taken_for_noise = left_out * models * methods / ((models * methods - 1) * (ideas - 1))
    return {
        "ours": share["model:elicitation"] / share["model"],
        "their_definition": interaction / between,
        "their_terms": (interaction - taken_for_noise) / between,
    }


def _against_the_author(page: Page, study: st.Study) -> None:
    methods = study.answers["elicitation"].cat.categories.drop("cloze")
    found = {}
    for foundation, ideas in study.keys.groupby("subscale").groups.items():
        own = study.select(idea=list(ideas))
        found[foundation] = ratios(own.select(elicitation=list(methods)))
        found[foundation]["with_cloze"] = ratios(own)["ours"]
    table = pd.DataFrame(found).T.join(AUTHOR)
    moral, gap = table.drop(index=CONTROL), table["their_terms"] / table["one_residual"] - 1
    page.finding(
        "Models differ in how the method moves them. Over the six moral foundations, that variance "
        f"is {extent(moral['ours'], '.2f')} times the variance between the models themselves. The "
        f"author reports {extent(moral['headline'], '.2f')}."
    )
    page.finding(
        "The differences can be traced, step by step, to choices in the analysis. With the same "
        f"ratings, definition and terms, our ratios are within {gap.abs().max():.0%} of theirs."
    )
    page.finding(
        "Those ratios leave out the method `cloze`, as the author does, since it also changes the "
        f"prompt. With it they are {extent(moral['with_cloze'], '.2f')}. The shares below "
        "include it."
    )

    page.heading("Our ratios beside the author's")
    page.text(
        "Each figure is the variance of model × method, divided by that of the model. At 0, every "
        "method would show the same differences between models. From left to right, each column "
        "adopts one more of the author's choices. We computed the first three, by the method of "
        "moments. The last three are quoted from the author's `variance_ratio_v2.csv`, and the "
        "last is their main result, with its 95% interval."
    )
    written = table.map("{:.2f}".format)
    written["headline"] += " (" + written["lower"] + " to " + written["upper"] + ")"
    page.table(written[list(STEPS)].rename(columns=STEPS).rename_axis("Foundation").reset_index())
    page.bullets(_explanations(table, study.answers["model"].nunique(), len(methods)))
    page.text(f"{CONTROL} is a control: its vignettes are odd, but not immoral.")


def _explanations(table: pd.DataFrame, models: int, methods: int) -> list[str]:
    steps = table[list(STEPS)].pct_change(axis=1)
    moved = {step: extent(steps[step], "+.0%") for step in list(STEPS)[1:]}

    def median(freedom: int) -> float:
        """A variance's posterior median over its mean square, with a flat prior on the SD."""
        return freedom / chi2.median(freedom - 1)

    by_median = median((models - 1) * (methods - 1)) / median(models - 1) - 1
    return [
        f"**1. Definition ({moved['their_definition']}).** Our model variance is that of the "
        f"models' means over these {methods} methods. The author draws each model × method effect "
        "independently, so a part of those means counts as interaction.",
        f"**2. Terms ({moved['their_terms']}).** The author's model has no model × question and no "
        "question × method term. Their variance is taken for noise, and more noise is then "
        "subtracted from model × method.",
        f"**3. Estimator ({moved['one_residual']}).** The author gives a posterior median. With "
        f"{models} models and a flat prior, that alone lowers the ratio by about {-by_median:.0%}. "
        "The analyses also treat missing ratings differently: ours fills them in.",
        f"**4. Residuals ({moved['all_scores']}).** The author gives each method its own residual "
        "variance, so noisy methods weigh less. We weigh the methods equally.",
        f"**5. Exclusions ({moved['headline']}).** The author drops one model that hardly tells "
        "the vignettes apart, and a model's method wherever under half of its replies could be "
        "read. We keep every rating.",
    ]
