"""The sandwich covariance, which treats a model's columns as measured without error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from probdem.analysis.covariance.dependence import Dependence
from probdem.analysis.covariance.panel_corrected import PanelCorrected
from probdem.analysis.solvers import Solution
from probdem.analysis.solvers.algebra import clip_eigenvalues

# Two-way and dyadic variances are differences, which sampling error can make zero or negative. One
# below this share of a one-way variance (half its standard error) is replaced by that variance.
MIN_VARIANCE_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Covariance:
    """Each matrix is ... x params x params. `one_way` is empty unless clustering is multiway."""

    matrix: np.ndarray
    one_way: tuple[np.ndarray, ...] = ()

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> Covariance:
        return Covariance(function(self.matrix), tuple(map(function, self.one_way)))

    def __add__(self, other: Covariance) -> Covariance:
        one_way = tuple(map(np.add, self.one_way, other.one_way, strict=True))
        return Covariance(self.matrix + other.matrix, one_way)


def apply_variance_floor(variances: np.ndarray, one_way: Sequence[np.ndarray]) -> np.ndarray:
    """Return v, or m where v < MIN_VARIANCE_SHARE · m, with m = max(0, one-way variances).

    Each array in `one_way` has the shape of v = `variances`.
    """
    largest = np.max([np.zeros_like(variances), *one_way], axis=0)
    return np.where(variances < MIN_VARIANCE_SHARE * largest, largest, variances)


def get_diagonal(matrix: np.ndarray) -> np.ndarray:
    return matrix.diagonal(axis1=-2, axis2=-1)


def sum_groupings(dependence: Dependence, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Return Σ weightⱼ · `matrices[j]` over the groupings j of `dependence`."""
    pairs = zip(dependence.groupings, matrices, strict=True)
    return np.asarray(np.sum([grouping.weight * matrix for grouping, matrix in pairs], axis=0))


def combine_covariances(dependence: Dependence, matrices: Sequence[np.ndarray]) -> Covariance:
    """Sum the groupings' covariances (each ... x params x params) with their weights.

    A multiway sum can be indefinite. Its variances then get `apply_variance_floor`, and the
    negative eigenvalues of its correlation matrix are clipped, which does not depend on units.
    """
    total = sum_groupings(dependence, matrices)
    one_way = tuple(matrices[index] for index in dependence.one_way_indices)
    if isinstance(dependence, PanelCorrected):
        dependence.validate_variances(get_diagonal(total))
    if not one_way:
        return Covariance(total)
    variances = apply_variance_floor(get_diagonal(total), list(map(get_diagonal, one_way)))
    scale = _compute_outer_products(np.sqrt(variances) + 1e-150)
    correlations = np.where(np.eye(total.shape[-1]), 1, total / scale)
    correlations = clip_eigenvalues(correlations)
    # Clipping enlarges the diagonal, so restore it to 1.
    correlations = correlations / _compute_outer_products(np.sqrt(get_diagonal(correlations)))
    return Covariance(correlations * scale, one_way)


def _compute_outer_products(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., :, None] * vectors[..., None, :]


def compute_sandwich(
    dependence: Dependence,
    bread: np.ndarray,
    compute_meat: Callable[[int], np.ndarray],
    compute_iid_meat: Callable[[], np.ndarray],
) -> Covariance:
    """Combine c · A Mⱼ A' over the groupings j, where c is the small-sample factor.

    A is `bread` (... x params x scores). Mⱼ = `compute_meat(j)` is Σ s_g s_g' over the score totals
    s_g of grouping j. For iid or panel-corrected errors, M is `compute_iid_meat()`.
    """
    if dependence.uses_groups:
        meats = [compute_meat(index) for index in range(len(dependence.groupings))]
    else:
        meats = [compute_iid_meat()]
    transposed = np.swapaxes(bread, -1, -2)
    factor = dependence.small_sample_factor
    return combine_covariances(dependence, [factor * bread @ meat @ transposed for meat in meats])


def estimate_dispersion(
    dependence: Dependence, sum_of_squares: np.ndarray | float
) -> np.ndarray | float:
    """Return e'We / (n - 1) for a linear model, given `sum_of_squares` = e'We, or 1 for a GLM.

    The small-sample factor converts the denominator to n - k.
    """
    return sum_of_squares / (dependence.n_rows - 1) if dependence.is_linear else 1.0


def compute_solution_covariance(solution: Solution, dependence: Dependence) -> Covariance:
    """Return the sandwich with bread R⁻¹ and row scores bᵢwᵢeᵢ, where bᵢ is a row of the basis.

    It equals c (X'WX)⁻¹ (Σ X_g'W_g e_g e_g'W_g X_g) (X'WX)⁻¹, params x params.
    """
    weighted_residuals = solution.weights * solution.residuals
    scores = solution.basis * weighted_residuals[:, None]

    def compute_meat(grouping_index: int) -> np.ndarray:
        totals = dependence.groupings[grouping_index].membership @ scores
        return np.asarray(totals.T @ totals)

    def compute_iid_meat() -> np.ndarray:
        if isinstance(dependence, PanelCorrected):
            residuals = solution.residuals[:, None]
            return dependence.compute_meat(solution.basis, residuals, solution.weights)
        dispersion = estimate_dispersion(dependence, weighted_residuals @ solution.residuals)
        return np.eye(len(solution.params)) * dispersion

    return compute_sandwich(dependence, solution.basis_to_params, compute_meat, compute_iid_meat)


class GroupTotals:
    """Computes X_g'e_g for each group g, for fixed columns X (rows x columns) and many e."""

    def __init__(self, membership: sparse.csr_array, fixed_columns: np.ndarray) -> None:
        self.shape = (fixed_columns.shape[1], membership.shape[0])
        # One copy of `membership` per column, times that column, stacked vertically.
        n_columns, n_entries = fixed_columns.shape[1], membership.nnz
        data = fixed_columns.T[:, membership.indices] * membership.data
        starts = membership.indptr[:-1] + n_entries * np.arange(n_columns)[:, None]
        self.stacked = sparse.csr_array(
            (data.ravel(), np.tile(membership.indices, n_columns), np.append(starts, data.size)),
            shape=(starts.size, membership.shape[1]),
        )

    def __call__(self, residuals: np.ndarray) -> np.ndarray:
        """Map `residuals` (rows x outcomes) to columns x groups x outcomes."""
        return np.asarray(self.stacked @ residuals).reshape(*self.shape, residuals.shape[1])
