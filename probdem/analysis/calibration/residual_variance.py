"""The score error that remains in the linear predictor, which attenuates a nonlinear model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from probdem.analysis.calibration.limits import build_refusal
from probdem.analysis.calibration.protocol import Calibrator
from probdem.analysis.calibration.scores import Calibration
from probdem.analysis.covariance.score_error import compute_row_error_covariances
from probdem.analysis.solvers import Problem, Solution
from probdem.analysis.solvers.algebra import compute_matrix_root, orthonormalize_columns
from probdem.errors import EstimationError
from probdem.messages import format_option

_MAX_MEAN_VARIANCE = 1.0  # of the linear predictor's error; the fit is validated up to this
_DRAW_COUNT = 40
_RELATIVE_STEP = 1e-4  # of a finite difference, in unscaled standard errors

type RowCovariances = tuple[list[int], np.ndarray]  # k term indices, and (n_rows, k, k)


@dataclass(frozen=True, eq=False)
class ResidualVariance:
    problem: Problem
    values: Sequence[np.ndarray]
    row_covariances: list[RowCovariances]

    @classmethod
    def from_calibration(cls, calibration: Calibration) -> Self:
        values = calibration.compute_values()
        covariances = list(map(_rescale_covariances, calibration.calibrators))
        covariances += _compute_uncalibrated_covariances(calibration, values)
        if look_ahead := calibration.look_ahead:
            covariances.append((look_ahead.indices, look_ahead.row_covariances))
        return cls(calibration.problem, values, covariances)

    def __call__(self, params: np.ndarray) -> np.ndarray:
        """Return the linear predictor's error, in a form that `integrate_inverse_link` takes.

        That is its variance, (n_rows,), if every term is a plain score. The error of a square or a
        threshold is far from normal, so then it is draws with that variance, (draws, n_rows).
        """
        variances = self._compute_variances(params)
        if self._term_errors is None:
            return variances
        slopes = self.problem.design.compute_term_slopes(self.values, params)
        errors = np.einsum("ji,jdi->di", slopes, self._term_errors)
        squares = np.mean(errors**2, axis=0)
        return np.asarray(errors * np.sqrt(variances / np.where(squares > 0, squares, np.inf)))

    @cached_property
    def _term_errors(self) -> np.ndarray | None:
        """Centered draws of the terms' errors, (n_terms, draws, n_rows), if any is transformed."""
        design = self.problem.design
        if all(term.plain_score for term in design.terms):
            return None
        draws = slice(0, design.n_draws, max(design.n_draws // _DRAW_COUNT, 1))
        errors = np.array([term.get_errors(slice(None), draws).T for term in design.terms])
        return np.asarray(errors - errors.mean(axis=1, keepdims=True))

    def _compute_mean_variance(self, solution: Solution) -> float:
        errors = self(solution.params)
        if errors.ndim == 1:
            return float(errors.mean())
        _, derivatives = self.problem.family.invert_link(solution.linear_predictor + errors)
        return compute_informative_variance(errors.T, derivatives.T)

    def _compute_variances(self, params: np.ndarray) -> np.ndarray:
        """Return s_i' V_i s_i for each row i, where s_i holds its slopes in the latent terms."""
        slopes = self.problem.design.compute_term_slopes(self.values, params)
        variances = [
            np.einsum("ji,ijk,ki->i", slopes[indices], covariances, slopes[indices])
            for indices, covariances in self.row_covariances
        ]
        return np.asarray(np.maximum(np.sum(variances, axis=0), 0))

    def refit_model(self, start: Solution) -> Solution:
        """Refit with the inverse link averaged over the residual error."""
        try:
            solution = self.problem.solve(self.values, start, self)
        except EstimationError:
            solution = None
        if solution is None or self._compute_mean_variance(solution) > _MAX_MEAN_VARIANCE:
            raise build_refusal(
                f"The {self.problem.family.name} model cannot be calibrated: the effect is so "
                "large relative to the score's error that the correction is not validated. A "
                f"linear model ({format_option('family', 'gaussian')}) has no such limit.",
                code="excessive_attenuation",
            )
        return solution

    def compute_jacobian_term(self, solution: Solution) -> np.ndarray:
        """Return what the variance's dependence on the coefficients b adds to the Jacobian.

        That is Q'W (∂μ/∂b) / μ', (p, p), in the coordinates of the fit's orthonormal basis Q. The
        derivative is a forward difference through the variance alone.
        """
        family, columns = self.problem.family, self.problem.design.columns
        predictor, to_params = solution.linear_predictor, solution.basis_to_params
        mean, link_derivative = family.integrate_inverse_link(predictor, self(solution.params))
        weight_scale = np.sqrt(self.problem.design.weights.mean())  # cancels that of to_params
        derivatives = np.zeros((len(columns), len(mean)))
        for index in (index for index, column in enumerate(columns) if column.term_indices):
            params = solution.params.copy()
            step = _RELATIVE_STEP * np.linalg.norm(to_params[index]) * weight_scale
            params[index] += step
            perturbed = family.integrate_inverse_link(predictor, self(params))[0]
            derivatives[index] = (perturbed - mean) / step
        projector = solution.basis.T * solution.weights
        return np.asarray(projector @ (derivatives / link_derivative).T @ to_params)


def compute_informative_variance(errors: np.ndarray, information: np.ndarray) -> float:
    """Return the variance of `errors` within rows, weighted by `information` (both rows x draws).

    The weights discount draws far in a tail, such as those of a negative square in a logit.
    """
    weights = information.clip(np.finfo(float).tiny)
    means = np.average(errors, axis=1, weights=weights, keepdims=True)
    return float(np.average((errors - means) ** 2, weights=weights))


def _rescale_covariances(calibrator: Calibrator) -> RowCovariances:
    """Return A' V_i A with A = V^(-1/2) R^(1/2), so that the rows sum to the residual R."""
    total_root = compute_matrix_root(calibrator.prediction.error_covariance)
    residual_root = compute_matrix_root(calibrator.prediction.residual_covariance)
    scale = linalg.pinvh(total_root) @ residual_root
    return calibrator.indices, scale.T @ calibrator.row_covariances @ scale


def _compute_uncalibrated_covariances(
    calibration: Calibration, values: Sequence[np.ndarray]
) -> list[RowCovariances]:
    """Return the other terms' row covariances, less the part that the model's columns absorb."""
    design, absorber = calibration.problem.design, calibration.problem.absorber
    calibrated = {index for calibrator in calibration.calibrators for index in calibrator.indices}
    indices = [index for index in range(len(design.terms)) if index not in calibrated]
    if not indices:
        return []
    basis, _ = orthonormalize_columns(absorber(design.build_matrix(values)), design.weights)
    terms = [design.terms[index] for index in indices]
    return [(indices, compute_row_error_covariances(terms, absorber, basis, design.weights))]
