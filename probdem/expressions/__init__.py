"""The expression language of regression formulas, specifications and item rules.

Text is parsed and never executed: it can refer only to columns and to the functions in
`functions.py`. Operators have R's semantics, and their Python spellings are also accepted.
"""

from probdem.expressions.expression import Expression, parse_expression
from probdem.expressions.terms import Atom, Terms, parse_terms
from probdem.expressions.tokens import split_top_level

__all__ = ["Atom", "Expression", "Terms", "parse_expression", "parse_terms", "split_top_level"]
