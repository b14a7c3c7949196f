"""Thinning of posterior draws, shared so that every caller selects the same draws."""

import numpy as np


def select_draw_indices(n_draws: int, count: int) -> np.ndarray:
    """Return `count` evenly spaced zero-based indices into `n_draws` draws.

    Index i is floor(i * n_draws / count). Indices repeat if `count` exceeds `n_draws`.

    >>> select_draw_indices(10, 4).tolist()
    [0, 2, 5, 7]
    """
    return np.arange(count) * n_draws // max(count, 1)
