"""Which files a report consists of, and writing them.

CSV files in which a spreadsheet finds no formula.

The folder that a report goes into.

report.html lists the files that were written with it, and their hashes. Only those are ever
replaced or removed, so a user's own `scores.csv`, or an edited copy of ours, is safe. The pages of
`compare` and `plan` do the same, and their files go when the report that they rest on does.
"""

import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from stability.errors import InputError, listing
from stability.psychometrics.scores import NAMES
from stability.readers.find_files import file_digest
from stability.report import outline
from stability.report.elements import Alert, Section
from stability.report.output.html_page import Page, render
from stability.report.output.markdown_latex import paper_files, write_paper
from stability.report.sections import methods
from stability.report.tables import Description, Estimates

PAGE, FIT = "report.html", "fit.nc"
COMPARISON, PLAN = "comparison.html", "plan.html"
MANIFEST = "stability-files"  # the name of the page's meta element


def manifest_of(draft: Path) -> str:
    return " ".join(_entry(file) for file in sorted(draft.iterdir()))


def protect_inputs(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse if an earlier report's files, which will be replaced, are also being read."""
    with _writing_to(out):
        own = _own_files(out)
    for source in inputs:
        if read := [
            name for name in own if (out / name).resolve().is_relative_to(source.resolve())
        ]:
            raise InputError(
                f"The input {source} includes {listing(read, 3)} of the report in {out}. "
                "Keep reports apart from the input: move that one, or choose another --out."
            )


def check_folder(out: Path, names: Collection[str]) -> None:
    """Refuse unless files of these names can be put in `out` without any loss."""
    with _writing_to(out), _draft_for(out):
        _refuse_loss(out, names, _own_files(out))


@contextmanager
def publishing(out: Path, page: str = PAGE) -> Iterator[Path]:
    """Yield a draft folder. Once the block has succeeded, its files replace the earlier page's."""
    with _writing_to(out), _draft_for(out) as folder:
        draft = Path(folder)
        yield draft
        names, earlier = [file.name for file in draft.iterdir()], _own_files(out, page)
        _refuse_loss(out, names, earlier)
        out.mkdir(parents=True, exist_ok=True)
        for name in names:
            (draft / name).replace(out / name)
        for name in set(earlier) - set(names):
            (out / name).unlink()


def _refuse_loss(out: Path, names: Collection[str], own: Collection[str]) -> None:
    if PAGE in names and FIT not in names and (out / FIT).exists():
        raise InputError(
            f"{out} holds a finished fit ({FIT}), which a report of metrics alone would displace. "
            "Choose another --out."
        )
    if foreign := [n for n in names if n not in own and (out / n).exists(follow_symlinks=False)]:
        raise InputError(
            f"Writing to {out} would overwrite {listing(sorted(foreign))}, which no report there "
            "wrote, or which changed since. Move or delete that, or choose another --out."
        )


def _own_files(out: Path, page: str = PAGE) -> list[str]:
    pages = (PAGE, COMPARISON, PLAN) if page == PAGE else (page,)
    return [name for own in pages for name in _listed_in(out, own)]


def _listed_in(out: Path, page: str) -> list[str]:
    if not (out / page).is_file():
        return []
    text = (out / page).read_text("utf-8", errors="replace")
    if not (found := re.search(f'<meta name="{MANIFEST}" content="([^"]*)">', text)):
        return []
    entries = found[1].split()
    names = {entry.partition(":")[0] for entry in entries}
    listed = (file for file in sorted(out.iterdir()) if file.name in names and file.is_file())
    return [page, *(file.name for file in listed if _entry(file) in entries)]


def _entry(file: Path) -> str:
    return f"{file.name}:{file_digest(file)}"


def _draft_for(out: Path) -> TemporaryDirectory[str]:
    """On the file system of `out`, so that moving in is atomic, but without creating `out` yet."""
    nearest = next(path for path in (out, *out.parents) if path.exists(follow_symlinks=False))
    return TemporaryDirectory(dir=nearest, prefix=".draft-")


@contextmanager
def _writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {out}: {error.strerror or error}. "
            "Give --out a folder that you can write to."
        ) from error


_FORMULA = r"\s*[=+\-@]"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that starts like a formula gets a leading apostrophe; numbers such as -1 do not."""
    text = table.select_dtypes(exclude=["number", "bool"]).astype("str")
    # Rows end in CRLF, as RFC 4180 says; the writer then quotes a bare CR inside a name.
    table.assign(**{name: _defused(column) for name, column in text.items()}).to_csv(
        path, index=False, lineterminator="\r\n"
    )


def _defused(column: pd.Series) -> pd.Series:
    texts = column.drop_duplicates()
    formulas = texts[texts.str.match(_FORMULA) & ~texts.str.fullmatch(_NUMBER)]
    return column.mask(column.isin(formulas), "'" + column) if len(formulas) else column


FIT_TABLES = (
    *("decomposition", "checks", "audit", "by_role", "total_effects", "per_model", "per_idea"),
    *("per_level", "generalised", "answered", "prior_sensitivity", "triage"),
)
_ESTIMATED = (*FIT_TABLES, "score_decomposition", "choices", "across_games")
_DIAGNOSTICS = "diagnostics.json"
_VERDICT = ("converged", "min_ess", "max_rhat", "divergences", "sampling_seconds")


def file_names(description: Description, *, fitted: bool) -> list[str]:
    """Every file that the report may have, known before any sampling."""
    tables = [*_described(description, fitted), *(_ESTIMATED if fitted else ())]
    others = (FIT, _DIAGNOSTICS, *paper_files(methods.NAME, methods.FIGURES)) if fitted else ()
    return [PAGE, *(f"{name}.csv" for name in tables), *others]


def write_files(
    out: Path,
    description: Description,
    estimates: Estimates | None = None,
    save_fit: Callable[[Path], None] | None = None,
) -> Path:
    """Returns the path of the page. A view with no rows has no file."""
    tables = _described(description, estimates is not None)
    page = outline.page(description, estimates)
    with publishing(out) as draft:
        if estimates:
            tables |= {n: table for n in _ESTIMATED if len(table := getattr(estimates, n))}
            (draft / _DIAGNOSTICS).write_text(_diagnostics(estimates), "utf-8")
        if estimates and len(estimates.decomposition):
            paper = [*page.alerts, *methods.for_a_paper(description, estimates)]
            write_paper(draft, methods.NAME, paper)
        if save_fit:
            save_fit(draft / FIT)
        _finish(draft / PAGE, page, tables)
    return out / PAGE


def write_companion(
    out: Path,
    page: str,
    alerts: Sequence[Alert],
    section: Section,
    tables: Mapping[str, pd.DataFrame],
) -> Path:
    """A page of one section beside a report, with its tables and its version for a paper."""
    with publishing(out, page) as draft:
        write_paper(draft, Path(page).stem, [*alerts, section])
        filled = {name: table for name, table in tables.items() if len(table)}
        _finish(draft / page, Page(f"Stability {Path(page).stem}", "", alerts, [section]), filled)
    return out / page


def _finish(file: Path, page: Page, tables: Mapping[str, pd.DataFrame]) -> None:
    """The page comes last, since it lists the other files."""
    for name, table in tables.items():
        write_csv(table, file.with_name(f"{name}.csv"))
    text = render(page, {MANIFEST: manifest_of(file.parent)})
    file.write_text(text, "utf-8", errors="replace")


def _described(description: Description, fitted: bool) -> dict[str, pd.DataFrame]:
    tables = {
        "metrics": description.metrics,
        "scores": description.scores[[*NAMES, "estimate", "lower", "upper"]],
    }
    if fitted:
        tables["non_answers"] = description.non_answers
        tables["run_dependence"] = description.run_dependence
        tables |= description.measures.tables()
    return {name: table for name, table in tables.items() if len(table)}


def _diagnostics(estimates: Estimates) -> str:
    """JSON has no NaN or infinity, which the R-hat of stuck chains can be."""
    verdicts = {
        label: {n: value if math.isfinite(value := getattr(verdict, n)) else None for n in _VERDICT}
        for label, verdict in estimates.diagnostics.items()
    }
    return json.dumps(verdicts, indent=2, allow_nan=False) + "\n"
