"""The reliability of each latent term within a model."""

import numpy as np
import pandas as pd

from probdem.analysis.covariance.score_error import compute_row_error_covariances
from probdem.analysis.solvers import Problem
from probdem.analysis.solvers.algebra import find_independent_columns, orthonormalize_columns
from probdem.analysis.solvers.threads import limit_blas_threads


@limit_blas_threads()
def compute_reliability(problem: Problem) -> pd.Series:
    """Return S / (S + V) for each latent term, or NaN for a collinear one.

    After the fixed effects and the other columns are partialled out, V is the summed posterior
    variance, and S = m'm - V/D is the sum of squares of the means of D draws, less their Monte
    Carlo noise.
    """
    design, absorber = problem.design, problem.absorber
    means, weights = design.means, design.weights
    reliabilities = []
    for index, term in enumerate(design.terms):
        others = [c.evaluate(means) for c in design.columns if index not in c.term_indices]
        matrix = np.column_stack([*others, term.mean])
        demeaned = absorber(matrix)
        is_independent = find_independent_columns(demeaned, matrix, weights)
        if not is_independent[-1]:
            reliabilities.append(np.nan)
            continue
        basis, inverse_factor = orthonormalize_columns(demeaned[:, is_independent], weights)
        covariances = compute_row_error_covariances([term], absorber, basis[:, :-1], weights)
        error = weights @ covariances[:, 0, 0]
        signal = max(inverse_factor[-1, -1] ** -2 - error / term.draws_in_mean, 0)
        reliabilities.append(signal / (signal + error))
    return pd.Series(reliabilities, [term.label for term in design.terms], float, "reliability")
