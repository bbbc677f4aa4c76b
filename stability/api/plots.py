"""The report's figures, on Matplotlib axes."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal

import pandas as pd
from matplotlib.axes import Axes

from stability.errors import InputError, listing
from stability.metrics.stability import agreement, consistency, robustness
from stability.psychometrics.covariance.correlations import correlations
from stability.psychometrics.covariance.reliability import reliability
from stability.psychometrics.covariance.structure import acquiescence, structure
from stability.report.elements import Figure
from stability.report.figures import to_matplotlib
from stability.report.figures.palette import Palette
from stability.report.sections import accuracy, diagnostics, effects, metrics, share_views
from stability.report.sections import comparison as ranking
from stability.report.sections import plan as planning
from stability.report.sections.instruments import attributes, people, scores
from stability.report.sections.instruments import psychometrics as heatmaps
from stability.report.sections.shares import term_figures
from stability.report.tables import Description, Estimates
from stability.study.study import Study

if TYPE_CHECKING:  # plotting a study loads no sampler
    from stability.decisions.compare import Comparison
    from stability.decisions.plan import StudyPlan
    from stability.results.fit import Fit

type View = Literal["decomposition", "by_role", "total_effects", "generalised", "answered"]


def plot_decomposition(
    fit: "Fit", scale: str | None = None, *, view: View = "decomposition", ax: Axes | None = None
) -> Axes:
    """Draw each term's share with its 95% interval on `ax` or a new figure; return the axes.

    Parameters
    ----------
    scale
        A key of `fit.idata`, by default the first.
    view
        The method of `Fit` that gives the shares.
    """
    views: dict[str, tuple[Callable[[], pd.DataFrame], str]] = {
        "decomposition": (fit.decomposition, "Share"),
        "by_role": (fit.by_role, "Share"),
        "total_effects": (fit.total_effects, "Total share"),
        "generalised": (fit.generalised, "Generalised share"),
        "answered": (fit.answered, "Share"),
    }
    table, what = views[_one_of("view", view, views)]
    return _drawn(term_figures(Estimates(fit), _rows(table(), "scale", scale), what)[0], ax)


def plot_per_model(fit: "Fit", scale: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the shares of each model's own variance on `ax` or a new figure; return the axes.

    Parameters
    ----------
    scale
        A key of `fit.idata`, by default the first.
    """
    rows = _rows(fit.per_model(), "scale", scale)
    return _drawn(share_views.per_model_figure(Estimates(fit), rows), ax)


def plot_per_level(fit: "Fit", scale: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the levels that shift the answers most on `ax` or a new figure; return the axes.

    Parameters
    ----------
    scale
        A key of `fit.idata`, by default the first.
    """
    rows = _rows(fit.per_level(), "scale", scale)
    return _drawn(share_views.per_level_figure(Estimates(fit), rows), ax)


def plot_checks(
    fit: "Fit", scale: str | None = None, *, statistic: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw one predictive check of each model on `ax` or a new figure; return the axes.

    Parameters
    ----------
    scale, statistic
        Values of those columns of `fit.checks()`. By default the first scale's worst statistic.
    """
    rows = _rows(fit.checks(), "scale", scale)
    if statistic is not None:
        rows = _rows(rows, "statistic", statistic)
    return _drawn(diagnostics.check_figure(rows), ax)


def plot_metrics(
    study: Study,
    metric: Literal["consistency", "robustness", "agreement"] = "consistency",
    facet: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw one metric of each model on `ax` or a new figure; return the axes.

    Parameters
    ----------
    facet
        The facet that robustness or agreement is about, by default the first.
    """
    if _one_of("metric", metric, ("consistency", "robustness", "agreement")) == "consistency":
        table = consistency(study)
    else:
        table = (robustness if metric == "robustness" else agreement)(study, facet)
    return _drawn(metrics.figure(_rows(table, "facet", None), Palette.of(study.roles)), ax)


def plot_scores(study: Study, instrument: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each model's subscale scores on `ax` or a new figure; return the axes.

    Parameters
    ----------
    instrument
        By default the first.
    """
    description = Description(study)
    name = _one_of("instrument", instrument, description.profiles["instrument"].unique())
    return _drawn(scores.profile(description, name), ax)


def plot_correlations(
    subject: Study | pd.DataFrame,
    level: Literal["within", "between"] | None = None,
    *,
    model: str | None = None,
    coefficient: Literal["pearson", "spearman", "corrected"] = "pearson",
    ax: Axes | None = None,
) -> Axes:
    """Draw a heatmap of the subscales' correlations on `ax` or a new figure; return the axes.

    Parameters
    ----------
    subject
        A study, or the table that `correlations` returned.
    level
        Within or between models. By default the first that has an estimate.
    model
        Show this model alone. By default, correlations within models are pooled.
    """
    table = correlations(subject) if isinstance(subject, Study) else subject
    column = _one_of("coefficient", coefficient, heatmaps.COEFFICIENTS)
    chosen = _one_of("level", level, table["level"][table[column].notna()].unique())
    rows = heatmaps.headline(table, chosen)
    if model is not None:
        rows = _rows(table[table["level"] == chosen], "model", model)
    return _drawn(heatmaps.matrix(rows, column), ax)


def plot_reliability(
    subject: Study | pd.DataFrame, level: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each subscale's alpha, from a study or from `reliability`; return the axes."""
    table = reliability(subject) if isinstance(subject, Study) else subject
    return _drawn(heatmaps.alphas(_rows(table.dropna(subset="alpha"), "level", level)), ax)


def plot_structure(
    subject: Study | pd.DataFrame, level: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the item-rest correlations, from a study or from `structure`; return the axes."""
    table = structure(subject) if isinstance(subject, Study) else subject
    return _drawn(heatmaps.item_figure(_rows(table, "level", level)), ax)


def plot_acquiescence(subject: Study | pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each subscale's acquiescence, from a study or from `acquiescence`; return the axes."""
    table = acquiescence(subject) if isinstance(subject, Study) else subject
    return _drawn(heatmaps.acquiescence_figure(_rows(table, "level", "within")), ax)


def plot_attributes(
    shares: pd.DataFrame,
    measure: str | None = None,
    *,
    facet: str | None = None,
    model: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the table of `attribute_shares` on `ax` or a new figure; return the axes.

    Parameters
    ----------
    measure, facet, model
        Values of those columns. By default, all questions in all models, for the first facet.
    """
    rows = _rows(_rows(shares.dropna(subset="estimate"), "facet", facet), "measure", measure)
    return _drawn(attributes.figure(_rows(_rows(rows, "instrument", None), "model", model)), ax)


def plot_alignment(
    table: pd.DataFrame, measure: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw one `measure` of the table that `alignment` returned; return the axes."""
    return _drawn(people.figure(_rows(table, "measure", measure or people.main_measure(table))), ax)


def plot_effects(
    table: pd.DataFrame, kind: Literal["forest", "heatmap"] = "forest", *, ax: Axes | None = None
) -> Axes:
    """Draw the table of `effects` or `position_bias` on `ax` or a new figure; return the axes."""
    figures = {"forest": effects.forest, "heatmap": effects.heatmap}
    return _drawn(figures[_one_of("kind", kind, figures)](table), ax)


def plot_accuracy(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the table of `accuracy` on `ax` or a new figure; return the axes."""
    return _drawn(accuracy.figure(table), ax)


def plot_comparison(comparison: "Comparison", *, ax: Axes | None = None) -> Axes:
    """Draw the intervals of `fit.compare()` on `ax` or a new figure; return the axes."""
    return _drawn(ranking.figure(comparison), ax)


def plot_plan(plan: "StudyPlan", *, ax: Axes | None = None) -> Axes:
    """Draw the precision that each cost buys, by `fit.plan()`, on `ax` or a new figure."""
    return _drawn(planning.figure(plan), ax)


def _one_of(what: str, given: str | None, known: Iterable[str]) -> str:
    """Check a choice among `known`. No choice stands for the first."""
    names = list(known)
    if not names:
        raise InputError(f"There is nothing to plot: no {what} has such an estimate.")
    if given is not None and given not in names:
        raise InputError(f"There is no {what} {given!r} to plot. Choose from {listing(names)}.")
    return names[0] if given is None else given


def _rows(table: pd.DataFrame, column: str, given: str | None) -> pd.DataFrame:
    return table[table[column] == _one_of(column, given, table[column].unique())]


def _drawn(figure: Figure, axes: Axes | None) -> Axes:
    if axes is None:
        from matplotlib import pyplot  # which a caller with axes of their own may be avoiding

        axes = pyplot.figure(
            figsize=to_matplotlib.size_of(figure.chart), layout="constrained"
        ).gca()
    to_matplotlib.draw(figure.chart, axes, figure.caption)
    return axes
