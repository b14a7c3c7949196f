"""Standard Gaussian noise, independent or autocorrelated within units."""

import zlib

import numpy as np

from probdem.draws.published.panel_index import PanelIndex


def generate_white_noise(name: str, seed: int, n_rows: int, n_draws: int) -> np.ndarray:
    """Draw iid N(0, 1) noise. `name` is part of the seed, so that measures are independent."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())]).normal(size=(n_rows, n_draws))


def apply_ar1_filter(noise: np.ndarray, index: PanelIndex, persistence: float) -> np.ndarray:
    """Turn white `noise` z (rows, draws) into a stationary AR(1) process e within each unit.

    e[i] = r e[i - 1] + sqrt(1 - r²) z[i], where r = persistence ** (years since row i - 1), and
    r = 0 in a unit's first row.
    """
    coefficients = np.where(index.gaps > 0, persistence**index.gaps, 0)[:, None]
    errors = noise * np.sqrt(1 - coefficients**2)
    for rows in index.rows_by_year[1:]:
        errors[rows] += coefficients[rows] * errors[rows - 1]
    return np.asarray(errors)
