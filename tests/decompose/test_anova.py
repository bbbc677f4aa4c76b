import numpy as np
import pandas as pd
import pytest
from designs import crossed, model_of, random_study
from hypothesis import given
from hypothesis import strategies as some

from stability.decompose import anova
from stability.decompose.random_effects import generalised
from stability.decompose.shares import by_role, by_term, by_total_effect

shapes = some.lists(some.integers(2, 4), min_size=1, max_size=4)
seeds = some.integers(0, 10**6)


def plain(shape):
    return [[np.arange(size + 1)] for size in shape]


def distributions(shape, seed, options=3):
    return np.moveaxis(np.random.default_rng(seed).dirichlet([0.3] * options, shape), -1, 0)


def test_values_worked_by_hand():
    yes = np.array([[1.0, 0.5], [0.5, 0.0]])
    lattice = anova.components(*anova.embed(np.array([yes, 1 - yes]), None), plain((2, 2)))
    # Row and column means are 0.75 and 0.25, which gives 2 · 0.25² each; two cells are fair coins.
    np.testing.assert_allclose(lattice, [[0.25, 0.125], [0.125, 0.0]], atol=1e-15)


@given(shapes, seeds)
def test_components_add_up_to_the_variance_of_an_answer(shape, seed):
    p, scores = distributions(shape, seed), np.array([1.0, 2.0, 7.0])
    overall = p.reshape(3, -1).mean(axis=1)
    category = anova.components(*anova.embed(p, None), plain(shape))
    score = anova.components(*anova.embed(p, scores), plain(shape))
    assert category.sum() == pytest.approx(1 - overall @ overall)
    assert score.sum() == pytest.approx(overall @ scores**2 - (overall @ scores) ** 2)


@given(shapes, seeds)
def test_relabelling_options_and_levels_changes_nothing(shape, seed):
    p, rng = distributions(shape, seed), np.random.default_rng(seed)
    relabelled = p[np.ix_(*(rng.permutation(size) for size in p.shape))]
    found = [anova.components(*anova.embed(q, None), plain(shape)) for q in (p, relabelled)]
    np.testing.assert_allclose(*found, atol=1e-12)


def test_unequal_nesting_equals_sequential_least_squares():
    values = np.random.default_rng(0).normal(size=(3, 7))
    nests = [[np.arange(4)], [np.array([0, 2, 7]), np.arange(8)]]
    lattice = anova.components(values[None], np.zeros((3, 7)), nests)
    row, leaf = np.indices((3, 7)).reshape(2, -1)
    parent, columns, explained = leaf >= 2, [], []
    for term in (0 * row, row, parent, leaf, row * 2 + parent, row * 7 + leaf):
        columns.append(pd.get_dummies(term).to_numpy(float))
        x = np.hstack(columns)
        explained.append(np.mean((x @ np.linalg.lstsq(x, values.ravel())[0]) ** 2))
    order = [(1, 0), (0, 1), (0, 2), (1, 1), (1, 2)]
    np.testing.assert_allclose([lattice[at] for at in order], np.diff(explained))


def test_components_within_a_level_are_those_of_its_slice():
    p = distributions((3, 7), seed=1)
    nests = [[np.arange(4)], [np.array([0, 2, 7]), np.arange(8)]]
    per_row = anova.Anova(*anova.embed(p, None), nests).within(axis=0, depth=1)
    np.testing.assert_allclose(
        per_row[2, 0], anova.components(*anova.embed(p[:, 2], None), nests[1:])
    )
    per_parent = anova.Anova(*anova.embed(p, None), nests).within(axis=1, depth=1)
    alone = anova.components(*anova.embed(p[:, :, 2:], None), plain((3, 5)))
    np.testing.assert_allclose(per_parent[1][:, [0, 2]], alone)
    assert not per_parent[:, :, 1].any()


def test_a_shift_is_a_levels_mean_less_the_grand_mean():
    p = distributions((7, 3), seed=1)
    found = anova.Anova(*anova.embed(p, None), [[np.array([0, 2, 7]), np.arange(8)], *plain([3])])
    grand = p.mean(axis=(1, 2))
    np.testing.assert_allclose(found.shifts(0, 1)[1], p[:, 2:].mean(axis=(1, 2)) - grand)
    np.testing.assert_allclose(found.shifts(0, 2), p.mean(axis=2).T - grand)
    np.testing.assert_allclose(found.shifts(1, 1), p.mean(axis=1).T - grand)


def test_draws_taken_at_once_give_what_each_gives_alone():
    p, nests = distributions((9, 7, 3), seed=1), [[np.array([0, 2, 7]), np.arange(8)], *plain([3])]
    together, alone = (anova.Anova(*anova.embed(q, None), nests) for q in (p, p[:, 4]))
    np.testing.assert_allclose(together.components()[4], alone.components())
    np.testing.assert_allclose(together.within(0, 1)[4], alone.within(0, 1))
    np.testing.assert_allclose(together.shifts(1, 1)[4], alone.shifts(1, 1))


def test_a_sample_of_levels_is_corrected_to_the_whole_grid():
    p, rng = distributions((3, 40), seed=2), np.random.default_rng(0)
    whole = anova.components(*anova.embed(p, None), plain((3, 40)))
    parts = [p[:, :, rng.choice(40, 5, replace=False)] for _ in range(3000)]
    raw = np.array([anova.components(*anova.embed(part, None), plain((3, 5))) for part in parts])
    np.testing.assert_allclose(
        anova.enlarged(raw, 1, plain((3, 5)), 5 / 40).mean(0), whole, atol=0.003
    )
    assert raw.mean(0)[1, 0] > whole[1, 0] + 0.03


def test_generalised_intervals_cover_the_population_components():
    design = model_of(random_study(crossed(model=4, idea=8))).design
    rng, truth, covered = np.random.default_rng(0), np.array([0, 4, 1.25, 0.75]), []
    for _ in range(400):
        interaction = rng.normal(size=(4, 8))
        values = np.arange(4)[:, None] + 2 * rng.normal(size=8) + interaction - interaction.mean(0)
        lattice = anova.components(values[None], np.zeros((4, 8)), plain((4, 8))).ravel()
        draws = generalised(np.tile(lattice, (400, 1)), design, design.factors[1:], rng)
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
        covered.append((lower <= truth) & (truth <= upper))
    _, idea, model, interaction = np.mean(covered, axis=0)
    assert 0.92 < idea < 0.98
    assert 0.92 < model < 0.98
    assert 0.92 < interaction < 0.98


def test_roles_and_total_effects_are_sums_of_the_same_components():
    study = random_study(
        crossed(model=2, template=2, order=2), roles={"perturbation": ["template", "order"]}
    )
    model = model_of(study)
    # noise, order, template, template:order, model, model:order, model:template, all three
    variances = np.array([1, 2, 4, 8, 16, 32, 64, 128]) / 255

    def parts(grouping):
        return dict(zip(grouping.names, (grouping.shares(variances) * 255).round(), strict=True))

    assert parts(by_role(model)) == {
        "model": 16,
        "perturbation": 14,
        "model:perturbation": 224,
        "noise": 1,
    }
    assert parts(by_total_effect(model)) == {"model": 240, "template": 204, "order": 170}
    assert parts(by_term(model))["higher_order"] == 128


def test_per_idea_terms_merge_with_their_idea_interactions():
    model = model_of(random_study(crossed(model=2, idea=3, profile=2), ordered=False, shared=False))
    grouping = by_term(model)
    # noise, profile, idea, idea:profile, model, model:profile, model:idea, all three
    shares = grouping.shares(np.array([1.0, 2, 4, 8, 16, 32, 64, 128]))
    assert grouping.names == ["model", "profile", "model:profile", "noise"]
    np.testing.assert_allclose(shares * 251, [80, 10, 160, 1])


@pytest.mark.parametrize("scores", [None, np.array([1.0, 2.0, 4.0])])
def test_moment_components_are_unbiased_with_unequal_cells_and_nesting(scores):
    p, rng = distributions((2, 5), seed=3), np.random.default_rng(0)
    nests = [[np.arange(3)], [np.array([0, 2, 5]), np.arange(6)]]
    sizes = rng.integers(2, 6, (2, 5))
    counts = rng.multinomial(sizes, np.moveaxis(p, 0, -1), (4000, 2, 5))

    def whole_and_within(fitted):
        return np.append(fitted.components(), fitted.within(axis=1, depth=1))

    embedded = (anova.embed(np.moveaxis(c, -1, 0) / sizes, scores) for c in counts)
    found = [whole_and_within(anova.Anova(m, v, nests, v / (sizes - 1))) for m, v in embedded]
    truth = whole_and_within(anova.Anova(*anova.embed(p, scores), nests))
    assert (
        abs(np.mean(found, axis=0) - truth) <= 4 * np.std(found, axis=0) / np.sqrt(4000) + 1e-12
    ).all()


def test_without_repeats_the_moments_are_those_of_the_two_way_anova():
    y, nests = np.random.default_rng(0).normal(size=(1, 4, 6)), anova.crossed((4, 6))
    rows, columns = y[0].mean(axis=1) - y.mean(), y[0].mean(axis=0) - y.mean()
    residual = ((y[0] - y.mean() - rows[:, None] - columns) ** 2).sum() / 15
    error = anova.residual_variances(y, nests)
    found = anova.Anova(y, np.zeros((4, 6)), nests, error).components()
    by_hand = [(columns**2).mean() - 5 * residual / 24, (rows**2).mean() - 3 * residual / 24]
    np.testing.assert_allclose(found.ravel(), [residual, *by_hand, 0], atol=1e-12)
