"""Steps for central differences, adapted to each row's local scale."""

from collections.abc import Sequence

import numpy as np

from probdem.analysis.formula.prediction_rows import PredictionRows
from probdem.expressions import Expression
from probdem.expressions.syntax import Name

_REDUCTION_FACTOR = 10
_MAX_REDUCTIONS = 20
_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_TOLERANCE = 1e-8  # relative to the mean absolute derivative, for rows where it is 0
_ROUNDING_ERROR = 100 * np.finfo(float).eps


def choose_difference_step(values: np.ndarray) -> float:
    """Return 1e-5 s, for the standard deviation s of `values` (or their magnitude, if constant).

    For positive values, which may be logged, it is 1e-4 min(values), clipped to [1e-8 s, 1e-5 s].
    """
    scale = float(np.nanstd(values) or np.nanmax(np.abs(values)) or 1)
    if (minimum := float(np.nanmin(values))) > 0:
        return float(np.clip(1e-4 * minimum, 1e-8 * scale, 1e-5 * scale))
    return 1e-5 * scale


def refine_steps(
    rows: PredictionRows, name: str, initial_step: float, expressions: Sequence[Expression]
) -> np.ndarray:
    """Return a step h for each row, (rows,), over which all numeric `expressions` are linear.

    With D(h) = (f(x + h) - f(x - h)) / 2h for the variable `name`, h is divided by 10 until
    D(h) is finite and equals D(h / 10), up to the tolerances and rounding error.
    """
    steps = np.full(len(rows), initial_step)
    for expression in expressions:
        if name not in expression.variables or isinstance(expression.tree, Name):
            continue
        values = rows.evaluate_numeric(expression)
        for _ in range(_MAX_REDUCTIONS):
            smaller_steps = steps / _REDUCTION_FACTOR
            coarse = _differentiate_expression(rows, name, steps, expression)
            fine = _differentiate_expression(rows, name, smaller_steps, expression)
            tolerance = (
                _RELATIVE_TOLERANCE * np.abs(fine)
                + _ABSOLUTE_TOLERANCE * np.nan_to_num(np.abs(fine)).mean(axis=0)
                + _ROUNDING_ERROR * np.abs(values) / smaller_steps[:, None]
            )
            is_accurate = ((np.abs(coarse - fine) <= tolerance) | np.isnan(values)).all(axis=1)
            if is_accurate.all():
                break
            steps = np.where(is_accurate, steps, smaller_steps)
    return steps


def _differentiate_expression(
    rows: PredictionRows, name: str, steps: np.ndarray, expression: Expression
) -> np.ndarray:
    upper, lower = (
        rows.with_perturbation(name, sign * steps).evaluate_numeric(expression) for sign in (1, -1)
    )
    return np.asarray((upper - lower) / (2 * steps[:, None]))
