"""The loadings of a single factor, for many correlation matrices at once.

Matrices are (item, item, resample). With the resamples last, each step works on long rows.
"""

from collections.abc import Callable

import numpy as np

_MOST_STEPS = 300

type Step = Callable[[np.ndarray, np.ndarray], np.ndarray]


def loadings_of(correlations: np.ndarray) -> np.ndarray:
    """(item, resample), by minimum residuals, starting from the first principal component.

    No matrix is factorised, so time grows with the square of the items and not with the cube.
    """
    most_central = np.einsum("ijr,ijr->ir", correlations, correlations).argmax(axis=0)
    start = np.take_along_axis(correlations, most_central[None, None], axis=0)[0]
    component = _converged(_power_step, correlations, start, tolerance=1e-3)
    return _converged(_minres_sweep, correlations, component, tolerance=1e-6)


def _power_step(correlations: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Rλ / √(λ'Rλ), whose limit is the leading eigenvector times the root of its eigenvalue."""
    product = np.einsum("ijr,jr->ir", correlations, loadings)
    size = np.sqrt(np.abs(_dot(loadings, product)))
    return product / np.where(size > 0, size, 1)


def _minres_sweep(correlations: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Least squares off the diagonal, an item at a time, within ±1 (Harman and Jones 1966)."""
    loadings = loadings.copy()
    for own, row in zip(loadings, correlations, strict=True):
        own[:] = 0
        squares = _dot(loadings, loadings)
        np.divide(_dot(row, loadings), squares, out=own, where=squares > 0)
        own.clip(-1, 1, out=own)
    return loadings


def _converged(
    step: Step, correlations: np.ndarray, loadings: np.ndarray, *, tolerance: float
) -> np.ndarray:
    """Repeat a step until no loading moves. Resamples that have converged are set aside."""
    result, active = np.empty_like(loadings), np.arange(loadings.shape[1])
    for _ in range(_MOST_STEPS):
        earlier, loadings = loadings, step(correlations, loadings)
        moving = np.abs(loadings - earlier).max(axis=0) > tolerance
        if not moving.any():
            break
        if moving.mean() < 0.5:  # Only then is copying the rest worth its time.
            result[:, active] = loadings
            active, loadings, correlations = (
                values.compress(moving, axis=-1) for values in (active, loadings, correlations)
            )
    result[:, active] = loadings
    return result


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ir,ir->r", a, b)
