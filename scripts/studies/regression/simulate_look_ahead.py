"""Bias and false rejections for a lagged score, when the outcome causes later scores.

Usage: scripts/run python -m scripts.studies.regression.simulate_look_ahead [REPLICATIONS]

The true score is an autoregression whose innovation depends on last year's outcome. It is observed
with noise, and the smoothed and filtered means are exact for a model that ignores the outcome.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd

import probdem

UNIT_COUNT, YEAR_COUNT, DRAW_COUNT = 100, 25, 50
PERSISTENCE, FEEDBACK, NOISE_SD = 0.9, 0.5, 1.0
SIGNIFICANCE_LEVEL = 0.05
KEYS = pd.MultiIndex.from_product(
    [map(str, range(UNIT_COUNT)), range(1981, 1981 + YEAR_COUNT)], names=["unit", "year"]
).to_frame(index=False)


@cache
def compute_gains() -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices, (years, years), from observations to smoothed and to filtered means."""
    years = np.arange(YEAR_COUNT)
    prior = PERSISTENCE ** np.abs(years[:, None] - years)
    total, filtering = prior + NOISE_SD**2 * np.eye(YEAR_COUNT), np.zeros_like(prior)
    for count in years + 1:
        past = slice(count)
        filtering[count - 1, past] = np.linalg.solve(total[past, past], prior[past, count - 1])
    return np.linalg.solve(total, prior), filtering


def simulate_panel(rng: np.random.Generator, slope: float) -> probdem.Panel:
    """Return a panel with the scores `smoothed` and `filtered`, and the column `truth`."""
    shocks, innovations, noise = rng.normal(size=(3, UNIT_COUNT, YEAR_COUNT))
    truth, outcome = innovations.copy(), shocks.copy()
    for year in range(1, YEAR_COUNT):
        step = FEEDBACK * shocks[:, year - 1] + np.sqrt(1 - FEEDBACK**2) * innovations[:, year]
        truth[:, year] = PERSISTENCE * truth[:, year - 1] + np.sqrt(1 - PERSISTENCE**2) * step
        outcome[:, year] += slope * truth[:, year - 1]
    observed, (smoothing, filtering) = truth + NOISE_SD * noise, compute_gains()
    root = np.linalg.cholesky(NOISE_SD**2 * smoothing)
    errors = root @ rng.normal(size=(UNIT_COUNT, YEAR_COUNT, DRAW_COUNT))
    values = ((observed @ smoothing)[:, :, None] + errors).reshape(len(KEYS), -1)
    measures = [
        probdem.Draws(name, KEYS, values, error="row", system="unit", filtered_mean=filtered_mean)
        for name, filtered_mean in (("smoothed", None), ("filtered", observed @ filtering.T))
    ]
    data = KEYS.assign(y=outcome.ravel(), truth=truth.ravel())
    return probdem.attach(data, measures, country="unit", system="unit")


def main() -> None:
    replication_count = int(sys.argv[1]) if sys.argv[1:] else 400
    rng, records = np.random.default_rng(0), []
    for _ in range(replication_count):
        for slope in (0, 1):
            panel = simulate_panel(rng, slope)
            for effects in ("year", "unit + year"):
                for score in ("truth", "smoothed", "filtered"):
                    fit = probdem.regress(f"y ~ l({score}) | {effects}", panel)
                    low, high = fit.conf_int(1 - SIGNIFICANCE_LEVEL).iloc[0]
                    records.append(
                        (slope, effects, score, fit.params.iloc[0], not low < slope < high)
                    )
    table = pd.DataFrame(records, columns=["slope", "effects", "score", "estimate", "rejected"])
    print(table.groupby(["slope", "effects", "score"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
