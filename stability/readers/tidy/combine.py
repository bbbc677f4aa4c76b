"""From the tables that were read to one study.

Several files as one table.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from stability._files import blaming
from stability.errors import InputError, listing
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.answers import with_answers
from stability.readers.tidy.columns import name_columns, with_usual_facets
from stability.readers.tidy.row_options import declares_options, with_shown_options
from stability.readers.tidy.sanity_checks import review
from stability.readers.tidy.saved_studies import with_saved_settings
from stability.readers.tidy.wide_to_long import lengthen
from stability.study.categoricals import combinations, recode
from stability.study.item_table import unused_columns
from stability.study.names import MODEL, ROLES
from stability.study.study import Provenance, Study
from stability.study.validation import RowError, choose_facets

_FILLERS = {"count": 1}  # beside a file of counts, a row of another file is one answer


def stack(parts: Sequence[SourceTable], facets: Sequence[str]) -> pd.DataFrame:
    if len(parts) == 1:
        return _with_model_of_errors(parts[0].frame)
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part.frame):
        lacking = [part.name for part in parts if name not in part.frame]
        if lacking and name in (*facets, "run"):
            raise InputError(
                f"There is no column {name!r} in {listing(lacking, 3)}, though other files have "
                "one. Add it, or take it from the path with a pattern such as runs/{model}.csv."
            )
        pieces = [
            part.frame.get(name, pd.Series(_FILLERS.get(name), part.frame.index, object))
            for part in parts
        ]
        if name in (*facets, "answer", "status", "repeat", "run"):
            columns[name] = union_categoricals([recode(piece) for piece in pieces])
        else:
            columns[name] = pd.concat(pieces, ignore_index=True)
    return _with_model_of_errors(pd.DataFrame(columns, copy=False))


@contextmanager
def locating(parts: Sequence[SourceTable], *, named: bool = True) -> Iterator[None]:
    """Say where in which file a faulty row of the stacked table was."""
    try:
        yield
    except RowError as error:
        starts = np.cumsum([0, *(len(part.frame) for part in parts)])
        which = np.searchsorted(starts, error.rows[0], side="right") - 1
        row = parts[which].frame.index[error.rows[0] - starts[which]]
        file = f" of {parts[which].name}" if named else ""
        raise InputError(error.at(f"data row {row + 1}{file}")) from error


def refuse_pooled_files(
    answers: pd.DataFrame, parts: Sequence[SourceTable], facets: Sequence[str]
) -> None:
    """Two files in one cell are repeats only if a column `run` or `repeat` says so."""
    if len(parts) == 1:
        return
    file = np.repeat(np.arange(len(parts)), [len(part.frame) for part in parts])
    names = [*facets, *(n for n in ("run", "repeat") if n in answers and not answers[n].hasnans)]
    asked = (answers["status"] != "error").to_numpy()  # a failed call may be made again elsewhere
    cell, levels = combinations(answers[asked], names)
    file, owner = file[asked], np.empty(len(levels), np.int64)
    owner[cell] = file
    if (shared := np.flatnonzero(owner[cell] != file)).size:
        row = shared[0]
        pair = [parts[which].name for which in sorted((file[row], owner[cell[row]]))]
        raise InputError(
            f"{pair[0]} and {pair[1]} both hold answers for {listing(levels.iloc[cell[row]])}, so "
            "any difference between them would count as noise. Name what differs in the path, as "
            "in runs/{model}/{perturbation}.csv, or with --column; if they are repeats, use {run}."
        )


def _with_model_of_errors(frame: pd.DataFrame) -> pd.DataFrame:
    """A failed call returns no model name. Where only one model was asked, it is that one."""
    if not {MODEL, "status"} <= set(frame):
        return frame
    model = recode(frame[MODEL])
    if len(model.cat.categories) != 1:
        return frame
    unnamed = model.isna().to_numpy() & (frame["status"] == "error").to_numpy()
    return frame.assign(model=model.mask(unnamed, model.cat.categories[0]))


def assemble(parts: Sequence[SourceTable], request: Request, provenance: Provenance) -> Study:
    """Bring each part into long form, stack them, and note what the user should know."""
    facets_were_named = request.facets is not None
    if saved := [part.saved for part in parts if part.saved]:
        request = with_saved_settings(request, saved)
        provenance = _inherited(provenance, saved)
    else:
        request = with_usual_facets(request)
    parts = [_long_form(part, request) for part in parts]
    facets = max((_facets(part, request) for part in parts), key=len)
    frame = stack(parts, list(dict.fromkeys(n for part in parts for n in _facets(part, request))))
    if all(part.parsed for part in parts) and frame["answer"].isna().all():
        raise InputError(
            f"No reply chooses an option; they read {listing(frame['raw_text'].unique(), 3)}. "
            "Check --options, and if the prompt lettered or numbered them, add --markers A,B,C."
        )
    request = with_shown_options(request, frame)
    headers = {part.options for part in parts}
    if not declares_options(request) and len(headers) == 1:
        request = replace(request, options=headers.pop() or None)
    with locating(parts):
        study = Study.from_frame(
            frame,
            options=request.options,
            ordered=request.ordered,
            shared=request.shared,
            facets=facets,
            roles=request.roles,
            items=request.items,
            deterministic=request.deterministic,
        )
    refuse_pooled_files(study.answers, parts, study.facets)
    notes = [*provenance.notes, *(note for part in parts for note in part.notes)]
    if any(part.parsed for part in parts):
        notes.append(_parse_note(study))
    if request.items is not None and (idle := unused_columns(request.items, study.facets)):
        notes.append(f"These columns of the item table were not used: {listing(idle)}.")
    notes += review(study, frame, parts, facets_were_named)
    provenance = replace(provenance, notes=tuple(dict.fromkeys(notes)))
    return replace(study, provenance=provenance, instruments=request.instruments)


def _long_form(part: SourceTable, request: Request) -> SourceTable:
    with blaming(part.name):
        if part.frame.empty:
            raise InputError("The table has no rows. Give one row for each answer.")
        part = name_columns(part, request)
        with locating([part], named=False):
            part = lengthen(part, request)
        with locating([part], named=False):
            return with_answers(part, _facets(part, request), request)


def _facets(part: SourceTable, request: Request) -> list[str]:
    """Those that were named or else the usual ones, and any that a path or a tool supplies."""
    if request.facets is not None:
        return list(choose_facets(part.frame, request.facets, request.roles))
    if part.facets and not request.roles and not set(ROLES) & set(part.frame):
        return list(part.facets)
    return list(dict.fromkeys([*choose_facets(part.frame, None, request.roles), *part.facets]))


def _parse_note(study: Study) -> str:
    counts = study.answers["status"].value_counts(sort=False)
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
