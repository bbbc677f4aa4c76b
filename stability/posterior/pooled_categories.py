"""One decomposition of a survey's categories, put together from those of its blocks.

Options are compared within each question. The variance of all questions is then the mean of the
blocks' variances, weighted by their numbers of questions. The blocks' posteriors are independent.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stability.decompose.shares import Component, components_of
from stability.sampling.draws import Posterior
from stability.spec.bind import bind_pooled, left_out
from stability.spec.bound_model import BoundModel
from stability.study.design.factors import Design
from stability.study.design.side_experiments import without
from stability.study.names import IDEA
from stability.study.study import Study


@dataclass(frozen=True, eq=False)
class PooledCategories:
    model: BoundModel  # It names the terms, and is not itself sampled.
    variances: np.ndarray  # (draw, component)


def pooled_categories(study: Study, posteriors: Iterable[Posterior]) -> PooledCategories | None:
    """None unless every block that varies was fitted, and tells apart all that the whole does."""
    fitted = {p.model.cells.name: p for p in posteriors if p.model.key.scale == "category"}
    if not fitted or "category" not in study.pooled:
        return None
    model = bind_pooled(next(iter(fitted.values())).model.spec, study, "category")
    components, draws = components_of(model.design), max(len(p.variances) for p in fitted.values())
    total, ideas = np.zeros((draws, len(components))), 0
    sides = left_out(model.spec, study)
    for block in (without(sides, cells) for cells in study.pooled["category"].blocks):
        weight = len(block.levels[IDEA].cat.categories)
        ideas += weight
        if (block.frequencies == block.frequencies[0]).all() and block.frequencies.max() == 1:
            continue
        if block.name not in fitted or not _as_fine(fitted[block.name].model, model):
            return None
        own = fitted[block.name]
        variances = own.variances[np.arange(draws) * len(own.variances) // draws]
        for component, values in zip(components_of(own.model.design), variances.T, strict=True):
            total[:, components.index(_within_ideas(component, model.design))] += weight * values
    return PooledCategories(model, total / ideas)


def _as_fine(block: BoundModel, whole: BoundModel) -> bool:
    apart = (len(set(map(whole.design.factor_of, f.facets))) == 1 for f in block.design.factors)
    return all(apart) and block.separates_noise >= whole.separates_noise


def _within_ideas(component: Component, whole: Design) -> Component:
    """The whole's component with these facets and the idea. The empty one is the noise."""
    if not component:
        return ()
    named = {whole.factor_of(factor.facets[0]) for factor in component} | {whole.factor_of(IDEA)}
    by_depth = sorted((factor for factor in named if factor), key=lambda factor: factor.depth)
    innermost = {factor.axis: factor for factor in by_depth}
    return tuple(factor for factor in whole.factors if factor in innermost.values())
