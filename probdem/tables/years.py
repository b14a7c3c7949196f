"""Parses a column of years: numbers, dates, or text such as 1992 [YR1992]."""

import datetime
import re

import numpy as np
import pandas as pd

from probdem import columns
from probdem.errors import InputError
from probdem.messages import select_message
from probdem.tables.cells import normalize_numeric_dtype
from probdem.tables.header import find_year_names
from probdem.tables.labels import get_value_labels

_MAX_YEAR = 9999
_TIME_PATTERN = r"([ T]\d\d?:\d\d.*)?"
# Each has one year, whatever the order of day and month. "1990/91" and "1990s" do not match.
_YEAR_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(YR|Y|X)?(?P<year>\d{4})( \[YR(?P=year)\])?",
        rf"(?P<year>\d{{4}})[-/.]\d\d?[-/.]\d\d?{_TIME_PATTERN}",
        rf"\d\d?[-/.]\d\d?[-/.](?P<year>\d{{4}}){_TIME_PATTERN}",
        r"(\d\d?[- ]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[- ]?"
        r"(\d\d?, )?(?P<year>\d{4})",
        r"(?P<year>\d{4})[- ]?(Q[1-4]|M\d\d?)",
    )
]


def read_years(table: pd.DataFrame, name: str) -> np.ndarray:
    """Return the years in the column `name` as floats, with NaN where missing."""
    if name not in [*table.columns, *table.index.names]:
        _reject_wide_format(table, name)
    column, labels = columns.get_column(table, name), get_value_labels(table, name)
    # Stata's `encode` turns years stored as text into codes that are labelled with the years.
    if len(find_year_names(labels.values())) > len(labels) / 2:
        column = column.astype(object).map(lambda code: labels.get(code, code))
    return as_years(column)


def to_numeric_years(table: pd.DataFrame, name: str) -> pd.Series:
    """Return the column `name` as numeric years, or unchanged if a year has several dates."""
    years = pd.Series(read_years(table, name), table.index)
    is_annual = years.nunique() == table[name].nunique()
    return normalize_numeric_dtype(years) if is_annual else table[name]


def as_years(column: pd.Series) -> np.ndarray:
    """Convert `column` to integer-valued floats, with NaN where missing.

    >>> as_years(pd.Series(["1992 [YR1992]", "31/12/1993", None])).tolist()
    [1992.0, 1993.0, nan]
    """
    if column.dtype.kind in "iufbm":
        years = columns.to_floats(column).copy()
    else:
        codes, levels = columns.factorize_values(column)
        parsed = pd.Series([*map(_extract_year, levels), np.nan], dtype=object, name=column.name)
        years = columns.to_floats(parsed.iloc[codes])
    is_invalid = np.isinf(years) | (years != np.round(years)) & ~np.isnan(years)
    # A few extreme years can be valid, as in prehistory. A majority indicates numeric dates.
    is_extreme = np.abs(years) > _MAX_YEAR
    if is_extreme.sum() > np.sum(~np.isnan(years)) / 2:
        is_invalid |= is_extreme
    if is_invalid.any():
        index = int(is_invalid.argmax())
        raise InputError(
            f"The column {column.name!r} must contain integer years, but row {index + 1} has "
            f"{years[index]:.10g}. If it contains dates as numbers, add a column of their years.",
            code="invalid_year",
        )
    return years


def _extract_year(value: object) -> object:
    """Return the year of a date or of text that contains one, and any other value unchanged."""
    if isinstance(value, datetime.date | pd.Period):
        return value.year
    matches = (pattern.fullmatch(str(value).strip()) for pattern in _YEAR_PATTERNS)
    return next((int(match["year"]) for match in matches if match), value)


def _reject_wide_format(table: pd.DataFrame, name: str) -> None:
    year_names = find_year_names(table.columns)
    if len(year_names) <= 1:
        return
    first, last = year_names[0], year_names[-1]
    remedy = select_message(
        "df.melt(id_vars=[the other columns], var_name='year')",
        r=f'tidyr::pivot_longer(data, `{first}`:`{last}`, names_to = "year")',
        cli="melt in pandas, pivot_longer in R, reshape long in Stata, or Unpivot in Excel",
    )
    raise InputError(
        f"The data has no column {name!r}: it is in wide format, with a column per year from "
        f"{first} to {last}. Reshape it to a row per country and year, with {remedy}.",
        code="wide_format",
    )
