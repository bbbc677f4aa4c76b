"""The `stability` command. Each command imports what it needs, so that `--help` is quick."""

import gc
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from stability.cli import compare_plan, run
from stability.cli import options as opt
from stability.errors import InputError

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        # A pipe's encoding may lack the characters in users' names.
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        try:
            return super().invoke(ctx)
        except InputError as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(BAD_INPUT) from error
        except SystemError as error:
            if not _interrupted(error):
                raise
            raise typer.Exit(INTERRUPTED) from error


def _interrupted(error: BaseException | None) -> bool:
    """Numba wraps a Ctrl-C that arrives while it hands back a result in SystemErrors."""
    while isinstance(error, SystemError):
        error = error.__cause__ or error.__context__
    return isinstance(error, KeyboardInterrupt)


app = typer.Typer(
    cls=_Commands,
    help="How much of an LLM's answer is the model, the question, and the way it was asked.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def demo(
    out: opt.Out = Path("demo-report"),
    simulated: Annotated[
        bool, typer.Option("--simulated", help="Use a simulated study, and show its true shares.")
    ] = False,
) -> None:
    """Analyse the bundled answers of four small open models. Needs no network."""
    from stability.api import analyze
    from stability.api.demo import demo_study
    from stability.published.example import example
    from stability.report.tables import Description

    simulation = demo_study() if simulated else None
    study, truth = (simulation.study, simulation.truth) if simulation else (example(), None)
    if not analyze.analyze(Description(study), out, truth=truth):
        raise typer.Exit(NOT_CONVERGED)


# One signature, so that the same command line serves for a quick look and for the full analysis.
@app.command("describe", help="Report metrics and scores only, without sampling.")
@app.command("analyze", help="Decompose the variance of the answers, and write a report.")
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


app.command()(compare_plan.compare)
app.command()(compare_plan.plan)
app.command()(run.init)
app.command()(run.run)


@app.command()
def datasets() -> None:
    """List the published data sets that INPUT can name."""
    from stability.published.registry import registry

    for entry in registry().values():
        size = "size unknown" if entry.size is None else f"{entry.size:,} answers"
        details = (entry.design, entry.citation, f"Licence: {entry.licence}")
        typer.echo("\n  ".join([f"{entry.name} ({size})", *details]) + "\n")


@app.command()
def instruments() -> None:
    """List the built-in questionnaires and games that --instrument can name."""
    from stability.readers.instruments.load import instruments as built_in

    for row in built_in().itertuples():
        details = filter(None, (row.title, row.citation, row.key_source))
        typer.echo("\n  ".join([f"{row.name} ({row.items} items)", *details]) + "\n")


@app.command()
def specs(
    name: Annotated[str | None, typer.Argument(help="A spec's name, or a TOML file.")] = None,
) -> None:
    """List the named model specs, or print one in full."""
    from stability.spec.spec import DEFAULT_SPEC, load_spec, spec_names

    if name:
        typer.echo(str(load_spec(name)))
        return
    for listed in spec_names():
        default = " (default)" if listed == DEFAULT_SPEC else ""
        typer.echo(f"{listed}{default}\n  {load_spec(listed).description}")


def main() -> None:
    # Most objects come from imports and live to the end, so looking for garbage mostly wastes time.
    gc.set_threshold(50_000, 20, 100)
    try:
        app()
    except SystemExit as ending:
        gc.freeze()
        if ending.code == INTERRUPTED:  # files are in order; a thread may still be compiling
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        raise
