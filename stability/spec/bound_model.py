"""A spec bound to one block of answers: what is fitted, and what is decomposed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stability.errors import InputError, setting
from stability.spec.spec import Spec
from stability.spec.terms import Term, choose_terms, with_sensitivities
from stability.study.categoricals import codes_of
from stability.study.design.cells import Cells
from stability.study.design.factors import Design, Factor
from stability.study.names import IDEA, MODEL

_ROLES_WITH_LIKE_NOISE = {MODEL, IDEA, "perturbation", "profile"}
_MOST_NOISE_CONDITIONS = 24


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
        needs_order = self.family in ("ordinal", "normal") or self.key.scale == "score"
        if needs_order and not (options.ordered and options.shared):
            raise InputError(
                "The score scale and the ordinal model need ordered options that all ideas share. "
                f"List them in order ({setting('options')}) with {setting('ordered', True)}, "
                f"or use {setting('scale', 'category')}."
            )
        if self.of_numbers and self.key.scale != "score":
            raise InputError(f"Numbers have no categories. Use {setting('scale', 'score')}.")
        if options.continuous and not self.of_numbers:
            raise InputError(
                f"Numbers need the normal family, not {self.family}. Use another spec."
            )
        if self.spec.family == "binary" and len(options) != 2:
            raise InputError(f"A binary spec needs two options, not {len(options)}. Use another.")
        if not self.spec.cell_effect and (self.cells.sizes == 0).any():
            raise InputError("Cells given as probabilities need a spec with cell_effect = true.")

    @property
    def family(self) -> str:
        """The likelihood's name. Two options have no order to respect, so they are multinomial."""
        options = self.cells.options
        as_numbers = options.continuous or (self.key.scale == "score" and options.as_numbers)
        if as_numbers and not self.spec.family:
            return "normal"
        on_scores = self.key.scale == "score" and len(options) > 2
        by_default = "ordinal" if on_scores and not self.spec.contrasts else "multinomial"
        return "multinomial" if self.spec.family == "binary" else self.spec.family or by_default

    @property
    def of_numbers(self) -> bool:
        """Whether cells are described by their mean and variance, and not by probabilities."""
        return self.family == "normal"

    @cached_property
    def centre_and_unit(self) -> tuple[float, float]:
        """The mean and the SD of all scores, by which numbers are standardised."""
        means, variances = self.cells.means, self.cells.variances
        return float(means.mean()), float(np.sqrt(means.var() + variances.mean()))

    @cached_property
    def noise_conditions(self) -> Term:
        """The ways of asking whose combinations each have a noise of their own, as many as fit.

        That takes repeats. Without, two conditions that agree would both seem to have no noise.
        """
        chosen: list[Factor] = []
        if not self.cell_effect:
            return Term(())
        innermost = (nest[-1] for nest in self.design.axes if not _has_role(nest, MODEL, IDEA))
        for factor in sorted(
            innermost, key=lambda f: (set(f.roles) <= _ROLES_WITH_LIKE_NOISE, len(f))
        ):
            if math.prod(map(len, [*chosen, factor])) <= _MOST_NOISE_CONDITIONS:
                chosen.append(factor)
        return Term(tuple(chosen))

    @property
    def axes_without_noise_terms(self) -> list[int]:
        """Those of the grid along which neither the LLM nor the noise condition changes."""
        axes, taken = enumerate(self.design.axes), self.noise_conditions.depths
        return [axis for axis, nest in axes if axis not in taken and not _has_role(nest, MODEL)]

    @property
    def has_contrasts(self) -> bool:
        """Whether the effects on the options are written in orthogonal polynomials."""
        options = self.cells.options
        ordered = options.ordered and options.shared and len(options) > 2 and not options.off_scale
        return ordered and self.spec.contrasts and self.family == "multinomial"

    def shares_posterior_with(self, other: "BoundModel") -> bool:
        """Whether the two differ only in the scale on which their cells are decomposed."""
        alike = self.design is other.design and self.family == other.family
        alike &= self.cells.options == other.cells.options
        return alike and np.array_equal(self.cells.frequencies, other.cells.frequencies)

    @cached_property
    def cell_effect(self) -> bool:
        """A cell's own effect is identified only where some cell shows more than one answer."""
        return self.spec.cell_effect and bool((self.cells.sizes != 1).any())

    @cached_property
    def separates_noise(self) -> bool:
        """Whether there are repeats enough to tell noise from the cells' own effects.

        Every LLM needs repeats in half its cells. So does every elicitation, and each level of a
        facet without a role: noise at one temperature says nothing about noise at another.
        """
        if self.cells.deterministic:
            return True
        splits = [self.llm] + [
            factor.level_at[self.design.positions[factor.axis]]
            for factor in self.design.factors
            if set(factor.roles) - _ROLES_WITH_LIKE_NOISE
        ]
        repeated = self.cells.sizes != 1
        return self.cell_effect and all(
            (np.bincount(level, repeated) >= np.bincount(level) / 2).all() for level in splits
        )

    @cached_property
    def llm(self) -> np.ndarray:
        """Each cell's LLM, as a position in `llm_names`."""
        return codes_of(self.cells.models).astype(np.int64)

    @cached_property
    def llm_names(self) -> list[str]:
        return list(self.cells.models.cat.categories)

    @cached_property
    def _fitted_and_saturated(self) -> tuple[list[Term], list[Term]]:
        return choose_terms(self.spec, self.design, self.cells.options.shared)

    @property
    def stated_terms(self) -> list[Term]:
        """The spec's terms that the design can estimate. They decide which shares are reported."""
        return self._fitted_and_saturated[0]

    @cached_property
    def terms(self) -> list[Term]:
        """The terms of the predictor."""
        return with_sensitivities(
            self.spec, self.stated_terms, self.design, separates_noise=self.separates_noise
        )

    @cached_property
    def scaled_terms(self) -> list[Term]:
        return [term for term in self.terms if term.scaled_by]

    @property
    def saturated_terms(self) -> list[Term]:
        return self._fitted_and_saturated[1]

    @cached_property
    def scales(self) -> list[np.ndarray | None]:
        """The `scores` of each scale that its posterior can serve. The category scale is first.

        Sampling watches them all, so that a fit of one scale equals that part of a fit of both.
        """
        options = self.cells.options
        both = self.family == "multinomial" and options.ordered and options.shared
        both &= not options.off_scale
        return [None, options.scores] if both else [self.scores]

    @property
    def scale_number(self) -> int:
        """Which of its `scales` is its own."""
        return 0 if self.scores is None else -1

    @cached_property
    def scores(self) -> np.ndarray | None:
        """Each option's number, on the score scale."""
        return self.cells.options.scores if self.key.scale == "score" else None


def _has_role(factors: Iterable[Factor], *roles: str) -> bool:
    return any(role in factor.roles for factor in factors for role in roles)


def by_posterior(models: Iterable[BoundModel]) -> list[list[BoundModel]]:
    """A block's scales are sampled once, if they differ only in how cells are decomposed."""
    groups: list[list[BoundModel]] = []
    for model in models:
        if groups and groups[-1][0].shares_posterior_with(model):
            groups[-1].append(model)
        else:
            groups.append([model])
    return groups
