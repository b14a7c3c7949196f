"""A column that `attach` adds: indices into a measure, whose draws are gathered block by block."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from probdem.analysis.panel.pairs import RowPairs, sum_weighted_rows
from probdem.draws import Draws

BLOCK_CELLS = 2**16  # a block of this many floats fits in the CPU cache
MIN_BLOCK_DRAWS = 4  # narrower blocks waste most of each cache line


@dataclass(frozen=True, eq=False)
class Score:
    measure: Draws
    rows: tuple[np.ndarray, ...]  # per side, the measure's row for each panel row, or -1
    mean: np.ndarray  # NaN where there is no score
    combine: np.ufunc | None = None  # np.minimum or np.maximum over a dyad's two sides

    def get_draws(self, rows: slice | np.ndarray, draws: slice) -> np.ndarray:
        """Return a new array, rows x draws. A row without a score has arbitrary values."""
        table = self.measure.values[:, draws]
        if len(self.mean[rows]) > len(table):  # rows repeat, so copying the table once is faster
            return self.gather_rows(np.ascontiguousarray(table), rows)
        sides = [table[side_rows[rows]] for side_rows in self.rows]
        return self.combine(*sides, out=sides[0]) if self.combine else sides[0]

    def gather_rows(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        """Like `get_draws`, from a contiguous `table` of some of the measure's draws."""
        sides = [table.take(side_rows[rows], axis=0) for side_rows in self.rows]
        return self.combine(*sides, out=sides[0]) if self.combine else sides[0]

    def compute_weighted_sums(self, weights: np.ndarray, n_draws: int) -> np.ndarray:
        """Return `weights` (sums x rows) @ the first `n_draws` draws. All rows need a score."""
        values = self.measure.values[:, :n_draws]
        if not self.combine:
            return sum_weighted_rows(values, self.rows[0], weights)
        minima = RowPairs(self.measure, *self.rows).sum_weighted_minima(weights, n_draws)
        if self.combine is np.minimum:
            return minima
        return sum_weighted_rows(values, np.concatenate(self.rows), np.tile(weights, 2)) - minima

    def get_filtered_mean(self) -> np.ndarray:
        assert self.measure.filtered_mean is not None
        sides = [self.measure.filtered_mean[side_rows] for side_rows in self.rows]
        return self.combine(*sides) if self.combine else sides[0]

    def take(self, positions: np.ndarray) -> Self:
        rows = tuple(side_rows[positions] for side_rows in self.rows)
        return replace(self, rows=rows, mean=self.mean[positions])


def build_score(measure: Draws, rows: np.ndarray) -> Score:
    return Score(measure, (rows,), np.where(rows >= 0, measure.mean[rows], np.nan))


def build_dyad_extremes(first: Score, second: Score) -> tuple[Score, Score]:
    """Return a dyad's minimum and maximum, each taken within a draw and then averaged."""
    measure, rows = first.measure, first.rows + second.rows
    has_both = (rows[0] >= 0) & (rows[1] >= 0)
    pairs = RowPairs(measure, rows[0][has_both], rows[1][has_both])
    means = np.full((2, len(has_both)), np.nan)
    means[0, has_both] = pairs.compute_mean_minima(measure.mean)
    # Subtracting first is exact where one side is the minimum in every draw.
    means[1] = np.minimum(first.mean, second.mean) - means[0] + np.maximum(first.mean, second.mean)
    return Score(measure, rows, means[0], np.minimum), Score(measure, rows, means[1], np.maximum)


def iter_row_blocks(n_rows: int, n_draws: int) -> Iterator[slice]:
    """Yield slices of rows, each of about `BLOCK_CELLS` cells over all draws."""
    size = max(1, BLOCK_CELLS // n_draws)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def iter_draw_blocks(n_rows: int, n_draws: int) -> Iterator[slice]:
    """Yield slices of draws, each of about 4 * `BLOCK_CELLS` cells over all rows."""
    size = MIN_BLOCK_DRAWS * (1 + BLOCK_CELLS // n_rows)  # a multiple suits SIMD instructions
    return (slice(start, min(start + size, n_draws)) for start in range(0, n_draws, size))
