"""Whether the fit can be believed: predictive checks, prior sensitivity and convergence."""

from collections.abc import Iterator

import pandas as pd

from stability.report.elements import MOST_FIGURE_ROWS, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Bar, Chart, Interval, Row
from stability.report.figures.palette import INK, LIGHT
from stability.report.tables import Estimates, by_scale
from stability.report.wording import counted, decimal, joined, part_of, shortened, thousandths


@section("Does the fit reproduce the answers?")
def predictive_checks(estimates: Estimates) -> Iterator[Element]:
    checks = estimates.checks
    yield (
        "Would the fitted model produce answers like these? A check fails if the observed value "
        "lies outside the central 95% of the model's replications, and the gap would misstate one "
        "of an LLM's shares by a percentage point or more. Up to one in twenty fails by chance."
    )
    failed = checks[~checks["passed"]].sort_values("points", ascending=False)
    if failed.empty:
        yield f"All {len(checks):,} predictive checks pass."
        return
    yield (
        f"The fit {failures(checks)}. The reported shares and their intervals are corrected for "
        "that, towards the method of moments. Imputed cells are not. Consistency, robustness, "
        "agreement and scores do not rest on the fit."
    )
    for _, own in by_scale(checks):
        if not own["passed"].all():
            yield check_figure(own)
    rows = failed[["scale", "statistic", "group"]].set_axis(["Scale", "Statistic", "Model"], axis=1)
    rows["Observed"] = failed["observed"].map(thousandths)
    rows["Replicated"] = [
        f"{thousandths(row.lower)} to {thousandths(row.upper)}" for row in failed.itertuples()
    ]
    rows["Share concerned"] = failed["share"]
    rows["Misstated by (points)"] = failed["points"].map("{:.1f}".format)
    yield Table("Failed checks, the gravest first", rows, "checks.csv")


def check_figure(checks: pd.DataFrame) -> Figure:
    """One scale's checks of the statistic whose failure matters most."""
    ranked = checks.sort_values(["passed", "inside", "points"], ascending=[True, True, False])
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


def failures(checks: pd.DataFrame) -> str:
    """Completes a sentence about a fit that fails some checks."""
    points = checks["points"][~checks["passed"]]
    return (
        f"failed {len(points):,} of {len(checks):,} checks against the answers, by "
        f"up to {points.max():.1f} percentage points"
    )


@section("Do the priors matter?")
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


@section("Did the sampler converge?")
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
