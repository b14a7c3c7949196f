"""Matches a user's new rows to the fitted panel, so that known rows retain their scores' error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from probdem import columns
from probdem.analysis.formula import Design
from probdem.analysis.formula.prediction_rows import (
    Change,
    MissingColumnError,
    PredictionRows,
    uses_other_rows,
)
from probdem.analysis.formula.reader import PanelReader
from probdem.analysis.panel import Panel
from probdem.analysis.results.effects.cross_row_terms import require_complete_groups
from probdem.analysis.results.effects.focal_variables import list_predictor_expressions
from probdem.errors import InputError
from probdem.messages import format_function

# Both are relative to the column's largest absolute value.
_SHIFT_TOLERANCE = 1e-10  # shifts that differ by rounding error are equal
_MIN_SHIFTED_RANGE = 1e-6  # below this, a common shift is indistinguishable from a common value


@dataclass(frozen=True, eq=False)
class MatchedRows:
    rows: PredictionRows
    sample_indices: np.ndarray  # each row's index in the estimation sample, or -1


def build_sample_rows(design: Design) -> MatchedRows:
    reader = PanelReader(design.panel)
    rows = PredictionRows(design.rows, reader, design.variables, is_fitted_panel=True)
    return MatchedRows(rows, np.arange(len(design.rows)))


def match_new_data(design: Design, data: Any, assigned_names: set[str]) -> MatchedRows:
    """Match a DataFrame or Panel, which need not contain the variables in `assigned_names`."""
    frame = data.data if isinstance(data, Panel) else data
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"data must be a data frame or a panel with scores; got {type(data).__name__}.",
            code="invalid_argument",
        )
    if not len(frame):
        raise InputError("data has no rows to predict.", code="no_rows")
    positions = _find_panel_positions(design.panel, frame)
    index_by_position = np.full(len(design.panel.data) + 1, -1)  # position -1 maps to -1
    index_by_position[design.rows] = np.arange(len(design.rows))
    sample_indices = index_by_position[positions]
    reader = PanelReader(design.panel)
    rows = PredictionRows(positions, reader, design.variables, is_fitted_panel=True)
    if isinstance(data, Panel):
        has_fitted_scores = _compare_scores(design, data, positions, assigned_names)
        if not (has_fitted_scores.all() and _has_fitted_context(design, rows, frame)):
            require_complete_groups(design, data, positions, assigned_names)
            changes = _read_supplied_variables(design, frame)
            new_positions = np.arange(len(frame))
            rows = PredictionRows(
                new_positions, PanelReader(data), design.variables, changes=changes
            )
            return MatchedRows(rows, np.where(has_fitted_scores, sample_indices, -1))
    changes = _infer_changes(design, rows, frame, assigned_names)
    return MatchedRows(
        PredictionRows(positions, reader, design.variables, is_fitted_panel=True, changes=changes),
        sample_indices,
    )


def _compare_scores(
    design: Design, panel: Panel, positions: np.ndarray, assigned_names: set[str]
) -> np.ndarray:
    """Return a mask of the rows of `panel` that are in the fitted panel, with equal scores."""
    is_fitted = positions >= 0
    variables = {
        name for expression in list_predictor_expressions(design) for name in expression.variables
    }
    for name in variables & set(design.panel.scores):
        if name in panel.scores:
            panel.check([name])
            fitted_means = design.panel.scores[name].mean[positions]
            is_fitted &= np.isclose(fitted_means, panel.scores[name].mean, equal_nan=True)
        elif name not in assigned_names:
            raise InputError(
                f"The new panel has no score {name}. Attach it, as for the model.",
                code="unknown_column",
            )
    return is_fitted


def _has_fitted_context(design: Design, rows: PredictionRows, frame: pd.DataFrame) -> bool:
    """Return whether `frame` has the fitted values of each column that other rows depend on.

    Lags, ave() and rank() are then read from the fitted panel, so a subset does not alter them.
    """
    names = {
        reference.column
        for expression in list_predictor_expressions(design)
        for reference in expression.names
        if reference.shift or uses_other_rows(expression)
    }
    return all(
        _compare_column(design.panel, rows, frame, name)[2].all()
        for name in names
        if _has_column(frame, name)
    )


def _compare_column(
    panel: Panel, rows: PredictionRows, frame: pd.DataFrame, name: str
) -> tuple[Any, Any, np.ndarray]:
    """Return a column's values in `frame` and in the fitted `panel`, and where they are equal."""
    new_values = _normalize_values(columns.get_column(frame, name))
    observed = rows.select_rows(_normalize_values(columns.get_column(panel.data, name)))
    if isinstance(observed, np.ndarray) and isinstance(new_values, pd.Series):
        new_values = columns.to_floats(new_values)
    is_missing = np.asarray(pd.isna(new_values) & pd.isna(observed))
    return new_values, observed, np.asarray(new_values == observed) | is_missing


def _read_supplied_variables(design: Design, frame: pd.DataFrame) -> dict[str, Change]:
    """Return the variables, such as log(gdp), whose labels are columns of `frame`."""
    return {
        expression.label: Change(_normalize_values(frame[expression.label]))
        for expression in list_predictor_expressions(design)
        if expression.label in frame.columns and expression.label not in expression.variables
    }


def _list_key_columns(panel: Panel) -> list[str]:
    return [*(str(keys.codes.name) for keys in panel.keys), panel.year]


def _has_column(frame: pd.DataFrame, name: str) -> bool:
    return name in frame.columns or name in frame.index.names


def _find_panel_positions(panel: Panel, frame: pd.DataFrame) -> np.ndarray:
    """Return the position of the panel row with each new row's keys, or -1.

    Among duplicate keys, the row with the same index label is preferred, and otherwise the first.
    """
    key_columns, tables = _list_key_columns(panel), (panel.data, frame)
    if not all(_has_column(table, name) for name in key_columns for table in tables):
        return np.full(len(frame), -1)
    codes = np.zeros(len(panel.data) + len(frame), int)
    for name in key_columns:
        values = pd.concat([columns.get_column(table, name) for table in tables])
        codes = columns.combine_codes(codes, columns.factorize_values(values)[0])
    panel_codes, new_codes = np.split(codes, [len(panel.data)])
    first_positions = np.full(codes.max() + 2, -1)  # code -1 maps to -1
    descending = np.flatnonzero(panel_codes >= 0)[::-1]
    first_positions[panel_codes[descending]] = descending
    if not panel.data.index.is_unique or frame.index.nlevels != panel.data.index.nlevels:
        return first_positions[new_codes]
    label_positions = panel.data.index.get_indexer(frame.index)
    has_same_keys = (label_positions >= 0) & (panel_codes[label_positions] == new_codes)
    return np.where(has_same_keys, label_positions, first_positions[new_codes])


def _normalize_values(column: pd.Series) -> Any:
    """Return a float array, or an object Series with NaN for missing values."""
    if types.is_numeric_dtype(column) or types.infer_dtype(column) in ("boolean", "empty"):
        return columns.to_floats(column)
    is_missing = columns.factorize_values(column)[0] < 0
    return column.reset_index(drop=True).astype(object).mask(is_missing)


def _infer_changes(
    design: Design, rows: PredictionRows, frame: pd.DataFrame, assigned_names: set[str]
) -> dict[str, Change]:
    """Express `frame` as changes to the fitted panel's `rows`, keyed by column or variable."""
    panel, supplied_variables = design.panel, _read_supplied_variables(design, frame)
    changes = {
        label: change for label, change in supplied_variables.items() if label not in assigned_names
    }
    computed_expressions = [
        expression
        for expression in list_predictor_expressions(design)
        if expression.label not in (*assigned_names, *supplied_variables)
    ]
    references = [name for expression in computed_expressions for name in expression.names]
    shifted_columns = {reference.column for reference in references if reference.shift}
    for name in dict.fromkeys(reference.column for reference in references):
        if name in assigned_names:
            continue
        if not _has_column(frame, name):
            if name in panel.scores and (rows.positions >= 0).any():
                continue
            raise MissingColumnError(name)
        new_values, observed, is_equal = _compare_column(panel, rows, frame, name)
        if is_equal.all() and (rows.positions >= 0).all():
            continue
        if name not in panel.scores and name not in shifted_columns:
            changes[name] = Change(new_values)
        elif isinstance(observed, np.ndarray):
            changes[name] = _infer_numeric_change(new_values, observed, is_equal)
        else:
            changes[name] = Change(new_values, is_equal)
        if name in shifted_columns:
            _require_time_invariant_change(name, changes[name], panel, frame)
    return changes


def _infer_numeric_change(
    new_values: np.ndarray, observed: np.ndarray, is_equal: np.ndarray
) -> Change:
    """Classify each row's change as an additive shift or an assignment; arrays are (rows,).

    Rows are grouped by new_values - observed. A group is shifted if its observed values vary.
    """
    scale = np.nanmax(np.abs(np.append(observed, 1e-300)))
    shifts = np.where(is_equal, 0, new_values - observed)
    order = np.argsort(shifts)
    continues_group = np.diff(shifts[order], prepend=np.nan) <= _SHIFT_TOLERANCE * scale
    group_codes = np.empty(len(shifts), int)
    group_codes[order] = np.cumsum(~continues_group)
    grouped = pd.Series(observed).groupby(group_codes)
    observed_range = (grouped.transform("max") - grouped.transform("min")).to_numpy()
    is_additive = (observed_range > _MIN_SHIFTED_RANGE * scale) | (is_equal & np.isnan(observed))
    return Change(np.where(is_additive, shifts, new_values), is_additive)


def _require_time_invariant_change(
    name: str, change: Change, panel: Panel, frame: pd.DataFrame
) -> None:
    """A Change also applies to lags and leads, so it cannot represent a new time series."""
    key_columns = _list_key_columns(panel)
    if not all(_has_column(frame, key) for key in key_columns):
        return
    key_values = [columns.get_column(frame, key).to_numpy() for key in key_columns]
    values = pd.Series(change.values)
    if isinstance(change.values, np.ndarray):
        values = values.round(9)
    varies_within_unit = (values.groupby(key_values[:-1]).nunique() > 1).any()
    has_duplicate_keys = pd.DataFrame(dict(enumerate(key_values))).duplicated().any()
    if varies_within_unit and not has_duplicate_keys:
        raise InputError(
            f"The model uses lags or leads of {name}, and the new rows change it by year. Convert "
            f"them to a panel with {format_function('attach')}, so that lags are read from them.",
            code="time_varying_change",
        )
