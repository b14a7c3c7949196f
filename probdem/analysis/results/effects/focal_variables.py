"""The variables whose effects can be reported, and the comparison that is reported for each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from probdem import columns
from probdem.analysis.formula import CoefficientName, ColumnComponent, Design
from probdem.analysis.formula.columns import MAX_EXPLICIT_LEVELS
from probdem.analysis.formula.names import format_level
from probdem.analysis.formula.prediction_rows import PredictionRows, uses_other_rows
from probdem.analysis.results.effects.difference_steps import choose_difference_step, refine_steps
from probdem.errors import InputError
from probdem.expressions import Expression
from probdem.expressions.functions import to_factor
from probdem.messages import format_list

SLOPE_LABEL = "dY/dX"
MAX_DISCRETE_VALUES = 5  # a numeric variable with more distinct values is treated as continuous
_MAX_GRID_POINTS = 10_000  # each point costs a prediction for every row
_RANGE_POINT_COUNT = 25
_STEP_FUNCTIONS = {"floor", "sign", "as.integer", "rank"}

type ScenarioWeight = float | np.ndarray  # a scalar, or (rows,)


@dataclass(frozen=True)
class Comparison:
    """A contrast between two `values` of a variable; or, without them, its slope."""

    name: str
    values: tuple[Any, Any] | None = None  # reference, alternative
    step: float = 0  # before `refine_steps`
    expressions: tuple[Expression, ...] = ()  # the numeric variables that determine the steps

    @property
    def label(self) -> str:
        return " - ".join(map(_format_value, self.values[::-1])) if self.values else SLOPE_LABEL

    def build_scenarios(self, rows: PredictionRows) -> list[tuple[ScenarioWeight, PredictionRows]]:
        """Return weighted scenarios: f(b) - f(a), or (f(x + step) - f(x - step)) / (2 step)."""
        if self.values:
            reference, alternative = (rows.with_values({self.name: value}) for value in self.values)
            return [(-1, reference), (1, alternative)]
        steps = refine_steps(rows, self.name, self.step, self.expressions)
        return [(0.5 / step, rows.with_perturbation(self.name, step)) for step in (steps, -steps)]


def _format_value(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) and value % 1 else format_level(value)


def to_list(values: Any) -> list[Any]:
    """Convert None, a scalar or an iterable to a list of Python scalars."""
    if values is None:
        return []
    items = values if np.iterable(values) and not isinstance(values, str) else [values]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def expand_grid(at: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    """Return the Cartesian product of the values in `at`."""
    if at is not None and not isinstance(at, Mapping):
        raise InputError(
            f"at must map each variable to its values; got {type(at).__name__}.",
            code="invalid_argument",
        )
    axes = {name: to_list(values) for name, values in (at or {}).items()}
    for name, values in axes.items():
        is_valid = (isinstance(value, str | int | float) and not pd.isna(value) for value in values)
        if not values or not all(is_valid):
            raise InputError(
                f"{name} needs one or more numbers or levels; got {values}.",
                code="invalid_argument",
            )
    point_count = np.prod([len(values) for values in axes.values()], dtype=float)
    if point_count > _MAX_GRID_POINTS:
        raise InputError(
            f"at forms {point_count:,.0f} combinations, and the limit is {_MAX_GRID_POINTS:,}.",
            code="limit_exceeded",
        )
    return [dict(zip(axes, point, strict=True)) for point in product(*axes.values())]


def list_components(coefficient_names: Iterable[CoefficientName]) -> list[ColumnComponent]:
    return [component for name in coefficient_names for component in name.components]


def list_fixed_effect_expressions(design: Design) -> list[Expression]:
    return [
        expression
        for effect in design.formula.fixed_effects
        for expression in (*effect.factors, *effect.slopes)
    ]


def list_predictor_expressions(design: Design) -> list[Expression]:
    """Return the distinct variables that a prediction reads."""
    regressors = [component.expression for component in list_components(design.coefficient_names)]
    expressions = [*regressors, *design.formula.offsets, *list_fixed_effect_expressions(design)]
    return [expression for expression in dict.fromkeys(expressions) if expression]


def uses_variable(component: ColumnComponent, name: str) -> bool:
    labels = (component.name, component.label) if component.level is None else (component.label,)
    expression = component.expression
    return name in labels or (expression is not None and name in expression.variables)


def require_known_variables(design: Design, names: Iterable[str]) -> None:
    known_names = dict.fromkeys(
        name
        for expression in list_predictor_expressions(design)
        for name in (*expression.variables, expression.label)
    )
    if unknown_names := [name for name in names if name not in known_names]:
        raise InputError(
            f"The model has no variable {format_list(unknown_names)}. It has "
            f"{format_list(known_names, 20)}.",
            code="unknown_term",
        )


def list_default_variables(design: Design) -> list[str]:
    """Return the focal variables of all terms, omitting large factors like fixed effects."""
    outcome_columns = design.formula.outcome.variables if design.formula.outcome else ()
    names: list[str] = []
    for component in list_components(design.coefficient_names):
        if component.expression and len(component.levels) <= MAX_EXPLICIT_LEVELS:
            if _is_reported_directly(component, outcome_columns):
                names.append(component.label)
            else:
                names += component.expression.variables
    return list(dict.fromkeys(names))


def _is_reported_directly(component: ColumnComponent, outcome_columns: Sequence[str]) -> bool:
    """Return whether a small, permanent shift of its columns would miss this variable's effect."""
    expression = component.expression
    assert expression
    if component.level is not None:
        return not expression.is_factor_of_variable
    is_difference = len(expression.names) > len(expression.variables)
    is_lagged_outcome = any(
        name.shift and name.column in outcome_columns for name in expression.names
    )
    return (
        is_difference
        or is_lagged_outcome
        or _is_step_function(expression)
        or uses_other_rows(expression)
    )


def _is_step_function(expression: Expression | None) -> bool:
    if expression is None:
        return False
    return expression.is_logical or not _STEP_FUNCTIONS.isdisjoint(expression.functions)


def read_variable(design: Design, rows: PredictionRows, name: str) -> pd.Series:
    """Return a variable's values: floats, or a categorical whose first level is the reference."""
    components = _find_components(design, name)
    expressions = [component.expression for component in components if component.expression]
    references = [
        reference
        for expression in expressions
        for reference in expression.names
        if reference.column == name
    ]
    for component in components:
        if component.level is not None:
            assert component.expression
            if component.expression.is_factor_of_variable or not references:
                return _read_factor(design, rows, component)
    # A column is read at a lag that the model uses, where it cannot be missing.
    values = (
        rows.read_column(references[0]) if references else rows.evaluate_numeric(expressions[0])
    )
    if isinstance(values, pd.Series):
        return to_factor(values).cat.remove_unused_categories()
    if values.size > len(rows):
        raise InputError(
            f"{name} has several columns. Name {format_list(expressions[0].variables)} instead.",
            code="invalid_argument",
        )
    if not references and expressions[0].is_logical:
        return pd.Series(pd.Categorical(values.ravel() > 0, [False, True]))
    return pd.Series(values.ravel())


def _read_factor(design: Design, rows: PredictionRows, factor: ColumnComponent) -> pd.Series:
    expression, level_names = factor.expression, list(factor.levels)
    assert expression
    if factor.coding == "indicator":  # i() may have any level as its reference
        estimated_levels = {
            component.level
            for component in list_components(design.coefficient_names)
            if component.expression is expression
        }
        level_names.sort(key=lambda level: level in estimated_levels)
    level_by_name = {
        format_level(level): level for level in design.variables[expression].levels or []
    }
    levels = pd.Index([level_by_name[name] for name in level_names])
    return pd.Series(pd.Categorical.from_codes(rows.encode_levels(expression, level_names), levels))


def build_value_range(observed: pd.Series, tail_fraction: float) -> list[Any]:
    """Return a discrete variable's values, or a grid that omits `tail_fraction` at each end."""
    if isinstance(observed.dtype, pd.CategoricalDtype):
        return to_list(observed.cat.categories)
    if observed.nunique() <= MAX_DISCRETE_VALUES:
        return to_list(np.unique(observed.dropna()))
    low, high = observed.quantile([tail_fraction, 1 - tail_fraction])
    if low == high:
        low, high = observed.min(), observed.max()
    return to_list(np.linspace(low, high, _RANGE_POINT_COUNT))


def build_default_comparisons(design: Design, rows: PredictionRows, name: str) -> list[Comparison]:
    """Return a factor's contrasts with its reference, a dummy's 1 - 0, or otherwise the slope."""
    observed = read_variable(design, rows, name)
    if isinstance(observed.dtype, pd.CategoricalDtype):
        reference, *levels = to_list(observed.cat.categories)
        return [Comparison(name, (reference, level)) for level in levels]
    if observed.isin((0, 1)).all() and name not in design.panel.scores:
        return [Comparison(name, (0, 1))]
    components = _find_components(design, name)
    if all(
        component.label != name
        and (component.level is not None or _is_step_function(component.expression))
        for component in components
    ):
        raise InputError(
            f"{name} enters the model only through the step function {components[0].label}, which "
            "has no slope. Name that term instead, or request a contrast between two values.",
            code="undefined_slope",
        )
    expressions = tuple(
        expression
        for expression in list_predictor_expressions(design)
        if design.variables[expression].levels is None
    )
    step = choose_difference_step(observed.to_numpy())
    return [Comparison(name, step=step, expressions=expressions)]


def is_absorbed(design: Design, rows: PredictionRows, name: str, *, is_slope: bool) -> bool:
    """Return whether fixed effects absorb the variable's main effect.

    A contrast between levels of a fixed effect's own factor is identified: it switches the effect.
    """
    factors = [factor for effect in design.formula.fixed_effects for factor in effect.factors]
    is_level_contrast = not is_slope and any(name in factor.variables for factor in factors)
    if name in design.panel.scores or is_level_contrast:
        return False

    def contains_variable(coefficient_names: Sequence[CoefficientName]) -> bool:
        components = list_components(coefficient_names)
        return any(uses_variable(component, name) for component in components)

    if not contains_variable(design.coefficient_names):
        return False
    other_dummies = [
        dummies.effect
        for dummies in design.dummies
        if not contains_variable(dummies.coefficient_names[:1])
    ]
    intercepts = [effect for effect in (*design.effects, *other_dummies) if effect.slope is None]
    if not intercepts:
        return False
    value_codes = pd.factorize(read_variable(design, rows, name))[0]
    return any(columns.is_nested(effect.codes, value_codes) for effect in intercepts)


def _find_components(design: Design, name: str) -> list[ColumnComponent]:
    offsets = [ColumnComponent(offset.label, offset) for offset in design.formula.offsets]
    candidates = [*list_components(design.coefficient_names), *offsets]
    components = [component for component in candidates if uses_variable(component, name)]
    if not components:
        raise InputError(f"No term of the model contains {name}.", code="unknown_term")
    return components
