"""The `stability` command. Each command imports what it needs, so that `--help` is quick."""

import gc
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from stability.cli import compare_plan, effects, run, study
from stability.cli import options as opt
from stability.cli.exit_codes import BAD_INPUT, INTERRUPTED, NOT_CONVERGED
from stability.errors import ON_COMMAND_LINE, InputError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        # A pipe's encoding may lack the characters in users' names.
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        before = ON_COMMAND_LINE.set(True)
        try:
            return super().invoke(ctx)
        except InputError as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(BAD_INPUT) from error
        except SystemError as error:
            if not _interrupted(error):
                raise
            raise typer.Exit(INTERRUPTED) from error
        finally:
            ON_COMMAND_LINE.reset(before)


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
    """Analyse the bundled answers of three small open models. Needs no network."""
    from stability.api.compiling import compile_meanwhile

    compile_meanwhile()
    from stability.api import analyze
    from stability.api.demo import demo_study
    from stability.published.example import example
    from stability.report.tables import Description

    simulation = demo_study() if simulated else None
    answers, truth = (simulation.study, simulation.truth) if simulation else (example(), None)
    if not analyze.analyze(Description(answers), out, truth=truth):
        raise typer.Exit(NOT_CONVERGED)


app.command("analyze", help="Decompose the variance of the answers, and write a report.")(
    study.study_command
)
app.command("describe", help="Report metrics and scores only, without sampling.")(
    study.study_command
)
app.command()(effects.effects)
app.command()(effects.accuracy)
app.command()(compare_plan.compare)
app.command()(compare_plan.plan)
app.command()(run.init)
app.command()(run.run)


@app.command()
def datasets() -> None:
    """List the published data sets that INPUT can name."""
    from stability.published.registry import registry

    for entry in registry().values():
        details = (entry.design, entry.citation, f"Licence: {entry.licence}")
        typer.echo("\n  ".join([f"{entry.name} ({entry.size:,} answers)", *details]) + "\n")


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
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except SystemExit as ending:
        gc.freeze()
        if ending.code == INTERRUPTED:  # files are in order; a thread may still be compiling
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        raise
