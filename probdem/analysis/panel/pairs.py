"""A dyad's within-draw minimum, computed once for each distinct pair of a measure's rows.

The maximum is the sum of the two sides minus the minimum.
"""

from collections.abc import Callable, Iterator
from itertools import batched, chain

import numpy as np

from probdem.concurrency import map_blocks
from probdem.draws import Draws

_GROUPS_PER_TASK = 100


class RowPairs:
    """The distinct unordered pairs among the measure's rows `first` and `second`, each (n,).

    Attributes:
        pair_indices: The pair of each of the n dyads.
        lower, upper: Each pair's row with the smaller and with the larger maximum over draws.
        is_crossing: Whether the two rows' ranges overlap. If not, `lower` is always the minimum.
    """

    def __init__(self, measure: Draws, first: np.ndarray, second: np.ndarray) -> None:
        self.values = values = measure.values
        maxima, minima = values.max(axis=1), values.min(axis=1)
        # Pairs are sorted by year, so that consecutive ones read the same rows from the CPU cache.
        order = np.argsort(measure.keys["year"].to_numpy(), kind="stable")
        ranks = np.argsort(order)
        is_swapped = (maxima[first] > maxima[second]) | (
            (maxima[first] == maxima[second]) & (first > second)
        )
        lower, upper = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
        keys, self.pair_indices = np.unique(ranks[lower] * len(values) + upper, return_inverse=True)
        lower_ranks, self.upper = np.divmod(keys, len(values))
        self.lower = order[lower_ranks]
        self.is_crossing = maxima[self.lower] > minima[self.upper]

    def _map_crossing_minima(
        self, function: Callable[[np.ndarray, np.ndarray], np.ndarray], n_draws: int
    ) -> Iterator[np.ndarray]:
        """Yield `function(pairs, minima)` for the crossing pairs that share each `lower` row.

        `minima` is (len(pairs), `n_draws`). The pairs are visited in increasing order.
        """
        crossing = np.flatnonzero(self.is_crossing)
        starts = np.flatnonzero(np.diff(self.lower[crossing], prepend=-1))
        groups = np.split(crossing, starts)[1:]

        def process_group(pairs: np.ndarray) -> np.ndarray:
            minima = self.values.take(self.upper[pairs], axis=0)[:, :n_draws]
            np.minimum(minima, self.values[self.lower[pairs[0]], :n_draws], out=minima)
            return function(pairs, minima)

        tasks = list(batched(groups, _GROUPS_PER_TASK, strict=False))
        results = map_blocks(lambda task: list(map(process_group, task)), tasks, len(self.values))
        return chain.from_iterable(results)

    def compute_mean_minima(self, means: np.ndarray) -> np.ndarray:
        """Return each dyad's minimum averaged over draws, (n,), given the rows' `means`."""
        result, n_draws = means[self.lower], self.values.shape[1]
        sums = self._map_crossing_minima(lambda _, minima: minima.sum(axis=1), n_draws)
        result[self.is_crossing] = np.concatenate([[], *sums]) / n_draws
        return np.asarray(result[self.pair_indices])

    def sum_weighted_minima(self, weights: np.ndarray, n_draws: int) -> np.ndarray:
        """Return `weights` (sums x n) @ the dyads' minima (n x `n_draws`)."""
        by_pair = np.array([np.bincount(self.pair_indices, vector) for vector in weights])
        total = sum_weighted_rows(self.values[:, :n_draws], self.lower, by_pair * ~self.is_crossing)
        sums = self._map_crossing_minima(lambda pairs, minima: by_pair[:, pairs] @ minima, n_draws)
        return sum(sums, total)


def sum_weighted_rows(values: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `weights` (sums x n) @ `values[rows]`, by scattering the weights onto `values`."""
    scattered = np.array([np.bincount(rows, vector, len(values)) for vector in weights])
    row_range = slice(rows.min(), rows.max() + 1)
    return np.asarray(scattered[:, row_range] @ values[row_range])
