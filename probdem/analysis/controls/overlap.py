"""Estimates how far each control overlaps a score's inputs.

A control z may depend on the true terms x, on the true score in other years p, and directly on the
inputs I, for example because its coders also coded those:

    z = x Λ₁ + p Γ + I Δ + noise

The posterior error u is orthogonal to everything that the posterior conditions on. The regression
of z on the posterior means of x and p and on I therefore estimates Λ₁, Γ and Δ, and

    cov(z, u) = Λ₁' cov(x, u) + Γ' cov(p, u)

There are many inputs, and they nearly span the means, so Γ and Δ have a lasso penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probdem.analysis.controls import features
from probdem.analysis.controls.features import FeatureBlock
from probdem.analysis.controls.partialling import PartialledPosterior, select_sample_draws
from probdem.analysis.solvers.fixed_effects import Absorber
from probdem.analysis.solvers.lasso import solve_sqrt_lasso

# A penalty is the correlation with the residual that a feature needs in order to enter. It grows
# with the number of features per row, so that a small sample is not overfitted.
_BASE_PENALTY = 0.005
_MAX_PENALTY = 0.3
_ADAPTIVE_EXPONENT = 8
_LAG_PENALTY_RATIO = 0.2  # the weighted lags are few, and nearly collinear with the means
_FULL_PERSISTENCE = 0.3  # with less persistent errors, other years' features are penalized more
_MIN_PERSISTENCE_RATIO = 1e-3  # keeps that penalty finite
_MIN_RELATIVE_NORM = 1e-5  # a feature with a smaller residual norm is collinear
_HALF_PLAUSIBLE_SHARE = 2  # see `_compute_plausibility`
_MIN_RESIDUAL_SHARE = 0.01  # avoids 0 / 0 for a control that the inputs determine


@dataclass(frozen=True, eq=False)
class InputOverlap:
    """The overlap of q control columns.

    Attributes:
        independent_part: A column per control, (n_rows, q), whose coefficients L on the terms give
            cov(z, u) = L'V. It equals z for a control without overlap.
        residuals: The part of z that neither the means nor the features predict, (n_rows, q).
        error_shares: The share of the terms' error that each control would explain, (q,).
        plausibility: Near 1, and near 0 for a control that follows the means, (q,).
        closest_inputs: For each column, the input that predicts it best given the means, and
            their squared partial correlation. None without a table of inputs.
    """

    independent_part: np.ndarray
    residuals: np.ndarray
    error_shares: np.ndarray
    plausibility: np.ndarray
    closest_inputs: list[tuple[str, float]] | None


def estimate_input_overlap(
    posterior: PartialledPosterior, absorber: Absorber, weights: np.ndarray
) -> InputOverlap:
    """Regress the controls z on the features F by lasso, with the means m partialled out.

    With coefficients b, and the loadings H of the features' errors on the terms' errors, the
    independent part is (z - Fb + mHb) (1 - ρ⁴), where ρ is the squared partial correlation of z
    with its closest input. The error share is c'V⁻¹c / (r'r + 0.01 e'e), for c = cov(u, z) and the
    residuals e of z on m, and r on m and F.

    `absorber` and `weights` are the design's, without the rows' participation.
    """
    residualizer, controls = posterior.residualizer, posterior.controls
    residuals, independent_part, closest_inputs = residualizer(controls), controls, None
    norms = np.sqrt(residualizer.weights @ residuals**2)
    has_features = posterior.terms[0].error == "row" and controls.size
    if blocks := features.build_feature_blocks(posterior.terms) if has_features else []:
        coefficients, correlations = _fit_lasso(posterior, blocks, residuals / norms)
        coefficients *= norms
        fitted = features.multiply_features(blocks, coefficients)
        residuals = residuals - residualizer(fitted)
        lag_loadings = _compute_lag_loadings(posterior, blocks, absorber, weights) @ coefficients
        lag_part = posterior.means[:, : len(posterior.indices)] @ lag_loadings
        independent_part = controls - fitted + lag_part
        if closest_inputs := _find_closest_inputs(blocks, correlations):
            # A small residual on an input is a difference in coding, not evidence.
            independent_part *= [1 - share**4 for _, share in closest_inputs]
    variances = residualizer.weights @ residuals**2 + _MIN_RESIDUAL_SHARE * norms**2
    shares = _compute_explained_error(posterior, independent_part, weights) / variances
    return InputOverlap(
        independent_part, residuals, shares, _compute_plausibility(shares), closest_inputs
    )


def _fit_lasso(
    posterior: PartialledPosterior, blocks: Sequence[FeatureBlock], targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the p features' coefficients for q `targets`, and their correlations, (p, q) each.

    `targets` are residuals of unit norm. The features are residualized likewise, and scaled to
    unit norm before the means are partialled out, so that one which only repeats the means stays
    out of the fit. The penalty is min(0.005 + p / n_rows, 0.3), times each feature's multiplier.
    """
    residualizer = posterior.residualizer
    weights = residualizer.weights
    gram = features.compute_feature_gram(blocks, residualizer)
    products = features.compute_feature_products(blocks, targets, weights)
    raw_squares = np.concatenate(
        [
            np.einsum("i,ij,ij->j", np.bincount(b.rows, weights, len(b.values)), b.values, b.values)
            for b in blocks
        ]
    )
    is_usable = gram.diagonal() > _MIN_RELATIVE_NORM**2 * raw_squares
    residual_norms = np.sqrt(np.where(is_usable, gram.diagonal(), np.inf))
    mean_basis = residualizer.basis[:, -len(posterior.terms) :]
    on_means = features.compute_feature_products(blocks, mean_basis, weights)
    scales = 1 / np.sqrt(residual_norms**2 + (on_means**2).sum(axis=1))
    penalty = min(_BASE_PENALTY + len(gram) / posterior.participation.sum(), _MAX_PENALTY)
    multipliers = np.concatenate([_compute_penalty_multipliers(block) for block in blocks])
    correlations = products / residual_norms[:, None]
    # As in an adaptive lasso, a feature that clearly predicts a target is shrunk less.
    penalties = penalty * multipliers[:, None] * (1 - correlations**2) ** _ADAPTIVE_EXPONENT
    coefficients = solve_sqrt_lasso(
        gram * np.outer(scales, scales), products * scales[:, None], penalties
    )
    return coefficients * scales[:, None], correlations


def _compute_penalty_multipliers(block: FeatureBlock) -> np.ndarray:
    """Return 1 for an input, k for an adjacent year's input, and 0.2 k for a weighted lag or lead.

    k = min(persistence / 0.3, 1)⁻³. If a posterior treats years as independent, other years are
    new evidence and not overlap.
    """
    table = features.get_feature_table(block.measure)
    persistence_ratio = table.error_persistence / _FULL_PERSISTENCE
    other_years = np.clip(persistence_ratio, _MIN_PERSISTENCE_RATIO, 1) ** -3
    input_count = len(table.input_names)
    counts = [input_count, 2 * input_count, len(table.year_operators)]
    return np.repeat([1, other_years, _LAG_PENALTY_RATIO * other_years], counts)


def _compute_lag_loadings(
    posterior: PartialledPosterior,
    blocks: Sequence[FeatureBlock],
    absorber: Absorber,
    weights: np.ndarray,
) -> np.ndarray:
    """Return the coefficients, (k, p), of each feature's posterior error on the k terms' errors.

    An input has no error. A weighted lag is A u for each unit's series of errors u, so its
    covariance with a term's residualized error ũ is Σₜₛ A[t, s] Σ ũₜ uₛ, summed over the units.
    """
    terms = posterior.terms[: len(posterior.indices)]
    draws = select_sample_draws(terms[0])
    errors = [absorber(term.get_errors(slice(None), draws)) for term in terms]
    variance = [[weights @ np.einsum("ij,ij->i", a, b) for b in errors] for a in errors]
    covariances = []
    for block in blocks:
        measure, scatter = block.measure, block.scatter_rows(weights)
        operators = features.get_feature_table(measure).year_operators
        cells = measure.grid.row_indices
        series = _arrange_by_year(measure.values[:, draws] - measure.mean[:, None], cells)
        by_years = [_arrange_by_year(scatter @ error, cells) @ series.T for error in errors]
        covariances.append(np.zeros((len(terms), block.values.shape[1] - len(operators))))
        covariances.append(np.tensordot(by_years, operators, ([1, 2], [1, 2])))
    return np.asarray(np.linalg.pinv(variance, hermitian=True) @ np.hstack(covariances))


def _arrange_by_year(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Reshape (rows, draws) to (years, units · draws), with 0 for the `cells` that are -1."""
    padded = np.vstack([values, np.zeros(values.shape[1])])
    return np.asarray(padded[cells.T].reshape(cells.shape[1], -1))


def _compute_explained_error(
    posterior: PartialledPosterior, independent_part: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return c'V⁻¹c, (q,), where c = cov(u, z) for each control and V = var(u) for the k terms.

    c = cov(u, x) L, for the coefficients L, (l, q), of `independent_part` on all l terms' means.
    """
    means, terms = posterior.means, slice(len(posterior.indices))
    weighted_means = means.T * posterior.residualizer.weights
    loadings = np.linalg.solve(weighted_means @ means, weighted_means @ independent_part)
    error = np.tensordot(weights, posterior.row_covariances, 1)
    covariances = error[terms] @ loadings
    inverse = np.linalg.pinv(error[terms, terms], hermitian=True)
    return np.asarray(np.einsum("iq,ij,jq->q", covariances, inverse, covariances))


def _compute_plausibility(error_shares: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + (share / 2)⁴).

    No control can explain more than all of the error. One that appears to do so by a wide margin
    follows the posterior means, and not the true score.
    """
    return np.asarray(1 / (1 + (error_shares / _HALF_PLAUSIBLE_SHARE) ** 4))


def _find_closest_inputs(
    blocks: Sequence[FeatureBlock], correlations: np.ndarray
) -> list[tuple[str, float]] | None:
    """Return each column's input with the largest squared correlation, in any of three years."""
    names: list[str] = []
    for block in blocks:
        table = features.get_feature_table(block.measure)
        names += [*3 * table.input_names, *[""] * len(table.year_operators)]
    if not any(names):
        return None
    squares = correlations**2 * np.array([bool(name) for name in names])[:, None]
    return [(names[column.argmax()], float(column.max())) for column in squares.T]
