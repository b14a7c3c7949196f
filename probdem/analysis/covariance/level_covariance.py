"""The covariance of a large factor's coefficients, computed without dense dummy columns."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from probdem.analysis.covariance.dependence import Dependence
from probdem.analysis.covariance.leverage import MAX_LEVERAGE_SHARE, count_dominant_groups
from probdem.analysis.covariance.panel_corrected import PanelCorrected
from probdem.analysis.covariance.sandwich import Covariance, compute_sandwich, estimate_dispersion
from probdem.analysis.formula import CoefficientName
from probdem.analysis.solvers import Problem, Solution
from probdem.analysis.solvers.algebra import build_membership, weight_membership
from probdem.analysis.solvers.level_solver import LevelSolver

MAX_DENSE_GROUPS = 5000  # with more, a dense groups x levels matrix uses too much memory


def compute_joint_covariance(
    problem: Problem, dependence: Dependence, values: Sequence[np.ndarray], solution: Solution
) -> tuple[Covariance, np.ndarray]:
    """Return the sandwich covariance of (β, α), and the Jacobian J = ∂(β, α)/∂β.

    β holds the k explicit columns' coefficients and α the m levels'. With P the regression on the
    dummies (`LevelSolver`), α = P(y - Xβ), so J = [I; -PX] is (k + m) x k. The estimation error is
    J R⁻¹ B'We + [0; Pe], for residuals e, basis B and R⁻¹ = `solution.basis_to_params`.
    """
    assert problem.level_solver
    level_solver = problem.level_solver
    if not problem.family.is_linear:
        level_solver = LevelSolver(problem.design, solution.weights, level_solver.is_identified)
    n_columns = len(solution.params)
    level_slopes = level_solver.solve_coefficients(problem.design.build_matrix(values))
    jacobian = np.vstack([np.eye(n_columns), -level_slopes])
    level_selector = np.eye(len(jacobian))[:, n_columns:]
    bread = np.hstack([jacobian @ solution.basis_to_params, level_selector])
    weighted_residuals = solution.weights * solution.residuals
    column_scores = solution.basis * weighted_residuals[:, None]
    level_scores = weight_membership(level_solver.membership, weighted_residuals).T.tocsr()
    totals_to_params = level_solver.totals_to_params

    def compute_meat(grouping_index: int) -> np.ndarray:
        membership = dependence.groupings[grouping_index].membership
        column_totals = membership @ column_scores
        level_totals = sparse.csr_array(membership @ level_scores)
        if membership.shape[0] <= MAX_DENSE_GROUPS:
            totals = np.hstack([column_totals, level_totals @ totals_to_params.T])
            return np.asarray(totals.T @ totals)
        column_block = column_totals.T @ column_totals
        cross_block = totals_to_params @ (level_totals.T @ column_totals)
        level_block = totals_to_params @ ((level_totals.T @ level_totals) @ totals_to_params.T)
        return np.block([[column_block, cross_block.T], [cross_block, level_block]])

    def compute_iid_meat() -> np.ndarray:
        if isinstance(dependence, PanelCorrected):
            regressors = np.hstack([solution.basis, level_solver.membership.T @ totals_to_params.T])
            residuals = solution.residuals[:, None]
            return dependence.compute_meat(regressors, residuals, solution.weights)
        dispersion = estimate_dispersion(dependence, weighted_residuals @ solution.residuals)
        unscaled = linalg.block_diag(np.eye(n_columns), level_solver.inverse_moments)
        return np.asarray(unscaled * dispersion)

    return compute_sandwich(dependence, bread, compute_meat, compute_iid_meat), jacobian


def compute_level_df(problem: Problem, dependence: Dependence, weights: np.ndarray) -> np.ndarray:
    """Return each level's effective degrees of freedom, (levels,), for row `weights` (rows,).

    A level's coefficient is a contrast with the reference level, so it gets the smaller of the two
    levels' values, over all groupings. An absorbed intercept gets the reference level's.
    """
    assert problem.level_solver
    df_by_name: dict[CoefficientName, float] = {}
    intercept_df = np.inf
    n_rows = len(weights)
    for dummies in problem.design.dummies:
        effect = dummies.effect
        information = weight_membership(
            build_membership(effect.codes, np.arange(n_rows), n_rows),
            weights if effect.slope is None else weights * effect.slope**2,
        )
        df = np.full(effect.n_levels, np.inf)
        for grouping in dependence.groupings:
            if grouping.weight > 0 and dependence.uses_groups:
                by_group = sparse.csr_array(information @ grouping.membership.T) * grouping.weight
                totals = information.sum(axis=1)
                grouping_df = _compute_df(by_group, totals, dependence.overlap, grouping.weight)
                df = np.minimum(df, grouping_df)
        if dummies.has_reference:
            df = np.minimum(df, df[-1])
            if effect.slope is None:
                intercept_df = min(intercept_df, df[-1])
        df_by_name.update(zip(dummies.coefficient_names, df, strict=False))
    names = problem.level_solver.coefficient_names
    return np.array([df_by_name.get(name, intercept_df) for name in names])


def _compute_df(
    information: sparse.csr_array, totals: np.ndarray, overlap: float, weight: float
) -> np.ndarray:
    """Return max(1 / (`overlap` Σ s_g²) - 1, 1) per level, or 0 where two clusters dominate it.

    The shares s_g are a row of `information` (levels x groups), divided by `totals` (levels,).
    """
    df = np.zeros(len(totals))
    for level, values in enumerate(np.split(information.data, information.indptr[1:-1])):
        shares = np.sort(values) / (totals[level] + 1e-300)
        if 0 < shares[-count_dominant_groups(weight) :].sum() <= MAX_LEVERAGE_SHARE:
            df[level] = max(1 / (overlap * shares @ shares) - 1, 1)
    return df
