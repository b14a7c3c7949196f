"""Expand terms into columns, by the rule for coding factors of R's model.matrix()."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from probdem.analysis.formula.names import Coding, ColumnComponent, format_level
from probdem.analysis.formula.variables import Variable
from probdem.errors import InputError
from probdem.expressions import Atom, Expression
from probdem.expressions.terms import Term
from probdem.messages import format_list

_LOGICAL_LEVELS = {"False": "0", "True": "1"}  # as i() names those of a logical column
MAX_FACTOR_LEVELS = 2000  # every level is reported, so the covariance has levels² entries


@dataclass(frozen=True, eq=False)
class BoundComponent:
    """A column component, bound to the variable that supplies its values."""

    component: ColumnComponent
    variable: Variable
    index: int  # the level's code in a factor, or the column's index in a numeric variable

    def get_observed(self, rows: np.ndarray) -> np.ndarray | float:
        """Return the values in `rows`. A latent variable is multiplied in later, and gives 1."""
        if self.variable.scores:
            return 1.0
        if self.variable.levels is None:
            return self.variable.values[rows, self.index]
        return np.asarray(self.variable.values[rows] == self.index)


@dataclass(frozen=True, eq=False)
class CodedTerm:
    """A term whose columns are the Cartesian product of its variables' components."""

    components: tuple[list[BoundComponent], ...]  # one list per variable
    order: tuple[int, ...]  # indices into `components`, fastest-varying first

    @property
    def n_columns(self) -> int:
        return math.prod(map(len, self.components))

    def list_columns(self) -> list[tuple[BoundComponent, ...]]:
        slowest_first = self.order[::-1]
        combinations = product(*(self.components[index] for index in slowest_first))
        inverse_order = np.argsort(slowest_first).tolist()
        return [tuple(items[index] for index in inverse_order) for items in combinations]


class ContrastCoder:
    """Codes each factor against its first level in use, wherever R would use contrasts."""

    def __init__(
        self, variables: dict[Expression, Variable], rows: np.ndarray, atoms: Sequence[Atom]
    ) -> None:
        self.variables, self.atoms = variables, list(atoms)
        self.used_codes = {
            variable: np.flatnonzero(np.bincount(variable.values[rows]))
            for variable in variables.values()
            if variable.levels is not None
        }
        for variable, codes in self.used_codes.items():
            if len(codes) > MAX_FACTOR_LEVELS:
                raise InputError(
                    f"{variable.label} has {len(codes):,} levels, and the limit for a factor is "
                    f"{MAX_FACTOR_LEVELS:,}. Put it after a | to make it a fixed effect.",
                    code="limit_exceeded",
                )

    def encode_terms(
        self, terms: Sequence[Term], earlier_terms: Sequence[Term], has_intercept: bool
    ) -> list[CodedTerm]:
        """Code `terms` for a model that already contains `earlier_terms`.

        A factor gets contrasts if the rest of its term is empty or contained in an earlier term.
        Without an intercept, the first factor gets a dummy for every level.
        """
        preceding = [frozenset(term) for term in earlier_terms]
        coded_terms = []
        for term in terms:
            components = []
            for atom in term:
                margin = frozenset(term) - {atom}
                uses_contrasts = not margin or any(margin <= other for other in preceding)
                is_factor = self.variables[atom.expression].levels is not None
                is_slope = atom.indicators and atom.indicators.multiplier
                if is_factor and not has_intercept and not is_slope:
                    uses_contrasts, has_intercept = False, True
                components += self._encode_atom(atom, uses_contrasts)
            ranks = [self.atoms.index(atom) for atom in term for _ in atom.expressions]
            ranked = tuple(map(_set_formula_order, components, ranks, strict=True))
            coded_terms.append(CodedTerm(ranked, tuple(np.argsort(ranks, kind="stable"))))
            preceding.append(frozenset(term))
        return coded_terms

    def _encode_atom(self, atom: Atom, uses_contrasts: bool) -> list[list[BoundComponent]]:
        """Return the components of each variable in `atom`. Only i(factor, x) has two."""
        variable = self.variables[atom.expression]
        if atom.indicators is None:
            if variable.levels is None:
                return [_encode_numeric(variable)]
            if uses_contrasts:
                return [self._encode_levels(variable, "contrast")[1:]]
            return [self._encode_levels(variable, "full")]
        levels = self._encode_levels(variable, "indicator")
        if atom.indicators.reference is not None:
            levels = _drop_references(levels, list(map(format_level, atom.indicators.reference)))
        elif uses_contrasts and not atom.indicators.multiplier:
            levels = levels[1:]
        if not atom.indicators.multiplier:
            return [levels]
        multiplier = self.variables[atom.indicators.multiplier]
        if multiplier.levels is None:
            return [levels, _encode_numeric(multiplier)]
        if multiplier.levels == [False, True]:
            return [levels, self._encode_levels(multiplier, "contrast")[-1:]]
        return [levels, self._encode_levels(multiplier, "indicator")]

    def _encode_levels(self, variable: Variable, coding: Coding) -> list[BoundComponent]:
        assert variable.levels is not None
        codes = self.used_codes[variable].tolist()
        levels = tuple(format_level(variable.levels[code]) for code in codes)
        return [
            BoundComponent(
                ColumnComponent(variable.label, variable.expression, None, level, levels, coding),
                variable.get_part(code),
                code,
            )
            for code, level in zip(codes, levels, strict=True)
        ]


def _encode_numeric(variable: Variable) -> list[BoundComponent]:
    width = variable.values.shape[1]
    return [
        BoundComponent(
            ColumnComponent(variable.label, variable.expression, index + 1 if width > 1 else None),
            variable.get_part(index),
            index,
        )
        for index in range(width)
    ]


def _set_formula_order(components: list[BoundComponent], rank: int) -> list[BoundComponent]:
    return [
        replace(bound, component=replace(bound.component, formula_order=rank))
        for bound in components
    ]


def _drop_references(levels: list[BoundComponent], references: list[str]) -> list[BoundComponent]:
    component = levels[0].component
    references = [
        name if name in component.levels else _LOGICAL_LEVELS.get(name, name) for name in references
    ]
    if unknown := [reference for reference in references if reference not in component.levels]:
        raise InputError(
            f"The reference {unknown[0]} of i() is not a level of {component.label} in the rows "
            f"used. Its levels are {format_list(component.levels)}.",
            code="unknown_level",
        )
    return [bound for bound in levels if bound.component.level not in references]
