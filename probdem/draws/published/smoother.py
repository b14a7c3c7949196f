"""The Gaussian posterior of the true scores, given estimates with classical AR(1) error."""

import numpy as np

from probdem.draws.published.panel_index import PanelIndex

# The prior is a sum of independent AR(1) components with these coefficients.
_COMPONENT_PERSISTENCES = np.array([1, 0.99, 0.95, 0.85, 0.6, 0])
# A floor on each component's variance, relative to the smallest moment, for a full-rank prior.
_MIN_RELATIVE_VARIANCE = 1e-4
_CHOLESKY_JITTER = 1e-10  # relative to the prior variance


def smooth_estimates(
    index: PanelIndex, estimate: np.ndarray, sd: np.ndarray, persistence: float, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the posterior mean (rows,), sd (rows,) and errors (rows, draws) of the true scores.

    `estimate` and `sd` are (rows,), and `noise` (rows, draws) is iid N(0, 1). Within a unit, the
    prior is N(μ, K), and the errors have covariance R[s, t] = sd[s] sd[t] persistence ** |s - t|.
    With the gain G = K (K + R)⁻¹, the posterior has mean μ + G (estimate - μ) and covariance G R.
    Its errors are chol(G R) noise.
    """
    prior_mean = np.average(estimate, weights=_compute_row_weights(estimate, sd))
    error_correlation = persistence**index.lags
    prior = _fit_prior_covariance(index, estimate - prior_mean, sd, error_correlation)
    mean, posterior_sd, errors = np.empty(len(sd)), np.empty(len(sd)), np.empty(noise.shape)
    for rows in index.unit_slices:
        block = np.ix_(index.year_indices[rows], index.year_indices[rows])
        error_covariance = error_correlation[block] * np.outer(sd[rows], sd[rows])
        gain = np.linalg.solve(prior[block] + error_covariance, prior[block]).T
        mean[rows] = prior_mean + gain @ (estimate[rows] - prior_mean)
        covariance = gain @ error_covariance
        posterior_sd[rows] = np.sqrt(covariance.diagonal().clip(0))
        covariance += _CHOLESKY_JITTER * prior[0, 0] * np.eye(len(gain))
        errors[rows] = np.linalg.cholesky(covariance) @ noise[rows]
    return mean, posterior_sd, errors


def _compute_row_weights(estimate: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + sd² / var(estimate)) (rows,), which downweights imprecise rows."""
    return np.asarray(1 / (1 + sd**2 / estimate.var()))


def _fit_prior_covariance(
    index: PanelIndex, centered: np.ndarray, sd: np.ndarray, error_correlation: np.ndarray
) -> np.ndarray:
    """Fit K[s, t] = Σ_k v[k] ρ[k] ** |s - t| (years, years) to the estimates' semivariogram.

    `centered` and `sd` are (rows,), and `error_correlation` is (years, years). At lag h, the
    weighted semivariance of the estimates minus that of their errors estimates
    Σ_k v[k] (1 - ρ[k] ** h). The variances v solve these equations by nonnegative least squares,
    each weighted by sqrt(pair count) / observed semivariance.
    """
    from scipy.optimize import nnls  # slow to import, and most fits need no prior

    row_weights = _compute_row_weights(centered, sd)
    weights = index.pivot_values(row_weights)
    weighted_values = index.pivot_values(row_weights * centered)
    weighted_sds = index.pivot_values(row_weights * sd)

    def sum_by_lag(year_pairs: np.ndarray) -> np.ndarray:
        return np.bincount(index.lags.ravel(), year_pairs.ravel())

    # Over ordered pairs of a unit's years, Σ w[s] w[t] (x[s]² - x[s] x[t]) is
    # Σ w[s] w[t] (x[s] - x[t])² / 2.
    pair_counts = sum_by_lag(weights.T @ weights)
    observed_sums = sum_by_lag(
        index.pivot_values(row_weights * centered**2).T @ weights
        - weighted_values.T @ weighted_values
    )
    error_sums = sum_by_lag(
        index.pivot_values(row_weights * sd**2).T @ weights
        - weighted_sds.T @ weighted_sds * error_correlation
    )
    lags = np.flatnonzero((pair_counts > 0) & (observed_sums > 0))
    lags = lags[lags > 0]

    # The appended equation, for an infinite lag, matches the total variance.
    counts = np.append(pair_counts[lags], pair_counts.sum())
    observed_semivariance = np.append(
        observed_sums[lags] / pair_counts[lags], np.average(centered**2, weights=row_weights)
    )
    error_semivariance = np.append(
        error_sums[lags] / pair_counts[lags], np.average(sd**2, weights=row_weights)
    )
    design = np.vstack(
        [1 - _COMPONENT_PERSISTENCES ** lags[:, None], np.ones(len(_COMPONENT_PERSISTENCES))]
    )
    equation_weights = np.sqrt(counts) / observed_semivariance
    variances = nnls(
        design * equation_weights[:, None],
        (observed_semivariance - error_semivariance) * equation_weights,
    )[0]
    variances += _MIN_RELATIVE_VARIANCE * observed_semivariance.min()
    return np.asarray(_COMPONENT_PERSISTENCES ** index.lags[:, :, None] @ variances)
