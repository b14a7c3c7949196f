"""The fixed effects' contribution to a prediction, and the variance from estimating them.

Fixed effects are not among a fit's params. Given the params, they are the weighted regression of
the working residuals on the group dummies. They therefore vary with the params, and also have a
sampling error that is uncorrelated with that of the params.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from probdem.analysis.covariance import Dependence
from probdem.analysis.covariance.leverage import compute_effective_df
from probdem.analysis.formula import Effect
from probdem.analysis.solvers.fixed_effects import Absorber, FixedEffects

_IDENTIFICATION_TOLERANCE = 1e-4  # for standard normal effects; well above the absorber's error


class FixedEffectProjection:
    """The map P = D* (D'WD)⁻ D'W from the estimation sample to target rows.

    D is the sample's dummy matrix (sample rows x levels), W its diagonal weights, and D* the dummy
    matrix of the target rows. Without `target_effects`, D* = D.
    """

    def __init__(
        self,
        sample_effects: Sequence[Effect],
        weights: np.ndarray,
        target_effects: Sequence[Effect] | None = None,
    ) -> None:
        self.weights = weights[:, None]
        if target_effects is None:
            self.absorber = Absorber(FixedEffects(sample_effects), weights)
            self.sample_dummies = self.target_dummies = self.absorber.fixed_effects.dummies
            return
        # Appended with zero weight, target rows share the sample's coding and leave D'WD unchanged.
        effects = list(map(_concatenate_effects, sample_effects, target_effects, strict=True))
        padded_weights = np.append(weights, np.zeros(len(target_effects[0].codes)))
        self.absorber = Absorber(FixedEffects(effects), padded_weights)
        dummies = self.absorber.fixed_effects.dummies
        self.sample_dummies, self.target_dummies = dummies[: len(weights)], dummies[len(weights) :]

    def project_vector(self, values: np.ndarray) -> np.ndarray:
        """Return P values, of shape (target rows,), for `values` of shape (sample rows,)."""
        coefficients = self.absorber.solve_coefficients(self.sum_by_level(values[:, None]))
        return np.asarray(self.target_dummies @ coefficients)[:, 0]

    def sum_by_level(self, values: np.ndarray) -> np.ndarray:
        """Return D'W values (levels x columns), for `values` of shape sample rows x columns."""
        return np.asarray(self.sample_dummies.T @ (self.weights * values))

    def compute_influence(self, target_weights: np.ndarray) -> np.ndarray:
        """Return P'A (sample rows x sums), for A = `target_weights` (target rows x sums).

        Entry (i, k) is the weight of sample row i in the k-th sum of the target rows' effects.
        """
        coefficients = self.absorber.solve_coefficients(self.target_dummies.T @ target_weights)
        return np.asarray(self.weights * (self.sample_dummies @ coefficients))

    def compute_level_weights(self, influence: np.ndarray) -> np.ndarray:
        """Return C = (D'WD)⁻ D' influence (levels x sums), for `influence` (sample rows x sums).

        For `influence` in the column space of WD, influence' v = C' sum_by_level(v).
        """
        return self.absorber.solve_coefficients(self.sample_dummies.T @ influence)

    def find_unidentified_rows(self) -> np.ndarray:
        """Return a mask of the target rows whose sum of effects the sample does not identify.

        Row j is identified if (P D g)_j = (D* g)_j for every g; one random g detects any failure.
        """
        effects = np.random.default_rng(0).normal(size=self.sample_dummies.shape[1])
        recovered = self.project_vector(self.sample_dummies @ effects)
        error = np.abs(recovered - self.target_dummies @ effects)
        return np.asarray(error > _IDENTIFICATION_TOLERANCE)


def _concatenate_effects(first: Effect, second: Effect) -> Effect:
    slope = None
    if first.slope is not None and second.slope is not None:
        slope = np.append(first.slope, second.slope)
    return replace(first, codes=np.append(first.codes, second.codes), slope=slope)


def compute_fixed_effect_variance(
    influence: np.ndarray, residuals: np.ndarray, weights: np.ndarray, dependence: Dependence
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sampling variance of weighted sums of fixed effects, given the params.

    With s_i = influence_i residual_i, the variance is c max(Σ_i s_i², Σ_g (Σ_{i in g} s_i)²), for
    clusters g and the small-sample factor c. The first term is a floor, because residuals sum to
    zero in a cluster that has its own fixed effect.

    Args:
        influence: Rows x sums, from `FixedEffectProjection.compute_influence`.
        residuals: Working residuals, of shape (rows,).
        weights: Working weights, of shape (rows,).
        dependence: The model's clusters.

    Returns:
        The variances, and whether one or two clusters dominate each sum; both of shape (sums,).
    """
    scores = influence * residuals[:, None]
    variance = (scores**2).sum(axis=0)
    has_high_leverage = np.zeros(len(variance), bool)
    if dependence.uses_groups:
        clustered_variances = [
            grouping.weight * ((grouping.membership @ scores) ** 2).sum(axis=0)
            for grouping in dependence.groupings
        ]
        variance = np.maximum(variance, np.sum(clustered_variances, axis=0))
        iid_variances = influence**2 / weights[:, None]
        row_shares = iid_variances / (iid_variances.sum(axis=0) + 1e-300)
        for grouping in dependence.groupings:
            if grouping.weight > 0:
                cluster_shares = grouping.membership @ row_shares
                df = compute_effective_df(cluster_shares, grouping.weight, 1, is_jackknife=False)
                has_high_leverage |= df == 0
    return dependence.small_sample_factor * variance, has_high_leverage
