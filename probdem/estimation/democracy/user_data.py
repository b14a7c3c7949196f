"""Reads and validates the covariates and elections that a user adds to a specification."""

from pathlib import Path
from typing import Any

import pandas as pd

from probdem import countries
from probdem.errors import InputError
from probdem.estimation.sources import require_unique
from probdem.tables import read_table

OUTCOMES = ("transfer", "stayed", "fair win", "manipulated", "uncompetitive")
_READER_OPTIONS = {"decimal", "encoding", "sheet", "header", "missing"}
_REQUIRED_COLUMNS = {"covariates": ["cow", "year"], "elections": ["cow", "date", "outcome"]}


def read_user_table(entry: Any, table_name: str, directory: Path) -> pd.DataFrame:
    """Read the table that a TOML `entry` names: "FILE", or {file = "FILE"} with reader options."""
    options = dict(entry) if isinstance(entry, dict) else {"file": entry}
    file_name = options.pop("file", None)
    if not isinstance(file_name, str) or not set(options) <= _READER_OPTIONS:
        raise InputError(
            f"{table_name} must be a file name, or a table with the key file and any of "
            f"{', '.join(sorted(_READER_OPTIONS))}; got {entry!r}.",
            code="invalid_argument",
        )
    return read_table(directory / file_name, used=_REQUIRED_COLUMNS[table_name], **options)


def validate_covariates(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with integer cow and year, which must identify its rows."""
    _require_columns(table, "covariates")
    year = pd.to_numeric(table["year"], errors="coerce")
    return require_unique(_validate_keys(table, year, "covariates"), ["cow", "year"], "covariates")


def validate_elections(table: pd.DataFrame) -> pd.DataFrame:
    """Return the id, cow, date and outcome of each election, which cow and date must identify."""
    _require_columns(table, "elections")
    date = pd.to_datetime(table["date"], format="ISO8601", errors="coerce").astype("datetime64[s]")
    outcome = table["outcome"].astype(str).str.strip().str.lower()
    is_invalid_date = date.isna() | pd.api.types.is_numeric_dtype(table["date"])
    _reject_values(table["date"][is_invalid_date], "formatted as 1999-12-31")
    _reject_values(table["outcome"][~outcome.isin(OUTCOMES)], f"one of {', '.join(OUTCOMES)}")
    table = _validate_keys(table.assign(date=date, outcome=outcome), date.dt.year, "elections")
    table["id"] = "own-" + table["cow"].astype(str) + "-" + table["date"].dt.strftime("%Y-%m%d")
    columns = ["id", *_REQUIRED_COLUMNS["elections"]]
    return require_unique(table[columns], ["cow", "date"], "elections")


def _reject_values(invalid_values: pd.Series, requirement: str) -> None:
    if len(invalid_values):
        raise InputError(
            f"The column {invalid_values.name} of elections must be {requirement}; "
            f"got {invalid_values.iloc[0]!r}.",
            code="invalid_value",
        )


def _require_columns(table: pd.DataFrame, table_name: str) -> None:
    columns = _REQUIRED_COLUMNS[table_name]
    if not set(columns) <= set(table.columns):
        raise InputError(
            f"{table_name} must be a table with the columns {', '.join(columns)}.",
            code="unknown_column",
        )


def _validate_keys(table: pd.DataFrame, year: pd.Series, table_name: str) -> pd.DataFrame:
    """Return `table` with integer cow and year, unless a code is invalid or of another system."""
    matches = countries.match_codes(table["cow"], year, "cow")
    # A balanced panel has rows for years before a state existed. They join to nothing.
    is_invalid = matches["cow"].isna() & (matches["reason"] != countries.NOT_A_STATE)
    is_invalid |= matches["hint"].str.contains("system '", na=False)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        reason, hint = matches.loc[row, ["reason", "hint"]]
        raise InputError(
            f"Row {row + 1} of {table_name} (cow {table['cow'].iloc[row]}, year {year.iloc[row]}): "
            f"{reason}{f'; {hint}' if hint else ''}. The column cow takes COW codes.",
            code="invalid_key",
        )
    table = table.assign(cow=pd.to_numeric(table["cow"]).astype(int), year=year.astype(int))
    return table.reset_index(drop=True)
