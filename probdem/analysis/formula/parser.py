"""Parse `outcome ~ terms | fixed effects | endogenous ~ instruments`."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from probdem.analysis.formula.names import Dialect
from probdem.errors import InputError
from probdem.expressions import (
    Atom,
    Expression,
    Terms,
    parse_expression,
    parse_terms,
    split_top_level,
)
from probdem.expressions.functions import UnknownFunctionError
from probdem.expressions.syntax import Call, Node
from probdem.expressions.tokens import TokenCursor, truncate_text
from probdem.messages import format_function, select_message

EXAMPLE_FORMULA = "mortality ~ democracy + log(gdp) | ccode + year"
_NO_TERMS = Terms((), (), True)
# groups, groups[slopes] or groups[[slopes]]
_FIXED_EFFECT = re.compile(
    r"(?P<groups>.+?)(?:\[(?P<only>\[)?(?P<slopes>[^\[\]]+)\](?(only)\]))?", re.DOTALL
)
_NAME_OR_CALL = re.compile(r"`(?:[^`]|\\`)+`|[\w.]+(\(.*\))?")
_UNSUPPORTED_MODEL_FUNCTIONS = ("Surv", "strata", "frailty", "cbind", "s", "te")


@dataclass(frozen=True, eq=False)
class FixedEffect:
    """`region^year`; `cow[year]`, which adds a slope per group; or `cow[[year]]`, slopes only."""

    label: str
    factors: tuple[Expression, ...]  # their combinations are the groups
    slopes: tuple[Expression, ...] = ()
    has_intercepts: bool = True


@dataclass(frozen=True, eq=False)
class Formula:
    outcome: Expression | None
    terms: Terms
    offsets: tuple[Expression, ...]
    fixed_effects: tuple[FixedEffect, ...]
    endogenous: Terms = _NO_TERMS
    instruments: Terms = _NO_TERMS
    dialect: Dialect = "python"  # the convention for coefficient names

    @property
    def regressors(self) -> list[Expression]:
        parts = (self.endogenous, self.terms, self.instruments)
        return list(dict.fromkeys(expression for part in parts for expression in part.expressions))

    @property
    def column_names(self) -> list[str]:
        """The data columns that the formula refers to."""
        expressions = [*filter(None, [self.outcome]), *self.regressors, *self.offsets]
        for effect in self.fixed_effects:
            expressions += [*effect.factors, *effect.slopes]
        return list(
            dict.fromkeys(name for expression in expressions for name in expression.variables)
        )


def parse_formula(text: str, dialect: Dialect = "python") -> Formula:
    """Parse `text`. `dialect` selects the convention for coefficient names, not the syntax.

    >>> parse_formula("y ~ democracy + log(gdp) | cow + year").column_names
    ['y', 'democracy', 'gdp', 'cow', 'year']
    """
    return parse_sides(*split_formula(text), dialect)


def split_formula(text: str, example: str = EXAMPLE_FORMULA) -> tuple[str, str]:
    """Split `text` at its first top-level ~. `example` is quoted in the error message."""
    parts = split_top_level(text, "~") if isinstance(text, str) else []
    if len(parts) not in (2, 3) or not all(parts):
        raise InputError(
            f"A formula is a string with one ~ and an expression on each side, such as "
            f"{example!r}; got {truncate_text(text) if isinstance(text, str) else text!r}.",
            code="syntax_error",
        )
    return parts[0], " ~ ".join(parts[1:])


@lru_cache(maxsize=64)
def parse_sides(left: str | None, right: str, dialect: Dialect = "python") -> Formula:
    """Parse the result of `split_formula`. `left` is None for a formula without an outcome."""
    try:
        return _build_formula(left, right, dialect)
    except UnknownFunctionError as error:
        if error.function in _UNSUPPORTED_MODEL_FUNCTIONS:
            raise _make_unsupported_model_error(f"{error.function}()") from error
        raise


def _make_unsupported_model_error(construct: str) -> InputError:
    return InputError(
        f"{construct} belongs to a model that {format_function('regress')} does not fit. Write a "
        f"function that fits it, and pass that to {select_message('probdem.fit()', r='pd_fit()')}.",
        code="unsupported_model",
    )


def _build_formula(left: str | None, right: str, dialect: Dialect) -> Formula:
    right, *instrument_parts = split_top_level(right, "~")
    terms_text, *trailing_parts = split_top_level(right, "|")
    if instrument_parts and not trailing_parts:
        raise InputError(
            "A formula has one ~, or a second one for instruments after a |, as in "
            "y ~ x | cow + year | democracy ~ wave.",
            code="syntax_error",
        )
    endogenous_text = trailing_parts.pop() if instrument_parts else None
    if len(trailing_parts) > 1:
        raise InputError(
            "A formula takes one |, before the fixed effects; join them with +.",
            code="syntax_error",
        )
    if left and len(split_top_level(left, "+")) > 1:
        raise InputError(
            f"A model has one outcome. If {left} is a sum, write I({left}).", code="invalid_formula"
        )
    if not terms_text:
        raise InputError("The formula has no terms before the |.", code="syntax_error")
    _reject_random_effects(terms_text)
    atom_registry: dict[Node, Atom] = {}
    terms, offsets = _extract_offsets(parse_terms(terms_text, atom_registry))
    effect_texts = split_top_level(trailing_parts[0], "+") if trailing_parts else []
    fixed_effects = tuple(map(_parse_fixed_effect, effect_texts))
    if any(effect.has_intercepts for effect in fixed_effects):
        terms = replace(terms, intercept=True)  # the fixed effects span the constant
    outcome = parse_expression(left) if left else None
    formula = Formula(outcome, terms, offsets, fixed_effects, dialect=dialect)
    if endogenous_text is None:
        return formula
    endogenous = parse_terms(endogenous_text, atom_registry)
    return _add_instruments(formula, endogenous, parse_terms(instrument_parts[0], atom_registry))


def _reject_random_effects(text: str) -> None:
    for term in split_top_level(text, "+"):
        if term.startswith("(") and TokenCursor(term).peek_token(2) == "|":
            raise _make_unsupported_model_error(f"The random effect {term}")


def _extract_offsets(terms: Terms) -> tuple[Terms, tuple[Expression, ...]]:
    """Return `terms` without its offset() calls, and those calls."""
    offsets = [atom for atom in terms.atoms if "offset" in atom.expression.functions]
    for atom in offsets:
        tree = atom.expression.tree
        is_main_effect = all(len(term) == 1 for term in terms.terms if atom in term)
        if not is_main_effect or not isinstance(tree, Call) or tree.function != "offset":
            raise InputError("offset() must be a term of its own.", code="invalid_formula")
    remaining_terms = replace(
        terms,
        terms=tuple(term for term in terms.terms if term[0] not in offsets),
        atoms=tuple(atom for atom in terms.atoms if atom not in offsets),
    )
    return remaining_terms, tuple(atom.expression for atom in offsets)


def _add_instruments(formula: Formula, endogenous: Terms, instruments: Terms) -> Formula:
    if not endogenous.terms or not instruments.terms:
        raise InputError(
            "Name the endogenous terms and their instruments, as in democracy ~ wave.",
            code="invalid_formula",
        )
    roles: dict[frozenset[Atom], str] = {}
    parts = {"a control": formula.terms, "endogenous": endogenous, "an instrument": instruments}
    for role, part in parts.items():
        for term in part.terms:
            if (first_role := roles.setdefault(frozenset(term), role)) != role:
                label = ":".join(atom.expression.label for atom in term)
                raise InputError(
                    f"{label} cannot be both {first_role} and {role}; write it once.",
                    code="invalid_formula",
                )
    return replace(formula, endogenous=endogenous, instruments=instruments)


def _parse_fixed_effect(text: str) -> FixedEffect:
    match = _FIXED_EFFECT.fullmatch(text)
    label = match["groups"].strip() if match else text
    factors = [
        factor for part in split_top_level(label, "^") for factor in split_top_level(part, ":")
    ]
    if not match or not all(map(_NAME_OR_CALL.fullmatch, factors)):
        raise InputError(
            f"{text!r} is not a fixed effect. After the |, name columns, joined by + or crossed "
            "by ^, as in `| ccode + region^year`; ccode[year] adds a trend for each group.",
            code="syntax_error",
        )
    slopes = split_top_level(match["slopes"], ",") if match["slopes"] else []
    return FixedEffect(
        label,
        tuple(map(parse_expression, factors)),
        tuple(map(parse_expression, slopes)),
        has_intercepts=not match["only"],
    )
