"""Panels simulated from indicators: a true path, its exact posterior, and the true transitions.

A unit's score is a Gaussian random walk. The draws come from its posterior given noisy indicators,
and the outcome depends on the transitions of the true path, which no estimator sees.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import probdem
from probdem import Draws

YEARS = np.arange(1981, 2021)
HORIZONS = range(-5, 11)
INDICATOR_COUNT = 3
PRIOR_MEAN = -0.6 + 0.02 * np.arange(len(YEARS))
PRIOR_COVARIANCE = 0.6**2 + 0.25**2 * np.minimum.outer(*[np.arange(len(YEARS))] * 2)


@dataclass(frozen=True)
class Design:
    name: str
    # The sd of an indicator's error in the first and the last year.
    indicator_sds: tuple[float, float] = (0.4, 0.4)
    cohort_slope: float = (
        0  # the effect is 1 + this for the last cohort, and 1 - this for the first
    )
    horizon_slope: float = 0
    shared_sd: float = 0  # of an error in the indicators that all units share in a year
    unit_count: int = 200
    draw_count: int = 200


DESIGNS = [
    Design("varying effects; early dates less certain", (0.8, 0.15), 0.8, 0.1),
    Design("varying effects; errors shared by units", (0.4, 0.4), 0.8, 0.1, shared_sd=0.15),
]


def _build_keys(unit_count):
    units = np.repeat(np.arange(unit_count), len(YEARS))
    return pd.DataFrame({"unit": units, "year": np.tile(YEARS, unit_count)})


def _simulate_paths(rng, *shape):
    return (
        PRIOR_MEAN + rng.normal(size=(*shape, len(YEARS))) @ np.linalg.cholesky(PRIOR_COVARIANCE).T
    )


def _compute_effects(design, paths):
    """Return the horizon and the effect (units, years) of the true `paths`."""
    truth = Draws("x", _build_keys(len(paths)), paths.reshape(-1, 1).repeat(2, 1), error="row")
    treated = truth.derive_transition().mean.reshape(paths.shape)
    onsets = np.where(np.ptp(treated, axis=1) > 0, treated.argmax(axis=1), np.nan)[:, None]
    horizons = np.arange(len(YEARS)) - onsets
    by_cohort = 1 + design.cohort_slope * (2 * onsets / len(YEARS) - 1)
    effects = by_cohort * (1 + design.horizon_slope * np.minimum(horizons, 15))
    return horizons, np.where(horizons >= 0, effects, 0)


def compute_true_effects(design, unit_count=40_000):
    """Return the population's average effect at each horizon, and from horizon 0 on."""
    horizons, effects = _compute_effects(
        design, _simulate_paths(np.random.default_rng(1), unit_count)
    )
    by_horizon = {h: effects[horizons == h].mean() for h in HORIZONS if h != -1}
    return by_horizon | {"average": effects[(horizons >= 0) & (horizons <= HORIZONS[-1])].mean()}


def _sample_posterior(design, paths, rng):
    """Return exact joint draws (units, years, draws), by conditioning draws from the prior."""
    sds = np.linspace(*design.indicator_sds, len(YEARS))

    def simulate_indicator_means(values):  # (..., units, years)
        shared = design.shared_sd * rng.normal(size=(*values.shape[:-2], 1, len(YEARS)))
        return values + shared + sds / np.sqrt(INDICATOR_COUNT) * rng.normal(size=values.shape)

    def compute_gain(shared_variance):
        noise = np.diag(sds**2 / INDICATOR_COUNT + shared_variance)
        return np.linalg.solve(PRIOR_COVARIANCE + noise, PRIOR_COVARIANCE)

    draws = _simulate_paths(rng, design.draw_count, design.unit_count)
    residuals = simulate_indicator_means(paths) - simulate_indicator_means(draws)
    # The units' average and the deviations from it are independent, with different noise.
    average = residuals.mean(axis=1, keepdims=True)
    draws += (residuals - average) @ compute_gain(0)
    draws += average @ compute_gain(design.unit_count * design.shared_sd**2)
    return draws.transpose(1, 2, 0)


def simulate_panel(design, seed):
    """Return a panel with the outcome y, a control z, and the score `treated`."""
    rng = np.random.default_rng(seed)
    keys, paths = _build_keys(design.unit_count), _simulate_paths(rng, design.unit_count)
    draws = _sample_posterior(design, paths, rng).reshape(len(keys), -1)
    treated = Draws("x", keys, draws, error="row").derive_transition(name="treated")
    control, noise = rng.normal(size=(2, *paths.shape))
    for index in range(1, len(YEARS)):  # AR(1), with a coefficient of 0.5 and an sd of 1
        noise[:, index] = 0.5 * noise[:, index - 1] + np.sqrt(0.75) * noise[:, index]
    fixed_effects = paths.mean(axis=1, keepdims=True) + rng.normal(size=len(YEARS))
    outcome = _compute_effects(design, paths)[1] + fixed_effects + 0.5 * control + 0.5 * noise
    data = keys.assign(y=outcome.ravel(), z=control.ravel())
    return probdem.attach(data, treated, country="unit", system="unit")
