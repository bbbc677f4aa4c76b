import numpy as np
import pytest
from scipy import stats

from stability.metrics.intervals import jackknife_ratios, mean_interval, rate_interval


def ratios(numerator, denominator):
    clusters = np.arange(len(numerator))
    return jackknife_ratios(
        np.array(numerator), np.array(denominator), group=0 * clusters, cluster=clusters, groups=1
    )


def t_interval(values):
    return stats.ttest_1samp(values, 0).confidence_interval()


def test_error_equals_leaving_clusters_out_one_by_one():
    top, bottom = np.array([1, 4, 2, 7]), np.array([3, 5, 9, 8])
    without = [np.delete(top, i).sum() / np.delete(bottom, i).sum() for i in range(4)]
    assert ratios(top, bottom).error == pytest.approx([np.sqrt(3 * np.var(without))])


def test_symmetric_clusters_get_students_interval():
    values = [0.3, 0.4, 0.5, 0.6, 0.7]
    assert np.ravel(mean_interval(ratios(values, [1] * 5))) == pytest.approx(t_interval(values))


def test_the_limit_on_the_long_side_is_cornish_and_fishers():
    values = np.array([0.9, 0.9, 0.85, 0.95, 0.8, 0.9, 0.6, 0.7])
    lower, upper = np.ravel(mean_interval(ratios(values, [1] * 8)))
    assert upper == pytest.approx(t_interval(values).high)
    t = stats.t.ppf(0.975, 7)
    stretched = t - stats.skew(values) * (2 * t**2 + 1) / (6 * np.sqrt(8))
    assert lower == pytest.approx(values.mean() - stretched * stats.sem(values))


def test_one_stray_idea_among_few_does_not_stretch_the_limit_across_the_scale():
    values = [-0.15, -0.05, -0.05, -0.03, -0.05, 0.45]
    _, upper = mean_interval(ratios(values, [1] * 6))
    assert t_interval(values).high < upper.item() < 0.45


def test_an_overshoot_keeps_its_width():
    lower, _ = mean_interval(ratios([1.1, 1.11, 1.12], [1] * 3))
    assert 0.9 < lower.item() < 1


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_one_cluster_gets_the_exact_binomial_interval(hits):
    exact = stats.binomtest(hits, 20).proportion_ci()
    assert np.ravel(rate_interval(ratios([hits], [20]))) == pytest.approx(exact)
