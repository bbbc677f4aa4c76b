"""The likelihood of numbers. A cell's distribution is described by its mean and its variance.

Real numbers are skewed, bounded and heaped. So the normal form only weighs the cells against each
other: a cell's noise is read from its own answers, and replicates are resampled from them.
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stability.density.families.family import Columns, Draw, Family, Observed
from stability.density.families.strips import EMPTY, strips_of
from stability.density.grid import Places
from stability.density.kernels.drawing import add_means, draw_normal, resample
from stability.density.kernels.lanes import LANES
from stability.density.kernels.normal import FIELDS, FREEDOM, SQUARES, VARIANCE_FLOOR, CellMeans
from stability.spec.effects import Dimension
from stability.spec.spec import PerModelPrior
from stability.spec.terms import Term

if TYPE_CHECKING:
    from stability.density.prediction import Prediction

# How many answers the model's noise counts for, beside those of one cell or of one level.
_PRIOR_ANSWERS = 4
_TO_SEE_TAILS = 20  # answers
_LEAST_RELATIVE_NOISE = 1e-3
_MOST_RESAMPLED = 50  # with more answers, a cell's mean and variance have normal errors


class Normal(Family):
    option_dimensions = ()
    cell_parameter = ("cell", 2)

    @property
    def llm_priors(self) -> dict[str, tuple[PerModelPrior, tuple[Dimension, ...]]]:
        priors, conditions = self.model.spec.priors, self.model.noise_conditions
        found = {"cell": (priors.cell, ())} if self.model.cell_effect else {}
        found["noise"] = (priors.noise, ())
        if not conditions.factors:
            return dict(found)
        names = [f"condition {number + 1}" for number in range(math.prod(conditions.shape))]
        shifts = PerModelPrior(0, priors.noise.spread, priors.noise.spread)
        return found | {"noise shift": (shifts, (Dimension.zero_sum("noise condition", names),))}

    @cached_property
    def answers(self) -> np.ndarray:
        return np.array([self.model.cells.means, self.model.cells.variances])

    @cached_property
    def log_constants(self) -> np.ndarray:
        return np.full(len(self.model.cells), -math.log(2 * math.pi) / 2)

    def pack(self, cells: np.ndarray, terms: list[Term]) -> tuple[list[Columns], Any, np.ndarray]:
        strips = strips_of(self.model, cells, terms, self._group(self.observed_places))
        filled, cell = strips.cell.ravel() != EMPTY, strips.cell.ravel().clip(min=0)
        fields = np.vstack([filled, self._standardised[:, cell]])
        fields[[FREEDOM, SQUARES]] *= filled
        by_strip = np.ascontiguousarray(fields.reshape(FIELDS, -1, LANES).swapaxes(0, 1))
        runs, group = strips.runs.astype(np.uint32), strips.group.astype(np.int64)
        data = CellMeans(runs, group, by_strip, int(self.model.cell_effect))
        return strips.columns, data, cell

    def mean(self, at: "Prediction") -> np.ndarray:
        mean, between, within = self._predicted(at)
        return np.array([mean, between + within]).reshape(2, -1)

    def fresh(self, at: "Prediction") -> np.ndarray:
        mean, between, within = self._predicted(at)
        mean += np.sqrt(between) * draw_normal(mean.shape, at.rng)
        return np.array([mean, within]).reshape(2, -1)

    def given_answers(self, at: "Prediction", observed: Observed) -> np.ndarray:
        cells, (mean, between, within), rng = self.model.cells, self._predicted(at), at.rng
        if not self.model.cell_effect:  # The answers are deterministic, so nothing is noise.
            between, within = within, np.zeros(within.shape)
        place, own = observed
        answers = self.answers[0], self.answers[1], cells.sizes, cells.exact
        add_means((mean, between, within), place, answers, own, _PRIOR_ANSWERS)
        mean += np.sqrt(between) * draw_normal(mean.shape, rng)

        if (single := (cells.sizes == 1) & ~cells.exact).any():  # These keep the model's noise.
            seen = ~single[own]
            place, own = place[seen], own[seen]
        unbiased, log_error = self._own_noise.take(own, axis=1)
        drawn = _around_one(np.broadcast_to(log_error, (at.count, len(own))), rng)
        drawn *= unbiased
        for row, noise in zip(within, drawn, strict=True):
            row[place] = noise
        return np.array([mean, within]).reshape(2, -1)

    def answers_from(
        self, distributions: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        mean, variance = distributions
        each = variance / sizes
        squares = 2 * rng.standard_gamma((sizes - 1) / 2)
        return np.array([mean + np.sqrt(each) * draw_normal(mean.shape, rng), each * squares])

    def repeats_again(
        self, distributions: np.ndarray, cells: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The bootstrap: a cell's answers are drawn from its own residuals.

        A few answers tend to miss the rare large ones, so the error of their variance is widened.
        """
        sizes = self.model.cells.sizes[cells]
        unbiased, log_error = self._own_noise.take(cells, axis=1)
        (residuals, starts), many = self._residuals, sizes > _MOST_RESAMPLED
        shift, noise = resample(residuals, starts[cells], np.where(many, 0, sizes), rng)
        rows = np.flatnonzero(many)
        errors = [np.sqrt(unbiased[rows] / sizes[rows]), unbiased[rows] * log_error[rows]]
        shift[rows], noise[rows] = rng.normal([0 * rows, unbiased[rows]], errors)
        noise = distributions[1] + (noise - unbiased) * np.sqrt(sizes / (sizes - 1))
        return np.array([distributions[0] + shift, noise * (1 - 1 / sizes)])

    def study_again(self, at: "Prediction", means: np.ndarray, observed: Observed) -> np.ndarray:
        """The wild bootstrap: each cell's residual is multiplied by a random number.

        A uniform one makes the squares vary about as much as those of new residuals would.
        """
        replicated, (place, own) = (
            self.answers_from(means, np.ones(means.shape[1]), at.rng),
            observed,
        )
        multipliers = at.rng.uniform(-math.sqrt(3), math.sqrt(3), len(own))
        replicated[0, place] = means[0, place] + multipliers * (
            self.answers[0, own] - means[0, place]
        )
        replicated[1, place] = self.answers[1, own] * _around_one(self._own_noise[1, own], at.rng)
        return replicated

    def summaries(self, draw: Draw) -> dict[str, np.ndarray]:
        """In the answers' units. An LLM's `noise_sd` is its geometric mean over the conditions."""
        unit = self.model.centre_and_unit[1]
        return {
            f"{name}_sd": unit * np.sqrt(np.exp(2 * self.of_llms(draw, name)) + VARIANCE_FLOOR)
            for name in self.llm_effects.keys() & {"cell", "noise"}
        }

    def observe_in_pymc(self, eta: Any, of_llms: dict[str, Any]) -> None:
        import pymc as pm

        group = self._group(self.observed_places)
        mean, noise_in_mean, freedom, squares = self._standardised
        between, noise = (own.ravel()[group] for own in self._variances(of_llms))
        pm.Normal("means", eta[:, 0], np.sqrt(between + noise * noise_in_mean), observed=mean)
        if freedom.any():  # A chi-square's density would be zero where repeats agree.
            pm.Potential("variances", -(freedom * np.log(noise) + squares / noise).sum() / 2)

    def _variances(self, of_llms: dict[str, Any]) -> tuple[Any, Any]:
        """ω² and τ² as (..., condition, LLM), for NumPy and PyTensor alike."""
        log_sd = of_llms["noise"][..., None, :] + of_llms.get("noise shift", 0)
        noise = np.exp(2 * log_sd) + VARIANCE_FLOOR
        if "cell" not in of_llms:
            return 0 * noise, noise
        return 0 * noise + np.exp(2 * of_llms["cell"][..., None, :]) + VARIANCE_FLOOR, noise

    def _predicted(self, at: "Prediction") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(draw, place) in the answers' units: η, and the variances between and within cells."""
        (centre, unit), group = self.model.centre_and_unit, self._group(at.places)
        of_llms = {name: self.of_llms(at.draw, name) for name in self.llm_effects}
        between, noise = (
            (unit**2 * own).reshape(at.count, -1).take(group, axis=1)
            for own in self._variances(of_llms)
        )
        mean = centre + unit * at.eta.reshape(at.count, -1)
        return mean, between, noise * self._relative_noise(at.places)

    def _group(self, places: Places) -> np.ndarray:
        condition = self.model.noise_conditions.combination(places.positions)
        return (
            np.broadcast_to(condition * len(self.model.llm_names), places.shape).ravel()
            + places.llm
        )

    def _relative_noise(self, places: Places) -> np.ndarray:
        factors = (own[places.positions[axis]] for axis, own in self._noise_factors.items())
        return np.broadcast_to(math.prod(factors), places.shape).ravel()

    @cached_property
    def _noise_factors(self) -> dict[int, np.ndarray]:
        """For each axis that τ does not follow: how noisy the answers are at each position.

        These are fixed beforehand, like the weights of a weighted regression. They allow for prices
        of a bicycle and of a house, or for ratings near the end of a scale.
        """
        model, freedom, group = self.model, self._freedom, self._group(self.observed_places)
        squares, factors = freedom * self._own_noise[0], {}
        typical = np.bincount(group, squares) / np.bincount(group, freedom).clip(min=1)
        counted = freedom * (typical[group] > 0)
        ratio = squares / np.where(counted, typical[group], np.inf)
        for axis in model.axes_without_noise_terms:
            position, size = model.design.positions[axis], model.design.shape[axis]
            total, count = (
                np.bincount(position, w, size) + _PRIOR_ANSWERS for w in (ratio, counted)
            )
            factors[axis] = (total / count).clip(min=_LEAST_RELATIVE_NOISE)
            ratio /= factors[axis][position]
        return factors

    @cached_property
    def _freedom(self) -> np.ndarray:
        """Of each cell's variance. Given probabilities tell as much about τ as two answers do."""
        return np.abs(self.model.cells.sizes - 1.0)

    @cached_property
    def _standardised(self) -> np.ndarray:
        """Each cell's MEAN, NOISE_IN_MEAN, FREEDOM and SQUARES, as the kernel reads them."""
        cells, (centre, unit) = self.model.cells, self.model.centre_and_unit
        relative = self._relative_noise(self.observed_places)
        noise_in_mean = relative * (cells.sizes > 0) / cells.sizes.clip(min=1)
        squares = self._freedom * self._own_noise[0] / (unit**2 * relative)
        return np.array([(cells.means - centre) / unit, noise_in_mean, self._freedom, squares])

    @cached_property
    def _own_noise(self) -> np.ndarray:
        """Each cell's unbiased variance, and the standard error of its log.

        A few answers cannot show heavy tails, so their kurtosis is drawn towards the normal's.
        """
        cells = self.model.cells
        n, sampled = cells.sizes.clip(min=2), cells.sizes > 1
        fourth = cells.central_moments(4)
        kurtosis = fourth / np.where(cells.variances > 0, cells.variances, np.inf) ** 2
        kurtosis += (3 - kurtosis).clip(min=0) * _TO_SEE_TAILS / (_TO_SEE_TAILS + n)
        relative_variance = sampled * (kurtosis - (n - 3) / (n - 1)).clip(min=0) / n
        unbiased = cells.variances * np.where(sampled, n / (n - 1), 1)
        return np.array([unbiased, np.sqrt(np.log1p(relative_variance))])

    @cached_property
    def _residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """Each answer's, stretched to the unbiased variance; and where each cell's start."""
        cells, (cell, value, _, repeats) = self.model.cells, self.model.cells.values
        kept, n = cells.sizes <= _MOST_RESAMPLED, cells.sizes.clip(min=2)
        counts = cells.sizes * kept
        stretched = (value - cells.means[cell]) * np.sqrt(n / (n - 1))[cell]
        return stretched.repeat(repeats * kept[cell]), np.cumsum(counts) - counts


def _around_one(log_sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Log-normal factors whose mean is one."""
    logs = draw_normal(log_sd.shape, rng)
    logs -= log_sd / 2
    logs *= log_sd
    return np.exp(logs, out=logs)
