"""Selections, comparisons, group averages and series functions of draws.

A measure saved in R contains the name and arguments of its operation, so these must not change.
"""

from itertools import cycle
from typing import Any

import numpy as np

from probdem.draws.series import SeriesFunction, iter_series, warn_of_year_gaps
from probdem.errors import InputError
from probdem.rbridge import objects, wire
from probdem.rbridge.operations.draws import pack_draws
from probdem.rbridge.operations.registry import register_operation
from probdem.rbridge.wire import Message


@register_operation
def compare_years(token: str, **options: Any) -> list[Message]:
    return wire.pack_table(objects.get_draws(token).compare_years(**options))


@register_operation
def rank_units(token: str, **options: Any) -> list[Message]:
    return wire.pack_table(objects.get_draws(token).rank_units(**options))


@register_operation
def select_rows(token: str, **options: Any) -> Message:
    return pack_draws(objects.get_draws(token).select(**options))


@register_operation
def average_groups(token: str, groups: Message, weights: Any, **options: Any) -> Message:
    if isinstance(weights, dict):
        weights = _unpack_row_values(**weights)
    measure = objects.get_draws(token)
    return pack_draws(measure.average_groups(_unpack_row_values(**groups), weights, **options))


def _unpack_row_values(table: list[Message], is_per_row: bool) -> Any:
    unpacked = wire.unpack_table(table)
    return unpacked.iloc[:, 0].to_list() if is_per_row else unpacked


@register_operation
def list_series_rows(token: str, with_years: bool) -> list[np.ndarray]:
    """Return the one-based rows of each series that R applies the user's function to."""
    measure = objects.get_draws(token)
    if measure.root[0].published:
        raise InputError(
            f"{measure.name} is simulated again under each error model of its summary, which an R "
            "function cannot follow. Use pd_derive_transition(), or transform it in the formula.",
            code="unsupported_operation",
        )
    if not with_years:
        warn_of_year_gaps(measure)
    return [wire.pack_numbers(rows + 1) for rows, _ in iter_series(measure.grid)]


@register_operation
def transform_series(token: str, outputs: list[np.ndarray], name: str | None) -> Message:
    """`outputs` has the R function's result for each series of `list_series_rows`, in order."""
    measure, pending_outputs = objects.get_draws(token), cycle(outputs)

    def get_next_output(values: np.ndarray) -> np.ndarray:
        output = next(pending_outputs)
        return np.where(np.isnan(output), np.nan, output)  # R's NA is a signalling NaN

    operator = SeriesFunction(get_next_output, measure.keys, with_years=False)
    return pack_draws(measure.derive(operator, name))
