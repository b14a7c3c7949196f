"""Substitution of a published summary's draws in a panel, and the linearity test that guides it."""

import copy
from functools import cache

from probdem.analysis.formula import Design, Term
from probdem.analysis.panel import Panel
from probdem.analysis.panel.scores import build_dyad_extremes, build_score
from probdem.draws import Draws
from probdem.expressions.syntax import Call, Chain, Name, Node, Prefix, walk_tree

# The draws on a scale with one bound are lognormal, so their logarithm has additive error too.
_ADDITIVE_FUNCTIONS = {"I", "log", "log2", "log10", "log1p", "scale"}


def substitute_measure(panel: Panel, old: Draws, new: Draws, used_columns: set[str]) -> Panel:
    """Return `panel` with `new` in place of `old`, also in the measures derived from it.

    A dyad's minimum and maximum are costly, so they are dropped unless in `used_columns`.
    """

    @cache
    def derive_from_new(measure: Draws) -> Draws:
        if derivation := measure.derivation:
            return derive_from_new(derivation.source).derive(derivation.operator, measure.name)
        return new

    scores, unused_columns = dict(panel.scores), []
    for name, score in panel.scores.items():
        if score.measure.root[0] is not old:
            continue
        sides = [build_score(derive_from_new(score.measure), rows) for rows in score.rows]
        if not score.combine:
            scores[name] = sides[0]
        elif name in used_columns:
            extremes = build_dyad_extremes(*sides)
            scores[name] = next(other for other in extremes if other.combine is score.combine)
        else:
            unused_columns.append(name)
            del scores[name]
    means = {name: score.mean for name, score in scores.items() if score is not panel.scores[name]}
    result = copy.copy(panel)
    result.data = panel.data.drop(columns=unused_columns, errors="ignore").assign(**means)
    result.scores, result.lookups = scores, {name: panel.lookups[name] for name in scores}
    return result


def has_additive_error(design: Design, measure: Draws) -> bool:
    """Whether the error of `measure` enters every column of `design` additively."""
    for index, term in enumerate(design.terms):
        if measure not in term.posterior:
            continue
        columns = [c for c in (*design.columns, *design.instruments) if index in c.term_indices]
        if (
            any(member.root[0] is not measure for member in term.posterior)
            or any(len(column.variables) > 1 for column in columns)
            or not _is_additive_term(term)
        ):
            return False
    return True


def _is_additive_term(term: Term) -> bool:
    if any(score.combine or not score.measure.is_linear_in_root for score in term.scores.values()):
        return False
    if len(term.factors) > 1:
        return False
    return all(_is_additive_expression(factor.expression.tree) for factor in term.factors)


def _is_additive_expression(node: Node) -> bool:
    """Whether `node` is a weighted sum of columns and their logarithms."""
    match node:
        case Call(function, (argument, *_)) if function in _ADDITIVE_FUNCTIONS:
            return _is_additive_expression(argument)
        case Prefix("-" | "+", operand):
            return _is_additive_expression(operand)
        case Chain(operators, operands) if set(operators) <= {"+", "-"}:
            return all(map(_is_additive_expression, operands))
        case Chain(operators, operands) if set(operators) <= {"*", "/"}:
            pairs = zip(("*", *operators), operands, strict=True)
            factors = [(operator, operand) for operator, operand in pairs if _has_column(operand)]
            return len(factors) <= 1 and all(
                operator == "*" and _is_additive_expression(operand)
                for operator, operand in factors
            )
    return isinstance(node, Name) or not _has_column(node)


def _has_column(node: Node) -> bool:
    return any(isinstance(child, Name) for child in walk_tree(node))
