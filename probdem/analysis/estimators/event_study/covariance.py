"""The covariance of an event study's effects, and their degrees of freedom."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from probdem.analysis.covariance import Dependence
from probdem.analysis.covariance.leverage import MAX_DELETABLE_LEVERAGE, compute_effective_df
from probdem.analysis.covariance.sandwich import Covariance, combine_covariances
from probdem.analysis.estimators.event_study.solver import EventSolution
from probdem.analysis.model import Model
from probdem.analysis.solvers.algebra import (
    build_membership,
    clip_eigenvalues,
    compute_quadratic_forms,
)
from probdem.analysis.solvers.fixed_effects import Absorber
from probdem.columns import is_nested, renumber_codes

_MIN_INCLUSION = 1e-9  # keeps the unit effects of always-treated units defined
_MIN_TESTABLE_COUNT = 2.5  # fewer treated units leave almost no residual at a horizon


def compute_sampling_covariance(model: Model, solution: EventSolution) -> Covariance:
    """Return the cluster jackknife's Σ d d', with d = (I - M'X)⁻¹ M'e over a cluster's rows.

    M is the influence, X the indicators and e the residuals, the last two net of the fixed effects.
    The residuals include the error of each unit's onset, and its deviation from the average effect.
    """
    cohorts, dependence = solution.cohorts, model.dependence
    inclusion = (cohorts.probabilities @ cohorts.inclusion)[cohorts.sample.unit_indices]
    weights = cohorts.sample.weights * np.maximum(inclusion, _MIN_INCLUSION)
    absorber = Absorber(model.problem.absorber.fixed_effects, weights)
    within = absorber(np.column_stack([solution.indicators, solution.residuals]))
    matrices = []
    for grouping in dependence.groupings:
        products = _sum_outer_products(grouping.membership, solution.influence, within)
        complements = np.eye(len(solution.params)) - MAX_DELETABLE_LEVERAGE * products[:, :, :-1]
        deviations = np.linalg.solve(complements, products[:, :, -1:])[:, :, 0]
        matrices.append(deviations.T @ deviations)
    return combine_covariances(dependence, matrices)


def compute_shared_covariance(dependence: Dependence, solution: EventSolution) -> np.ndarray:
    """Return the covariance (H, H) due to errors in the onsets that different clusters share.

    In each draw, a unit's onset moves the estimates by M'(its effects - their posterior mean). The
    result is the covariance of the total over the units, less that within clusters, which the
    residuals already reflect.
    """
    cohorts, sample = solution.cohorts, solution.cohorts.sample
    unit_count, draw_count = cohorts.draw_cohorts.shape
    if draw_count == 1:
        return np.zeros((len(solution.params),) * 2)
    shifts = solution.cell_effects @ sample.sum_cells(solution.influence)  # (N, G, H)
    shifts -= cohorts.probabilities[:, None, :] @ shifts
    units = np.arange(unit_count)
    draw_shifts = shifts[units[:, None], cohorts.draw_cohorts]  # (N, draws, H)
    totals = draw_shifts.sum(axis=0)
    covariance = totals.T @ totals
    for codes in dependence.groups.values():
        if is_nested(sample.unit_indices, codes):
            clusters = np.empty(unit_count, int)
            clusters[sample.unit_indices] = renumber_codes(codes)
            membership = build_membership(clusters, units, unit_count)
            totals = (membership @ draw_shifts.reshape(unit_count, -1)).reshape(-1, len(covariance))
            covariance -= totals.T @ totals
            break
    return clip_eigenvalues(covariance / (draw_count - 1))


def build_df_limit(
    dependence: Dependence, solution: EventSolution
) -> Callable[[np.ndarray], np.ndarray]:
    """Return `Estimates.compute_max_df`: the effective number of clusters, minus 1."""
    scaled = solution.influence / np.sqrt(solution.cohorts.sample.weights)[:, None]
    variances = [
        _sum_outer_products(grouping.membership, scaled, scaled)
        for grouping in dependence.groupings
        if grouping.weight > 0
    ]
    return partial(_compute_max_df, variances, solution.horizon_counts >= _MIN_TESTABLE_COUNT)


def _compute_max_df(
    variances: list[np.ndarray], is_testable: np.ndarray, combinations: np.ndarray
) -> np.ndarray:
    """`variances` has each grouping's covariances (groups, H, H) under independent errors."""
    df = np.where((combinations[:, is_testable] != 0).any(axis=1), np.inf, 0)
    for matrices in variances:
        shares = compute_quadratic_forms(combinations, matrices)
        shares /= shares.sum(axis=0) + 1e-300
        df = np.minimum(df, compute_effective_df(shares, 1, 1, is_jackknife=True))
    return df


def _sum_outer_products(
    membership: sparse.csr_array, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """Return left' right over each group's rows, (groups, left columns, right columns)."""
    return np.stack([membership @ (column[:, None] * right) for column in left.T], axis=1)
