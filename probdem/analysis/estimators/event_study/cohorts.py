"""Sun and Abraham's (2021) comparisons, for units that belong to cohorts with probabilities.

A cohort is the units with one onset g. Unit i enters cohort g with weight P[i, g], and each cohort
has its own unit and year effects. The comparison of cohort g in year t is

    b[g, t] = (μ[g, t] - μ[g, r]) - (μ[∞, t] - μ[∞, r]),

for year effects μ, the reference year r and the never-treated cohort ∞. If P is 0 or 1, these are
the coefficients of Sun and Abraham's saturated regression. Shapes use N units, T years, G cohorts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from probdem.analysis.solvers.algebra import build_membership


@dataclass(frozen=True, eq=False)
class EventSample:
    """The model's rows, each of which belongs to a cell: a unit and a year."""

    unit_indices: np.ndarray  # (rows,)
    year_indices: np.ndarray  # (rows,), into `years`
    years: np.ndarray  # (T,), increasing
    weights: np.ndarray  # (rows,)
    outcome: np.ndarray  # (rows,)
    controls: np.ndarray  # (rows, controls)

    @cached_property
    def cell_weights(self) -> np.ndarray:
        """(N, T)."""
        return self.sum_cells(self.weights[:, None])[:, :, 0]

    @cached_property
    def _cell_membership(self) -> sparse.csr_array:
        rows = np.arange(len(self.weights))
        cells = self.unit_indices * len(self.years) + self.year_indices
        membership = build_membership(cells, rows, len(rows))
        membership.resize((self.unit_indices.max() + 1) * len(self.years), len(rows))
        return membership

    def sum_cells(self, values: np.ndarray) -> np.ndarray:
        """Map `values` (rows, k) to their sums (N, T, k)."""
        shape = (self.unit_indices.max() + 1, len(self.years), values.shape[1])
        return np.reshape(self._cell_membership @ values, shape)

    def demean_units(self, values: np.ndarray) -> np.ndarray:
        """Subtract each unit's weighted mean from `values` (rows, k)."""
        rows = np.arange(len(self.weights))
        membership = sparse.csr_array((self.weights, (self.unit_indices, rows)))
        means = membership @ values / self.cell_weights.sum(axis=1, keepdims=True)
        return np.asarray(values - means[self.unit_indices])


class Cohorts:
    """The cohorts of `onsets` (N, draws). The last is the never-treated one.

    Attributes:
        onsets: (G,) increasing.
        draw_cohorts: (N, draws) each unit's cohort in each draw.
        probabilities: (N, G).
        horizons: (G, T) years since the onset; infinite if there is none.
        comparison_weights: (G, T) the expected weight of the rows in each identified comparison.
        comparison_counts: (G, T) the expected number of units in it.
    """

    def __init__(self, sample: EventSample, onsets: np.ndarray, reference: int) -> None:
        self.sample, years = sample, sample.years
        onsets = np.where(onsets > years[-1], np.inf, onsets)
        self.onsets = np.union1d(onsets, [np.inf])
        self.draw_cohorts = np.searchsorted(self.onsets, onsets)
        counts = [np.bincount(row, minlength=len(self.onsets)) for row in self.draw_cohorts]
        self.probabilities = np.array(counts) / onsets.shape[1]
        self.horizons = years - self.onsets[:, None]
        self._is_reference = self.horizons == reference
        self._normal_matrices = np.array(
            [self._build_normal_matrix(p) for p in self.probabilities.T]
        )
        self._components = self._label_components()
        unit_counts = self.probabilities.T @ (sample.cell_weights > 0)
        support = self._compute_support(unit_counts)
        self.comparison_weights = support * (self.probabilities.T @ sample.cell_weights)
        self.comparison_counts = support * unit_counts
        self.transition_count = float((self.comparison_counts * self._is_reference).sum())
        self.never_treated_count = float(self.probabilities[:, -1].sum())
        # A cohort without an untreated year is always treated, and is omitted.
        self.inclusion = np.minimum((unit_counts * (self.horizons < 0)).sum(axis=1), 1)

    def _build_normal_matrix(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the normal matrix (T, T) of a cohort's year effects, after its unit effects."""
        is_member = probabilities > 0
        weights = self.sample.cell_weights[is_member]
        weighted = probabilities[is_member, None] * weights
        shares = weights / weights.sum(axis=1, keepdims=True)
        return np.asarray(np.diag(weighted.sum(axis=0)) - weighted.T @ shares)

    def _label_components(self) -> np.ndarray:
        """Label the sets of years (G, T) that a cohort's units connect, and so can compare."""
        cohorts, first_years, second_years = np.nonzero(self._normal_matrices)
        offsets = cohorts * len(self.sample.years)
        edges = np.ones(len(cohorts), bool), (offsets + first_years, offsets + second_years)
        graph = sparse.csr_array(edges, shape=(self.horizons.size,) * 2)
        labels = csgraph.connected_components(graph, directed=False)[1]
        return np.reshape(labels, self.horizons.shape)

    def _compute_support(self, unit_counts: np.ndarray) -> np.ndarray:
        """Return a factor (G, T) that is 0 for an unidentified comparison, and usually 1.

        It falls continuously with the expected count in any of the other cells compared, once that
        is below one unit. An improbable unit then cannot identify a comparison of full weight.
        """
        reference_indices = self._is_reference.argmax(axis=1)[:, None]
        support = self._is_reference.any(axis=1, keepdims=True) * np.minimum(unit_counts[-1], 1)
        for cohorts in (np.arange(len(self.onsets))[:, None], -1):
            components = self._components[cohorts, np.arange(len(self.sample.years))]
            support = support * (components == self._components[cohorts, reference_indices])
            support *= np.minimum(unit_counts[cohorts, reference_indices], 1)
        return np.asarray(support)

    def average_rows(self, values: np.ndarray) -> np.ndarray:
        """Return each row's expectation (rows, k) of `values` (G, T, k) over its unit's cohorts."""
        cells = np.tensordot(self.probabilities, values, 1)
        return np.asarray(cells[self.sample.unit_indices, self.sample.year_indices])

    def build_instruments(self, basis: np.ndarray) -> np.ndarray:
        """Return Z (rows, k + controls), with the row weights included, for `basis` (G, T, k).

        For j < k, Z[:, j]'y = Σ n[g, t] basis[g, t, j] b[g, t], where n is `comparison_weights`.
        The other columns are the controls' expected residuals on their cohorts' effects. Every
        column sums to zero within each unit and each year.
        """
        sample, inclusion = self.sample, self.inclusion[:, None, None]
        contrasts = self.comparison_weights[:, :, None] * basis
        contrasts -= self._is_reference[:, :, None] * contrasts.sum(axis=1, keepdims=True)
        contrasts[-1] = -contrasts.sum(axis=0)
        totals = sample.sum_cells(sample.weights[:, None] * sample.demean_units(sample.controls))
        cohort_totals = np.tensordot(self.probabilities.T, totals, 1)
        effects = self._solve_year_effects(np.dstack([contrasts, -inclusion * cohort_totals]))
        instruments = self.average_rows(effects)
        row_inclusion = (self.probabilities @ self.inclusion)[sample.unit_indices, None]
        instruments[:, basis.shape[2] :] += row_inclusion * sample.controls
        return np.asarray(sample.weights[:, None] * sample.demean_units(instruments))

    def _solve_year_effects(self, totals: np.ndarray) -> np.ndarray:
        """Solve each cohort's normal equations for `totals` (G, T, k).

        A matrix is singular once per component, over which `totals` sums to zero. Adding to one
        diagonal element of each selects the solution that is 0 in that year.
        """
        matrices = self._normal_matrices.copy()
        first_cells = np.unique(self._components, return_index=True)[1]
        cohorts, years = np.unravel_index(first_cells, self._components.shape)
        matrices[cohorts, years, years] += self.sample.weights.mean()
        return np.linalg.solve(matrices, totals)
