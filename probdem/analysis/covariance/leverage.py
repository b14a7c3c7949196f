"""Cluster leverage. A cluster-robust standard error requires several influential clusters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from probdem.analysis.covariance.dependence import Dependence
from probdem.analysis.solvers import Solution
from probdem.analysis.solvers.algebra import compute_quadratic_forms

# Clusters with more leverage than this on a direction leave almost no residual in it.
MAX_LEVERAGE_SHARE = 0.75
MAX_DOMINATED_SHARE = 0.25  # of an estimate's variance, from directions that one cluster dominates
MAX_DELETABLE_LEVERAGE = 1 - 1e-8  # above this, only one cluster identifies the direction
# With more than MAX_EXACT_GROUPS groups, a leverage below MIN_LEVERAGE_TRACE is treated as zero.
MAX_EXACT_GROUPS = 1000
MIN_LEVERAGE_TRACE = 0.01


class Leverage:
    """Each group's leverage matrix H_g = B_g'W_g B_g, for a W-orthonormal basis B (rows x params).

    `matrices` is len(`groups`) x params x params. Under iid errors, c'H_g c is group g's share of
    the variance of the unit-norm combination c.
    """

    def __init__(
        self, membership: sparse.csr_array, basis: np.ndarray, weights: np.ndarray
    ) -> None:
        traces = membership @ (weights * np.einsum("ij,ij->i", basis, basis))
        min_trace = MIN_LEVERAGE_TRACE if len(traces) > MAX_EXACT_GROUPS else -np.inf
        self.groups = np.flatnonzero(traces > min_trace)
        scaled = basis * np.sqrt(weights)[:, None]
        starts, stops = membership.indptr[self.groups], membership.indptr[self.groups + 1]
        blocks = (
            scaled[membership.indices[start:stop]]
            for start, stop in zip(starts, stops, strict=True)
        )
        n_params = basis.shape[1]
        self.matrices = np.reshape([block.T @ block for block in blocks], (-1, n_params, n_params))
        # The trace bounds the eigenvalues, so only these groups can dominate a direction.
        self._is_high = traces[self.groups] > MAX_LEVERAGE_SHARE
        self._eigenvalues, self._eigenvectors = np.linalg.eigh(self.matrices[self._is_high])

    def _replace_eigenvalues(self, eigenvalues: np.ndarray) -> np.ndarray:
        """Return V diag(`eigenvalues`) V' for each high-leverage group."""
        vectors = self._eigenvectors
        return np.asarray((vectors * eigenvalues[:, None, :]) @ vectors.transpose(0, 2, 1))

    def compute_inflations(self) -> np.ndarray:
        """Return (I - H_g)⁻¹, which maps a group's score to its jackknife deviation.

        A direction that only one group identifies, such as its own dummy, is not inflated.
        """
        inflations = np.empty_like(self.matrices)
        identity = np.eye(inflations.shape[1])
        inflations[~self._is_high] = np.linalg.inv(identity - self.matrices[~self._is_high])
        is_deletable = self._eigenvalues < MAX_DELETABLE_LEVERAGE
        complements = np.where(is_deletable, 1 - self._eigenvalues, 1)
        inflations[self._is_high] = self._replace_eigenvalues(1 / complements)
        return inflations

    def sum_dominated_directions(self) -> np.ndarray:
        """Return Σ λvv' (params x params) over eigenpairs of any H_g with λ above the limit."""
        eigenvalues = np.where(self._eigenvalues > MAX_LEVERAGE_SHARE, self._eigenvalues, 0)
        return np.asarray(self._replace_eigenvalues(eigenvalues).sum(axis=0))


def compute_leverages(solution: Solution, dependence: Dependence) -> list[Leverage]:
    return [
        Leverage(grouping.membership, solution.basis, solution.weights)
        for grouping in dependence.groupings
    ]


@dataclass(frozen=True, eq=False)
class ClusterLeverage:
    """Limits the degrees of freedom of a linear combination by the clusters that determine it."""

    weighted_leverages: list[tuple[float, Leverage]]  # each with its grouping's weight
    basis_to_params: np.ndarray
    overlap: float  # see `Dependence`
    is_jackknife: bool

    @classmethod
    def from_dependence(
        cls,
        dependence: Dependence,
        leverages: list[Leverage],
        basis_to_params: np.ndarray,
        is_jackknife: bool,
    ) -> Self:
        weighted_leverages = [
            (grouping.weight, leverage)
            for grouping, leverage in zip(dependence.groupings, leverages, strict=True)
            if dependence.uses_groups and grouping.weight > 0
        ]
        return cls(weighted_leverages, basis_to_params, dependence.overlap, is_jackknife)

    def compute_df(self, combinations: np.ndarray) -> np.ndarray:
        """Return the maximum degrees of freedom for each row of `combinations` (m x params).

        It is the minimum of `compute_effective_df` over the groupings. It is 0, meaning that there
        is no valid test, where over MAX_DOMINATED_SHARE of the variance is in dominated directions.
        """
        directions = combinations @ self.basis_to_params
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300
        df = np.full(len(combinations), np.inf)
        for weight, leverage in self.weighted_leverages:
            shares = compute_quadratic_forms(directions, leverage.matrices)
            effective_df = compute_effective_df(shares, weight, self.overlap, self.is_jackknife)
            df = np.minimum(df, effective_df)
            dominated = compute_quadratic_forms(directions, leverage.sum_dominated_directions())
            df[weight * dominated > MAX_DOMINATED_SHARE] = 0
        return df


def count_dominant_groups(weight: float) -> int:
    """Return how many groups of a grouping with `weight` are equivalent to two clusters."""
    return round(2 / weight)


def compute_effective_df(
    shares: np.ndarray, weight: float, overlap: float, is_jackknife: bool
) -> np.ndarray:
    """Return the maximum degrees of freedom, (estimates,), from `shares` (groups x estimates).

    With s_g = `weight` · share, the jackknife gets max(1 / (`overlap` Σ s_g²) - 1, 1): the
    effective number of clusters, minus 1. The sandwich keeps fixest's degrees of freedom, so it
    gets infinity, or 0 where the two largest clusters have more than MAX_LEVERAGE_SHARE.
    """
    if is_jackknife:
        concentration = ((weight * shares) ** 2).sum(axis=0) * overlap
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(np.maximum(1 / concentration - 1, 1))
    largest_shares = np.sort(shares, axis=0)[-count_dominant_groups(weight) :]
    return np.where(weight * largest_shares.sum(axis=0) > MAX_LEVERAGE_SHARE, 0, np.inf)
