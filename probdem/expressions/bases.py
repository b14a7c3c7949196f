"""Functions that expand a numeric variable into several columns or into intervals, as in R.

Each fits its knots or breaks on its first evaluation, and stores them in `state`. Later
evaluations also accept rows x draws.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from probdem.expressions.limits import MAX_DEGREE
from probdem.expressions.operators import Function, to_float_array

type CallState = dict[str, Any]  # the parameters that one call of a stateful function has fitted
_CUBIC_ORDER = 4
_RANGE_MARGIN = 0.001  # by which R's cut() widens the range, so that it includes both extremes
_MAX_LABEL_DIGITS = 17  # distinguishes any two floats


def _skip_missing_rows(build_basis: Function) -> Function:
    """Wrap a basis so that it receives only finite values, and adds a last axis to any shape."""

    def expand_finite_rows(values: Any, *arguments: Any, **options: Any) -> np.ndarray:
        numbers = to_float_array(values)
        is_finite = np.isfinite(numbers)
        finite_values = numbers[is_finite] if is_finite.any() else np.zeros(1)
        basis = np.asarray(build_basis(finite_values, *arguments, **options))
        result = np.full((*numbers.shape, basis.shape[1]), np.nan)
        result[is_finite] = basis
        return result

    return expand_finite_rows


def _validate_basis_size(parameter: str, size: Any) -> int:
    if not 1 <= size <= MAX_DEGREE:
        raise ValueError(f"its {parameter} must be between 1 and {MAX_DEGREE}")
    return int(size)


@_skip_missing_rows
def build_polynomial_basis(
    values: Any, degree: float = 1, raw: bool = False, *, state: CallState
) -> Any:
    """R's poly(): (rows, degree) orthonormal polynomials of (rows,) `values`, or raw powers."""
    from formulaic.transforms import poly

    return poly(values, _validate_basis_size("degree", degree), raw, _state=state)


@_skip_missing_rows
def build_spline_basis(
    values: Any, df: float | None = None, knots: Any = None, degree: float = 3, *, state: CallState
) -> Any:
    """R's splines::bs(): the (rows, df or len(knots) + degree) B-spline basis of `values`."""
    from formulaic.transforms import basis_spline

    knots = [] if knots is None else np.atleast_1d(knots).tolist()
    _validate_basis_size("number of columns", df or len(knots) + degree)
    degree = _validate_basis_size("degree", degree)
    basis = basis_spline(
        values, df and int(df), knots or None, degree, extrapolation="extend", _state=state
    )
    return np.column_stack(list(basis.values()))


@_skip_missing_rows
def build_natural_spline_basis(
    values: np.ndarray, df: float = 1, knots: Any = None, *, state: CallState
) -> np.ndarray:
    """R's splines::ns(): the (rows, df or len(knots) + 1) natural cubic spline basis of `values`.

    It is the B-spline basis without its first column, times the null space of its second
    derivatives at the two boundary knots. Beyond those knots it is linear.
    """
    from scipy.interpolate import BSpline

    if not state:
        column_count = _validate_basis_size("df", df if knots is None else np.size(knots) + 1)
        if knots is None:
            knots = np.quantile(values, np.linspace(0, 1, column_count + 1)[1:-1])
        knots, bounds = np.sort(np.atleast_1d(knots)), np.array([values.min(), values.max()])
        if not np.ptp(bounds) or ((knots <= bounds[0]) | (knots >= bounds[1])).any():
            raise ValueError("its knots must lie strictly within the range of the values")
        all_knots = np.sort(np.append(np.repeat(bounds, _CUBIC_ORDER), knots))
        coefficients = np.eye(len(knots) + _CUBIC_ORDER)[:, 1:]
        curvatures = BSpline(all_knots, coefficients, _CUBIC_ORDER - 1)(bounds, nu=2)
        null_space = np.linalg.qr(curvatures.T, mode="complete")[0][:, len(bounds) :]
        state.update(knots=all_knots, coefficients=coefficients @ null_space)
    spline = BSpline(state["knots"], state["coefficients"], _CUBIC_ORDER - 1)
    clipped = np.clip(values, state["knots"][0], state["knots"][-1])
    return np.asarray(spline(clipped) + (values - clipped)[:, None] * spline(clipped, nu=1))


def cut_into_intervals(
    values: Any,
    breaks: Any,
    labels: Any = None,
    right: bool = True,
    include_lowest: bool = False,
    dig_lab: int = 3,
    *,
    state: CallState,
) -> pd.Series:
    """R's cut(): the interval of each value, flattened. `breaks` is a count or the cut points.

    A value beyond the outer breaks is missing. In rows x draws it is in the outer interval, so
    that the sample is the same in every draw.
    """
    numbers = to_float_array(values)
    if not state:
        cut_points = _build_cut_points(numbers, breaks)
        if labels is None:
            labels = _format_intervals(cut_points, right, include_lowest, dig_lab)
        state.update(breaks=cut_points, labels=np.atleast_1d(labels).tolist())
        if len(state["labels"]) != len(cut_points) - 1:
            raise ValueError(f"it requires {len(cut_points) - 1} labels, one for each interval")
    cut_points, flat = state["breaks"], numbers.ravel()
    codes = np.searchsorted(cut_points, flat, side="left" if right else "right") - 1
    clipped = np.clip(codes, 0, len(cut_points) - 2)
    is_inside = (codes == clipped) | (numbers.ndim > 1)
    is_inside |= bool(include_lowest) & np.isin(flat, cut_points)
    codes = np.where(is_inside & ~np.isnan(flat), clipped, -1)
    return pd.Series(pd.Categorical.from_codes(codes, state["labels"]))


def _build_cut_points(numbers: np.ndarray, breaks: Any) -> np.ndarray:
    if np.size(breaks) > 1:
        cut_points = np.sort(to_float_array(breaks))
    else:
        interval_count = _validate_basis_size("number of intervals", np.ravel(breaks)[0])
        if interval_count == 1:
            raise ValueError("it requires at least two intervals")
        cut_points = np.linspace(np.nanmin(numbers), np.nanmax(numbers), interval_count + 1)
        cut_points[[0, -1]] += np.array([-1, 1]) * _RANGE_MARGIN * np.ptp(cut_points)
    if not (np.diff(cut_points) > 0).all():
        raise ValueError("its breaks are not distinct numbers")
    return cut_points


def _format_intervals(
    cut_points: np.ndarray, right: bool, include_lowest: bool, min_digits: int
) -> list[str]:
    for digits in range(min(int(min_digits), _MAX_LABEL_DIGITS), _MAX_LABEL_DIGITS + 1):
        # R pads a positive infinity to the width of a negative one.
        texts = [
            f"{point + 0:.{digits}g}".replace("-inf", "-Inf").replace("inf", " Inf")
            for point in cut_points
        ]
        if len(set(texts)) == len(texts):
            break
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(texts)]
    if include_lowest:
        index = 0 if right else -1
        labels[index] = f"[{labels[index][1:-1]}]"
    return labels
