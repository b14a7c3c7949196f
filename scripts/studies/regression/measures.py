"""Simulators of measures. Each replication has new true scores and the analyst's draws of them."""

import os
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

import probdem
from probdem import countries

# Fewer draws than a release has, which is faster and only adds Monte Carlo noise.
N_DRAWS, N_PUBLISHED_DRAWS = 100, 50
REPLICATIONS_PER_DRAW_SET = 10
ERROR_POOL_SIZE = 3000  # errors are independent of the data, so they are simulated once
N_COUNTRIES, N_YEARS = 100, 25
PUBLISHED_YEARS = (1975, 2004)
SYNTHETIC_MEASURES = ("gaussian_row", "gaussian_shared")


@dataclass
class Sample:
    keys: pd.DataFrame
    true_scores: np.ndarray
    mean: np.ndarray  # of the exact posterior, or of all published draws
    draws: np.ndarray
    error: str
    inputs: pd.DataFrame = field(default_factory=pd.DataFrame)
    has_random_countries: bool = False  # each replication is a new sample from a population
    coded_inputs: pd.DataFrame = field(default_factory=pd.DataFrame)
    measure_cache: dict = field(default_factory=dict)  # shared by samples with the same draws

    def get_measure(self) -> probdem.Draws:
        """Return the analyst's draws as the measure `x`."""
        if (key := id(self.draws)) not in self.measure_cache:
            inputs = self.coded_inputs if self.coded_inputs.size else tuple(self.inputs.columns)
            measure = probdem.Draws("x", self.keys, self.draws, error=self.error, inputs=inputs)
            self.measure_cache[key] = measure, self.draws  # the reference prevents reuse of the id
        return self.measure_cache[key][0]


@cache
def get_balanced_keys() -> pd.DataFrame:
    """Return cow and year for N_COUNTRIES states that exist in all of N_YEARS years from 1981."""
    keys = countries.build_state_years(1981, 1980 + N_YEARS)[["cow", "year"]]
    complete = keys.groupby("cow").filter(lambda rows: len(rows) == N_YEARS)
    return complete.iloc[: N_COUNTRIES * N_YEARS].reset_index(drop=True)


def build_ar1_correlation(rho: float) -> np.ndarray:
    """Return rho^|s - t| (years x years)."""
    years = np.arange(N_YEARS)
    return rho ** np.abs(years[:, None] - years)


class GaussianRowSimulator:
    """An AR(1) score with prior covariance P, measured by two items with noise sd s per country.

    The exact posterior has covariance (P⁻¹ + 2I / s²)⁻¹. A `true_sd` other than 1 misspecifies P.
    """

    def __init__(self, true_sd: float = 1) -> None:
        rng = np.random.default_rng(1)
        prior = build_ar1_correlation(0.9)
        self.true_cholesky = true_sd * np.linalg.cholesky(prior)
        self.noise_sd = rng.uniform(1, 2.2, N_COUNTRIES)[:, None]
        precision = np.linalg.inv(prior) + np.eye(N_YEARS) * 2 / self.noise_sd[:, None] ** 2
        self.posterior_covariance = np.linalg.inv(precision)
        innovations = rng.normal(size=(N_COUNTRIES, N_YEARS, ERROR_POOL_SIZE))
        errors = np.linalg.cholesky(self.posterior_covariance) @ innovations
        self.error_pool = errors.reshape(-1, ERROR_POOL_SIZE).T.copy()

    def draw_sample(self, rng: Generator, with_inputs: bool = False) -> Sample:
        true_scores = rng.normal(size=(N_COUNTRIES, N_YEARS)) @ self.true_cholesky.T
        items = true_scores + self.noise_sd * rng.normal(size=(2, *true_scores.shape))
        weighted_sum = items.sum(axis=0) / self.noise_sd**2
        mean = np.einsum("cij,cj->ci", self.posterior_covariance, weighted_sum).ravel()
        errors = self.error_pool[rng.choice(ERROR_POOL_SIZE, N_DRAWS, replace=False)].T
        return Sample(
            get_balanced_keys(),
            true_scores.ravel(),
            mean,
            mean[:, None] + errors,
            "row",
            inputs=pd.DataFrame({"item": items[0].ravel()} if with_inputs else {}),
            has_random_countries=True,
            coded_inputs=pd.DataFrame(items.reshape(2, -1).T.round(), columns=["first", "second"]),
        )


class GaussianSharedSimulator:
    """A linear prediction from 12 inputs, whose coefficients have an exact Gaussian posterior."""

    INPUT_COUNT = 12
    RELIABILITY = 0.9

    def __init__(self) -> None:
        innovations = np.random.default_rng(2).normal(size=(self.INPUT_COUNT, N_COUNTRIES, N_YEARS))
        paths = innovations @ np.linalg.cholesky(build_ar1_correlation(0.9)).T
        self.inputs = paths.reshape(self.INPUT_COUNT, -1).T / self.INPUT_COUNT**0.5

    def draw_sample(self, rng: Generator, with_inputs: bool = False) -> Sample:
        count, reliability = self.INPUT_COUNT, self.RELIABILITY
        coefficients = rng.normal(size=count)
        mean = reliability * (coefficients + rng.normal(size=count) * (1 / reliability - 1) ** 0.5)
        draws = mean[:, None] + rng.normal(size=(count, N_DRAWS)) * (1 - reliability) ** 0.5
        control_count = count // 2 if with_inputs else 0  # all would be collinear with the score
        return Sample(
            get_balanced_keys(),
            self.inputs @ coefficients,
            self.inputs @ mean,
            self.inputs @ draws,
            "shared",
            pd.DataFrame(self.inputs[:, :control_count]).add_prefix("input_"),
        )


class PublishedSimulator:
    """One published draw is taken as the true score, and the analyst receives some others."""

    def __init__(self, measure: probdem.Draws) -> None:
        self.version = measure.origin.version if measure.origin else "as estimated"
        rows = measure.keys["year"].between(*PUBLISHED_YEARS).to_numpy()
        self.measure = probdem.Draws(
            measure.name,
            measure.keys[rows],
            measure.values[rows],
            error=measure.error,
            inputs=measure.coded_inputs[rows],
        )
        values = self.measure.values
        standardized = (values - values.mean()) / values.std()
        self.mean = standardized.mean(axis=1)
        # After shuffling, a contiguous slice of columns is a random subset, and is fast to copy.
        order = np.random.default_rng(3).permutation(self.measure.n_draws)
        self.draw_pool = standardized.take(np.append(order, order[:N_PUBLISHED_DRAWS]), axis=1)
        self.cache_key: tuple[Generator, bool] | None = None
        self.use_count = 0

    def draw_sample(self, rng: Generator, with_inputs: bool = False) -> Sample:
        """Consecutive replications share the analyst's draws, but have different true scores."""
        rows = self.inputs.index.to_numpy() if with_inputs else slice(None)
        n_draws = self.measure.n_draws
        if self.cache_key != (rng, with_inputs) or self.use_count == REPLICATIONS_PER_DRAW_SET:
            self.cache_key, self.use_count = (rng, with_inputs), 0
            self.first_draw = rng.integers(n_draws)
            self.template = Sample(
                self.measure.keys.iloc[rows].reset_index(drop=True),
                self.mean[rows],
                self.mean[rows],
                self.draw_pool[rows, self.first_draw : self.first_draw + N_PUBLISHED_DRAWS],
                self.measure.error,
                self.inputs.reset_index(drop=True) if with_inputs else pd.DataFrame(),
                coded_inputs=self.measure.coded_inputs.iloc[rows].reset_index(drop=True),
            )
        self.use_count += 1
        held_out_draw = (self.first_draw + rng.integers(N_PUBLISHED_DRAWS, n_draws)) % n_draws
        return replace(self.template, true_scores=self.draw_pool[rows, held_out_draw].copy())

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """The standardized coded inputs, on the rows whose score is not fixed at 0 or 1."""
        table = self.measure.coded_inputs[np.ptp(self.measure.values, axis=1) > 0]
        table = table.loc[:, table.std() > 0]
        return ((table - table.mean()) / table.std()).fillna(0)


type Simulator = GaussianRowSimulator | GaussianSharedSimulator | PublishedSimulator


@cache
def get_simulator(measure: str) -> Simulator:
    """PROBDEM_STUDY names the directory of a saved estimate, to use in place of the release."""
    if measure == "gaussian_row":
        return GaussianRowSimulator()
    if measure == "gaussian_shared":
        return GaussianSharedSimulator()
    if directory := os.environ.get("PROBDEM_STUDY"):
        from probdem.estimation.estimate import Estimate

        return PublishedSimulator(Estimate.from_directory(Path(directory)).draws(measure))
    return PublishedSimulator(probdem.load(measure))
