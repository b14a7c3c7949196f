"""Least squares with fixed effects: ordinary, two-stage, and iteratively reweighted (IRLS)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from probdem.analysis.solvers.algebra import compute_qr_factor, orthonormalize_columns
from probdem.analysis.solvers.families import Family
from probdem.analysis.solvers.fixed_effects import Absorber, FixedEffects
from probdem.errors import EstimationError

MAX_ITERATIONS = 100
MAX_ITERATIONS_WITH_ERROR = 400  # the error variance lags one iteration, so convergence is linear
# Steps are measured by the largest absolute change in the linear predictor.
STEP_TOLERANCE = 2e-7
MAX_UNCHECKED_STEP = 1  # a longer step may overshoot, so it is halved until the likelihood rises
MIN_HALVED_STEP = 0.1
MAX_CONVERGED_STEP = 1e-2  # a coefficient that contributes more to the last step is diverging

# Maps coefficients to each row's variance of the error in the linear predictor, or to draws of it.
type ErrorVariance = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Solution:
    """A weighted least-squares fit. For a GLM it is the last IRLS iteration.

    X is the model matrix after absorbing the fixed effects, and X̂ is its projection on the
    instruments, or X itself if there are none.
    """

    params: np.ndarray  # (columns,)
    basis: np.ndarray  # X̂ @ basis_to_params, rows x columns, orthonormal under `weights`
    basis_to_params: np.ndarray  # R⁻¹, so that (X̂'WX̂)⁻¹ = R⁻¹R⁻ᵀ
    weights: np.ndarray  # working weights in a GLM
    residuals: np.ndarray  # working residuals in a GLM
    linear_predictor: np.ndarray  # includes the offset and the fixed effects
    absorber: Absorber
    regressors: np.ndarray  # X @ basis_to_params

    def residualize_outcomes(self, values: np.ndarray) -> np.ndarray:
        """Return the residuals of the same regression for other outcomes, rows x outcomes."""
        within = self.absorber(values)
        within -= np.dot(self.regressors, (self.basis.T * self.weights) @ within)
        return within


class NotConvergedError(Exception):
    """Internal: `Problem.solve` reports it with the names of the diverging coefficients."""

    def __init__(self, is_diverging: np.ndarray) -> None:
        super().__init__(is_diverging)
        self.is_diverging = is_diverging


def solve_least_squares(
    x: np.ndarray,
    y: np.ndarray,
    offset: np.ndarray,
    weights: np.ndarray,
    absorber: Absorber,
    instruments: np.ndarray | None = None,
) -> Solution:
    """Solve β = (X̂'WX̂)⁻¹ X̂'W (y - offset) by QR, after absorbing the fixed effects.

    `x` is rows x columns; `y`, `offset` and `weights` are (rows,). X̂ is `x`, or for two-stage
    least squares its projection on `instruments`, which include the exogenous columns of `x`.
    """
    n_columns = x.shape[1]
    within = projected = absorber(np.column_stack([x, y - offset]))
    if instruments is not None:
        instrument_basis, _ = orthonormalize_columns(absorber(instruments), weights)
        projected = instrument_basis @ (instrument_basis.T * weights @ within)
    qr_factor = compute_qr_factor(projected, weights)  # its last column is Q'W^½ y
    basis_to_params, is_singular = linalg.lapack.dtrtri(qr_factor[:n_columns, :n_columns])
    if is_singular:
        raise EstimationError("The terms of the model are collinear.", code="collinear_terms")
    params = basis_to_params @ qr_factor[:n_columns, n_columns]
    residuals = within @ np.append(-params, 1)
    basis = projected[:, :n_columns] @ basis_to_params
    regressors = basis if instruments is None else within[:, :n_columns] @ basis_to_params
    return Solution(
        params, basis, basis_to_params, weights, residuals, y - residuals, absorber, regressors
    )


def solve_irls(
    family: Family,
    x: np.ndarray,
    y: np.ndarray,
    offset: np.ndarray,
    row_weights: np.ndarray,
    fixed_effects: FixedEffects,
    start: Solution | None = None,
    error_variance: ErrorVariance | None = None,
) -> Solution:
    """Fit a GLM by Fisher scoring with step halving. Shapes are as in `solve_least_squares`.

    Each iteration regresses z = η + (y - μ) / μ' on `x` with weights `row_weights` μ'² / V(μ),
    where μ' = dμ/dη. With `error_variance`, μ and μ' are averaged over an error in η,
    whose distribution is evaluated at the previous iteration's coefficients.
    """
    predictor = start.linear_predictor if start else family.initialize_predictor(y, row_weights)
    solution = start
    for _ in range(MAX_ITERATIONS_WITH_ERROR if error_variance else MAX_ITERATIONS):
        previous = solution
        variance = error_variance(previous.params) if error_variance and previous else None
        mean, derivative = family.integrate_inverse_link(predictor, variance)
        weights = row_weights * derivative**2 / family.compute_variance(mean)
        working_response = predictor + (y - mean) / derivative
        absorber = Absorber(fixed_effects, weights)
        solution = solve_least_squares(x, working_response, offset, weights, absorber)
        step = solution.linear_predictor - predictor
        if (step_size := np.abs(step).max()) < STEP_TOLERANCE:
            return solution
        if not np.isfinite(step_size):
            break
        if previous and step_size > MAX_UNCHECKED_STEP:
            log_likelihood = row_weights @ family.compute_log_likelihood(y, mean)
            while step_size > MIN_HALVED_STEP:
                trial_mean, _ = family.integrate_inverse_link(predictor + step, variance)
                if row_weights @ family.compute_log_likelihood(y, trial_mean) >= log_likelihood:
                    break
                step, step_size = step / 2, step_size / 2
        predictor = predictor + step
    assert solution and previous
    contributions = np.abs(solution.params - previous.params) * np.ptp(x, axis=0)
    raise NotConvergedError(contributions > MAX_CONVERGED_STEP)
