"""The report's figures, on Matplotlib axes."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal

import pandas as pd
from matplotlib.axes import Axes

from stability.decompose import moments_table
from stability.errors import InputError, listing
from stability.metrics.stability import agreement, consistency, robustness
from stability.psychometrics.covariance.correlations import correlations
from stability.psychometrics.covariance.reliability import reliability
from stability.psychometrics.covariance.structure import acquiescence, structure
from stability.report.elements import Figure
from stability.report.figures import to_matplotlib
from stability.report.figures.palette import Palette
from stability.report.sections import (
    accuracy,
    diagnostics,
    effects,
    metrics,
    moment_shares,
    share_views,
)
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
    """Draw each term's share of the variance, with its 95% interval.

    Parameters
    ----------
    fit, scale
        A fit, and one of its scales, such as "score". By default the first.
    view
        The method of `Fit` that gives the shares.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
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


def plot_moment_shares(study: Study, scale: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each term's share by the method of moments, with its 95% interval.

    Parameters
    ----------
    study, scale
        A study, and one of the scales of its `moment_shares`. By default the first.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    rows = _rows(moments_table.moment_shares(study), "scale", scale)
    return _drawn(next(moment_shares.figures(rows, Palette.of(study.roles))), ax)


def plot_per_model(fit: "Fit", scale: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw what moves each model: the shares of the variance of its own answers.

    Parameters
    ----------
    fit, scale
        A fit, and one of its scales, such as "score". By default the first.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    rows = _rows(fit.per_model(), "scale", scale)
    return _drawn(share_views.per_model_figure(Estimates(fit), rows), ax)


def plot_per_level(fit: "Fit", scale: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the personas, templates and other levels that shift the answers most.

    Parameters
    ----------
    fit, scale
        A fit, and one of its scales, such as "score". By default the first.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    rows = _rows(fit.per_level(), "scale", scale)
    return _drawn(share_views.per_level_figure(Estimates(fit), rows), ax)


def plot_checks(
    fit: "Fit", scale: str | None = None, *, statistic: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw one statistic of each model's answers, beside the range that the fit predicts.

    Parameters
    ----------
    fit, scale
        A fit, and one of its scales, such as "score". By default the first.
    statistic
        A value of that column of `fit.checks()`. By default, the one that the fit misses most.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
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
    """Draw each model's consistency, robustness or agreement, least stable first.

    Parameters
    ----------
    facet
        The facet that robustness or agreement is about. By default the first.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    if _one_of("metric", metric, ("consistency", "robustness", "agreement")) == "consistency":
        table = consistency(study)
    else:
        table = (robustness if metric == "robustness" else agreement)(study, facet)
    return _drawn(metrics.figure(_rows(table, "facet", None), Palette.of(study.roles)), ax)


def plot_scores(study: Study, instrument: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each model's subscale scores: markers for up to four models, a heatmap for more.

    Parameters
    ----------
    instrument
        The questionnaire to show. By default the first.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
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
    """Draw a heatmap of the correlations between subscales.

    Parameters
    ----------
    subject
        A study, or the table that `correlations` returned.
    level
        "within" each model, or "between" the models. By default the first that has an estimate.
    model
        Show this model alone. By default, correlations within models are pooled.
    coefficient
        The column to draw. "corrected" allows for measurement error.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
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
    """Draw each subscale's Cronbach's alpha.

    Parameters
    ----------
    subject
        A study, or the table that `reliability` returned.
    level
        "within" each model, or "between" the models. By default the first in the table.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    table = reliability(subject) if isinstance(subject, Study) else subject
    return _drawn(heatmaps.alphas(_rows(table.dropna(subset="alpha"), "level", level)), ax)


def plot_structure(
    subject: Study | pd.DataFrame, level: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each item's correlation with the rest of its subscale.

    Parameters
    ----------
    subject
        A study, or the table that `structure` returned.
    level
        "within" each model, or "between" the models. By default the first in the table.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    table = structure(subject) if isinstance(subject, Study) else subject
    return _drawn(heatmaps.item_figure(_rows(table, "level", level)), ax)


def plot_acquiescence(subject: Study | pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw how far each model agrees both with statements and with their opposites.

    Parameters
    ----------
    subject
        A study, or the table that `acquiescence` returned.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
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
    """Draw the share of a facet's effect that each attribute, such as age, explains.

    Parameters
    ----------
    shares
        The table that `attribute_shares` returned.
    measure, facet, model
        Values of those columns. By default, all questions in all models, for the first facet.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    rows = _rows(_rows(shares.dropna(subset="estimate"), "facet", facet), "measure", measure)
    return _drawn(attributes.figure(_rows(_rows(rows, "instrument", None), "model", model)), ax)


def plot_alignment(
    table: pd.DataFrame, measure: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each model's distance from people's answers.

    Parameters
    ----------
    table
        The table that `alignment` returned.
    measure
        A value of that column, such as "total_variation". By default, the one in the report.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    return _drawn(people.figure(_rows(table, "measure", measure or people.main_measure(table))), ax)


def plot_effects(
    table: pd.DataFrame, kind: Literal["forest", "heatmap"] = "forest", *, ax: Axes | None = None
) -> Axes:
    """Draw which way each level of a facet moves the answers, and how far.

    Parameters
    ----------
    table
        The table that `effects` or `position_bias` returned.
    kind
        "forest" has an interval for each row. "heatmap" suits many models and levels.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    figures = {"forest": effects.forest, "heatmap": effects.heatmap}
    return _drawn(figures[_one_of("kind", kind, figures)](table), ax)


def plot_accuracy(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each model's accuracy, with that of its worst and its best prompt.

    Parameters
    ----------
    table
        The table that `accuracy` returned.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    return _drawn(accuracy.figure(table), ax)


def plot_comparison(comparison: "Comparison", *, ax: Axes | None = None) -> Axes:
    """Draw each model's score, with each kind of 95% interval.

    Parameters
    ----------
    comparison
        What `Fit.compare` returned.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
    return _drawn(ranking.figure(comparison), ax)


def plot_plan(plan: "StudyPlan", *, ax: Axes | None = None) -> Axes:
    """Draw the precision of the best design at each cost, beside that of the pilot.

    Parameters
    ----------
    plan
        What `Fit.plan` returned.
    ax
        The axes to draw on, which are returned. By default, those of a new figure.
    """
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
