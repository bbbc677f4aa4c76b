"""The `analyze` and `describe` commands, which read a study in the same way."""

import typer

from stability.cli import options as opt
from stability.cli.exit_codes import NOT_CONVERGED


# One signature, so that the same command line serves for a quick look and for the full analysis.
def study_command(
    context: typer.Context,
    source: opt.Source,
    out: opt.Out,
    options: opt.Options = None,
    ordered: opt.Ordered = None,
    shared: opt.Shared = None,
    items: opt.Items = None,
    instrument: opt.Instrument = None,
    deterministic: opt.Deterministic = False,
    refusal_as_option: opt.RefusalAsOption = False,
    facets: opt.Facets = None,
    role: opt.Role = None,
    where: opt.Where = None,
    column: opt.Column = None,
    wide: opt.Wide = None,
    parse: opt.Parse = False,
    markers: opt.Markers = None,
    encoding: opt.Encoding = None,
    attributes: opt.Attributes = None,
    norms: opt.Norms = None,
    scale: opt.Scale = None,
    spec: opt.Spec = None,
    seed: opt.Seed = None,
    budget: opt.Budget = None,
    scheduler: opt.Scheduler = None,
) -> None:
    from stability.api import analyze
    from stability.api.inputs import describe_input

    description = describe_input(
        source,
        out,
        where=opt.grouped("--where", where),
        refusal_as_option=refusal_as_option,
        attributes=attributes or (),
        norms=norms,
        seed=seed,
        options=opt.listed(options),
        ordered=ordered,
        shared=shared,
        items=items,
        instruments=instrument,
        deterministic=deterministic,
        facets=opt.listed(facets),
        roles=opt.roles(role),
        columns=opt.assigned("--column", column),
        wide=opt.listed(wide),
        parse=parse,
        markers=opt.listed(markers),
        encoding=encoding,
    )
    fitting = {"scale": scale, "spec": spec, "seed": seed, "budget": budget, "scheduler": scheduler}
    fitting = {name: value for name, value in fitting.items() if value is not None}
    if context.command.name == "describe":
        analyze.describe(description, out, unused=[f"--{name}" for name in fitting])
    elif not analyze.analyze(description, out, **fitting):
        raise typer.Exit(NOT_CONVERGED)
