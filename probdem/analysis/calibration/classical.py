"""The best linear predictor of terms that are measured with classical error.

The estimates x are the true terms plus an error that is independent of them and of the controls Z,
and whose sum of squares is U. After the fixed effects are removed, with W = [x, Z]:

    x* = x - W (W'W)⁻¹ [U; 0]

A linear fit on x* is the errors-in-variables estimator. It needs no prior, and assumes nothing
about how the controls relate to the true terms. An outcome's error matters only if it is correlated
with a regressor's, as with its own lag; an instrumented term's error does not matter.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from probdem.analysis.calibration.limits import build_refusal
from probdem.analysis.calibration.protocol import CalibratedValues
from probdem.analysis.controls.control import collect_controls
from probdem.analysis.covariance.score_error import compute_row_error_covariances
from probdem.analysis.formula import Posterior
from probdem.analysis.solvers import Problem
from probdem.analysis.solvers.algebra import build_basis
from probdem.messages import format_list

_MAX_ERROR_SHARE = 0.9  # the correction is 1 / (1 - share), which diverges at 1


@dataclass(frozen=True, eq=False)
class ClassicalCalibrator:
    indices: list[int]  # the regressors, then the outcome if it is from the same measure
    labels: list[str]
    row_covariances: np.ndarray
    matrix: np.ndarray  # W, (n_rows, n_regressors + n_controls)
    n_regressors: int
    weights: np.ndarray

    @cached_property
    def _inverse_moments(self) -> np.ndarray:
        moments = self.matrix.T * self.weights @ self.matrix
        return np.linalg.pinv(moments, hermitian=True, rtol=1e-12)

    @cached_property
    def _error(self) -> np.ndarray:
        return np.tensordot(self.weights, self.row_covariances, 1)

    def compute_error_share(self) -> float:
        """Return the largest eigenvalue of (x'x)⁻¹ U, with the controls partialled out of x."""
        x = slice(self.n_regressors)
        return float(np.linalg.eigvals(self._inverse_moments[x, x] @ self._error[x, x]).real.max())

    @cached_property
    def prediction(self) -> CalibratedValues:
        """The shift -W (W'W)⁻¹ [U; 0], and the residual covariance U - [U; 0]' (W'W)⁻¹ [U; 0]."""
        x, error = slice(self.n_regressors), self._error
        if (share := self.compute_error_share()) > _MAX_ERROR_SHARE:
            raise build_refusal(
                f"{format_list(self.labels[x])} cannot be calibrated: errors of that size and "
                f"persistence would be {share:.0%} of its variance after the controls and fixed "
                "effects. They may be more persistent than was stated, or not classical.",
                code="excessive_measurement_error",
            )
        gain = -self._inverse_moments[:, x] @ error[x]
        return CalibratedValues(
            shift=self.matrix @ gain,
            error_covariance=error,
            residual_covariance=error + error[:, x] @ gain[x],
        )

    def compute_influence(self, response: np.ndarray) -> np.ndarray:
        """Differentiate the shift WG, with G = -(W'W)⁻¹ [U; 0], with respect to each row's weight.

        Row i changes G by -(W'W)⁻¹ (Wᵢ' shiftᵢ + [Uᵢ; 0]). Shapes are as in `Calibrator`.
        """
        x = slice(self.n_regressors)
        total = np.zeros((len(self.weights), response.shape[1]))
        for index, derivative in enumerate(response):
            moments = self.matrix * self.prediction.shift[:, [index]]
            moments[:, x] += self.row_covariances[:, x, index]
            total -= moments @ self._inverse_moments @ (derivative @ self.matrix).T
        return total * self.weights[:, None]


def build_classical_calibrator(
    problem: Problem, posterior: Posterior
) -> ClassicalCalibrator | None:
    """Return None if the error of `posterior` biases no coefficient."""
    design, weights, absorber = problem.design, problem.design.weights, problem.absorber
    regressors = {i for c in design.columns if not c.endogenous for i in c.term_indices}
    indices = [index for index in sorted(regressors) if design.terms[index].posterior == posterior]
    if not indices:
        return None
    means = absorber(np.column_stack([design.terms[index].mean for index in indices]))
    controls = [c for control in collect_controls(design, indices, []) for c in control.columns]
    control_matrix = np.column_stack([np.ones(len(weights)), *controls])
    basis = build_basis(absorber(control_matrix), control_matrix, weights)
    means = means - basis @ (basis.T * weights @ means)
    outcome = design.outcome_term
    if outcome is not None and design.terms[outcome].posterior == posterior:
        indices.append(outcome)
    terms = [design.terms[index] for index in indices]
    scale = np.sqrt(np.mean(weights @ means**2))  # equal norms keep W'W well conditioned
    calibrator = ClassicalCalibrator(
        indices=indices,
        labels=[term.label for term in terms],
        row_covariances=compute_row_error_covariances(terms, absorber, basis, weights),
        matrix=np.hstack([means, basis * scale]),
        n_regressors=means.shape[1],
        weights=weights,
    )
    # The controls may leave less variance than an inferred error model implies. Its error is then
    # scaled down, which keeps the estimate finite and continuous in the data.
    max_share = min(measure.root[0].max_error_share for measure in posterior)
    excess = max(calibrator.compute_error_share() / max_share, 1)
    return replace(calibrator, row_covariances=calibrator.row_covariances / excess)
