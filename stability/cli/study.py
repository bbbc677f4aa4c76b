"""The `analyze` and `describe` commands, and the arguments of any command that reads a study."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Any

import typer

from stability.cli import options as opt
from stability.cli.exit_codes import NOT_CONVERGED

if TYPE_CHECKING:
    from stability.study.study import Study


def _read_study(
    source: opt.Source,
    out: opt.Out,
    options: opt.Options = None,
    ordered: opt.Ordered = None,
    shared: opt.Shared = None,
    numeric: opt.Numeric = False,
    off_scale: opt.OffScale = None,
    items: opt.Items = None,
    instrument: opt.Instrument = None,
    deterministic: opt.Deterministic = False,
    refusal_as_option: opt.RefusalAsOption = False,
    facets: opt.Facets = None,
    role: opt.Role = None,
    where: opt.Where = None,
    column: opt.Column = None,
    ignore: opt.Ignore = None,
    missing: opt.Missing = None,
    records: opt.Records = None,
    wide: opt.Wide = None,
    parse: opt.Parse = False,
    markers: opt.Markers = None,
    readings: opt.Readings = None,
    judge: opt.Judge = None,
    encoding: opt.Encoding = None,
    scheduler: opt.Scheduler = None,
) -> "Study":
    from stability.api.inputs import study_for

    return study_for(
        out,
        source,
        where=opt.grouped("--where", where),
        refusal_as_option=refusal_as_option,
        options=opt.listed(options),
        ordered=ordered,
        shared=shared,
        numeric=numeric,
        off_scale=opt.all_listed(off_scale),
        items=items,
        instruments=instrument,
        deterministic=deterministic,
        facets=opt.listed(facets),
        roles=opt.roles(role),
        columns=opt.assigned("--column", column),
        ignore=opt.all_listed(ignore),
        missing=opt.all_listed(missing),
        records=records,
        wide=opt.listed(wide),
        parse=parse,
        markers=opt.listed(markers),
        readings=readings,
        judge=judge,
        encoding=encoding,
        scheduler=scheduler,
    )


def reads_study(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command INPUT, --out and the reading flags, and pass it the study as first argument.

    To get the value of one of those flags, or to change its default, the command declares it too.
    """
    _, *own = signature(command).parameters.values()
    reading = signature(_read_study).parameters

    @wraps(command)
    def with_study(**given: Any) -> None:
        if "context" in given and given["context"].command.name == "analyze":
            from stability.api.compiling import compile_meanwhile

            compile_meanwhile(numeric=given["numeric"])
        study = _read_study(**{name: given[name] for name in reading})
        command(study, **{parameter.name: given[parameter.name] for parameter in own})

    merged = {p.name: p.replace(kind=Parameter.KEYWORD_ONLY) for p in (*reading.values(), *own)}
    with_study.__signature__ = Signature(list(merged.values()))  # type: ignore[attr-defined]
    with_study.__annotations__ = {name: parameter.annotation for name, parameter in merged.items()}
    return with_study


# One signature, so that the same command line serves for a quick look and for the full analysis.
@reads_study
def study_command(
    study: "Study",
    context: typer.Context,
    out: opt.Out,
    encoding: opt.Encoding = None,
    attributes: opt.Attributes = None,
    respondents: opt.Respondents = None,
    norms: opt.Norms = None,
    people: opt.People = None,
    missing: opt.Missing = None,
    scale: opt.Scale = None,
    spec: opt.Spec = None,
    seed: opt.Seed = None,
    budget: opt.Budget = None,
    scheduler: opt.Scheduler = None,
) -> None:
    from stability.api import analyze
    from stability.api.inputs import description_for

    description = description_for(
        out,
        study,
        attributes=attributes or (),
        respondents=opt.listed(respondents),
        norms=norms,
        people=people,
        missing=opt.all_listed(missing) or (),
        seed=seed,
        encoding=encoding,
    )
    fitting = {"scale": scale, "spec": spec, "seed": seed, "budget": budget}
    fitting = {name: value for name, value in fitting.items() if value is not None}
    if context.command.name == "describe":
        analyze.describe(description, out, unused=[f"--{name}" for name in fitting])
    elif not analyze.analyze(description, out, scheduler=scheduler, **fitting):
        raise typer.Exit(NOT_CONVERGED)
