"""A model's latent terms on arbitrary rows: their expected values and error covariances.

A value assigned to a score is taken as the true value, without error. A row's observed score
retains its error, also under an additive shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from probdem.analysis.formula import Design, Term
from probdem.analysis.formula.prediction_rows import PredictionRows
from probdem.analysis.results.effects.new_data import MatchedRows
from probdem.draws.thinning import select_draw_indices
from probdem.expressions.syntax import Name

_MAX_CELLS = 1_000_000  # rows x draws for each term; averages over many rows need few draws
_MIN_DRAWS = 12
_RIDGE = 1e-10  # relative; a row's posterior covariance of terms can be singular


@dataclass(frozen=True, eq=False)
class FittedTerms:
    """The values that the estimation method used for the latent terms, on the sample's rows."""

    values: Sequence[np.ndarray]  # for each term, (rows,)
    error_covariances: np.ndarray | None = None  # rows x terms x terms; None for the posterior's
    is_error_free: bool = False  # posterior means are treated as measured without error


@dataclass(frozen=True, eq=False)
class LatentValues:
    values: list[np.ndarray]  # for each term, (rows,)
    error_covariances: np.ndarray | None  # rows x terms x terms; only for a nonlinear model
    is_assigned: np.ndarray  # rows x terms: an assigned value replaces the observed score


class LatentTermEvaluator:
    """Evaluates the latent terms under any scenario for one set of rows, caching their draws."""

    def __init__(
        self, design: Design, fitted: FittedTerms, matched: MatchedRows, *, is_nonlinear: bool
    ) -> None:
        self.design, self.fitted, self.is_nonlinear = design, fitted, is_nonlinear
        self.sample_indices, rows = matched.sample_indices, matched.rows
        self.baseline_rows = PredictionRows(
            rows.positions, rows.reader, rows.fitted_variables, rows.is_fitted_panel
        )
        self.regressor_indices = sorted(
            {index for column in design.columns for index in column.term_indices}
        )
        self.n_draws = min(design.n_draws, max(_MAX_CELLS // len(design.rows), _MIN_DRAWS))
        self._score_draws: dict[Name, np.ndarray] = {}
        self._term_draws: dict[int, np.ndarray] = {}

    def evaluate_terms(self, rows: PredictionRows) -> LatentValues:
        """Evaluate each term t on `rows`, which are the matched rows with any changes.

        With assigned scores the value is t(scores). Otherwise it is t(posterior means) + a, for the
        method's adjustment a. A changed nonlinear term is instead averaged over the changed draws,
        and receives a minus the baseline Jensen gap, which that average already contains.
        """
        terms = self.design.terms
        values = [np.zeros(len(rows))] * len(terms)
        for index in self.regressor_indices:
            values[index] = _evaluate_term(terms[index], rows)[:, 0]
        has_error = np.zeros((len(rows), len(terms)), bool)
        if self.fitted.is_error_free or not terms:
            return LatentValues(values, None, np.zeros_like(has_error))
        draw_changes = {}
        for index in self.regressor_indices:
            term = terms[index]
            has_error[:, index] = is_observed = _find_observed_rows(term, rows)
            if not is_observed.any():
                continue
            adjustment = self._compute_adjustment(index)
            expected = values[index] + adjustment
            is_changed = any(rows.is_changed(factor.expression) for factor in term.factors)
            if _is_row_wise_function(term) and is_changed:
                draws = _evaluate_term(term, rows, self._get_score_draws(term))
                draw_changes[index] = np.nan_to_num(draws - self._get_term_draws(index))
                expected = draws.mean(axis=1) + adjustment - self._compute_jensen_gap(index)
            values[index] = np.where(is_observed, expected, values[index])
        covariances = None
        if self.is_nonlinear and has_error.any():
            covariances = self._propagate_errors(draw_changes, has_error)
        is_regressor = np.isin(np.arange(len(terms)), self.regressor_indices)
        return LatentValues(values, covariances, ~has_error & is_regressor)

    def _compute_adjustment(self, term_index: int) -> np.ndarray:
        """Return the fitted value minus the term at the posterior means, of shape (rows,).

        A row outside the estimation sample is not calibrated, and receives only the Jensen gap.
        """
        term = self.design.terms[term_index]
        adjustment = (self.fitted.values[term_index] - term.plug_in)[self.sample_indices]
        if (is_new := self.sample_indices < 0).any():
            jensen_gap = self._compute_jensen_gap(term_index) if _is_row_wise_function(term) else 0
            adjustment = np.where(is_new, jensen_gap, adjustment)
        return np.asarray(adjustment)

    def _compute_jensen_gap(self, term_index: int) -> np.ndarray:
        """Return the term's mean over draws minus its value at the posterior means, (rows,)."""
        plug_in = _evaluate_term(self.design.terms[term_index], self.baseline_rows)[:, 0]
        return np.nan_to_num(self._get_term_draws(term_index).mean(axis=1) - plug_in)

    def _get_score_draws(self, term: Term) -> dict[Name, np.ndarray]:
        for name in term.scores:
            if name not in self._score_draws:
                self._score_draws[name] = self._read_centered_draws(name)
        return {name: self._score_draws[name] for name in term.scores}

    def _read_centered_draws(self, name: Name) -> np.ndarray:
        """Return thinned draws of a score (rows x draws), centered on its fitted value."""
        reader, positions = self.baseline_rows.reader, self.baseline_rows.positions
        assert reader
        if name.column not in reader.panel.scores:  # every row is assigned a value
            return np.zeros((len(positions), self.n_draws))
        score = reader.read_score(name)
        draw_indices = select_draw_indices(score.measure.n_draws, self.n_draws)
        sides = [score.measure.values[np.ix_(rows[positions], draw_indices)] for rows in score.rows]
        draws = score.combine(*sides) if score.combine else sides[0]
        center = self.baseline_rows.select_rows(score.mean)
        for index, term in enumerate(self.design.terms):
            if term.plain_score and name in term.scores:
                center = center + self._compute_adjustment(index)
        return np.asarray(draws + (center - draws.mean(axis=1))[:, None])

    def _get_term_draws(self, term_index: int) -> np.ndarray:
        """Return thinned draws of the term on the baseline rows, rows x draws."""
        if term_index not in self._term_draws:
            term = self.design.terms[term_index]
            if term.cross_row_draws:
                draw_indices = select_draw_indices(term.n_draws, self.n_draws)
                draws = term.get_draws(slice(None), slice(0, term.n_draws))[:, draw_indices]
                draws = draws[self.sample_indices] * (self.sample_indices >= 0)[:, None]
            else:
                draws = _evaluate_term(term, self.baseline_rows, self._get_score_draws(term))
            self._term_draws[term_index] = draws
        return self._term_draws[term_index]

    @cached_property
    def _scaled_deviations(self) -> np.ndarray:
        """Rows x terms x draws: (draw - mean) / sqrt(n_draws - 1)."""
        draws = np.zeros((len(self.sample_indices), len(self.design.terms), self.n_draws))
        for index in self.regressor_indices:
            draws[:, index] = np.nan_to_num(self._get_term_draws(index))
        return (draws - draws.mean(axis=2, keepdims=True)) / np.sqrt(self.n_draws - 1)

    @cached_property
    def _posterior_covariances(self) -> np.ndarray:
        """Rows x terms x terms."""
        return np.asarray(self._scaled_deviations @ self._scaled_deviations.mT)

    @cached_property
    def _baseline_covariances(self) -> np.ndarray:
        """Rows x terms x terms: the method's error covariance, or the posterior's in a new row."""
        if self.fitted.error_covariances is None:
            return self._posterior_covariances
        covariances = self.fitted.error_covariances[self.sample_indices]
        if (is_new := self.sample_indices < 0).any():
            covariances[is_new] = self._posterior_covariances[is_new]
        return covariances

    def _propagate_errors(
        self, draw_changes: dict[int, np.ndarray], has_error: np.ndarray
    ) -> np.ndarray:
        """Return B S B' in each row (rows x terms x terms), for the baseline error covariance S.

        B is the identity plus, for each changed term, the regression over draws of its change (rows
        x draws) on the baseline terms. For example, the error of (x + 1)² is that of x² plus twice
        that of x. Entries are zero for terms where `has_error` (rows x terms) is False.
        """
        covariances, identity = self._baseline_covariances, np.eye(has_error.shape[1])
        if draw_changes:
            variances = self._posterior_covariances.diagonal(axis1=1, axis2=2)[:, :, None]
            moments = self._posterior_covariances + (_RIDGE * variances + 1e-30) * identity
            loadings = np.tile(identity, (len(covariances), 1, 1))
            for index, change in draw_changes.items():
                cross_moments = self._scaled_deviations @ change[:, :, None]
                cross_moments /= np.sqrt(self.n_draws - 1)
                loadings[:, index] += np.linalg.solve(moments, cross_moments)[:, :, 0]
            covariances = loadings @ covariances @ loadings.mT
        return np.asarray(covariances * has_error[:, :, None] * has_error[:, None, :])


def _is_row_wise_function(term: Term) -> bool:
    return not term.plain_score and not term.cross_row_draws


def _evaluate_term(
    term: Term, rows: PredictionRows, score_draws: dict[Name, np.ndarray] | None = None
) -> np.ndarray:
    """Return the product of the term's factors: rows x 1, or rows x draws given `score_draws`."""
    product = np.ones(1)
    for factor in term.factors:
        product = product * rows.evaluate_numeric(factor.expression, score_draws)
    return product


def _find_observed_rows(term: Term, rows: PredictionRows) -> np.ndarray:
    """Return a mask of the rows in which the term contains a score that is not assigned a value."""
    masks = [
        rows.get_additive_mask(factor.label) & rows.get_additive_mask(name.column)
        for factor in term.factors
        for name in factor.scores
    ]
    return np.asarray(np.any(masks, axis=0))
