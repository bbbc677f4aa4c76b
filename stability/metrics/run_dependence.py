"""Whether the answers given in one run, or conversation, move together."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from stability.metrics.intervals import ROUNDING, TAILS, divide, jackknife_ratios, sums
from stability.metrics.levels import level_codes, levels_of, profile_facets
from stability.study.categoricals import combinations
from stability.study.design.cells import Cells, count_blocks
from stability.study.names import MODEL
from stability.study.study import Study

RUN = "run"
COLUMNS = ("model", "design_effect", "lower", "upper", "runs", "dependent")


def blocks_by_run(study: Study) -> tuple[Cells, ...]:
    """The study's blocks, with each cell split into the parts that its runs gave."""
    return count_blocks(study.answers, (*study.facets, RUN), study.option_sets, study.deterministic)


def run_dependence(study: Study) -> pd.DataFrame:
    """For each model, the design effect of asking several questions in one run.

    A run is one `run` label under one model and profile. With T_r the sum of its residuals
    about the cell means, and V_r what E‖T_r‖² would be if answers were independent,

        design effect = Σ ‖T_r‖² / Σ V_r        (Kish 1965)

    It is 1 under independence, and 1 + (m - 1) ρ for m answers with correlation ρ. Residuals
    are keyed scores for ordered options and one-hot otherwise; non-answers have none.

    Returns
    -------
    DataFrame
        `model`, `design_effect`, chi-squared 95% limits `lower` and `upper`, the number of `runs`,
        and `dependent`, which is True if the interval lies above 1. The figures are NaN unless
        some cell's answers vary between runs. Without a `run` column there are no rows.
    """
    if RUN not in study.answers:
        return pd.DataFrame(columns=COLUMNS)
    models = levels_of(study, MODEL)
    blocks = [
        cells.scored(study.keys) if cells.options.ordered else cells
        for cells in blocks_by_run(study)
    ]
    if not any(map(len, blocks)):
        return pd.DataFrame(columns=COLUMNS)
    parts = pd.concat([_run_totals(study, cells) for cells in blocks if len(cells)])
    runs = parts[parts["expected"] > 0].groupby(level=list(parts.index.names)).sum()
    model, expected = runs.index.get_level_values(MODEL).to_numpy(), runs["expected"].to_numpy()
    effect = jackknife_ratios(
        runs["observed"].to_numpy(),
        expected,
        group=model,
        cluster=np.arange(len(runs)),
        groups=len(models),
    )
    # Satterthwaite's rule. Estimating the cell means costs each run part of its freedom.
    run_freedom = expected / runs["uncentred"].to_numpy()
    by_design = divide(
        effect.denominator**2, np.bincount(model, expected**2 / run_freedom, len(models))
    )
    # Taking the smaller degrees of freedom keeps one chance coincidence from raising an alarm.
    freedom = np.fmin(by_design, divide(2 * effect.estimate**2, effect.error**2))
    lower, upper = (effect.estimate * freedom / chdtri(freedom, p) for p in TAILS)
    columns = (models, effect.estimate, lower, upper, effect.clusters, lower > 1)
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def _run_totals(study: Study, parts: Cells) -> pd.DataFrame:
    """|T_r|² and V_r within one block, and V_r as it would be if the cell means were known."""
    if parts.options.ordered:
        means, within = parts.means[:, None], parts.variances
    else:
        means, within = parts.frequencies, 1 - (parts.frequencies**2).sum(axis=1)
    size = parts.sizes * ~parts.exact

    cell, _ = combinations(parts.levels, study.facets)
    cell_size = np.bincount(cell, size)
    centres = sums(cell, size[:, None] * means) / np.maximum(cell_size, 1)[:, None]
    deviations = means - centres[cell]
    deviations[np.abs(deviations) <= ROUNDING * np.abs(means)] = 0
    squares = np.bincount(cell, size * (within + (deviations**2).sum(axis=1)))
    variance = squares / np.maximum(cell_size - 1, 1)

    residuals = size[:, None] * deviations
    others_share = 1 - size / np.maximum(cell_size, 1)[cell]
    uncentred = size * variance[cell] * (others_share > 0)

    names = [*profile_facets(study), RUN]
    run, runs = combinations(parts.levels.assign(**{MODEL: parts.models}), [MODEL, *names])
    labels = runs[names].astype("str").assign(**{MODEL: level_codes(study, runs, MODEL)})
    totals = {
        "observed": (sums(run, residuals) ** 2).sum(axis=1),
        "expected": np.bincount(run, uncentred * others_share),
        "uncentred": np.bincount(run, uncentred),
    }
    return pd.DataFrame(totals, index=pd.MultiIndex.from_frame(labels))
