"""Tests of whether a column is an exact function of a score's posterior means."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api import types

from probdem.analysis.formula import Design
from probdem.analysis.formula.columns import MAX_EXPLICIT_LEVELS
from probdem.analysis.formula.reader import PanelReader
from probdem.analysis.formula.variables import Variable
from probdem.columns import renumber_codes

_TOLERANCE = 1e-5  # of a column's variance; enough for one that was saved with three decimals
_MIN_ROWS = 20
_MIN_DISTINCT_VALUES = 8  # a column with fewer can equal a smooth function by chance
_MIN_CERTAIN_ROWS = 200  # in fewer, a measured variable can follow the order of the means
_MIN_CERTAIN_COUNTRIES = 5
_MIN_CORRELATION = 0.05  # a column that correlates less with the means barely affects their slope
_MAX_SHIFT = 10
_MIN_ROWS_PER_REGRESSOR = 4
_MAX_CROSS_SECTION_ROWS = 250
_RIDGE = 1e-12

# Resolutions, relative to the norm, range or standard deviation of the values compared.
_MIN_CENTERED_NORM = 1e-12
_EQUALITY_TOLERANCE = 1e-9
_ZERO_TOLERANCE = 1e-6
_MEAN_DECIMALS, _RATIO_DECIMALS = 12, 6

_OUTLIER_SHARE = 0.03  # a lag made by shifting rows is wrong at gaps and in first years
_MAX_TRIMMING_ROUNDS = 3
_MAX_TRIMMED_RESIDUAL_SHARE = 0.9  # of a column's variance; a worse fit is not trimmed
_MAX_INLIER_SHARE = 0.65  # of the residual sum of squares; normal noise gives about 0.8

_MAX_PRODUCT_CONCENTRATION = 0.1  # Σ x⁴ for x of unit norm: 1 / the effective number of rows
_MIN_PRODUCT_SHARE = 100 * _TOLERANCE  # of a column's variance, left by the main effects
_MAX_SCALE_LEVELS = 20
_MIN_VALUES_PER_SCALE_LEVEL = 5
_MAX_GROUPS_PER_ROW = 0.9
_MIN_SCORES_PER_GROUP = 2
_RUNNING_SUM_TOLERANCE = 10 * _TOLERANCE  # of the increments' variance
_MIN_EXCESS_MATCH_RATE = 0.3

_INTEGER_TOLERANCE = 1e-4
_MIN_PEER_RATIO, _MAX_PEER_RATIO = 1.5, 300  # bounds on n - 1, for a group of n countries
_MIN_PEER_COUNT = 2
_MIN_SHARE_WITH_PEERS = 0.5


class Certainty(IntEnum):
    NONE = 0
    PROBABLE = 1
    CERTAIN = 2


class ScoreSample:
    """The posterior means of one attached score, on some of the model's rows.

    `groupings` holds the codes, on all of the panel's rows, of each side's country and of the year.
    """

    def __init__(
        self, design: Design, name: str, rows: np.ndarray, groupings: list[np.ndarray]
    ) -> None:
        self.design, self.panel, self.score = design, design.panel, design.panel.scores[name]
        self.rows = rows[np.isfinite(self.score.mean[rows])]
        self.mean = self.score.mean[self.rows]
        self.groupings = groupings

    def read_values(self, variable: Variable) -> np.ndarray:
        return variable.values[self.rows].reshape(len(self.rows), -1)[:, 0].astype(float)

    @cached_property
    def orders(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows sorted by mean, overall and then within each grouping, with their groups."""
        groups = [np.zeros(len(self.rows), int), *(codes[self.rows] for codes in self.groupings)]
        orders = [np.lexsort((self.mean, codes)) for codes in groups]
        return [(order, codes[order]) for order, codes in zip(orders, groups, strict=True)]

    @cached_property
    def distinct_means(self) -> list[np.ndarray]:
        """All the measure's means; and the panel's, each country's offset to a separate range."""
        all_means = np.unique(np.append(self.score.measure.mean, self.mean).round(_MEAN_DECIMALS))
        return [all_means, np.unique(self.score.mean + self.country_offsets)]

    @cached_property
    def median_spacing(self) -> float:
        """The median difference between consecutive distinct means of the measure."""
        all_means = self.distinct_means[0]
        return float(np.sort(np.diff(all_means))[(len(all_means) - 1) // 2])

    @cached_property
    def country_offsets(self) -> np.ndarray:
        return np.asarray(2 * np.ptp(self.score.measure.mean) * self.panel.countries[0])

    @cached_property
    def previous_rows(self) -> np.ndarray:
        """For each row, a row of the panel a year earlier, or -1."""
        cells = PanelReader(self.panel).encode_unit_years()
        first_rows = pd.Series(cells).drop_duplicates().dropna()
        indices = pd.Index(first_rows).get_indexer(pd.Index(cells[self.rows] - 1))
        return np.append(first_rows.index, -1)[indices]

    @cached_property
    def cross_section(self) -> np.ndarray:
        """The first of the panel's rows with a score, in the year that has the most."""
        years, has_score = self.groupings[-1], np.isfinite(self.score.mean)
        modal_year = np.bincount(years[has_score]).argmax()
        return np.flatnonzero(has_score & (years == modal_year))[:_MAX_CROSS_SECTION_ROWS]


def find_exact_relations(
    sample: ScoreSample, candidates: Sequence[Variable]
) -> Iterator[tuple[Variable, Certainty]]:
    if len(sample.rows) < _MIN_ROWS or not np.ptp(sample.mean):
        return
    values = {variable: sample.read_values(variable) for variable in candidates}
    counts = {variable: _count_distinct(column) for variable, column in values.items()}
    continuous = [v for v in candidates if v.levels is None and counts[v] >= _MIN_DISTINCT_VALUES]
    is_exact = {}
    if continuous:
        table = _standardize_columns(np.column_stack([values[v] for v in continuous]))
        mask = _find_linear_combinations(sample, table) | _find_products(sample, table)
        is_exact = dict(zip(continuous, mask, strict=True))
    for variable in (variable for variable in candidates if counts[variable] > 1):
        column = values[variable]
        if is_exact.get(variable):
            certainty = Certainty.CERTAIN
        elif variable not in is_exact:
            certainty = _test_steps(sample, column) or _test_monotonicity(sample, column)
        elif abs(np.corrcoef(sample.mean, column)[0, 1]) < _MIN_CORRELATION:
            continue
        else:
            certainty = _test_continuous_column(sample, variable, column)
        if certainty:
            yield variable, certainty


def _test_continuous_column(
    sample: ScoreSample, variable: Variable, values: np.ndarray
) -> Certainty:
    if (
        _is_scaled_by_levels(sample, values)
        or _is_group_mean(sample, variable, values)
        or _is_running_sum(sample, variable, values)
    ):
        return Certainty.CERTAIN
    if certainty := _test_steps(sample, values) or _test_monotonicity(sample, values):
        return certainty
    # The mean of other countries is a common instrument, and then it is evidence by design.
    is_instrument = variable.expression in sample.design.formula.instruments.expressions
    is_derived = _contains_means(sample, values) or (
        not is_instrument and _is_leave_one_out_mean(sample, variable)
    )
    return Certainty.PROBABLE if is_derived else Certainty.NONE


def _count_distinct(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)))) + bool(len(values))


def _standardize_columns(table: np.ndarray) -> np.ndarray:
    """Center each column and scale it to unit norm. A constant column becomes 0."""
    centered = table - table.mean(axis=0)
    norms = np.linalg.norm(centered, axis=0)
    is_varying = norms > _MIN_CENTERED_NORM * np.linalg.norm(table, axis=0)
    return np.asarray(centered / np.where(is_varying, norms, np.inf))


def _residualize_columns(regressors: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return Y - X (X'X)⁻¹ X'Y for standardized `regressors` X, (n, p), and `table` Y, (n, q).

    The ridge makes X'X invertible if the regressors are collinear.
    """
    moments = regressors.T @ regressors + _RIDGE * np.eye(regressors.shape[1])
    return np.asarray(table - regressors @ np.linalg.solve(moments, regressors.T @ table))


def _compute_group_means(
    values: np.ndarray, codes: np.ndarray, queries: np.ndarray | None = None
) -> np.ndarray:
    """Return the mean of `values` in the group of each of `queries`, by default of `codes`."""
    queries = codes if queries is None else queries
    return np.asarray(np.bincount(codes, values)[queries] / np.bincount(codes)[queries])


def _find_linear_combinations(sample: ScoreSample, table: np.ndarray) -> np.ndarray:
    """Mask the columns that are linear in the scores, powers, group means, lags and leads."""
    score, rows = sample.score, sample.rows
    scores = [other.mean[rows] for other in sample.panel.scores.values()]
    functions = [*scores, sample.mean**2, sample.mean**3]
    functions += [np.minimum(sample.mean, other) for other in scores]
    has_score, design_rows = np.isfinite(score.mean), sample.design.rows
    subsets = [np.flatnonzero(has_score), design_rows[has_score[design_rows]]]
    if len(subsets[0]) == len(subsets[1]):
        del subsets[1]
    for codes in sample.groupings:
        functions += [
            _compute_group_means(score.mean[subset], codes[subset] + 1, codes[rows] + 1)
            for subset in subsets
        ]
    for years in () if score.combine else range(1, _MAX_SHIFT + 1):
        for shift in (-years, years):
            shifted = score.measure.grid.shift_rows(shift, score.rows[0][rows])
            functions.append(np.where(shifted >= 0, score.measure.mean[shifted], 0))
    functions = functions[: len(rows) // _MIN_ROWS_PER_REGRESSOR]
    regressors = _standardize_columns(np.nan_to_num(np.column_stack(functions)))
    residuals = _residualize_columns(regressors, table)
    pairs = zip(table.T, residuals.T, strict=True)
    return np.array([_is_exact_without_outliers(regressors, *pair) for pair in pairs])


def _is_exact_without_outliers(
    regressors: np.ndarray, column: np.ndarray, residuals: np.ndarray
) -> bool:
    """Whether `column` is linear in `regressors`, once the rows that fit worst are trimmed."""
    for _ in range(_MAX_TRIMMING_ROUNDS):
        squares = residuals**2
        is_inlier = squares <= np.quantile(squares, 1 - _OUTLIER_SHARE)
        has_no_outliers = squares[is_inlier].sum() > _MAX_INLIER_SHARE * squares.sum()
        if has_no_outliers or not _TOLERANCE < squares.sum() < _MAX_TRIMMED_RESIDUAL_SHARE:
            break
        regressors, column = (_standardize_columns(x[is_inlier]) for x in (regressors, column))
        residuals = _residualize_columns(regressors, column)
    is_exact = residuals @ residuals < _TOLERANCE
    return bool(is_exact and len(np.unique(column)) >= _MIN_DISTINCT_VALUES)


def _find_products(sample: ScoreSample, table: np.ndarray) -> np.ndarray:
    """Mask the columns that are linear in m, w and m·w, for the means m and some other column w."""
    design, rows = sample.design, sample.rows
    design_rows = np.searchsorted(design.rows, rows)
    columns = [c.observed[design_rows] for c in design.exogenous if not c.term_indices]
    columns += [
        values.array.take(rows).to_numpy(float, na_value=np.nan)
        for _, values in sample.panel.data.items()
        if types.is_numeric_dtype(values) and not types.is_complex_dtype(values)
    ]
    factors = _standardize_columns(np.column_stack([c for c in columns if np.isfinite(c).all()]))
    score = _standardize_columns(sample.mean[:, None])
    main_effects = _standardize_columns(_residualize_columns(score, factors))
    products = _residualize_columns(score, _standardize_columns(score * factors))
    products -= main_effects * np.einsum("ij,ij->j", main_effects, products)
    products = _standardize_columns(products)
    residuals = _residualize_columns(score, table)
    without_product = (residuals**2).sum(axis=0) - (main_effects.T @ residuals) ** 2
    with_product = without_product - (products.T @ residuals) ** 2
    # A product that only a few rows determine can fit exactly by chance.
    is_dispersed = (products**4).sum(axis=0) < _MAX_PRODUCT_CONCENTRATION
    is_supported = is_dispersed[:, None] & (without_product > _MIN_PRODUCT_SHARE)
    return np.asarray(((with_product < _TOLERANCE) & is_supported).any(axis=0))


def _is_scaled_by_levels(sample: ScoreSample, values: np.ndarray) -> bool:
    """Whether the column is the means times a factor of few levels that the table lacks."""
    is_nonzero = np.abs(sample.mean) > _ZERO_TOLERANCE * np.ptp(sample.mean)
    ratios = values[is_nonzero] / sample.mean[is_nonzero]
    level_count = _count_distinct(np.round(ratios / (np.abs(ratios).max() or 1), _RATIO_DECIMALS))
    value_count = _count_distinct(values[is_nonzero])
    return level_count <= min(value_count / _MIN_VALUES_PER_SCALE_LEVEL, _MAX_SCALE_LEVELS)


def _is_group_mean(sample: ScoreSample, variable: Variable, values: np.ndarray) -> bool:
    """Whether the column is the score's mean in any groups, or its deviation from that mean.

    Rows with equal values identify the groups.
    """
    means, column = sample.score.mean, variable.values[:, 0]
    resolution = _EQUALITY_TOLERANCE * np.ptp(sample.mean)
    for is_deviation in (False, True):
        sampled = np.round((sample.mean - values) / resolution) if is_deviation else values
        if not 1 < _count_distinct(sampled) < _MAX_GROUPS_PER_ROW * len(values):
            continue
        is_finite = np.isfinite(means) & np.isfinite(column)
        scores = means[is_finite]
        actual = scores - column[is_finite] if is_deviation else column[is_finite]
        codes = renumber_codes(np.round(actual / resolution) if is_deviation else actual)
        expected, group_count = _compute_group_means(scores, codes), codes.max() + 1
        if group_count >= _MIN_DISTINCT_VALUES and np.ptp(expected) > 0:
            is_mean = np.corrcoef(expected, actual)[0, 1] ** 2 > 1 - _TOLERANCE
        else:
            is_mean = np.abs(expected - actual).max() < _TOLERANCE * np.ptp(sample.mean)
        if is_mean and _count_distinct(scores) > _MIN_SCORES_PER_GROUP * group_count:
            return True
    return False


def _is_running_sum(sample: ScoreSample, variable: Variable, values: np.ndarray) -> bool:
    """Whether the column is linear in its own lag and the means, as a depreciating stock is."""
    if len(sample.panel.keys) > 1:
        return False
    previous = np.append(variable.values[:, 0], np.nan)[sample.previous_rows]
    has_lag = np.isfinite(previous)
    if has_lag.sum() < _MIN_ROWS:
        return False
    regressors = np.column_stack([previous, sample.mean, np.ones(len(previous))])[has_lag]
    coefficients = np.linalg.lstsq(regressors, values[has_lag])[0]
    increments = coefficients[1] * sample.mean[has_lag]
    residuals = values[has_lag] - regressors @ coefficients
    is_exact = residuals.var() < _RUNNING_SUM_TOLERANCE * increments.var()
    return bool(is_exact and increments.std() > _ZERO_TOLERANCE * values.std())


def _test_steps(sample: ScoreSample, values: np.ndarray) -> Certainty:
    """Test for a threshold, a band or bins: sorted by mean, each value forms about one run."""
    order = sample.orders[0][0]
    means, cuts = sample.mean[order], np.flatnonzero(np.diff(values[order])) + 1
    has_few_runs = len(cuts) <= _count_distinct(values) <= MAX_EXPLICIT_LEVELS
    if not has_few_runs or (means[cuts - 1] == means[cuts]).any():
        return Certainty.NONE
    countries = sample.panel.countries[0, sample.rows][order]
    # Rows that all have one score, such as 0, are on the same side of a cut in every draw.
    is_certain = len(values) >= _MIN_CERTAIN_ROWS and all(
        len(np.unique(codes)) >= _MIN_CERTAIN_COUNTRIES and np.ptp(run) > 0
        for codes, run in zip(np.split(countries, cuts), np.split(means, cuts), strict=True)
    )
    return Certainty.CERTAIN if is_certain else Certainty.PROBABLE


def _test_monotonicity(sample: ScoreSample, values: np.ndarray) -> Certainty:
    """Test for a monotone function of the means: overall, or within each country or year."""
    for order, groups in sample.orders:
        is_same_group = groups[1:] == groups[:-1]
        steps, mean_steps = (np.diff(x[order]) * is_same_group for x in (values, sample.mean))
        if steps[mean_steps == 0].any():
            continue
        increases, decreases, step_counts = (
            np.bincount(groups[1:] + 1, mask) for mask in (steps > 0, steps < 0, is_same_group)
        )
        # A group's first step sets its direction, so only the later steps are evidence.
        row_count = (step_counts - 1) @ (increases + decreases > 0)
        if (increases * decreases).any() or row_count < _MIN_ROWS:
            continue
        is_continuous = _count_distinct(values) >= _MIN_DISTINCT_VALUES
        is_certain = row_count >= _MIN_CERTAIN_ROWS and is_continuous
        return Certainty.CERTAIN if is_certain else Certainty.PROBABLE
    return Certainty.NONE


def _contains_means(sample: ScoreSample, values: np.ndarray) -> bool:
    """Whether the values are other rows' means, such as a country's highest or a neighbour's."""
    all_means, country_means = sample.distinct_means
    tolerance, spacing = _EQUALITY_TOLERANCE * np.ptp(all_means), sample.median_spacing
    # A zero is no evidence, since scores and measured variables both have many.
    is_nonzero = np.abs(values) > 1e-6 * np.ptp(all_means)
    # With its country's offset, a value outside the measure's range would match another country.
    is_in_range = np.abs(values - values.clip(all_means[0], all_means[-1])) <= tolerance
    if not (is_nonzero & is_in_range).any():
        return False
    by_country = values + sample.country_offsets[sample.rows]
    for column, means in ((values, all_means), (by_country, country_means)):
        queries, indices = np.unique(column[is_nonzero], return_index=True)
        queries[~is_in_range[is_nonzero][indices]] = np.inf
        # Rounded columns match rounded means by chance, and just as often when offset by a step.
        match_rate, chance_rate = (
            np.mean(means.searchsorted(x - tolerance) < means.searchsorted(x + tolerance))
            for x in (queries, queries + spacing)
        )
        if match_rate - chance_rate > _MIN_EXCESS_MATCH_RATE:
            return True
    return False


def _is_leave_one_out_mean(sample: ScoreSample, variable: Variable) -> bool:
    """Whether the column is the mean of the other countries in a group, in the same year.

    Between two countries of a group of n, the scores differ by -(n - 1) times as much as these
    means do, so the ratio of the differences is the same integer for every such pair. A country
    has peers if its most frequent integer ratio r occurs for over half of r other countries.
    """
    rows = sample.cross_section
    means, column = sample.score.mean[rows], variable.values[rows, 0]
    with np.errstate(all="ignore"):
        ratios = -np.subtract.outer(means, means) / np.subtract.outer(column, column)
        is_integer = np.abs(ratios - np.rint(ratios)) < _INTEGER_TOLERANCE
        is_integer &= (ratios > _MIN_PEER_RATIO) & (ratios < _MAX_PEER_RATIO)
    if is_integer.sum() < _MIN_PEER_COUNT * len(means):
        return False
    counts = [
        np.bincount(np.round(row[mask]).astype(int), minlength=1)
        for row, mask in zip(ratios, is_integer, strict=True)
    ]
    has_peers = [count.max() > max(count.argmax() / 2, _MIN_PEER_COUNT) for count in counts]
    return bool(np.mean(has_peers) > _MIN_SHARE_WITH_PEERS)
