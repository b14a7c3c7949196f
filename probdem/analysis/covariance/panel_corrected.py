"""Panel-corrected standard errors (Beck and Katz 1995)."""

import numpy as np

from probdem.analysis.covariance.dependence import Grouping, PanelDependence
from probdem.analysis.solvers import Problem
from probdem.errors import EstimationError, InputError

MAX_UNITS = 2000  # the residual covariance has units² entries


class PanelCorrected(PanelDependence):
    """Units' errors have one covariance Σ in every year, and are independent between years.

    Σᵢⱼ is the mean product of residuals over the years in which both units are observed, with no
    small-sample factor, as in `sandwich::vcovPC(pairwise = TRUE)`.
    """

    name = "Panel-corrected"
    uses_groups = False

    def __init__(self, problem: Problem, groups: dict[str, np.ndarray]) -> None:
        if not problem.family.is_linear:
            raise InputError(
                f"Panel-corrected standard errors require a linear model, not family "
                f"{problem.family.name}. Cluster by country and year instead.",
                code="unsupported_covariance",
            )
        super().__init__(problem, groups)

    def _build_groupings(self, *codes: np.ndarray) -> list[Grouping]:
        self.periods, self.units = self._index_cells(*codes)
        unit_count = int(self.units.max()) + 1
        if unit_count > MAX_UNITS:
            raise InputError(
                f"Panel-corrected standard errors are limited to {MAX_UNITS:,} units, but the rows "
                f"used have {unit_count:,}. Use clustered standard errors instead.",
                code="limit_exceeded",
            )
        self.label = f"panel-corrected ({unit_count:,} units, {self.n_years} years)"
        is_observed = self._to_grid(np.ones((self.n_rows, 1)))[:, :, 0]
        self.pair_counts = np.maximum(is_observed @ is_observed.T, 1)
        return [Grouping.from_codes(self.periods)]

    @property
    def df(self) -> float:
        return self.n_rows - self.n_params

    @property
    def small_sample_factor(self) -> float:
        return 1

    @staticmethod
    def validate_variances(variances: np.ndarray) -> None:
        """In an unbalanced panel Σ can be indefinite, since each entry has its own years."""
        if (variances < 0).any():
            raise EstimationError(
                "A panel-corrected variance is negative, because the panel is too unbalanced or a "
                "term is a dummy for a year. Put such factors after the |, or use clustered "
                "standard errors.",
                code="unsupported_covariance",
            )

    def _to_grid(self, values: np.ndarray) -> np.ndarray:
        """Map rows x columns to units x years x columns, with 0 in unobserved cells."""
        grid = np.zeros((self.units.max() + 1, self.n_years, values.shape[1]))
        grid[self.units, self.periods] = values
        return grid

    def compute_meat(
        self, regressors: np.ndarray, residuals: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Return Σₜ Xₜ' Σ Xₜ (k x k) for X = `regressors` (rows x k), summed over outcomes.

        `residuals` is rows x outcomes. Both are first multiplied by the root of `weights` (rows,).
        """
        root_weights = 1 if weights is None else np.sqrt(weights)[:, None]
        errors, x = (self._to_grid(array * root_weights) for array in (residuals, regressors))
        covariance = np.tensordot(errors, errors, ([1, 2], [1, 2])) / self.pair_counts
        return np.tensordot(x, np.tensordot(covariance, x, 1), ([0, 1], [0, 1]))
