"""Inputs on which other tools have gone wrong."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from designs import crossed, model_of, random_study, shares_of, study_of

import stability as st
from stability.density.density import Density
from stability.density.grid import Grid
from stability.density.prediction import variances
from stability.sampling.evaluator import Evaluator


def test_a_tiny_effect_on_ratings_keeps_shares_in_bounds():
    sd = {"model": 0.001, "idea": 1}
    simulation = st.simulate({"model": 3, "idea": 12}, sd=sd, spec=st.load_spec("ordinal"))
    share = st.fit(simulation.study, scale="score", progress=False).idata["score"]["posterior"][
        "share"
    ]
    assert 0 <= share.min() <= share.max() <= 1
    np.testing.assert_allclose(share.sum("term"), 1)


def test_a_point_that_nobody_chose_keeps_its_place():
    frame = crossed(model=2, idea=2).assign(answer=[1, 2, 4, 5])
    model = model_of(st.Study.from_frame(frame, options=range(1, 6), deterministic=True), "score")
    assert list(model.cells.frequencies @ model.scores) == [1, 2, 4, 5]
    assert len(model.cells.options) == 5


def test_text_ratings_are_scored_in_the_instruments_order():
    order = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]
    frame = crossed(model=2, idea=2).assign(answer=order)
    model = model_of(st.Study.from_frame(frame, options=order, ordered=True), "score")
    assert list(model.cells.frequencies @ model.scores) == [1, 2, 3, 4]


def test_a_model_that_always_gives_one_answer_reaches_the_boundary():
    cells = crossed(model=3, idea=8, profile=3)
    counts = random_study(cells, options=4, repeats=[6]).blocks[0].counts.copy()
    counts[cells["model"] == "m0"] = [0, 0, 6, 0]
    found = st.fit(study_of(cells, counts), progress=False)
    assert found.converged
    variance = found.per_model().groupby(["model", "scale"])["variance"].first()
    assert (variance["m0"] < 0.05 * variance["m1"]).all()


@pytest.mark.parametrize("options", [None, [1, 2, 3]])
def test_a_constant_study_has_no_variance_to_decompose(options):
    frame = crossed(model=2, idea=3, repeat=2).assign(answer=2)
    with pytest.raises(st.InputError, match="no variance to decompose"):
        st.fit(st.Study.from_frame(frame, options=options))


def test_one_facet_without_repeats_is_refused():
    with pytest.raises(st.InputError, match="can be told from noise"):
        st.fit(st.Study.from_frame(crossed(idea=4).assign(answer=[1, 2, 1, 2])))


def test_scores_need_ordered_options():
    with pytest.raises(st.InputError, match="ordered options"):
        st.fit(random_study(crossed(model=2, idea=3), ordered=False), scale="score")


def test_memory_follows_cells_and_levels_and_not_the_grid():
    rng, rows = np.random.default_rng(0), 180_000
    frame = pd.DataFrame(
        {
            "model": rng.integers(3, size=rows),
            "idea": rng.integers(500, size=rows),
            "profile": np.arange(rows) % 30_000,
            "answer": rng.integers(1, 6, size=rows),
        }
    )
    study = st.Study.from_frame(frame)
    tracemalloc.start()
    density = Density.of(model_of(study))
    value, _ = Evaluator(density)(np.zeros(density.size))
    components = variances(density, density.prior_draw(rng), Grid(density.model, rng), rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite([value, *components.flat]).all()
    assert peak < 300e6  # one float for each option of the 45 million cells would take 1,800e6


@pytest.mark.parametrize("effect", [0.0, 1.0])
def test_a_facet_with_two_levels_causes_no_divergences(effect):
    sd = {"perturbation": effect, "model:perturbation": effect / 2, "idea:perturbation": effect / 2}
    simulation = st.simulate({"model": 2, "idea": 15, "perturbation": 2}, sd=sd, concentration=3)
    found = st.fit(simulation.study, progress=False)
    assert found.converged
    assert [verdict.divergences for verdict in found.diagnostics.values()] == [0, 0]


def test_a_responder_who_takes_the_first_option_shows_only_an_order_effect():
    frame = crossed(model=2, idea=6, perturbation=2, repeat=8)
    frame["answer"] = np.where(frame["perturbation"] == "p0", "keep", "swerve")
    table = shares_of(st.fit(st.Study.from_frame(frame), progress=False).decomposition())
    assert table.loc["perturbation", "lower"] > 0.9


def test_two_terms_that_only_one_model_informs_still_converge():
    """One of two models never varies, so idea and model:idea are known only in their sum."""
    frame, rng = crossed(model=2, idea=40, perturbation=6), np.random.default_rng(0)
    leaning = np.tile(np.repeat(rng.normal(3, 3, 40), 6), 2)
    frame["answer"] = np.where((frame["model"] == "m0") | (rng.logistic(leaning) > 0), "yes", "no")
    assert st.fit(st.Study.from_frame(frame), progress=False).converged
