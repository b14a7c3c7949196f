"""What a posterior conditions on, as columns: its inputs, and its means in other years."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from probdem.analysis.formula import Term
from probdem.analysis.solvers.projection import Residualizer
from probdem.draws import Draws

# Decay rates of the exponentially weighted lags and leads. 0 is the adjacent year alone.
_LAG_DECAY_RATES = (0, 0.5, 0.75, 0.9, 1)
_LEAD_DECAY_RATES = (0, 0.75, 1)
_PERSISTENCE_DRAW_COUNT = 16


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """A measure's features on its own rows.

    Attributes:
        values: (measure rows, p). The coded inputs, standardized and 0 where missing; the same in
            the previous and in the next year; then the weighted lags and leads of the means.
        input_names: The name of each input.
        year_operators: Each weighted lag or lead as a matrix on a unit's series, (., years, years).
        error_persistence: The correlation of the posterior errors in consecutive years.
    """

    values: np.ndarray
    input_names: list[str]
    year_operators: np.ndarray
    error_persistence: float


_TABLES: WeakKeyDictionary[Draws, FeatureTable] = WeakKeyDictionary()


def get_feature_table(measure: Draws) -> FeatureTable:
    if measure not in _TABLES:
        grid = measure.grid
        names, inputs = _standardize_inputs(measure)
        adjacent = [inputs[find_adjacent_rows(measure, shift)] for shift in (-1, 1)]
        operators = _build_year_operators(grid.row_indices.shape[1])
        # A year without a score counts as an average one.
        series = np.append(measure.mean - measure.mean.mean(), 0)[grid.row_indices]
        sums = (operators @ series.T)[:, grid.year_indices, grid.unit_indices]
        values = np.hstack([inputs, *adjacent, sums.T])
        _TABLES[measure] = FeatureTable(values, names, operators, _estimate_persistence(measure))
    return _TABLES[measure]


def find_adjacent_rows(measure: Draws, shift: int) -> np.ndarray:
    """Return each row's unit `shift` years later, or the row itself where that has no score."""
    rows = measure.grid.shift_rows(shift)
    return np.where(rows >= 0, rows, np.arange(len(rows)))


def _standardize_inputs(measure: Draws) -> tuple[list[str], np.ndarray]:
    """Return the inputs that vary. A derived measure's pass through its operator, if linear."""
    if derivation := measure.derivation:
        names, inputs = _standardize_inputs(derivation.source)
        if not names:
            return names, inputs[derivation.rows]
        return names, derivation.map_columns(inputs)
    table = measure.coded_inputs
    table = table.loc[:, table.max() > table.min()]
    standardized = ((table - table.mean()) / table.std()).to_numpy(float)
    return list(table.columns), np.nan_to_num(standardized)


def _build_year_operators(year_count: int) -> np.ndarray:
    """Return A[t, s] = rate^(t - s - 1) for s < t per lag rate, and its transpose per lead rate."""
    ages = np.abs(np.subtract.outer(np.arange(year_count), np.arange(year_count)) - 1)
    lags = [np.tril(rate**ages, -1) for rate in _LAG_DECAY_RATES]
    leads = [np.tril(rate**ages, -1).T for rate in _LEAD_DECAY_RATES]
    return np.array(lags + leads, float)


def _estimate_persistence(measure: Draws) -> float:
    """Return Σ uₜ uₜ₋₁ / Σ uₜ² for the errors u of a few draws, over rows with a previous year."""
    previous = measure.grid.shift_rows(-1)
    rows = np.flatnonzero(previous >= 0)
    errors = measure.values[:, :_PERSISTENCE_DRAW_COUNT] - measure.mean[:, None]
    variance = np.vdot(errors[rows], errors[rows])
    return float(np.vdot(errors[rows], errors[previous[rows]]) / variance) if variance else 0


@dataclass(frozen=True, eq=False)
class FeatureBlock:
    """Features on the model's rows, X = values[rows]. With dyads X is too large to be formed."""

    measure: Draws
    values: np.ndarray
    rows: np.ndarray

    def scatter_rows(self, weights: np.ndarray) -> sparse.csc_array:
        """Return S'W, (measure rows, n_rows), where S selects `rows`."""
        pointers = np.arange(len(self.rows) + 1)
        return sparse.csc_array((weights, self.rows, pointers), (len(self.values), len(self.rows)))

    def multiply_rows(self, matrix: sparse.csr_array) -> np.ndarray:
        """Return `matrix` (m, n_rows) @ X."""
        arrays = matrix.data, self.rows[matrix.indices], matrix.indptr
        selected = sparse.csr_array(arrays, (matrix.shape[0], len(self.values)))
        return np.asarray(selected @ self.values)


def build_feature_blocks(terms: Sequence[Term]) -> list[FeatureBlock]:
    """Return a block for each of `terms` that is one country's untransformed score."""
    scores = (term.plain_score for term in terms)
    return [
        FeatureBlock(score.measure, get_feature_table(score.measure).values, score.rows[0])
        for score in scores
        if score and not score.combine
    ]


def multiply_features(blocks: Sequence[FeatureBlock], coefficients: np.ndarray) -> np.ndarray:
    """Return X b, (n_rows, q), for the blocks' p features X and `coefficients` b, (p, q)."""
    boundaries = np.cumsum([block.values.shape[1] for block in blocks])
    parts = np.split(coefficients, boundaries[:-1])
    products = [(block.values @ b)[block.rows] for block, b in zip(blocks, parts, strict=True)]
    return np.asarray(sum(products[1:], products[0]))


def compute_feature_products(
    blocks: Sequence[FeatureBlock], columns: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return X'W `columns`, (p, q)."""
    return np.vstack([block.values.T @ (block.scatter_rows(weights) @ columns) for block in blocks])


def compute_feature_gram(blocks: Sequence[FeatureBlock], residualizer: Residualizer) -> np.ndarray:
    """Return X'WX, (p, p), after `residualizer`.

    For fixed-effect dummies D and the residualizer's basis B, that is
    X'WX - X'WD (D'WD)⁻ D'WX - X'WB B'WX. All sums are taken on the measures' rows.
    """
    weights, absorber = residualizer.weights, residualizer.absorber
    cells: list[list[np.ndarray]] = [[] for _ in blocks]
    for i, left in enumerate(blocks):
        row_weights = np.bincount(left.rows, weights, len(left.values))
        cells[i].append(left.values.T * row_weights @ left.values)
        for j, right in enumerate(blocks[i + 1 :], i + 1):
            cells[i].append(left.values.T @ right.multiply_rows(left.scatter_rows(weights).tocsr()))
            cells[j].append(cells[i][-1].T)
    gram = np.block(cells)
    if absorber.fixed_effects.effects:
        totals = np.hstack([block.multiply_rows(absorber.weighted_membership) for block in blocks])
        gram -= totals.T @ absorber.solve_coefficients(totals.copy())
    on_basis = compute_feature_products(blocks, residualizer.basis, weights)
    return gram - on_basis @ on_basis.T
