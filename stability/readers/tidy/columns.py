"""Giving a file's columns our names, by the caller's mapping or by their usual names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.readers.patterns import as_glob, fields_of, placeholders
from stability.readers.read_settings import Request, SourceTable
from stability.study.categoricals import as_text, codes_of, key, label, recode
from stability.study.names import IDEA, MODEL, OPTIONAL_COLUMNS, ROLES

# In order of preference, where a file has several.
_USUAL = {
    "model": "model_name model_id llm llm_name engine",
    "idea": "idea_id item_id question_id questionnaire_item_id scenario_id statement_id qid "
    "question_name item question statement scenario proposition doc_id sample_id",
    "perturbation": "template template_id prompt_template paraphrase paraphrase_id variant "
    "prompt_variant prompt_version wording",
    "profile": "profile_id persona persona_id persona_name",
    "elicitation": "elicitation_method",
    "answer": "parsed_answer parsed_response rating choice decision selection response option",
    "raw_text": "raw_response raw_answer answer_raw llm_response response_text completion reply "
    "output",
    "status": "",
    "repeat": "repetition rep replicate repeat_id trial iteration epoch run_index seed",
    "run": "run_id",
    "count": "counts",
    "probability": "prob",
    "logprob": "log_probability loglikelihood",
    "top_logprobs": "",
    "shown": "options_shown shown_options",
    "markers": "",
    "finish_reason": "stop_reason",
    "response_id": "",
    "target": "",
    "read_by": "",
    "legend": "",
}

ALIASES = {ours: [key(name) for name in (ours, *usual.split())] for ours, usual in _USUAL.items()}
MEANING = {alias: ours for ours, aliases in ALIASES.items() for alias in aliases}
_COUNTER = re.compile(
    r"(eval)?(round|sample|attempt|try|draw|gen|generation|iter|pass|batch|rollout|rep|repeat"
    r"|repetition|replication|trial|run)(id|idx|index|no|nr|nb|num|number)?"
)

# These end the names of columns that are not read: by request, or because ours has their name.
IGNORED, DISPLACED = " (ignored)", " (in the file)"


def fits(name: str, pattern: str) -> bool:
    """Whether a column is the one named, or fits a pattern such as `bfi_*`."""
    return name == pattern or fnmatchcase(name.casefold(), pattern.casefold())


def known_keys(named: Iterable[str]) -> set[str]:
    return {*MEANING, *map(key, named)}


def holds_answers(name: str) -> bool:
    """Whether a column or JSON field has a usual name for an answer, or for several."""
    return any(MEANING.get(k) in ("answer", "raw_text") for k in (key(name), key(name)[:-1]))


def numbers_repeats(name: str) -> bool:
    """Whether a name such as `round` or `sample_idx` is one that people give to repeats."""
    return bool(_COUNTER.fullmatch(key(name))) or MEANING.get(key(name)) in ("repeat", "run")


def with_fields(table: SourceTable, fields: Mapping[str, str]) -> SourceTable:
    """Add a column for each placeholder of the pattern that the file's path matched."""
    frame = table.frame
    for name, value in fields.items():
        own = [column for column in frame if key(column) == key(name)]
        if own and (others := set(recode(frame[own[0]]).cat.categories) - {label(value)}):
            raise InputError(
                f"Its path says that {name} is {value!r}, but its column says {listing(others)}. "
                f"Write * for {{{name}}} to use the column, or give the placeholder another name."
            )
        level = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), [value])
        frame = frame.drop(columns=own).assign(**{name: level})
    return replace(table, frame=frame, facets=(*table.facets, *fields))


def name_columns(table: SourceTable, request: Request) -> SourceTable:
    """Apply the caller's mapping, then recognise usual names. A note gives the mapping used."""
    aside = [name for name in table.frame if any(fits(name, own) for own in request.ignore)]
    frame = table.frame.rename(columns={name: name + IGNORED for name in aside})
    facets = list(table.facets)
    for ours, theirs in request.columns.items():
        if names := placeholders(ours):
            column = _find(frame, theirs)
            fields = _split(frame[column], ours)
            frame = frame.drop(columns=[column, *names], errors="ignore").assign(**fields)
            facets += names
    plain = {ours: theirs for ours, theirs in request.columns.items() if not placeholders(ours)}
    mapping = {ours: _find(frame, theirs) for ours, theirs in plain.items()}
    for name in request.named_facets:
        if name not in mapping and (matches := _matches(frame, key(name), name)):
            mapping[name] = matches[0]
    mapping |= _recognised(frame, mapping, request)
    # A column whose name was given to another is kept, so that it is reported as unused.
    unused = [name for name in frame if name not in mapping.values()]
    columns = {name + DISPLACED if name in ALIASES else name: name for name in unused}
    columns = {new: old for new, old in columns.items() if new not in mapping} | mapping
    renamed = pd.DataFrame({new: frame[old] for new, old in columns.items()}, copy=False)
    moved = [f"{ours}={theirs}" for ours, theirs in mapping.items() if ours != theirs]
    notes = (f"Columns were read as {', '.join(moved)}.",) if moved else ()
    own = tuple(n for n in facets if n in renamed and n not in (*ROLES, *OPTIONAL_COLUMNS))
    return replace(table, frame=renamed, facets=own, origins=mapping, notes=table.notes + notes)


def with_usual_facets(request: Request) -> Request:
    """Let `--facets llm,item,template` mean the model, the idea and a perturbation."""
    if not request.facets:
        return request
    facets, columns, roles = list(request.facets), dict(request.columns), dict(request.roles)
    for position, name in enumerate(request.facets):
        ours = MEANING.get(key(name))
        if ours not in ROLES or name in (ours, *request.facets_with_roles, *columns):
            continue
        renames = ours in (MODEL, IDEA) or key(name) == ours
        if renames and ours not in (*facets, *columns):
            facets[position], columns[ours] = ours, name
        elif not renames:
            roles[ours] = [*roles.get(ours, ()), name]
    return replace(request, facets=facets, columns=columns, roles=roles)


def _recognised(frame: pd.DataFrame, given: Mapping[str, str], request: Request) -> dict[str, str]:
    skipped = {*given, *(role for role in request.roles if role not in (MODEL, IDEA))}
    # What the caller chose as the source of answers is the only source.
    chose_source = {"raw_text", "top_logprobs"} & set(given) or any(map(_is_weight_column, given))
    if chose_source or request.wide:
        skipped |= {"answer", "top_logprobs", "probability", "logprob", "count"}
    wide = [as_glob(pattern) for pattern in request.wide if ".{" in pattern]
    held = [n for n in frame if n in request.wide or any(fits(n, pattern) for pattern in wide)]
    free = frame.drop(columns=[*given.values(), *held])
    found: dict[str, str] = {}
    for ours, aliases in ALIASES.items():
        candidates = [name for alias in aliases for name in _matches(free, alias)]
        candidates += [name for alias in aliases for name in _nested(free, alias, ours)]
        candidates = [name for name in candidates if name not in found.values()]
        if candidates and (
            ours not in skipped or (ours in request.roles and ours == candidates[0])
        ):
            found[ours] = candidates[0]
    # JSON such as {"q1": {"answer": 4}, "q2": {"answer": 1}} is keyed by idea if it names none.
    source = found.get("answer") or found.get("raw_text", "")
    if "key" in free and source.startswith("value.") and free["key"].is_unique:
        found.setdefault(IDEA, "key")
    return {ours: theirs for ours, theirs in found.items() if ours not in given}


def _is_weight_column(name: str) -> bool:
    return name.startswith(("count_", "prob_", "probability_", "logprob_"))


def _matches(frame: pd.DataFrame, wanted: str, exactly: str | None = None) -> list[str]:
    if exactly in frame:
        return [exactly]  # type: ignore[list-item]
    matches = [name for name in frame if key(name) == wanted]
    if len(matches) > 1:
        raise InputError(
            f"The columns {listing(matches)} have nearly one name. Rename one, or choose with "
            f"{setting('columns', {MEANING.get(wanted, 'NAME'): matches[0]})}."
        )
    return matches


def _nested(frame: pd.DataFrame, alias: str, ours: str) -> list[str]:
    """Nested fields such as `meta.model`, and the list `answers`, where there is only one."""
    if ours not in (*ROLES, "repeat") and not holds_answers(ours):
        return []  # a nested field such as `tokens.count` is no weight
    leaves = (alias, f"{alias}s") if holds_answers(ours) and alias != "option" else (alias,)
    matches = [name for name in frame if key(name.rpartition(".")[2]) in leaves]
    return matches if len(matches) == 1 else []


def _find(frame: pd.DataFrame, name: str) -> str:
    nested = [column for column in frame if column.endswith(f".{name}")]
    matches = _matches(frame, key(name), name) or nested
    if len(matches) != 1:
        raise InputError(
            f"There is no column {name!r}; the columns are {listing(frame.columns, 20)}. "
            f"Your name comes last, as in {setting('columns', {'profile': 'persona'})}."
        )
    return matches[0]


def _split(column: pd.Series, pattern: str) -> dict[str, np.ndarray]:
    texts = recode(column, as_text)
    fields = [fields_of(text, pattern) for text in texts.cat.categories]
    if None in fields or texts.hasnans:
        unfit = texts.cat.categories[fields.index(None)] if None in fields else ""
        raise InputError(f"The {column.name} {unfit!r} does not fit {pattern!r}. Correct either.")
    return {name: own.to_numpy()[codes_of(texts)] for name, own in pd.DataFrame(fields).items()}
