"""Evaluate a fitted model's variables on new rows, or on its own rows with modified columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from probdem import columns
from probdem.analysis.formula.names import ColumnComponent, format_level
from probdem.analysis.formula.reader import PanelReader
from probdem.analysis.formula.variables import Variable
from probdem.errors import InputError
from probdem.expressions import Expression
from probdem.expressions.functions import ACROSS_ROWS, STATEFUL
from probdem.expressions.syntax import Name
from probdem.messages import format_list

MISSING_CODE, UNKNOWN_CODE = -1, -2  # in place of a level's code
MAX_DIFFERENCE_RATIO = 100  # between one-sided differences; a larger ratio is a discontinuity

type ScoreDraws = Mapping[Name, np.ndarray]  # each is rows x draws


@dataclass(frozen=True, eq=False)
class Change:
    """A new value for a column: a scalar, or one per row.

    Rows where `is_additive` is true add it to their current value; for text, they are unchanged.
    A change is permanent: it also applies to the years that l(), f() and d() read.
    """

    values: Any
    is_additive: np.ndarray | bool = False

    def apply_to(self, current: Any, n_rows: int) -> Any:
        """`current` is (rows,) or rows x draws, or None if no row is additive."""
        if isinstance(self.values, str | pd.Series):
            text = pd.Series(self.values, range(n_rows), object)
            if current is None:
                return text
            return text.mask(np.broadcast_to(self.is_additive, n_rows), current)
        values = np.broadcast_to(np.asarray(self.values, float), n_rows)
        if current is None:
            return values
        return np.where(self.is_additive, current.T + values, values).T


class MissingColumnError(InputError):
    """The prediction rows lack `column`."""

    def __init__(self, column: str) -> None:
        super().__init__(
            f"The new rows have no column {column!r}, which the model uses.", code="unknown_column"
        )
        self.column = column

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.column,)


@dataclass(frozen=True, eq=False)
class PredictionRows:
    """Rows at which to evaluate a model.

    `changes` is keyed by a column's name or by a variable's label, such as log(gdp).
    `perturbation` is such a key and a small step for each row, for numerical derivatives.
    Discontinuous functions, such as I(x > 0), do not respond to it.
    """

    positions: np.ndarray  # in the reader's panel; -1 for a row that is not in it
    reader: PanelReader | None
    fitted_variables: Mapping[Expression, Variable]  # with the state of scale(), poly() and bs()
    is_fitted_panel: bool = False
    changes: Mapping[str, Change] = field(default_factory=dict)
    perturbation: tuple[str, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def with_values(self, values: Mapping[str, Any]) -> Self:
        changes = {name: Change(value) for name, value in values.items()}
        return replace(self, changes={**self.changes, **changes})

    def with_perturbation(self, name: str, step: np.ndarray) -> Self:
        return replace(self, perturbation=(name, step))

    def is_changed(self, expression: Expression) -> bool:
        """Return True if a change or the perturbation affects `expression`."""
        names = list(self.changes)
        if self.perturbation:
            names.append(self.perturbation[0])
        return any(name == expression.label or name in expression.variables for name in names)

    def get_additive_mask(self, name: str) -> np.ndarray:
        """Return True for the rows whose value of `name` is their own, plus any increment."""
        change = self.changes.get(name)
        return np.broadcast_to(change.is_additive if change else True, len(self))

    def read_column(self, name: Name, draws: ScoreDraws | None = None) -> Any:
        """Return a column with its change applied: (rows,), or rows x draws if in `draws`."""
        change, current = self.changes.get(name.column), None
        if change is None or np.any(change.is_additive):
            if self.reader is None:
                raise MissingColumnError(name.column)
            if draws and name in draws:
                current = draws[name]
            else:
                current = self.select_rows(self.reader.read_values(name))
        return change.apply_to(current, len(self)) if change else current

    def select_rows(self, values: Any, fill: float = np.nan) -> Any:
        """Select these rows from `values`, which cover the panel. Other rows get `fill`."""
        if isinstance(values, pd.Series):
            return values.reset_index(drop=True).reindex(self.positions).reset_index(drop=True)
        selected = values[self.positions]
        selected[self.positions < 0] = fill
        return selected

    def evaluate_component(self, component: ColumnComponent) -> np.ndarray:
        """Return the component's factor in a column's product, (rows,)."""
        name, position = component.name, component.position
        if component.level is not None:
            assert component.expression
            codes = self.encode_levels(component.expression, component.levels)
            return np.where(codes < 0, np.nan, codes == component.levels.index(component.level))
        if component.expression is None or (position and name in self.changes):
            return self.evaluate_numeric(Expression(name, Name(name)))[:, 0]
        values = self.evaluate_numeric(component.expression)
        if position and self.perturbation and self.perturbation[0] == name:
            values = _add_by_row(values, self.perturbation[1])
        return values[:, (position or 1) - 1]

    def evaluate_numeric(
        self, expression: Expression, draws: ScoreDraws | None = None
    ) -> np.ndarray:
        """Return rows x the variable's columns, or rows x draws given `draws` of its scores."""
        if not draws and (variable := self._get_unchanged_variable(expression)):
            return np.asarray(self.select_rows(variable.values.astype(float, copy=False)))
        values = self._evaluate_expression(expression, draws)
        if isinstance(values, pd.Series):
            values = columns.to_floats(values.rename(expression.label))
        return np.where(np.isfinite(values), values, np.nan).reshape(len(self), -1)

    def encode_levels(self, expression: Expression, levels: Sequence[str]) -> np.ndarray:
        """Return each row's index into `levels`, or MISSING_CODE or UNKNOWN_CODE."""
        codes, distinct_values = self.factorize_expression(expression)
        indices = {level: index for index, level in enumerate(levels)}
        recoded = [
            indices.get(match_level(value, indices), UNKNOWN_CODE) for value in distinct_values
        ]
        return np.array([*recoded, MISSING_CODE])[codes]

    def factorize_expression(self, expression: Expression) -> tuple[np.ndarray, list[Any]]:
        """Return each row's code and the distinct values, ignoring the perturbation."""
        cache = self._factorizations
        if expression in cache:
            return cache[expression]
        if variable := self._get_unchanged_variable(expression):
            result = self.select_rows(variable.values, MISSING_CODE), variable.levels or []
        elif expression.is_variable and self.reader and not self.is_changed(expression):
            # The raw column, since `read_values` converts dates to numbers.
            column = columns.get_column(self.reader.panel.data, expression.variables[0])
            result = columns.factorize_values(self.select_rows(column))
        else:
            unperturbed = replace(self, perturbation=None)
            result = columns.factorize_values(unperturbed._evaluate_expression(expression))
        cache[expression] = result
        return result

    def make_unknown_level_error(
        self, expression: Expression, levels: Sequence[str], row: int
    ) -> InputError:
        codes, distinct_values = self.factorize_expression(expression)
        return InputError(
            f"{expression.label} has no level {format_level(distinct_values[codes[row]])!r} in "
            "the rows that the model was fitted on, so it has no coefficient. Its levels are "
            f"{format_list(levels)}.",
            code="unknown_level",
        )

    @cached_property
    def _factorizations(self) -> dict[Expression, tuple[np.ndarray, list[Any]]]:
        return {}

    def _get_unchanged_variable(self, expression: Expression) -> Variable | None:
        is_unchanged = self.is_fitted_panel and not self.is_changed(expression)
        return self.fitted_variables.get(expression) if is_unchanged else None

    def _evaluate_expression(self, expression: Expression, draws: ScoreDraws | None = None) -> Any:
        label = expression.label
        perturbed_name, step = self.perturbation or ("", np.zeros(1))
        if label in self.changes and label not in expression.variables:
            values = self.changes[label].apply_to(None, len(self))
            if (level := expression.selected_key) is not None:
                return np.asarray(values == level, float)
            return values + step if perturbed_name == label else values
        rows = self._expand_to_panel(expression) if uses_other_rows(expression) else self
        inputs = {name: rows.read_column(name, draws) for name in expression.names}
        if draws:
            inputs = {name: np.reshape(values, (len(self), -1)) for name, values in inputs.items()}
        variable = self.fitted_variables.get(expression)
        has_state = variable or expression.fixed_state
        if not has_state and any(function in STATEFUL for function in expression.functions):
            raise _make_sample_dependence_error(expression)

        def evaluate_shifted(increment: np.ndarray | None) -> Any:
            shifted = dict(inputs)
            for name in inputs:
                if increment is not None and name.column == perturbed_name:
                    shifted[name] = _add_by_row(inputs[name], increment)
            return expression.evaluate(shifted, variable.state if variable else None)

        def restrict_to_rows(values: Any) -> Any:
            return values if rows is self else self.select_rows(values)

        result = evaluate_shifted(None)
        if perturbed_name in expression.variables:
            # A function of other rows needs one increment for all of them.
            increment = step if rows is self else step[[np.abs(step).argmin()]]
            forward = evaluate_shifted(increment) - result
            backward = result - evaluate_shifted(-increment)
            difference = restrict_to_rows(_combine_differences(forward, backward))
            return restrict_to_rows(result) + (difference.T * (step / increment)).T
        result = restrict_to_rows(result)
        return _add_by_row(result, step) if perturbed_name == label else result

    def _expand_to_panel(self, expression: Expression) -> Self:
        """Return all rows of the panel, which a function such as ave() requires."""
        changes = [self.changes[name] for name in expression.variables if name in self.changes]
        varies_by_row = any(np.ndim(change.values) for change in changes)
        if not self.reader or varies_by_row or (changes and "rank" in expression.functions):
            raise _make_sample_dependence_error(expression)
        return replace(self, positions=np.arange(len(self.reader.panel.data)))


def uses_other_rows(expression: Expression) -> bool:
    return any(function in ACROSS_ROWS for function in expression.functions)


def match_level(value: Any, levels: Sequence[str] | Mapping[str, int]) -> str:
    """Format `value` as a level's name. For a logical factor, 0 and 1 mean False and True."""
    if ("True" in levels or "False" in levels) and value in (0, 1):
        return str(bool(value))
    return format_level(value)


def _add_by_row(values: np.ndarray, increments: np.ndarray) -> np.ndarray:
    """Add `increments` (rows,) to `values`, which are (rows,) or rows x columns."""
    return np.asarray((values.T + increments).T)


def _combine_differences(forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """Return the central difference, or the smaller one-sided difference at a discontinuity."""
    smaller = np.where(np.abs(forward) < np.abs(backward), forward, backward)
    larger_size = np.maximum(np.abs(forward), np.abs(backward))
    is_discontinuous = larger_size > MAX_DIFFERENCE_RATIO * np.abs(smaller)
    return np.where(is_discontinuous, smaller, (forward + backward) / 2)


def _make_sample_dependence_error(expression: Expression) -> InputError:
    return InputError(
        f"{expression.label} depends on the whole sample, so it cannot be computed from specified "
        f"values. Specify its value directly, under the name {expression.label!r}.",
        code="sample_dependent_term",
    )
