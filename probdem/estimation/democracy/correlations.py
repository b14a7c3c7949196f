"""The polychoric correlation, which is the tetrachoric if both variables have two categories."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr, ndtri, owens_t

_MAX_THRESHOLD = 8.0  # replaces infinity; the normal tail beyond it is below 1e-15


def estimate_polychoric(first: np.ndarray, second: np.ndarray) -> float:
    """Return Olsson's two-step estimate for two (rows,) arrays of ordered codes 0, 1, 2, ...

    Thresholds are the normal quantiles of each margin's cumulative shares. The estimate maximizes
    sum(n_ij * log p_ij(rho)), where n_ij is a cell's count and p_ij its probability under a
    standard bivariate normal distribution. It is NaN if either array is constant.
    """
    shape = (int(first.max()) + 1, int(second.max()) + 1)
    counts = np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) == 1:
        return float("nan")
    row_thresholds, column_thresholds = (
        _compute_thresholds(counts.sum(axis=axis)) for axis in (1, 0)
    )

    def compute_negative_log_likelihood(rho: float) -> float:
        cdf = _compute_bivariate_normal_cdf(row_thresholds[:, None], column_thresholds, rho)
        cell_probabilities = np.diff(np.diff(cdf, axis=0), axis=1)
        return float(-(counts * np.log(np.maximum(cell_probabilities, 1e-300))).sum())

    bounds = (-0.9999, 0.9999)
    return float(
        minimize_scalar(compute_negative_log_likelihood, bounds=bounds, method="bounded").x
    )


def _compute_thresholds(counts: np.ndarray) -> np.ndarray:
    """Return the (categories + 1,) thresholds for (categories,) `counts`, with 0 moved to 1e-12."""
    inner = ndtri(np.cumsum(counts)[:-1] / counts.sum())
    return np.array([-_MAX_THRESHOLD, *np.where(inner == 0, 1e-12, inner), _MAX_THRESHOLD])


def _compute_bivariate_normal_cdf(h: np.ndarray, k: np.ndarray, rho: float) -> np.ndarray:
    """Return P(X < h, Y < k) for nonzero, broadcastable `h` and `k`, by Owen's (1956) formula.

    It is (Phi(h) + Phi(k)) / 2 - T(h, (k - rho h) / (h s)) - T(k, (h - rho k) / (k s)) - d, where
    T is Owen's function, s = sqrt(1 - rho^2), and d is 1/2 if h k < 0 and 0 otherwise.
    """
    s = np.sqrt(1 - rho**2)
    owen_terms = owens_t(h, (k - rho * h) / (h * s)) + owens_t(k, (h - rho * k) / (k * s))
    return (ndtr(h) + ndtr(k)) / 2 - owen_terms - np.where(h * k < 0, 0.5, 0)
