"""Parses and evaluates a specification's formulas, in the shared expression language."""

import re
from collections.abc import Mapping

import numpy as np

from probdem.errors import InputError
from probdem.expressions import Terms, parse_terms


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def parse_formula(text: str, equation: str) -> Terms:
    """Parse and validate the right-hand side `text` of `equation`, without evaluating it."""
    try:
        formula = None if "~" in text else parse_terms(collapse_whitespace(text))
    except InputError as error:
        raise InputError(
            f"The formula for {equation} cannot be parsed. {error}", code=error.code
        ) from error
    if formula is None or not formula.intercept:
        raise InputError(
            f'{equation} must be a sum of terms, such as "military + log(gdp_pc)", with an '
            f"intercept and no ~; got {text!r}.",
            code="invalid_formula",
        )
    for expression in formula.expressions:
        has_plain_names = all(
            re.fullmatch(r"[\w.]+", name.column) and not name.shift for name in expression.names
        )
        # A term is evaluated on elections and on state-years, so it cannot depend on other rows.
        if not has_plain_names or not expression.is_row_wise:
            raise InputError(
                f"{expression.label} is not allowed in the formula for {equation}. A term is "
                "computed from one row's variables, with arithmetic, comparisons and functions "
                "such as log.",
                code="invalid_formula",
            )
    return formula


def list_variable_names(formula: Terms) -> list[str]:
    """Return the variables that `formula` uses, in order of appearance."""
    names = [name for expression in formula.expressions for name in expression.variables]
    return list(dict.fromkeys(names))


def evaluate_terms(
    formula: Terms, values: Mapping[str, np.ndarray], row_count: int
) -> dict[str, np.ndarray]:
    """Return each term's (row_count,) values by its name, with the intercept first."""
    atom_values = {
        atom: atom.expression.evaluate(
            {name: values[name.column] for name in atom.expression.names}
        )
        for atom in formula.atoms
    }
    columns = {"Intercept": np.ones(row_count)}
    for term in formula.terms:
        label = ":".join(atom.expression.label for atom in term)
        columns[label] = np.prod([atom_values[atom] for atom in term], axis=0)
    return columns
