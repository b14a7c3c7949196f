"""The delete-one-cluster jackknife (CV3), by one Newton step: exact in a linear model.

It works in the coordinates of a fit's orthonormal basis B, where the bread is the identity.
Deleting group g changes the coefficients by -d_g, where d_g = (I - H_g)⁻¹ B_g'W_g e_g, H_g is the
group's leverage matrix and e holds the residuals (MacKinnon, Nielsen and Webb 2023).
"""

import numpy as np
from scipy import sparse

from probdem.analysis.covariance.dependence import Dependence
from probdem.analysis.covariance.leverage import ClusterLeverage, compute_leverages
from probdem.analysis.covariance.panel_corrected import PanelCorrected
from probdem.analysis.covariance.sandwich import (
    Covariance,
    GroupTotals,
    combine_covariances,
    sum_groupings,
)
from probdem.analysis.solvers import Solution
from probdem.analysis.solvers.algebra import clip_eigenvalues
from probdem.analysis.solvers.row_blocks import BlockResidualizer, RowReader, SparseBlock


class Jackknife:
    """`leverages` and `inflations` have one item per grouping of `dependence`.

    `scale_factor` is the jackknife's (G - 1) / G, times n / (n - absorbed parameters), since the
    leverage matrices omit the fixed effects.
    """

    def __init__(self, solution: Solution, dependence: Dependence) -> None:
        self.solution, self.dependence = solution, dependence
        self.leverages = compute_leverages(solution, dependence)
        self.inflations = [leverage.compute_inflations() for leverage in self.leverages]
        n_rows, n_groups = dependence.n_rows, dependence.n_groups
        self.scale_factor = n_rows / (n_rows - dependence.n_absorbed) * (n_groups - 1) / n_groups

    def count_stored_cells(self) -> int:
        """Return the number of values that `sum_outcome_covariances` stores per outcome."""
        if not self.dependence.uses_groups:
            return self.dependence.n_rows
        group_count = sum(grouping.membership.shape[0] for grouping in self.dependence.groupings)
        return group_count * len(self.solution.params)

    def _compute_grouping_covariance(
        self, index: int, totals: np.ndarray, influence: np.ndarray | None = None
    ) -> np.ndarray:
        """Return `scale_factor` · Σ d_g d_g' (params x params) for grouping `index`.

        The sum is over the groups and outcomes of `totals` = B_g'W_g e_g (groups x params x
        outcomes), which is overwritten. Each group's total of `influence` (rows x params) is added
        to its d_g.
        """
        deviations, groups = totals, self.leverages[index].groups
        deviations[groups] = self.inflations[index] @ deviations[groups]
        if influence is not None:
            deviations += (self.dependence.groupings[index].membership @ influence)[:, :, None]
        return self.scale_factor * np.tensordot(deviations, deviations, ([0, 2], [0, 2]))

    def _compute_fit_covariances(self, influence: np.ndarray | None = None) -> list[np.ndarray]:
        """Return each grouping's covariance for the fit's own residuals."""
        solution = self.solution
        scores = solution.basis * (solution.weights * solution.residuals)[:, None]
        return [
            self._compute_grouping_covariance(
                index, (grouping.membership @ scores)[:, :, None], influence
            )
            for index, grouping in enumerate(self.dependence.groupings)
        ]

    def _sum_ungrouped_covariances(self, residuals: np.ndarray) -> np.ndarray:
        """Sum the iid or panel-corrected covariances for `residuals` (rows x outcomes)."""
        dependence = self.dependence
        residual_df = dependence.n_rows - dependence.n_params
        if isinstance(dependence, PanelCorrected):
            meat = dependence.compute_meat(self.solution.basis, residuals, self.solution.weights)
            return meat * dependence.n_rows / residual_df
        sum_of_squares = np.einsum("i,ij,ij->", self.solution.weights, residuals, residuals)
        return np.eye(len(self.solution.params)) * sum_of_squares / residual_df

    def sum_outcome_covariances(self, read_rows: RowReader, outcome_count: int) -> np.ndarray:
        """Return the sum of the covariances of the same regression for other outcomes.

        `read_rows` returns rows of the outcomes (rows x `outcome_count`). The result is params x
        params, in basis coordinates. For iid errors it is I e'We / (n - k).
        """
        solution, dependence = self.solution, self.dependence
        weights, n_params = solution.weights, len(solution.params)
        if not dependence.uses_groups:
            outcomes = read_rows(np.arange(len(weights)))
            return self._sum_ungrouped_covariances(solution.residualize_outcomes(outcomes))
        residualizer = BlockResidualizer(
            solution.absorber, weights, solution.regressors, solution.basis, outcome_count
        )
        membership = sparse.vstack([g.membership for g in dependence.groupings]).T.tocsr()

        def compute_totals(
            rows: np.ndarray, residuals: list[np.ndarray]
        ) -> tuple[np.ndarray, np.ndarray]:
            block = SparseBlock.from_rows(membership, rows)
            weighted_basis = residualizer.weighted_basis.take(rows, axis=0)
            return block.columns, GroupTotals(block.matrix.T.tocsr(), weighted_basis)(residuals[0])

        stacked = np.zeros((membership.shape[1], n_params, outcome_count))
        for groups, block_totals in residualizer.map_residuals(compute_totals, [read_rows]):
            stacked[groups] += block_totals.transpose(1, 0, 2)
        stops = np.cumsum([grouping.membership.shape[0] for grouping in dependence.groupings])
        totals = np.split(stacked, stops[:-1])
        covariances = [self._compute_grouping_covariance(*item) for item in enumerate(totals)]
        return sum_groupings(dependence, covariances)

    def compute_covariance(self, influence: np.ndarray, basis_to_params: np.ndarray) -> Covariance:
        """Return the coefficients' sampling covariance, T V T', where T is `basis_to_params`.

        V is the jackknife covariance with each row's further `influence` (rows x params, in basis
        coordinates), such as that of an estimated calibration. For iid errors, V is the model-based
        covariance plus the positive part of what `influence` adds to the jackknife.
        """
        covariances = self._compute_fit_covariances(influence)
        if not self.dependence.uses_groups:
            if self.dependence.is_linear:
                model_based = self._sum_ungrouped_covariances(self.solution.residuals[:, None])
            else:
                model_based = np.eye(len(basis_to_params))
            increment = covariances[0] - self._compute_fit_covariances()[0]
            covariances = [model_based + clip_eigenvalues(increment)]
        transformed = [basis_to_params @ matrix @ basis_to_params.T for matrix in covariances]
        return combine_covariances(self.dependence, transformed)

    def build_cluster_leverage(self, basis_to_params: np.ndarray) -> ClusterLeverage:
        return ClusterLeverage.from_dependence(
            self.dependence, self.leverages, basis_to_params, is_jackknife=True
        )
