"""Arithmetic, comparison and logical operators. Logic is three-valued, as in R: 1, 0 or NaN."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from probdem import columns
from probdem.expressions.limits import MAX_RANGE_LENGTH

type Function = Callable[..., Any]


def to_float_array(value: Any) -> np.ndarray:
    if isinstance(value, pd.Series):
        if isinstance(value.dtype, pd.CategoricalDtype):
            # Convert the labels. R would use the level indices, which is rarely intended.
            value = value.astype(object)
        return columns.to_floats(value)
    return np.asarray(value, dtype=float)


def coerce_arguments(function: Function) -> Function:
    """Wrap `function` so that its positional arguments are converted to float arrays."""
    return lambda *values, **options: function(*map(to_float_array, values), **options)


def _make_comparison(compare: np.ufunc) -> Function:
    return coerce_arguments(lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, compare(a, b)))


@coerce_arguments
def _evaluate_and(left: Any, right: Any) -> Any:
    """Return 0 if either operand is 0; otherwise NaN if either is NaN; otherwise 1."""
    return np.where((left == 0) | (right == 0), 0.0, np.abs(np.sign(left * right)))


@coerce_arguments
def _evaluate_not(operand: Any) -> Any:
    return 1 - np.abs(np.sign(operand))


def _evaluate_or(left: Any, right: Any) -> Any:
    return 1 - _evaluate_and(_evaluate_not(left), _evaluate_not(right))  # De Morgan's law


def _evaluate_equal(left: Any, right: Any) -> Any:
    if all(isinstance(operand, str | pd.Series) for operand in (left, right)):
        is_equal = np.asarray(left, str) == np.asarray(right, str)
        return np.where(pd.isna(left) | pd.isna(right), np.nan, is_equal)
    return _make_comparison(np.equal)(left, right)


def _evaluate_in(value: Any, candidates: Any) -> Any:
    candidates = candidates if isinstance(candidates, list) else [candidates]
    matches = (_evaluate_equal(value, candidate) for candidate in candidates)
    return reduce(_evaluate_or, matches, np.zeros(np.shape(value)))


def _evaluate_range(first: Any, last: Any) -> list[int]:
    if np.ndim(first) or np.ndim(last) or not abs(last - first) <= MAX_RANGE_LENGTH:
        raise ValueError("inside a function, : takes two numbers, as in 1:3")
    step = 1 if last >= first else -1
    return list(range(int(first), int(last) + step, step))


PREFIX: dict[str, Function] = {
    "-": coerce_arguments(np.negative),
    "+": to_float_array,
    "!": _evaluate_not,
}
INFIX: dict[str, Function] = {
    "+": coerce_arguments(np.add),
    "-": coerce_arguments(np.subtract),
    "*": coerce_arguments(np.multiply),
    "/": coerce_arguments(np.divide),
    "^": coerce_arguments(np.power),
    ":": _evaluate_range,
    "&": _evaluate_and,
    "|": _evaluate_or,
    "<": _make_comparison(np.less),
    "<=": _make_comparison(np.less_equal),
    ">": _make_comparison(np.greater),
    ">=": _make_comparison(np.greater_equal),
    "==": _evaluate_equal,
    "!=": lambda a, b: 1 - _evaluate_equal(a, b),
    "in": _evaluate_in,
    "not in": lambda a, b: 1 - _evaluate_in(a, b),
    "%in%": lambda a, b: np.nan_to_num(_evaluate_in(a, b)),  # never missing, as in R
}
