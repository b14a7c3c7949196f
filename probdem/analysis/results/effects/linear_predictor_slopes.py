"""Slopes of the linear predictor at specified values, from the coefficient names alone."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from probdem.analysis.formula import CoefficientName
from probdem.analysis.formula.prediction_rows import (
    UNKNOWN_CODE,
    MissingColumnError,
    PredictionRows,
)
from probdem.analysis.formula.variables import Variable
from probdem.analysis.results.effects.difference_steps import choose_difference_step
from probdem.analysis.results.effects.focal_variables import (
    Comparison,
    list_components,
    uses_variable,
)
from probdem.errors import InputError
from probdem.expressions import Expression
from probdem.messages import select_message


def differentiate_columns(
    variable: str,
    point: Mapping[str, Any],
    coefficient_names: Sequence[CoefficientName],
    fitted_variables: Mapping[Expression, Variable],
) -> np.ndarray:
    """Return each column's derivative by `variable` at `point`, of shape (params,).

    The derivative is a central difference; for a logical variable, it is the change from 0 to 1.
    """
    involved_names = [
        name
        for name in coefficient_names
        if any(uses_variable(component, variable) for component in name.components)
    ]
    _validate_request(variable, point, coefficient_names, involved_names)
    components = list_components(involved_names)
    focal_components = [component for component in components if uses_variable(component, variable)]
    value = point.get(variable, 0)
    if isinstance(value, str):
        raise InputError(f"{variable} must be numeric; got {value!r}.", code="invalid_argument")
    is_logical = any(
        component.is_logical and component.label == variable for component in focal_components
    )
    step = choose_difference_step(np.array([value]))
    expressions = tuple(
        component.expression
        for component in focal_components
        if component.expression and component.level is None
    )
    comparison = Comparison(variable, (0, 1) if is_logical else None, step, expressions)
    # If the columns are linear in the variable, their derivatives do not depend on its value.
    if all(variable in (component.label, component.name) for component in focal_components):
        point = {variable: 0, **point}
    rows = PredictionRows(np.array([-1]), None, fitted_variables).with_values(point)
    derivatives = np.zeros(len(coefficient_names))
    try:
        for component in components:
            expression, levels = component.expression, component.levels
            is_dummy = component.level is not None
            if (
                is_dummy
                and expression
                and rows.encode_levels(expression, levels)[0] == UNKNOWN_CODE
            ):
                raise rows.make_unknown_level_error(expression, levels, 0)
        scenarios = comparison.build_scenarios(rows)
        for index, name in enumerate(coefficient_names):
            if name in involved_names:
                derivatives[index] = sum(
                    np.prod(weight)
                    * np.prod(list(map(scenario.evaluate_component, name.components)))
                    for weight, scenario in scenarios
                )
    except MissingColumnError as error:
        example = select_message(
            f"at={{{error.column!r}: [0, 1]}}", r=f"at = list({error.column} = c(0, 1))"
        )
        raise InputError(
            f"The slope of {variable} depends on {error.column}; give its values, as in {example}.",
            code="missing_argument",
        ) from None
    return derivatives


def _validate_request(
    variable: str,
    point: Mapping[str, Any],
    coefficient_names: Sequence[CoefficientName],
    involved_names: Sequence[CoefficientName],
) -> None:
    if not involved_names:
        raise InputError(f"No term of the model contains {variable}.", code="unknown_term")
    components = list_components(involved_names)
    for name in point:
        if not any(uses_variable(component, name) for component in components):
            raise InputError(
                f"The slope of {variable} does not depend on {name}; remove it from at.",
                code="invalid_argument",
            )
    for component in components:
        is_factor = component.level is not None and not component.is_logical
        if is_factor and uses_variable(component, variable):
            raise InputError(
                f"{variable} is a factor; request its contrasts instead.", code="undefined_slope"
            )
    for component in list_components(coefficient_names):
        is_unparsed = component.expression is None and component.label != variable
        if is_unparsed and variable in re.findall(r"[\w.]+", component.label):
            raise InputError(
                f"The term {component.label} appears to contain {variable}, but its name cannot "
                "be parsed as a formula. Write the slope as a linear combination of the terms.",
                code="undefined_slope",
            )
