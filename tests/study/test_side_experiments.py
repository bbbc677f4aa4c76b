"""Levels that only some models ran, and in few prompts, are left out of every table of shares."""

import numpy as np
import pandas as pd
import pytest
from designs import crossed, model_of, random_study
from hypothesis import given
from hypothesis import strategies as some
from typer.testing import CliRunner

import stability as st
from stability.cli.main import app
from stability.spec.bind import models_of_fit

MAIN = {"model": 3, "idea": 4, "profile": 10}
SIDE = "model == 'm0' and profile < 'p2'"


def with_side(ran=SIDE, facet="elicitation", seed=0):
    """Three repeats of a full grid, and one answer at a second level wherever that `ran`."""
    grid = crossed(**MAIN)
    rows = [*[grid.assign(**{facet: "direct"})] * 3, grid.query(ran).assign(**{facet: "other"})]
    frame = pd.concat(rows, ignore_index=True)
    return frame.assign(answer=np.random.default_rng(seed).integers(1, 4, len(frame)))


def study_of(frame, **declared):
    facets = [name for name in frame if name not in ("answer", "status", "target")]
    return st.Study.from_frame(frame, **{"options": [1, 2, 3], "facets": facets} | declared)


def factors(model):
    return {factor.name: len(factor) for factor in model.design.factors}


def mixed_survey():
    """Two blocks, with right answers and non-answers."""
    frame = with_side().assign(target=1)
    frame["answer"] = frame["answer"].mask(frame["idea"] == "i3", frame["answer"].clip(upper=2))
    frame.loc[::20, "answer"] = None
    options = [[1, 2, 3]] * 3 + [[1, 2]]
    items = pd.DataFrame({"idea": ["i0", "i1", "i2", "i3"], "options": options})
    return study_of(frame, options=None, items=items)


@pytest.mark.parametrize("ran", [SIDE, "model != 'm2' and profile < 'p2'"])
def test_a_side_experiment_is_left_out_and_noise_is_separated(ran):
    model = model_of(study_of(with_side(ran)))
    assert factors(model) == MAIN
    assert model.separates_noise
    assert model.design.imputed == 0


def test_the_audit_says_what_was_left_out_and_the_study_keeps_it(tmp_path):
    study_of(with_side()).save(tmp_path / "study.parquet")
    study = st.read(tmp_path / "study.parquet")
    (text,) = st.audit(study).query("kind == 'side experiment'")["text"]
    for words in ("elicitation 'other'", "(8)", "'m0'", "20.0%", "select(elicitation='other')"):
        assert words in text
    assert factors(model_of(study.select(elicitation="other"))) == {"idea": 4, "profile": 2}


@pytest.mark.parametrize("ran", ["model == 'm0'", "model == 'm0' and idea == 'i0'"])
def test_a_second_temperature_in_a_quarter_of_the_prompts_or_more_is_joined(ran):
    model = model_of(study_of(with_side(ran, "temperature")))
    assert factors(model) == {"model+temperature": 4, "idea": 4, "profile": 10}


def test_a_thin_level_that_every_model_ran_is_kept():
    assert not study_of(with_side("profile == 'p0'")).side_experiments


def test_what_was_asked_counts_and_not_what_was_answered():
    frame = with_side("model == 'm0'")
    lost = (frame["elicitation"] == "other") & (frame["profile"] > "p0")
    frame["answer"] = frame["answer"].mask(lost)
    assert not study_of(frame.assign(status=np.where(lost, "refusal", "valid"))).side_experiments
    assert study_of(frame.assign(status=np.where(lost, "error", "valid"))).side_experiments


def test_a_sparse_sample_of_profiles_is_no_side_experiment():
    cells = crossed(model=3, idea=10, profile=60)
    sample = cells.sample(frac=0.1, random_state=0)
    baseline = cells.query("profile == 'p0'").assign(profile="none")
    assert not random_study(pd.concat([sample, baseline], ignore_index=True)).side_experiments


def test_a_small_topic_that_one_model_was_asked_about_is_no_condition():
    cells = crossed(model=2, idea=10, profile=2).query("model == 'm0' or idea != 'i0'")
    cells["topic"] = np.where(cells["idea"] == "i0", "rare", "usual")
    assert not random_study(cells).side_experiments


def test_a_block_of_its_own_is_still_fitted_apart():
    frame = with_side()
    frame = pd.concat(
        [frame.assign(**own) for own in crossed(order=2, template=2).to_dict("records")]
    )
    for facet in ("order", "template"):
        frame[facet] += " " + frame["elicitation"]
    study = study_of(frame)
    assert len(study.blocks) == 2
    assert not study.side_experiments


def test_every_model_of_a_fit_leaves_out_the_same():
    study = mixed_survey()
    models = models_of_fit(st.Spec(), study, None)
    assert {"score[all questions]", "category", "accuracy", "answered"} <= set(models)
    for model in models.values():
        assert set(model.cells.levels["elicitation"]) == {"direct"}
    shares = st.moment_shares(study)
    assert "category[all questions]" in set(shares["scale"])
    pd.testing.assert_frame_equal(shares, st.moment_shares(study.select(elicitation="direct")))


def test_a_literal_design_keeps_it_in_every_model():
    models = models_of_fit(st.Spec(literal_design=True), mixed_survey(), None)
    assert all("model+elicitation" in factors(model) for model in models.values())


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_a_stored_fit_and_its_report_say_what_was_left_out(tmp_path):
    st.fit(mixed_survey(), budget=10, progress=False).save(tmp_path / "fit.nc")
    fit = st.load_fit(tmp_path / "fit.nc")
    shares = fit.decomposition()
    assert "category[all questions]" in set(shares["scale"])
    assert not shares["term"].str.contains("elicitation|residual").any()
    st.write_report(fit, tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "is a side experiment" in page
    assert "the split of the variation leaves out elicitation" in page
    assert "We left elicitation" in (tmp_path / "out" / "methods.md").read_text("utf-8")


def test_describe_says_what_was_left_out(tmp_path):
    with_side().to_csv(answers := tmp_path / "answers.csv", index=False)
    arguments = ["describe", str(answers), "--options", "1,2,3", "--out", str(tmp_path / "out")]
    printed = CliRunner().invoke(app, arguments).output
    assert "leaves out elicitation 'other' (8 replies)" in " ".join(printed.split())
    assert "--where elicitation=other" in (tmp_path / "out" / "report.html").read_text("utf-8")


@given(some.sets(some.integers(0, 79), min_size=1, max_size=9), some.integers(0, 99))
def test_no_side_experiment_changes_the_shares(cells, seed):
    study = study_of(with_side(f"index in {sorted(cells)}", seed=seed).iloc[::-1])
    assert sum(side.replies for side in study.side_experiments) == len(cells)
    alone = st.moment_shares(study.select(elicitation="direct"))
    pd.testing.assert_frame_equal(st.moment_shares(study), alone)


@given(some.integers(0, 9999))
def test_every_reply_is_decomposed_or_reported_and_no_model_is_lost(seed):
    rng = np.random.default_rng(seed)
    cells = crossed(model=3, idea=8, perturbation=3, profile=4)
    chance = np.ones(len(cells))
    for facet in ("perturbation", "profile"):
        pair = cells.groupby(["model", facet]).ngroup()
        level = cells.groupby(facet).ngroup()
        thinned = rng.choice([0, 0.2], pair.max() + 1)[pair]
        chance *= np.where((rng.random(4) < 0.4)[level] & (level > 0), thinned, 1)
    study = random_study(cells[rng.random(len(cells)) < chance])
    kept = model_of(study).cells
    assert kept.models.nunique() == 3
    assert kept.sizes.sum() + sum(s.replies for s in study.side_experiments) == study.replies.sum()
