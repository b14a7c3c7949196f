"""The keys of a measure: a code and a year per row. The code column is named for its system."""

from typing import Any

import numpy as np
import pandas as pd

from probdem import columns, countries
from probdem.errors import InputError
from probdem.tables.labels import get_value_labels, set_value_labels

KEYS = ["cow", "year"]
SYSTEMS = (*countries.SYSTEMS, countries.UNIT)
_MAX_INT32, _MAX_INT64 = 2**31 - 1, 2**63 - 1


def validate_keys(
    name: str, keys: Any, system: str | None = None, row_numbers: np.ndarray | None = None
) -> pd.DataFrame:
    """Return the normalized code and year columns, rejecting missing and duplicate keys.

    `row_numbers` identify the rows in error messages; by default they count from 1.
    """
    system, code_column = _resolve_code_column(name, keys, system)
    if keys.empty:
        raise InputError(f"{name} has no rows.", code="no_rows")
    keys = keys.set_axis(np.arange(len(keys)) + 1 if row_numbers is None else row_numbers)
    parse_codes = _parse_integers if system in countries.NUMERIC_SYSTEMS else _parse_labels
    table = pd.DataFrame(
        {system: parse_codes(name, keys[code_column]), "year": _parse_integers(name, keys["year"])}
    )
    factorized = table.assign(**{system: factorize_codes(table[system], system)[0]})
    if (is_duplicate := factorized.duplicated()).any():
        row = int(is_duplicate.argmax())
        first_row = int((factorized == factorized.iloc[row]).all(axis=1).argmax())
        raise InputError(
            f"{name} has the key {format_key(table, row)} more than once, in row "
            f"{keys.index[row]} and row {keys.index[first_row]}.",
            code="duplicate_key",
        )
    if system == countries.UNIT and (labels := get_value_labels(keys, code_column)):
        set_value_labels(table, {system: labels})  # a panel's units are matched by them
    return table


def format_key(keys: pd.DataFrame, row: int) -> str:
    return f"({', '.join(f'{column} {keys[column].iloc[row]}' for column in keys.columns)})"


def factorize_codes(codes: pd.Series, system: str) -> tuple[np.ndarray, list[Any]]:
    """Return each row's index into the distinct normalized codes (-1 if missing), and those codes.

    Spellings of one code, such as 2 and "2", get the same index.
    """
    spelling_indices, spellings = columns.factorize_values(codes)
    index_by_code: dict[Any, int] = {}
    code_indices = []
    for spelling in spellings:
        normalized = countries.normalize_code(spelling, system)
        code = spelling if normalized is None else normalized
        code_indices.append(index_by_code.setdefault(code, len(index_by_code)))
    return np.array([*code_indices, -1])[spelling_indices], list(index_by_code)


def _resolve_code_column(name: str, keys: Any, system: str | None) -> tuple[str, str]:
    """Return the code system, inferred from the column names if None, and its column."""
    if system is not None and system not in SYSTEMS:
        raise InputError(
            f"system must be one of {', '.join(SYSTEMS)}; got {system!r}.", code="invalid_argument"
        )
    if isinstance(keys, pd.DataFrame) and "year" in keys.columns:
        candidates = [column for column in keys.columns if column != "year"]
        system = system or next((option for option in SYSTEMS if option in candidates), None)
        if system and system in candidates:
            return system, system
        if system and len(candidates) == 1:
            return system, candidates[0]
    raise InputError(
        f"The keys of {name} must be a table with the columns cow and year. For other codes, "
        f"pass their column and year, and set system to one of {', '.join(SYSTEMS)}.",
        code="invalid_key",
    )


def _parse_integers(name: str, column: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    is_valid = (np.abs(numbers) <= _MAX_INT32) & (numbers == np.round(numbers))
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise InputError(
            f"{column.name} in the keys of {name} must contain integers, but row "
            f"{column.index[row]} has {column.iloc[row]}.",
            code="invalid_key",
        )
    return numbers.astype(np.int32)


def _parse_labels(name: str, column: pd.Series) -> np.ndarray:
    """Return the labels as integers if all of them are integers, and otherwise as strings."""
    label_indices, distinct_labels = columns.factorize_values(column)
    if (label_indices < 0).any():
        row_number = column.index[int(label_indices.argmin())]
        raise InputError(
            f"{column.name} in the keys of {name} is missing in row {row_number}.",
            code="invalid_key",
        )
    labels = [countries.normalize_code(label, countries.UNIT) for label in distinct_labels]
    if all(isinstance(label, int) and abs(label) <= _MAX_INT64 for label in labels):
        return np.array(labels)[label_indices]
    return np.array(list(map(str, labels)), object)[label_indices]
