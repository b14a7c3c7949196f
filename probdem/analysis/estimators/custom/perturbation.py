"""The effect of the scores' shared error, and of noise in the calibration, on the estimates.

To first order, only the projection of an error on the model's columns changes the estimates. Both
errors are therefore expressed in an orthonormal basis of those columns, and the model is refitted
once along each of their principal directions, for a finite-difference derivative.
"""

from dataclasses import dataclass

import numpy as np

from probdem.analysis.calibration import compute_shared_error_inflation
from probdem.analysis.covariance.jackknife import Jackknife
from probdem.analysis.covariance.score_error import compute_shared_error_covariance
from probdem.analysis.estimators.custom.matched_calibration import MatchedCalibration
from probdem.analysis.formula import Design, Term
from probdem.analysis.solvers import Solution
from probdem.analysis.solvers.algebra import clip_eigenvalues, find_independent_columns
from probdem.analysis.solvers.least_squares import solve_least_squares

MAX_INTERACTED_CONTROLS = 12  # each can add one refit per score
MIN_RELATIVE_EIGENVALUE = 0.002  # a direction with less variance is not worth a refit
_STEP_SIZE = 0.01  # relative to the score's residual norm


@dataclass(frozen=True, eq=False)
class Perturbations:
    """Small changes of the scores, and the two errors in units of those changes."""

    steps: np.ndarray  # directions x scores x rows
    calibration_influence: np.ndarray  # rows x directions
    shared_covariance: np.ndarray  # directions x directions, of the error that clusters share


def build_perturbations(matched: MatchedCalibration, with_interactions: bool) -> Perturbations:
    """Return the principal directions of the shared error and the calibration's sampling error.

    With B the basis (rows x k), the coordinates of an error E (scores x rows) are vec(E W B). Let
    S be the shared error's covariance in these coordinates, G (clusters x coordinates) the cluster
    totals of the calibration's influence function, and D the diagonal matrix of the scores'
    residual norms. The directions are the leading eigenvectors of D⁻¹ (S + G'G) D⁻¹.

    `with_interactions` adds score-control products to B, for a model with incomplete metadata.
    """
    model, values = matched.model, matched.values
    design, weights = model.design, model.design.weights
    term_indices = list(matched.score_indices.values())
    solution = model.problem.solve(values)
    inflation = compute_shared_error_inflation(design, values, solution).max()
    extended_solution = _solve_extended_model(matched, with_interactions)
    basis = extended_solution.basis

    terms = [design.terms[index] for index in term_indices]
    jackknife = Jackknife(extended_solution, model.dependence)
    shared_covariance = inflation**2 * _compute_joint_shared_covariance(terms, jackknife)
    is_same_term = np.equal.outer(range(len(design.terms)), term_indices)
    response = np.kron(is_same_term[:, :, None], basis.T * weights)
    influence = matched.calibration.compute_influence(response)
    shared_covariance += matched.calibration.compute_overlap_covariance(response)

    norms = [compute_residual_norm(design, solution, index) for index in term_indices]
    scales = np.repeat(norms, basis.shape[1])
    totals = np.vstack([grouping.membership @ influence for grouping in model.dependence.groupings])
    covariance = (shared_covariance + totals.T @ totals) / np.outer(scales, scales)
    eigenvalues, directions = np.linalg.eigh(covariance)
    threshold = MIN_RELATIVE_EIGENVALUE * max(eigenvalues.max(), 1e-12)
    directions = directions[:, eigenvalues > threshold]
    coordinates = directions.T * scales * _STEP_SIZE
    to_steps = directions / scales[:, None] / _STEP_SIZE
    steps = coordinates.reshape(len(coordinates), len(terms), basis.shape[1]) @ basis.T
    return Perturbations(steps, influence @ to_steps, to_steps.T @ shared_covariance @ to_steps)


def compute_residual_norm(design: Design, solution: Solution, term_index: int) -> float:
    """Return the weighted norm of a score's residual on the other columns: (X'WX)⁻¹_jj ** -0.5."""
    column_index = [column.term_indices for column in design.columns].index((term_index,))
    return float(1 / np.linalg.norm(solution.basis_to_params[column_index]))


def _solve_extended_model(matched: MatchedCalibration, with_interactions: bool) -> Solution:
    """Solve least squares on the regressors, instruments and, optionally, interactions."""
    design, values, absorber = matched.model.design, matched.values, matched.model.problem.absorber
    columns = [column.evaluate(values) for column in [*design.columns, *design.instruments]]
    if with_interactions:
        controls = [column.observed for column in design.exogenous if not column.term_indices]
        columns += [
            values[index] * control
            for index in matched.score_indices.values()
            for control in controls[:MAX_INTERACTED_CONTROLS]
        ]
    matrix = np.column_stack(columns)
    matrix = matrix[:, find_independent_columns(absorber(matrix), matrix, design.weights)]
    return solve_least_squares(matrix, design.outcome, design.offset, design.weights, absorber)


def _compute_joint_shared_covariance(terms: list[Term], jackknife: Jackknife) -> np.ndarray:
    """Return the shared errors' covariance, as terms x terms blocks in the jackknife's basis.

    For two terms of one posterior, the symmetrized block is (V(a + b) - V(a) - V(b)) / 2. Terms of
    different posteriors are independent.
    """

    def compute_sum_covariance(*summands: Term) -> np.ndarray:
        unit_slopes = np.ones((len(summands), len(jackknife.solution.basis)))
        return compute_shared_error_covariance(summands, unit_slopes, jackknife)

    variances = [compute_sum_covariance(term) for term in terms]
    blocks = [[np.zeros_like(variance) for variance in variances] for _ in terms]
    for i, term in enumerate(terms):
        blocks[i][i] = variances[i]
        for j, other in enumerate(terms[:i]):
            if term.posterior == other.posterior:
                sum_covariance = compute_sum_covariance(term, other)
                blocks[i][j] = blocks[j][i] = (sum_covariance - variances[i] - variances[j]) / 2
    return clip_eigenvalues(np.block(blocks))
