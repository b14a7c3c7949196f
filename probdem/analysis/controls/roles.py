"""What the user has declared about the controls."""

from dataclasses import dataclass
from typing import Self

from probdem.analysis.formula import Design
from probdem.analysis.options import ColumnNames
from probdem.errors import InputError
from probdem.expressions import Expression, parse_terms
from probdem.messages import format_list


@dataclass(frozen=True)
class ControlRoles:
    """Each name is a column, which covers all its terms, or one variable's label, such as l(x)."""

    inputs: frozenset[str] = frozenset()  # a score was estimated from these
    rivals: frozenset[str] = frozenset()  # these measure the same concept as a score
    derived_columns: frozenset[str] | None = None  # None until `resolve_derived_columns` has run

    @classmethod
    def from_design(cls, design: Design, inputs: ColumnNames, rivals: ColumnNames) -> Self:
        regressors = design.formula.regressors
        declared = {
            option: frozenset(
                label
                for name in ([names] if isinstance(names, str) else names or ())
                for label in _resolve_name(option, name, regressors)
            )
            for option, names in (("inputs", inputs), ("rivals", rivals))
        }
        if both := declared["inputs"] & declared["rivals"]:
            raise InputError(
                f"{format_list(sorted(both))} cannot be both an input and a rival.",
                code="conflicting_arguments",
            )
        return cls(declared["inputs"], declared["rivals"])


def _resolve_name(option: str, name: str, regressors: list[Expression]) -> list[str]:
    """Return `name` if it is a column, or else the formula's spelling of the variables in it."""
    if any(name in regressor.variables for regressor in regressors):
        return [name]
    labels = {regressor.tree: regressor.label for regressor in regressors}
    try:
        trees = [expression.tree for expression in parse_terms(str(name)).expressions]
    except InputError:  # a column's name that requires backticks
        trees = []
    if not trees or not labels.keys() >= set(trees):
        raise InputError(
            f"{option} takes the model's terms or their columns, but {name} is neither. The terms "
            f"use {format_list(labels.values())}.",
            code="unknown_term",
        )
    return [labels[tree] for tree in trees]
