"""A Metropolis sampler for a multimodal posterior, used when Stan's chains do not converge.

Hamiltonian chains move between local modes too rarely to estimate the modes' weights, but their
draws do locate the modes. A mixture of t distributions is fitted to those pilot draws and refined
by importance sampling. It is then the proposal for independence Metropolis steps, any of which can
change mode.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax

# Maps (points, coefficients) to (points,), up to an additive constant.
type LogDensity = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class MetropolisSettings:
    """The sampler's tuning constants, which an estimate's provenance records."""

    component_count: int = 16
    degrees_of_freedom: int = 8
    # Added to each component's weight, so that no local mode is dropped from the proposal.
    weight_offset: float = 0.005
    refinement_count: int = 8
    importance_sample_size: int = 40_000
    # In multiples of the mean weight, so that a single point cannot dominate a component.
    max_importance_weight: float = 60
    independence_steps_per_draw: int = 80
    random_walk_steps_per_draw: int = 30
    random_walk_scale: float = 1.5


SETTINGS = MetropolisSettings()


@dataclass(frozen=True, eq=False)
class _StudentMixture:
    """A mixture of multivariate t distributions."""

    weights: np.ndarray  # (components,)
    locations: np.ndarray  # (components, coefficients)
    cholesky_factors: np.ndarray  # of the scale matrices: (components, coefficients, coefficients)

    @classmethod
    def from_weighted_points(cls, points: np.ndarray, point_weights: np.ndarray) -> Self:
        """Fit to `points` (points, d) by their moments under `point_weights` (components, points).

        A scale matrix is a * the component's covariance + (1 - a) * the pooled covariance, where
        a = n / (n + d), and n = sum(w)^2 / sum(w^2) is the component's effective sample size.
        """
        dimension = points.shape[1]
        pooled_covariance = np.cov(points.T, aweights=point_weights.sum(axis=0))
        locations, factors = [], []
        for weights in point_weights + 1e-150:  # an empty component gets uniform weights
            share = 1 / (1 + dimension * (weights**2).sum() / weights.sum() ** 2)
            covariance = np.cov(points.T, aweights=weights, ddof=0)
            locations.append(weights @ points / weights.sum())
            factors.append(np.linalg.cholesky(share * covariance + (1 - share) * pooled_covariance))
        totals = point_weights.sum(axis=1) / point_weights.sum() + SETTINGS.weight_offset
        return cls(totals / totals.sum(), np.array(locations), np.array(factors))

    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (count, d) points: location + L z / sqrt(chi-squared / df), for normal z."""
        df = SETTINGS.degrees_of_freedom
        components = rng.choice(len(self.weights), count, p=self.weights)
        points = rng.standard_normal((count, self.locations.shape[1]))
        points /= np.sqrt(rng.chisquare(df, (count, 1)) / df)
        for index, location in enumerate(self.locations):
            mask = components == index
            points[mask] = location + points[mask] @ self.cholesky_factors[index].T
        return points

    def compute_component_log_densities(self, points: np.ndarray) -> np.ndarray:
        """Return log(weight * density), (components, points), up to one additive constant.

        It is log weight - log det L - (df + d) / 2 * log(1 + |L^-1 (x - location)|^2 / df).
        """
        df, rows = SETTINGS.degrees_of_freedom, []
        components = zip(self.weights, self.locations, self.cholesky_factors, strict=True)
        for weight, location, factor in components:
            whitened = solve_triangular(factor, (points - location).T, lower=True)
            log_kernel = -(df + len(location)) / 2 * np.log1p((whitened**2).sum(axis=0) / df)
            rows.append(np.log(weight) - np.log(np.diag(factor)).sum() + log_kernel)
        return np.array(rows)


def sample_metropolis(log_density: LogDensity, pilot_draws: np.ndarray, seed: int) -> np.ndarray:
    """Continue the chains of `pilot_draws`, and return new draws of the same shape.

    The shape is (iterations, chains, coefficients).
    """
    rng = np.random.default_rng(seed)
    proposal = _fit_proposal(log_density, pilot_draws.reshape(-1, pilot_draws.shape[2]), seed, rng)
    draws, points = np.empty_like(pilot_draws), pilot_draws[-1]
    for iteration in range(len(draws)):
        points = _run_independence_steps(log_density, proposal, points, rng)
        points = _run_random_walk_steps(log_density, proposal, points, rng)
        draws[iteration] = points
    return draws


def _fit_proposal(
    log_density: LogDensity, pilot_points: np.ndarray, seed: int, rng: np.random.Generator
) -> _StudentMixture:
    """Fit a mixture q to the k-means clusters of (points, coefficients) `pilot_points`; refine it.

    Each refinement samples from q, and weights a point by its truncated importance weight p / q
    times each component's responsibility for it.
    """
    _, labels = kmeans2(pilot_points, SETTINGS.component_count, minit="++", seed=seed)
    memberships = np.eye(SETTINGS.component_count)[labels].T
    mixture = _StudentMixture.from_weighted_points(pilot_points, memberships)
    max_weight = SETTINGS.max_importance_weight / SETTINGS.importance_sample_size
    for _ in range(SETTINGS.refinement_count):
        points = mixture.sample_points(SETTINGS.importance_sample_size, rng)
        log_components = mixture.compute_component_log_densities(points)
        importance_weights = softmax(log_density(points) - logsumexp(log_components, axis=0))
        point_weights = softmax(log_components, axis=0) * importance_weights.clip(max=max_weight)
        mixture = _StudentMixture.from_weighted_points(points, point_weights)
    return mixture


def _run_independence_steps(
    log_density: LogDensity, proposal: _StudentMixture, points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Advance (chains, coefficients) `points` by independence Metropolis steps.

    A candidate y replaces x with probability min(1, w(y) / w(x)), where w = density / proposal
    density. An exponential variate is -log of a uniform one.
    """
    chain_count = len(points)
    candidate_count = chain_count * SETTINGS.independence_steps_per_draw
    candidates = np.vstack([points, proposal.sample_points(candidate_count, rng)])
    log_proposal = logsumexp(proposal.compute_component_log_densities(candidates), axis=0)
    log_weights = log_density(candidates) - log_proposal
    current, *steps = np.arange(len(candidates)).reshape(-1, chain_count)
    for proposed in steps:
        accepted = log_weights[proposed] + rng.exponential(size=chain_count) > log_weights[current]
        current = np.where(accepted, proposed, current)
    return candidates[current]


def _run_random_walk_steps(
    log_density: LogDensity, proposal: _StudentMixture, points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Advance (chains, d) `points` by random-walk Metropolis steps.

    They move a chain out of a region where `proposal` has too little mass. The candidate is
    y = x + scale / sqrt(d) * L z, for normal z and the largest component's Cholesky factor L. It
    is accepted with probability min(1, density(y) / density(x)).
    """
    factor = proposal.cholesky_factors[proposal.weights.argmax()]
    step_factor = factor * SETTINGS.random_walk_scale / np.sqrt(points.shape[1])
    log_p = log_density(points)
    for _ in range(SETTINGS.random_walk_steps_per_draw):
        candidates = points + rng.standard_normal(points.shape) @ step_factor.T
        candidate_log_p = log_density(candidates)
        accepted = candidate_log_p + rng.exponential(size=len(points)) > log_p
        points = np.where(accepted[:, None], candidates, points)
        log_p = np.where(accepted, candidate_log_p, log_p)
    return points
