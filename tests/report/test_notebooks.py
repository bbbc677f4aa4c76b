"""Displays, plots and ArviZ, as used in a notebook."""

import io
from dataclasses import replace

import arviz as az
import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import stability as st

HOSTILE = ["<script>alert(1)</script>", r"$\broken{$", "_hidden"]


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def keyed():
    rng = np.random.default_rng(1)
    cells = pd.MultiIndex.from_product(
        [HOSTILE, range(12), range(6), range(2)], names=["model", "profile", "idea", "repeat"]
    )
    frame = cells.to_frame(index=False).assign(answer=rng.integers(1, 4, len(cells)))
    items = pd.DataFrame({"idea": range(6), "subscale": HOSTILE[:2] * 3})
    return st.Study.from_frame(frame, options=[1, 2, 3], items=items)


def row_labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_bars_and_lines_are_the_decomposition(plain_fit):
    table, axes = plain_fit.decomposition(), st.plot_decomposition(plain_fit)
    assert row_labels(axes) == list(table["term"])
    np.testing.assert_allclose([line.get_xdata() for line in axes.lines], table[["lower", "upper"]])
    assert {path.vertices[:, 0].max() for path in axes.collections[0].get_paths()} == {
        *table["mean"]
    }


def test_plots_draw_on_the_axes_given_and_change_nothing_else(plain_fit, keyed):
    plots = [
        (st.plot_per_model, plain_fit),
        (st.plot_per_level, plain_fit),
        (st.plot_checks, plain_fit),
        (st.plot_comparison, plain_fit.compare()),
        (st.plot_plan, plain_fit.plan()),
        (st.plot_metrics, keyed),
        (st.plot_scores, keyed),
        (st.plot_correlations, keyed),
        (st.plot_moment_shares, keyed),
    ]
    before, figure = matplotlib.rcParams.copy(), Figure()
    for (plot, subject), axes in zip(plots, figure.subplots(len(plots)), strict=True):
        assert plot(subject, ax=axes) is axes
        assert row_labels(axes)
    figure.savefig(io.BytesIO(), format="svg")  # fails if a name is read as a formula
    assert [text.get_text() for text in figure.axes[6].get_legend().get_texts()] == sorted(HOSTILE)
    assert not pyplot.get_fignums()
    assert matplotlib.rcParams.copy() == before


def test_a_wrong_choice_names_the_right_ones(plain_fit):
    with pytest.raises(st.InputError, match=r"no scale 'category' to plot\. Choose from 'score'"):
        st.plot_decomposition(plain_fit, "category")
    with pytest.raises(st.InputError, match="'by_role'"):
        st.plot_decomposition(plain_fit, view="save")
    for plot in (st.plot_scores, st.plot_correlations):
        with pytest.raises(st.InputError, match="nothing to plot"):
            plot(plain_fit.study)
    assert not pyplot.get_fignums()


def test_displays_escape_names(plain_fit, keyed):
    spec = st.Spec(name=HOSTILE[0])
    for shown in (keyed, spec, replace(plain_fit, spec=spec)):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script" not in shown._repr_html_()
    assert str(spec.priors.concentration) in spec._repr_html_()
    assert f"{plain_fit.decomposition()['mean'].max():.3f}" in plain_fit._repr_html_()
    assert "naive_lower" in plain_fit.compare()._repr_html_()
    assert "planned" in plain_fit.plan()._repr_html_()


def test_arviz_reads_the_draws(plain_fit):
    idata, verdict = plain_fit.idata["score"], plain_fit.diagnostics["score"]
    summary = az.summary(idata, var_names="share", round_to="none")
    np.testing.assert_allclose(summary["mean"], plain_fit.decomposition()["mean"])
    assert az.ess(idata)["share"].min() >= verdict.min_ess - 1e-6
    assert az.rhat(idata)["share"].max() <= verdict.max_rhat + 1e-6
    for plot in (az.plot_trace, az.plot_forest):
        plot(idata, var_names="share", coords={"term": ["model", "idea"]}, backend="none")
    az.plot_energy(idata, backend="none")
