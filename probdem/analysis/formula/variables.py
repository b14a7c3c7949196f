"""A formula's variables, evaluated on a panel."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from probdem import columns
from probdem.analysis.formula.reader import PanelReader
from probdem.errors import InputError
from probdem.expressions import Expression
from probdem.expressions.expression import TransformState
from probdem.expressions.functions import ACROSS_ROWS, EXPANSIONS, ROW_WISE, STATEFUL, to_factor
from probdem.expressions.syntax import Call, Name

# A regressor; one numeric column, such as an outcome or offset; or a fixed effect's groups.
type Role = Literal["term", "number", "group"]


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression's values on all rows of a panel, with each score at its posterior mean."""

    expression: Expression
    values: np.ndarray  # rows x columns of numbers, or (rows,) codes into `levels`
    missing: np.ndarray  # an input is missing
    undefined: np.ndarray  # the inputs are present but the result is not finite, as in log(0)
    levels: list[Any] | None
    scores: tuple[Name, ...] = ()
    state: TransformState = field(default_factory=dict)  # such as scale()'s mean, for new rows
    # For a stateful function of a score: a one-column variable for each column or level.
    parts: tuple[Variable, ...] = ()
    suffix: str = ""  # distinguishes a part from the others, as in [2]

    @property
    def label(self) -> str:
        return self.expression.label

    def get_part(self, index: int) -> Variable:
        """Return the variable that supplies column or level `index` in each draw."""
        return self.parts[index] if self.parts else self


def evaluate_variable(expression: Expression, reader: PanelReader, role: Role = "term") -> Variable:
    label, panel = expression.label, reader.panel
    scores = tuple(name for name in expression.names if name.column in panel.scores)
    if scores:
        _validate_score_use(expression, scores[0].column, role)
    if role == "group" and expression.is_variable:
        column = columns.get_column(panel.data, expression.variables[0])
        codes, distinct_values = columns.factorize_values(column)
        return Variable(expression, codes, codes < 0, np.zeros(len(codes), bool), distinct_values)
    inputs = reader.read_inputs(expression)
    missing_masks = {name: np.asarray(pd.isna(values)) for name, values in inputs.items()}
    for name, mask in missing_masks.items():
        if mask.all():
            report = f" {panel.report()}".rstrip() if scores else ""
            raise InputError(
                f"{label if name.shift else name.column} is missing in every row.{report}",
                code="no_rows",
            )
    state: TransformState = {}
    result = expression.evaluate(inputs, state)
    values, levels = _encode_result(expression, result, panel.data, role, is_latent=bool(scores))
    is_invalid = ~np.isfinite(values).all(axis=1) if levels is None else values < 0
    missing = is_invalid & np.any(list(missing_masks.values()), axis=0)
    for name in scores:  # a function such as is.na() can be finite where there are no draws
        missing |= missing_masks[name]
    variable = Variable(expression, values, missing, is_invalid & ~missing, levels, scores, state)
    return (
        replace(variable, parts=_split_latent_variable(variable)) if scores and state else variable
    )


def _split_latent_variable(variable: Variable) -> tuple[Variable, ...]:
    """Return `Variable.parts`. Their centers, knots and breaks are those of the posterior means.

    Each is thus one function of the score, so a coefficient has the same meaning in every draw.
    """
    expression, values = replace(variable.expression, fixed_state=variable.state), variable.values
    if EXPANSIONS.keys().isdisjoint(expression.functions):
        return (replace(variable, expression=expression),)
    if variable.levels is None:
        keys: list[Any] = list(range(values.shape[1]))
        suffixes = [key + 1 for key in keys]
    else:
        keys = suffixes = variable.levels
        values = np.where(values[:, None] < 0, np.nan, values[:, None] == np.arange(len(keys)))
    return tuple(
        replace(
            variable,
            expression=expression.select_column(key),
            values=values[:, [index]],
            levels=None,
            suffix=f"[{suffixes[index]}]",
        )
        for index, key in enumerate(keys)
    )


def _encode_result(
    expression: Expression, result: Any, data: pd.DataFrame, role: Role, is_latent: bool
) -> tuple[np.ndarray, list[Any] | None]:
    """Convert the value of `expression` to `Variable.values` and `Variable.levels`."""
    label = expression.label
    if not isinstance(result, pd.Series | np.ndarray) or result.shape[:1] != (len(data),):
        raise _make_shape_error(label)
    is_latent_number = is_latent and "cut" not in expression.functions
    if isinstance(result, pd.Series) and (role == "number" or is_latent_number):
        result = columns.to_floats(result.rename(label).astype(object))
    if role == "group" or isinstance(result, pd.Series):
        if role == "term" and not isinstance(result.dtype, pd.CategoricalDtype):
            _reject_numeric_text(label, pd.Series(result))
        factor = to_factor(result)
        return factor.cat.codes.to_numpy(int), factor.cat.categories.tolist()
    if role == "term" and not is_latent and _is_logical(expression, data):
        return np.nan_to_num(result, nan=-1).astype(int), [False, True]
    values = result.reshape(len(result), -1)
    if role == "number" and values.shape[1] > 1:
        raise _make_shape_error(label)
    return values, None


def _make_shape_error(label: str) -> InputError:
    return InputError(f"{label} does not evaluate to one value per row.", code="invalid_formula")


def _is_logical(expression: Expression, data: pd.DataFrame) -> bool:
    if expression.is_variable:
        return bool(
            types.infer_dtype(columns.get_column(data, expression.variables[0])) == "boolean"
        )
    return expression.is_logical


def _validate_score_use(expression: Expression, score: str, role: Role) -> None:
    if role == "group":
        raise InputError(f"The score {score} cannot be a fixed effect.", code="invalid_score_use")
    # Only the outermost call of a term can expand into columns, each of which is a latent term.
    has_outer_call = role == "term" and isinstance(expression.tree, Call)
    for index, function in enumerate(expression.functions):
        if function in EXPANSIONS and (index or not has_outer_call):
            raise InputError(
                f"{function}() of the score {score} must be a term of its own, or part of an "
                f"interaction; got {expression.label}.",
                code="invalid_score_use",
            )
        if function not in ROW_WISE | ACROSS_ROWS | STATEFUL or function == "relevel":
            raise InputError(
                f"{function}() cannot be applied to the score {score}, which is continuous. For "
                f"categories, write I({score} > 0.5) or cut({score}, c(-Inf, 0.3, 0.7, Inf)).",
                code="invalid_score_use",
            )


def _reject_numeric_text(label: str, values: pd.Series) -> None:
    """Prevent numbers that are stored as text from silently becoming a factor."""
    if not columns.is_mostly_numeric(values):
        return
    remedy = f"If it is a category, write factor({label})."
    try:
        columns.to_floats(values.rename(label))
    except InputError:
        invalid = values[pd.to_numeric(values.astype(object), errors="coerce").isna()].dropna()
        raise InputError(
            f"{label} is text, though most of its values look numeric: row {invalid.index[0] + 1} "
            f"has {str(invalid.iloc[0])!r}. Correct such cells or make them missing. {remedy}",
            code="non_numeric_column",
        ) from None
    raise InputError(
        f"{label} contains numbers stored as text. If it is a quantity, convert it or write "
        f"as.numeric({label}). {remedy}",
        code="non_numeric_column",
    )
