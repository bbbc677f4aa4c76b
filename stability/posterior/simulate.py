"""Studies whose true shares are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stability.decompose.shares import anova_of, by_term
from stability.density.density import Density
from stability.density.families.family import Draw
from stability.density.grid import Grid
from stability.density.prediction import Prediction
from stability.errors import InputError, listing
from stability.spec.bound_model import BoundModel, ScaleKey
from stability.spec.spec import Scale, Spec, load_spec
from stability.study.design.audit import audit_design
from stability.study.study import Provenance, Study


@dataclass(frozen=True)
class Simulation:
    """A simulated `study`, and its true shares in `truth`."""

    study: Study
    truth: pd.DataFrame  # scale, term, share


def simulate(
    design: Mapping[str, int] | pd.DataFrame,
    *,
    options: int | Sequence[object] = 5,
    repeats: int | Sequence[int] = 5,
    sd: Mapping[str, float] | None = None,
    concentration: float | None = None,
    missing: float = 0.0,
    spec: Spec | None = None,
    seed: int = 1,
    **declared: object,
) -> Simulation:
    """Draw a study from a spec's model.

    Parameters
    ----------
    design
        The number of levels of each facet, fully crossed; or a table with one row for each cell.
        The truth covers all of its levels, even a side experiment that a fit would leave out.
    options
        Their labels, or a number K for the ratings 1 to K.
    repeats
        Answers per cell, or several such numbers for cells to choose among at random.
    sd
        The latent SD of any terms, by name. The rest are drawn from the spec's priors.
    concentration
        κ of every model, or κ·s in the ordinal family. The lower, the more often repeats agree.
        By default from the prior.
    missing
        The fraction of cells that are left out of the study. They still count in the truth.
    spec
        Its family decides how answers arise; by default, from the multinomial model `two-way`.
    declared
        `ordered`, `shared` and `roles`, as in `Study.from_frame`.
    """
    spec, rng = spec or load_spec("two-way"), np.random.default_rng(seed)
    labels = list(range(1, options + 1)) if isinstance(options, int) else list(options)
    cells = design if isinstance(design, pd.DataFrame) else _crossed(design)
    if not 0 <= missing < 1 or np.min(repeats) < 1:
        raise InputError("`missing` must be from 0 to under 1, and `repeats` at least 1.")
    if spec.family == "normal":
        raise InputError("`simulate` draws options, and the normal family has none. Use another.")
    cells = cells.sample(frac=1 - missing, random_state=rng)
    blank = cells.assign(answer=labels[0], count=rng.choice(np.atleast_1d(repeats), len(cells)))
    provenance = Provenance("simulated study", f"Simulated with seed {seed}.", simulated=True)
    template = Study.from_frame(
        blank,
        options=labels,
        facets=list(cells),
        provenance=provenance,
        **declared,  # type: ignore[arg-type]
    )
    if len(template.blocks) > 1:
        raise InputError("The design falls into parts that share no level. Simulate each apart.")
    block = template.blocks[0]
    shared = block.options.shared
    layout = audit_design(block.levels, template.roles, shared=shared, literal=spec.literal_design)
    model = BoundModel(spec, block, layout, ScaleKey("category"))
    density, grid = Density.of(model), Grid(model, whole=True)
    prediction = Prediction(
        density, _parameters(density, sd or {}, concentration, rng), grid.places, rng
    )
    distributions = prediction.fresh()
    counts = rng.multinomial(block.sizes, distributions[:, grid.at].T)
    decomposed = distributions if model.separates_noise else prediction.mean()
    return Simulation(_with_counts(template, counts), true_shares(model, grid, decomposed))


def true_shares(model: BoundModel, grid: Grid, distributions: np.ndarray) -> pd.DataFrame:
    """The shares of known distributions (option, flattened grid), on each scale that they have."""
    scales: list[Scale] = ["category", "score"] if model.cells.options.ordered else ["category"]
    grouping, tables = by_term(model), []
    for scale in scales:
        scores = replace(model, key=ScaleKey(scale)).scores
        fitted = anova_of(model, distributions.reshape(-1, *grid.places.shape), scores, grid.nests)
        share = grouping.shares(fitted.components().ravel().clip(min=0))
        tables.append(pd.DataFrame({"scale": scale, "term": grouping.names, "share": share}))
    return pd.concat(tables, ignore_index=True)


def _crossed(levels: Mapping[str, int]) -> pd.DataFrame:
    names = [[f"{facet} {n + 1}" for n in range(count)] for facet, count in levels.items()]
    return pd.MultiIndex.from_product(names, names=list(levels)).to_frame(index=False)


def _parameters(
    density: Density, sd: Mapping[str, float], concentration: float | None, rng: np.random.Generator
) -> Draw:
    model = density.model
    terms = [term.name for term in model.terms if term.factors]
    if unknown := set(sd) - set(terms):
        raise InputError(f"The design has no term {listing(unknown)}; it has {listing(terms, 20)}.")
    draw = density.prior_draw(rng, {f"{term} effect": value for term, value in sd.items()})
    if concentration is not None and model.cell_effect:
        mean, *deviations = density.family.llm_effects["concentration"]
        draw[mean.name] = np.array(np.log(concentration))
        draw |= {effect.name: np.zeros(effect.shape) for effect in deviations}
    return draw


def _with_counts(template: Study, counts: np.ndarray) -> Study:
    """The template's design and options, with one row for each of these answers."""
    cell, option = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
    first = template.answers.iloc[np.zeros(len(cell), int)].reset_index(drop=True)
    answers = (
        template.blocks[0]
        .levels.iloc[cell]
        .reset_index(drop=True)
        .assign(
            answer=pd.Categorical.from_codes(option, dtype=first["answer"].dtype),
            status=first["status"],
            option_set=first["option_set"],
        )
    )
    return replace(template, answers=answers)
