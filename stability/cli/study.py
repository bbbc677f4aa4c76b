"""The `analyze` and `describe` commands, which read a study in the same way."""

from pathlib import Path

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
    from stability.api.inputs import open_input
    from stability.cli import options as values
    from stability.psychometrics.side_tables import read_attributes, read_norms
    from stability.report.output.folder import protect_inputs
    from stability.report.tables import Description

    conditions = values.grouped("--where", where)
    inputs = (source, items, norms, *(attributes or ()))
    protect_inputs(out, [Path(given).expanduser() for given in inputs if given])
    study = open_input(
        source,
        options=values.listed(options),
        ordered=ordered,
        shared=shared,
        items=items,
        instruments=instrument,
        deterministic=deterministic,
        facets=values.listed(facets),
        roles=values.roles(role),
        columns=values.assigned("--column", column),
        wide=values.listed(wide),
        parse=parse,
        markers=values.listed(markers),
        encoding=encoding,
    )
    study = values.selected(study, conditions)
    study = study.with_refusal_as_option() if refusal_as_option else study
    description = Description(
        study,
        attributes=[read_attributes(file, encoding=encoding) for file in attributes or ()],
        norms=None if norms is None else read_norms(norms, encoding=encoding),
        seed=Description.seed if seed is None else seed,
    )
    fitting = {"scale": scale, "spec": spec, "seed": seed, "budget": budget, "scheduler": scheduler}
    fitting = {name: value for name, value in fitting.items() if value is not None}
    if context.command.name == "describe":
        analyze.describe(description, out, unused=[f"--{name}" for name in fitting])
    elif not analyze.analyze(description, out, **fitting):
        raise typer.Exit(NOT_CONVERGED)
