"""Measures that are published as a mean and an sd, and designs that use them.

The true score has variance 1: half is a country's level, and half an AR(1) path with coefficient
0.9. Each country has its own noise scale. Arrays of scores are countries x years until flattened.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

import probdem
from scripts.studies.regression.common import (
    SLOPE,
    Case,
    build_dyad_panel,
    compute_lag,
    draw_group_effects,
    draw_noise,
    list_pairs,
)
from scripts.studies.regression.measures import (
    N_COUNTRIES,
    N_YEARS,
    build_ar1_correlation,
    get_balanced_keys,
)

PRIOR_COVARIANCE = 0.5 + 0.5 * build_ar1_correlation(0.9)
NOISE_SD = np.random.default_rng(4).uniform(0.7, 1.3, (N_COUNTRIES, 1))
_SHAPE = (N_COUNTRIES, N_YEARS)


@dataclass
class SimulatedSummary:
    mean: np.ndarray
    sd: np.ndarray
    kind: str
    persistence: float


type Measurement = Callable[[np.ndarray, Generator], SimulatedSummary]


def _draw_paths(covariance: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.normal(size=_SHAPE) @ np.linalg.cholesky(covariance).T


@cache
def _compute_dynamic_posterior() -> tuple[np.ndarray, np.ndarray, float]:
    """Return each country's covariance (P⁻¹ + I / s²)⁻¹, its sds, and the lag-1 correlation."""
    precision = np.linalg.inv(PRIOR_COVARIANCE) + np.eye(N_YEARS) / NOISE_SD[:, None] ** 2
    covariance = np.linalg.inv(precision)
    sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    autocovariance = np.diagonal(covariance, 1, axis1=1, axis2=2).sum()
    return covariance, sd, float(autocovariance / (sd[:, 1:] * sd[:, :-1]).sum())


def measure_dynamic(true_scores: np.ndarray, rng: Generator) -> SimulatedSummary:
    """The exact posterior under the true prior, from one noisy item a year."""
    covariance, sd, persistence = _compute_dynamic_posterior()
    item = true_scores + NOISE_SD * rng.normal(size=_SHAPE)
    mean = np.einsum("cij,cj->ci", covariance, item / NOISE_SD**2)
    return SimulatedSummary(mean, sd, "dynamic", persistence)


def measure_classical(
    true_scores: np.ndarray, rng: Generator, persistence: float = 0.5
) -> SimulatedSummary:
    """The true scores plus AR(1) error."""
    sd = np.broadcast_to(0.45 * NOISE_SD, _SHAPE)
    estimates = true_scores + sd * _draw_paths(build_ar1_correlation(persistence), rng)
    return SimulatedSummary(estimates, sd, "classical", persistence)


def measure_runs(true_scores: np.ndarray, rng: Generator) -> SimulatedSummary:
    """Classical error that is drawn anew when the true score changes, as with V-Dem's ratings."""
    sd = np.broadcast_to(0.45 * NOISE_SD, _SHAPE)
    has_changed = np.diff(true_scores, prepend=np.nan) != 0
    errors = _hold_values(rng.normal(size=_SHAPE), has_changed)
    return SimulatedSummary(
        true_scores + sd * errors, sd, "classical", 1 - has_changed[:, 1:].mean()
    )


def _hold_values(values: np.ndarray, has_changed: np.ndarray) -> np.ndarray:
    """Repeat each row's value from the last column in which `has_changed` is set."""
    columns = np.maximum.accumulate(has_changed * np.arange(N_YEARS), axis=1)
    return np.take_along_axis(values, columns, axis=1)


def measure_independent(true_scores: np.ndarray, rng: Generator) -> SimulatedSummary:
    """Each year's posterior under a standard normal prior, from data with AR(1) error."""
    data = measure_classical(true_scores, rng, persistence=0.3)
    weight = 1 / (1 + data.sd**2)
    return SimulatedSummary(
        weight * data.mean, np.sqrt(1 - weight), "independent", data.persistence
    )


def measure_ordinal(true_scores: np.ndarray, rng: Generator) -> SimulatedSummary:
    """Each year's posterior from four ordered-probit items, by quadrature on 41 nodes.

    The items have five categories, so the sd increases toward both ends of the scale.
    """
    cutpoints, nodes = np.array([-np.inf, -1.2, -0.4, 0.4, 1.2, np.inf]), np.linspace(-4, 4, 41)
    probabilities = np.diff(special.ndtr((cutpoints[:, None] - nodes) / 0.8), axis=0)
    responses = np.searchsorted(cutpoints, true_scores + 0.8 * rng.normal(size=(4, *_SHAPE))) - 1
    density = probabilities[responses].prod(axis=0) * np.exp(-(nodes**2) / 2)
    density /= density.sum(axis=-1, keepdims=True)
    mean = density @ nodes
    return SimulatedSummary(mean, np.sqrt(density @ nodes**2 - mean**2), "independent", 0)


MEASUREMENTS: dict[str, Measurement] = {
    "dynamic": measure_dynamic,
    "independent": measure_independent,
    "classical": measure_classical,
    "ordinal": measure_ordinal,
    "runs": measure_runs,
}


@dataclass
class SummarySimulator:
    measurement: Measurement
    stated_options: tuple[str, ...]  # those of `kind` and `persistence` that the analyst knows
    rng: Generator

    def draw_true_scores(self) -> np.ndarray:
        return _draw_paths(PRIOR_COVARIANCE, self.rng).ravel()

    def draw_ar1_paths(self, rho: float) -> np.ndarray:
        return _draw_paths(build_ar1_correlation(rho), self.rng).ravel()

    def draw_noise(self) -> np.ndarray:
        return 0.5 * draw_noise(get_balanced_keys(), self.rng)

    def draw_effects(self, key: str) -> np.ndarray:
        return draw_group_effects(get_balanced_keys()[key], self.rng)

    def draw_two_way_effects(self) -> np.ndarray:
        return self.draw_effects("cow") + self.draw_effects("year")

    def draw_score_and_control(self) -> tuple[np.ndarray, np.ndarray]:
        true_scores = self.draw_true_scores()
        return true_scores, 0.6 * true_scores + self.draw_noise()

    def build_measure(self, true_scores: np.ndarray) -> probdem.Draws:
        summary = self.measurement(true_scores.reshape(_SHAPE), self.rng)
        table = get_balanced_keys().assign(mean=summary.mean.ravel(), sd=summary.sd.ravel())
        options = {name: getattr(summary, name) for name in self.stated_options}
        return probdem.Draws.from_summary(
            "x", table, mean="mean", sd="sd", country="cow", system="cow", draws=50, **options
        )

    def build_panel(self, true_scores: np.ndarray, **columns: Any) -> probdem.Panel:
        data, measure = get_balanced_keys().assign(**columns), self.build_measure(true_scores)
        return probdem.attach(data, measure, country="cow", system="cow", lags=1)


def simulate_two_way(simulator: SummarySimulator) -> Case:
    x, z = simulator.draw_score_and_control()
    y = SLOPE * x + 0.5 * z + simulator.draw_two_way_effects() + simulator.draw_noise()
    return Case("y ~ x + z | cow + year", simulator.build_panel(x, y=y, z=z))


def simulate_rare_changes(simulator: SummarySimulator) -> Case:
    """The two-way design, with a true score that changes in one year in eight."""
    has_changed = simulator.rng.random(_SHAPE) < 1 / 8
    x = _hold_values(simulator.draw_true_scores().reshape(_SHAPE), has_changed).ravel()
    z = 0.6 * x + simulator.draw_noise()
    y = SLOPE * x + 0.5 * z + simulator.draw_two_way_effects() + simulator.draw_noise()
    return Case("y ~ x + z | cow + year", simulator.build_panel(x, y=y, z=z))


def simulate_pooled(simulator: SummarySimulator) -> Case:
    x, z = simulator.draw_score_and_control()
    y = SLOPE * x + 0.5 * z + simulator.draw_noise()
    return Case("y ~ x + z", simulator.build_panel(x, y=y, z=z))


def simulate_lagged_score(simulator: SummarySimulator) -> Case:
    x, z = simulator.draw_score_and_control()
    lagged_x = compute_lag(x, get_balanced_keys())
    y = SLOPE * lagged_x + 0.5 * z + simulator.draw_two_way_effects() + simulator.draw_noise()
    return Case("y ~ x_lag1 + z | cow + year", simulator.build_panel(x, y=y, z=z), "x_lag1")


def simulate_score_outcome(simulator: SummarySimulator, regressor_rho: float = 0.9) -> Case:
    """The regressor is an additive component of the score's path."""
    z = simulator.draw_ar1_paths(regressor_rho)
    x = SLOPE * z + _draw_paths(0.5 + 0.25 * build_ar1_correlation(0.9), simulator.rng).ravel()
    return Case("x ~ z | cow + year", simulator.build_panel(x, z=z), "z")


def simulate_innovation_regressor(simulator: SummarySimulator) -> Case:
    """The regressor is white noise that enters the score's innovations, after the first year.

    With L the path's Cholesky factor and M the demeaning matrix, the within slope is
    0.8 tr(M L) / tr(M), where the first column of L is omitted.
    """
    z, noise = simulator.rng.normal(size=(2, *_SHAPE))
    cholesky = np.linalg.cholesky(0.5 * build_ar1_correlation(0.9))
    demeaning = np.eye(N_YEARS) - 1 / N_YEARS
    is_first_year = np.arange(N_YEARS) == 0
    paths = np.where(is_first_year, noise, 0.8 * z + 0.6 * noise) @ cholesky.T
    x = paths.ravel() + 0.5**0.5 * simulator.draw_effects("cow")
    slope = 0.8 * np.trace(demeaning @ cholesky * ~is_first_year) / np.trace(demeaning)
    return Case("x ~ z | cow + year", simulator.build_panel(x, z=z.ravel()), "z", slope)


def simulate_autoregression(simulator: SummarySimulator) -> Case:
    """The score depends on the regressor, and on its own lag with coefficient 0.7."""
    z, noise = simulator.rng.normal(size=(2, *_SHAPE))
    x = simulator.rng.normal(size=_SHAPE)
    for year in range(1, N_YEARS):
        x[:, year] = 0.7 * x[:, year - 1] + SLOPE * z[:, year] + 0.51 * noise[:, year]
    panel = simulator.build_panel(x.ravel(), z=z.ravel())
    return Case("x ~ x_lag1 + z | year", panel, "x_lag1", 0.7)


def simulate_instrument(simulator: SummarySimulator) -> Case:
    z, confounder = simulator.draw_ar1_paths(0.9), simulator.draw_ar1_paths(0.9)
    x = SLOPE * (z + confounder) + 0.5**0.5 * simulator.draw_effects("cow")
    y = SLOPE * x + 0.3 * confounder + simulator.draw_two_way_effects() + simulator.draw_noise()
    return Case("y ~ 1 | cow + year | x ~ z", simulator.build_panel(x, y=y, z=z))


def simulate_interaction(simulator: SummarySimulator) -> Case:
    x, z = simulator.draw_score_and_control()
    mean = SLOPE * x + 0.5 * z + 0.25 * x * z
    y = mean + simulator.draw_two_way_effects() + simulator.draw_noise()
    return Case("y ~ x * z | cow + year", simulator.build_panel(x, y=y, z=z), "x:z", 0.25)


def simulate_logit(simulator: SummarySimulator) -> Case:
    x, z = simulator.draw_score_and_control()
    y = simulator.rng.random(len(z)) < special.expit(x + 0.3 * z - 0.5)
    return Case("y ~ x + z", simulator.build_panel(x, y=y, z=z), "x", 1, {"family": "logit"})


def simulate_dyads(simulator: SummarySimulator) -> Case:
    """All pairs of 70 countries in one year; the outcome depends on the lower score."""
    x, keys, rng = simulator.draw_true_scores(), get_balanced_keys(), simulator.rng
    pairs = list_pairs(np.flatnonzero(keys["year"] == rng.choice(keys["year"]))[:70])
    x_min = x[pairs].min(axis=0)
    z = 0.6 * x_min + 0.8 * rng.normal(size=len(x_min))
    y = SLOPE * x_min + 0.5 * z + 0.5 * rng.normal(size=len(x_min))
    panel = build_dyad_panel(keys, pairs, simulator.build_measure(x), y=y, z=z)
    return Case("y ~ x_min + z", panel, "x_min")


DESIGNS: dict[str, Callable[[SummarySimulator], Case]] = {
    "two-way": simulate_two_way,
    "rare changes": simulate_rare_changes,
    "pooled": simulate_pooled,
    "lag": simulate_lagged_score,
    "outcome": simulate_score_outcome,
    "outcome, fleeting regressor": partial(simulate_score_outcome, regressor_rho=0),
    "outcome, shocks": simulate_innovation_regressor,
    "own lag": simulate_autoregression,
    "instrument": simulate_instrument,
    "interaction": simulate_interaction,
    "logit": simulate_logit,
    "dyads": simulate_dyads,
}
