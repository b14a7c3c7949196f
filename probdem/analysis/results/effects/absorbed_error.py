"""The measurement error that fixed effects absorb, such as its mean within a country.

It cancels while a row retains its observed score. Once the score is assigned a value, the fixed
effects still contain the error: that increases a prediction's variance, and overdisperses the
linear predictor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from probdem.analysis.covariance.score_error import compute_predictor_errors
from probdem.analysis.formula import Design
from probdem.analysis.panel.scores import iter_draw_blocks
from probdem.analysis.results.effects.fixed_effect_projection import FixedEffectProjection
from probdem.analysis.solvers import Family
from probdem.errors import EstimationError
from probdem.messages import format_list, format_option

_MAX_DRAWS = 200  # sufficient for a minor component of a variance
_MAX_EXCESS_VARIANCE = 0.5  # `correct_overdispersion` is a first-order approximation
_DIFFERENCE_STEP = 1e-2


@dataclass(frozen=True, eq=False)
class AbsorbedError:
    design: Design
    projection: FixedEffectProjection  # onto the estimation sample
    term_values: Sequence[np.ndarray]  # for each latent term, (rows,)
    term_slopes: np.ndarray  # terms x rows: derivatives of the linear predictor
    linear_predictor: np.ndarray  # (rows,)
    _level_totals: dict[int, np.ndarray] = field(default_factory=dict)

    def compute_effect_errors(self, term_index: int, influence: np.ndarray) -> np.ndarray:
        """Return influence' E (sums x draws), the term's error in sums of fixed effects.

        `influence` is rows x sums, and E (rows x draws) is the term's error times its slope.
        """
        level_weights = self.projection.compute_level_weights(influence)
        return np.asarray(level_weights.T @ self._sum_errors_by_level(term_index))

    def compute_excess_variances(self, is_assigned: np.ndarray) -> np.ndarray:
        """Return each row's excess variance, from a rows x terms mask of the assigned terms."""
        patterns = is_assigned @ 2.0 ** np.arange(is_assigned.shape[1])
        excess_variances = np.zeros(len(patterns))
        for pattern in np.unique(patterns[patterns > 0]):
            has_pattern = patterns == pattern
            term_indices = np.flatnonzero(is_assigned[has_pattern.argmax()])
            excess_variances[has_pattern] = self._compute_excess_variance(term_indices)
        return excess_variances

    def _sum_errors_by_level(self, term_index: int) -> np.ndarray:
        """Return D'WE (levels x draws), with D and W as in `FixedEffectProjection`."""
        if term_index not in self._level_totals:
            terms, slopes = [self.design.terms[term_index]], self.term_slopes[[term_index]]
            blocks = iter_draw_blocks(len(self.design.rows), min(self.design.n_draws, _MAX_DRAWS))
            errors = (compute_predictor_errors(terms, slopes, draws) for draws in blocks)
            totals = [self.projection.sum_by_level(block) for block in errors]
            self._level_totals[term_index] = np.hstack(totals)
        return self._level_totals[term_index]

    def _compute_excess_variance(self, term_indices: np.ndarray) -> float:
        """Return v (1 + 2b), the variance that these terms' absorbed error adds to the predictor.

        v is the weighted variance over rows of the absorbed error PE, averaged over draws. vb is
        its covariance with the remainder of the linear predictor: b is the slope of that remainder
        on the projection of the terms' contribution. As in the calibration, the slope on the
        posterior mean is assumed to equal that on the true score. Shared error has b = 0.
        """
        projection, design = self.projection, self.design
        totals = np.sum([self._sum_errors_by_level(index) for index in term_indices], axis=0)
        weight_sum = projection.weights.sum()
        level_errors = projection.absorber.solve_coefficients(totals.copy())
        mean_squares = (level_errors * totals).sum(axis=0) / weight_sum
        means = projection.compute_level_weights(projection.weights / weight_sum)[:, 0] @ totals
        variance = np.sum(mean_squares - means**2) / (len(mean_squares) - 1)
        remainder_slope = 0.0
        if all(design.terms[index].error == "row" for index in term_indices):
            values = [self.term_values[index] for index in term_indices]
            centered = [column - column.mean() for column in values]
            contribution = np.sum(self.term_slopes[term_indices] * centered, axis=0)
            moments = np.cov(
                projection.project_vector(contribution),
                self.linear_predictor - contribution,
                aweights=design.weights,
            )
            remainder_slope = moments[0, 1] / (moments[0, 0] + 1e-300)
        excess_variance = variance * (1 + 2 * remainder_slope)
        if abs(excess_variance) > _MAX_EXCESS_VARIANCE:
            labels = format_list(design.terms[index].label for index in term_indices)
            raise EstimationError(
                f"Cannot predict at assigned values of {labels}: the measurement error that the "
                f"fixed effects absorb changes the linear predictor's variance by "
                f"{excess_variance:.2f}, and the correction is validated only up to "
                f"{_MAX_EXCESS_VARIANCE}. Use average slopes at the observed values, or "
                f"{format_option('scale', 'index')}.",
                code="excessive_measurement_error",
            )
        return float(excess_variance)


def correct_overdispersion(
    family: Family, linear_predictor: np.ndarray, excess_variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shift the linear predictor η so that its mean prediction is as if Var(η) were lower by v.

    For the inverse link h, the deconvolved mean h(η) - v h''(η) / 2 equals h(η*) to first order in
    v = `excess_variance`, where η* = η - (v / 2) (log h')'(η). Returns η* and dη*/dη, by central
    differences. All arrays have shape (rows,).
    """
    lower, center, upper = (
        np.log(family.invert_link(linear_predictor + step)[1])
        for step in (-_DIFFERENCE_STEP, 0, _DIFFERENCE_STEP)
    )
    first_derivative = (upper - lower) / (2 * _DIFFERENCE_STEP)
    second_derivative = (upper - 2 * center + lower) / _DIFFERENCE_STEP**2
    corrected = linear_predictor - excess_variance / 2 * first_derivative
    return corrected, 1 - excess_variance / 2 * second_derivative
