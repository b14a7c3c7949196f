"""Assign a formula's terms to explicit columns, instruments and absorbed dummies."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from probdem.analysis.formula.columns import (
    Column,
    Dummies,
    Effect,
    build_coefficient_name,
    multiply_observed,
    to_dummies,
)
from probdem.analysis.formula.contrasts import CodedTerm, ContrastCoder
from probdem.analysis.formula.latent import TermRegistry
from probdem.analysis.formula.names import CoefficientName, Dialect
from probdem.analysis.formula.parser import Formula
from probdem.analysis.formula.variables import Variable
from probdem.errors import InputError
from probdem.expressions import Expression
from probdem.messages import format_list

# These bound the memory of the dense model matrix and of the covariance.
MAX_COLUMNS = 500
MAX_DUMMIES = 3000


@dataclass(frozen=True, eq=False)
class ColumnLayout:
    """See the fields of `Design` with the same names."""

    coefficient_names: list[CoefficientName]
    columns: list[Column]
    instruments: list[Column]
    dummies: list[Dummies]


def build_column_layout(
    formula: Formula,
    variables: dict[Expression, Variable],
    rows: np.ndarray,
    registry: TermRegistry,
    effects: list[Effect],
) -> ColumnLayout:
    """Expand the terms of `formula` on `rows`, and add their latent terms to `registry`."""
    controls, endogenous, instruments = _encode_formula(formula, variables, rows)
    absorbed = _select_absorbed_terms(controls, rows, formula)
    if len(absorbed) == len(controls) and not endogenous:
        absorbed = {}  # a fit requires one explicit column
    explicit = [term for term in (*endogenous, *controls, *instruments) if term not in absorbed]
    _validate_size(sum(term.n_columns for term in explicit), MAX_COLUMNS, "columns")
    _validate_size(sum(term.n_columns for term in absorbed), MAX_DUMMIES, "dummies")

    names: list[CoefficientName] = []
    columns: list[Column] = []
    if formula.terms.intercept and all(effect.slope is not None for effect in effects):
        intercept = CoefficientName((), dialect=formula.dialect)
        names.append(intercept)
        if all(dummies.effect.slope is not None for dummies in absorbed.values()):
            columns.append(Column(intercept, (), np.ones(len(rows)), ()))
    for term in (*endogenous, *controls):
        if term in absorbed:
            names += absorbed[term].coefficient_names
        else:
            term_columns = _build_columns(term, rows, registry, formula.dialect, term in endogenous)
            columns += term_columns
            names += [column.coefficient_name for column in term_columns]
    instrument_columns = [
        column
        for term in instruments
        for column in _build_columns(term, rows, registry, formula.dialect)
    ]
    if not columns:
        raise InputError("The model has no term to estimate.", code="invalid_formula")
    _validate_unique_names(names)
    return ColumnLayout(names, columns, instrument_columns, list(absorbed.values()))


def _encode_formula(
    formula: Formula, variables: dict[Expression, Variable], rows: np.ndarray
) -> tuple[list[CodedTerm], list[CodedTerm], list[CodedTerm]]:
    """Return the coded controls, endogenous terms and instruments."""
    controls, endogenous, instruments = formula.terms, formula.endogenous, formula.instruments
    regressors = {expression: variables[expression] for expression in formula.regressors}
    atoms = [*controls.atoms, *endogenous.atoms, *instruments.atoms]
    coder = ContrastCoder(regressors, rows, atoms)
    return (
        coder.encode_terms(controls.terms, [], has_intercept=controls.intercept),
        coder.encode_terms(endogenous.terms, controls.terms, has_intercept=True),
        coder.encode_terms(instruments.terms, controls.terms, has_intercept=True),
    )


def _select_absorbed_terms(
    terms: list[CodedTerm], rows: np.ndarray, formula: Formula
) -> dict[CodedTerm, Dummies]:
    """Select the large factors. Absorbing one absorbs a constant, so the model must span one."""
    absorbed = {
        term: dummies for term in terms if (dummies := to_dummies(term, rows, formula.dialect))
    }
    main_effects = [dummies for dummies in absorbed.values() if dummies.effect.slope is None]
    if not formula.terms.intercept and all(dummies.has_reference for dummies in main_effects):
        return {term: dummies for term, dummies in absorbed.items() if dummies not in main_effects}
    return absorbed


def _build_columns(
    term: CodedTerm,
    rows: np.ndarray,
    registry: TermRegistry,
    dialect: Dialect,
    is_endogenous: bool = False,
) -> list[Column]:
    columns = []
    for components in term.list_columns():
        variables = tuple(bound.variable for bound in components)
        name = build_coefficient_name(components, dialect)
        observed = multiply_observed(components, rows)
        term_indices = registry.register_factors(variables)
        columns.append(Column(name, variables, observed, term_indices, is_endogenous))
    return columns


def _validate_size(count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise InputError(
            f"The formula expands to {count:,} {noun}, and the limit is {limit:,}. Factors whose "
            "coefficients you do not need can go after a | as fixed effects.",
            code="limit_exceeded",
        )


def _validate_unique_names(names: list[CoefficientName]) -> None:
    counts = Counter(name.text for name in names)
    if duplicates := [text for text, count in counts.items() if count > 1]:
        raise InputError(
            f"Two terms have the name {format_list(duplicates)}.", code="invalid_formula"
        )
