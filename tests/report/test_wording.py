"""The sections' prose says what the numbers say, and no more."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from designs import crossed
from report.pages import altered, prose

from stability.report.figures.palette import USUAL, Palette
from stability.report.sections import non_answers
from stability.report.sections.diagnostics import predictive_checks
from stability.report.sections.shares import largest
from stability.report.tables import Description
from stability.report.wording import percent, told_apart
from stability.study.design.audit import audit_design


@pytest.mark.parametrize(("upper", "clear"), [(0.39, True), (0.41, False)])
def test_a_term_is_largest_only_above_every_other_interval(upper, clear):
    rows = [("a", 0.5, 0.4, 0.6), ("b", 0.3, 0.29, 0.31), ("c", 0.2, 0.05, upper)]
    text = largest(pd.DataFrame(rows, columns=["term", "mean", "lower", "upper"]))
    assert text.startswith("The largest single term is a") == clear
    assert ("c at 20.0%" in text) != clear
    assert "b at" not in text


def test_a_failed_check_says_how_much_it_matters_and_for_which_share(plain_estimates):
    checks = plain_estimates.checks.head(10).assign(passed=np.arange(10) > 1, share="noise")
    checks["points"] = [1.5, 4.25, 9, *[0] * 7]
    section = predictive_checks(altered(plain_estimates, checks=checks))
    assert "2 of 10 checks against the answers, by up to 4.2" in prose(section)
    assert section.parts[-1].rows.iloc[:, -2:].to_numpy().tolist() == [
        ["noise", "4.2"],
        ["noise", "1.5"],
    ]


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
