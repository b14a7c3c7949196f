"""Matching of a Python model's unnamed rows and arrays to the panel, by their values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from probdem import columns
from probdem.analysis.formula.columns import is_same_partition

MIN_SQUARED_CORRELATION = 1 - 1e-12  # of a column with its own affine transform, after rounding


class ColumnMatcher:
    """For a model that was fitted to some of the `input_rows` of the panel's `data`."""

    def __init__(self, data: pd.DataFrame, input_rows: np.ndarray) -> None:
        self.data, self.input_rows = data, input_rows
        self.used_rows: np.ndarray | None = None  # indices into `input_rows`, in the model's order
        self.extra_columns: dict[str, pd.Series] = {}

    def find_rows(
        self,
        matrix: np.ndarray,
        outcome: pd.Series,
        row_labels: pd.Index | None,
        scores: Mapping[str, np.ndarray],
    ) -> None:
        """Set `used_rows` by position or by `row_labels`, if a score or the outcome confirms it."""
        frame = self.data.iloc[self.input_rows]
        candidates = [np.arange(len(frame))]
        if row_labels is not None:
            names = list(row_labels.names)
            is_keyed = len(names) > 1 and set(names) <= set(frame.columns)
            index = pd.MultiIndex.from_frame(frame[names]) if is_keyed else frame.index
            if index.is_unique and index.nlevels == row_labels.nlevels:
                candidates.insert(0, index.get_indexer(row_labels))
        candidates = [c for c in candidates if len(c) == len(matrix) and c.min() >= 0]
        matches = [
            c for c in candidates if any(_has_affine_copy(matrix, s[c]) for s in scores.values())
        ]
        if outcome.name in frame:
            panel_outcome = frame[outcome.name].to_numpy()
            matches += [c for c in candidates if np.array_equal(panel_outcome[c], outcome)]
        self.used_rows = matches[0] if matches else None

    def match_column(self, values: Any, default_name: str, *, is_grouping: bool = False) -> str:
        """Return the panel's column that equals `values`, or else add one as `default_name`."""
        if self.used_rows is None or len(values) != len(self.used_rows):
            return default_name
        panel_rows = self.input_rows[self.used_rows]
        values = pd.factorize(np.asarray(values))[0] if is_grouping else np.asarray(values, float)
        for name, panel_column in self.data.items():
            column = panel_column.iloc[panel_rows]
            if is_grouping:
                codes = columns.renumber_codes(columns.factorize_values(column)[0])
                if is_same_partition(codes, values):
                    return str(name)
            if types.is_numeric_dtype(column) and np.array_equal(columns.to_floats(column), values):
                return str(name)
        new_column = pd.Series(values, panel_rows).reindex(range(len(self.data)))
        self.extra_columns[default_name] = new_column
        return default_name


def _has_affine_copy(matrix: np.ndarray, score: np.ndarray) -> bool:
    """Whether a column of `matrix` (rows x columns) has correlation ±1 with `score` (rows)."""
    matrix, score = matrix - matrix.mean(axis=0), score - score.mean()
    threshold = MIN_SQUARED_CORRELATION * (score @ score) * (matrix**2).sum(axis=0)
    return bool(((score @ matrix) ** 2 > threshold).any())
