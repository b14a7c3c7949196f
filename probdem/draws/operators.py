"""Operators that derive a measure within each draw, and the linear ones over a unit's years."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from probdem.draws.grid import YearGrid
from probdem.draws.protocol import Measure


class Operator(ABC):
    is_reproducible = True  # whether a pickle may omit the result, and recompute it
    is_linear = True  # so it commutes with a mean, and can be applied to the inputs too
    is_causal = True  # no row depends on a later year

    @property
    @abstractmethod
    def suffix(self) -> str:
        """The suffix that the derived measure's default name adds to the source's name."""

    @property
    @abstractmethod
    def description(self) -> str:
        """A phrase that precedes the source's name, such as "the 5-year change in"."""

    @abstractmethod
    def __call__(self, grid: YearGrid, values: np.ndarray) -> np.ndarray:
        """Map `values` (rows, draws) to a new array, which is NaN in rows that have no result."""

    def map_values(self, grid: YearGrid, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the source row of each result row, and the result (result rows, draws)."""
        result = self(grid, values)
        rows = np.flatnonzero(~np.isnan(result[:, 0]))
        return rows, result[rows] if len(rows) < len(result) else result

    def build_arguments(
        self, source: Measure, rows: np.ndarray, values: np.ndarray
    ) -> dict[str, Any]:
        """Return the arguments of `Draws` that describe the result of `map_values` row by row."""
        inputs = source.coded_inputs.iloc[rows] if source.coded_inputs.size else source.inputs
        return {"keys": source.keys.iloc[rows], "inputs": inputs, "absent": source.absent}


@dataclass(frozen=True)
class Change(Operator):
    """y[t] = x[t] - x[t - years]."""

    years: int

    @property
    def suffix(self) -> str:
        return "change" if self.years == 1 else f"change{self.years}"

    @property
    def description(self) -> str:
        return f"the {self.years}-year change in"

    def __call__(self, grid: YearGrid, values: np.ndarray) -> np.ndarray:
        lagged_rows = grid.shift_rows(-self.years)
        result = values - values[lagged_rows]
        result[lagged_rows < 0] = np.nan
        return np.asarray(result)


@dataclass(frozen=True)
class MovingAverage(Operator):
    """y[t] = mean of x[t - years + 1], ..., x[t], if at least `min_years` of them exist."""

    years: int
    min_years: int

    @property
    def suffix(self) -> str:
        return f"ma{self.years}"

    @property
    def description(self) -> str:
        condition = _format_min_years(self.years, self.min_years)
        return f"the trailing {self.years}-year average{condition} of"

    def __call__(self, grid: YearGrid, values: np.ndarray) -> np.ndarray:
        window_start = grid.year_indices - self.years + 1
        return _average_windows(grid, values, window_start, grid.year_indices, self.min_years)


@dataclass(frozen=True)
class PeriodAverage(Operator):
    """y[t] = mean of x over the period [start + k years, start + (k + 1) years) that contains t."""

    years: int
    start: int
    min_years: int
    is_causal = False

    @property
    def suffix(self) -> str:
        return f"period{self.years}"

    @property
    def description(self) -> str:
        periods = f"{self.years}-year periods such as {self.start}-{self.start + self.years - 1}"
        return f"the average over {periods}{_format_min_years(self.years, self.min_years)} of"

    def __call__(self, grid: YearGrid, values: np.ndarray) -> np.ndarray:
        offset_in_period = (grid.year_indices + grid.first_year - self.start) % self.years
        window_start = grid.year_indices - offset_in_period
        window_end = window_start + self.years - 1
        return _average_windows(grid, values, window_start, window_end, self.min_years)


@dataclass(frozen=True)
class CountryMean(Operator):
    """y[t] = mean of x[first_year], ..., x[last_year], for every t."""

    first_year: int
    last_year: int
    suffix = "country_mean"
    is_causal = False

    @property
    def description(self) -> str:
        return f"the country mean over {self.first_year}-{self.last_year} of"

    def __call__(self, grid: YearGrid, values: np.ndarray) -> np.ndarray:
        window_start = np.full(len(values), self.first_year - grid.first_year)
        window_end = np.full(len(values), self.last_year - grid.first_year)
        return _average_windows(grid, values, window_start, window_end, min_years=1)


@dataclass(frozen=True)
class Stock(Operator):
    """y[t] = x[t] + (1 - depreciation) y[t - 1], where x is 0 in years without a row."""

    depreciation: float
    suffix = "stock"

    @property
    def description(self) -> str:
        return f"the stock, losing {100 * self.depreciation:g}% a year, of"

    def __call__(self, grid: YearGrid, values: np.ndarray) -> np.ndarray:
        unit_count, year_count = grid.row_indices.shape
        result = np.array(values, float)
        stocks = np.zeros((unit_count, values.shape[1]))
        for year_index in range(year_count):
            stocks *= 1 - self.depreciation
            rows = np.flatnonzero(grid.year_indices == year_index)
            result[rows] += stocks[grid.unit_indices[rows]]
            has_row = grid.row_indices[:, year_index] >= 0
            stocks[has_row] = result[grid.row_indices[has_row, year_index]]
        return result


def _format_min_years(years: int, min_years: int) -> str:
    return "" if min_years == years else f" (where at least {min_years} have a score)"


def _average_windows(
    grid: YearGrid,
    values: np.ndarray,
    window_start: np.ndarray,
    window_end: np.ndarray,
    min_years: int,
) -> np.ndarray:
    """Average `values` (rows, draws) within units, over an inclusive window for each row.

    `window_start` and `window_end` (rows,) are year indices of `grid`. A row whose window
    contains fewer than `min_years` of its unit's rows is NaN.
    """
    result = np.empty(values.shape)
    for unit_index, row_by_year in enumerate(grid.row_indices):
        rows = np.flatnonzero(grid.unit_indices == unit_index)
        years = np.flatnonzero(row_by_year >= 0)
        in_window = (window_start[rows, None] <= years) & (years <= window_end[rows, None])
        counts = in_window.sum(axis=1, keepdims=True)
        weights = in_window / np.where(counts >= min_years, counts, np.nan)
        result[rows] = weights @ values[row_by_year[years]]
    return result
