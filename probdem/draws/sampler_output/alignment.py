"""Matches the rows of `keys` to the elements of a variable. It never guesses an array's layout."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from probdem import columns, countries
from probdem.draws.keys import SYSTEMS
from probdem.draws.sampler_output.variable import Variable
from probdem.errors import InputError
from probdem.messages import format_list, select_message


def align_keys(
    variable: Variable, keys: pd.DataFrame, index: Sequence[str] | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return `keys` without columns that are only indices, and its draws (rows, draws)."""
    labels, dimension_count = variable.labels, variable.labels.shape[1]
    if not index and dimension_count and set(labels.columns) <= set(keys.columns):
        index = list(labels.columns)
    if not index and dimension_count <= 1:
        if len(keys) != len(labels):
            raise InputError(
                f"{variable.name} has {len(labels):,} elements, but keys has {len(keys):,} rows. "
                "Pass a row per element, in order, or name a column of their indices as index.",
                code="invalid_draws",
            )
        if dimension_count:
            _reject_permuted_labels(variable, keys)
        return keys, variable.values
    if not index or len(index) != dimension_count:
        example = select_message(
            "index=['i', 't']", r='index = c("i", "t")', cli="--index i --index t"
        )
        raise InputError(
            f"{variable.name} has {dimension_count} dimensions, so index must name as many columns "
            f"of keys, with each row's indices, as in {example}.",
            code="invalid_argument" if index else "missing_argument",
        )
    requested = _normalize_labels([columns.get_column(keys, column) for column in index])
    available = _normalize_labels([labels[column] for column in labels.columns])
    for rows, owner in [(requested, "keys"), (available, "the posterior")]:
        if rows.has_duplicates:
            element = _format_element(variable, rows[rows.duplicated()][0])
            raise InputError(f"{element} occurs more than once in {owner}.", code="duplicate_key")
    elements = available.get_indexer(requested)
    if (elements < 0).any():
        row = int(elements.argmin())
        first, last = (_format_element(variable, available[end]) for end in (0, -1))
        raise InputError(
            f"Row {row + 1} of keys refers to {_format_element(variable, requested[row])}, but the "
            f"elements run from {first} to {last}. Check the columns {format_list(index)}.",
            code="invalid_key",
        )
    index_only = [column for column in index if column not in ("year", *SYSTEMS)]
    has_other_code_column = len(keys.columns.difference(["year", *index_only])) > 0
    return keys.drop(columns=index_only if has_other_code_column else []), variable.values[elements]


def _reject_permuted_labels(variable: Variable, keys: pd.DataFrame) -> None:
    """Matching by position is ambiguous if a column has the elements' labels in another order."""
    labels = list(_normalize_labels([variable.labels.iloc[:, 0]]))
    for name, column in keys.items():
        candidates = list(_normalize_labels([column]))
        if candidates != labels and set(candidates) == set(labels):
            raise InputError(
                f"The column {name} of keys has the indices of {variable.name} in another order. "
                "Pass it as index, or pass another column that has each row's index.",
                code="missing_argument",
            )


def _normalize_labels(dimensions: list[pd.Series]) -> pd.MultiIndex:
    """Give equal labels one spelling, so that 2, 2.0 and "2" match."""
    return pd.MultiIndex.from_arrays(
        [
            [str(countries.normalize_code(label, countries.UNIT)) for label in dimension]
            for dimension in dimensions
        ]
    )


def _format_element(variable: Variable, labels: tuple[object, ...]) -> str:
    return f"{variable.name}[{','.join(map(str, labels))}]"
