"""Read a panel's columns for an expression, in each row's own year or in a shifted year."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from probdem import columns
from probdem.analysis.panel import Panel
from probdem.analysis.panel.scores import Score
from probdem.errors import InputError
from probdem.expressions import Expression
from probdem.expressions.syntax import Name

# Results of pandas' infer_dtype for which an object column is numeric.
_NUMERIC_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_YEAR_SPAN = 2**16  # exceeds the range of a panel's years


class PanelReader:
    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self._rows_by_shift: dict[int, np.ndarray] = {}

    def read_values(self, name: Name) -> Any:
        """Return a float array for numbers and dates, or else a Series. Blank text is missing."""
        column = columns.get_column(self.panel.data, name.column)
        rows = self.find_shifted_rows(name.shift) if name.shift else None
        has_numeric_objects = column.dtype == object and types.infer_dtype(column) in _NUMERIC_TYPES
        if types.is_numeric_dtype(column) or has_numeric_objects or column.dtype.kind in "mM":
            numbers = columns.to_floats(column)
            return numbers if rows is None else np.append(numbers, np.nan)[rows]
        text = column.reset_index(drop=True).mask(columns.factorize_values(column)[0] < 0)
        return text if rows is None else text.reindex(rows).reset_index(drop=True)

    def read_inputs(self, expression: Expression) -> dict[Name, Any]:
        """Return the values of each column reference in `expression`."""
        inputs = {name: self.read_values(name) for name in expression.names}
        for name in expression.names:
            if name.shift and (self.find_shifted_rows(name.shift) < 0).all():
                raise self._make_shift_error(expression, name)
        return inputs

    def _make_shift_error(self, expression: Expression, name: Name) -> InputError:
        """Describe a lag or lead that no row has, as in a panel of five-year periods."""
        keys = self.encode_unit_years()
        gaps = np.diff(np.unique(keys[~np.isnan(keys)]))
        gaps = gaps[gaps < _YEAR_SPAN / 2]  # the others are between units
        years, function = abs(name.shift), "l" if name.shift < 0 else "f"
        message = (
            f"{expression.label} is missing in every row: l(), f() and d() count years, not rows, "
            f"and no country has two rows {years} {'year' if years == 1 else 'years'} apart."
        )
        if len(gaps) and (step := int(pd.Series(gaps).mode()[0])) > 1:
            message += (
                f" Its rows are typically {step} years apart, so write "
                f"{function}({name.column}, {step}) for one period, or d({name.column}, {step}) "
                "for a change."
            )
        return InputError(message, code="no_rows")

    def read_score(self, name: Name) -> Score:
        score = self.panel.scores[name.column]
        if not name.shift:
            return score
        rows = self.find_shifted_rows(name.shift)
        return replace(score.take(rows), mean=np.append(score.mean, np.nan)[rows])

    def encode_unit_years(self) -> np.ndarray:
        """Return a float key per row for its country (or dyad) and year; NaN if one is missing.

        Adding k to a key gives the key of the same unit k years later.
        """
        sides = self.panel.countries
        units = sides[0] if len(sides) == 1 else columns.combine_codes(*sides)
        return np.where(units < 0, np.nan, units) * _YEAR_SPAN + self.panel.keys[0].years

    def find_shifted_rows(self, shift: int) -> np.ndarray:
        """Return, for each row, the row of the same unit `shift` years later, or -1."""
        if shift not in self._rows_by_shift:
            keys = self.encode_unit_years()
            valid_rows = np.flatnonzero(~np.isnan(keys))
            index = pd.Index(keys[valid_rows])
            if index.has_duplicates:
                raise InputError(
                    "l(), f() and d() require one row for each country and year, but row "
                    f"{valid_rows[index.duplicated().argmax()] + 1} duplicates an earlier row.",
                    code="duplicate_key",
                )
            matches = index.get_indexer(pd.Index(keys + shift))
            self._rows_by_shift[shift] = np.append(valid_rows, -1)[matches]
        return self._rows_by_shift[shift]
