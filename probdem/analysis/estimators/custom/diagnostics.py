"""The diagnostics of `regress`, for a model function: its sources, and its controls' effects."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from probdem.analysis.calibration import CoefficientShift, compute_coefficient_shifts
from probdem.analysis.estimators.builtin import CalibratedFit
from probdem.analysis.estimators.builtin.source_comparison import (
    compare_sources,
    compute_disagreement_covariance,
)
from probdem.analysis.estimators.custom.matched_calibration import MatchedCalibration
from probdem.analysis.estimators.custom.outputs import LinearPredictor
from probdem.analysis.estimators.custom.score_columns import AlignedMatrix
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.solvers.fixed_effects import Absorber
from probdem.analysis.solvers.least_squares import solve_least_squares

SHIFT_FIT_COUNT = 2


def fit_working_model(
    matched: MatchedCalibration,
    aligned: AlignedMatrix,
    predictor: LinearPredictor,
    estimates: Estimates,
) -> CalibratedFit:
    """Regress the working response on the calibration's columns, and compare the scores' sources.

    The result holds `estimates`, with the sources' disagreement added to their covariance.
    """
    model, weights = matched.model, predictor.weights
    matrix = model.design.build_matrix(matched.values)
    response = matrix @ aligned.loadings @ estimates.params + predictor.residuals
    absorber = Absorber(model.problem.absorber.fixed_effects, weights)
    solution = solve_least_squares(matrix, response, np.zeros(len(weights)), weights, absorber)
    comparisons = compare_sources(model, matched.calibration, solution, min_source_count=2)
    if comparisons:
        to_params = np.linalg.lstsq(absorber(aligned.values), absorber(matrix))[0]
        excess = to_params @ compute_disagreement_covariance(comparisons, solution) @ to_params.T
        estimates = replace(estimates, posterior_covariance=estimates.posterior_covariance + excess)
    return CalibratedFit(
        model=model,
        calibration=matched.calibration,
        values=matched.values,
        solution=solution,
        residual_variance=None,
        estimates=estimates,
        source_comparisons=comparisons,
    )


def compute_unit_shifts(matched: MatchedCalibration, names: pd.Index) -> list[CoefficientShift]:
    """Return the shifts of the coefficients in `names`, for an outcome with unit slopes."""
    problem = matched.model.problem
    outcome = problem.design.build_matrix(matched.values).sum(axis=1)
    problem = replace(problem, design=replace(problem.design, outcome=outcome))
    shifts = compute_coefficient_shifts(replace(matched.calibration, problem=problem))
    return [shift for shift in shifts if shift.term in names]


def rescale_shifts(
    matched: MatchedCalibration,
    unit_shifts: list[CoefficientShift],
    refit: Callable[[list[np.ndarray]], pd.Series],
) -> list[CoefficientShift]:
    """Scale `unit_shifts` to the function's own estimates, which `refit` gives for term values."""
    if not unit_shifts:
        return []
    start = refit(matched.model.design.means)
    end = refit(replace(matched.calibration, look_ahead=None).compute_values())
    shifts = []
    for shift in unit_shifts:
        scale = (end - start)[shift.term] / (sum(shift.by_control.values()) or 1)
        by_control = {name: size * scale for name, size in shift.by_control.items()}
        shifts.append(CoefficientShift(shift.term, start[shift.term], by_control))
    return shifts
