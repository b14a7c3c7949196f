"""The unit and year structure of a measure's sorted rows."""

from functools import cached_property
from itertools import pairwise

import numpy as np


class PanelIndex:
    """Indexes rows that are sorted by unit, then by year.

    Attributes:
        units: (rows,) consecutive zero-based unit indices.
        years: (rows,) calendar years.
        distinct_years: (years,) the sorted distinct values of `years`.
        year_indices: (rows,) indices into `distinct_years`.
        lags: (years, years) absolute differences of `distinct_years`.
        gaps: (rows,) years since the unit's previous row; 0 in its first row.
    """

    def __init__(self, units: np.ndarray, years: np.ndarray) -> None:
        self.units, self.years = units, years
        self.distinct_years, self.year_indices = np.unique(years, return_inverse=True)
        self.lags = np.abs(np.subtract.outer(self.distinct_years, self.distinct_years))
        continues_unit = np.diff(units, prepend=-1) == 0
        self.gaps = np.where(continues_unit, np.diff(years, prepend=years[0]), 0)

    @cached_property
    def modal_gap(self) -> int:
        """The most frequent gap in years between a unit's rows; 0 if no unit has two rows."""
        return int(np.bincount(self.gaps[self.gaps > 0], minlength=1).argmax())

    @cached_property
    def unit_slices(self) -> list[slice]:
        starts = np.flatnonzero(self.gaps == 0)
        return [slice(start, stop) for start, stop in pairwise([*starts, len(self.units)])]

    @cached_property
    def rows_by_year(self) -> list[np.ndarray]:
        boundaries = np.bincount(self.year_indices).cumsum()[:-1]
        return np.split(np.argsort(self.year_indices, stable=True), boundaries)

    def pivot_values(self, values: np.ndarray) -> np.ndarray:
        """Reshape `values` (rows,) to (units, distinct years), with 0 where there is no row."""
        table = np.zeros((self.units[-1] + 1, len(self.distinct_years)))
        table[self.units, self.year_indices] = values
        return table

    def find_sequences(self, length: int, spacing: int) -> np.ndarray:
        """Return the rows (sequences, length) of a unit's years t, t + spacing, t + 2 spacing..."""
        # One sorted integer per row. The stride prevents a sequence from reaching the next unit.
        stride = int(np.ptp(self.years)) + length * spacing + 1
        row_keys = self.units.astype(np.int64) * stride + self.years
        target_keys = row_keys[:, None] + spacing * np.arange(length)
        rows = np.searchsorted(row_keys, target_keys).clip(max=len(row_keys) - 1)
        return np.asarray(rows[(row_keys[rows] == target_keys).all(axis=1)])

    def demean_within_units(self, values: np.ndarray) -> np.ndarray:
        """Subtract each unit's mean from `values` (rows,)."""
        unit_means = np.bincount(self.units, values) / np.bincount(self.units)
        return np.asarray(values - unit_means[self.units])
