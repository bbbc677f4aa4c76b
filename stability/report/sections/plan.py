"""The plan for a next study, in words, tables and a figure."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from stability.report.elements import Alert, Element, Figure, Table, section
from stability.report.figures.chart import Axis, Chart, Interval, Row
from stability.report.figures.palette import INK, NEUTRAL
from stability.report.wording import intervals, joined, probability, thousandths, with_interval

if TYPE_CHECKING:
    from stability.decisions.plan import StudyPlan

_MEASURES = {
    "generalisability": "Generalisability coefficient",
    "dependability": "Dependability coefficient",
    "margin": "95% margin of a score",
    "difference_margin": "95% margin of a difference",
}
_BEST = "best at its cost"
_DESIGNS = {
    "pilot": Interval(0, colour=INK, marker="square"),
    "planned": Interval(0, colour=INK, marker="diamond"),
    _BEST: Interval(0, colour=NEUTRAL),
}


def tables(plan: "StudyPlan") -> dict[str, pd.DataFrame]:
    return {
        "plan": plan.designs,
        "plan_components": plan.components,
        "plan_trade_off": plan.trade_off,
    }


@section("Planning the next study")
def in_full(plan: "StudyPlan") -> Iterator[Element]:
    yield method(plan)
    yield _verdict(plan)
    if plan.warnings:
        yield Alert(" ".join(plan.warnings))
    designs = plan.designs.assign(text=intervals(plan.designs, thousandths, "estimate"))
    columns = {
        str(name).capitalize(): [
            *(f"{own[size].iloc[0]:,.10g}" for size in (*plan.pilot, "calls", "cost")),
            *own["text"],
        ]
        for name, own in designs.groupby("design", sort=False)
    }
    labels = [*plan.pilot, "Calls", "Cost", *designs["measure"].drop_duplicates().map(_MEASURES)]
    yield Table("Designs, with 95% intervals", pd.DataFrame({"": labels} | columns), "plan.csv")
    yield figure(plan)
    components = plan.components
    rows = {
        "Term": components["term"],
        "Variance": intervals(components, "{:.3g}".format, "estimate"),
    }
    yield Table("Variance components", pd.DataFrame(rows), "plan_components.csv", folded=True)


def figure(plan: "StudyPlan") -> Figure:
    """What each budget buys, beside the pilot."""
    table = pd.concat([plan.designs, plan.trade_off.assign(design=_BEST)])
    table = table[table["measure"] == plan.measure]
    repeated = table.duplicated(list(plan.pilot)) & (table["design"] == _BEST)
    rows = []
    for row in table[~repeated].sort_values("cost", kind="stable").to_dict("records"):
        sizes = "×".join(f"{row[name]:,}" for name in plan.pilot)
        limits = {name: row[name] for name in ("estimate", "lower", "upper")}
        mark = replace(_DESIGNS[row["design"]], **limits)
        rows.append(Row(f"{row['cost']:,.10g}: {sizes}", thousandths(row["estimate"]), (), [mark]))
    caption = f"Each cost and its design ({' × '.join(plan.pilot)})"
    return Figure(caption, Chart(rows, Axis(_MEASURES[plan.measure], low=0), _DESIGNS))


def method(plan: "StudyPlan") -> str:
    found = [
        f"the {_MEASURES[row.measure].lower()} was {with_interval(row, thousandths, 'estimate')}"
        for row in plan.coefficients().itertuples()
    ]
    held = f", with {joined(plan.fixed)} fixed" if plan.fixed else ""
    return (
        f"In a generalisability study of {plan.measurements.name}, with models as the objects of "
        f"measurement ({_described(plan.pilot)}{held}), {joined(found)}."
    )


def _verdict(plan: "StudyPlan") -> str:
    goal, design = plan.goal, _described(plan.design)
    if not math.isnan(plan.chance):
        wanted = goal.margin or goal.reliability or goal.dependability
        return (
            f"The cheapest design for a {_MEASURES[plan.measure].lower()} of {wanted:g} has "
            f"{design}. Given the pilot, its chance of reaching that is {probability(plan.chance)}."
        )
    if not goal.budget and set(plan.levels) == set(plan.pilot):
        return f"The design that was asked about has {design}."
    budget = f"a budget of {goal.budget:,.10g}" if goal.budget else "the same cost"
    return f"For {budget}, the most precise design has {design}."


def _described(design: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {count:,}" for name, count in design.items())
