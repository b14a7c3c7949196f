"""A linear model on a block of draws at a time. The observed columns are partialled out once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from probdem.analysis.covariance.panel_corrected import PanelCorrected
from probdem.analysis.covariance.sandwich import (
    Covariance,
    GroupTotals,
    compute_sandwich,
    estimate_dispersion,
)
from probdem.analysis.formula import Column, Design
from probdem.analysis.model import Model
from probdem.analysis.panel.scores import iter_draw_blocks
from probdem.analysis.solvers.algebra import orthonormalize_columns
from probdem.errors import EstimationError
from probdem.messages import format_draw

_MIN_CORRELATION_EIGENVALUE = 1e-12
_MIN_RELATIVE_NORM = 1e-9  # of a latent column in one draw, relative to its largest


@dataclass(frozen=True, eq=False)
class Batch:
    """The fits to a block of draws. Each array's first axis is the draw."""

    params: np.ndarray
    covariance: Covariance
    levels: np.ndarray


def split_columns(design: Design) -> tuple[np.ndarray, list[Column], np.ndarray]:
    """Return the observed columns' matrix, the latent columns, and the order that unsplits them."""
    latent = [column for column in design.columns if column.term_indices]
    observed = [column for column in design.columns if not column.term_indices]
    order = np.argsort([design.columns.index(column) for column in (*observed, *latent)])
    matrix = np.reshape([column.observed for column in observed], (-1, len(design.rows))).T
    return matrix, latent, order


@dataclass(frozen=True, eq=False)
class _PartialledColumn:
    residuals: np.ndarray  # (n_rows, n_draws), times the square root of the weights
    basis_coefficients: np.ndarray  # (n_observed, n_draws)
    level_coefficients: np.ndarray  # (n_levels, n_draws)


class LinearBatchSolver:
    """Least squares for each draw, by the Frisch-Waugh-Lovell theorem."""

    def __init__(self, model: Model) -> None:
        self.model, weights = model, model.design.weights
        observed, self.latent_columns, self.order = split_columns(model.design)
        demeaned = model.problem.absorber(observed)
        basis, self.basis_to_params = orthonormalize_columns(demeaned, weights)
        self.root_weights = None if (weights == 1).all() else np.sqrt(weights)[:, None]
        self.basis = basis if self.root_weights is None else basis * self.root_weights
        self.observed_level_coefficients = self._regress_on_levels(observed)
        self.group_totals = [
            GroupTotals(grouping.membership, self.basis) for grouping in model.dependence.groupings
        ]

    def iter_batches(self) -> Iterator[Batch]:
        design = self.model.design
        y = self._residualize_column((design.outcome - design.offset)[:, None])
        has_multiplier = [(column.observed != 1).any() for column in self.latent_columns]
        for draws in iter_draw_blocks(len(design.rows), design.n_draws):
            values = [term.get_draws(slice(None), draws) for term in design.terms]
            if design.outcome_term is not None:
                y = self._residualize_column(values[design.outcome_term] - design.offset[:, None])
            x = []
            for column, is_product in zip(self.latent_columns, has_multiplier, strict=True):
                latent = reduce(np.multiply, (values[index] for index in column.term_indices))
                if is_product:
                    latent = latent * column.observed[:, None]
                x.append(self._residualize_column(latent))
            yield self._solve_batch(x, y, draws.start, values[0].shape[1])

    def _regress_on_levels(self, values: np.ndarray) -> np.ndarray:
        level_solver = self.model.problem.level_solver
        return level_solver.solve_coefficients(values) if level_solver else values[:0]

    def _residualize_column(self, values: np.ndarray) -> _PartialledColumn:
        residuals = self.model.problem.absorber(values)
        if self.root_weights is not None:
            residuals *= self.root_weights
        coefficients = self.basis.T @ residuals
        residuals -= np.dot(self.basis, coefficients)
        return _PartialledColumn(residuals, coefficients, self._regress_on_levels(values))

    def _solve_batch(
        self, x: list[_PartialledColumn], y: _PartialledColumn, first_draw: int, n_draws: int
    ) -> Batch:
        """Solve b = (X'X)⁻¹ X'y on the partialled latent columns, for each of `n_draws` draws.

        With R the map from the observed columns' basis to their coefficients, and G and g the
        basis coefficients of X and y, the observed columns have the coefficients R (g - G b). The
        sandwich's bread is therefore [[R, -R G (X'X)⁻¹], [0, (X'X)⁻¹]].
        """
        to_params, dependence = self.basis_to_params, self.model.dependence
        n_observed, n_columns = len(to_params), len(self.order)
        latent = [column.residuals for column in x]
        outcome = np.broadcast_to(y.residuals, (len(y.residuals), n_draws))
        products = [[np.einsum("ij,ij->j", a, b) for b in [*latent, outcome]] for a in latent]
        moments = np.reshape(products, (len(x), len(x) + 1, n_draws)).transpose(2, 0, 1)
        inverse = _invert_moments(moments[:, :, :-1], first_draw)
        slopes = np.einsum("dij,dj->di", inverse, moments[:, :, -1])

        def subtract_latent(total: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
            return reduce(lambda rest, j: rest - parts[j] * slopes[:, j], range(len(x)), total)

        residuals = subtract_latent(outcome, latent)
        on_basis = [column.basis_coefficients for column in x]
        observed_params = to_params @ subtract_latent(y.basis_coefficients, on_basis)
        levels = subtract_latent(y.level_coefficients, [c.level_coefficients for c in x])
        levels = levels - self.observed_level_coefficients @ observed_params

        stacked_on_basis = np.reshape(on_basis, (len(x), n_observed, n_draws)).T
        bread = np.zeros((n_draws, n_columns, n_columns))
        bread[:, :n_observed, :n_observed] = to_params
        bread[:, :n_observed, n_observed:] = -to_params @ stacked_on_basis @ inverse
        bread[:, n_observed:, n_observed:] = inverse
        if dependence.uses_groups:
            latent_scores = [np.multiply(column, residuals, out=column) for column in latent]

        def compute_meat(index: int) -> np.ndarray:
            membership = dependence.groupings[index].membership
            latent_totals = ([membership @ scores] for scores in latent_scores)
            totals = np.concatenate([self.group_totals[index](residuals), *latent_totals])
            totals = np.ascontiguousarray(totals.transpose(2, 0, 1))
            return np.asarray(totals @ totals.transpose(0, 2, 1))

        def compute_iid_meat() -> np.ndarray:
            if isinstance(dependence, PanelCorrected):
                meats = []
                for draw in range(n_draws):
                    regressors = np.column_stack([self.basis, *(c[:, draw] for c in latent)])
                    meats.append(dependence.compute_meat(regressors, residuals[:, [draw]]))
                return np.array(meats)
            information = np.tile(np.eye(n_columns), (n_draws, 1, 1))
            information[:, n_observed:, n_observed:] = moments[:, :, :-1]
            sum_of_squares = np.einsum("ij,ij->j", residuals, residuals)[:, None, None]
            return np.asarray(information * estimate_dispersion(dependence, sum_of_squares))

        params = np.hstack([observed_params.T, slopes])[:, self.order]
        covariance = compute_sandwich(
            dependence, bread[:, self.order], compute_meat, compute_iid_meat
        )
        return Batch(params, covariance, levels.T)


def _invert_moments(moments: np.ndarray, first_draw: int) -> np.ndarray:
    """Invert each draw's X'X, (n_draws, k, k), or name the first draw in which it is singular."""
    norms = np.sqrt(moments.diagonal(axis1=1, axis2=2))
    with np.errstate(all="ignore"):
        correlations = np.nan_to_num(moments / norms[:, :, None] / norms[:, None, :])
    min_eigenvalues = np.linalg.eigvalsh(correlations).min(axis=1, initial=1)
    is_constant = (norms < _MIN_RELATIVE_NORM * norms.max(axis=0)).any(axis=1)
    if (is_singular := (min_eigenvalues < _MIN_CORRELATION_EIGENVALUE) | is_constant).any():
        raise EstimationError(
            f"The fit to {format_draw(first_draw + int(is_singular.argmax()))} failed: a latent "
            "term is constant in it, or collinear with the other terms.",
            code="collinear_terms",
        )
    return np.linalg.inv(moments)
