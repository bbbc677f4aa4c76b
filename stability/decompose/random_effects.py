"""Random-effects ANOVA: variance components of the populations from which levels were drawn.

Components form a lattice, as in `anova`. Source: Brennan 2001, Generalizability Theory, chapters
3 and 4.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import numpy as np
from scipy.special import chdtri

from stability.decompose import anova
from stability.decompose.anova import enlarged, freedom, nests_of, pooled
from stability.study.design.factors import Design, Factor

SAMPLED_ROLES = ("idea", "perturbation", "profile")


def sampled_factors(design: Design, roles: Collection[str]) -> list[Factor]:
    """The factors with only these roles and all that is nested in them, innermost first.

    One that groups levels of its own role, as an instrument groups ideas, stays fixed.
    """
    sampled: list[Factor] = []
    for nest in design.axes:
        inner_roles = [*(factor.role for factor in nest[1:]), None]
        for factor, inner_role in zip(nest, inner_roles, strict=True):
            if set(factor.roles) <= set(roles) and factor.role != inner_role:
                sampled += nest[factor.depth - 1 :][::-1]
                break
    return sampled


def noise_error(noise: np.ndarray, sampled: Mapping[int, np.ndarray]) -> float:
    """The relative standard error of the mean noise. `sampled` has the levels' bounds, by axis."""
    variance = 0.0
    for axis, bounds in sampled.items():
        by_position = np.moveaxis(noise, axis, 0).reshape(noise.shape[axis], -1).mean(axis=1)
        means = np.add.reduceat(by_position, bounds[:-1]) / np.diff(bounds)
        variance += means.var(ddof=1) / len(means)
    return float(np.sqrt(variance) / noise.mean()) if noise.mean() > 0 else 0.0


def generalised(
    variances: np.ndarray,
    design: Design,
    sampled: Sequence[Factor],
    rng: np.random.Generator,
    *,
    noise_error: float = 0.0,
    own_options: Factor | None = None,
) -> np.ndarray:
    """One draw of the populations' components for each draw (row) of the study's own.

    A mean square that involves sampled levels has the expectation SS / χ²(df), as in a random
    effects ANOVA with Jeffreys' priors. Expected mean squares then give the components. A
    component of fixed factors alone is drawn from a noncentral χ² around its estimate.
    Negative components are set to zero. `own_options` is the idea, if its labels are arbitrary.
    """
    nests = nests_of(design)
    df = freedom(nests)
    depths, own = np.indices(df.shape), variances.reshape(-1, *df.shape)
    if own_options:
        own = pooled(own, own_options.axis, nests, own_options.depth)
    random = np.any([depths[factor.axis] == factor.depth for factor in sampled], axis=0)
    lattices = own * np.where(random, df / rng.chisquare(df, own.shape), 1)
    for factor in sampled:
        lattices = enlarged(lattices, factor.axis, nests, fraction=0, depth=factor.depth)
    leaked = np.where(random, 0, own - lattices).clip(min=0)
    along = np.sqrt(own) + np.sqrt(leaked / df) * rng.standard_normal(own.shape)
    across = leaked / df * rng.gamma((df - 1) / 2, 2, own.shape)
    draws = (lattices + along**2 + across - own - leaked).clip(min=0).reshape(variances.shape)
    draws[:, 0] *= rng.lognormal(0, noise_error, len(draws))
    return draws


DRAWS = 2000
_LEAST_FREEDOM_LEFT = 3  # the log of a smaller sum of squares varies too much for the jackknife


def components(
    tables: np.ndarray, seed: int, *, robust: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The ANOVA estimate of each σ², and posterior draws (draw, *lattice).

    `tables` (imputation, *facets) are completions of one table, whose mean squares are averaged.
    A mean square's expectation is drawn as SS / χ²(df). Negative components are set to zero.
    Heavy tails spoil intervals for variances, so `robust` takes the df from the jackknife.
    """
    nests = anova.crossed(tables.shape[1:])
    added_up = anova.components(tables - tables.mean(), np.zeros(tables.shape[1:]), nests)
    observed, freedom = added_up / len(tables), anova.freedom(nests)
    if robust:
        freedom = np.minimum(freedom, jackknife_freedom(tables))
    inflation = inverse_chi_squares(tuple(freedom.flat), seed).reshape(DRAWS, *freedom.shape)
    lattices = np.concatenate([[observed], observed * inflation])
    for axis in range(len(nests)):
        lattices = anova.enlarged(lattices, axis, nests, fraction=0)
    return lattices[0].clip(min=0), lattices[1:].clip(min=0)


def error_variance(lattice: np.ndarray, levels: Sequence[float | np.ndarray]) -> np.ndarray:
    """Σ_S σ²_S / n_S: the variance of a mean over so many levels of each of the last facets."""
    for count in reversed(levels):
        lattice = lattice[..., 0] + lattice[..., 1] / _leading(count, lattice.ndim - 1)
    return lattice


def jackknife_freedom(effects: np.ndarray, axis: int = 1) -> np.ndarray:
    """For each mean square, the df of a χ² with the variance that the jackknife estimates.

    Levels of one facet are left out in turn, and Var(log χ²) ≈ 2 / df. A few outlying personas,
    or one sensitive model, thus count as the few that they are. `effects` is (imputation, *facets).
    """
    if axis < effects.ndim:
        without = effects.mean(axis, keepdims=True)
        return np.array([jackknife_freedom(own, axis + 1) for own in (without, effects - without)])
    squares, found = (effects**2).mean(axis=0), np.inf
    nominal = math.prod(max(n - 1, 1) for n in squares.shape)
    for facet, n in enumerate(squares.shape):
        of_one_level = nominal / max(n - 1, 1)
        if (n - 2) * of_one_level >= _LEAST_FREEDOM_LEFT:
            by_level = np.moveaxis(squares, facet, 0).reshape(n, -1).sum(axis=1)
            left = (by_level.sum() - by_level * n / (n - 1)).clip(min=1e-12)
            variance = max((n - 1) * np.log(left).var(), 1e-12)
            found = min(found, max(2 / variance, of_one_level))
    return np.array(found)


@lru_cache(maxsize=32)
def inverse_chi_squares(freedom: tuple[float, ...], seed: int) -> np.ndarray:
    """Draws of df / χ²(df), as a Latin hypercube: even the tails are evenly covered."""
    df = np.array(freedom)
    quantiles = chdtri(df, (np.arange(DRAWS)[:, None] + 0.5) / DRAWS)
    return np.random.default_rng(seed).permuted(df / quantiles, axis=0)


def _leading(count: float | np.ndarray, dimensions: int) -> np.ndarray:
    """An array of counts stands for many designs, along the lattice's first dimension."""
    return np.reshape(count, np.shape(count) + (1,) * (dimensions - np.ndim(count)))
