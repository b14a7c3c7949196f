"""Reads a table of posterior draws, in wide or long form."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from probdem import columns, countries
from probdem.draws.keys import SYSTEMS, factorize_codes
from probdem.draws.published.panel_index import PanelIndex
from probdem.draws.published.source_table import SortedRows, SourceTable
from probdem.errors import InputError
from probdem.messages import format_list
from probdem.tables.names import match_column_pattern, normalize_column_name

# Lag-1 autocorrelations. A dynamic model of scores this persistent would also link their errors.
_MIN_PERSISTENT_MEAN_CORRELATION = 0.5
_MIN_LINKED_ERROR_CORRELATION = 0.2
# Words in a column's name that mark a statistic of the draws. q and p precede a quantile's level.
_STATISTIC_NAMES = {
    "mean",
    "median",
    "sd",
    "se",
    "var",
    "low",
    "high",
    "lower",
    "upper",
    "min",
    "max",
    "q",
    "p",
    "std",
}


def read_draws(
    table: SourceTable, values: Any, draw_column: str | None
) -> tuple[SortedRows, np.ndarray]:
    """Return the scored rows and their draws (rows, draws). `draw_column` selects long form."""
    headers = list(table.data)
    names = match_column_pattern(values, headers) if isinstance(values, str) else list(values)
    if draw_column is not None:
        if len(names) > 1:
            raise InputError(
                f"With draw={draw_column!r}, values must name one column; it names {len(names)}.",
                code="conflicting_arguments",
            )
        return _read_long_form(table, table.read_floats(names[0] if names else values), draw_column)
    if isinstance(values, str):
        keys = (table.country, table.year)
        names = _select_draw_columns(table.name, values, [n for n in names if n not in keys])
    if len(names) <= 1:
        raise InputError(
            f"{table.name} needs a column for each draw, but values ({values!r}) names "
            f"{len(names)}. Use a pattern such as 'gini_*', or, for a table in long form, pass "
            f"the column that numbers the draws as draw. The table has {format_list(table.data)}.",
            code="invalid_argument",
        )
    return _read_wide_form(table, np.column_stack([table.read_floats(name) for name in names]))


def has_unlinked_errors(index: PanelIndex, draws: np.ndarray) -> bool:
    """Return whether the row means of `draws` (rows, draws) are autocorrelated but the errors not.

    Such draws come from a model of independent years, or were simulated from a summary, and
    contain no more information than their mean and sd. The autocorrelation of x is
    <x[t - 1], x[t]> / (|x[t - 1]| |x[t]|), over pairs of a unit's consecutive rows.
    """
    if not index.modal_gap:
        return False
    previous_rows, current_rows = index.find_sequences(2, index.modal_gap).T

    def is_autocorrelated(values: np.ndarray, threshold: float) -> bool:
        previous, current = values[previous_rows], values[current_rows]
        min_product = threshold * np.linalg.norm(previous) * np.linalg.norm(current)
        return bool(np.vdot(previous, current) > min_product)

    mean = draws.mean(axis=1)
    if not is_autocorrelated(mean - mean.mean(), _MIN_PERSISTENT_MEAN_CORRELATION):
        return False
    return not is_autocorrelated(draws - mean[:, None], _MIN_LINKED_ERROR_CORRELATION)


def _select_draw_columns(measure_name: str, pattern: str, names: list[Any]) -> list[Any]:
    """Omit the statistics among `names`, and reject columns outside one numbered series."""
    if len(names) <= 1:
        return names
    words = {name: set(re.findall("[a-z]+", str(name).lower())) for name in names}
    statistic_names = _STATISTIC_NAMES - set.intersection(*words.values())
    templates = {
        name: re.sub(r"\d+", "0", normalize_column_name(name))
        for name in names
        if not words[name] & statistic_names
    }
    series, count = (Counter(templates.values()).most_common(1) or [("", 0)])[0]
    if count > 1 and (others := [name for name in templates if templates[name] != series]):
        raise InputError(
            f"{measure_name}: values ({pattern!r}) also matches {format_list(others)}, outside the "
            "numbered series of draws. Use a pattern that matches only draws, such as "
            "'gini_[0-9]*'.",
            code="invalid_draws",
        )
    return list(templates)


def _read_wide_form(table: SourceTable, draws: np.ndarray) -> tuple[SortedRows, np.ndarray]:
    n_draws, draw_counts = draws.shape[1], np.isfinite(draws).sum(axis=1)
    is_usable = table.mask_usable_rows(draw_counts > 0)
    table.reject_rows(
        is_usable & (draw_counts < n_draws),
        f"{{}} of the {n_draws} draws, but every scored row needs all of them",
        draw_counts,
        code="invalid_draws",
    )
    rows = table.sort_rows(np.flatnonzero(is_usable))
    return rows, draws[rows.positions]


def _read_long_form(
    table: SourceTable, values: np.ndarray, draw_column: str
) -> tuple[SortedRows, np.ndarray]:
    is_usable, keys = table.mask_usable_rows(np.isfinite(values)), table.read_keys()
    draw_labels = columns.get_column(table.data, draw_column)
    table.reject_rows(
        is_usable & (columns.factorize_values(draw_labels)[0] < 0),
        "a value but a missing draw number",
        code="invalid_draws",
    )
    positions = np.flatnonzero(is_usable)
    draw_indices, distinct_draws = pd.factorize(draw_labels.iloc[positions], sort=True)
    n_draws = len(distinct_draws)
    # An invalid system is rejected below, by `sort_rows`.
    system = table.system if table.system in SYSTEMS else countries.UNIT
    key_indices = columns.combine_codes(
        factorize_codes(keys.iloc[positions, 0], system)[0],
        columns.renumber_codes(keys["year"].to_numpy()[positions]),
    )
    first_positions = positions[np.unique(key_indices, return_index=True)[1]]

    is_duplicate = np.zeros(len(values), bool)
    is_duplicate[positions] = pd.Index(key_indices * n_draws + draw_indices).duplicated()
    table.reject_rows(
        is_duplicate, "the same country, year and draw as an earlier row", code="duplicate_key"
    )
    draw_counts = np.full(len(values), n_draws)
    draw_counts[first_positions] = np.bincount(key_indices)
    table.reject_rows(
        draw_counts < n_draws,
        f"a country and year with {{}} of the {n_draws} draws, but each needs all of them",
        draw_counts,
        code="invalid_draws",
    )

    draws = np.empty((len(first_positions), n_draws))
    draws[key_indices, draw_indices] = values[positions]
    rows = table.sort_rows(np.sort(first_positions))
    return rows, draws[key_indices[np.searchsorted(positions, rows.positions)]]
