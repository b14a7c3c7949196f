"""An index of a measure's rows by unit and year."""

import numpy as np
import pandas as pd

from probdem import countries
from probdem.draws.keys import factorize_codes


class YearGrid:
    """Maps rows to (unit, year) cells and back. A state that changes its COW code is one unit.

    Attributes:
        unit_indices: (rows,) zero-based unit of each row.
        year_indices: (rows,) year of each row minus `first_year`.
        row_indices: (units, years) row of each cell, or -1 if there is none.
    """

    def __init__(self, keys: pd.DataFrame) -> None:
        system = str(keys.columns[0])
        codes = keys[system]
        if system == "cow":
            units = countries.to_lineage_codes(codes.to_numpy())
            # If a state has two codes in one year, the lower one gets the cell in any row order.
            order = np.argsort(-codes.to_numpy())
        else:
            units, order = factorize_codes(codes, system)[0], np.arange(len(keys))
        self.unit_indices = pd.factorize(units)[0]
        self.first_year = int(keys["year"].min())
        self.year_indices = (keys["year"] - self.first_year).to_numpy()
        self.row_indices = np.full((self.unit_indices.max() + 1, self.year_indices.max() + 1), -1)
        self.row_indices[self.unit_indices[order], self.year_indices[order]] = order

    def shift_rows(self, years: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return, for each of `rows`, the same unit's row `years` later, or -1 if there is none."""
        if not years:
            return np.arange(len(self.year_indices))[rows]
        target_years = self.year_indices[rows] + years
        in_range = (target_years >= 0) & (target_years < self.row_indices.shape[1])
        target_rows = self.row_indices[self.unit_indices[rows], np.where(in_range, target_years, 0)]
        return np.where(in_range, target_rows, -1)
