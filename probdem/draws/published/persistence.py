"""Inference on the errors' lag-1 autocorrelation (persistence) from published means and sds.

An error that is constant over time does not affect the means' changes, so the data give only a
lower bound.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from probdem.draws.published.panel_index import PanelIndex

MAX_PERSISTENCE = 0.999  # at 1, fixed effects would leave only rounding error to calibrate on
# The correction 1 / (1 - error share) diverges. An inferred error model may at most triple a slope.
MAX_INFERRED_ERROR_SHARE = 2 / 3
_BISECTION_STEPS = 20
_MIN_DENOMINATOR = 1e-300  # avoids division by zero
_MAX_VARIANCE_RATIO = 1e12  # avoids overflow when it is squared
# The finite differences that bound the persistence: (order, spacing in multiples of the modal gap).
_DIFFERENCES = ((1, 1), (2, 1), (3, 1), (1, 2), (1, 5), (1, 10))
# In sds of the error. A change much smaller than the bandwidth counts as no change.
RUN_BANDWIDTHS = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def estimate_random_walk_persistence(index: PanelIndex, mean: np.ndarray, sd: np.ndarray) -> float:
    """Estimate the persistence of a posterior's errors, assuming a random-walk prior.

    `mean` and `sd` have shape (rows,). Over pairs of consecutive rows, the ratio
    q = Σ (mean[t] - mean[t - 1])² / Σ sd[t] sd[t - 1] estimates (1 - p)² / p, where p is the
    errors' correlation at the modal gap. Its root in (0, 1] is p = 2 / (2 + q + sqrt(q² + 4q)),
    and the annual persistence is p ** (1 / modal gap).
    """
    if not index.modal_gap:
        return 0.0
    previous, current = index.find_sequences(2, index.modal_gap).T
    squared_changes = np.sum((mean[current] - mean[previous]) ** 2)
    ratio = squared_changes / max(sd[current] @ sd[previous], _MIN_DENOMINATOR)
    ratio = min(ratio, _MAX_VARIANCE_RATIO)
    correlation = 2 / (2 + ratio + np.sqrt(ratio**2 + 4 * ratio))
    return float(min(correlation ** (1 / index.modal_gap), MAX_PERSISTENCE))


def compute_run_bound(
    index: PanelIndex, mean: np.ndarray, sd: np.ndarray, bandwidth: float
) -> float:
    """Return a lower bound on the persistence, from years in which the estimate barely changes.

    `mean` and `sd` are (rows,). An error can change only when its estimate does, so a few large
    changes do not make room for errors that change every year. Let z be a change in sds, and r the
    errors' correlation across it. For the bandwidth b, let

        g(z) = (1 - exp(-z² / 2b²)) / (1 - (1 + 2 / b²)^(-1/2))

    If z is the error's change, N(0, 2 - 2r), then E g(z) is concave in r and equals 1 - r at 0
    and 1, so it is at least 1 - r. An independent true change only increases it (Anderson 1955).
    The mean of g, plus two standard errors, therefore bounds the mean of 1 - r.
    """
    if not index.modal_gap:
        return 0.0
    previous, current = index.find_sequences(2, index.modal_gap).T
    variances = np.maximum(sd[previous] * sd[current], _MIN_DENOMINATOR**0.5)
    weights = variances / variances.sum()
    squares = (mean[current] - mean[previous]) ** 2 / variances
    scores = -np.expm1(-squares / (2 * bandwidth**2)) / (1 - (1 + 2 / bandwidth**2) ** -0.5)
    average = weights @ scores
    max_decay = average + 2 * np.linalg.norm(weights * (scores - average))
    return float(min(max(1 - max_decay, 0) ** (1 / index.modal_gap), MAX_PERSISTENCE))


@dataclass(frozen=True, eq=False)
class _SumOfSquares:
    """An observed quadratic form in the estimates, and the errors' expected contribution to it.

    For AR(1) errors of persistence p, the contribution is Σ sd_products[s, t] p ** lags[s, t].
    """

    observed: float
    sd_products: np.ndarray  # products of the errors' sds, weighted by the quadratic form
    lags: np.ndarray

    def compute_error_share(self, persistence: float) -> float:
        expected = np.sum(self.sd_products * persistence**self.lags)
        return float(expected / max(self.observed, _MIN_DENOMINATOR))


@dataclass(frozen=True, eq=False)
class PersistenceBound:
    """A lower bound on the persistence of classical errors. `estimate` and `sd` are (rows,).

    Classical errors add to the variance of the estimates' changes. A persistence is therefore
    impossible if the errors alone would produce larger changes than are observed.
    """

    index: PanelIndex
    estimate: np.ndarray
    sd: np.ndarray

    @cached_property
    def _difference_sums(self) -> list[_SumOfSquares]:
        """Σ (w . estimate[sequence])² over sequences, for each finite difference's weights w."""
        if not self.index.modal_gap:
            return []
        sums = []
        for order, gap_count in _DIFFERENCES:
            spacing = gap_count * self.index.modal_gap
            rows = self.index.find_sequences(order + 1, spacing)
            if not len(rows):
                continue
            weights = np.diff(np.eye(order + 1), order)[:, 0]
            # Allows for about two standard errors of sampling variation in the observed sum.
            tolerance_factor = 1 + 2 * np.sqrt(4 * gap_count / len(rows))
            observed = tolerance_factor * np.sum((self.estimate[rows] @ weights) ** 2)
            weighted_sd = self.sd[rows] * weights
            offsets = spacing * np.arange(order + 1)
            lags = np.abs(np.subtract.outer(offsets, offsets))
            sums.append(_SumOfSquares(observed, weighted_sd.T @ weighted_sd, lags))
        return sums

    @cached_property
    def _within_unit_sum(self) -> _SumOfSquares:
        """Σ (estimate - unit mean)², whose quadratic form is I - 11ᵀ / n for a unit of n rows."""
        index = self.index
        sds = index.pivot_values(self.sd)
        sd_products = np.diag((sds**2).sum(axis=0)) - sds.T / np.bincount(index.units) @ sds
        observed = np.sum(index.demean_within_units(self.estimate) ** 2)
        return _SumOfSquares(observed, sd_products, index.lags)

    def compute_max_error_share(self, persistence: float) -> float:
        """Return the errors' largest share of a differenced sum of squares; over 1 is invalid."""
        return max(
            (total.compute_error_share(persistence) for total in self._difference_sums), default=0
        )

    @cached_property
    def min_persistence(self) -> float:
        """The persistence at which `compute_max_error_share` is 1."""
        return _solve_decreasing(self.compute_max_error_share, 1, 0, MAX_PERSISTENCE)

    @cached_property
    def min_plausible_persistence(self) -> float:
        """The largest of `min_persistence`, the run bounds, and the within-unit share's bound."""
        low = max(
            self.min_persistence,
            *(compute_run_bound(self.index, self.estimate, self.sd, b) for b in RUN_BANDWIDTHS),
        )
        error_share = self._within_unit_sum.compute_error_share
        return _solve_decreasing(error_share, MAX_INFERRED_ERROR_SHARE, low, MAX_PERSISTENCE)

    @cached_property
    def central_persistence(self) -> float:
        """The middle of the plausible range, or a lower value if the changes' reversals imply it.

        The changes of a random walk are uncorrelated, whereas consecutive changes of an AR(1) error
        have the covariance -sd² (1 - p)². The lower value equates that with the observed one.
        """
        low, spacing = self.min_plausible_persistence, self.index.modal_gap
        midpoint = self.interpolate_persistence(low, MAX_PERSISTENCE, 0.5)
        rows = self.index.find_sequences(3, spacing)
        first, second = np.diff(np.eye(3), axis=0)
        estimates, sds, offsets = self.estimate[rows], self.sd[rows], spacing * np.arange(3)
        observed = -(estimates @ first) @ (estimates @ second)
        if observed <= 0:
            return midpoint
        lags = np.abs(np.subtract.outer(offsets, offsets))
        reversals = _SumOfSquares(observed, -(sds * first).T @ (sds * second), lags)
        return _solve_decreasing(reversals.compute_error_share, 1, low, midpoint)

    def interpolate_persistence(self, low: float, high: float, fraction: float) -> float:
        """Solve v(p) = (1 - fraction) v(low) + fraction v(high) for the persistence p.

        v is the errors' share of the estimates' within-unit variance.
        """
        error_share = self._within_unit_sum.compute_error_share
        target = (1 - fraction) * error_share(low) + fraction * error_share(high)
        return _solve_decreasing(error_share, target, low, high)


def _solve_decreasing(
    function: Callable[[float], float], target: float, low: float, high: float
) -> float:
    """Solve function(x) = target on [low, high] by bisection, or return the nearer endpoint."""
    if function(low) <= target:
        return low
    if function(high) >= target:
        return high
    for _ in range(_BISECTION_STEPS):  # importing scipy.optimize would take longer than a fit
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) > target else (low, middle)
    return high
