"""Whether the fit can be believed: predictive checks, prior sensitivity and convergence."""

from collections.abc import Iterator

import pandas as pd
from scipy.special import bdtrc

from stability.report.elements import MOST_FIGURE_ROWS, Bullets, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Bar, Chart, Interval, Row
from stability.report.figures.palette import INK, LIGHT
from stability.report.tables import Estimates, by_scale
from stability.report.wording import counted, decimal, joined, part_of, shortened, thousandths

_CHANCE = 0.05  # that a sound model fails one check
_NOISE = "the split between noise and the other terms"
_AT_STAKE = {  # by how a statistic's name starts; {} is the rest of it
    "frequency of ": "the share of model",
    "unanimous cells": _NOISE,
    "consistency": _NOISE,
    "within-cell score variance": _NOISE,
    "robustness to ": "the shares of {} and its interactions",
    "agreement across ": "the split between {} and the residual",
}


@section("Predictive checks")
def predictive_checks(estimates: Estimates) -> Iterator[Element]:
    checks = estimates.checks
    yield (
        "Would the fitted model produce answers like these? A check passes if the observed value "
        "lies in the central 95% of the model's replications, so about one in twenty fails by "
        "chance. In a large study a gap too small to matter can fail too: look at its size."
    )
    yield verdict(checks)
    failed = _failed(checks)
    yield Bullets(list(_consequences(failed)))
    for _, own in by_scale(checks):
        if not own["passed"].all():
            yield check_figure(own)
    rows = failed[["scale", "statistic", "group"]].set_axis(["Scale", "Statistic", "Model"], axis=1)
    rows["Observed"] = failed["observed"].map(thousandths)
    rows["Replicated"] = [
        f"{thousandths(row.lower)} to {thousandths(row.upper)}" for row in failed.itertuples()
    ]
    yield Table("Failed checks, widest gap first", rows, "checks.csv", folded=True)


def check_figure(checks: pd.DataFrame) -> Figure:
    """One scale's checks of the statistic with the widest gap."""
    ranked = checks.loc[_gaps(checks).sort_values(ascending=False).index]
    statistic = ranked["statistic"].iloc[0]
    own = ranked[ranked["statistic"] == statistic]
    shown = own.head(MOST_FIGURE_ROWS)
    rows = [
        Row(
            name,
            "" if row.passed else "fails",
            [Bar(row.lower, row.upper, [LIGHT])],
            [Interval(row.observed, colour=INK)],
        )
        for name, row in zip(from_tables.labels(shown["group"]), shown.itertuples(), strict=True)
    ]
    legend: dict[str, Bar | Interval] = {
        "observed": Interval(0, colour=INK),
        "95% of replications": Bar(0, 1, [LIGHT]),
    }
    caption = f"{own['scale'].iloc[0]}: {shortened(statistic)}"
    chart = Chart(rows, Axis(shortened(statistic, from_tables.LONGEST_LABEL)), legend)
    return Figure(caption + part_of(shown, own, "worst", "models"), chart)


def _gaps(checks: pd.DataFrame) -> pd.Series:
    """How far each observed value lies outside its interval; negative inside."""
    return (checks["lower"] - checks["observed"]).clip(lower=checks["observed"] - checks["upper"])


def verdict(checks: pd.DataFrame) -> str:
    failed, total = int((~checks["passed"]).sum()), len(checks)
    if not failed:
        return f"All {total:,} predictive checks pass."
    tally = f"{failed:,} of {total:,} predictive checks failed"
    if bdtrc(failed - 1, total, _CHANCE) >= _CHANCE:
        return f"{tally}; chance alone would fail about one in twenty."
    at_stake = joined(_failed(checks)["at_stake"].unique(), 3)
    return (
        f"{tally}, well over the one in twenty expected by chance. The fit misses something in "
        f"these answers, and the intervals allow for that only in part. Quote with care {at_stake}."
        " Consistency, robustness, agreement and scores do not rest on the fit."
    )


def _failed(checks: pd.DataFrame) -> pd.DataFrame:
    """Widest gap first."""
    failed = checks.assign(gap=_gaps(checks))[~checks["passed"]].sort_values("gap", ascending=False)
    return failed.assign(at_stake=failed["statistic"].map(_at_stake))


def _at_stake(statistic: str) -> str:
    for start, text in _AT_STAKE.items():
        if statistic.startswith(start):
            return text.format(shortened(statistic.removeprefix(start)))
    return "all the shares"


def _consequences(failed: pd.DataFrame) -> Iterator[str]:
    for (scale, at_stake), rows in failed.groupby(["scale", "at_stake"], sort=False):
        statistics = joined(map(shortened, rows["statistic"].unique()), 3)
        models = joined(map(shortened, rows["group"].unique()), 3)
        yield (
            f"On {scale}, the fit misses {statistics} for {models}, by up to "
            f"{rows['gap'].max():.2g}. Unless that is chance, {at_stake} may be off."
        )


def verdicts(estimates: Estimates) -> Iterator[str]:
    yield _on_convergence(estimates)
    if len(estimates.decomposition):
        yield verdict(estimates.checks)
        yield _on_priors(estimates.prior_sensitivity)


@section("Prior sensitivity")
def prior_sensitivity(estimates: Estimates) -> Iterator[Element]:
    table = estimates.prior_sensitivity
    yield "Sensitivity is how far a share's posterior moves as the priors gain or lose weight."
    yield _on_priors(table)
    ranked = table.sort_values("sensitivity", ascending=False)
    rows = ranked[["scale", "term"]].rename(columns=str.capitalize)
    rows["Sensitivity"] = ranked["sensitivity"].map(thousandths)
    rows["Flagged"] = ranked["sensitive"].map({True: "yes", False: "no"})
    yield Table("Most sensitive first", rows, "prior_sensitivity.csv", folded=True)


def _on_priors(table: pd.DataFrame) -> str:
    unknown = table["sensitivity"].isna().sum()
    rest = f" It is not estimable for {counted(unknown, 'share')}." if unknown else ""
    if not table["sensitive"].any():
        return f"No sensitivity to the priors was found.{rest}"
    named = (f"{row.term} ({row.scale})" for row in table[table["sensitive"]].itertuples())
    return f"The priors have a say in the shares of {joined(named)}; quote those with care.{rest}"


@section("Convergence")
def convergence(estimates: Estimates) -> Iterator[Element]:
    yield _on_convergence(estimates)
    rows = [
        {
            "Scale": label,
            "Converged": "yes" if verdict.converged else "NO",
            "Smallest ESS": decimal(verdict.min_ess, 0),
            "Largest R-hat": thousandths(verdict.max_rhat),
            "Divergences": verdict.divergences,
            "Chains × draws": f"{verdict.chains} × {verdict.draws:,}",
            "Seconds": decimal(verdict.sampling_seconds, 1),
        }
        for label, verdict in estimates.diagnostics.items()
    ]
    yield Table("Over every share, SD and concentration", pd.DataFrame(rows), "diagnostics.json")


def _on_convergence(estimates: Estimates) -> str:
    if estimates.unconverged:
        return (
            f"The sampler has not converged for {joined(estimates.unconverged)}. Until it has, "
            "checks and prior sensitivity mean little there."
        )
    return "The sampler converged on every scale."
