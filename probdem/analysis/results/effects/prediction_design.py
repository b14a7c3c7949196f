"""A design's observed columns, absorbed dummies and fixed effects, evaluated on arbitrary rows."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from probdem import columns
from probdem.analysis.formula import Column, Design, Dummies, Effect
from probdem.analysis.formula.names import format_level
from probdem.analysis.formula.parser import FixedEffect
from probdem.analysis.formula.prediction_rows import MISSING_CODE, UNKNOWN_CODE, PredictionRows
from probdem.analysis.results.effects.focal_variables import (
    list_components,
    list_fixed_effect_expressions,
)
from probdem.errors import InputError
from probdem.expressions import Expression


@dataclass(frozen=True, eq=False)
class PredictionDesign:
    columns: list[Column]
    offset: np.ndarray
    dummies: list[Effect]  # coded as in `Dummies.absorbed`
    effects: list[Effect]  # coded as in `Design.effects`
    is_complete: np.ndarray  # False for a row with a missing value or a dropped level
    dropped_level_counts: dict[str, int]  # for each factor, the rows whose level the fit dropped


def build_prediction_design(design: Design, rows: PredictionRows) -> PredictionDesign:
    ones, zeros = np.ones(len(rows)), np.zeros(len(rows))
    evaluated_columns = []
    for column in design.columns:
        pairs = zip(column.coefficient_name.components, column.variables, strict=True)
        factors = (
            rows.evaluate_component(component)
            for component, variable in pairs
            if not variable.scores
        )
        evaluated_columns.append(replace(column, observed=reduce(np.multiply, factors, ones)))
    offsets = (rows.evaluate_numeric(expression)[:, 0] for expression in design.formula.offsets)
    offset = sum(offsets, zeros)
    dummies = [_encode_dummies(factor_dummies, rows) for factor_dummies in design.dummies]
    effects = design.effects
    is_changed = any(map(rows.is_changed, list_fixed_effect_expressions(design)))
    if rows.positions is not design.rows or is_changed:
        effects = [
            effect
            for fixed_effect in design.formula.fixed_effects
            for effect in _encode_fixed_effect(design, fixed_effect, rows)
        ]

    is_complete = np.isfinite(sum((column.observed for column in evaluated_columns), offset))
    for effect in (*dummies, *effects):
        is_complete &= effect.codes >= 0
        if effect.slope is not None:
            is_complete &= np.isfinite(effect.slope)
    factor_levels = {
        component.expression: component.levels
        for component in list_components(design.coefficient_names)
        if component.expression and component.level is not None
    }
    dropped_masks = {
        expression.label: _find_dropped_levels(design, rows, expression, levels)
        for expression, levels in factor_levels.items()
    }
    dropped_masks |= {effect.label: effect.codes == UNKNOWN_CODE for effect in effects}
    counts = {label: int(mask.sum()) for label, mask in dropped_masks.items() if mask.any()}
    return PredictionDesign(evaluated_columns, offset, dummies, effects, is_complete, counts)


def _find_dropped_levels(
    design: Design, rows: PredictionRows, expression: Expression, fitted_levels: tuple[str, ...]
) -> np.ndarray:
    """Return a mask of the rows whose level occurs in the panel but not in the fit.

    Raises InputError for a level that is absent from the panel, or if every row is masked.
    """
    is_dropped = rows.encode_levels(expression, fitted_levels) == UNKNOWN_CODE
    if is_dropped.any():
        panel_levels = _list_panel_levels(design, expression)
        is_new = rows.encode_levels(expression, panel_levels) == UNKNOWN_CODE
        if is_new.any() or is_dropped.all():
            row_index = int((is_new if is_new.any() else is_dropped).argmax())
            raise rows.make_unknown_level_error(expression, fitted_levels, row_index)
    return np.asarray(is_dropped)


def _list_panel_levels(design: Design, expression: Expression) -> list[str]:
    return [format_level(level) for level in design.variables[expression].levels or []]


def _encode_dummies(dummies: Dummies, rows: PredictionRows) -> Effect:
    """Code each row by its index in `dummies.coefficient_names`; the reference level is last."""
    components = dummies.coefficient_names[0].components
    factor_index = max(range(len(components)), key=lambda index: len(components[index].levels))
    factor = components[factor_index]
    assert factor.expression
    code_by_level = {
        name.components[factor_index].level: code
        for code, name in enumerate(dummies.coefficient_names)
    }
    reference_code = len(code_by_level)
    level_codes = [code_by_level.get(level, reference_code) for level in factor.levels]
    # The two negative codes index the last two entries, and so map to themselves.
    lookup = np.array([*level_codes, UNKNOWN_CODE, MISSING_CODE])
    codes = lookup[rows.encode_levels(factor.expression, factor.levels)]
    multipliers = [
        rows.evaluate_component(component) for component in components if component is not factor
    ]
    slope = np.prod(multipliers, axis=0) * (codes < reference_code) if multipliers else None
    return Effect(dummies.effect.label, codes, slope)


def _encode_fixed_effect(design: Design, effect: FixedEffect, rows: PredictionRows) -> list[Effect]:
    """Return the effect's intercepts and slopes, ordered and coded as in `design.effects`."""
    sample_size = len(design.rows)
    combined_codes, is_missing = np.zeros(sample_size + len(rows), int), np.zeros(len(rows), bool)
    for expression in effect.factors:
        levels = _list_panel_levels(design, expression)
        sample_codes = design.variables[expression].values[design.rows]
        new_codes = rows.encode_levels(expression, levels)
        if (is_new := new_codes == UNKNOWN_CODE).any():
            fitted_levels = [levels[code] for code in np.unique(sample_codes)]
            raise rows.make_unknown_level_error(expression, fitted_levels, int(is_new.argmax()))
        combined_codes = columns.combine_codes(combined_codes, np.append(sample_codes, new_codes))
        is_missing |= new_codes < 0
    fitted_groups = pd.Index(pd.unique(combined_codes[:sample_size]))
    codes = fitted_groups.get_indexer(combined_codes[sample_size:])
    is_unknown = (codes < 0) & ~is_missing
    if np.all(is_unknown):
        raise InputError(
            f"The model has no fixed effect for this level of {effect.label}, which does not occur "
            "in the estimation sample.",
            code="unknown_level",
        )
    codes = np.where(is_unknown, UNKNOWN_CODE, codes)
    intercepts = [Effect(effect.label, codes)] if effect.has_intercepts else []
    slopes = (rows.evaluate_numeric(expression)[:, 0] for expression in effect.slopes)
    return [*intercepts, *(Effect(effect.label, codes, slope) for slope in slopes)]
