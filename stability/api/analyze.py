"""From a study or a fit to a folder of results."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from stability.errors import ConvergenceWarning
from stability.psychometrics.side_tables import TableSource
from stability.report.cautions import alerts
from stability.report.elements import Section
from stability.report.first_screen import first_screen
from stability.report.output.folder import check_folder, write_files
from stability.report.output.terminal import show
from stability.report.sections import moment_shares, provenance, shares
from stability.report.tables import Description, Estimates
from stability.study.study import Study

if TYPE_CHECKING:
    from stability.results.fit import Fit


def write_report(
    subject: "Fit | Study",
    out: str | Path,
    *,
    attributes: TableSource | Sequence[TableSource] = (),
    norms: TableSource | None = None,
    respondents: str | Sequence[str] | None = None,
    people: TableSource | None = None,
) -> Path:
    """Write a report with its tables, as `stability analyze` or `stability describe` does.

    Parameters
    ----------
    subject
        A fit, for the full report; or a study, for the results that need no fit.
    out
        The folder. An earlier report there is replaced once the new one is complete, and no
        other file is touched.
    attributes, norms, people
        Tables for `attribute_shares` and `contrasts`, `compare_with_norms`, and `alignment`.
    respondents
        As in `reliability`.

    Returns
    -------
    The path of report.html.
    """
    folder = Path(out).expanduser()
    tables = attributes if isinstance(attributes, list | tuple) else [attributes]
    if isinstance(subject, Study):
        description = Description(subject, tables, norms, respondents=respondents, people=people)
        return write_files(folder, description)
    estimates = Estimates(subject)
    if estimates.unconverged:
        warnings.warn("This report is of a fit that has not converged.", ConvergenceWarning, 2)
    description = Description(subject.study, tables, norms, subject.seed, respondents, people)
    return write_files(folder, description, estimates)


def describe(description: Description, out: Path, unused: Sequence[str]) -> None:
    """The `describe` command. `unused` names the flags that were given and only affect a fit."""
    _begin(description, out, fitted=False)
    if unused:
        show(f"Nothing was fitted, so {', '.join(unused)} had no effect.")
    _finish(description, out, None)


def analyze(
    description: Description, out: Path, truth: pd.DataFrame | None = None, **fitting: Any
) -> bool:
    """The `analyze` command, which returns whether the fit converged.

    `fitting` has keywords of `fit`, with the `spec` as a name or a file.
    """
    _begin(description, out, fitted=True)
    # These load the sampler, which takes seconds and which `describe` does without.
    from stability.api.fitting import fit
    from stability.sampling.checkpoints import keeping_checkpoints
    from stability.spec.spec import DEFAULT_SPEC, load_spec

    study, spec = description.study, load_spec(fitting.pop("spec", DEFAULT_SPEC))
    show("Fitting. The first fit on a machine compiles for a while.")
    with keeping_checkpoints():  # until the fit is on disk
        estimates = Estimates(fit(study, spec, **fitting), fitting.get("budget"), truth)
        _finish(description, out, estimates)
    return not estimates.unconverged


def _begin(description: Description, out: Path, *, fitted: bool) -> None:
    """Say what was read, so that a misread file can be stopped before a long fit."""
    check_folder(out, description, fitted=fitted)
    early = alerts(description) if fitted else []  # Without a fit, the findings follow at once.
    show(*early, provenance.what_was_read(description.study))
    show(moment_shares.in_terminal(description))


def _finish(description: Description, out: Path, estimates: Estimates | None) -> None:
    page = write_files(out, description, estimates)
    findings = [*alerts(description, estimates), *first_screen(description, estimates)]
    show(Section("Findings", findings))
    if estimates:
        show(*shares.against_truth(estimates))
    show(f"Report: {page}")
