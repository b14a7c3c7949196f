"""Correction of a model with an unknown link for the error that remains after calibration.

The model is refitted on scores that have slightly more error, and are again calibrated: noise is
added in proportion to each row's residual error, and the scores are shrunk to compensate. The
change in the estimates is their derivative with respect to the error variance, which is then
extrapolated to zero error. In least squares that derivative is zero.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from probdem.analysis.calibration import ResidualVariance, build_refusal
from probdem.analysis.estimators.custom.matched_calibration import MatchedCalibration
from probdem.analysis.estimators.custom.perturbation import compute_residual_norm
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.solvers.algebra import find_independent_columns, orthonormalize_columns
from probdem.errors import EstimationError
from probdem.messages import format_function

MAX_POLYNOMIAL_CONTROLS = 8  # each adds four basis functions per score
MIN_ATTENUATION_RATE = 0.002  # a smaller correction is negligible
MAX_ATTENUATION_CORRECTION = 0.2  # relative to the slope; simulations validate no larger one
# The validated range of a Cox model. Both limits apply to the quantity times the event share.
MAX_FRAILTY_VARIANCE = 0.28  # variance of the error in the linear predictor
MAX_COX_ERROR_SHARE = 0.4  # share of error in a score's variance, net of the controls
_VARIANCE_STEP = 0.05  # variance of the added error, relative to the residual error
_WALD_SHRINKAGE = 4  # halves the rate at |t| = 2, since a noisy slope reveals no attenuation
_TINY = 1e-300  # avoids division by zero


def build_noise_perturbations(matched: MatchedCalibration, *, with_polynomials: bool) -> np.ndarray:
    """Return the antithetic pair d + e, d - e of changes to the scores (2 x scores x rows).

    Let V_i be row i's residual error covariance (scores x scores), w_i its weight, and h the
    variance step. For each basis function f of the scores, the shrinkage d satisfies Stein's
    identity, Σ w_i f_i d_i = -h Σ w_i V_i ∇f_i. The noise e is proportional to ±V_i^½, is
    orthogonal to every f, and is scaled so that e'We + d'Wd = h Σ w_i V_i.

    `with_polynomials` adds cubic basis functions, for a score that is far from normal. Without
    them, the mean of the pair's least-squares estimates equals the unperturbed estimate.
    """
    weights, absorber = matched.model.design.weights, matched.model.problem.absorber
    row_covariances = compute_residual_covariances(matched)
    functions, gradients = _build_basis_functions(matched, with_polynomials)
    demeaned = absorber(functions)
    is_independent = find_independent_columns(demeaned, functions, weights)
    basis, basis_to_params = orthonormalize_columns(demeaned[:, is_independent], weights)
    weighted_covariances = weights[:, None, None] * row_covariances
    moments = np.einsum("iab,bki->ak", weighted_covariances, gradients[:, is_independent])
    shrinkage = -_VARIANCE_STEP * basis @ (moments @ basis_to_params).T

    names = sorted(matched.score_indices)
    signs = np.column_stack([_assign_signs(matched, name, bit) for bit, name in enumerate(names)])
    noise = absorber((_compute_matrix_power(row_covariances, 0.5) @ signs[:, :, None])[:, :, 0])
    noise -= basis @ (basis.T * weights @ noise)
    total_covariance = np.tensordot(weights, row_covariances, 1)
    target_moments = _VARIANCE_STEP * total_covariance - shrinkage.T * weights @ shrinkage
    noise = noise @ _compute_matrix_power(noise.T * weights @ noise, -0.5)
    noise = noise @ _compute_matrix_power(target_moments, 0.5)
    return np.array([(shrinkage + noise).T, (shrinkage - noise).T])


def compute_residual_covariances(matched: MatchedCalibration) -> np.ndarray:
    """Return the covariance of the error that calibration leaves (rows x scores x scores).

    The share of the error that the controls explain is replaced by their own noise, which is
    homoskedastic. Each V_i therefore becomes r V_i + (1 - r) mean(V), for the unexplained share r.
    """
    row_count, term_count = len(matched.values[0]), len(matched.values)
    covariances = np.zeros((row_count, term_count, term_count))
    for indices, block in ResidualVariance.from_calibration(matched.calibration).row_covariances:
        covariances[:, np.array(indices)[:, None], indices] += block
    for calibrator in matched.calibration.calibrators:
        calibrated_values = calibrator.prediction
        total_error = np.trace(calibrated_values.error_covariance)
        share = np.trace(calibrated_values.residual_covariance) / max(total_error, _TINY)
        cells = np.ix_(range(row_count), calibrator.indices, calibrator.indices)
        block = covariances[cells]
        covariances[cells] = share * block + (1 - share) * block.mean(axis=0)
    score_indices = np.array(list(matched.score_indices.values()))
    return covariances[:, score_indices[:, None], score_indices]


def _build_basis_functions(
    matched: MatchedCalibration, with_polynomials: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return functions (rows x functions) and their gradients (scores x functions x rows).

    They are the model's columns and, if `with_polynomials`, x², x³, xz, x²z, xz² and z² for each
    centered score x and control z.
    """
    columns, values = matched.model.design.columns, matched.values
    term_indices = matched.score_indices.values()
    functions = [column.evaluate(values) for column in columns]
    gradients = [
        [(index in c.term_indices) * c.evaluate(values, skip=[index]) for c in columns]
        for index in term_indices
    ]
    if with_polynomials:
        controls = [c.observed for c in columns if c.variables and not c.term_indices]
        monomials: list[tuple[int, np.ndarray | float]] = [(2, 1), (3, 1)]  # power of x, multiplier
        for control in controls[:MAX_POLYNOMIAL_CONTROLS]:
            z = control - control.mean()
            monomials += [(1, z), (2, z), (1, z * z), (0, z * z)]
        for index, (power, multiplier) in product(term_indices, monomials):
            x = values[index] - values[index].mean()
            functions.append(x**power * multiplier)
            derivative = power * x ** max(power - 1, 0) * multiplier
            for other_index, gradient in zip(term_indices, gradients, strict=True):
                gradient.append(derivative if other_index == index else np.zeros(len(x)))
    return np.column_stack(functions), np.array(gradients)


def _assign_signs(matched: MatchedCalibration, score_name: str, bit: int) -> np.ndarray:
    """Return ±1 per row, from one bit of its posterior mean's rank, so row order is irrelevant."""
    means = matched.panel.scores[score_name].mean[matched.model.design.rows]
    ranks = np.unique(means, return_inverse=True)[1]
    return np.where((ranks >> bit) & 1, -1.0, 1.0)


def _compute_matrix_power(matrices: np.ndarray, power: float) -> np.ndarray:
    """Return Q Λ^power Q' for symmetric matrices (... x k x k), omitting eigenvalues <= 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    powers = np.power(eigenvalues, power, out=np.zeros_like(eigenvalues), where=eigenvalues > 0)
    return np.asarray((eigenvectors * powers[..., None, :]) @ np.swapaxes(eigenvectors, -1, -2))


def correct_attenuation(
    estimates: Estimates, noisy_params: np.ndarray, is_score_term: np.ndarray
) -> tuple[Estimates, float]:
    """Return the estimates extrapolated to zero error, and the relative increase k in the slopes.

    `noisy_params` (params) is the mean estimate under `build_noise_perturbations`, and
    `is_score_term` (params) marks the scores' coefficients.

    A slope β attenuates to b = β / sqrt(1 + c β²), where c is proportional to the error variance.
    With the derivative L = (b - noisy_params) / h, the rate r = L / b equals c b² / 2, so that
    1 + k = (1 - 2r)^-½ and β = b + L k / r. Over several slopes with covariance C, r = g'L for
    g = C⁻¹b / (b'C⁻¹b + 4). The covariances are transformed by the delta method.
    """
    params, covariance = estimates.params, estimates.covariance
    derivative = (params - noisy_params) / _VARIANCE_STEP
    std_errors = np.sqrt(covariance.diagonal()[is_score_term]) + _TINY
    score_covariance = covariance[np.ix_(is_score_term, is_score_term)]
    inverse_correlation = np.linalg.pinv(score_covariance / np.outer(std_errors, std_errors))
    t_statistics = params[is_score_term] / std_errors
    rate_weights = np.zeros(len(params))
    rate_weights[is_score_term] = inverse_correlation @ t_statistics / std_errors
    rate_weights /= rate_weights @ params + _WALD_SHRINKAGE
    rate = float(rate_weights @ derivative)
    # A negative rate is ignored: error that grows with the score can inflate a slope, but by less
    # than its variance implies.
    if rate < MIN_ATTENUATION_RATE:
        return estimates, 0
    correction = max(1 - 2 * rate, 1e-12) ** -0.5 - 1
    if correction > MAX_ATTENUATION_CORRECTION:
        raise build_attenuation_error()
    shift, scale = derivative * correction / rate, 1 + correction
    jacobian = scale * np.eye(len(params)) + np.outer(shift * scale * (1 + scale), rate_weights)
    return transform_estimates(estimates, params + shift, jacobian), correction


def transform_estimates(
    estimates: Estimates, params: np.ndarray, jacobian: np.ndarray
) -> Estimates:
    """Return `estimates` at `params`, with each covariance C replaced by J C J'."""

    def transform_covariance(matrix: np.ndarray) -> np.ndarray:
        return np.asarray(jacobian @ matrix @ jacobian.T)

    return replace(
        estimates,
        params=params,
        sampling_covariance=estimates.sampling_covariance.map(transform_covariance),
        posterior_covariance=transform_covariance(estimates.posterior_covariance),
    )


def check_cox_error_share(matched: MatchedCalibration, event_share: float) -> None:
    """Refuse a Cox model if event_share * v / (v + s) exceeds MAX_COX_ERROR_SHARE for a score.

    v is the score's mean residual error variance, and s its calibrated values' variance net of the
    controls. A limit on the estimate alone would accept the fits that are most attenuated.
    """
    design, solution = matched.model.design, matched.model.problem.solve(matched.values)
    error_variances = compute_residual_covariances(matched).mean(axis=0).diagonal()
    for (name, index), error in zip(matched.score_indices.items(), error_variances, strict=True):
        signal = compute_residual_norm(design, solution, index) ** 2 / design.weights.sum()
        error_share = error / (error + signal)
        if error_share * event_share > MAX_COX_ERROR_SHARE:
            raise build_refusal(
                f"The Cox model cannot be calibrated: {event_share:.0%} of its rows end in an "
                f"event and {error_share:.0%} of the variance of {name} is error, so the slope "
                f"remains attenuated. {format_function('regress')} can correct a logit of yearly "
                "events instead.",
                code="excessive_attenuation",
            )


def check_frailty_variance(
    matched: MatchedCalibration, estimates: Estimates, names: pd.Index, event_share: float
) -> None:
    """Refuse a Cox model if event_share * u'Vu exceeds MAX_FRAILTY_VARIANCE.

    V (scores x scores) is the mean residual error covariance. u holds the scores' slopes b, each
    increased in magnitude by min(2 se, |b| / 4). This limit is needed because a Cox model's
    estimated attenuation is too noisy for MAX_ATTENUATION_CORRECTION to apply reliably.
    """
    params, std_errors = estimates.params, np.sqrt(estimates.covariance.diagonal())
    margins = np.minimum(2 * std_errors, np.abs(params) / 4)
    bounds = pd.Series(params + np.copysign(margins, params), names)
    slopes = bounds.reindex(list(matched.score_indices), fill_value=0).to_numpy()
    frailty_variance = slopes @ compute_residual_covariances(matched).mean(axis=0) @ slopes
    if frailty_variance * event_share > MAX_FRAILTY_VARIANCE:
        raise build_attenuation_error()


def build_attenuation_error() -> EstimationError:
    return build_refusal(
        "The model cannot be calibrated: the effect may be so large relative to the score's "
        "residual error that the slope's attenuation exceeds the validated range. A linear model "
        f"has no such limit, and {format_function('regress')} can apply a larger correction to a "
        "logit, probit or Poisson model, such as one of yearly events in place of a Cox model.",
        code="excessive_attenuation",
    )
