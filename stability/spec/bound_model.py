"""A spec bound to one block of answers: its terms, priors and indices, stated once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stability.errors import InputError
from stability.spec.spec import PerModelPrior, Spec
from stability.spec.terms import Dimension, Effect, Term, choose_terms, dimensions_of
from stability.study.categoricals import codes_of
from stability.study.cells import Cells
from stability.study.design import Design
from stability.study.names import IDEA, MODEL

# A given probability below this is read as "at most this": stated zeros and top-k logprobs are.
PROBABILITY_FLOOR = 1e-4

_ROLES_WITH_LIKE_NOISE = {MODEL, IDEA, "perturbation", "profile"}


class ScaleKey(NamedTuple):
    """Which of a fit's models is meant: a scale of one block of answers."""

    scale: str  # "category", "score", or "answered" for whether a reply holds an answer
    block: str = ""  # empty for the study's largest block

    @property
    def label(self) -> str:
        """The key as users see it in tables: `score`, or `score[block]`."""
        return f"{self.scale}[{self.block}]" if self.block else self.scale


@dataclass(frozen=True, eq=False)
class BoundModel:
    """Everything that the kernel, the PyMC export and the decomposition need to agree on."""

    spec: Spec
    cells: Cells  # already reverse-keyed on the score scale
    design: Design
    key: ScaleKey

    def __post_init__(self) -> None:
        options = self.cells.options
        if (self.ordinal or self.key.scale == "score") and not (options.ordered and options.shared):
            raise InputError(
                "The score scale and the ordinal model need ordered options that all ideas share. "
                "List them in order (--options) with --ordered, or use --scale category."
            )
        if self.spec.family == "binary" and len(options) != 2:
            raise InputError(f"A binary spec needs two options, not {len(options)}. Use another.")
        if not self.spec.cell_effect and (self.cells.sizes == 0).any():
            raise InputError("Cells given as probabilities need a spec with cell_effect = true.")

    @property
    def ordinal(self) -> bool:
        """Two options have no order to respect, so by default their scores are multinomial."""
        if self.spec.family is None:
            return self.key.scale == "score" and len(self.cells.options) > 2
        return self.spec.family == "ordinal"

    @cached_property
    def cell_effect(self) -> bool:
        """A cell's own effect is identified only where some cell shows more than one answer."""
        return self.spec.cell_effect and bool((self.cells.sizes != 1).any())

    @cached_property
    def separates_noise(self) -> bool:
        """Whether cells are decomposed, or for want of repeats only the model's mean for them.

        Every model needs repeats in half its cells. So does every elicitation, and each level of a
        facet without a role: noise at one temperature says nothing about noise at another.
        """
        if self.cells.deterministic:
            return True
        splits = [self.group] + [
            factor.level_at[self.design.positions[factor.axis]]
            for factor in self.design.factors
            if set(factor.roles) - _ROLES_WITH_LIKE_NOISE
        ]
        repeated = self.cells.sizes != 1
        return self.cell_effect and all(
            (np.bincount(level, repeated) >= np.bincount(level) / 2).all() for level in splits
        )

    @cached_property
    def group(self) -> np.ndarray:
        """Each cell's model, as a position in `group_names`."""
        return codes_of(self.cells.groups).astype(np.int64)

    @cached_property
    def group_names(self) -> list[str]:
        return list(self.cells.groups.cat.categories)

    @cached_property
    def _fitted_and_saturated(self) -> tuple[list[Term], list[Term]]:
        return choose_terms(self.spec, self.design, self.cells.options.shared)

    @property
    def terms(self) -> list[Term]:
        return self._fitted_and_saturated[0]

    @property
    def saturated_terms(self) -> list[Term]:
        return self._fitted_and_saturated[1]

    @cached_property
    def scores(self) -> np.ndarray | None:
        """Each option's number, on the score scale."""
        return self.cells.options.scores if self.key.scale == "score" else None

    @property
    def width(self) -> int:
        """How many numbers the predictor has for each cell."""
        return 1 if self.ordinal else len(self.cells.options)

    @cached_property
    def per_model(self) -> dict[str, list[Effect]]:
        """The parameters that each model has for itself, with the effects that add up to them."""
        priors, gaps = self.spec.priors, len(self.cells.options) - 2
        parameters = {}
        if self.cell_effect:
            parameters["concentration"] = self._around_mean("concentration", priors.concentration)
        if self.ordinal and self.cell_effect:
            parameters["within"] = self._around_mean("within", priors.within)
        if self.ordinal and gaps:
            parameters["gap"] = self._around_mean(
                "gap", priors.gap, Dimension("gap number", range(gaps))
            )
        return {name: list(effects) for name, effects in parameters.items()}

    @cached_property
    def effects(self) -> list[Effect]:
        """Every table of the model: one for each term in order, then those of `per_model`."""
        options, priors = self.cells.options, self.spec.priors
        over_options = () if self.ordinal else (Dimension.zero_sum("option", options.labels),)
        effects = [
            Effect(
                f"{term.name} effect" if term.factors else term.name,
                (*over_options, *dimensions_of(term, self.design, options.shared)),
                priors.effect_sd if term.factors else priors.intercept_sd,
                pooled=bool(term.factors),
            )
            for term in self.terms
        ]
        return effects + [effect for parts in self.per_model.values() for effect in parts]

    @cached_property
    def observations(self) -> np.ndarray:
        """Each cell's counts or, where it has none, the logs of its floored probabilities."""
        given = self.cells.frequencies
        censored = given <= PROBABILITY_FLOOR
        rest = np.where(censored, 0, given)
        rest *= 1 - PROBABILITY_FLOOR * censored.sum(axis=1, keepdims=True)
        rest /= np.where(censored, 0, given).sum(axis=1, keepdims=True)
        floored = np.maximum(rest, PROBABILITY_FLOOR)
        return np.where(self.cells.sizes[:, None] > 0, self.cells.counts, np.log(floored))

    def _around_mean(self, name: str, prior: PerModelPrior, *lead: Dimension) -> Iterator[Effect]:
        yield Effect(f"{name} mean", lead, prior.sd, pooled=False, mean=prior.mean)
        if len(self.group_names) > 1:
            over_models = Dimension.zero_sum(f"each {MODEL}", self.group_names)
            yield Effect(f"{name} deviation", (*lead, over_models), prior.spread, pooled=True)
