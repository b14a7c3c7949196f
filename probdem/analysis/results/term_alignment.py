"""Identifies the terms that several fits spell differently, such as a:b and b:a."""

from collections.abc import Hashable, Iterable

from probdem.analysis.formula import CoefficientName, ColumnComponent
from probdem.analysis.results.fit import Fit
from probdem.expressions.syntax import Call

_IDENTITY_FUNCTIONS = ("I", "factor")  # they do not change a value or a level


def align_terms(fits: Iterable[Fit]) -> dict[str, str]:
    """Map each term of `fits` to the first spelling of the same term.

    Two terms of one fit never map to the same spelling.
    """
    fit_names = [fit.result.coefficient_names for fit in fits]
    fit_terms = [{name.text for name in names} for names in fit_names]
    spelling_by_key: dict[Hashable, str] = {}
    spelling_by_term: dict[str, str] = {}
    synonyms: dict[str, set[str]] = {}
    for name in (name for names in fit_names for name in names):
        if name.text in spelling_by_term:
            continue
        spelling = spelling_by_key.setdefault(_build_term_key(name), name.text)
        merged_terms = synonyms.get(spelling, set())
        if any(name.text in terms and not terms.isdisjoint(merged_terms) for terms in fit_terms):
            spelling = name.text
        spelling_by_term[name.text] = spelling
        synonyms.setdefault(spelling, set()).add(name.text)
    return spelling_by_term


def _build_term_key(name: CoefficientName) -> Hashable:
    if name.text in ("Intercept", "(Intercept)"):
        return frozenset()
    return frozenset(map(_build_component_key, name.components))


def _build_component_key(component: ColumnComponent) -> Hashable:
    if component.expression is None:
        return component.label
    tree = component.expression.tree
    while isinstance(tree, Call) and tree.function in _IDENTITY_FUNCTIONS:
        if len(tree.arguments) != 1 or tree.options:
            break
        (tree,) = tree.arguments
    if component.level is None:
        return tree, component.position
    return tree, component.levels[0], component.level, component.coding
