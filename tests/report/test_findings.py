"""The prose says what the numbers say, and no more."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from designs import crossed
from report.pages import altered

import stability as st
from stability.report.elements import Bullets, Section
from stability.report.figures.palette import USUAL, Palette
from stability.report.sections import diagnostics, non_answers
from stability.report.sections import findings as headline
from stability.report.sections.diagnostics import predictive_checks
from stability.report.sections.findings import findings
from stability.report.sections.shares import largest
from stability.report.tables import Description, Estimates
from stability.report.wording import percent, told_apart
from stability.study.design_audit import audit_design


def prose(part):
    if isinstance(part, Section):
        return " ".join(map(prose, part.parts))
    return " ".join(part.texts) if isinstance(part, Bullets) else getattr(part, "text", str(part))


def findings_of(study, **keywords):
    fit = st.fit(study, scale="category", budget=10, progress=False, **keywords)
    with pytest.warns(st.ConvergenceWarning):
        return prose(findings(Description(study), Estimates(fit)))


def test_model_question_asking_and_noise_make_up_the_whole(plain_fit, plain_estimates):
    shares = plain_fit.decomposition().set_index("term")["mean"]
    asking = plain_estimates.asking["mean"].item()
    assert asking == pytest.approx(1 - shares[["model", "idea", "model:idea", "noise"]].sum())
    text = prose(findings(Description(plain_fit.study), plain_estimates))
    assert f"The model alone: {shares['model']:.1%}" in text
    assert f"(perturbation, profile), with all its interactions: {asking:.1%}" in text
    assert f"{shares.idxmax()} at {shares.max():.1%}" in text
    assert "None of the special cases" in text
    assert "floor" not in text


@pytest.mark.parametrize(("upper", "clear"), [(0.39, True), (0.41, False)])
def test_a_term_is_largest_only_above_every_other_interval(upper, clear):
    rows = [("a", 0.5, 0.4, 0.6), ("b", 0.3, 0.29, 0.31), ("c", 0.2, 0.05, upper)]
    text = largest(pd.DataFrame(rows, columns=["term", "mean", "lower", "upper"]))
    assert text.startswith("The largest single term is a") == clear
    assert ("c at 20.0%" in text) != clear
    assert "b at" not in text


@pytest.mark.parametrize(
    ("upper", "floors", "expected"),
    [
        (0.39, [False, False], "The largest source of variance is a."),
        (0.39, [True, False], "The largest source of variance is a."),
        (0.39, [False, True], "The largest source of variance that this design can measure is a."),
        (0.41, [False, False], "No source of variance is clearly the largest."),
    ],
)
def test_the_lead_allows_for_intervals_and_floors(upper, floors, expected):
    rows = [("a", 0.5, 0.4, 0.6), ("b", 0.3, 0.2, upper)]
    sources = pd.DataFrame(rows, columns=["name", "mean", "lower", "upper"]).assign(floor=floors)
    assert headline.lead(sources) == expected


def test_few_repeats_per_idea_options_and_imputed_cells_are_named():
    design = {"model": 3, "idea": 10, "perturbation": 4}
    text = findings_of(st.simulate(design, options="AB", repeats=1, missing=0.1).study)
    assert "Special cases that apply: few repeats and per-idea options." in text
    assert "10.0% of the cells behind these shares have no valid answer" in text
    assert "The question alone" not in text
    assert "That is a floor" in text


def test_a_confounded_facet_is_credited_to_neither_model_nor_asking():
    answers = st.simulate({"model": 3, "idea": 6}, options=3).study.answers
    frame = answers[["model", "idea", "answer"]].assign(elicitation=answers["model"].cat.codes)
    text = findings_of(st.Study.from_frame(frame))
    assert "The model and elicitation, which this design cannot tell apart" in text
    assert "The model alone" not in text
    assert "The way of asking" not in text
    assert "facets that were not crossed." in text
    assert "The options were taken from the data" in text


@pytest.mark.parametrize(("failures", "beyond_chance"), [(5, False), (20, True)])
def test_failed_checks_are_weighed_against_chance(plain_estimates, failures, beyond_chance):
    passed = np.arange(100) >= failures
    checks = pd.DataFrame(
        {"observed": np.where(passed, 0.5, 0.7), "lower": 0.4, "upper": 0.6, "passed": passed}
    ).assign(scale="score", statistic="unanimous cells", group="m")
    text = prose(predictive_checks(altered(plain_estimates, checks=checks)))
    assert f"{failures} of 100 predictive checks failed" in text
    assert ("The fit misses something" in text) == beyond_chance
    assert "by up to 0.1. Unless that is chance, the split between noise" in text
    verdicts = " ".join(diagnostics.verdicts(altered(plain_estimates, checks=checks)))
    assert ("Quote with care the split between noise" in verdicts) == beyond_chance


def test_unknown_validity_is_never_called_complete(plain_fit):
    known = plain_fit.study
    unknown = replace(known, provenance=replace(known.provenance, validity_known=False))
    assert "All 576 replies" in prose(non_answers.non_answers(Description(known), None))
    section = non_answers.non_answers(Description(unknown), None)
    assert len(section.parts) == 1
    assert "unknown" in prose(section)


def test_rounding_never_gives_none_or_all():
    values = [0, 0.0004, 0.1234, 0.9996, 1, np.nan]
    expected = ["0.0%", "<0.1%", "12.3%", ">99.9%", "100.0%", "not estimable"]
    assert [percent(value) for value in values] == expected


def test_long_names_that_differ_in_the_middle_stay_distinct():
    names = [f"{'You are a person. ' * 5}Age {age}.{' You like walks.' * 5}" for age in range(101)]
    labels = told_apart(names, 32)
    assert len(set(labels)) == 101
    assert max(map(len, labels)) == 32


def test_ten_facets_have_ten_colours_and_the_usual_ones_keep_theirs():
    many = Palette.of({f"facet {n}": "perturbation" for n in range(9)} | {"idea": "idea"})
    assert len({stripes[0] for stripes in many.terms.values()}) == 10
    assert many.stripes("idea") == Palette.of({"idea": "idea"}).stripes("idea")


def test_no_facet_takes_the_colour_of_another_role_while_others_are_free():
    roles = {"model": "model", "template": "perturbation", "order": "perturbation"}
    palette = Palette.of(roles)
    assert palette.colour("template") == USUAL["perturbation"]
    assert palette.colour("order") not in USUAL.values()
    assert palette.colour("perturbation") == palette.colour("template")


def test_an_interaction_has_the_colours_of_its_facets_whatever_their_names():
    roles = {"model": "model", "a:b": "perturbation", "b": "profile"}
    levels = crossed(**dict.fromkeys(roles, 2)).astype("category")
    palette = Palette.of(roles, [audit_design(levels, roles)])
    assert palette.stripes("model:a:b") == [USUAL["model"], USUAL["perturbation"]]
    assert palette.stripes("model:perturbation") == palette.stripes("model:a:b")
