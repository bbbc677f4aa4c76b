"""The commands that answer from a saved fit. Like the others, they import what they need."""

import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stability.cli.exit_codes import WORSE

if TYPE_CHECKING:
    from stability.results.fit import Fit

_goal = partial(typer.Option, metavar="X", rich_help_panel="Goal (one at most)")
_limits = partial(typer.Option, rich_help_panel="Costs and limits")

Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="What 'analyze' wrote.", callback=Path.expanduser)
]
Subscale = Annotated[
    str | None, typer.Option(metavar="NAME", help="A subscale or instrument. By default all ideas.")
]
Option = Annotated[
    str | None, typer.Option(metavar="LABEL", help="Take this option's rate, not the score.")
]
Measure = Annotated[
    Literal["score", "accuracy"] | None,
    typer.Option(help="By default accuracy if there is a target, or else the score."),
]
Models = Annotated[str | None, typer.Option(metavar="A,B", help="Only these models.")]
Fixed = Annotated[
    str | None, typer.Option(metavar="A,B", help="Facets whose levels are no sample, such as idea.")
]


def compare(
    folder: Folder,
    subscale: Subscale = None,
    option: Option = None,
    measure: Measure = None,
    models: Models = None,
    fixed: Fixed = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="FACET=LEVEL", help="Compare at this level. May be repeated."),
    ] = None,
    not_worse_than: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help=f"Exit with {WORSE} if a model is credibly below this."),
    ] = None,
) -> None:
    """Is one model really higher than another, or is it the prompt?"""
    from stability.api.decisions import alerts_of, write_decision
    from stability.cli import options
    from stability.report.output.terminal import show
    from stability.report.sections import comparison as section

    at = options.assigned("--baseline", baseline)
    with _saved_fit(folder) as fit:
        comparison = fit.compare(
            subscale,
            option=option,
            measure=measure,
            models=options.models(models, fit.study),
            fixed=options.listed(fixed) or (),
            baseline=at,
        )
        worse = [] if not_worse_than is None else comparison.worse_than(not_worse_than)
        page = write_decision(comparison, fit, folder)
        show(*alerts_of(fit), section.in_full(comparison), f"Comparison: {page}")
    if worse:
        show(f"Credibly worse than {not_worse_than}: {', '.join(worse)}.")
        raise typer.Exit(WORSE)


def plan(
    folder: Folder,
    subscale: Subscale = None,
    option: Option = None,
    measure: Measure = None,
    models: Models = None,
    fixed: Fixed = None,
    margin: Annotated[float | None, _goal(help="The 95% margin of a score to reach.")] = None,
    reliability: Annotated[float | None, _goal(help="The generalisability to reach.")] = None,
    dependability: Annotated[float | None, _goal(help="The dependability to reach.")] = None,
    budget: Annotated[float | None, _goal(help="What may be spent. By default, as before.")] = None,
    call_cost: Annotated[float, _limits(metavar="X", help="The cost of one call.")] = 1.0,
    level_cost: Annotated[
        list[str] | None, _limits(metavar="FACET=X", help="The cost of a new level. Repeatable.")
    ] = None,
    levels: Annotated[
        list[str] | None, _limits(metavar="FACET=N", help="Settle levels or repeats. Repeatable.")
    ] = None,
    most: Annotated[
        list[str] | None, _limits(metavar="FACET=N", help="An upper limit. Repeatable.")
    ] = None,
    study: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Plan within NAME.toml, and write NAME-planned.toml."),
    ] = None,
) -> None:
    """How many ideas, prompts, personas and repeats does the next study need?"""
    from stability.api import decisions
    from stability.cli import options
    from stability.report.output.terminal import show
    from stability.report.sections import plan as section

    with _saved_fit(folder) as fit:
        planned = fit.plan(
            subscale,
            option=option,
            measure=measure,
            models=options.models(models, fit.study),
            fixed=options.listed(fixed) or (),
            call_cost=call_cost,
            level_costs=options.numbers("--level-cost", level_cost, float),
            levels=options.numbers("--levels", levels, int),
            most=options.numbers("--most", most, int),
            margin=margin,
            reliability=reliability,
            dependability=dependability,
            budget=budget,
        )
        planned = decisions.plan_for_study_file(planned, study) if study else planned
        page = decisions.write_decision(planned, fit, folder)
        show(*decisions.alerts_of(fit), section.in_full(planned), f"Plan: {page}")
    if study:
        path = shlex.quote(str(decisions.write_planned_study(planned, study)))
        show(f"Next: stability run {path} --dry-run")


@contextmanager
def _saved_fit(folder: Path) -> Iterator["Fit"]:
    """Convergence warnings are silenced, since the output opens with an alert instead."""
    from stability.errors import ConvergenceWarning, InputError
    from stability.report.output.folder import FIT
    from stability.results.fit_file import load_fit

    if not (folder / FIT).is_file():
        raise InputError(f"{folder} holds no {FIT}. Give the --out folder of 'stability analyze'.")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield load_fit(folder / FIT)
