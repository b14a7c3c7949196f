"""Residualize a matrix that is too large for the CPU cache, one block of rows at a time.

The matrix V (rows x outcomes) is never formed. It is read once to accumulate the totals that give
its coefficients, and once more to compute its residuals.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from probdem.analysis.solvers.fixed_effects import Absorber
from probdem.concurrency import map_blocks

BLOCK_CELLS = 2**18  # large enough to amortize the construction of sparse matrices

type RowReader = Callable[[np.ndarray], np.ndarray]  # row indices -> a new array of those rows of V


@dataclass(frozen=True, eq=False)
class SparseBlock:
    """Some rows of a sparse matrix M, restricted to the `columns` in which they are nonzero."""

    columns: np.ndarray
    matrix: sparse.csr_array

    @classmethod
    def from_rows(cls, matrix: sparse.csr_array, rows: np.ndarray) -> Self:
        block = matrix[rows]
        is_used = np.zeros(matrix.shape[1], bool)
        is_used[block.indices] = True
        columns = np.flatnonzero(is_used)
        positions = np.empty(matrix.shape[1], block.indices.dtype)
        positions[columns] = np.arange(len(columns))
        arrays = block.data, positions[block.indices], block.indptr
        return cls(columns, sparse.csr_array(arrays, shape=(len(rows), len(columns))))

    def compute_totals(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return M'W `values`, (len(columns), outcomes). The arguments have the block's rows."""
        matrix = self.matrix
        data = matrix.data * np.repeat(weights, np.diff(matrix.indptr))
        transposed = sparse.csc_array((data, matrix.indices, matrix.indptr), matrix.shape[::-1])
        return np.asarray(transposed @ values)


class BlockResidualizer:
    """Maps V to V - D (D'WD)⁻ D'WV - X B'WV, for the dummies D and weights W of `absorber`.

    X is `regressors` and B is `basis`; both are rows x k, and B'WD = 0. `blocks` partitions the
    rows, in the order of the primary effect so that each block has few of its levels.
    """

    def __init__(
        self,
        absorber: Absorber,
        weights: np.ndarray,
        regressors: np.ndarray,
        basis: np.ndarray,
        outcome_count: int,
    ) -> None:
        self.absorber, self.weights = absorber, weights
        self.regressors = np.ascontiguousarray(regressors)  # `take` would copy it in each call
        self.weighted_basis = np.multiply(basis, weights[:, None], order="C")
        n_rows, fixed_effects = len(weights), absorber.fixed_effects
        # The primary effect's levels come first in D', and each row has one of them.
        order = fixed_effects.membership.indices if fixed_effects.effects else np.arange(n_rows)
        block_count = min(1 + n_rows * outcome_count // BLOCK_CELLS, n_rows)
        self.blocks = np.array_split(order[:n_rows].astype(np.intp), block_count)
        self.dummies: list[SparseBlock] = []
        if fixed_effects.effects:
            self.dummies = list(
                self._map_indices(
                    lambda index: SparseBlock.from_rows(fixed_effects.dummies, self.blocks[index])
                )
            )

    def map_residuals[Result](
        self,
        function: Callable[[np.ndarray, list[np.ndarray]], Result],
        readers: Sequence[RowReader],
    ) -> Iterator[Result]:
        """Yield `function(rows, residuals)` for each of `blocks`, with a residual per reader."""
        fits = [(read_rows, *self._solve_coefficients(read_rows)) for read_rows in readers]

        def process_block(index: int) -> Result:
            rows, residuals = self.blocks[index], []
            regressors = self.regressors.take(rows, axis=0)
            for read_rows, coefficients, effects in fits:
                values = read_rows(rows)
                values -= np.dot(regressors, coefficients)
                if self.dummies:
                    values -= self.dummies[index].matrix @ effects[self.dummies[index].columns]
                residuals.append(values)
            return function(rows, residuals)

        return self._map_indices(process_block)

    def _solve_coefficients(self, read_rows: RowReader) -> tuple[np.ndarray, np.ndarray]:
        """Return B'WV and (D'WD)⁻ D'WV."""

        def compute_totals(index: int) -> tuple[np.ndarray, np.ndarray | None]:
            rows = self.blocks[index]
            values = read_rows(rows)
            on_basis = self.weighted_basis.take(rows, axis=0).T @ values
            if not self.dummies:
                return on_basis, None
            return on_basis, self.dummies[index].compute_totals(values, self.weights[rows])

        # This first read also fills the reader's caches before any thread uses them.
        outcome_count = read_rows(self.blocks[0][:1]).shape[1]
        level_count = self.absorber.fixed_effects.dummies.shape[1] if self.dummies else 0
        effects = np.zeros((level_count, outcome_count))
        coefficients = np.zeros((self.regressors.shape[1], outcome_count))
        for index, (on_basis, on_dummies) in enumerate(self._map_indices(compute_totals)):
            coefficients += on_basis
            if on_dummies is not None:
                effects[self.dummies[index].columns] += on_dummies
        return coefficients, self.absorber.solve_coefficients(effects) if self.dummies else effects

    def _map_indices[Result](self, function: Callable[[int], Result]) -> Iterator[Result]:
        return map_blocks(function, range(len(self.blocks)), len(self.blocks[0]))
