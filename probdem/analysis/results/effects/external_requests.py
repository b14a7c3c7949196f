"""Rejects the effects that an external delta method, such as marginaleffects', would misreport."""

from dataclasses import replace

import numpy as np

from probdem.analysis.formula.prediction_rows import Change
from probdem.analysis.results.effects.focal_variables import (
    build_default_comparisons,
    list_components,
    uses_variable,
)
from probdem.analysis.results.effects.predictor import Predictor
from probdem.errors import InputError
from probdem.expressions import Expression
from probdem.expressions.syntax import Chain, Name, Node, walk_tree
from probdem.messages import format_function, format_list

_MAX_RELATIVE_ERROR = 0.01  # of the mean absolute slope


def require_level_term(predictor: Predictor, name: str) -> None:
    """Reject a variable that enters only through differences, which a permanent change cancels."""
    components = list_components(predictor.design.coefficient_names)
    expressions = [part.expression for part in components if uses_variable(part, name)]
    differences = [
        expression.label
        for expression in expressions
        if expression and _compares_years(expression, name)
    ]
    if differences and len(differences) == len(expressions):
        raise InputError(
            f"{name} enters the model only through {format_list(dict.fromkeys(differences))}, "
            "which compares years, and marginaleffects changes it in every year. Use "
            f"{format_function('average_slopes')}, or omit {name} from variables.",
            code="undefined_slope",
        )


def _compares_years(expression: Expression, name: str) -> bool:
    """Return whether `expression` subtracts or divides the column `name` across years."""

    def list_shifts(tree: Node) -> set[int]:
        return {
            node.shift for node in walk_tree(tree) if isinstance(node, Name) and node.column == name
        }

    return any(
        operator in ("-", "/") and list_shifts(operand) and len(list_shifts(node)) > 1
        for node in walk_tree(expression.tree)
        if isinstance(node, Chain)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True)
    )


def require_constant_effects(predictor: Predictor, name: str) -> None:
    """Reject a standard error that needs the variance of single fixed effects."""
    if predictor.is_fixed_effect_variable(name):
        raise InputError(
            f"The fixed effects depend on {name}, and marginaleffects' standard error omits their "
            f"variance. Use {format_function('average_slopes')} or {format_function('contrast')}, "
            "or set vcov = FALSE.",
            code="unsupported_covariance",
        )


def require_accurate_step(predictor: Predictor, name: str, step: float) -> None:
    """Compare (μ(x + step / 2) - μ(x - step / 2)) / step with dμ/dx on the estimation sample."""
    design, rows = predictor.design, predictor.sample.rows
    comparison = build_default_comparisons(design, rows, name)[0]  # rejects a step function
    if comparison.values:
        return
    external_scenarios = [
        (sign / step, replace(rows, changes={name: Change(sign * step / 2, is_additive=True)}))
        for sign in (1, -1)
    ]
    actual, expected = (
        sum(
            weight * predictor.predict_rows(rows, predictor.sample_evaluator, predictor.family).mean
            for weight, rows in scenarios
        )
        for scenarios in (external_scenarios, comparison.build_scenarios(rows))
    )
    rounding_error = 1e-12 * np.abs(predictor.sample_prediction.mean).mean() / step
    tolerance = _MAX_RELATIVE_ERROR * np.mean(np.abs(expected)) + rounding_error
    if not np.mean(np.abs(actual - expected)) <= tolerance:
        raise InputError(
            f"The model is not linear in {name} over marginaleffects' step of {step:.3g}, so its "
            f"finite difference is not the slope. Use {format_function('average_slopes')}.",
            code="undefined_slope",
        )
