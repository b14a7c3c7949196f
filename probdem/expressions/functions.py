"""The functions that an expression can call, grouped by what their result depends on.

The names of keyword parameters, such as `ref`, `df` and `yes`, are R's: formulas pass them.
"""

import math
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from probdem import columns
from probdem.errors import InputError
from probdem.expressions import bases
from probdem.expressions.bases import CallState
from probdem.expressions.operators import Function, coerce_arguments, to_float_array
from probdem.messages import format_list

_MAX_EXACT_INTEGER = 1e15  # floats up to this magnitude convert to integers exactly


def to_factor(values: Any, levels: Any = None) -> pd.Series:
    """Convert `values` to a categorical, as R's factor() does. The first level is the reference."""
    series = pd.Series(values)
    if series.dtype.kind == "f":
        observed = series.dropna()
        if (observed.abs() <= _MAX_EXACT_INTEGER).all() and (observed % 1 == 0).all():
            series = series.astype("Int64")
    if levels is not None:
        return series.astype(object).where(series.isin(levels)).astype(pd.CategoricalDtype(levels))
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series
    # R sorts text case-insensitively.
    sorted_levels = sorted(
        series.dropna().unique().tolist(),
        key=lambda level: (1, level.casefold(), level) if isinstance(level, str) else (0, level),
    )
    return series.astype(pd.CategoricalDtype(sorted_levels))


def _set_reference_level(values: Any, ref: Any, *, state: CallState) -> pd.Series:
    series = to_factor(values)
    levels = list(series.cat.categories)
    reference = [level for level in levels if level == ref or str(level) == ref][:1]
    if not state.setdefault("reference", reference):  # new data may lack the reference level
        raise ValueError(f"{ref!r} is not one of its levels ({format_list(levels)})")
    other_levels = [level for level in levels if level not in reference]
    return series.cat.reorder_categories(reference + other_levels)


def _scale_values(
    values: Any, center: bool = True, scale: bool = True, *, state: CallState
) -> np.ndarray:
    """R's scale() of (rows,) `values`: (x - m) / s, over the n values that are not missing.

    m is their mean, or 0 without `center`.
    s = sqrt(sum((x - m)^2) / (n - 1)), or 1 without `scale`.
    """
    if not isinstance(center, bool) or not isinstance(scale, bool):
        raise ValueError("center and scale must be TRUE or FALSE")
    numbers = to_float_array(values)
    centered = numbers - state.setdefault("center", np.nanmean(numbers) if center else 0)
    sd = np.sqrt(np.nansum(centered**2) / (np.count_nonzero(~np.isnan(numbers)) - 1))
    return np.asarray(centered / state.setdefault("scale", sd if scale else 1))


def _make_statistic(compute: Function) -> Function:
    return lambda values, *, state: state.setdefault("value", compute(to_float_array(values)))


def _compute_quantiles(
    values: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), *, state: CallState
) -> Any:
    return state.setdefault("value", np.nanquantile(to_float_array(values), probs).tolist())


def _evaluate_ifelse(test: Any, yes: Any, no: Any) -> Any:
    test = to_float_array(test)
    if any(isinstance(branch, str | pd.Series) for branch in (yes, no)):
        selected = np.where(test, np.asarray(yes, object), np.asarray(no, object))
        return pd.Series(selected, dtype=object).mask(np.isnan(test))
    return np.where(np.isnan(test), np.nan, np.where(test, yes, no))


def _compute_group_means(values: Any, *groups: Any) -> np.ndarray:
    """R's ave(): the mean of `values`, (rows,) or (rows, draws), in each cell of `groups`."""
    numbers = to_float_array(values)
    group_codes = [
        columns.factorize_values(group if isinstance(group, pd.Series) else group.ravel())[0]
        for group in groups
    ]
    cells = reduce(columns.combine_codes, group_codes, np.zeros(len(numbers), int))
    means = pd.DataFrame(numbers).groupby(np.where(cells < 0, np.nan, cells)).transform("mean")
    return means.to_numpy().reshape(numbers.shape)


def _compute_ranks(values: Any) -> np.ndarray:
    """Rank each column of `values`, (rows,) or (rows, draws), from 1; ties get their mean rank."""
    numbers = to_float_array(values)
    return pd.DataFrame(numbers).rank().to_numpy().reshape(numbers.shape)


def _wrap_numpy_function(name: str) -> Function:
    return lambda x: getattr(np, name)(to_float_array(x))


def _concatenate_values(*values: Any) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


_UNARY = ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "floor", "sign", "asinh", "tanh")
# A row's result depends only on that row.
ROW_WISE: dict[str, Function] = {
    **{name: _wrap_numpy_function(name) for name in _UNARY},
    "I": lambda x: x,
    "c": _concatenate_values,
    "log": coerce_arguments(lambda x, base=math.e: np.log(x) / np.log(base)),
    "as.numeric": to_float_array,
    "as.integer": coerce_arguments(lambda x: np.trunc(x)),
    "pmin": coerce_arguments(lambda *values: reduce(np.minimum, values)),
    "pmax": coerce_arguments(lambda *values: reduce(np.maximum, values)),
    "ifelse": _evaluate_ifelse,
}
# A row's result depends on other rows. Each column of a (rows, draws) array is independent.
ACROSS_ROWS: dict[str, Function] = {"ave": _compute_group_means, "rank": _compute_ranks}
# These expand a variable into several columns, or into a factor.
EXPANSIONS: dict[str, Function] = {
    "poly": bases.build_polynomial_basis,
    "bs": bases.build_spline_basis,
    "ns": bases.build_natural_spline_basis,
    "cut": bases.cut_into_intervals,
}
# These fit parameters on their first evaluation, and reuse them for new data.
STATEFUL: dict[str, Function] = {
    "relevel": _set_reference_level,
    "scale": _scale_values,
    "center": lambda x, *, state: _scale_values(x, scale=False, state=state),
    "mean": _make_statistic(np.nanmean),
    "median": _make_statistic(np.nanmedian),
    "sd": _make_statistic(lambda x: np.nanstd(x, ddof=1)),
    "quantile": _compute_quantiles,
    **EXPANSIONS,
}
FUNCTIONS: dict[str, Function] = {
    **ROW_WISE,
    **ACROSS_ROWS,
    **STATEFUL,
    "factor": to_factor,
    "is.na": lambda x: np.asarray(pd.isna(x), float),
    "offset": to_float_array,
}
# fixest's lag, lead and difference. Like its i(), they are rewritten before evaluation.
SHIFTS = ("l", "f", "d")
_FUNCTION_NAMES = (*FUNCTIONS, *SHIFTS, "i", "Treatment")
_ALIASES = {
    "C": "factor",
    "as.factor": "factor",
    "contr.treatment": "Treatment",
    "minimum": "pmin",
    "maximum": "pmax",
    "where": "ifelse",
    "arcsinh": "asinh",
}
_PANEL_EQUIVALENTS = {"lag": "l", "lead": "f", "diff": "d"}


class UnknownFunctionError(InputError):
    """An expression calls `function`, which the language does not define."""

    def __init__(self, message: str, *, code: str, function: str = "") -> None:
        super().__init__(message, code=code)
        self.function = function


def resolve_function_name(spelling: str) -> str:
    """Return the canonical name of a function, without a prefix such as `np.` or `splines::`."""
    name = spelling.removeprefix("np.").rpartition("::")[2]
    name = _ALIASES.get(name, name)
    if name in _PANEL_EQUIVALENTS:
        raise InputError(
            f"{spelling}() ignores the panel's countries and years. Write "
            f"{_PANEL_EQUIVALENTS[name]}(x); or, for a score, attach it with lags or leads and "
            "use a column such as democracy_lag1.",
            code="unknown_function",
        )
    if name not in _FUNCTION_NAMES:
        raise UnknownFunctionError(
            f"There is no function {spelling}(). Add the result to the data as a column, or use "
            f"one of: {', '.join(sorted(_FUNCTION_NAMES))}.",
            code="unknown_function",
            function=name,
        )
    return name
