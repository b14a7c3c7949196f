"""Matches the column names that a user requests to those in a file."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import Any

from probdem.errors import InputError


def match_columns(requested_names: Iterable[str], columns: Collection[str]) -> dict[str, str]:
    """Map each requested name to its column, omitting names that match none.

    An exact match takes precedence. Otherwise case and surrounding whitespace are ignored, and a
    space equals an underscore. A name that then matches two columns is an error.

    >>> match_columns(["log_gdp", "oil"], ["Year", "Log GDP"])
    {'log_gdp': 'Log GDP'}
    """
    keys = {column: normalize_column_name(column) for column in columns}
    matches = {}
    for name in requested_names:
        key = normalize_column_name(name)
        candidates = [name] if name in keys else [column for column in keys if keys[column] == key]
        if len(candidates) > 1:
            raise InputError(
                f"{name!r} matches the columns {candidates[0]!r} and {candidates[1]!r}. Use the "
                "exact name.",
                code="ambiguous_column",
            )
        if candidates:
            matches[name] = candidates[0]
    return matches


def match_column_pattern(pattern: str, columns: Collection[Any]) -> list[Any]:
    """Return the columns that match the glob `pattern`, with the precedence of `match_columns`.

    >>> match_column_pattern("draw_*", ["Year", "Draw 1", "DRAW_2"])
    ['Draw 1', 'DRAW_2']
    """
    if pattern in columns:
        return [pattern]
    key = normalize_column_name(pattern)
    exact_matches = [column for column in columns if fnmatchcase(str(column), pattern)]
    return exact_matches or [c for c in columns if fnmatchcase(normalize_column_name(c), key)]


def normalize_column_name(name: object) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", str(name)).strip()).casefold()
