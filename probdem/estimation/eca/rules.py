"""Evaluates coding rules: conditions or numeric expressions over the columns of a table.

Conditions use three-valued logic: a comparison with a missing value is missing, and so is the rule
unless its other operands determine it. A comparison that cannot vary, such as one with a misspelled
category, raises InputError.
"""

import difflib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from probdem.errors import InputError
from probdem.expressions import Expression, parse_expression
from probdem.expressions.expression import is_condition
from probdem.expressions.syntax import (
    COMPARISONS,
    Call,
    Chain,
    Constant,
    Name,
    Node,
    Prefix,
    walk_tree,
)

type _ColumnValues = dict[Name, Any]  # a float array per numeric column, a Series per text column


def evaluate_condition(rule: str, table: pd.DataFrame) -> pd.Series:
    """Return whether `rule` holds in each row of `table`, as a nullable boolean."""
    expression, values = _prepare_rule(rule, table)
    _validate_condition(rule, expression.tree, values)
    return pd.Series(expression.evaluate(values), table.index).astype("Float64").astype("boolean")


def compute_grades(rule: str, cuts: list[float], table: pd.DataFrame) -> pd.Series:
    """Return, per row, the number of the increasing `cuts` that are <= the rule's value, or NaN."""
    expression, values = _prepare_rule(rule, table)
    if expression.is_logical:
        raise InputError(
            f"With cuts, the rule must be numeric, but {rule!r} is a condition.",
            code="invalid_rule",
        )
    result = expression.evaluate(values)
    if isinstance(result, pd.Series):
        raise InputError(
            f"With cuts, the rule must be numeric, but {rule!r} evaluates to text, such as "
            f"{_find_text_example(result)!r}.",
            code="non_numeric_column",
        )
    if np.ndim(result) != 1:
        raise InputError(
            f"With cuts, the rule must evaluate to one number per row, but {rule!r} does not.",
            code="invalid_rule",
        )
    grades = np.searchsorted(cuts, result, side="right")
    return pd.Series(grades, table.index, float).mask(np.isnan(result))


def find_columns(rule: str) -> set[str]:
    """Return the names of the columns that `rule` uses. It may be empty."""
    return set(parse_expression(rule).variables) if rule else set()


def _prepare_rule(rule: str, table: pd.DataFrame) -> tuple[Expression, _ColumnValues]:
    """Parse `rule`, extract its columns from `table`, and type-check its comparisons."""
    expression = parse_expression(rule)
    if any(name.shift for name in expression.names):
        raise InputError(
            f"The rule {rule!r} cannot contain a lag or lead; use the keys `years` or `lag`.",
            code="invalid_rule",
        )
    values = {name: _extract_column(table, name.column) for name in expression.names}
    for operands in _iter_compared_pairs(expression.tree):
        _validate_comparison(rule, *(_resolve_operand(operand, values) for operand in operands))
    return expression, values


def _extract_column(table: pd.DataFrame, name: str) -> Any:
    if name not in table:
        suggestions = difflib.get_close_matches(name, list(table.columns))
        raise InputError(
            f"There is no column {name}. Similar names: {suggestions}.", code="unknown_column"
        )
    column = table[name]
    if column.isna().all():
        raise InputError(f"The column {name} has only missing values.", code="empty_column")
    if not pd.api.types.is_numeric_dtype(column):
        return column.astype("string").str.strip()
    if column.dtype == "float32":
        # Converted through its decimal form, so that a stored 0.7 equals the literal 0.7.
        column = column.astype(str).astype(float)
    return column.to_numpy(float, na_value=np.nan)


def _validate_condition(rule: str, node: Node, values: _ColumnValues) -> None:
    """Require that `node` and all operands of its logical operators are boolean."""
    match node:
        case Chain(("&" | "|", *_), operands):
            for operand in operands:
                _validate_condition(rule, operand, values)
        case Prefix("!", operand):
            _validate_condition(rule, operand, values)
        case Name(name):
            observed = pd.Series(values[node]).dropna()
            if non_binary := observed[~observed.isin([0, 1])].tolist():
                raise InputError(
                    f"The column {name} contains {non_binary[0]!r}, but a column used as a "
                    f"condition must contain only 0 and 1. Compare it, as in '{name} > 2', or "
                    "grade it with cuts.",
                    code="invalid_rule",
                )
        case _ if not is_condition(node):
            raise InputError(
                f"{rule!r} is not a condition. A rule compares columns with values, and combines "
                "comparisons with and, or and not. A numeric rule requires cuts.",
                code="invalid_rule",
            )


def _iter_compared_pairs(tree: Node) -> Iterator[tuple[Node, Node]]:
    """Yield the operands of every comparison. `x in [a, b]` yields (x, a) and (x, b)."""
    for node in walk_tree(tree):
        if isinstance(node, Chain) and node.operators[0] in (*COMPARISONS, "%in%"):
            for left, right in pairwise(node.operands):
                if isinstance(right, Call) and right.function == "c":
                    yield from ((left, element) for element in right.arguments)
                else:
                    yield left, right


def _resolve_operand(node: Node, values: _ColumnValues) -> Any:
    """Return a column's values or a constant. Any other node is numeric, represented by 0."""
    if isinstance(node, Name):
        return values[node]
    return node.value if isinstance(node, Constant) else 0


def _validate_comparison(rule: str, *operands: Any) -> None:
    """Reject a comparison of text with a number, or with a category that never occurs."""
    text_operands = [operand for operand in operands if isinstance(operand, str | pd.Series)]
    if len(text_operands) == 1:
        example = _find_text_example(text_operands[0])
        raise InputError(
            f"{rule!r} compares a number with text, such as {example!r}.", code="invalid_rule"
        )
    literals = [operand for operand in text_operands if isinstance(operand, str)]
    for column in (operand for operand in text_operands if isinstance(operand, pd.Series)):
        categories = sorted(set(column.dropna()))
        if unknown := [literal for literal in literals if literal not in categories]:
            raise InputError(
                f"In {rule!r}, the column never has the value {unknown[0]!r}. Its values include "
                f"{categories[:12]}.",
                code="unknown_level",
            )


def _find_text_example(text: str | pd.Series) -> str:
    """Return a value of `text` for an error message, preferring one that is not a numeral."""
    if isinstance(text, str):
        return text
    values = text.dropna()
    non_numeric = values[pd.to_numeric(values, errors="coerce").isna()]
    return str((values if non_numeric.empty else non_numeric).iloc[0])
