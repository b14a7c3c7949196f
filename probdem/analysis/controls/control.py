"""A model's other columns, grouped into controls for one posterior's terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from probdem.analysis.formula import Design, Effect
from probdem.analysis.formula.columns import MAX_EXPLICIT_LEVELS, is_same_partition
from probdem.analysis.formula.variables import Variable
from probdem.columns import renumber_codes


@dataclass(eq=False)
class Control:
    """A variable, a factor or a product of them, with its columns in the design matrix."""

    label: str
    names: frozenset[str]  # the data columns that it uses
    is_grouping: bool = False
    columns: list[np.ndarray] = field(default_factory=list)
    variables: Sequence[Variable] = ()

    def find_declared_names(self, declared: frozenset[str]) -> frozenset[str]:
        """Return those of `names` that `declared` contains, or that a variable in it uses."""
        variables = (variable for variable in self.variables if variable.label in declared)
        return (self.names & declared).union(*(v.expression.variables for v in variables))


def is_panel_grouping(codes: np.ndarray, design: Design) -> bool:
    """Whether `codes` are countries, years or another grouping with many levels.

    Their dummies fit the inputs' own noise, so they are partialled out and are no independent
    evidence on the score.
    """
    if np.count_nonzero(np.bincount(codes)) > MAX_EXPLICIT_LEVELS:
        return True
    keys = [*design.countries, design.years]
    return any(is_same_partition(codes, renumber_codes(key)) for key in keys)


def collect_controls(
    design: Design, indices: Sequence[int], effects: Sequence[Effect]
) -> list[Control]:
    """Return the exogenous columns without the latent terms `indices`, and then `effects`."""
    latent = {factor.expression.tree for index in indices for factor in design.terms[index].factors}
    means = design.means
    controls: dict[frozenset[Variable], Control] = {}
    for column in design.exogenous:
        variables = [v for v in column.variables if v.expression.tree not in latent]
        if not variables:
            continue
        if (key := frozenset(variables)) not in controls:
            factors = (v.values[design.rows] for v in variables if v.levels)
            controls[key] = Control(
                ":".join(variable.label for variable in variables),
                frozenset(name for v in variables for name in v.expression.variables),
                any(is_panel_grouping(codes, design) for codes in factors),
                variables=variables,
            )
        controls[key].columns.append(column.evaluate(means, skip=indices))
    return [*controls.values(), *map(_expand_effect, effects)]


def _expand_effect(effect: Effect) -> Control:
    slope = 1.0 if effect.slope is None else effect.slope
    dummies = [(effect.codes == level) * slope for level in range(effect.n_levels)]
    return Control(effect.label, frozenset([effect.label]), columns=dummies)
