"""One fit on the calibrated scores, with a covariance that includes their estimation."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from probdem.analysis.calibration import (
    Calibration,
    ResidualVariance,
    compute_shared_error_inflation,
)
from probdem.analysis.covariance import score_error
from probdem.analysis.covariance.jackknife import Jackknife
from probdem.analysis.estimators.builtin.factor_levels import add_factor_levels
from probdem.analysis.estimators.builtin.source_comparison import (
    SourceComparison,
    compare_sources,
    compute_disagreement_covariance,
)
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.model import Model
from probdem.analysis.solvers import Solution
from probdem.analysis.solvers.algebra import clip_eigenvalues


@dataclass(frozen=True, eq=False)
class CalibratedFit:
    model: Model
    calibration: Calibration
    values: list[np.ndarray]  # each latent term's calibrated values
    solution: Solution
    residual_variance: ResidualVariance | None  # nonlinear models only
    source_comparisons: list[SourceComparison]  # of the scores with several sources
    estimates: Estimates


def fit_calibrated(model: Model, calibration: Calibration) -> CalibratedFit:
    """Fit the model to the calibrated scores.

    The sampling covariance is a cluster jackknife, to which each row's influence on the calibration
    is added. The posterior covariance holds the score error that clusters share, and the
    uncertainty about the controls' overlap. Both are computed in the coordinates of the fit's
    orthonormal basis, and mapped to coefficients by the estimating equations' inverse Jacobian. Any
    excess disagreement between a score's sources is then added.
    """
    problem, design = model.problem, model.design
    values = calibration.compute_values()
    solution, residual_variance = problem.solve(values), None
    jacobian = np.eye(len(design.columns))
    if not problem.family.is_linear:
        residual_variance = ResidualVariance.from_calibration(calibration)
        solution = residual_variance.refit_model(solution)
        jacobian += residual_variance.compute_jacobian_term(solution)
    to_params = solution.basis_to_params @ np.linalg.inv(jacobian)

    slopes = design.compute_term_slopes(values, solution.params)
    # The derivative of Q'W (y - Xb) with respect to each term's value, with the basis Q fixed.
    response = -solution.basis.T * solution.weights * slopes[:, None, :]
    influence = calibration.compute_influence(response)
    overlap = calibration.compute_overlap_covariance(response)
    jackknife = Jackknife(solution, model.dependence)
    inflation = compute_shared_error_inflation(design, values, solution)
    slopes = design.compute_term_slopes(values, solution.params * inflation)
    shared = score_error.compute_shared_error_covariance(design.terms, slopes, jackknife)
    posterior_covariance = to_params @ (clip_eigenvalues(shared) + overlap) @ to_params.T
    comparisons = compare_sources(model, calibration, solution, min_source_count=2)
    posterior_covariance += compute_disagreement_covariance(comparisons, solution)
    estimates = Estimates(
        params=solution.params,
        sampling_covariance=jackknife.compute_covariance(influence, to_params),
        posterior_covariance=posterior_covariance,
        complete_df=model.dependence.df,
        n_draws=design.n_draws,
        compute_mc_error=partial(score_error.compute_monte_carlo_se, design, values, solution),
        compute_max_df=jackknife.build_cluster_leverage(to_params).compute_df,
    )
    if problem.level_solver:
        shared = _compute_shared_level_covariance(model, slopes)
        estimates = add_factor_levels(model, estimates, [(values, solution)], shared=shared)
    return CalibratedFit(
        model, calibration, values, solution, residual_variance, comparisons, estimates
    )


def _compute_shared_level_covariance(model: Model, slopes: np.ndarray) -> np.ndarray:
    """Return the covariance, (n_levels, n_levels), of factor levels due to shared error.

    Shared error shifts a whole year or country, and so that level's coefficient. Each draw's
    error in the linear predictor is regressed on the levels; `slopes` is (n_terms, n_rows).
    """
    level_solver, terms = model.problem.level_solver, model.design.terms
    assert level_solver
    indices = [index for index, term in enumerate(terms) if term.error == "shared"]
    if not indices:
        return np.zeros_like(level_solver.inverse_moments)
    shared_terms = [terms[index] for index in indices]
    errors = (
        score_error.compute_predictor_errors(shared_terms, slopes[indices], draws)
        for draws in score_error.iter_moment_blocks(shared_terms)
    )
    return np.cov(np.hstack([level_solver.solve_coefficients(block) for block in errors]))
