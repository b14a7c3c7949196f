"""Estimates with a covariance in two parts, and Rubin's rules for pooling fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from probdem.analysis.covariance.sandwich import Covariance, apply_variance_floor
from probdem.analysis.solvers.algebra import compute_quadratic_forms


class Inference(NamedTuple):
    """What the tests and intervals of k quantities need. The first three fields are (k,).

    The others are (m, k), with a row for each error model that the intervals must cover.
    """

    estimate: np.ndarray
    std_error: np.ndarray
    df: np.ndarray
    alternative_estimates: np.ndarray
    alternative_std_errors: np.ndarray


@dataclass(frozen=True, eq=False)
class Estimates:
    """Coefficients and what their inference needs, for p coefficients.

    Attributes:
        params: The estimates, (p,).
        sampling_covariance: The covariance due to the outcome's noise, (p, p).
        posterior_covariance: The covariance added by the scores' uncertainty, (p, p).
        complete_df: The degrees of freedom of `sampling_covariance` alone.
        n_draws: The number of posterior draws.
        compute_mc_error: Returns the Monte Carlo standard errors, (p,).
        per_draw: Under composition, each draw's estimates and standard errors, (n_draws, p) each.
        compute_max_df: Maps linear combinations, (k, p), to the degrees of freedom that the
            clusters' leverage allows, (k,). A combination with 0 cannot be tested.
        reports_untestable_errors: Whether such a combination still has a standard error, as it
            does in fixest.
    """

    params: np.ndarray
    sampling_covariance: Covariance
    posterior_covariance: np.ndarray
    complete_df: float
    n_draws: int
    compute_mc_error: Callable[[], np.ndarray]
    per_draw: tuple[np.ndarray, np.ndarray] | None = None
    compute_max_df: Callable[[np.ndarray], np.ndarray] | None = None
    reports_untestable_errors: bool = False

    @property
    def covariance(self) -> np.ndarray:
        return np.asarray(self.sampling_covariance.matrix + self.posterior_covariance)

    @property
    def alternatives(self) -> Sequence[Estimates]:
        """The estimates under each error model that an interval must cover."""
        return [self]

    def infer_combinations(
        self, combinations: np.ndarray, estimate: np.ndarray | None = None
    ) -> Inference:
        """Return the inference for `combinations` (k, p) @ params.

        For k nonlinear functions, `combinations` is their Jacobian and `estimate` their values.
        """
        estimate = combinations @ self.params if estimate is None else estimate
        std_error, df = self.compute_std_errors(combinations)
        return Inference(estimate, std_error, df, estimate[None], std_error[None])

    def compute_std_errors(self, combinations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the standard error and degrees of freedom of each linear combination.

        With f the posterior share of the variance, D draws and v complete-data degrees of
        freedom, 1 / df = f² / (D - 1) + 1 / v_obs. For a single fit v_obs = v / (1 - f)²
        (Satterthwaite 1946); for pooled fits v_obs = v (1 - f) (v + 1) / (v + 3) (Barnard and
        Rubin 1999).

        Args:
            combinations: Weights on the coefficients, (k, p).

        Returns:
            Two arrays of shape (k,), with NaN for a combination that cannot be tested.
        """
        sampling = self.sampling_covariance
        one_way = [compute_quadratic_forms(combinations, matrix) for matrix in sampling.one_way]
        sampling_variance = compute_quadratic_forms(combinations, sampling.matrix)
        posterior_variance = compute_quadratic_forms(combinations, self.posterior_covariance)
        variance = apply_variance_floor(sampling_variance, one_way) + posterior_variance
        df = np.full(len(variance), float(self.complete_df))
        if self.compute_max_df:
            df = np.minimum(df, self.compute_max_df(combinations))
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.where(variance > 0, posterior_variance / variance, 0)
            if self.per_draw is None:
                inverse_df = (1 - share) ** 2 / df
            else:
                inverse_df = np.where(np.isinf(df), 0, (df + 3) / ((df + 1) * df * (1 - share)))
            inverse_df = inverse_df + share**2 / max(self.n_draws - 1, 1)
            has_std_error = (df > 0) | self.reports_untestable_errors
            return (
                np.where(has_std_error, np.sqrt(variance), np.nan),
                np.where(df > 0, 1 / inverse_df, np.nan),
            )


def pool_estimates(
    params: np.ndarray, std_errors: np.ndarray, within: Covariance, complete_df: float
) -> Estimates:
    """Pool D fits by Rubin's (1987) rules: the total covariance is W + (1 + 1/D) B.

    Args:
        params: Each draw's estimates, (D, p). B is their covariance.
        std_errors: Their standard errors, (D, p).
        within: W, the mean of the fits' covariances.
        complete_df: The degrees of freedom of one fit.
    """
    n_draws = len(params)
    between = np.atleast_2d(np.cov(params, rowvar=False))
    return Estimates(
        params=params.mean(axis=0),
        sampling_covariance=within,
        posterior_covariance=(1 + 1 / n_draws) * between,
        complete_df=complete_df,
        n_draws=n_draws,
        compute_mc_error=partial(np.sqrt, between.diagonal() / n_draws),
        per_draw=(params, std_errors),
    )
