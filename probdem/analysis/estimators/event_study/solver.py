"""Effects by horizon, corrected for uncertain onsets.

Let B[g, t] be a basis for the effect of cohort g in year t. Given the measure's evidence, the
outcome's expectation is unit and year effects plus X θ + C γ, where X is the posterior mean of B
and C holds the controls. With the instruments Z of `Cohorts.build_instruments`, the estimates solve

    Z'(y - X θ - C γ) = 0.

Z'y averages Sun and Abraham's estimates over the possible onsets, which blurs the effects across
horizons and makes a false earlier trend. Z'X is that blur, which the solution inverts. With known
onsets, Z'X is diagonal in the horizons, and θ is Sun and Abraham's estimator.
"""

from dataclasses import dataclass

import numpy as np

from probdem.analysis.estimators.event_study.cohorts import Cohorts
from probdem.analysis.estimators.event_study.specification import EventStudySpec
from probdem.errors import EstimationError
from probdem.messages import format_list

# Expected numbers of units.
MIN_TRANSITIONS = 5
MIN_NEVER_TREATED = 2
MIN_HORIZON_TRANSITIONS = 1 - 1e-9
# Cohorts' deviations from the average effect are piecewise linear in the onset and the horizon.
_ONSET_KNOT_COUNT = 4
_DEVIATION_HORIZON_KNOTS = (0, 4, 16)
# A share of the deviations' total weight. It keeps them finite where few cohorts identify them.
_DEVIATION_RIDGE = 1e-3
_MAX_CONDITION_NUMBER = 1e10


@dataclass(frozen=True, eq=False)
class EventSolution:
    """For H horizons, of which `params` has the effects."""

    params: np.ndarray  # (H,)
    influence: np.ndarray  # (rows, H): params = influence' outcome
    indicators: np.ndarray  # (rows, H): the probability that a row is at each horizon
    residuals: np.ndarray  # (rows,), which include the fixed effects and the cohorts' deviations
    cell_effects: np.ndarray  # (G, T): the fitted effect of each cohort in each year
    horizon_weights: np.ndarray  # (H,): the expected weight of the treated rows
    horizon_counts: np.ndarray  # (H,): the expected number of treated units
    cohorts: Cohorts


def solve_event_study(cohorts: Cohorts, spec: EventStudySpec) -> EventSolution:
    sample, draw_count = cohorts.sample, cohorts.draw_cohorts.shape[1]
    _validate_unit_counts(cohorts, spec)
    average_basis = _build_horizon_basis(cohorts, spec)
    deviation_basis, ridge = _build_deviation_basis(cohorts)
    basis = np.dstack([average_basis, deviation_basis])
    reported = np.arange(len(spec.horizons))
    deviations = np.arange(average_basis.shape[2], basis.shape[2])
    instruments = cohorts.build_instruments(basis)
    regressors = np.hstack([cohorts.average_rows(basis), sample.controls])
    blur = instruments.T @ regressors
    blur[deviations, deviations] += ridge
    horizon_weights = np.tensordot(cohorts.comparison_weights, basis[:, :, reported])
    if draw_count > 1:
        # Z and X share their draws. Removing each draw's product with itself, which is diagonal,
        # leaves an unbiased estimate of Z'X.
        blur[reported, : basis.shape[2]] *= draw_count / (draw_count - 1)
        blur[reported, reported] -= horizon_weights / (draw_count - 1)
    sizes = np.tensordot(cohorts.comparison_weights, basis**2)
    sizes[deviations] += ridge
    sizes = np.append(sizes, sample.weights @ sample.demean_units(sample.controls) ** 2)
    inverse = _invert_blur(blur, np.sqrt(sizes), spec)
    params = inverse @ (instruments.T @ sample.outcome)
    return EventSolution(
        params=params[reported],
        influence=instruments @ inverse[reported].T,
        indicators=regressors[:, reported],
        residuals=sample.outcome
        - np.delete(regressors, deviations, 1) @ np.delete(params, deviations),
        cell_effects=basis @ params[: basis.shape[2]],
        horizon_weights=horizon_weights,
        horizon_counts=np.tensordot(cohorts.comparison_counts, basis[:, :, reported]),
        cohorts=cohorts,
    )


def _invert_blur(blur: np.ndarray, scales: np.ndarray, spec: EventStudySpec) -> np.ndarray:
    """Invert Z'X (k, k). `scales` (k,) are the square roots of its diagonal's natural sizes."""
    products = np.outer(scales, scales)
    if np.linalg.cond(blur / products) > _MAX_CONDITION_NUMBER:
        raise EstimationError(
            f"The effects of {spec.treatment} are not identified: either its draws do not tell the "
            "units' dates apart, or a control is collinear with the horizons.",
            code="not_identified",
        )
    return np.asarray(np.linalg.inv(blur / products) / products)


def _validate_unit_counts(cohorts: Cohorts, spec: EventStudySpec) -> None:
    if cohorts.never_treated_count < MIN_NEVER_TREATED:
        raise EstimationError(
            f"{spec.treatment} leaves {cohorts.never_treated_count:.3g} units untreated to compare "
            f"with, on average over its draws; at least {MIN_NEVER_TREATED} are required. Drop "
            "the last years, so that the latest units to be treated serve as the comparison.",
            code="too_few_untreated",
        )
    if cohorts.transition_count < MIN_TRANSITIONS:
        raise EstimationError(
            f"{spec.treatment} has too few transitions: {cohorts.transition_count:.3g} on average "
            f"over its draws, among units that are observed at the reference horizon, "
            f"{spec.reference}. At least {MIN_TRANSITIONS} are required. Add units or years, or "
            "change the rule of the transition.",
            code="too_few_transitions",
        )


def _build_horizon_basis(cohorts: Cohorts, spec: EventStudySpec) -> np.ndarray:
    """Return a basis (G, T, k) for the average effect, starting with the horizons' indicators.

    An uncertain onset mixes other horizons into those requested, so all are modeled. Beyond the
    requested range, the effect is linear between knots whose spacing doubles.
    """
    is_finite = np.isfinite(cohorts.horizons)
    horizons, indices = np.unique(cohorts.horizons[is_finite], return_inverse=True)
    counts = np.bincount(indices, cohorts.comparison_counts[is_finite])
    supported = horizons[counts >= MIN_HORIZON_TRANSITIONS]
    if len(unsupported := np.setdiff1d(spec.horizons, supported)):
        raise EstimationError(
            f"The horizons {format_list(unsupported)} are outside the data: less than one unit is "
            "observed that many years from its transition. The data have horizons from "
            f"{supported.min():.0f} to {supported.max():.0f}.",
            code="horizon_out_of_range",
        )
    first, last = min(spec.horizons[0], spec.reference), max(spec.horizons[-1], 0)
    distances = np.maximum(np.maximum(first - supported, supported - last), 1).astype(int)
    is_knot = distances & (distances - 1) == 0
    knots = np.union1d(supported[is_knot], [spec.reference])
    order = [*spec.horizons, *np.setdiff1d(knots, [*spec.horizons, spec.reference])]
    basis = _interpolate_knots(cohorts.horizons, knots)[:, :, np.searchsorted(knots, order)]
    return np.asarray(basis * is_finite[:, :, None])


def _build_deviation_basis(cohorts: Cohorts) -> tuple[np.ndarray, np.ndarray]:
    """Return a basis (G, T, k) for cohorts' deviations, and its ridge penalties (k,).

    Without it, cohorts whose dates are better known would count for more than their share. It has
    a weighted mean of zero at each horizon, so the other coefficients remain average effects.
    """
    weights, years = cohorts.comparison_weights, cohorts.sample.years
    is_treated = np.isfinite(cohorts.horizons) & (cohorts.horizons >= 0)
    horizons = np.where(is_treated, cohorts.horizons, -1).astype(int)
    knots = np.linspace(years[0], years[-1], _ONSET_KNOT_COUNT)
    by_onset = _interpolate_knots(cohorts.onsets, knots)[:, None, :].repeat(len(years), axis=1)
    # The last row takes the untreated cells. A horizon without weight keeps the overall mean.
    totals = np.zeros((horizons.max() + 2, _ONSET_KNOT_COUNT))
    np.add.at(totals, horizons, weights[:, :, None] * by_onset)
    totals += 1e-12 * totals.sum(axis=0)
    by_onset -= (totals / totals.sum(axis=1, keepdims=True))[horizons]
    by_horizon = _interpolate_knots(horizons, _DEVIATION_HORIZON_KNOTS) * is_treated[:, :, None]
    basis = np.reshape(by_onset[:, :, :, None] * by_horizon[:, :, None, :], (*horizons.shape, -1))
    total_weights = np.tensordot(weights, by_horizon**2) + cohorts.sample.weights.mean()
    return basis, _DEVIATION_RIDGE * np.tile(total_weights, _ONSET_KNOT_COUNT)


def _interpolate_knots(points: np.ndarray, knots: np.ndarray | tuple[int, ...]) -> np.ndarray:
    """Return the piecewise linear basis (..., knots) at `points`, constant beyond the knots."""
    return np.stack([np.interp(points, knots, values) for values in np.eye(len(knots))], axis=-1)
