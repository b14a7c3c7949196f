"""Conversion of a user's columns to floats or integer group codes, without silent coercion."""

import difflib
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from probdem.errors import InputError
from probdem.messages import format_list

# Also matches formatted numbers, such as 1,5 and 1 200 and 12% and $3 and <0.1.
_NUMBER_LIKE_PATTERN = r"[-+−(<>$€£\s]*[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?[%)*$€£\s]*"
MIN_NUMERIC_SHARE = 0.5  # below this, numbers in a text column are treated as category labels


def get_column(data: pd.DataFrame, name: Any) -> pd.Series:
    """Return the column or index level `name`. If absent, the error suggests similar names."""
    if isinstance(name, str) and name not in data.columns and name in data.index.names:
        return pd.Series(data.index.get_level_values(name), data.index, name=name)
    if not types.is_hashable(name) or name not in data.columns:
        names = [str(label) for label in data.columns]
        similar = [label for label in names if label.casefold() == str(name).casefold()]
        similar = similar or difflib.get_close_matches(str(name), names, n=3)
        hint = (
            f"Did you mean {format_list(similar)}?"
            if similar
            else f"Its columns are {format_list(names, 12)}."
        )
        raise InputError(f"The data has no column {name!r}. {hint}", code="unknown_column")
    column = data[name]
    if isinstance(column, pd.DataFrame):
        raise InputError(
            f"The data has {column.shape[1]} columns named {name!r}; rename them.",
            code="duplicate_column",
        )
    return column


def to_floats(values: pd.Series) -> np.ndarray:
    """Convert `values` to floats, with NaN where missing. Non-numeric text raises InputError."""
    if values.dtype.kind in "mM" or isinstance(values.dtype, pd.PeriodDtype):
        raise InputError(
            f"The column {values.name!r} contains dates or durations. Convert it to a numeric "
            "column, such as the year.",
            code="non_numeric_column",
        )
    if types.is_numeric_dtype(values):
        return values.to_numpy(float, na_value=np.nan)
    codes, levels = factorize_values(values)
    parsed = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").to_numpy(float)
    if np.isnan(parsed).any():
        invalid_code = int(np.isnan(parsed).argmax())
        raise InputError(
            f"The column {values.name!r} must be numeric, but row "
            f"{int((codes == invalid_code).argmax()) + 1} has {str(levels[invalid_code])!r}.",
            code="non_numeric_column",
        )
    return np.append(parsed, np.nan)[codes]  # code -1 selects the appended NaN


def factorize_values(values: Any) -> tuple[np.ndarray, list[Any]]:
    """Return each row's index into the distinct values (-1 if missing or blank), and those values.

    >>> factorize_values(pd.Series(["b", " ", "a", "b"]))
    (array([ 0, -1,  1,  0]), ['b', 'a'])
    """
    codes, uniques = pd.factorize(values)
    levels = uniques.tolist()
    is_valid = np.array([not isinstance(level, str) or bool(level.strip()) for level in levels])
    if is_valid.all():
        return codes, levels
    new_codes = np.append(np.where(is_valid, np.cumsum(is_valid) - 1, -1), -1)
    return new_codes[codes], list(compress(levels, is_valid))


def is_mostly_numeric(values: pd.Series) -> bool:
    """Return whether most rows, or most distinct values, of a text column resemble numbers."""
    codes, levels = factorize_values(values)
    if not levels:
        return False
    labels = pd.Series(levels, dtype=object).map(str).astype(object)
    is_numeric = labels.str.fullmatch(_NUMBER_LIKE_PATTERN).to_numpy(bool)
    return bool(max(is_numeric.mean(), is_numeric[codes[codes >= 0]].mean()) >= MIN_NUMERIC_SHARE)


def renumber_codes(codes: np.ndarray) -> np.ndarray:
    """Renumber group codes as 0, 1, ... in order of first appearance."""
    return pd.factorize(codes)[0]


def combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a code for each distinct pair of two (rows,) code arrays; -1 where either is -1."""
    combined = renumber_codes(first.astype(np.int64) * (second.max(initial=0) + 2) + second)
    return np.where((first < 0) | (second < 0), -1, combined)


def is_nested(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Return whether each group of `inner` lies within one group of `outer`; both are (rows,)."""
    outer_by_inner = np.zeros(inner.max() + 1, dtype=outer.dtype)
    outer_by_inner[inner] = outer
    return bool((outer_by_inner[inner] == outer).all())
