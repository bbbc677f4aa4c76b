"""Shares by the method of moments."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

import stability as st
from stability.decompose import anova
from stability.decompose.moments import moment_components
from stability.decompose.moments_filling import LeastSquares, within
from stability.decompose.projection import Margins, Projection
from stability.spec.bind import bind
from tests.shared_data import shared_file

FACETS = ("model", "idea", "profile")


def study_of(counts, **settings):
    names = [*(*FACETS, "perturbation")[: counts.ndim - 1], "answer"]
    frame = pd.DataFrame(
        dict(zip(names, np.indices(counts.shape).reshape(len(names), -1), strict=True))
    )
    options = range(counts.shape[-1])
    return st.Study.from_frame(frame.assign(count=counts.ravel()), options=options, **settings)


def chances(shape, seed=0):
    """Of three options, with main effects, an interaction and cell effects."""
    rng = np.random.default_rng(seed)
    sizes = [(shape[0], 1, 1), (1, shape[1], 1), (1, 1, shape[2]), (*shape[:2], 1), shape]
    odds = np.exp(sum(0.7 * rng.standard_normal((*size, 3)) for size in sizes))
    return odds / odds.sum(axis=-1, keepdims=True)


def true_shares(p, *, repeats=True):
    means, noise = anova.embed(np.moveaxis(p, -1, 0), np.arange(3.0))
    nests = anova.crossed(noise.shape)
    error = None if repeats else anova.residual_variances(means, nests)
    lattice = anova.Anova(means, noise, nests, error).components().ravel()
    terms = lattice[[4, 2, 1, 6, 5, 3]]
    return np.append(terms, lattice[[7, 0]] if repeats else lattice[[7, 0]].sum()) / lattice.sum()


def test_single_answers_are_lent_the_noise_of_their_model_in_their_condition():
    """One model is quiet where the other is noisy, and mostly answers once where it is quiet."""
    rng, shape = np.random.default_rng(0), (2, 2, 3000)
    quiet = np.broadcast_to(np.eye(2, dtype=bool)[..., None], shape)
    p = np.where(quiet[..., None], [0.02, 0.96, 0.02], [0.5, 0, 0.5])
    sizes = np.full(shape, 5)
    sizes[0, 0, rng.random(shape[2]) < 0.8] = 1
    table = st.moment_shares(study_of(rng.multinomial(sizes, p)), scale="score").set_index("term")
    assert table.loc["noise", "estimate"] == pytest.approx(1, abs=0.02)


def test_two_cells_worked_by_hand():
    # The means 1 and 4 have a variance of 2.25, of which 0.5 is their error. The noise is 2.
    frame = pd.DataFrame({"profile": list("aabb"), "answer": [0, 2, 3, 5]})
    table = st.moment_shares(st.Study.from_frame(frame, options=range(6)), scale="score")
    assert list(table) == ["scale", "term", "estimate", "lower", "upper"]
    assert list(table["term"]) == ["profile", "noise"]
    np.testing.assert_allclose(table["estimate"], [1.75 / 3.75, 2 / 3.75])


@pytest.mark.parametrize("name", ["costa-mfq-small.csv", "value-portrait.parquet"])
def test_published_answers_give_the_reference_shares(name):
    reference = pd.read_csv(shared_file("reference/moment-shares.csv"))
    path = shared_file(f"tidy/{name}")
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    table = st.moment_shares(st.Study.from_frame(frame))
    both = table.merge(reference[reference["dataset"] == path.stem])
    assert len(both) == len(table)
    # The reference does not allow for its empty cells, which are 0.2% of value-portrait's.
    tolerance = 1e-3 if path.stem == "value-portrait" else 6e-5
    np.testing.assert_allclose(both["estimate"], both["share"], atol=tolerance)


@pytest.mark.parametrize("repeats", [[3], [1], [0, 1, 1, 1], [0, 1, 2, 2, 5, 5, 30]], ids=str)
def test_estimates_are_unbiased_and_intervals_cover(repeats):
    p, rng = chances((4, 12, 7)), np.random.default_rng(1)
    true = true_shares(p, repeats=max(repeats) > 1)
    studies = (study_of(rng.multinomial(rng.choice(repeats, p.shape[:-1]), p)) for _ in range(16))
    found = np.array([st.moment_shares(s, scale="score").iloc[:, 2:].T for s in studies], float)
    estimate, lower, upper = found.swapaxes(0, 1)
    error = estimate.std(axis=0, ddof=1)
    assert (abs(estimate.mean(axis=0) - true) < 4.5 * error / np.sqrt(len(found))).all()
    assert ((lower <= true) & (true <= upper)).mean() > 0.85
    assert 2.5 < (upper - lower).mean() / error.mean() < 6.5


def test_combinations_that_never_occur_keep_their_terms_share():
    p, rng = chances((12, 40, 6)), np.random.default_rng(2)
    counts = rng.multinomial(20, p) * (rng.random((12, 40, 1, 1)) < 0.6)
    table = st.moment_shares(study_of(counts), scale="score")
    # With no effect at the missing combinations, model:idea would have 0.6 of its share.
    assert table["estimate"][3] == pytest.approx(true_shares(p)[3], rel=0.2)
    np.testing.assert_allclose(table["estimate"], true_shares(p), atol=0.035)


def test_empty_cells_of_a_model_keep_its_own_interaction():
    """Only the first model has idea:profile. Filled in from the other, its share would shrink."""
    rng, shape = np.random.default_rng(3), (2, 6, 6, 30)
    p = np.full(shape, 0.5)
    p[0] = rng.uniform(0, 1, (6, 6, 1))
    counts = rng.multinomial(20, np.stack([p, 1 - p], axis=-1))
    whole = st.moment_shares(study_of(counts), scale="category").set_index("term")
    counts[0, rng.random(shape[1:]) < 0.6] = 0
    part = st.moment_shares(study_of(counts), scale="category").set_index("term")
    share = part.loc["idea:profile"]
    assert share["lower"] < whole.loc["idea:profile", "estimate"] < share["upper"]
    assert share["upper"] - share["lower"] < 0.03


def test_probabilities_are_known_exactly():
    p = chances((2, 4, 3))
    frame = pd.DataFrame(np.indices(p.shape).reshape(4, -1).T, columns=[*FACETS, "answer"])
    table = st.moment_shares(
        st.Study.from_frame(frame.assign(probability=p.ravel())), scale="score"
    )
    for column in ("estimate", "lower", "upper"):
        np.testing.assert_allclose(table[column], true_shares(p), atol=1e-7)


def test_repeats_that_agree_leave_room_for_noise():
    counts = 5 * np.eye(3, dtype=int)[chances((2, 4, 3)).argmax(axis=-1)]
    noise = st.moment_shares(study_of(counts)).query("term == 'noise'")
    assert (noise["estimate"].abs() < 1e-12).all()
    assert noise["upper"].between(0.02, 0.2).all()


def test_relabelling_an_ideas_own_options_changes_nothing():
    rng = np.random.default_rng(3)
    counts = rng.multinomial(4, chances((3, 5, 4)))
    relabelled = np.stack([counts[:, i][..., rng.permutation(3)] for i in range(5)], axis=1)
    tables = [
        st.moment_shares(study_of(c, ordered=False, shared=False)) for c in (counts, relabelled)
    ]
    assert "idea" not in set(tables[0]["term"])
    pd.testing.assert_frame_equal(*tables)


def test_numbers_have_the_shares_of_the_same_scores():
    study = study_of(np.random.default_rng(6).multinomial(4, chances((3, 5, 4))))
    numbers = st.Study.from_frame(study.answers.drop(columns="option_set"), numeric=True)
    found, expected = st.moment_shares(numbers), st.moment_shares(study, scale="score")
    pd.testing.assert_frame_equal(found.iloc[:, :3], expected.iloc[:, :3])
    with pytest.raises(st.InputError, match="no categories"):
        st.moment_shares(numbers, scale="category")


def test_answers_off_the_scale_are_left_out_of_the_scores():
    counts = np.random.default_rng(7).multinomial(4, chances((3, 5, 4)))
    unsure = np.ones((3, 5, 4, 1), int)
    counts[0, 0, 0] = 0
    frame = study_of(np.append(counts, unsure, -1)).answers.drop(columns="option_set")
    frame["answer"] = frame["answer"].cat.rename_categories({"3": "unsure"})
    found = st.moment_shares(st.Study.from_frame(frame, off_scale=["unsure"]), scale="score")
    pd.testing.assert_frame_equal(found, st.moment_shares(study_of(counts), scale="score"))


def test_accuracy_has_the_shares_of_right_and_wrong():
    frame = study_of(np.random.default_rng(4).multinomial(4, chances((3, 5, 4)))).answers
    table = st.moment_shares(st.Study.from_frame(frame.assign(target=1).drop(columns="option_set")))
    graded = frame[[*FACETS, "count"]].assign(answer=(frame["answer"] == "1").astype(int))
    expected = st.moment_shares(st.Study.from_frame(graded), scale="category")
    found = table[table["scale"] == "accuracy"]
    np.testing.assert_allclose(found.iloc[:, 2:], expected.iloc[:, 2:])


@pytest.mark.parametrize(("levels", "why"), [(8, "too few to estimate"), (200, "one in 20")])
def test_a_sparse_grid_is_refused_with_the_reason(levels, why):
    rng = np.random.default_rng(5)
    cells = rng.integers(levels, size=(levels * 27, 3)).repeat(2, axis=0)
    study = st.Study.from_frame(
        pd.DataFrame(cells, columns=FACETS).assign(answer=rng.integers(3, size=len(cells)))
    )
    with pytest.raises(st.InputError, match=why):
        st.moment_shares(study)
    assert np.isnan(moment_components(bind(st.Spec(), study).models["score"])).all()


def test_no_compiler_is_loaded():
    code = (
        "import sys, stability as st; st.moment_shares(st.example()); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@settings(max_examples=8, deadline=None)
@given(some.integers(0, 2**32), some.sampled_from([[1], [2], [1, 2, 9], [0, 3, 3, 3, 3, 3, 3]]))
def test_shares_sum_to_one_and_lie_in_their_intervals(seed, repeats):
    rng = np.random.default_rng(seed)
    p = chances((3, 7, 6), seed)
    table = st.moment_shares(study_of(rng.multinomial(rng.choice(repeats, p.shape[:-1]), p)))
    np.testing.assert_allclose(table.groupby("scale")["estimate"].sum(), 1)
    assert table["estimate"].between(table["lower"], table["upper"]).all()


NESTS = [[np.arange(4)], [np.array([0, 2, 5]), np.arange(6)], [np.arange(5)]]


@settings(max_examples=20, deadline=None)
@given(some.integers(0, 2**32))
def test_a_projection_has_its_components_variance_and_freedom(seed):
    rng = np.random.default_rng(seed)
    table, members = rng.standard_normal((1, 3, 5, 4)), rng.random((2, 3, 2)) < 0.5
    members[0, 0, 0] = False
    projection, lattice = Projection(members, NESTS), anova.components(table, table[0] * 0, NESTS)
    assert (projection(Margins(table, NESTS)) ** 2).mean() == pytest.approx(lattice[members].sum())
    assert projection.leverage().mean() * 60 == pytest.approx(anova.freedom(NESTS)[members].sum())


def test_empty_cells_get_the_least_squares_prediction():
    rng = np.random.default_rng(6)
    table, empty = rng.standard_normal((3, 5, 4)), rng.random((3, 5, 4)) < 0.2
    model, idea, profile = np.indices(table.shape).reshape(3, -1)
    dummies = np.hstack([np.eye(6)[2 * model + (idea >= 2)], np.eye(5)[idea], np.eye(4)[profile]])
    effects = np.linalg.lstsq(dummies[~empty.ravel()], table[~empty])[0]
    LeastSquares(within([(1, 1, 0), (0, 2, 0), (0, 0, 1)], NESTS), NESTS, empty).fill(table)
    np.testing.assert_allclose(table[empty], dummies[empty.ravel()] @ effects, atol=1e-3)
