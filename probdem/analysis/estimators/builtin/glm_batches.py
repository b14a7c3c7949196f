"""A generalized linear model on a block of draws at a time. Arrays are (n_rows, n_draws).

Newton's method spends its time on the fixed effects' system, which changes with the weights. Chord
steps, under the weights of the fit on the posterior means, converge to the same solution and share
that system, so they run first. An exact Newton step then finishes each draw and gives its
covariance.

The arrays are in single precision. That is accurate because the columns are first orthonormalized
in double precision, and the coefficients are sums of steps from the fit on the means.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import numpy as np
from scipy import linalg

from probdem.analysis.covariance.sandwich import compute_sandwich
from probdem.analysis.estimators.builtin.linear_batches import Batch, split_columns
from probdem.analysis.model import Model
from probdem.analysis.solvers import Solution
from probdem.analysis.solvers.algebra import orthonormalize_columns
from probdem.analysis.solvers.families import Logit, Poisson
from probdem.analysis.solvers.fixed_effects import Absorber, BatchAbsorber

# The last step's size. It leaves an error of its square under a canonical link, but Fisher scoring
# converges only linearly under another.
_CANONICAL_STEP_TOLERANCE, _STEP_TOLERANCE = 2e-4, 2e-5
# Relative to the diagonal of the fixed effects' system; they bound the effect of float32 rounding.
_CHORD_RIDGE, _NEWTON_RIDGE = 1e-4, 2e-6
_MAX_CHORD_STEPS, _MAX_NEWTON_STEPS = 8, 6
_SUMMED_ROWS = 5000


@dataclass(eq=False)
class _Iterate:
    """The state of a block's fits, in the basis Z = [observed basis, `latent_basis`]."""

    predictor: np.ndarray
    latent_basis: list[np.ndarray]  # each draw's latent columns, orthonormal as the observed basis
    to_params: np.ndarray  # maps coefficients on Z to the model's, (n_draws, k, k)
    coefficients: np.ndarray  # on Z, in double precision, (k, n_draws)


class GlmBatchSolver:
    def __init__(self, model: Model, mean_fit: Solution) -> None:
        self.model, design = model, model.design
        self.observed, self.latent_columns, self.order = split_columns(design)
        self.latent_means = np.array([c.evaluate(design.means) for c in self.latent_columns])
        demeaned = mean_fit.absorber(np.hstack([self.observed, self.latent_means.T]))
        basis, self.basis_to_params = orthonormalize_columns(demeaned, mean_fit.weights)
        self.mean_coefficients = linalg.solve_triangular(
            self.basis_to_params, mean_fit.params[np.argsort(self.order)]
        )
        start = self.n_observed = self.observed.shape[1]
        self.basis = basis[:, :start].astype(np.float32)
        latent_part = basis[:, start:] @ self.mean_coefficients[start:]
        self.mean_basis, self.observed_predictor, self.outcome, self.mean_weights = (
            np.ascontiguousarray(array, np.float32)[..., None]
            for array in (
                basis[:, start:].T,
                mean_fit.linear_predictor - latent_part,
                design.outcome,
                mean_fit.weights,
            )
        )
        is_canonical = isinstance(model.problem.family, Logit | Poisson)
        self.tolerance = _CANONICAL_STEP_TOLERANCE if is_canonical else _STEP_TOLERANCE
        is_weighted = (design.weights != 1).any()
        self.row_weights = design.weights.astype(np.float32)[:, None] if is_weighted else None
        self.fixed_effects = mean_fit.absorber.fixed_effects
        self.chord_absorber = Absorber(self.fixed_effects, mean_fit.weights, _CHORD_RIDGE)
        if self.fixed_effects.effects:
            self.batch_absorber = BatchAbsorber(self.fixed_effects, _NEWTON_RIDGE)
        self.groupings = [g.membership.astype(np.float32) for g in model.dependence.groupings]

    def solve_batch(self, draws: slice) -> Batch | None:
        """Return None if a draw does not converge quickly; the general solver then takes over."""
        values = [term.get_draws(slice(None), draws) for term in self.model.design.terms]
        x = []
        for column in self.latent_columns:
            factors = [values[index] for index in column.term_indices]
            if (column.observed != 1).any():
                factors.append(column.observed[:, None])
            x.append(reduce(np.multiply, factors))
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            iterate = self._initialize_iterate(x)
            self._run_chord_steps(iterate)
            for _ in range(_MAX_NEWTON_STEPS):
                if batch := self._take_newton_step(x, iterate):
                    return batch
        return None

    def _initialize_iterate(self, x: Sequence[np.ndarray]) -> _Iterate:
        """Orthonormalize `x` by draw, and start at the coefficients of the fit on the means.

        Those apply to the residualized columns, so the start is already correct to first order in
        the part of the error that the fixed effects and the observed columns absorb.
        """
        start, n_draws = self.n_observed, x[0].shape[1]
        errors = [column - mean[:, None] for column, mean in zip(x, self.latent_means, strict=True)]
        iterate = _Iterate(
            predictor=self.observed_predictor,
            latent_basis=[],
            to_params=np.tile(self.basis_to_params, (n_draws, 1, 1)),
            coefficients=np.tile(self.mean_coefficients[:, None], n_draws),
        )
        for index, mean_column in enumerate(self.mean_basis, start):
            factors = self.basis_to_params[start : index + 1, index]
            summands = map(np.multiply, errors, factors, strict=False)
            column = reduce(np.add, summands).astype(np.float32)
            column += mean_column
            fitted, loadings = self._project_columns(self.mean_weights * column, iterate)
            column -= fitted
            iterate.predictor = (
                np.float32(self.mean_coefficients[index]) * column + iterate.predictor
            )
            norms = np.sqrt(_sum_products(self.mean_weights * column, column))
            column /= norms
            iterate.latent_basis.append(column)
            iterate.coefficients[index] *= norms
            to_params = iterate.to_params
            to_params[:, :, index] -= np.matvec(to_params[:, :, :index], loadings.T)
            to_params[:, :, index] /= norms[:, None]
        return iterate

    def _run_chord_steps(self, iterate: _Iterate) -> None:
        """Iterate η ← η + X (X'WX)⁻¹ X's(η), with fixed weights W and s the likelihood's scores."""
        previous_size = np.nan
        for _ in range(_MAX_CHORD_STEPS):
            scores = self.model.problem.family.compute_scores(self.outcome, iterate.predictor)
            scores = self._apply_row_weights(scores)
            step, coefficients = self._project_columns(scores, iterate)
            iterate.predictor += step
            iterate.coefficients += coefficients
            size = max(step.max(), -step.min())
            if size**2 / previous_size < self.tolerance / 2:  # the next step, at a linear rate
                break
            previous_size = size

    def _apply_row_weights(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32, copy=False)
        return values if self.row_weights is None else values * self.row_weights

    def _project_columns(
        self, weighted: np.ndarray, iterate: _Iterate
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return X (X'WX)⁻¹ X' `weighted`, and its coefficients on the observed and latent bases.

        X consists of the fixed effects and those two bases.
        """
        coefficients = [self.basis.T @ weighted]
        fitted = np.dot(self.basis, coefficients[0])
        if self.fixed_effects.effects:
            totals = (self.batch_absorber.membership @ weighted).astype(float)
            effects = self.chord_absorber.solve_coefficients(totals)
            fitted += self.batch_absorber.dummies @ effects.astype(np.float32)
        for column in iterate.latent_basis:
            coefficients.append(_sum_products(column, weighted))
            fitted += column * coefficients[-1]
        return fitted, np.vstack(coefficients)

    def _compute_scores_and_weights(self, predictor: np.ndarray) -> list[np.ndarray]:
        """Return (y - μ) μ' / V(μ) and μ'² / V(μ), each times the rows' weights."""
        family = self.model.problem.family
        if isinstance(family, Logit):  # μ' = V(μ), so no ratio requires double precision
            scores = family.compute_scores(self.outcome, predictor)
            weights = self.outcome - scores
            weights *= 1 - weights
        else:
            mean, derivative = family.invert_link(predictor.astype(float))
            ratio = derivative / family.compute_variance(mean)
            scores, weights = (self.outcome - mean) * ratio, derivative * ratio
        return [self._apply_row_weights(scores), self._apply_row_weights(weights)]

    def _take_newton_step(self, x: Sequence[np.ndarray], iterate: _Iterate) -> Batch | None:
        """Update `iterate` by one Fisher scoring step, and return the fits if it has converged."""
        scores, weights = self._compute_scores_and_weights(iterate.predictor)
        columns = [*self.basis.T[:, :, None], *iterate.latent_basis]
        step = np.zeros_like(scores)
        if self.fixed_effects.effects:
            weighted_columns = chain((weights * column for column in columns), [scores])
            *fits, step = self.batch_absorber.fit_effects(weights, weighted_columns)
            columns = [np.subtract(c, fit, out=fit) for c, fit in zip(columns, fits, strict=True)]
        else:
            columns = list(np.broadcast_arrays(*columns))
        moments = np.empty((scores.shape[1], len(columns), len(columns)))
        for i, column in enumerate(columns):
            weighted = weights * column
            for j in range(i + 1):
                moments[:, i, j] = moments[:, j, i] = _sum_products(weighted, columns[j])
        inverse = np.linalg.inv(moments)
        gradient = np.array([_sum_products(column, scores) for column in columns])
        change = np.matvec(inverse, gradient.T).T
        for column, coefficients in zip(columns, change.astype(np.float32), strict=True):
            step += column * coefficients
        iterate.predictor += step
        iterate.coefficients += change
        if not max(step.max(), -step.min()) < self.tolerance:
            return None
        step *= weights
        scores -= step

        def compute_meat(index: int) -> np.ndarray:
            totals = [self.groupings[index] @ (column * scores) for column in columns]
            by_draw = np.ascontiguousarray(np.transpose(totals, (2, 0, 1)), float)
            return np.asarray(by_draw @ by_draw.transpose(0, 2, 1))

        params = np.matvec(iterate.to_params, iterate.coefficients.T)
        bread = (iterate.to_params @ inverse)[:, self.order]
        covariance = compute_sandwich(self.model.dependence, bread, compute_meat, lambda: moments)
        return Batch(params[:, self.order], covariance, self._solve_levels(x, iterate, params))

    def _solve_levels(
        self, x: Sequence[np.ndarray], iterate: _Iterate, params: np.ndarray
    ) -> np.ndarray:
        """Return the large factors' coefficients, (n_draws, n_levels), given `params` by draw."""
        if (level_solver := self.model.problem.level_solver) is None:
            return np.empty((len(params), 0))
        observed_params, slopes = np.vsplit(params.T, [self.n_observed])
        fitted = self.observed @ observed_params + sum(map(np.multiply, x, slopes, strict=True))
        remainder = iterate.predictor - fitted - self.model.design.offset[:, None]
        return level_solver.solve_coefficients(remainder).T


def _sum_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return each column's inner product. A float32 sum of many rows would lose the small terms."""
    blocks = (slice(start, start + _SUMMED_ROWS) for start in range(0, len(left), _SUMMED_ROWS))
    sums = [np.einsum("ij,ij->j", left[rows], right[rows]) for rows in blocks]
    return np.asarray(np.sum(sums, axis=0, dtype=float), np.float32)
