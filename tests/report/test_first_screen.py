"""The first screen answers the study's own question, and says no more than its numbers."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from designs import crossed
from report.pages import Page, altered, prose

import stability as st
from stability.report.cautions import alerts
from stability.report.elements import Figure
from stability.report.first_screen import first_screen
from stability.report.headline import Headline
from stability.report.tables import Description, Estimates
from stability.report.wording import spanned

pytestmark = pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")


def text_of(estimates, study=None, **tables):
    description = Description(study or estimates.fit.study, **tables)
    parts = [*alerts(description, estimates), *first_screen(description, estimates)]
    assert [isinstance(part, Figure) for part in parts] == [False] * (len(parts) - 1) + [True]
    text = " ".join(map(prose, parts[:-1]))
    assert len(re.findall(r"\.(?: |$)", text)) == len(parts) - 1 <= 5
    return text


def real(study):
    return replace(study, provenance=replace(study.provenance, simulated=False))


def quick(study, scale="category"):
    return Estimates(st.fit(study, scale=scale, budget=10, progress=False))


@pytest.fixture(scope="module")
def inventory():
    """Each persona raises one trait and lowers the other, so their mean does not move."""
    rng = np.random.default_rng(1)
    frame = crossed(model=2, idea=8, profile=12, repeat=2)
    warm = frame["idea"] < "i4"
    persona = frame["profile"].map({f"p{n}": n / 4 - 1.4 for n in range(12)})
    latent = 3 + np.where(warm, persona, -persona) + rng.normal(0, 0.6, len(frame))
    frame["answer"] = (latent + 0.5 * (warm & (frame["model"] == "m1"))).round().clip(1, 5)
    items = crossed(idea=8).assign(subscale=["warmth"] * 4 + ["drive"] * 4)
    return quick(st.Study.from_frame(frame, options=range(1, 6), items=items), "score")


@pytest.fixture(scope="module")
def survey():
    """Two ordered scales and one without an order. Only the wording and chance move answers."""
    rng, frame = np.random.default_rng(1), crossed(model=2, idea=9, perturbation=2, repeat=6)
    ordered, wide = frame["idea"] < "i6", frame["idea"] < "i3"
    high = rng.random(len(frame)) < np.where(frame["perturbation"] == "p0", 0.1, 0.9)
    rating = (1 + high * np.where(wide, 3, 2)).astype("str")
    frame["answer"] = np.where(ordered, rating, np.where(high, "cat", "dog"))
    items = crossed(idea=9).assign(options=np.repeat(["1..4", "1..3", "cat|dog"], 3))
    return st.Study.from_frame(frame, items=items)


def test_a_mixed_survey_opens_with_all_its_questions(survey):
    shares = st.moment_shares(survey).set_index(["scale", "term"])["estimate"]
    text = text_of(None, survey)
    assert "(prompt variant) moves the ratings more than" in text
    assert f"{shares['score[all questions]', 'noise']:.0%} is chance between repeats" in text
    assert "the split of the variation covers 6 of the 9 questions" in text


@pytest.mark.parametrize(("scale", "blocks"), [("score", 2), ("category", 3)])
def test_a_mixed_survey_is_reported_whole_with_its_blocks_as_details(
    survey, scale, blocks, tmp_path
):
    page = Page(st.write_report(quick(survey, scale).fit, tmp_path))
    drawn = {text.partition(":")[0] for text in page.plot_texts if text.startswith(scale)}
    assert f"{scale}[all questions]" in drawn
    assert f"Shares: {scale} (largest block only)" in page.texts
    assert f"We took {blocks} blocks of them" in page.text


def test_with_people_it_opens_with_the_distance_from_them(survey):
    people = pd.DataFrame({"i0": [2, 3] * 500, "i3": [2] * 1000})  # No model gives these answers.
    text = text_of(None, survey, people=people)
    distances = st.alignment(survey, people).query("measure == 'total_variation'")["estimate"]
    assert distances.min() > 0.9
    assert text.startswith(f"To match people's answers, {spanned(distances)} of a model's answers")


def test_ratings_open_with_shares_that_make_up_the_whole(plain_fit, plain_estimates):
    terms = plain_fit.decomposition().set_index("term")["mean"]
    shares = Headline(plain_estimates).shares.set_index("source")["mean"]
    assert shares.sum() == pytest.approx(1)
    assert shares["model"] == pytest.approx(terms["model"] + terms["model:idea"])
    assert shares["asking"] + shares["profile"] == pytest.approx(
        plain_fit.way_of_asking()["mean"].item()
    )
    text = text_of(plain_estimates, real(plain_fit.study))
    assert f"The question accounts for {terms['idea']:.0%} of the variation in the ratings" in text
    assert f"{terms['noise']:.0%} is chance between repeats" in text


def test_an_inventory_opens_with_its_traits_and_never_averages_them(inventory):
    text = text_of(inventory)
    assert "the persona moves the trait scores more than the choice of model does" in text
    assert "way of asking" not in text
    table = inventory.score_decomposition
    persona = table[table["term"].isin(["profile", "model:profile"])].groupby("subscale")["mean"]
    shares = Headline(inventory).shares.query("source == 'profile'").set_index("trait")["mean"]
    assert shares.to_dict() == pytest.approx(persona.sum().to_dict())
    assert list(inventory.comparisons) == ["warmth", "drive"]
    assert "Of 2 comparisons of two models on a trait, 1 supports a claim" in text


def test_choices_open_with_the_category_and_name_their_problems():
    design = {"model": 3, "idea": 10, "perturbation": 4}
    estimates = quick(real(st.simulate(design, options="AB", repeats=1, missing=0.1).study))
    text = text_of(estimates)
    flips = estimates.triage.query("cause == 'any'")["mean"].mean()
    assert text.startswith("This fit has not converged")
    assert f"two different answers {flips:.0%} of the time" in text
    assert "10% of the pairings of a model with a prompt have no answer" in text
    assert "too few repeats" in text
    assert "only variation within questions" in text
    assert not estimates.comparisons


def test_a_benchmark_opens_with_accuracy():
    rng, frame = np.random.default_rng(1), crossed(model=2, idea=40, perturbation=2)
    right = rng.random(len(frame)) < np.where(frame["model"] == "m0", 0.3, 0.9)
    frame = frame.assign(target="A", answer=np.where(right, "A", "B"))
    study = st.Study.from_frame(frame, options=["A", "B"])
    low, high = pd.Series(right).groupby(frame["model"]).mean()
    estimates = quick(study)
    for text in (text_of(estimates), text_of(None, study)):
        assert f"Accuracy runs from {low:.1%} for m0 to {high:.1%} for m1" in text
    assert Headline(estimates).labels == ["accuracy"]
    assert "1 supports a claim such as “model X is more accurate than" in text_of(estimates)


def test_a_confounded_facet_is_credited_to_neither_model_nor_asking():
    answers = st.simulate({"model": 3, "idea": 6}, options=3).study.answers
    frame = answers[["model", "idea", "answer"]].assign(elicitation=answers["model"].cat.codes)
    estimates = quick(st.Study.from_frame(frame, options=sorted(frame["answer"].unique())))
    assert "cannot say how much the way of asking moves" in text_of(estimates)
    assert "model and answer format changed together" in text_of(estimates)
    assert [row.label for row in Headline(estimates).figure.chart.rows] == [
        "Factors that were varied together (model with answer format)",
        "The question",
        "Chance between repeats",
    ]


def test_a_persona_tied_to_a_wording_is_still_compared_with_the_model():
    rng, frame = np.random.default_rng(1), crossed(model=2, idea=6, profile=3, repeat=6)
    frame["perturbation"] = frame["profile"]
    frame["answer"] = 2 * (frame["model"] == "m1") + rng.integers(2, size=len(frame))
    text = text_of(None, st.Study.from_frame(frame, options=range(4)))
    assert "the prompt (prompt variant with persona) moves the ratings less than" in text


@pytest.mark.parametrize(
    ("model", "left_over", "expected"),
    [
        ((0.1, 0.05, 0.19), "noise", "ratings more than the choice of model does."),
        ((0.1, 0.05, 0.21), "noise", "It is unclear whether"),
        ((0.5, 0.41, 0.60), "noise", "ratings less than the choice of model does."),
        ((0.45, 0.41, 0.5), "residual", "model does, unless it also causes the 20% that is left"),
        ((0.6, 0.51, 0.70), "residual", "ratings less than the choice of model does."),
    ],
)
def test_the_verdict_needs_intervals_that_are_apart(plain_estimates, model, left_over, expected):
    rows = [("model", *model), ("asking", 0.3, 0.2, 0.4), (left_over, 0.2, 0.1, 0.3)]
    table = pd.DataFrame(rows, columns=["term", "mean", "lower", "upper"]).assign(scale="score")
    assert expected in text_of(altered(plain_estimates, by_source=table))


def test_problems_of_the_input_are_never_crowded_out(plain_fit, plain_estimates):
    study = plain_fit.study
    study = replace(study, provenance=replace(study.provenance, validity_known=False))
    stuck = {"score": replace(plain_fit.diagnostics["score"], converged=False)}
    text = text_of(altered(plain_estimates, diagnostics=stuck), study)
    assert all(words in text for words in ("not converged", "simulated", "without counting them"))
    assert "found no misfit" not in text


@pytest.mark.parametrize(("mean", "named"), [(0.01, False), (0.2, True)])
def test_the_fit_is_doubted_only_where_that_could_matter(plain_estimates, mean, named):
    doubtful = altered(
        plain_estimates,
        checks=plain_estimates.checks.head(3).assign(passed=[True, True, False], points=2.0),
        prior_sensitivity=plain_estimates.prior_sensitivity.assign(sensitive=True),
        decomposition=plain_estimates.decomposition.assign(mean=mean),
    )
    text = text_of(doubtful)
    assert "failed 1 of 3 checks" in text
    assert ("prior assumptions" in text) == named


def test_the_rest_is_folded_with_its_terms_explained_and_its_files_listed(inventory, tmp_path):
    page = Page(st.write_report(inventory.fit, tmp_path))
    assert len(page.visible.split()) < 500
    assert "What moves the answers?" in page.visible
    assert "model:idea" not in page.visible
    assert "How far the effect of one facet depends on another." in page.texts
    assert "Planning" not in page.text
    index = page.text.partition("The files in this folder")[2]
    listed = set(re.findall(r"[\w-]+\.(?:csv|html|json|md|nc|pdf|svg|tex)", index))
    assert listed == {file.name for file in tmp_path.iterdir()}
