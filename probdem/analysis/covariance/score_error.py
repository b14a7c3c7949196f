"""Moments of the scores' errors, and their contribution to a fit's covariance.

The error u of a latent term is a draw minus the term's mean. M is the number of draws.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched, combinations_with_replacement
from weakref import WeakKeyDictionary

import numpy as np

from probdem.analysis.covariance.jackknife import Jackknife
from probdem.analysis.formula import Design, Term
from probdem.analysis.panel.scores import BLOCK_CELLS, MIN_BLOCK_DRAWS
from probdem.analysis.solvers import Solution
from probdem.analysis.solvers.fixed_effects import Absorber
from probdem.analysis.solvers.row_blocks import BlockResidualizer
from probdem.draws import Draws

# Draws are thinned only as far as leaves this many independent cells, and this many draws.
MIN_MOMENT_CELLS = 1_000_000
MIN_MOMENT_DRAWS = 50
MAX_ROWS_PER_ERROR = 20  # dyads repeat a measure's rows, but with varying weights
MAX_STORED_CELLS = 2**23  # groups x params x draws
_MAX_CACHED_TABLES = 2  # per measure: the moments' draws, and the overlap's sample
_DRAW_TABLES: WeakKeyDictionary[Draws, dict[tuple[slice, ...], np.ndarray]] = WeakKeyDictionary()


def iter_moment_blocks(terms: Sequence[Term]) -> Iterator[slice]:
    """Yield evenly spaced slices of draws, enough for a precise moment that is summed over rows."""
    n_rows, n_draws = len(terms[0].plug_in), terms[0].n_draws
    # Rows that repeat a measure's row also repeat its error.
    n_distinct = min(n_rows, *(len(measure.keys) for term in terms for measure in term.posterior))
    n_cells = max(n_distinct, n_rows // MAX_ROWS_PER_ERROR) * n_draws
    thinning = max(min(n_cells // MIN_MOMENT_CELLS, n_draws // MIN_MOMENT_DRAWS), 1)
    # Slices and not single draws, since adjacent draws are contiguous in memory.
    size = max(MIN_BLOCK_DRAWS, 2 * BLOCK_CELLS // n_rows)
    starts = range(0, n_draws, size * thinning)
    return (slice(start, min(start + size, n_draws)) for start in starts)


def compute_row_error_covariances(
    terms: Sequence[Term], absorber: Absorber, basis: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return each row's covariance of the terms' residualized errors, rows x terms x terms.

    Entry (i, j, k) is M / (M - 1) times the mean over draws of ũᵢⱼũᵢₖ, where ũ is u residualized on
    the fixed effects and on `basis` (rows x columns, orthonormal under `weights`).
    """
    n_rows, n_draws, draw_blocks = len(weights), terms[0].n_draws, list(iter_moment_blocks(terms))
    draw_count = _count_draws(draw_blocks)
    residualizer = BlockResidualizer(absorber, weights, basis, basis, draw_count)

    def compute_products(rows: np.ndarray, errors: list[np.ndarray]) -> np.ndarray:
        block = np.empty((len(rows), len(terms), len(terms)))
        for j, k in combinations_with_replacement(range(len(terms)), 2):
            block[:, j, k] = block[:, k, j] = np.vecdot(errors[j], errors[k])
        return block * (n_draws / (n_draws - 1) / draw_count)

    readers = [build_error_reader(term, draw_blocks) for term in terms]
    blocks = residualizer.map_residuals(compute_products, readers)
    covariances = np.empty((n_rows, len(terms), len(terms)))
    for rows, block in zip(residualizer.blocks, blocks, strict=True):
        covariances[rows] = block
    return covariances


def build_error_reader(
    term: Term, draw_blocks: Sequence[slice]
) -> Callable[[slice | np.ndarray], np.ndarray]:
    """Return a function from row indices to the term's errors in the draws of `draw_blocks`."""
    score = term.plain_score
    if not score or 2 * len(score.mean) < len(score.measure.keys):  # too few rows to copy `table`
        return lambda rows: np.hstack([term.get_errors(rows, draws) for draws in draw_blocks])
    table = _get_draw_table(score.measure, tuple(draw_blocks))

    def read_errors(rows: slice | np.ndarray) -> np.ndarray:
        errors = score.gather_rows(table, rows)
        errors -= term.mean[rows, None]
        return errors

    return read_errors


def _get_draw_table(measure: Draws, draw_blocks: tuple[slice, ...]) -> np.ndarray:
    """Return a contiguous copy of the draws in `draw_blocks`, which a fit's stages share."""
    tables = _DRAW_TABLES.setdefault(measure, {})
    if (table := tables.get(draw_blocks)) is None:
        if len(tables) >= _MAX_CACHED_TABLES:
            tables.clear()
        table = tables[draw_blocks] = np.hstack([measure.values[:, draws] for draws in draw_blocks])
    return table


def _count_draws(draw_blocks: Sequence[slice]) -> int:
    return sum(draws.stop - draws.start for draws in draw_blocks)


def compute_between_draw_covariance(terms: Sequence[Term], response: np.ndarray) -> np.ndarray:
    """Return the covariance over draws of Σⱼ `response[j]` @ uⱼ, params x params.

    `response` (terms x params x rows) is the derivative of the parameters by each term's values.
    """
    shifts = [
        term.compute_weighted_sums(derivative)
        for term, derivative in zip(terms, response, strict=True)
    ]
    return np.atleast_2d(np.cov(np.sum(shifts, axis=0)))


def compute_predictor_errors(terms: Sequence[Term], slopes: np.ndarray, draws: slice) -> np.ndarray:
    """Return the linear predictor's error Σⱼ `slopes[j]` · uⱼ, rows x draws.

    `slopes` is terms x rows; see `Design.compute_term_slopes`.
    """
    return _combine_errors([term.get_errors(slice(None), draws) for term in terms], slopes)


def _combine_errors(errors: list[np.ndarray], slopes: np.ndarray) -> np.ndarray:
    for error, slope in zip(errors, slopes, strict=True):
        error *= slope[:, None]
    return np.asarray(sum(errors[1:], errors[0]))


def compute_shared_error_covariance(
    terms: Sequence[Term], slopes: np.ndarray, jackknife: Jackknife
) -> np.ndarray:
    """Return the covariance from score errors that clusters share, which the jackknife misses.

    Each draw's error in the linear predictor (`slopes` is terms x rows) is regressed on the model.
    With B the covariance of those coefficients over draws, and W the mean of their jackknife
    covariances, the result is (1 + 1/M) (B - W M / (M - 1)). It is params x params, in the
    coordinates of the fit's basis, and can be indefinite.
    """
    solution, n_draws = jackknife.solution, terms[0].n_draws
    draw_blocks = list(iter_moment_blocks(terms))
    # The groups' totals are held for all draws of a pass, so many groups require several passes.
    cell_count = jackknife.count_stored_cells() * _count_draws(draw_blocks)
    blocks_per_pass = max(len(draw_blocks) * MAX_STORED_CELLS // cell_count, 1)
    within_sum = sum(
        _sum_error_covariances(terms, slopes, jackknife, blocks)
        for blocks in batched(draw_blocks, blocks_per_pass, strict=False)
    )
    within = within_sum / _count_draws(draw_blocks) * n_draws / (n_draws - 1)
    response = solution.basis.T * solution.weights * slopes[:, None, :]
    between = compute_between_draw_covariance(terms, response)
    return (1 + 1 / n_draws) * (between - within)


def _sum_error_covariances(
    terms: Sequence[Term], slopes: np.ndarray, jackknife: Jackknife, draw_blocks: Sequence[slice]
) -> np.ndarray:
    """Return the sum of the jackknife covariances for the predictor's errors in `draw_blocks`."""
    readers = [build_error_reader(term, draw_blocks) for term in terms]

    def read_predictor_errors(rows: np.ndarray) -> np.ndarray:
        return _combine_errors([read_errors(rows) for read_errors in readers], slopes[:, rows])

    return jackknife.sum_outcome_covariances(read_predictor_errors, _count_draws(draw_blocks))


def compute_monte_carlo_se(
    design: Design, values: Sequence[np.ndarray], solution: Solution
) -> np.ndarray:
    """Return the coefficients' standard error, (columns,), from averaging only M draws.

    It is the delta method, sqrt(Var(Σⱼ ∂β/∂tⱼ uⱼ) / M), at the terms' `values` t. For row i,
    ∂β/∂tᵢⱼ = (X'WX)⁻¹ wᵢ (eᵢ ∂xᵢ/∂tᵢⱼ - xᵢ sᵢⱼ), with residuals e and term slopes s. The first
    summand is omitted for endogenous columns.
    """
    if not design.terms:
        return np.zeros(len(design.columns))
    projector = solution.basis_to_params @ solution.basis.T * solution.weights
    response = -projector * design.compute_term_slopes(values, solution.params)[:, None, :]
    bread = solution.basis_to_params @ solution.basis_to_params.T
    weighted_residuals = solution.weights * solution.residuals
    for column_index, column in enumerate(design.columns):
        if column.endogenous:
            continue
        for term_index in column.term_indices:
            derivative = column.evaluate(values, skip=[term_index])
            response[term_index] += np.outer(bread[column_index], weighted_residuals * derivative)
    variances = compute_between_draw_covariance(design.terms, response).diagonal()
    return np.sqrt(variances / design.n_draws)
