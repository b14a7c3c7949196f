"""The operands of a formula's operators: a variable, or fixest's l(x, 1:3) or i(year, x)."""

from dataclasses import dataclass
from typing import Any

from probdem.errors import InputError
from probdem.expressions.expression import Expression, build_expression, evaluate_constants
from probdem.expressions.functions import SHIFTS
from probdem.expressions.limits import MAX_TERMS
from probdem.expressions.shifts import unpack_shift_call
from probdem.expressions.syntax import Call, Constant, Node, parse_tree
from probdem.expressions.tokens import split_top_level


@dataclass(frozen=True, eq=False)
class Indicators:
    """i(): a dummy for each level not in `reference`, optionally multiplied by `multiplier`."""

    reference: tuple[Any, ...] | None
    multiplier: Expression | None


@dataclass(frozen=True, eq=False)
class Atom:
    expression: Expression
    indicators: Indicators | None = None

    @property
    def expressions(self) -> tuple[Expression, ...]:
        multiplier = self.indicators and self.indicators.multiplier
        return (self.expression, multiplier) if multiplier else (self.expression,)


def parse_atoms(text: str) -> dict[Node, Atom]:
    """Return the atoms that `text` expands to, keyed by syntax tree to identify duplicates."""
    tree = parse_tree(text)
    if isinstance(tree, Call) and tree.function == "i":
        return {tree: _build_indicator_atom(text, tree)}
    if isinstance(tree, Call) and tree.function in SHIFTS:
        return _expand_shift_call(text, tree)
    return {tree: Atom(build_expression(text, tree))}


def _expand_shift_call(text: str, call: Call) -> dict[Node, Atom]:
    """Expand l(x, 1:2) to l(x, 1) and l(x, 2)."""
    operand, years = unpack_shift_call(call)
    offsets = evaluate_constants(text, years)
    if len(offsets) > MAX_TERMS:
        raise InputError(
            f"{text} expands to more than {MAX_TERMS} terms, which is the limit.",
            code="limit_exceeded",
        )
    if any(isinstance(offset, str) or offset % 1 for offset in offsets):
        raise InputError(f"{text} requires integer numbers of years.", code="syntax_error")
    atoms = {}
    for offset in map(int, offsets):
        label = text
        if len(offsets) > 1:
            label = f"{call.function}({_split_arguments(text)[0]}, {offset})"
        expression = build_expression(label, Call(call.function, (operand, Constant(offset))))
        atoms[expression.tree] = Atom(expression)
    return atoms


def _split_arguments(text: str) -> list[str]:
    return split_top_level(text[text.index("(") + 1 : -1], ",")


def _build_indicator_atom(text: str, call: Call) -> Atom:
    options = dict(call.options)
    labels = [part for part in _split_arguments(text) if len(split_top_level(part, "=")) == 1]
    if set(options) - {"ref"} or len(call.arguments) not in (1, 2, 3):
        raise InputError(
            f"{text} cannot be parsed. i() takes a factor, an optional variable and an optional "
            "ref, as in i(year, treated, ref = 1990).",
            code="syntax_error",
        )
    if len(call.arguments) == 3:
        options["ref"] = call.arguments[2]
    grouping = build_expression(labels[0], call.arguments[0])
    multiplier = build_expression(labels[1], call.arguments[1]) if len(call.arguments) > 1 else None
    reference = tuple(evaluate_constants(text, options["ref"])) if "ref" in options else None
    factor = Expression(grouping.label, Call("factor", (grouping.tree,)))
    return Atom(factor, Indicators(reference, multiplier))
