"""How often each model is right, and how much that depends on the prompt."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.decisions.paired.cell_table import CellTable, listed_groups
from stability.decisions.paired.means import Groups, Means, Noise, sampled_facets
from stability.decisions.paired.pairs import Strata, merged
from stability.decisions.paired.points import Points
from stability.decisions.paired.runs import run_variance_of_means
from stability.decisions.run_noise import note_on_few_runs
from stability.errors import InputError, listing
from stability.metrics.intervals import divide
from stability.metrics.run_dependence import RUN
from stability.study.categoricals import codes_of, combinations
from stability.study.names import IDEA, MODEL
from stability.study.right_answers.graded import ACCURACY, graded
from stability.study.study import Study

_RATE = ("estimate", "lower", "upper")
_ALWAYS = ("always_right", "always_right_lower", "always_right_upper")
_SPREAD = ("sd", "worst", "best", "worst_seen", "best_seen", "worst_prompt", "best_prompt")
_DETAILS = ("ideas", "sampled", "note")
COLUMNS = (*_RATE, "non_answers", "if_answered", "prompts", *_ALWAYS, *_SPREAD, *_DETAILS)

_PROMPT = "prompt:"  # no facet can have this name
_SPLITS, _FOLDS = 20, 5


def accuracy(
    study: Study,
    by: str | Collection[str] | None = None,
    *,
    subscale: str | None = None,
    fixed: str | Collection[str] = (),
    over: str | Collection[str] | None = None,
) -> pd.DataFrame:
    """Each model's share of right answers, over ideas and prompts. No sampler is used.

    The study needs a `target`. A non-answer is wrong, and a failed call is left out. Ideas weigh
    equally, and the error variance is that of `effects`, with each limit stretched for skewness.
    It includes the noise that the answers of one `run` share.

    Parameters
    ----------
    by, subscale, fixed
        As in `effects`.
    over
        The facets or roles whose combinations are the prompts. By default, every way of asking.

    Returns
    -------
    DataFrame
        The columns of `by`, `estimate`, and its 95% limits `lower` and `upper`. `non_answers` is
        their share, and `if_answered` the accuracy without them. `always_right`, with its limits,
        is the share of ideas that most repeats get right under each of the `prompts`. `sd` is the
        SD of the prompts' accuracies, less sampling error. `worst_prompt` and `best_prompt` scored
        `worst_seen` and `best_seen`, which selection exaggerates; `worst` and `best` are what such
        a choice scores on other ideas. `ideas`, `sampled` and `note` are as in `effects`.
    """
    names, held = listed_groups(study, by, COLUMNS), [fixed] if isinstance(fixed, str) else fixed
    marked = graded(study)
    cells = CellTable.of(marked, subscale).grouped(marked, names)
    right = cells.frequencies[:, 1]
    groups = Groups(cells.levels, names, sampled_facets(cells.levels, study.roles, names, held))
    noise = Noise(cells.sampling_variance(right * (1 - right)), cells.sizes - 1, cells.sizes)
    runs = None
    if RUN in study.answers:
        by_run = CellTable.of(marked, subscale, [RUN]).grouped(marked, names)
        runs = run_variance_of_means(by_run, Points(ACCURACY, marked), groups)
    table = groups.described().assign(**_rate(Means(groups, right, 1, noise, runs), _RATE))
    table["note"] = note_on_few_runs(*runs) if runs else ""

    # The same replies, and so the same cells, with every answer counted as right.
    given = graded(study, any_answer=True)
    answered = CellTable.of(given, subscale).grouped(given, names).frequencies[:, 1]
    share = groups.total(groups.weights * answered)
    table["non_answers"] = (1 - share).round(12).clip(min=0)
    table["if_answered"] = divide(table["estimate"].to_numpy(), share).clip(max=1)

    asking = [n for n in _prompt_facets(study, names, over) if cells.levels[n].nunique() > 1]
    prompt, texts = combinations(cells.levels, asking)
    levels = cells.levels[list(dict.fromkeys([*names, MODEL, IDEA]))].assign(
        **{_PROMPT: pd.Categorical.from_codes(prompt, range(len(texts)))}
    )
    cells = merged(replace(cells, levels=levels), list(levels))
    groups = Groups(cells.levels, names, [])
    table["prompts"] = groups.power_sums([_PROMPT], groups.weights, 0)[0].astype(int)
    table = table.assign(**_always_right(cells, groups, names))
    labels = [", ".join(row) for row in texts.to_numpy(str)]
    spread = _spread(marked, cells, groups, table["estimate"].to_numpy(), labels)
    return table.join(spread).reindex(columns=[*names, *COLUMNS])


def _rate(means: Means, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    found = np.clip([means.estimate, *means.limits(skewed=True)], 0, 1)
    return dict(zip(names, found, strict=True))


def _prompt_facets(study: Study, by: list[str], over: str | Collection[str] | None) -> list[str]:
    roles = {
        n: role for n, role in study.roles.items() if role not in (MODEL, IDEA) and n not in by
    }
    wanted = list(roles) if over is None else [over] if isinstance(over, str) else over
    if unknown := [name for name in wanted if name not in (*roles, *roles.values())]:
        raise InputError(f"{listing(unknown)} is no way of asking. Choose from {listing(roles)}.")
    return [name for name, role in roles.items() if name in wanted or role in wanted]


def _always_right(cells: CellTable, groups: Groups, by: list[str]) -> dict[str, np.ndarray]:
    idea = groups.clusters([MODEL, IDEA])[0]
    always = np.bincount(idea, cells.frequencies[:, 1] <= 0.5) == 0
    ideas = cells.levels.iloc[np.unique(idea, return_index=True)[1]]
    return _rate(Means(Groups(ideas, by, [IDEA]), always.astype(float), 1), _ALWAYS)


def _spread(
    study: Study, cells: CellTable, groups: Groups, overall: np.ndarray, labels: list[str]
) -> pd.DataFrame:
    """A row for each group in which two prompts or more share their ideas."""
    by = list(groups.names)
    stratum = groups.clusters([MODEL, IDEA])[0]
    found = Strata(study, cells, _PROMPT, by, stratum, []).shifts(Points(ACCURACY, study), None)
    rows = pd.DataFrame(
        {name: codes_of(cells.levels[name])[found.rows] for name in (_PROMPT, IDEA)}
    )
    rows = rows.assign(group=groups.of_row[found.rows], shift=found.values)
    rows = rows.groupby(["group", _PROMPT, IDEA], as_index=False)["shift"].mean()
    rows = rows[rows.groupby(["group", _PROMPT])["shift"].transform("size") > 1]
    spreads = {}
    for group, own in rows.groupby("group"):
        prompts = own.groupby(_PROMPT)["shift"].agg(["mean", "sem"])
        if len(prompts) > 1:
            variance = (prompts["mean"] ** 2 - prompts["sem"] ** 2).sum() / (len(prompts) - 1)
            ends = [prompts["mean"].idxmin(), prompts["mean"].idxmax()]
            low, high = seen = prompts["mean"][ends].to_numpy()
            corrected = np.clip(_held_out(own), [min(low, 0), 0], [0, max(high, 0)])
            levels = (overall[group] + np.append(corrected, seen)).clip(0, 1)
            spreads[group] = [np.sqrt(max(variance, 0)), *levels, *(labels[n] for n in ends)]
    return pd.DataFrame.from_dict(spreads, "index", columns=list(_SPREAD)).astype(
        dict.fromkeys(_SPREAD[:5], float)
    )


def _held_out(rows: pd.DataFrame) -> np.ndarray:
    """The shifts of the worst and the best prompt, each chosen without the ideas that score it."""
    prompt, idea = (np.unique(rows[name], return_inverse=True)[1] for name in (_PROMPT, IDEA))
    prompts, rng, shifts = prompt.max() + 1, np.random.default_rng(1), rows["shift"].to_numpy()
    found = np.zeros((2, 2))  # the totals and counts of the two ends
    for _ in range(_SPLITS):
        place = (rng.permutation(idea.max() + 1) % _FOLDS)[idea] * prompts + prompt
        folds = np.array([np.bincount(place, own, _FOLDS * prompts) for own in (shifts, None)])
        folds = folds.reshape(2, _FOLDS, prompts)
        rest = np.nan_to_num(divide(*(folds.sum(axis=1, keepdims=True) - folds)))
        chosen = np.array([rest.argmin(axis=1), rest.argmax(axis=1)])
        found += folds[:, np.arange(_FOLDS), chosen].sum(axis=-1)
    return found[0] / found[1].clip(min=1)
