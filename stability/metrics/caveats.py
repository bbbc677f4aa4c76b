"""What a reader must know before quoting consistency, robustness or agreement."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stability.errors import listing, setting
from stability.metrics.entropy import contrasts_of
from stability.metrics.levels import condition_facets, level_codes, levels_of
from stability.metrics.stability import estimable, measured_blocks
from stability.study.categoricals import combinations
from stability.study.names import IDEA, MODEL
from stability.study.study import Study

# Bias and coverage were measured down to these sizes.
ENOUGH_REPEATS = 5
ENOUGH_IDEAS = 10


def caveats(study: Study) -> list[str]:
    """Say why a metric could not be estimated, or rests on only some of the cells.

    Returns
    -------
    list of str
        Plain sentences, as in the report. The list is empty if there is nothing to say.
    """
    cells = _cell_table(study)
    sentences = [*_on_unanswered(study, cells), *_on_repeats(study, cells)]
    for facet in condition_facets(study):
        sentences.extend(_on_contrasts(study, cells, facet))
    return [*sentences, *_on_ideas(study, cells), *_on_options(study), *_on_numbers(study)]


def _cell_table(study: Study) -> pd.DataFrame:
    tables = [
        pd.DataFrame(
            {
                "model": levels_of(study, MODEL)[level_codes(study, cells.levels, MODEL)],
                "idea": level_codes(study, cells.levels, IDEA),
                "estimable": estimable(cells),
                "few_repeats": estimable(cells) & ~cells.exact & (cells.sizes < ENOUGH_REPEATS),
            }
        )
        for cells, _ in measured_blocks(study)
    ]
    return pd.concat(tables, ignore_index=True)


def _on_unanswered(study: Study, cells: pd.DataFrame) -> Iterator[str]:
    if len(silent := levels_of(study, MODEL).difference(cells["model"].unique())):
        yield f"Nothing is estimable for {listing(silent)}, which gave no valid answer."
    asked = len(combinations(study.answers, study.facets)[1])
    if asked > len(cells):
        unscored = any(options.as_numbers and options.off_scale for options in study.option_sets)
        kind = "answer on the scale" if unscored else "valid answer"
        yield (
            f"{asked - len(cells):,} of {asked:,} cells have no {kind} "
            "and are left out of every metric."
        )


def _on_repeats(study: Study, cells: pd.DataFrame) -> Iterator[str]:
    usable = cells["estimable"]
    if not usable.any():
        yield (
            "Consistency and robustness are not estimable, since no cell has more than one valid "
            "answer. Read agreement instead, or declare the answers deterministic if they are."
        )
    elif not usable.all():
        yield (
            f"Consistency and robustness leave out the {(~usable).sum():,} of {len(cells):,} cells "
            f"that have a single valid answer{_whose(study, cells['model'][~usable])}. "
            "Agreement uses them."
        )
        if len(lacking := _models_without(cells, usable)):
            yield f"Consistency and robustness are not estimable for {listing(lacking)}."
    if few := cells["few_repeats"].sum():
        yield (
            f"{few:,} of {len(cells):,} cells have 2 to {ENOUGH_REPEATS - 1} valid answers. With "
            "so few, corrected consistency can still be too high and robustness too low."
        )


def _on_contrasts(study: Study, cells: pd.DataFrame, facet: str) -> Iterator[str]:
    compared = _in_contrast(study, facet, np.ones(len(cells), bool))
    if not compared.any():
        yield (
            f"Robustness and agreement are not estimable for {facet!r}: "
            "no two cells with valid answers differ in it alone."
        )
        return
    if not compared.all():
        yield (
            f"Robustness and agreement for {facet!r} rest on at most {compared.sum():,} of "
            f"{len(cells):,} cells; the rest have no counterpart that differs in it alone."
        )
    uncompared = _models_without(cells, compared)
    if len(uncompared):
        yield f"No metric for {facet!r} is estimable{_whose(study, uncompared)}."
    usable = cells["estimable"].to_numpy()
    unpaired = _models_without(cells, _in_contrast(study, facet, usable))
    if len(unpaired := unpaired.difference(uncompared.union(_models_without(cells, usable)))):
        yield (
            f"Robustness to {facet!r} is not estimable{_whose(study, unpaired)}: "
            "no two cells with repeats differ in it alone."
        )


def _on_ideas(study: Study, cells: pd.DataFrame) -> Iterator[str]:
    ideas = cells.groupby("model")["idea"].nunique()
    if len(single := ideas.index[ideas == 1]):
        yield f"Intervals resample ideas, so one idea gives none{_whose(study, single)}."
    if len(few := ideas.index[ideas.between(2, ENOUGH_IDEAS - 1)]):
        yield (
            f"Intervals rest on fewer than {ENOUGH_IDEAS} ideas{_whose(study, few)}, "
            "and may cover less than 95%."
        )


def _on_options(study: Study) -> Iterator[str]:
    if not all(cells.options.declared for cells in study.blocks):
        yield (
            "The options were taken from the answers. If more were offered, consistency is "
            "understated, and robustness may be."
        )
    if len(sizes := sorted({len(c.options) for c in study.blocks if not c.options.as_numbers})) > 1:
        yield (
            f"The metrics pool questions with {sizes[0]} to {sizes[-1]} options. "
            "Agreement by chance is higher where there are fewer."
        )


def _on_numbers(study: Study) -> Iterator[str]:
    numbers = [cells.options for cells in study.blocks if cells.options.as_numbers]
    if numbers:
        some = "Some answers" if len(numbers) < len(study.blocks) else "The answers"
        yield (
            f"{some} are numbers, for which the metrics count how far apart two answers are, as a "
            "fraction of the scale. They cannot be set beside metrics of categories."
        )
    if not all(options.ends for options in numbers):
        yield (
            "The scale lacks an end, so differences are relative to the model's mean answer to "
            "that question. That suits amounts, whose zero means none. For ratings or dates, "
            f"give the ends, as in {setting('options', '0..100')}."
        )
    if (off := study.off_scale).any():
        valid = study.answers["answer"].notna().to_numpy()
        mass = study.weights + np.nan_to_num(study.answers.get("probability", 0))
        yield (
            f"{mass[off].sum() / mass[valid].sum():.1%} of the answers are off the scale "
            f"({listing(study.answers['answer'][off].unique(), 3)}). Scores leave them out."
        )


def _in_contrast(study: Study, facet: str, eligible: np.ndarray) -> np.ndarray:
    """Which eligible cells, block after block, have an eligible counterpart."""
    found, offset = np.zeros(len(eligible), bool), 0
    for cells, _ in measured_blocks(study):
        rows = np.flatnonzero(eligible[offset : offset + len(cells)])
        found[offset + rows[contrasts_of(cells.levels.iloc[rows], facet).members]] = True
        offset += len(cells)
    return found


def _models_without(cells: pd.DataFrame, flagged: np.ndarray | pd.Series) -> pd.Index:
    return pd.Index(cells["model"].unique()).difference(cells["model"][flagged].unique())


def _whose(study: Study, models: pd.Series | pd.Index) -> str:
    return f" (for {listing(models.unique())})" if MODEL in study.facets else ""
