"""The safeguard against misfit: posterior draws are corrected towards the method of moments.

No model fits real cells exactly. The bias that results does not shrink as a study grows, though the
posterior's spread does. Moment estimates are noisier, but have no such bias.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammainc

from stability.decompose.shares import by_term
from stability.density.grid import Grid
from stability.posterior.cell_draws import DrawnCells, read_posterior
from stability.sampling.draws import Posterior
from stability.spec.bound_model import BoundModel

_DRAWS = 200
# How far the model is trusted beforehand. With more, the noise share of noisy answers is missed.
_TRUST = 0.25


def corrected(
    modelled: np.ndarray, discrepancy: np.ndarray, draws: np.ndarray | None = None
) -> np.ndarray:
    """Draws that allow for a bias in the model. Each array has its draws first.

    The mean discrepancy d is the apparent bias. With the weight w on the moments, the draws move by
    w·d, and a fraction w of their variance is replaced by that of the moment estimates.

    Parameters
    ----------
    modelled, discrepancy
        From `DrawnCells.measured`.
    draws
        Further draws like `modelled`, to correct in its place.
    """
    draws = modelled if draws is None else draws
    centre, bias, by_moments = draws.mean(axis=0), discrepancy.mean(axis=0), modelled + discrepancy
    # If the model is right, d has the moments' variance less the posterior's, as in a Hausman test.
    # That difference is itself noisy, so it has a floor.
    chance = np.maximum(by_moments.var(axis=0) - modelled.var(axis=0), discrepancy.var(axis=0) / 8)
    weight = np.where(chance > 1e-20, _weight(bias**2 / chance.clip(min=1e-20)), 0)
    # In another order, the two kinds of draw are independent.
    order = np.resize(np.random.default_rng(0).permutation(len(modelled)), len(draws))
    of_moments = (by_moments - by_moments.mean(axis=0))[order]
    spread = np.sqrt(1 - weight) * (draws - centre) + np.sqrt(weight) * of_moments
    return centre + weight * bias + spread


def _weight(z_squared: np.ndarray) -> np.ndarray:
    """The posterior mean of w, where z ~ Normal(0, 1 / √(1 - w)) and w ~ Beta(1, _TRUST)."""
    shape, x = _TRUST + 0.5, (z_squared / 2).clip(min=1e-6)
    return 1 - shape / x * gammainc(shape + 1, x) / gammainc(shape, x)


@dataclass(frozen=True, eq=False)
class WholeStudyView:
    """The variance components of the whole study, and their discrepancies."""

    model: BoundModel
    draws: int = _DRAWS

    def read(self, drawn: DrawnCells) -> list[np.ndarray]:
        return drawn.measured(drawn.components, self.model.scores)


def safeguarded(
    scales: Sequence[Posterior], seed: int, grid: Grid | None = None
) -> Iterator[Posterior]:
    """Scales that share their draws, each with its `variance` and `share` corrected."""
    views = [WholeStudyView(own.model) for own in scales]
    read = read_posterior(scales[0], views, grid or Grid(scales[0].model, seed), seed)
    for posterior, (modelled, discrepancy) in zip(scales, read.values(), strict=True):
        idata, group = posterior.idata.copy(), posterior.idata["posterior"].to_dataset()
        idata["posterior"] = group.assign(uncorrected_variance=group["variance"])
        variances = corrected(modelled, discrepancy, posterior.variances).clip(min=0)
        yield with_variances(replace(posterior, idata=idata), variances)


def with_variances(posterior: Posterior, variances: np.ndarray) -> Posterior:
    """The posterior with other variance components (draw, component), and their shares."""
    idata, group = posterior.idata.copy(), posterior.idata["posterior"].to_dataset()
    variances = variances.reshape(group["variance"].shape)
    idata["posterior"] = group.assign(
        share=group["share"].copy(data=by_term(posterior.model).shares(variances)),
        variance=group["variance"].copy(data=variances),
    )
    return replace(posterior, idata=idata)
