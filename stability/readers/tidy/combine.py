"""From the tables that were read to one study."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from stability._files import naming_file
from stability.errors import InputError, listing, setting
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.answers import with_answers
from stability.readers.tidy.columns import fits, name_columns, with_usual_facets
from stability.readers.tidy.row_options import declares_options, with_shown_options
from stability.readers.tidy.sanity_checks import refuse_total_row, review
from stability.readers.tidy.saved_studies import with_saved_settings
from stability.readers.tidy.wide_to_long import lengthen
from stability.study.categoricals import as_text, combinations, label, recode
from stability.study.names import MODEL, ROLES, TARGET
from stability.study.right_answers.targets import UNUSABLE_TARGET
from stability.study.selection import choose_levels, selection_note
from stability.study.study import Provenance, Study
from stability.study.validation import RowError, choose_facets, plain_levels

_FILLERS = {"count": 1}  # beside a file of counts, a row of another file is one answer


def assemble(tables: Sequence[SourceTable], request: Request, provenance: Provenance) -> Study:
    """Bring each table into long form, stack them, and note what the user should know."""
    columns = list(dict.fromkeys(name for table in tables for name in table.frame))
    if idle := [own for own in request.ignore if not any(fits(name, own) for name in columns)]:
        raise InputError(
            f"There is no column {listing(idle)} to ignore; there are {listing(columns, 20)}."
        )
    if saved := [table.saved for table in tables if table.saved]:
        request = with_saved_settings(request, saved)
        provenance = _inherited(provenance, saved)
    else:
        request = with_usual_facets(request)
    tables, later = _filtered([_long_form(table, request) for table in tables], request)
    tables = [_with_counts(_answered(table, request)) for table in tables]
    facets = [_facets(table, request) for table in tables]
    frame = _with_model_of_errors(_stack(tables, {name for own in facets for name in own}))
    if all(table.parsed for table in tables) and frame["answer"].isna().all():
        raise InputError(
            f"No reply chooses an option; they read {listing(frame['raw_text'].unique(), 3)}. "
            f"Check {setting('options')}, and if the prompt lettered or numbered them, add "
            f"{setting('markers', ['A', 'B', 'C'])}."
        )
    request = with_shown_options(request, frame)
    headers = {table.options for table in tables}
    if not declares_options(request) and len(headers) == 1:
        request = replace(request, options=headers.pop() or None)
    with _locating(tables):
        study = Study.from_frame(
            frame,
            options=request.options,
            ordered=request.ordered,
            shared=request.shared,
            numeric=request.numeric,
            off_scale=request.off_scale,
            facets=max(facets, key=len),
            roles=request.roles,
            items=request.items,
            missing=request.missing,
            deterministic=request.deterministic,
        )
    single = _single_rows(tables)
    _refuse_pooled_files(study.answers, tables, study.facets, single)
    notes = [*(note for table in tables for note in table.notes), *study.provenance.notes]
    if any(table.parsed for table in tables):
        notes.append(_parse_note(study))
    if study.item_columns is not None:
        kept = listing(study.item_columns)
        notes.append(f"These columns of the item table were kept, but key no score: {kept}.")
    if TARGET in request.columns and TARGET not in study.answers:
        raise InputError(UNUSABLE_TARGET)
    if not all(table.saved for table in tables):  # our own tables meet no guess
        notes += review(study, frame, tables, request, single)
    study = replace(study, provenance=provenance.noting(*notes), instruments=request.instruments)
    return study.select(**later)


def _long_form(table: SourceTable, request: Request) -> SourceTable:
    with naming_file(table.name):
        if table.frame.empty:
            raise InputError("The table has no rows. Give one row for each answer.")
        table = name_columns(table, request)
        with _locating([table], named=False):
            return lengthen(table, request)


def _answered(table: SourceTable, request: Request) -> SourceTable:
    with naming_file(table.name), _locating([table], named=False):
        facets = _facets(table, request)
        if not table.saved:
            refuse_total_row(table.frame, facets)
        return with_answers(table, facets, request)


def _with_counts(table: SourceTable) -> SourceTable:
    if table.counts is None:
        return table
    return replace(table, frame=table.frame.assign(count=_counts(table)))


def _counts(table: SourceTable) -> np.ndarray:
    """How many of the file's rows each of the table's stands for."""
    if table.counts is None:
        return np.ones(len(table.frame), np.int64)
    return table.counts.reindex(table.frame.index, fill_value=1).to_numpy()


def _single_rows(tables: Sequence[SourceTable]) -> np.ndarray | None:
    """If files were counted as they were read, the stacked rows that were left single."""
    counted = [t.frame.index.isin(t.counts.index) for t in tables if t.counts is not None]
    return np.flatnonzero(~np.concatenate(counted)) if counted else None


def _filtered(
    tables: list[SourceTable], request: Request
) -> tuple[list[SourceTable], dict[str, object]]:
    """The rows that `where` keeps, and the conditions that must wait for the study.

    A facet may come only with the study. And undeclared options are taken from the answers of all
    models and profiles, so that choosing some does not change the scale.
    """
    later = {}
    inferred = not declares_options(request)
    for name, wanted in request.where.items():
        if not all(name in t.frame for t in tables) or (inferred and name in (MODEL, "profile")):
            later[name] = wanted
            continue
        columns = [recode(table.frame[name], as_text) for table in tables]
        texts = list(dict.fromkeys(text for column in columns for text in column.cat.categories))
        levels = dict(zip(plain_levels(texts), texts, strict=True))
        names = choose_levels(name, wanted, levels)
        rows = [column.isin([levels[level] for level in names]).to_numpy() for column in columns]
        tables = [
            replace(t, frame=t.frame[kept], notes=(*t.notes, selection_note(name, names)))
            for t, kept in zip(tables, rows, strict=True)
            if kept.any()
        ]
    return tables, later


def _facets(table: SourceTable, request: Request) -> list[str]:
    """Those that were named or else the usual ones, and any that a path or a tool supplies."""
    if request.facets is not None:
        return list(choose_facets(table.frame, request.facets, request.roles))
    if table.facets and not request.roles and not set(ROLES) & set(table.frame):
        return list(table.facets)
    return list(dict.fromkeys([*choose_facets(table.frame, None, request.roles), *table.facets]))


def _parse_note(study: Study) -> str:
    counts = pd.Series(study.weights).groupby(study.answers["status"]).sum()
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    return f"Answers were parsed from the replies' text; the whole input has {tally}."


def _inherited(provenance: Provenance, saved: Sequence[Study]) -> Provenance:
    origins = [study.provenance for study in saved]
    return replace(
        origins[0] if len(origins) == 1 else provenance,
        simulated=any(origin.simulated for origin in origins),
        validity_known=all(origin.validity_known for origin in origins),
        notes=(*(note for origin in origins for note in origin.notes), *provenance.notes),
    )


def _stack(tables: Sequence[SourceTable], facets: set[str]) -> pd.DataFrame:
    if len(tables) == 1:
        return tables[0].frame
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.frame):
        lacking = [table.name for table in tables if name not in table.frame]
        if lacking and name in (*facets, "run"):
            raise InputError(
                f"There is no column {name!r} in {listing(lacking, 3)}, though other files have "
                "one. Add it, or take it from the path with a pattern such as runs/{model}.csv."
            )
        pieces = [
            table.frame.get(name, pd.Series(_FILLERS.get(name), table.frame.index, object))
            for table in tables
        ]
        if name in (*facets, "answer", "status", "repeat", "run"):
            rename = as_text if name in facets else label
            columns[name] = union_categoricals([recode(piece, rename) for piece in pieces])
        else:
            columns[name] = pd.concat(pieces, ignore_index=True)
    return pd.DataFrame(columns, copy=False)


@contextmanager
def _locating(tables: Sequence[SourceTable], *, named: bool = True) -> Iterator[None]:
    """Say where in which file a faulty row of the stacked table was."""
    try:
        yield
    except RowError as error:
        starts = np.cumsum([0, *(len(table.frame) for table in tables)])
        which = np.searchsorted(starts, error.rows[0], side="right") - 1
        row = tables[which].frame.index[error.rows[0] - starts[which]]
        file = f" of {tables[which].name}" if named else ""
        count = int(np.concatenate([*map(_counts, tables)])[error.rows].sum())
        raise InputError(error.at(f"data row {row + 1}{file}", count)) from error


def _refuse_pooled_files(
    answers: pd.DataFrame,
    tables: Sequence[SourceTable],
    facets: Sequence[str],
    single: np.ndarray | None,
) -> None:
    """Two files in one cell are repeats only if a column `run` or `repeat` says so."""
    if len(tables) == 1:
        return
    file = np.repeat(np.arange(len(tables)), [len(table.frame) for table in tables])
    if single is not None:
        answers, file = answers.iloc[single], file[single]
    names = [*facets, *(n for n in ("run", "repeat") if n in answers and not answers[n].hasnans)]
    asked = (answers["status"] != "error").to_numpy()  # a failed call may be made again elsewhere
    cell, levels = combinations(answers[asked], names)
    file, owner = file[asked], np.empty(len(levels), np.int64)
    owner[cell] = file
    if (shared := np.flatnonzero(owner[cell] != file)).size:
        row = shared[0]
        pair = [tables[which].name for which in sorted((file[row], owner[cell[row]]))]
        raise InputError(
            f"{pair[0]} and {pair[1]} both hold answers for {listing(levels.iloc[cell[row]])}, so "
            "any difference between them would count as noise. Name what differs in the path, as "
            f"in runs/{{model}}/{{perturbation}}.csv, or with {setting('columns')}. If they are "
            "repeats, use {run}."
        )


def _with_model_of_errors(frame: pd.DataFrame) -> pd.DataFrame:
    """A failed call returns no model name. Where only one model was asked, it is that one."""
    if not {MODEL, "status"} <= set(frame):
        return frame
    model = recode(frame[MODEL], as_text)
    if len(model.cat.categories) != 1:
        return frame
    unnamed = model.isna().to_numpy() & (frame["status"] == "error").to_numpy()
    return frame.assign(model=model.mask(unnamed, model.cat.categories[0]))
