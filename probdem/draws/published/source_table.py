"""A user's table of scores: validation, and a row order independent of the table's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from probdem import columns, countries
from probdem.draws.keys import factorize_codes, validate_keys
from probdem.draws.published.panel_index import PanelIndex
from probdem.errors import InputError
from probdem.tables.labels import get_value_labels, set_value_labels
from probdem.tables.years import read_years


@dataclass(frozen=True, eq=False)
class SortedRows:
    """The scored rows of a `SourceTable`, sorted by unit and year."""

    positions: np.ndarray  # zero-based, in the source table
    keys: pd.DataFrame
    index: PanelIndex


@dataclass(frozen=True, eq=False)
class SourceTable:
    """A user's table and the names of its key columns. Error messages number its rows from 1."""

    name: str
    data: pd.DataFrame
    country: str
    system: str
    year: str

    @classmethod
    def from_data(cls, name: str, data: Any, country: str, system: str, year: str) -> Self:
        """Accept a pandas DataFrame, or any table with a `to_pandas` method."""
        frame = data.to_pandas() if hasattr(type(data), "to_pandas") else data
        if not isinstance(frame, pd.DataFrame):
            raise InputError(
                f"The table of {name} must be a data frame; got {type(data).__name__}.",
                code="invalid_argument",
            )
        return cls(name, frame, country, system, year)

    def read_floats(self, column: Any) -> np.ndarray:
        return columns.to_floats(columns.get_column(self.data, column))

    def read_inputs(
        self, input_columns: str | Sequence[str], rows: SortedRows
    ) -> pd.DataFrame | Sequence[str]:
        """Return the `inputs` argument of `Draws` for `rows`."""
        names = [input_columns] if isinstance(input_columns, str) else list(input_columns)
        if not names:
            return ()
        return pd.DataFrame({name: self.read_floats(name)[rows.positions] for name in names})

    def read_filtered_mean(
        self, column: str | None, rows: SortedRows, kind: Any
    ) -> np.ndarray | None:
        """Return the `filtered_mean` argument of `Draws` for `rows`."""
        if column is None:
            return None
        if kind in ("independent", "classical"):
            raise InputError(
                f"{self.name} is {kind}, so its means use no later years. Omit filtered_mean.",
                code="conflicting_arguments",
            )
        return np.asarray(self.read_floats(column)[rows.positions])

    def read_keys(self) -> pd.DataFrame:
        """Return the codes and years. For a text system, labelled numbers become their labels."""
        codes = columns.get_column(self.data, self.country).reset_index(drop=True)
        labels = get_value_labels(self.data, self.country)
        if self.system in countries.TEXT_SYSTEMS and labels:
            codes = codes.astype(object).map(lambda code: labels.get(code, code))
        code_column = "code" if self.country == "year" else self.country
        keys = pd.DataFrame({code_column: codes, "year": read_years(self.data, self.year)})
        set_value_labels(keys, {code_column: labels})
        return keys

    def mask_usable_rows(self, has_score: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that have a score, a country and a year."""
        keys = self.read_keys()
        has_country = columns.factorize_values(keys.iloc[:, 0])[0] >= 0
        is_usable = has_score & has_country & keys["year"].notna().to_numpy()
        if not is_usable.any():
            raise InputError(
                f"{self.name}: no row has a country, a year and a score.", code="no_rows"
            )
        return np.asarray(is_usable)

    def sort_rows(self, positions: np.ndarray) -> SortedRows:
        """Validate the keys of the rows at `positions`, and sort by code (as text) and year."""
        keys = validate_keys(
            self.name, self.read_keys().iloc[positions], self.system, row_numbers=positions + 1
        )
        code_indices, codes = factorize_codes(keys[self.system], self.system)
        code_ranks = np.argsort(np.argsort(list(map(str, codes))))
        units = code_ranks[code_indices]
        order = np.lexsort((keys["year"], units))
        index = PanelIndex(units[order], keys["year"].to_numpy(np.int64)[order])
        return SortedRows(positions[order], keys.iloc[order], index)

    def reject_rows(
        self, is_invalid: np.ndarray, template: str, *values: np.ndarray, code: str
    ) -> None:
        """Raise an InputError for the first invalid row, if any.

        `template` has a {} for each array in `values`, filled with that row's element.
        """
        if not is_invalid.any():
            return
        position, invalid_count = int(is_invalid.argmax()), int(is_invalid.sum())
        problem = template.format(*(f"{column[position]:g}" for column in values))
        total = f" In total, {invalid_count:,} rows are affected." if invalid_count > 1 else ""
        raise InputError(
            f"{self.name}: {self._format_row(position)} has {problem}.{total}", code=code
        )

    def _format_row(self, position: int) -> str:
        cells = []
        for column in (self.country, self.year):
            value = columns.get_column(self.data, column).iloc[position]
            cells.append(
                f"{column} {value:.15g}" if isinstance(value, float) else f"{column} {value}"
            )
        return f"row {position + 1} ({', '.join(cells)})"
