"""Which files a report consists of, and writing them."""

import json
import math
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from stability.errors import ConvergenceWarning, InputError, listing, setting
from stability.report import outline
from stability.report.elements import Alert, Section
from stability.report.output import publishing
from stability.report.output.csv_file import write_csv
from stability.report.output.html_page import Page, render
from stability.report.output.markdown_latex import paper_files, write_paper
from stability.report.sections import methods
from stability.report.tables import Description, Estimates

PAGE, COMPARISON, PLAN = "report.html", "comparison.html", "plan.html"
FIT, _DIAGNOSTICS = "fit.nc", "diagnostics.json"
_PAGES = (PAGE, COMPARISON, PLAN)  # A new report displaces the pages that rest on the earlier fit.
_VERDICT = ("converged", "min_ess", "max_rhat", "divergences", "sampling_seconds")


def protect_inputs(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse if an earlier report's files, which will be replaced, are also being read."""
    own = publishing.own_files(out, _PAGES)
    for source in inputs:
        if read := [n for n in own if (out / n).resolve().is_relative_to(source.resolve())]:
            raise InputError(
                f"The input {source} includes {listing(read, 3)} of the report in {out}. Keep "
                f"reports apart from the input: move that one, or choose another {setting('out')}."
            )


def check_folder(out: Path, description: Description, *, fitted: bool) -> None:
    """Refuse, before any sampling, unless the report can go into `out` without any loss."""
    names = [PAGE, *description.files(fitted=fitted)]
    if fitted:
        names += [table.file for table in Estimates.registry]
        names += [FIT, _DIAGNOSTICS, *paper_files(methods.NAME, methods.FIGURES)]
    else:
        _protect_fit(out)
    publishing.check(out, names, _PAGES)


def write_files(out: Path, description: Description, estimates: Estimates | None = None) -> Path:
    """Write the report, and return the path of its page."""
    tables = description.files(fitted=estimates is not None)
    # If the fit has not converged, the page opens by saying so.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if estimates:
            estimates.fit.precompute()
            tables |= estimates.files(fitted=True)
        else:
            _protect_fit(out)
        page = outline.page(description, estimates, _index(tables, estimates))
    with publishing.draft_for(out, _PAGES) as draft:
        if estimates:
            (draft / _DIAGNOSTICS).write_text(_diagnostics(estimates), "utf-8")
            estimates.fit.save(draft / FIT)
        if estimates and len(estimates.decomposition):
            paper = [*page.alerts, *methods.for_a_paper(estimates)]
            write_paper(draft, methods.NAME, paper)
        _finish(draft / PAGE, page, tables)
    return out / PAGE


def write_companion(
    out: Path,
    page: str,
    alerts: Sequence[Alert],
    section: Section,
    tables: Mapping[str, pd.DataFrame],
) -> Path:
    """Write a page of one section beside a report, with its tables and its version for a paper."""
    with publishing.draft_for(out, [page]) as draft:
        write_paper(draft, Path(page).stem, [*alerts, section])
        filled = {f"{name}.csv": table for name, table in tables.items() if len(table)}
        _finish(draft / page, Page(f"Stability {Path(page).stem}", "", alerts, [section]), filled)
    return out / page


def _finish(file: Path, page: Page, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write the page last, since it lists the other files."""
    for name, table in tables.items():
        write_csv(table, file.with_name(name))
    publishing.write_page(file, render(page))


def _index(tables: Collection[str], estimates: Estimates | None) -> dict[str, str]:
    """What each file holds, with those for a paper first."""
    index = {PAGE: "This page"}
    if estimates and len(estimates.decomposition):
        files = ", ".join(paper_files(methods.NAME, methods.FIGURES))
        index[files] = "The methods paragraph, the table of shares and a figure of them"
    registry = (*Estimates.registry, *Description.registry)
    index |= {table.file: table.holds for table in registry if table.file in tables}
    if estimates:
        index[_DIAGNOSTICS] = "Whether the sampler converged"
        index[FIT] = "The fit and all the answers, for load_fit and ArviZ"
    return index


def _protect_fit(out: Path) -> None:
    with publishing.writing_to(out):
        if (out / FIT).exists():
            raise InputError(
                f"{out} holds a finished fit ({FIT}), which a report of metrics alone would "
                f"displace. Choose another {setting('out')}."
            )


def _diagnostics(estimates: Estimates) -> str:
    """JSON has no NaN or infinity, which the R-hat of stuck chains can be."""
    verdicts = {
        label: {n: value if math.isfinite(value := vars(verdict)[n]) else None for n in _VERDICT}
        for label, verdict in estimates.diagnostics.items()
    }
    return json.dumps(verdicts, indent=2, allow_nan=False) + "\n"
