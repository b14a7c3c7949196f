"""Absorb any number of fixed effects and group-specific slopes by weighted least squares.

The dummy matrix is D = [D₁ D₂], where D₁ is the primary effect (the one with the most levels) and
D₂ holds the secondary effects. The normal equations for a column v are

    [A  B] [a₁]   [D₁'Wv]        A = D₁'WD₁ (diagonal),
    [B' C] [a₂] = [D₂'Wv],       B = D₁'WD₂,  C = D₂'WD₂.

Eliminating a₁ leaves the small Schur complement C - B'A⁻¹B, which is factorized once and reused
for every column and every draw.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import linalg, sparse

from probdem import columns
from probdem.analysis.formula import Effect
from probdem.analysis.solvers.algebra import weight_membership
from probdem.errors import EstimationError

MAX_FACTORIZED_LEVELS = 3000  # with more secondary levels, conjugate gradients are faster than LU
# B and C are stored as sparse matrices if their cells exceed both of these limits.
MAX_DENSE_CELLS = 100_000
MAX_DENSE_CELLS_PER_ROW = 3
RIDGE = 1e-12  # relative to diag(C); the system is singular, since every effect spans the constant
MIN_SLOPE_VARIANCE_SHARE = 1e-22  # a slope that retains less of its sum of squares is collinear


class FixedEffects:
    """The structure of the effects, which does not depend on the weights.

    `dummies` is D (rows x levels), and `membership` is D'. `cross_product_map` maps a vector of
    weights to the flattened [B; C]; it is None where those are stored as sparse matrices.
    """

    def __init__(self, effects: Sequence[Effect]) -> None:
        self.effects = sorted(
            effects, key=lambda effect: (effect.slope is not None, -effect.n_levels)
        )
        if not effects:
            return
        n_rows = len(effects[0].codes)
        *starts, n_levels = np.cumsum([0, *(effect.n_levels for effect in self.effects)]).tolist()
        self.n_primary = self.effects[0].n_levels
        self.n_secondary = n_levels - self.n_primary
        levels = [effect.codes + start for effect, start in zip(self.effects, starts, strict=True)]
        entries = _compute_entries(self.effects)
        self.dummies = _build_sparse_rows(entries, levels, (n_rows, n_levels))
        self.membership = self.dummies.T.tocsr()
        self.primary_squares: sparse.csr_array = self.membership[: self.n_primary].power(2)
        self.cross_product_map = None
        n_cells = n_levels * self.n_secondary
        if 0 < n_cells <= max(MAX_DENSE_CELLS, MAX_DENSE_CELLS_PER_ROW * n_rows):
            cells = [i * self.n_secondary + j - self.n_primary for i in levels for j in levels[1:]]
            products = [left * right for left in entries for right in entries[1:]]
            self.cross_product_map = _build_sparse_rows(products, cells, (n_rows, n_cells)).T

    @property
    def supports_batching(self) -> bool:
        """Whether `BatchAbsorber` accepts these effects."""
        return not self.effects or not self.n_secondary or self.cross_product_map is not None

    def compute_cross_products(
        self, weighted_membership: sparse.csr_array, weights: np.ndarray
    ) -> Any:
        """Return D'WD₂ = [B; C], levels x secondary levels, as a dense or sparse array."""
        if self.cross_product_map is None:
            return weighted_membership @ self.dummies[:, self.n_primary :]
        return np.reshape(self.cross_product_map @ weights, (-1, self.n_secondary))


def _build_sparse_rows(
    values: list[np.ndarray], column_indices: list[np.ndarray], shape: tuple[int, int]
) -> sparse.csr_array:
    """Return the matrix with values[k][i] at row i and column column_indices[k][i]."""
    row_pointers = np.arange(shape[0] + 1) * len(values)
    arrays = np.column_stack(values).ravel(), np.column_stack(column_indices).ravel(), row_pointers
    return sparse.csr_array(arrays, shape=shape)


def _compute_entries(effects: list[Effect]) -> list[np.ndarray]:
    """Return each effect's nonzero entry of D in each row: 1, or a standardized slope.

    Within each group, a slope is residualized on the earlier effects that are nested in its groups
    and scaled to unit norm. That preserves the span of D and keeps a slope such as year² well
    conditioned.
    """
    entries: list[np.ndarray] = []
    for effect in effects:
        codes, slope = effect.codes, effect.slope
        if slope is None:
            entries.append(np.ones(len(codes)))
            continue
        raw_squares = np.bincount(codes, slope**2)
        for earlier_effect, entry in zip(effects, entries, strict=False):
            if columns.is_nested(earlier_effect.codes, codes):
                squares = np.bincount(codes, entry**2)
                coefficients = np.bincount(codes, entry * slope) / np.where(squares > 0, squares, 1)
                slope = slope - coefficients[codes] * entry
        residual_squares = np.bincount(codes, slope**2)
        is_identified = residual_squares > MIN_SLOPE_VARIANCE_SHARE * raw_squares
        entries.append(slope / np.sqrt(np.where(is_identified, residual_squares, np.inf))[codes])
    return entries


class Absorber:
    """Maps V (rows x columns) to its residuals on the fixed effects, V - D (D'WD)⁻ D'WV."""

    def __init__(
        self, fixed_effects: FixedEffects, weights: np.ndarray, ridge: float = RIDGE
    ) -> None:
        self.fixed_effects = fixed_effects
        if not fixed_effects.effects:
            return
        self.weighted_membership = weight_membership(fixed_effects.membership, weights)  # D'W
        # A slope can be zero in a whole group, so zeros on the diagonals are replaced by 1.
        diagonal = fixed_effects.primary_squares @ weights
        self.primary_diagonal = np.where(diagonal > 0, diagonal, 1)[:, None]  # A
        if not fixed_effects.n_secondary:
            return
        products = fixed_effects.compute_cross_products(self.weighted_membership, weights)
        self.cross_block = products[: fixed_effects.n_primary]  # B
        self.secondary_block = products[fixed_effects.n_primary :]  # C
        self.scaled_cross_block = self.cross_block * (1 / self.primary_diagonal)  # A⁻¹B
        diagonal = self.secondary_block.diagonal()
        self.secondary_diagonal = np.where(diagonal > 0, diagonal, 1)
        self.lu_factors = None
        if fixed_effects.n_secondary <= MAX_FACTORIZED_LEVELS:
            schur = self.secondary_block - self.cross_block.T @ self.scaled_cross_block
            schur = schur if isinstance(schur, np.ndarray) else schur.toarray()
            schur[np.diag_indices_from(schur)] += ridge * self.secondary_diagonal
            self.lu_factors = linalg.lu_factor(schur, check_finite=False)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if not self.fixed_effects.effects:
            return values.copy()
        coefficients = self.solve_coefficients(self.weighted_membership @ values)
        fitted = self.fixed_effects.dummies @ coefficients
        return np.asarray(np.subtract(values, fitted, out=fitted))

    def solve_coefficients(self, totals: np.ndarray) -> np.ndarray:
        """Overwrite `totals` = D'WV (levels x columns) with (D'WD)⁻ D'WV, and return it."""
        n_primary = self.fixed_effects.n_primary
        primary, secondary = totals[:n_primary], totals[n_primary:]
        primary /= self.primary_diagonal
        if self.fixed_effects.n_secondary:
            right_side = secondary - self.cross_block.T @ primary
            if self.lu_factors is None:
                secondary[:] = self._solve_iteratively(right_side, secondary)
            else:
                secondary[:] = linalg.lu_solve(self.lu_factors, right_side, check_finite=False)
            primary -= self.scaled_cross_block @ secondary
        return totals

    def _solve_iteratively(self, right_side: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Solve the Schur system for each column by Jacobi-preconditioned conjugate gradients.

        Both arguments are secondary levels x columns. `totals` scales the absolute tolerance.
        """
        from scipy.sparse.linalg import LinearOperator, cg  # slow to import, and rarely needed

        transposed_cross, scaled_cross = self.cross_block.T.tocsr(), self.scaled_cross_block.tocsr()

        def multiply_schur(vector: np.ndarray) -> np.ndarray:
            product = self.secondary_block @ vector - transposed_cross @ (scaled_cross @ vector)
            return np.asarray(product + RIDGE * self.secondary_diagonal * vector)

        schur = LinearOperator(self.secondary_block.shape, multiply_schur, dtype=np.float64)
        preconditioner = sparse.diags_array(1 / self.secondary_diagonal)
        results = [
            cg(schur, column, rtol=1e-11, atol=1e-13 * norm, M=preconditioner)
            for column, norm in zip(right_side.T, np.linalg.norm(totals, axis=0), strict=True)
        ]
        if any(status for _, status in results):
            raise EstimationError(
                "The fixed effects could not be absorbed: their groups overlap too little.",
                code="not_converged",
            )
        return np.column_stack([solution for solution, _ in results])


class BatchAbsorber:
    """The elimination of `Absorber` for a block of draws that each have their own weights.

    It works in single precision, so `ridge` must be well above 1e-7.
    """

    def __init__(self, fixed_effects: FixedEffects, ridge: float) -> None:
        self.fixed_effects, self.ridge = fixed_effects, ridge
        self.dummies = fixed_effects.dummies.astype(np.float32)
        self.membership = fixed_effects.membership.astype(np.float32)
        self.primary_squares = fixed_effects.primary_squares.astype(np.float32)
        if fixed_effects.n_secondary:
            assert fixed_effects.cross_product_map is not None
            self.cross_product_map = fixed_effects.cross_product_map.astype(np.float32).tocsr()

    def fit_effects(self, weights: np.ndarray, weighted: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Return D (D'WD)⁻ D'Wv for each Wv in `weighted`. All arrays are rows x draws."""
        n_primary, n_secondary = self.fixed_effects.n_primary, self.fixed_effects.n_secondary
        # draws x levels x columns
        totals = np.ascontiguousarray(np.transpose([self.membership @ v for v in weighted]))
        primary, secondary = totals[:, :n_primary], totals[:, n_primary:]
        primary_diagonal = (self.primary_squares @ weights).T[:, :, None]
        scales = np.where(primary_diagonal > 0, primary_diagonal, 1) ** -0.5  # A^-½
        primary *= scales
        if n_secondary:
            products = np.ascontiguousarray((self.cross_product_map @ weights).T)
            products = products.reshape(len(totals), -1, n_secondary)
            cross_block, schur = products[:, :n_primary], products[:, n_primary:]
            cross_block *= scales
            diagonal = np.einsum("dii->di", schur)  # a writable view
            diagonal += self.ridge * np.where(diagonal > 0, diagonal, 1)
            schur -= cross_block.mT @ cross_block
            secondary[:] = np.linalg.solve(schur, secondary - cross_block.mT @ primary)
            primary -= cross_block @ secondary
        primary *= scales
        return [self.dummies @ coefficients for coefficients in totals.T]
