"""The commands `effects` and `accuracy`, which read a study and need no sampler."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stability.cli import options as opt
from stability.cli.compare_plan import Fixed, Subscale
from stability.cli.study import reads_study

if TYPE_CHECKING:
    from stability.study.study import Study

Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also write a page, CSV files and figures here.")
]
By = Annotated[
    str,
    typer.Option(
        metavar="A,B", help="Facets, subscale, or columns of the item table; or '' to pool models."
    ),
]


@reads_study
def effects(
    study: "Study",
    facet: Annotated[
        str, typer.Argument(metavar="FACET", help="A facet, or 'position' for position bias.")
    ],
    against: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="The reference. By default, the mean.")
    ] = None,
    by: By = "model",
    option: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The rate of this option, or of an item column's."),
    ] = None,
    measure: Annotated[
        Literal["score", "accuracy", "distance"] | None,
        typer.Option(help="By default accuracy if there is a target, or else the score."),
    ] = None,
    subscale: Subscale = None,
    fixed: Fixed = None,
    smallest: Annotated[
        float | None,
        typer.Option(
            metavar="X", help="The smallest effect of interest; by default 5% of the range."
        ),
    ] = None,
    out: Out = None,
) -> None:
    """Which way, and how far, does each level of a facet move the answers?"""
    from stability.api.effects import show_effects

    show_effects(
        study,
        facet,
        against,
        out,
        option=option,
        measure=measure,
        smallest=smallest,
        by=opt.listed(by or None) or (),
        subscale=subscale,
        fixed=opt.listed(fixed) or (),
    )


@reads_study
def accuracy(
    study: "Study",
    by: By = "model",
    over: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="The facets that make a prompt. By default, all that can."
        ),
    ] = None,
    subscale: Subscale = None,
    fixed: Fixed = None,
    out: Out = None,
) -> None:
    """How often is each model right, and how much does the prompt matter?"""
    from stability.api.effects import show_accuracy

    show_accuracy(
        study,
        out,
        by=opt.listed(by or None) or (),
        over=opt.listed(over),
        subscale=subscale,
        fixed=opt.listed(fixed) or (),
    )
