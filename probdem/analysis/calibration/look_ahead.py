"""Removes later evidence from lagged scores, by instrumenting them with their filtered means.

A smoothed score reflects later years, so an outcome that causes later scores would appear to be
caused by the lagged score. The filtered mean uses only the evidence up to its year.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probdem.analysis.calibration.limits import build_refusal
from probdem.analysis.controls.partialling import compute_participation, reweight_absorber
from probdem.analysis.formula import Design, Term
from probdem.analysis.solvers import Problem
from probdem.analysis.solvers.algebra import find_independent_columns, orthonormalize_columns
from probdem.analysis.solvers.projection import Residualizer
from probdem.messages import format_list


@dataclass(frozen=True, eq=False)
class LookAheadCorrection:
    indices: list[int]  # of the k lagged terms in the design
    residuals: np.ndarray  # (n_rows, k); subtracted from the calibrated values
    row_covariances: np.ndarray  # (n_rows, k, k): the error that this adds to the terms


def correct_look_ahead(
    problem: Problem, values: Sequence[np.ndarray]
) -> LookAheadCorrection | None:
    """Regress the lagged terms on their filtered means, the other regressors and the fixed effects.

    A linear fit on the fitted values is two-stage least squares. Rows without posterior variance
    keep their values. `values` holds each term's calibrated values, (n_rows,).
    """
    design = problem.design
    exogenous = {index for column in design.exogenous for index in column.term_indices}
    indices = [i for i in sorted(exogenous) if _is_filtered_lag(design, design.terms[i])]
    terms = [design.terms[index] for index in indices]
    participation = compute_participation(terms, design.weights)
    if not participation.any():
        return None
    weights = design.weights * participation
    absorber = reweight_absorber(problem.absorber, design.weights, participation)
    others = (c for c in design.exogenous if set(indices).isdisjoint(c.term_indices))
    filtered = [term.evaluate_filtered_mean() for term in terms]
    matrix = np.column_stack([*(column.evaluate(values) for column in others), *filtered])
    demeaned = absorber(matrix)
    is_independent = find_independent_columns(demeaned, matrix, weights)
    if not is_independent[-len(terms) :].all():
        raise build_refusal(
            f"{format_list(term.label for term in terms)} cannot be calibrated: its filtered mean "
            "is collinear with the other terms or the fixed effects.",
            code="underidentified",
        )
    basis = orthonormalize_columns(demeaned[:, is_independent], weights)[0]
    lagged = np.column_stack([values[index] for index in indices])
    residuals = Residualizer(absorber, basis, weights)(lagged)
    covariance = residuals.T * weights @ residuals / weights.sum()
    return LookAheadCorrection(
        indices, participation[:, None] * residuals, participation[:, None, None] * covariance
    )


def _is_filtered_lag(design: Design, term: Term) -> bool:
    return not (term.is_classical or term.cross_row_draws) and all(
        score.measure.filtered_mean is not None
        and design.panel.lookups[name.column].shift + name.shift < 0
        for name, score in term.scores.items()
    )
