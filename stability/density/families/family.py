"""What every likelihood provides: its parameters, kernel data, predictions and PyMC form."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from stability.density.grid import Places
from stability.spec.bound_model import BoundModel
from stability.spec.effects import Dimension, Effect, dimensions_of
from stability.spec.spec import PerModelPrior
from stability.spec.terms import Term
from stability.study.names import MODEL

if TYPE_CHECKING:
    from stability.density.prediction import Prediction

_SHARPNESS, _SENSITIVITY = "sharpness deviation", "sensitivity deviation"

# One draw of the parameters: each effect's table and each pooled effect's SD, by name. Several
# draws at once have a further, first axis.
type Draw = dict[str, np.ndarray]


class Columns(NamedTuple):
    """Columns of the kernel's predictor: the sum of some terms, at some places on the grid."""

    terms: list[Term]
    positions: np.ndarray  # (axis, column)


class Observed(NamedTuple):
    """Which of the predicted places have answers, and which cells those are."""

    at: np.ndarray
    cells: np.ndarray


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """A likelihood for one bound model.

    Distributions of answers are arrays (coordinate, place). The coordinates are the options'
    probabilities or, for numbers, the mean and the variance. For several draws at once, the places
    are repeated for each draw in turn.
    """

    model: BoundModel
    # Of `llm_priors`, the one for the size of cells' own effects, and the power of e to it that is
    # their variance.
    cell_parameter: ClassVar[tuple[str, int]]

    @property
    @abstractmethod
    def option_dimensions(self) -> tuple[Dimension, ...]:
        """The dimension that every term's table has for the options, unless η is a scalar."""

    @property
    @abstractmethod
    def llm_priors(self) -> dict[str, tuple[PerModelPrior, tuple[Dimension, ...]]]:
        """The parameters that each LLM has for itself, in the order that the kernel reads them."""

    @abstractmethod
    def pack(self, cells: np.ndarray, terms: list[Term]) -> tuple[list[Columns], Any, np.ndarray]:
        """For cells sorted by LLM: the columns of η that the kernel needs from these terms, the
        kernel's data, and the cell behind each value that the kernel returns."""

    @property
    @abstractmethod
    def answers(self) -> np.ndarray:
        """The distribution of the answers that each cell gave."""

    @property
    @abstractmethod
    def log_constants(self) -> np.ndarray:
        """What the kernel leaves out of each cell's log likelihood."""

    @abstractmethod
    def mean(self, at: "Prediction") -> np.ndarray:
        """μ: the answer distribution, averaged over the cell's own effect."""

    @abstractmethod
    def fresh(self, at: "Prediction") -> np.ndarray:
        """Each cell's distribution with a new effect of its own, whatever it answered."""

    @abstractmethod
    def given_answers(self, at: "Prediction", observed: Observed) -> np.ndarray:
        """A posterior draw of each cell's own distribution, in a study that separates noise."""

    @abstractmethod
    def answers_from(
        self, distributions: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The distribution of so many new answers from each of these."""

    def sampled(
        self, distributions: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """`answers_from`, where a size of zero stands for a cell given as probabilities."""
        answers, given = self.answers_from(distributions, sizes.clip(min=1), rng), sizes == 0
        answers[:, given] = distributions[:, given]
        return answers

    def repeats_again(
        self, distributions: np.ndarray, cells: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """For the safeguard: new repeats for these cells, which have these distributions."""
        return self.answers_from(distributions, self.model.cells.sizes[cells], rng)

    @abstractmethod
    def study_again(self, at: "Prediction", means: np.ndarray, observed: Observed) -> np.ndarray:
        """The same without repeats: new answers around each `mean`, and one for each empty cell."""

    @abstractmethod
    def summaries(self, draw: Draw) -> dict[str, np.ndarray]:
        """The LLMs' own parameters as they are reported."""

    @abstractmethod
    def observe_in_pymc(self, eta: Any, of_llms: dict[str, Any]) -> None:
        """Add the likelihood to the current PyMC model, given η as (cell, width)."""

    @cached_property
    def observed_places(self) -> Places:
        return Places.observed(self.model)

    @property
    def width(self) -> int:
        """How many numbers the predictor η has for each cell."""
        return sum(map(len, self.option_dimensions)) or 1

    @cached_property
    def llm_effects(self) -> dict[str, list[Effect]]:
        """For each of `llm_priors`, its mean over LLMs and their deviations from that."""
        return {name: list(self._around_mean(name, *own)) for name, own in self.llm_priors.items()}

    @cached_property
    def effects(self) -> list[Effect]:
        """Every table of the model: those of its terms, `llm_effects` and the sensitivities."""
        model, priors = self.model, self.model.spec.priors
        shared = model.cells.options.shared
        of_terms = [
            Effect(
                f"{term.name} effect" if term.factors else term.name,
                (*self.option_dimensions, *dimensions_of(term, model.design, shared)),
                priors.effect_sd if term.factors else priors.intercept_sd,
                pooled=bool(term.factors),
            )
            for term in model.terms
        ]
        of_llms = [effect for own in self.llm_effects.values() for effect in own]
        return of_terms + of_llms + self.sensitivity_effects

    @cached_property
    def sensitivity_effects(self) -> list[Effect]:
        """Each LLM's log sharpness, and how far its log sensitivity to each term lies from that."""
        if not (scaled := self.model.scaled_terms):
            return []
        llms = scaled[0].scaled_by
        assert llms
        over_llms = Dimension.zero_sum(llms.name, llms.levels)
        over_terms = Dimension("scaled term", [term.name for term in scaled])
        sd = self.model.spec.priors.sensitivity_sd
        return [
            Effect(_SHARPNESS, (over_llms,), sd, pooled=True),
            Effect(_SENSITIVITY, (over_terms, over_llms), sd, pooled=True),
        ]

    @property
    def sd_names(self) -> list[str]:
        return [own.sd_name for effect in self.effects if effect.pooled for own in effect.contrasts]

    @cached_property
    def parameter_indices(self) -> dict[Effect, np.ndarray]:
        """Where each effect's free parameters are in the sampler's vector, after the SDs."""
        shapes = [effect.free_shape for effect in self.effects]
        return dict(zip(self.effects, _end_to_end(shapes, len(self.sd_names)), strict=True))

    @property
    def parameter_count(self) -> int:
        return len(self.sd_names) + sum(math.prod(effect.free_shape) for effect in self.effects)

    @cached_property
    def table_indices(self) -> dict[Effect, np.ndarray]:
        """Where each effect's table is in the kernel's flat array."""
        shapes = [effect.shape for effect in self.effects]
        return dict(zip(self.effects, _end_to_end(shapes, 0), strict=True))

    @cached_property
    def table_starts(self) -> dict[Effect, int]:
        return {effect: int(at.flat[0]) for effect, at in self.table_indices.items()}

    @cached_property
    def sensitivities_start(self) -> int:
        """They follow the tables in the flat array."""
        return sum(math.prod(effect.shape) for effect in self.effects)

    def sensitivities_at(self, term: Term) -> int:
        """Where the LLMs' sensitivities to a scaled term start in the flat array."""
        assert term.scaled_by
        return self.sensitivities_start + self.model.scaled_terms.index(term) * len(term.scaled_by)

    @cached_property
    def flat_size(self) -> int:
        return self.sensitivities_start + sum(
            math.prod(e.shape) for e in self.sensitivity_effects[1:]
        )

    @property
    def polynomial_reflections(self) -> np.ndarray:
        """Those of the option dimension; none unless its effects are polynomial contrasts."""
        ordered = (d for d in self.option_dimensions if d.scores is not None)
        return next((d.polynomial_reflections for d in ordered), np.zeros((0, 0)))

    def leading_dimensions(self, effect: Effect) -> tuple[Dimension, ...]:
        """The dimension of an effect along which one cell depends on several entries, if any."""
        leading = [
            *self.option_dimensions,
            *(d for _, own in self.llm_priors.values() for d in own),
        ]
        first = effect.dimensions[:1]
        return first if first and first[0].name in {d.name for d in leading} else ()

    def sensitivities(self, draw: dict[str, Any]) -> Any:
        """(..., scaled term, LLM): the factor by which each LLM multiplies each term."""
        return np.exp(draw[_SHARPNESS][..., None, :] + draw[_SENSITIVITY])

    def overall_sd(self, draw: Draw, effect: Effect) -> np.ndarray:
        """The root mean square of a pooled effect's SDs, over its contrasts and the LLMs."""
        contrasts = np.arange(effect.free_shape[0])
        variance = sum(draw[c.sd_name] ** 2 * len(contrasts[c.among]) for c in effect.contrasts)
        term = dict(zip(self.effects, self.model.terms, strict=False)).get(effect)
        if term and term.sensitive_to:
            row = self.model.scaled_terms.index(term.sensitive_to)
            variance *= np.square(self.sensitivities(draw)[..., row, :]).mean(axis=-1)
        return np.sqrt(variance / len(contrasts))

    def of_llms(self, draw: dict[str, Any], name: str) -> Any:
        """One of the LLMs' own parameters on its unconstrained scale, with the LLMs last."""
        mean, *deviation = (draw[effect.name] for effect in self.llm_effects[name])
        return sum(deviation, start=mean[..., None] + np.zeros(len(self.model.llm_names)))

    def draw_axes(self, draw: Draw) -> tuple[int, ...]:
        """() for one draw, and (n,) for n at once."""
        first = self.effects[0]
        return draw[first.name].shape[: draw[first.name].ndim - len(first.shape)]

    def _around_mean(
        self, name: str, prior: PerModelPrior, lead: tuple[Dimension, ...]
    ) -> Iterator[Effect]:
        yield Effect(f"{name} mean", lead, prior.sd, pooled=False, mean=prior.mean)
        if len(self.model.llm_names) > 1:
            over_llms = Dimension.zero_sum(f"each {MODEL}", self.model.llm_names)
            yield Effect(f"{name} deviation", (*lead, over_llms), prior.spread, pooled=True)


def _end_to_end(shapes: Sequence[tuple[int, ...]], start: int) -> Iterator[np.ndarray]:
    for shape in shapes:
        yield np.arange(start, start := start + math.prod(shape)).reshape(shape)
