"""Recover the coefficients of large factors, which a fit absorbs like fixed effects."""

import numpy as np
from scipy import linalg, sparse

from probdem.analysis.formula import CoefficientName, Design
from probdem.analysis.solvers.algebra import build_membership, weight_membership
from probdem.analysis.solvers.fixed_effects import Absorber, FixedEffects

MIN_PIVOT = 1e-11  # a dummy with a smaller unexplained share of its sum of squares is collinear


class LevelSolver:
    """Regresses columns on the large factors' dummies L, given the fixed effects D.

    L includes the intercept if the factors absorbed it. By Frisch-Waugh-Lovell, the coefficients
    for columns V are (L̃'WL̃)⁻¹ L̃'WV, where L̃ = L - DG and G = (D'WD)⁻ D'WL.

    Attributes:
        coefficient_names: The identified levels.
        is_identified: A mask over all levels. Pass it to reuse the selection with other weights.
        membership: [D L]', (effect levels + all levels) x rows.
        inverse_moments: (L̃'WL̃)⁻¹, identified x identified.
        totals_to_params: (L̃'WL̃)⁻¹ [-G' I], which maps [D L]'WV to the coefficients.
    """

    def __init__(
        self, design: Design, weights: np.ndarray, is_identified: np.ndarray | None = None
    ) -> None:
        names, level_membership = _build_level_membership(design)
        weighted_levels = weight_membership(level_membership, weights)
        moments = (weighted_levels @ level_membership.T).toarray()
        norms = np.sqrt(moments.diagonal()) + 1e-300
        residualizer = np.eye(len(names))
        self.membership = level_membership
        if design.effects:
            fixed_effects = FixedEffects(design.effects)
            cross_products = (weighted_levels @ fixed_effects.dummies).toarray().T
            projection = Absorber(fixed_effects, weights).solve_coefficients(cross_products.copy())
            moments -= cross_products.T @ projection
            residualizer = np.vstack([-projection, residualizer])
            blocks = [fixed_effects.membership, level_membership]
            self.membership = sparse.csr_array(sparse.vstack(blocks))
        scale = np.outer(norms, norms)
        scaled_moments = moments / scale
        if is_identified is None:
            is_identified = _find_identified_levels(scaled_moments)
        self.is_identified = is_identified
        self.coefficient_names = [names[index] for index in np.flatnonzero(is_identified)]
        block = np.ix_(is_identified, is_identified)
        self.inverse_moments = linalg.inv(scaled_moments[block]) / scale[block]
        self.totals_to_params = self.inverse_moments @ residualizer[:, is_identified].T
        self.weighted_membership = weight_membership(self.membership, weights)

    def solve_coefficients(self, values: np.ndarray) -> np.ndarray:
        """Return the coefficients, identified levels x columns, for `values` (rows x columns)."""
        return np.asarray(self.totals_to_params @ (self.weighted_membership @ values))


def _build_level_membership(design: Design) -> tuple[list[CoefficientName], sparse.csr_array]:
    """Return the levels' names and L' (levels x rows)."""
    n_rows = len(design.rows)
    rows = np.arange(n_rows)
    names, blocks = [], []
    first_name = design.coefficient_names[0]
    is_explicit = any(column.coefficient_name is first_name for column in design.columns)
    if not first_name.components and not is_explicit:  # an absorbed intercept
        names.append(first_name)
        blocks.append(build_membership(np.zeros_like(rows), rows, n_rows))
    for dummies in design.dummies:
        effect = dummies.effect
        block = build_membership(effect.codes, rows, n_rows)[: len(dummies.coefficient_names)]
        blocks.append(block if effect.slope is None else weight_membership(block, effect.slope))
        names += dummies.coefficient_names
    return names, sparse.csr_array(sparse.vstack(blocks))


def _find_identified_levels(moments: np.ndarray) -> np.ndarray:
    """Return a mask of the columns with a Cholesky pivot above `MIN_PIVOT`, skipping the others.

    `moments` (levels x levels) is a cross-product matrix of columns that were scaled to unit norm.
    """
    lower = np.zeros_like(moments)
    for index in range(len(moments)):
        column = moments[index:, index] - lower[index:, :index] @ lower[index, :index]
        if column[0] > MIN_PIVOT:
            lower[index:, index] = column / np.sqrt(column[0])
    return lower.diagonal() > 0
