"""Parsing of term labels that other packages produce, such as C(kind)[T.b]:np.log(gdp)."""

import re
from collections.abc import Iterable

from probdem.analysis.formula import CoefficientName, ColumnComponent
from probdem.errors import InputError
from probdem.expressions import parse_expression, split_top_level
from probdem.expressions.tokens import escape_name, unquote_name

_IDENTIFIER = re.compile(
    r"""
    (`(?:[^`\\]|\\.)+`)                 # quoted as in R
    | Q\(['"](.+?)['"]\)                # quoted as in patsy
    | '[^']*' | "[^"]*"                 # a string literal, which is skipped
    | ([\w.]+)(?![\w.(]|\s*=[^=])       # a bare name, unless it is a function or a keyword
    """,
    re.VERBOSE,
)
_LEVEL_SUFFIX = re.compile(r"\[[^\[\]]*\]$")


def strip_level(label: str) -> str:
    """Remove the suffix for a factor's level or a spline's column, as in C(kind)[T.b]."""
    return _LEVEL_SUFFIX.sub("", label)


def split_interaction(label: str) -> list[str]:
    """Return the components of a:b, or the whole label if it cannot be parsed."""
    try:
        return split_top_level(label, ":")
    except InputError:
        return [label]


def find_component_columns(component: str, column_names: Iterable[object]) -> list[str]:
    """Return those of `column_names` that one component of an interaction refers to."""
    candidates = set(column_names)
    if component in candidates:
        return [component]
    matches = _IDENTIFIER.findall(strip_level(component))
    identifiers = dict.fromkeys(unquote_name("".join(groups)) for groups in matches)  # one matches
    return [identifier for identifier in identifiers if identifier in candidates]


def find_columns(label: str, column_names: Iterable[object]) -> list[str]:
    """Return those of `column_names` that each component of `label` refers to."""
    candidates = set(column_names)
    components = split_interaction(label)
    return [name for part in components for name in find_component_columns(part, candidates)]


def parse_coefficient_name(name: str) -> CoefficientName:
    """Keep `name` verbatim, and parse those components that are valid in probdem's formulas."""
    components = []
    for label in split_interaction(name):
        try:
            components.append(ColumnComponent(label, parse_expression(label)))
        except InputError:
            components.append(ColumnComponent(label))
    return CoefficientName(tuple(components), explicit_text=name)


def quote_name(name: object) -> str:
    """Return a column's name as a formula writes it: in backticks unless it is an identifier."""
    return str(name) if re.fullmatch(r"[^\W\d][\w.]*", str(name)) else escape_name(str(name))
