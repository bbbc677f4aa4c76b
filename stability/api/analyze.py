"""The order in which an analysis shows its results: each as soon as it is known.

From a study or a fit to a folder of results.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from stability.psychometrics.side_tables import TableSource
from stability.report import outline
from stability.report.output.folder import check_folder, file_names, write_files
from stability.report.output.terminal import show
from stability.report.sections import methods, metrics, shares
from stability.report.sections.findings import findings
from stability.report.sections.methods import what_was_read
from stability.report.tables import Description
from stability.study.study import Study

if TYPE_CHECKING:
    from stability.results.fit import Fit


def write_report(
    subject: "Fit | Study",
    out: str | Path,
    *,
    attributes: TableSource | Sequence[TableSource] = (),
    norms: TableSource | None = None,
) -> Path:
    """Write what `stability analyze` writes for a fit, or `describe` for a study, into `out`.

    An earlier report there is replaced once the new one is complete; no other file is touched.
    `attributes` and `norms` are tables for `contrasts` and `compare_with_norms`. Returns the path
    of report.html.
    """
    folder = Path(out).expanduser()
    tables = attributes if isinstance(attributes, list | tuple) else [attributes]
    if isinstance(subject, Study):
        return write_files(folder, Description(subject, tables, norms))
    # Imported here, so that describing a study loads no sampler.
    from stability.api.estimates import estimates_of
    from stability.errors import ConvergenceWarning

    description = Description(subject.study, tables, norms, subject.seed)
    estimates = estimates_of(subject)
    if estimates.unconverged:
        warnings.warn("This report is of a fit that has not converged.", ConvergenceWarning, 2)
    return write_files(folder, description, estimates, subject.save)


def describe(description: Description, out: Path, unused: Sequence[str]) -> None:
    _begin(description, out, fitted=False)
    show(methods.audit(methods.layout_of(description.study)), metrics.per_model(description))
    page = write_files(out, description)
    show(findings(description, None))
    if unused:
        show(f"Nothing was fitted, so {', '.join(unused)} had no effect.")
    show(f"Report: {page}")


def analyze(
    description: Description, out: Path, truth: pd.DataFrame | None = None, **fitting: Any
) -> bool:
    """Returns whether the fit converged. `fitting` has keywords of `fit`, with `spec` by name."""
    _begin(description, out, fitted=True)
    study = description.study
    # These load the sampler, which takes seconds and which `describe` does without.
    from stability.api.estimates import estimates_of
    from stability.api.fitting import audit, fit
    from stability.sampling.sample import BUDGET
    from stability.spec.spec import DEFAULT_SPEC, load_spec

    spec = load_spec(fitting.pop("spec", DEFAULT_SPEC))
    show(methods.audit(audit(study, spec, scale=fitting.get("scale"))))
    show(
        metrics.per_model(description), "Fitting. The first fit on a machine compiles for a while."
    )
    fitted = fit(study, spec, **fitting)
    estimates = estimates_of(fitted, fitting.get("budget", BUDGET))
    if truth is not None:
        estimates = replace(estimates, truth=truth)
    page = write_files(out, description, estimates, fitted.save)
    show(findings(description, estimates))
    if truth is not None:
        show(*shares.against_truth(estimates))
    show(*outline.alerts(description, estimates), f"Report: {page}")
    return not estimates.unconverged


def _begin(description: Description, out: Path, *, fitted: bool) -> None:
    check_folder(out, file_names(description, fitted=fitted))
    show(*outline.alerts(description), what_was_read(description.study))
