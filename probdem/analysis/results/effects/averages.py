"""Delta-method inference for row predictions, and for their averages over groups of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from probdem import columns
from probdem.analysis.estimators.estimates import Inference
from probdem.analysis.results.effects.fixed_effect_projection import compute_fixed_effect_variance
from probdem.analysis.results.effects.focal_variables import ScenarioWeight
from probdem.analysis.results.effects.predictor import Prediction, Predictor
from probdem.errors import InputError
from probdem.expressions.functions import to_factor

# Both bound the dense rows x groups influence matrix.
_MAX_GROUPS = 1000
_MAX_CELLS = 50_000_000
# The fixed effects of one or two clusters have no reliable variance estimate.
_MAX_HIGH_LEVERAGE_SHARE = 0.25
_ROWS_PER_BLOCK = 5000

type WeightedPredictions = Sequence[tuple[ScenarioWeight, Prediction]]


@dataclass(frozen=True, eq=False)
class AveragingGroups:
    labels: pd.DataFrame  # one row for each group
    row_weights: sparse.csr_array  # groups x rows; each group's weights sum to 1

    @classmethod
    def from_columns(cls, data: pd.DataFrame, by: Sequence[str], weights: str | None) -> Self:
        """Group rows by the columns `by`, omitting rows with a missing key or zero weight."""
        row_weights = np.ones(len(data))
        if weights is not None:
            row_weights = columns.to_floats(columns.get_column(data, weights))
            if not (np.isfinite(row_weights) & (row_weights >= 0)).all() or not row_weights.any():
                raise InputError(
                    f"The weights in {weights} must be finite, non-negative and not all zero.",
                    code="invalid_weights",
                )
        codes, labels = np.zeros(len(data), int), pd.DataFrame(index=[0])
        rows = np.flatnonzero(row_weights > 0)
        if by:
            keys = pd.DataFrame(
                {name: columns.get_column(data, name).reset_index(drop=True) for name in by}
            )
            key_codes = np.column_stack([to_factor(keys[name]).cat.codes for name in by])
            rows = rows[(key_codes[rows] >= 0).all(axis=1)]
            _, first_indices, codes[rows] = np.unique(
                key_codes[rows], return_index=True, return_inverse=True, axis=0
            )
            labels = keys.iloc[rows[first_indices]].reset_index(drop=True)
        if not len(labels):
            raise InputError(f"No row has a value of {', '.join(by)} to group by.", code="no_rows")
        if len(labels) > (max_groups := min(_MAX_GROUPS, _MAX_CELLS // len(data) + 1)):
            raise InputError(
                f"by forms {len(labels):,} groups of {', '.join(by)}, and the limit is "
                f"{max_groups:,}. For specific values of a continuous variable, use at.",
                code="limit_exceeded",
            )
        codes, row_weights = codes[rows], row_weights[rows]
        normalized = row_weights / np.bincount(codes, row_weights)[codes]
        shape = (len(labels), len(data))
        return cls(labels, sparse.csr_array((normalized, (codes, rows)), shape=shape))


def average_predictions(
    predictor: Predictor, predictions: WeightedPredictions, row_weights: sparse.csr_array
) -> Inference:
    """Estimate A Σ_k c_k μ_k, for pairs (c_k, μ_k) and A = `row_weights` (groups x rows).

    The variance is g'Vg + u, for the params' covariance V. The gradient g includes the response of
    the fixed effects to the params, and u is their variance given the params. With r = u / (g'Vg +
    u), Satterthwaite's df / (1 - r)² is capped at the larger of df and the clusters' df.
    """
    explicit = predictor.explicit_indices
    estimate = row_weights @ np.sum([weight * term.mean for weight, term in predictions], axis=0)
    gradient = np.zeros((row_weights.shape[0], len(predictor.estimates.params)))
    influences = []
    for weight, prediction in predictions:
        slope_weights = sparse.csr_array(row_weights.multiply(weight * prediction.slope))
        gradient[:, explicit] += row_weights @ (weight * prediction.gradient.T).T
        gradient += (slope_weights @ prediction.dummy_matrix).toarray()
        if prediction.projection:
            influences.append(prediction.projection.compute_influence(slope_weights.T.toarray()))
    if not influences:
        return predictor.estimates.infer_combinations(gradient, estimate)

    influence, effect_fit = np.sum(influences, axis=0), predictor.fixed_effect_fit
    gradient[:, explicit] -= influence.T @ effect_fit.gradient
    gradient -= (effect_fit.dummy_matrix.T @ influence).T
    _, std_error, df, estimates, std_errors = predictor.estimates.infer_combinations(
        gradient, estimate
    )
    dependence = predictor.model.dependence
    effect_variance, has_high_leverage = compute_fixed_effect_variance(
        influence, effect_fit.residuals, effect_fit.weights, dependence
    )
    effect_variance += _compute_absorbed_error_variance(predictor, influences, predictions)
    total_variance = std_error**2 + effect_variance
    with np.errstate(divide="ignore", invalid="ignore"):
        effect_share = np.nan_to_num(effect_variance / total_variance)
        df = np.minimum(df / (1 - effect_share) ** 2, np.maximum(df, dependence.df))
    is_untestable = has_high_leverage & (effect_share > _MAX_HIGH_LEVERAGE_SHARE)
    std_error, df = np.where(is_untestable, np.nan, [np.sqrt(total_variance), df])
    return Inference(estimate, std_error, df, estimates, np.sqrt(std_errors**2 + effect_variance))


def _compute_absorbed_error_variance(
    predictor: Predictor, influences: list[np.ndarray], predictions: WeightedPredictions
) -> np.ndarray | float:
    """Return the variance over draws, of shape (groups,), of Σ_t influence_t' E_t.

    E_t (rows x draws) is latent term t's error in the linear predictor. influence_t (rows x groups)
    sums `influences` over the predictions that assign t a value.
    """
    effect_errors = []
    for term_index in range(len(predictor.design.terms)):
        term_influences = [
            influence
            for influence, (_, prediction) in zip(influences, predictions, strict=True)
            if prediction.is_assigned[term_index]
        ]
        if term_influences and (influence := np.sum(term_influences, axis=0)).any():
            errors = predictor.absorbed_error.compute_effect_errors(term_index, influence)
            effect_errors.append(errors)
    return np.sum(effect_errors, axis=0).var(axis=1, ddof=1) if effect_errors else 0


def compute_row_inference(predictor: Predictor, prediction: Prediction) -> Inference:
    """Return each row's mean, with the standard error sqrt(g'Vg) for its gradient g.

    With fixed effects the standard errors are NaN, since a single effect's is not estimated.
    """
    std_error, df = np.full((2, len(prediction.mean)), np.nan)
    shape = (2, len(predictor.estimates.alternatives), len(prediction.mean))
    inference = Inference(prediction.mean.copy(), std_error, df, *np.full(shape, np.nan))
    if not predictor.fixed_effects:
        finite_rows = np.flatnonzero(np.isfinite(prediction.mean))
        for start in range(0, len(finite_rows), _ROWS_PER_BLOCK):
            rows = finite_rows[start : start + _ROWS_PER_BLOCK]
            gradient = prediction.dummy_matrix[rows].toarray() * prediction.slope[rows, None]
            gradient[:, predictor.explicit_indices] = prediction.gradient[rows]
            block = predictor.estimates.infer_combinations(gradient, prediction.mean[rows])
            for field, values in zip(inference, block, strict=True):
                field[..., rows] = values
    return inference
