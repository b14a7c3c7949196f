"""One variable or condition, such as log(gdp.pc), I(x^2 > 1 & !war) or party in ['single']."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from probdem.errors import InputError
from probdem.expressions.bases import CallState
from probdem.expressions.functions import FUNCTIONS, ROW_WISE, STATEFUL
from probdem.expressions.operators import INFIX, PREFIX
from probdem.expressions.shifts import resolve_shifts
from probdem.expressions.syntax import (
    COMPARISONS,
    Call,
    Chain,
    Constant,
    Name,
    Node,
    Prefix,
    get_children,
    parse_tree,
    resolve_infinity,
    walk_tree,
)
from probdem.expressions.tokens import truncate_text

# The parameters that calls such as scale() fitted on their first evaluation, for use on new data.
type TransformState = dict[Call, CallState]
_SELECT = "["  # the function that `Expression.select_column` adds to a tree


@dataclass(frozen=True, eq=False)
class Expression:
    label: str
    tree: Node
    fixed_state: TransformState | None = None  # if set, nothing is fitted on evaluation

    @cached_property
    def names(self) -> tuple[Name, ...]:
        """The distinct column references, each with its year shift."""
        return tuple(dict.fromkeys(node for node in walk_tree(self.tree) if isinstance(node, Name)))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The distinct column names."""
        return tuple(dict.fromkeys(name.column for name in self.names))

    @cached_property
    def functions(self) -> tuple[str, ...]:
        return tuple(node.function for node in walk_tree(self.tree) if isinstance(node, Call))

    @property
    def is_variable(self) -> bool:
        """Whether it is the unmodified column `variables[0]`, as x and l(x, 0) are."""
        return isinstance(self.tree, Name) and not self.tree.shift

    @property
    def is_row_wise(self) -> bool:
        allowed = {*ROW_WISE, _SELECT, *(STATEFUL if self.fixed_state else ())}
        return allowed.issuperset(self.functions)

    def is_affine_in(self, names: Collection[Name]) -> bool:
        """Whether it is a + Σ bⱼ xⱼ in the columns xⱼ of `names`, by its syntax alone."""
        return _compute_degree(self.tree, names) <= 1

    def select_column(self, key: int | str) -> Expression:
        """Return column `key` (zero-based) of a basis, or the dummy for a factor's level `key`."""
        return replace(self, tree=Call(_SELECT, (self.tree, Constant(key))))

    @property
    def selected_key(self) -> object:
        """The `key` of `select_column`, or None."""
        match self.tree:
            case Call(function, (_, Constant(key))) if function == _SELECT:
                return key
        return None

    @property
    def is_logical(self) -> bool:
        node = self.tree
        while isinstance(node, Call) and node.function == "I" and node.arguments:
            node = node.arguments[0]
        return is_condition(node)

    @property
    def is_factor_of_variable(self) -> bool:
        node = self.tree
        while isinstance(node, Call) and node.arguments:
            node = node.arguments[0]
        return isinstance(node, Name) and set(self.functions) <= {"factor", "relevel", "c"}

    def evaluate(
        self, values: Mapping[Name, Any], transform_state: TransformState | None = None
    ) -> Any:
        """Evaluate on `values`: arrays for numeric columns, and Series for text and factors.

        Stateful functions read their parameters from `transform_state`, or add them to it.
        """
        state = self.fixed_state or ({} if transform_state is None else transform_state)
        try:
            with np.errstate(all="ignore"):
                return _evaluate_node(self.tree, values, state)
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            reason = re.sub(r"^\S+\(\) ", "it ", str(error))  # omit the private function's name
            raise InputError(
                f"{truncate_text(self.label)} cannot be computed: {reason}.",
                code="evaluation_failed",
            ) from error


def is_condition(node: Node) -> bool:
    match node:
        case Chain(operators):
            return operators[0] in (*COMPARISONS, "%in%", "&", "|")
        case Prefix("!") | Call("is.na"):
            return True
    return False


def _compute_degree(node: Node, names: Collection[Name]) -> float:
    """Return the polynomial degree of `node` in `names`, or infinity if it is not a polynomial."""
    degrees = [_compute_degree(child, names) for child in get_children(node)]
    match node:
        case Name():
            return int(node in names)
        case Call("mean" | "median" | "sd" | "quantile"):
            return 0  # fitted once
        case Prefix("+" | "-") | Call("I" | "scale" | "center") | Chain(("+" | "-", *_)):
            return max(degrees, default=0)
        case Chain(("*" | "/", *_) as operators):
            pairs = zip(("*", *operators), degrees, strict=True)
            return sum(math.inf if sign == "/" and degree else degree for sign, degree in pairs)
    return math.inf if any(degrees) else 0


def _evaluate_node(node: Node, values: Mapping[Name, Any], transform_state: TransformState) -> Any:
    def evaluate_child(child: Node) -> Any:
        return _evaluate_node(child, values, transform_state)

    match node:
        case Constant(constant):
            return constant
        case Name():
            return values[node]
        case Prefix(operator, operand):
            return PREFIX[operator](evaluate_child(operand))
        case Call(function, (operand, Constant(key))) if function == _SELECT:
            result = evaluate_child(operand)
            if not isinstance(result, pd.Series):
                return result[..., key]
            shapes = (np.shape(values[name]) for name in Expression("", operand).names)
            dummy = np.where(result.isna(), np.nan, result == key)
            return dummy.reshape(np.broadcast_shapes(*shapes))
        case Call(function, arguments, options):
            # na.rm is accepted and ignored: missing values are always skipped.
            keywords = {
                name.replace(".", "_"): evaluate_child(value)
                for name, value in options
                if name != "na.rm"
            }
            if function in STATEFUL:
                keywords["state"] = transform_state.setdefault(node, {})
            return FUNCTIONS[function](*map(evaluate_child, arguments), **keywords)
        case Chain(operators, operands) if operators[0] in COMPARISONS:
            # As in Python, a < b < c means a < b & b < c.
            comparisons = zip(operators, pairwise(map(evaluate_child, operands)), strict=True)
            return reduce(INFIX["&"], (INFIX[operator](*pair) for operator, pair in comparisons))
        case Chain(operators, operands):
            result = evaluate_child(operands[0])
            for operator, operand in zip(operators, operands[1:], strict=True):
                result = INFIX[operator](result, evaluate_child(operand))
            return result


def parse_expression(text: str) -> Expression:
    """Parse `text`, which must refer to at least one column.

    >>> parse_expression("log(gdp / l(gdp))").names
    (Name(column='gdp', shift=0), Name(column='gdp', shift=-1))
    """
    return build_expression(text, parse_tree(text))


def build_expression(text: str, tree: Node) -> Expression:
    expression = Expression(tree.column if isinstance(tree, Name) else text, resolve_shifts(tree))
    if not expression.names:
        raise InputError(f"{truncate_text(text)} uses no column of the data.", code="syntax_error")
    if "Treatment" in expression.functions:
        raise InputError(
            'Treatment() must be the second argument of C(), as in C(x, Treatment("a")).',
            code="syntax_error",
        )
    if "i" in expression.functions:
        raise InputError(
            "i() must be a term of a formula, not an argument of another function.",
            code="syntax_error",
        )
    return expression


def evaluate_constants(text: str, tree: Node) -> list[Any]:
    """Return the values of a constant argument of the call `text`, such as 1:3 or c('a', 'b')."""
    expression = Expression(text, resolve_infinity(tree))
    if expression.names or not expression.is_row_wise:
        raise InputError(
            f"{truncate_text(text)} has a column where numbers or quoted text are required.",
            code="syntax_error",
        )
    return [np.asarray(value).item() for value in FUNCTIONS["c"](expression.evaluate({}))]
