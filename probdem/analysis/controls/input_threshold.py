"""The squared correlation above which a column is reported as one of a measure's inputs."""

import numpy as np

from probdem.analysis.formula import Design
from probdem.columns import renumber_codes


def compute_min_input_share(
    design: Design, weights: np.ndarray, input_count: int, large_sample_share: float
) -> float:
    """Return 1 - (1 - `large_sample_share`) p^(-2 / G), where p is `input_count`.

    G is the effective number of countries under `weights`, (n_rows,). By chance, the best of p
    predictors leaves about p^(-2 / G) of a column's variance. G counts countries instead of rows,
    because any two trending series correlate within a country.
    """
    codes = renumber_codes(np.ravel(design.countries))
    totals = np.bincount(codes, np.tile(weights, len(design.countries)))
    country_count = totals.sum() ** 2 / (totals @ totals)
    return float(1 - (1 - large_sample_share) * max(input_count, 1) ** (-2 / country_count))
