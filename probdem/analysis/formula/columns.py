"""The parts of a model matrix: explicit columns, fixed effects and large factors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from probdem import columns
from probdem.analysis.formula.contrasts import BoundComponent, CodedTerm
from probdem.analysis.formula.names import CoefficientName, Dialect
from probdem.analysis.formula.variables import Variable

# A factor with more levels is absorbed instead of being expanded into explicit columns.
MAX_EXPLICIT_LEVELS = 10
MAX_EXPLICIT_SLOPES = 40  # higher, so that an event study's slopes remain explicit columns


@dataclass(frozen=True, eq=False)
class Column:
    """A column of the model matrix: `observed` (rows,) times the latent terms `term_indices`."""

    coefficient_name: CoefficientName
    variables: tuple[Variable, ...]
    observed: np.ndarray
    term_indices: tuple[int, ...]  # into `Design.terms`
    endogenous: bool = False

    @property
    def name(self) -> str:
        return self.coefficient_name.text

    def evaluate(self, values: Sequence[np.ndarray], skip: Sequence[int] = ()) -> np.ndarray:
        """Return the column (rows,) with latent term j at `values[j]`, omitting those in `skip`.

        Omitting a term gives the column's derivative with respect to it.
        """
        factors = (values[index] for index in self.term_indices if index not in skip)
        return reduce(np.multiply, factors, self.observed)


@dataclass(frozen=True, eq=False)
class Effect:
    """One coefficient for each group of `codes`: an intercept, or a coefficient of `slope`."""

    label: str
    codes: np.ndarray
    slope: np.ndarray | None = None

    @property
    def n_levels(self) -> int:
        return int(self.codes.max()) + 1


@dataclass(frozen=True, eq=False)
class Dummies:
    """A large factor, which is absorbed like a fixed effect but whose coefficients are reported.

    Code j of `effect` belongs to `coefficient_names[j]`. Reference rows, if any, have the next.
    """

    coefficient_names: list[CoefficientName]
    effect: Effect

    @property
    def has_reference(self) -> bool:
        return self.effect.n_levels > len(self.coefficient_names)

    @property
    def absorbed(self) -> Effect:
        """The effect to absorb, in which the reference rows have an intercept but no slope."""
        effect = self.effect
        if effect.slope is None:
            return effect
        return replace(effect, slope=effect.slope * (effect.codes < len(self.coefficient_names)))


def stack_columns(model_columns: Sequence[Column], values: Sequence[np.ndarray]) -> np.ndarray:
    """Return rows x columns, with the latent terms at `values`."""
    return np.column_stack([column.evaluate(values) for column in model_columns])


def build_coefficient_name(
    components: Sequence[BoundComponent], dialect: Dialect
) -> CoefficientName:
    return CoefficientName(tuple(bound.component for bound in components), dialect=dialect)


def multiply_observed(components: Sequence[BoundComponent], rows: np.ndarray) -> np.ndarray:
    factors = (bound.get_observed(rows) for bound in components)
    return reduce(np.multiply, factors, np.ones(len(rows)))


def to_dummies(term: CodedTerm, rows: np.ndarray, dialect: Dialect) -> Dummies | None:
    """Return `term` as `Dummies` if it is one large factor, optionally times observed values."""
    if not term.n_columns:
        return None
    levels = max(term.components, key=len)
    multipliers = [components[0] for components in term.components if components is not levels]
    factor = levels[0].variable
    is_latent = any(bound.variable.scores for bound in multipliers)
    if factor.levels is None or len(levels) < term.n_columns or is_latent:
        return None
    max_levels = MAX_EXPLICIT_SLOPES if multipliers else MAX_EXPLICIT_LEVELS
    if len(levels[0].component.levels) <= max_levels:
        return None
    recoded = np.full(len(factor.levels), len(levels))
    recoded[[bound.index for bound in levels]] = np.arange(len(levels))
    slope = multiply_observed(multipliers, rows) if multipliers else None
    names = [build_coefficient_name(components, dialect) for components in term.list_columns()]
    return Dummies(names, Effect(factor.label, recoded[factor.values[rows]], slope))


def is_same_partition(first_codes: np.ndarray, second_codes: np.ndarray) -> bool:
    return columns.is_nested(first_codes, second_codes) and columns.is_nested(
        second_codes, first_codes
    )
