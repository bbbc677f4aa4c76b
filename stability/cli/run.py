"""The commands for fresh runs. Like the others, they import what they need."""

import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stability.errors import InputError

if TYPE_CHECKING:
    from stability.api.runs import Run
    from stability.collect.dry_run import Preview

INCOMPLETE = 4
_STOPPED = "Stopped. The replies so far are stored. Run the same command again to resume."

StudyFile = Annotated[Path, typer.Argument(metavar="FILE", help="The study file, in TOML.")]


def init(
    file: StudyFile = Path("study.toml"),
    template: Annotated[
        str, typer.Option(metavar="NAME", help="starter, mosaic, mosaic-extended or example.")
    ] = "starter",
) -> None:
    """Write a study file for 'stability run'."""
    from stability.api.runs import write_study_file
    from stability.report.output.terminal import show

    path = shlex.quote(str(write_study_file(file, template)))
    show(f"Wrote {path}. Name your models in it, then: stability run {path} --dry-run")


def run(
    file: StudyFile,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For replies and answers. NAME-run for NAME.toml."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show prompts, calls and tokens. Ask nothing.")
    ] = False,
    reparse: Annotated[
        bool, typer.Option("--reparse", help="Parse the stored replies again. Ask nothing.")
    ] = False,
    max_calls: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after N requests, with retries.")
    ] = None,
    wait: Annotated[
        bool, typer.Option(help="Wait for batches to end, or submit them and leave.")
    ] = True,
) -> None:
    """Ask the models a study's questions. Running again resumes."""
    from stability.api import runs

    if dry_run and reparse:
        raise InputError("--dry-run writes nothing and --reparse writes answers. Choose one.")
    if dry_run:
        _show_preview(runs.dry_run(file, out=out))
        return
    with warnings.catch_warnings(action="ignore", category=runs.IncompleteRunWarning):
        if reparse:
            result = runs.reparse(file, out=out)
        else:
            try:
                result = runs.run(file, out=out, max_calls=max_calls, wait=wait)
            except KeyboardInterrupt:
                typer.echo(_STOPPED, err=True)
                raise
    _show_run(result)
    if not result.complete:
        raise typer.Exit(INCOMPLETE)


def _show_preview(preview: "Preview") -> None:
    from stability.collect.adaptation import THINKING_TOKENS
    from stability.report.elements import Section, Table
    from stability.report.output.terminal import show

    for sample in preview.prompts.to_dict("records"):
        messages = [f"[{m['role']}]\n{m['content']}" for m in sample.pop("messages")]
        show(Section(", ".join(f"{facet}: {level}" for facet, level in sample.items()), messages))
    costs = preview.costs.rename(columns=lambda name: name.replace("_", " "))
    note = (
        "Tokens are for the calls that are due; prompts are estimated at 4 characters a token. A "
        f"model that thinks first gets {THINKING_TOKENS:,} more a call, unless it sets max_tokens."
    )
    show(Table("Calls and tokens", costs.astype("str")), note)
    for name, address, variable in preview.models.fillna("").itertuples(index=False):
        key = f"the key in {variable}" if variable else "no key"
        show(f"{name}: {address} gets {key}." if address != "local" else f"{name} runs here.")
    show("Nothing was sent.")


def _show_run(result: "Run") -> None:
    from stability.report.elements import Alert, Bullets, Table
    from stability.report.output.terminal import show
    from stability.report.wording import percent

    rows = result.statuses.drop(columns="parse_rate").astype("str")
    rows["parsed"] = result.statuses["parse_rate"].map(percent)
    show(Table("Calls", rows), f"Requests sent this time: {result.sent:,}.")
    if result.answers_file:
        show(Bullets(list(result.study.provenance.notes)))
    if result.earlier_answers:
        show(f"The answers that were there before are kept as {result.earlier_answers}.")
    show(*map(Alert, result.problems))
    if result.answers_file:
        show(f"Next: stability analyze {shlex.quote(str(result.answers_file))} --out report")
