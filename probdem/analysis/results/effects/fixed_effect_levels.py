"""The estimate of each fixed effect's levels, with fixest's names and reference levels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from probdem.analysis.formula import Design, Effect
from probdem.analysis.formula.names import format_level
from probdem.analysis.formula.parser import FixedEffect
from probdem.analysis.results.effects.predictor import Predictor
from probdem.analysis.solvers.fixed_effects import Absorber, FixedEffects
from probdem.errors import InputError
from probdem.expressions.functions import to_factor


def estimate_levels(predictor: Predictor) -> dict[str, pd.Series]:
    """Return the coefficients of each of `design.effects`, indexed by level in sorted order."""
    design = predictor.design
    if not design.effects:
        raise InputError(
            "The model has no fixed effects. List them after a | in the formula.",
            code="no_fixed_effects",
        )
    coefficients = _solve_levels(design.effects, predictor.sum_formula_effects())
    sources = [
        source
        for source in design.formula.fixed_effects
        for _ in range(source.has_intercepts + len(source.slopes))
    ]
    labels = [_label_levels(design, *pair) for pair in zip(sources, design.effects, strict=True)]
    _set_reference_levels(design.effects, coefficients)
    return {
        effect.label: pd.Series(values[label.index], label.to_numpy(), name=effect.label)
        for effect, values, label in zip(design.effects, coefficients, labels, strict=True)
    }


def _solve_levels(effects: Sequence[Effect], values: np.ndarray) -> list[np.ndarray]:
    """Return coefficients, (levels,) for each effect, whose sum in each row is `values` (rows,).

    The absorber standardizes slopes. Its columns are D = D₀T for the original columns D₀ and a
    block-triangular T, so the blocks are converted from the last to the first.
    """
    fixed_effects = FixedEffects(effects)
    dummies, ordered = fixed_effects.dummies.tocsc(), fixed_effects.effects
    starts = np.cumsum([0, *(effect.n_levels for effect in ordered)])
    absorber, coefficients = Absorber(fixed_effects, np.ones(len(values))), {}
    solution = absorber.solve_coefficients(dummies.T @ values[:, None])[:, 0]
    for index, effect in reversed(list(enumerate(ordered))):
        block = slice(starts[index], starts[index + 1])
        if effect.slope is None:
            coefficients[id(effect)] = solution[block].copy()
            continue
        scales = dummies[:, block].T @ effect.slope
        levels = np.divide(solution[block], scales, np.zeros(len(scales)), where=scales != 0)
        coefficients[id(effect)] = levels
        values = values - levels[effect.codes] * effect.slope
        if index:
            absorber = Absorber(FixedEffects(ordered[:index]), np.ones(len(values)))
            solution = absorber.solve_coefficients(dummies[:, : block.start].T @ values[:, None])[
                :, 0
            ]
    return [coefficients[id(effect)] for effect in effects]


def _label_levels(design: Design, source: FixedEffect, effect: Effect) -> pd.Series:
    """Return the levels' labels, sorted by level and indexed by their codes in `effect`."""
    first_rows = design.rows[np.unique(effect.codes, return_index=True)[1]]
    variables = [design.variables[factor] for factor in source.factors]
    levels = pd.DataFrame(
        {
            index: pd.Index(variable.levels or []).take(variable.values[first_rows])
            for index, variable in enumerate(variables)
        }
    )
    ranks = levels.apply(lambda column: to_factor(column).cat.codes)
    levels = levels.loc[ranks.sort_values(list(ranks.columns)).index]
    return levels.map(format_level).agg("_".join, axis=1)


def _set_reference_levels(effects: Sequence[Effect], coefficients: list[np.ndarray]) -> None:
    """Shift `coefficients` in place, so that the sum in each row is unchanged.

    Each set of intercepts after the first is 0 in the first row of each connected component of
    the graph that links its levels with those of an earlier set.
    """
    indices = [index for index, effect in enumerate(effects) if effect.slope is None]
    for position, index in reversed(list(enumerate(indices))[1:]):
        components_by_index = {
            earlier: _find_components(effects[earlier], effects[index])
            for earlier in indices[:position]
        }
        earlier = max(components_by_index, key=lambda key: components_by_index[key][0].max())
        earlier_components, components = components_by_index[earlier]
        codes = effects[index].codes
        reference_codes = codes[np.unique(components[codes], return_index=True)[1]]
        shifts = coefficients[index][reference_codes]
        coefficients[index] -= shifts[components]
        coefficients[earlier] += shifts[earlier_components]


def _find_components(first: Effect, second: Effect) -> list[np.ndarray]:
    """Return the connected component of each level of `first`, and of each level of `second`."""
    size, edges = first.n_levels + second.n_levels, (first.codes, first.n_levels + second.codes)
    graph = sparse.csr_array((np.ones(len(first.codes)), edges), shape=(size, size))
    return np.split(csgraph.connected_components(graph, directed=False)[1], [first.n_levels])
