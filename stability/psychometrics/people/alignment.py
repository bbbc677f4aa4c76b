"""How far models' answers are from people's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.metrics.distances import TOTAL_VARIATION, WASSERSTEIN, Sampled, distances, spread
from stability.metrics.intervals import divide, jackknife_ratios, sums, t_quantile
from stability.metrics.levels import condition_facets, levels_of
from stability.psychometrics.people.table import GROUP, options_by_idea, read_people, weights_of
from stability.psychometrics.side_tables import TableSource
from stability.study.categoricals import combinations, recode
from stability.study.design.cells import Cells
from stability.study.names import ALL, IDEA, MAX_OPTIONS, MODEL
from stability.study.options import as_labels
from stability.study.study import Study

SPREAD = "spread_ratio"
FIGURES = ("estimate", "lower", "upper", "uncorrected", "between_people", "ideas")
SHIFTS = ("shift", "shift_lower", "shift_upper")


def alignment(
    study: Study,
    people: TableSource,
    *,
    by: str | Sequence[str] | None = None,
    across: str | Sequence[str] = (),
    per_idea: bool = False,
    missing: Sequence[object] = (),
    seed: int = 1,
) -> pd.DataFrame:
    """Each model's mean distance from people's answers, corrected for both samples' noise.

    A model's distribution on a question is the mean of its cells'. The measures run from 0 to 1:
    ``wasserstein`` (ordered options; a fraction of the scale), ``total_variation`` and
    ``jensen_shannon`` (the divergence, in bits). They average zero where the distributions are
    equal, so an estimate can be negative. ``spread_ratio`` is the mean difference between two of
    the model's answers over that between two people's; below 1, the model is narrower.

    Parameters
    ----------
    people
        A table or file with `idea` and `answer`, or a column for each idea. It may have `count`,
        a survey `weight`, or a `probability` with the sample size `n`. A data set's name gives
        its own people.
    by
        Facets of the study, columns of `people`, or both, in which case levels are matched. By
        default, `group` and the facets that `people` has.
    across
        Ways of asking. The result is then for each level of each, with its `shift`.
    per_idea
        Give each question's row, with its numbers of `answers` and `people`, and no intervals.
    missing
        People's answers to leave out where they are not an option, such as -1.

    Returns
    -------
    DataFrame
        `model`, the columns of `by`, `measure`, `estimate`, and 95% limits `lower` and `upper`
        over the `ideas`. `uncorrected` is the plain distance, and `between_people` is what that
        would be between two samples of people of the same sizes. With `across`: `facet`, `level`,
        and the paired `shift` from the levels' mean, with its `_lower` and `_upper`.
    """
    table = read_people(people, study, by=as_labels(by), missing=as_labels(missing))
    by = _groups_of(study, table) if by is None else list(as_labels(by))
    facets, across = condition_facets(study), list(as_labels(across))
    known = [*facets, *table.select_dtypes("category").columns.drop([IDEA, "answer"])]
    for names, choices in (by, known), (across, [name for name in facets if name not in by]):
        if unknown := [name for name in names if name not in choices]:
            raise InputError(
                f"Distances cannot be split by {listing(unknown)}. "
                f"The choices are: {listing(dict.fromkeys(choices)) or 'none'}."
            )
    if not across:
        rows = _per_idea(study, table, by, seed)
        return rows.drop(columns=["top", "bottom"]) if per_idea else _summary(rows, [MODEL, *by])
    tables = []
    for facet in across:
        rows = _per_idea(study, table.drop(columns=facet, errors="ignore"), [*by, facet], seed)
        rows.insert(1 + len(by), "facet", facet)
        rows, names = rows.rename(columns={facet: "level"}), [MODEL, *by, "facet", "level"]
        tables.append(
            rows.drop(columns=["top", "bottom"]) if per_idea else _with_shifts(rows, names)
        )
    return pd.concat(tables, ignore_index=True)


def by_level(study: Study, people: TableSource, seed: int) -> pd.DataFrame | None:
    """The distances under each level of each way of asking, if the study varies any."""
    groups = _groups_of(study, people := read_people(people, study))
    varied = [name for name in condition_facets(study) if study.answers[name].nunique() > 1]
    across = [name for name in varied if study.roles[name] != "profile" and name not in groups]
    # A level may have too few answers, where the whole study has enough.
    with suppress(InputError):
        return alignment(study, people, across=across, seed=seed) if across else None
    return None


def _groups_of(study: Study, people: pd.DataFrame) -> list[str]:
    """The columns that divide people into groups. One that names single persons does not."""
    weights, squares = weights_of(people)
    sizes = divide(weights**2, squares)

    def divides(name: str) -> bool:
        return (
            not squares.any()
            or np.median(np.bincount(combinations(people, [IDEA, name])[0], np.nan_to_num(sizes)))
            >= 2
        )

    return [name for name in (*condition_facets(study), GROUP) if name in people and divides(name)]


def _groups_of_personas(study: Study, people: pd.DataFrame, by: list[str]) -> dict[str, pd.Series]:
    """Personas that stand for surveyed people join those people's groups."""
    if "profile" not in study.facets or "profile" not in people:
        return {}
    groups = {}
    for name in [name for name in by if name not in study.facets]:
        pairs = people[["profile", name]].dropna().drop_duplicates().astype("str")
        if pairs["profile"].is_unique and pairs["profile"].isin(levels_of(study, "profile")).any():
            groups[name] = pairs.set_index("profile")[name]
    return groups


def _per_idea(study: Study, people: pd.DataFrame, by: list[str], seed: int) -> pd.DataFrame:
    """Each row's estimate is `top` / `bottom`, and an average is the ratio of their sums."""
    rng = np.random.default_rng(seed)
    tables: list[pd.DataFrame] = []
    people = people.dropna(subset=[name for name in by if name in people])
    joined = _groups_of_personas(study, people, by)
    for cells, humans, position in _matched_blocks(study, people):
        names, models = _pooled(cells, by, joined)
        groups, theirs = _distributions(humans, position, len(cells.options), by)
        pairs = names.reset_index(names=":a").merge(groups.reset_index(names=":b"))
        a, b = models.take(pairs[":a"].to_numpy()), theirs.take(pairs[":b"].to_numpy())
        pairs = pairs[[MODEL, *by, IDEA]]
        if not cells.options.off_scale:
            scores = cells.options.scores if cells.options.ordered else None
            tables += _measures(a, b, pairs, scores, rng).values()
            continue
        # An answer off the scale is a category, but has no place along the scale.
        on_scale = (own.within(len(cells.options.scale)) for own in (a, b))
        along = _measures(next(on_scale), next(on_scale), pairs, cells.options.scores, rng)
        apart = _measures(a, b, pairs, None, rng)
        tables += [along[WASSERSTEIN]] if along else []
        tables += [table for measure, table in apart.items() if measure != SPREAD]
        tables += [along[SPREAD]] if along else []
    if not tables:
        raise InputError(
            f"No {listing([IDEA, *by])} has two answers of a model and two of people. Check that "
            "levels have the same names in both, or pool more answers."
        )
    return pd.concat(tables, ignore_index=True)


def _measures(
    a: Sampled, b: Sampled, pairs: pd.DataFrame, scores: np.ndarray | None, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Each measure's rows, for the pairs that have two answers on both sides."""
    if not (enough := (a.n >= 2 - 1e-9) & (b.n >= 2 - 1e-9)).any():
        return {}
    a, b, ones = a.take(enough), b.take(enough), np.ones(enough.sum())
    figures = {m: (v[0], ones, *v[1:]) for m, v in distances(a, b, scores, rng).items()}
    figures[SPREAD] = spread(a, scores), spread(b, scores), ones * np.nan, ones * np.nan
    return {
        measure: pairs[enough].assign(
            measure=measure,
            estimate=divide(top, bottom),
            uncorrected=uncorrected,
            between_people=between,
            answers=a.n,
            people=b.n,
            top=top,
            bottom=bottom,
        )
        for measure, (top, bottom, uncorrected, between) in figures.items()
    }


def _matched_blocks(
    study: Study, people: pd.DataFrame
) -> Iterator[tuple[Cells, pd.DataFrame, np.ndarray]]:
    """Each block, with the people's rows whose answers are its options, and their positions."""
    row, given = combinations(people, [IDEA, "answer"])
    given, strays = given.astype("str"), np.ones(len(given), bool)
    matched, blocks = [], options_by_idea(study)
    for cells, options in zip(study.blocks, blocks, strict=True):
        if cells.options.continuous and given[IDEA].isin(list(options)).any():
            raise InputError(
                "Distances from people need a list of options, and the answers to "
                f"{listing(options, 3)} are any numbers. Round both sides' answers to a scale of "
                f"at most {MAX_OPTIONS} points, and declare that ({setting('options', '0..100')})."
            )
        position = np.array([options.get(i, {}).get(a, -1) for i, a in given.to_numpy()])
        strays &= position < 0
        # An idea may be in several blocks, with other options in each.
        fits = ~given[IDEA].isin(given[IDEA][position < 0]).to_numpy()
        matched.append((cells, fits, position))
    asked = {idea for options in blocks for idea in options}
    lost = given[IDEA].isin(asked) & ~np.any([fits for _, fits, _ in matched], axis=0)
    if lost.any():
        faulty = given[lost & strays] if (lost & strays).any() else given[lost]
        values = list(faulty["answer"].unique())
        raise InputError(
            f"People answered {listing(values)} to {listing(faulty[IDEA].unique(), 3)}, which the "
            "models could not. Write their answers as the study's options or, if these are no "
            f"answers, give {setting('missing', values[:8])}."
        )
    for cells, fits, position in matched:
        if fits.any():
            yield cells, people[fits[row]], position[row[fits[row]]]


def _pooled(
    cells: Cells, by: list[str], joined: Mapping[str, pd.Series]
) -> tuple[pd.DataFrame, Sampled]:
    """The mean of each model's cells on each question, at its effective number of answers."""
    levels = cells.levels.assign(
        **{name: recode(cells.levels["profile"].map(groups)) for name, groups in joined.items()}
    )
    group, names = combinations(levels, [name for name in (MODEL, *by, IDEA) if name in levels])
    names = names.astype("str").assign(**{name: ALL for name in (MODEL, IDEA) if name not in names})
    count, noise = np.bincount(group), np.bincount(group, ~cells.exact / np.maximum(cells.sizes, 1))
    n = np.nan_to_num(divide(count**2, noise), nan=np.inf)
    return names, Sampled(sums(group, cells.frequencies) / count[:, None], n)


def _distributions(
    people: pd.DataFrame, position: np.ndarray, options: int, by: list[str]
) -> tuple[pd.DataFrame, Sampled]:
    """People's frequencies in each group, at Kish's effective sample size."""
    group, levels = combinations(people, [IDEA, *(name for name in by if name in people)])
    weights, squares = weights_of(people)
    counts = np.bincount(group * options + position, weights, len(levels) * options).reshape(
        -1, options
    )
    total = counts.sum(axis=1)
    n = np.nan_to_num(divide(total**2, np.bincount(group, squares)), nan=np.inf)
    return levels.astype("str"), Sampled(divide(counts, total[:, None]), np.where(total > 0, n, 0))


def _summary(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """No estimate of a sum of absolute gaps is unbiased, since small gaps are lost in the noise.

    The corrected one is too low on average and the uncorrected one too high, so the interval spans
    both of theirs.
    """
    table, plain = _averages(rows, names), _averages(rows.assign(top=rows["uncorrected"]), names)
    absolute = table["measure"].isin([WASSERSTEIN, TOTAL_VARIATION])
    return table.assign(
        upper=table["upper"].mask(absolute, np.maximum(table["upper"], plain["upper"]))
    )


def _averages(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    groups = rows.groupby([*names, "measure"], sort=False)
    means = jackknife_ratios(
        rows["top"].to_numpy(),
        rows["bottom"].to_numpy(),
        group=groups.ngroup().to_numpy(),
        cluster=pd.factorize(rows[IDEA])[0],
        groups=groups.ngroups,
    )
    margin = t_quantile(means.clusters - 1) * means.error
    table = groups[["uncorrected", "between_people"]].mean().reset_index()
    table = table.assign(
        estimate=means.estimate,
        lower=means.estimate - margin,
        upper=means.estimate + margin,
        ideas=means.clusters,
    )
    return table[[*names, "measure", *FIGURES]].sort_values(names, kind="stable", ignore_index=True)


def _with_shifts(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A shift is paired: each level against the mean of the levels that have the same question."""
    same_question = rows.groupby([*names[:-1], "measure", IDEA])["top"]
    paired = rows.assign(top=rows["top"] - same_question.transform("mean"))
    paired = paired[same_question.transform("size") > 1]
    table = _summary(rows, names)
    if paired.empty:
        return table.reindex(columns=[*table, *SHIFTS])
    shifts = _averages(paired, names).rename(columns=dict(zip(FIGURES, SHIFTS, strict=False)))
    return table.merge(shifts[[*names, "measure", *SHIFTS]], "left")
