"""How far a model favours a place in the list of options, or a label, whatever stands there."""

from collections.abc import Collection, Iterator
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from stability.decisions.paired.cell_table import CellTable, listed_groups
from stability.decisions.paired.effects import LIMITS, SMALLEST, check_smallest, limits_of, verdicts
from stability.decisions.paired.means import Groups, Means, sampled_facets
from stability.errors import InputError, listing
from stability.study.categoricals import codes_of, combinations, natural_order
from stability.study.names import IDEA, MARKERS, MODEL, SHOWN
from stability.study.options import spelling, split_options
from stability.study.study import Study

if TYPE_CHECKING:
    from scipy.sparse import csr_array

POSITION, LABEL = "position", "label"
_DETAILS = ("verdict", "smallest", "options", "ideas", "sampled", "note")
_WITH_LABEL = "Labels did not move apart from places, so this includes any liking for a label."
_TOO_FEW_ORDERS = (
    "The orders shown do not separate all places. With one order and its reverse, this is half the "
    "gap to the mirrored place."
)


def position_bias(
    study: Study,
    by: str | Collection[str] | None = None,
    *,
    subscale: str | None = None,
    fixed: str | Collection[str] = (),
    smallest: float | None = None,
) -> pd.DataFrame:
    """How far each model favours each place in the list of options, apart from the content.

    The column `shown` has a row's options in the order shown, and `markers` their labels. Within
    each idea, least squares fits P(option chosen) = content + place + label. The effects of the K
    places sum to zero, so a model that always takes the first has 1 - 1/K there.

    Parameters
    ----------
    by, subscale, fixed, smallest
        As in `effects`.

    Returns
    -------
    DataFrame
        `kind` (`position` or `label`), `level` (the place from 1, or the label), the columns of
        `by`, and `estimate`: the shift in the chance of being chosen. The limits, `verdict`,
        `smallest`, `ideas`, `sampled` and `note` are as in `effects`. Ideas with different numbers
        of `options` are kept apart.
    """
    check_smallest(smallest)
    names = listed_groups(study, by, ("kind", "level", *LIMITS, *_DETAILS))
    keys = [name for name in (SHOWN, MARKERS) if name in study.answers]
    cells = CellTable.of(study, subscale, keys).grouped(study, names)
    lengths = np.array([len(options) for options in study.option_sets])[cells.option_set]
    levels = cells.levels.assign(
        options=pd.Categorical(lengths), option_set=pd.Categorical(cells.option_set)
    )
    way, places, labels, markers = _arrangements(study, levels, keys)
    pooled, stratum, informative = _strata(study, levels, names, keys, way)
    group = combinations(levels, [*names, "options"])[0]
    parts: list[pd.DataFrame] = []
    for some in pd.Series(informative).groupby(group[informative]).indices.values():
        rows = informative[some]
        size, ideas = lengths[rows[0]], codes_of(levels[IDEA])[rows]
        place, label = places[way[rows], :size], labels[way[rows], :size]
        chosen = cells.frequencies[rows, :size]
        parts += _fit(rows, stratum[rows], ideas, place, label, chosen, markers)
    if not parts:
        raise InputError(
            "No idea was shown in two orders, so a place cannot be told from what stands there. "
            f"Give each row's options, in the order shown, in a column {SHOWN!r}."
        )
    found = pd.concat(parts, ignore_index=True)
    levels = levels.iloc[found["cell"]].reset_index(drop=True)
    for name in ("kind", "level"):
        levels[name] = pd.Categorical(found[name], found[name].unique())
    held = [fixed] if isinstance(fixed, str) else list(fixed)
    sampled = sampled_facets(levels, study.roles, [*names, *pooled, *keys], held)
    groups = Groups(levels, ["options", "kind", "level", *names], sampled)
    table = limits_of(Means(groups, found["value"].to_numpy(), 1), 1).astype({"options": int})
    notes = found["note"].groupby(groups.of_row).first()
    table = table.assign(
        note=(notes + " " + table["note"]).str.strip(), smallest=smallest or SMALLEST
    )
    return table.assign(verdict=verdicts(table))[["kind", "level", *names, *LIMITS, *_DETAILS]]


def _arrangements(
    study: Study, levels: pd.DataFrame, keys: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """Each cell's arrangement; each option's place and label in it (-1: none); and the labels."""
    which, distinct = combinations(levels, ["option_set", *keys])
    longest = max(map(len, study.option_sets))
    places, texts = (
        np.zeros((len(distinct), longest), int),
        np.full((len(distinct), longest), "", object),
    )
    for n, row in enumerate(
        distinct.reindex(columns=["option_set", SHOWN, MARKERS]).to_numpy(object)
    ):
        options = study.option_sets[row[0]].labels
        shown, marks = ([] if pd.isna(text) else split_options(text) for text in row[1:])
        order, own = ([spelling(text) for text in side] for side in (shown or options, options))
        if sorted(order) != sorted(own):
            raise InputError(
                f"{SHOWN!r} has {listing(shown, 12)} where the options are {listing(options, 12)}. "
                "List each option once, or leave it empty for their usual order."
            )
        places[n, : len(own)] = [order.index(text) for text in own]
        if len(marks) == len(own):
            texts[n, : len(own)] = np.array(marks, object)[places[n, : len(own)]]
    markers = sorted(set(texts.flat) - {""}, key=natural_order)
    labels = pd.Index(markers, dtype=object).get_indexer(texts.ravel()).reshape(texts.shape)
    # An empty `shown` and the usual order written out are one arrangement.
    merged, same = np.unique(np.hstack([places, labels]), axis=0, return_inverse=True)
    return same[which], merged[:, :longest], merged[:, longest:], markers


def _strata(
    study: Study, levels: pd.DataFrame, by: list[str], keys: list[str], way: np.ndarray
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Sets of cells with the same content: the facets pooled, each cell's set, and the cells in
    sets with several arrangements.

    The order often follows a facet, which must then be pooled. As little is pooled as will do.
    """
    held = [name for name in levels if name not in keys]
    free = [
        n
        for n, role in study.roles.items()
        if role not in (MODEL, IDEA) and n in held and n not in by
    ]
    tried = []
    for pooled in ([], *([name] for name in sorted(free, key=lambda n: levels[n].nunique())), free):
        stratum = combinations(levels, [name for name in held if name not in pooled])[0]
        example = np.empty(stratum.max() + 1, int)
        example[stratum] = way
        varied = np.bincount(stratum, example[stratum] != way) > 0
        tried.append((pooled, stratum, np.flatnonzero(varied[stratum])))
    return next(own for own in tried if 2 * len(own[2]) >= len(tried[-1][2]))


def _fit(
    cells: np.ndarray,
    stratum: np.ndarray,
    idea: np.ndarray,
    places: np.ndarray,
    labels: np.ndarray,
    chosen: np.ndarray,
    markers: list[str],
) -> Iterator[pd.DataFrame]:
    """For each place and label, a pseudo-value for each stratum, whose mean is its effect.

    `places`, `labels` and `chosen` are (cell, option). Each option of each stratum has its own
    intercept, which is its content.
    """
    size = places.shape[1]
    _, first, stratum, counts = np.unique(stratum, True, True, True)
    per_idea = np.unique(idea[first], return_inverse=True)[1]
    weights = 1 / (np.bincount(per_idea)[per_idea] * (per_idea.max() + 1))
    of_row, share = np.repeat(stratum, size), np.repeat(1 / counts[stratum], size)
    content = (stratum[:, None] * size + np.arange(size)).ravel()

    def centred(values: np.ndarray) -> np.ndarray:
        return values - np.bincount(content, share * values)[content]

    x = _indicators(places.ravel(), size + len(markers))
    moved = len(np.unique((labels * size + places)[labels >= 0])) > len(
        np.unique(labels[labels >= 0])
    )
    if moved:
        x = x + _indicators(np.where(labels < 0, -1, labels + size).ravel(), x.shape[1])
    means = _indicators(content, len(counts) * size, share).T @ x
    information = (
        x.T @ x.multiply((weights[of_row] * share)[:, None])
        - means.T @ means.multiply(np.repeat(weights, size)[:, None])
    ).toarray()
    ranks = [_rank(own) for own in (information[:size, :size], information[size:, size:])]
    separate = _rank(information) == sum(ranks)
    if not separate:
        information[size:], information[:, size:] = 0, 0
    inverse = np.linalg.pinv(information, rtol=1e-9, hermitian=True)
    effects = inverse @ (x.T @ (weights[of_row] * share * centred(chosen.ravel())))
    residuals = share * centred(chosen.ravel() - x @ effects)
    values = effects + (_indicators(of_row, len(counts), residuals).T @ x) @ inverse

    notes = {
        _TOO_FEW_ORDERS: ranks[0] < size - 1,
        _WITH_LABEL: (labels >= 0).any() and not (moved and separate),
    }
    note = " ".join(compress(notes, notes.values()))
    names = [(POSITION, str(k + 1), note) for k in range(size)] + [(LABEL, m, "") for m in markers]
    for column in np.flatnonzero(np.diag(information) > 1e-9):
        described = dict(zip(("kind", "level", "note"), names[column], strict=True))
        yield pd.DataFrame({"cell": cells[first], "value": values[:, column]} | described)


def _indicators(codes: np.ndarray, size: int, values: np.ndarray | float = 1.0) -> "csr_array":
    """A row for each code, with its value in that column. The code -1 gives an empty row."""
    from scipy.sparse import csr_array  # slow to load, and seldom needed

    entries = values * (codes >= 0), codes.clip(min=0), np.arange(len(codes) + 1)
    return csr_array(entries, shape=(len(codes), size))


def _rank(matrix: np.ndarray) -> int:
    return int(np.linalg.matrix_rank(matrix, tol=1e-9, hermitian=True)) if matrix.size else 0
