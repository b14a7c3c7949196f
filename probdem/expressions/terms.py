"""Expands the right-hand side of a formula into terms, by the rules of R's terms.formula()."""

from collections.abc import Iterable
from dataclasses import dataclass

from probdem.errors import InputError
from probdem.expressions.atoms import Atom, parse_atoms
from probdem.expressions.expression import Expression
from probdem.expressions.limits import MAX_INTERACTION_ORDER, MAX_TERMS
from probdem.expressions.syntax import Node
from probdem.expressions.tokens import DEPTH_CHANGES, Token, TokenCursor, truncate_text

type Term = tuple[Atom, ...]
type _TermSet = dict[frozenset[Atom], Term]  # a:b equals b:a; the first spelling is retained
_FORMULA_SYMBOLS = ("+", "-", "*", "/", ":", "^", "**", "(", ")", "%in%")
_MAX_EXPONENT_DIGITS = 9  # int() rejects very long strings; the exponent is capped in any case


@dataclass(frozen=True, eq=False)
class Terms:
    """`terms` are sorted by degree, as in R. `atoms` are those in use, by first appearance."""

    terms: tuple[Term, ...]
    atoms: tuple[Atom, ...]
    intercept: bool

    @property
    def expressions(self) -> list[Expression]:
        return [expression for atom in self.atoms for expression in atom.expressions]


def parse_terms(text: str, atom_registry: dict[Node, Atom] | None = None) -> Terms:
    """Expand `text`. The parts of a formula share `atom_registry`, so equal atoms are identical.

    >>> [[atom.expression.label for atom in term] for term in parse_terms("a * b").terms]
    [['a'], ['b'], ['a', 'b']]
    """
    parser = _TermParser(text, {} if atom_registry is None else atom_registry)
    term_set = parser.parse_sum()
    if parser.peek_token():
        raise parser.build_syntax_error()
    terms = tuple(sorted(term_set.values(), key=len))
    used_atoms = {atom for term in terms for atom in term}
    atoms = tuple(atom for atom in parser.atom_registry.values() if atom in used_atoms)
    return Terms(terms, atoms, parser.intercept)


class _TermParser(TokenCursor):
    """A recursive-descent parser, with one method for each precedence level."""

    def __init__(self, text: str, atom_registry: dict[Node, Atom]) -> None:
        super().__init__(text)
        self.atom_registry = atom_registry
        self.intercept = True

    def build_syntax_error(self) -> InputError:
        token = self.tokens[self.index] if self.peek_token() else None
        text = truncate_text(self.text)
        if token and token["symbol"] and token[0] not in _FORMULA_SYMBOLS:
            return InputError(
                f"{token[0]} in {text!r} is valid only inside I().", code="syntax_error"
            )
        return InputError(
            f"The terms {text!r} cannot be parsed. Join them with +, * or :, put arithmetic inside "
            "I(), and put a name that contains spaces or symbols between backticks.",
            code="syntax_error",
        )

    def parse_sum(self) -> _TermSet:
        total: _TermSet = {}
        sign = self.accept_token("+", "-") or "+"
        while sign:
            while next_sign := self.accept_token("+", "-"):  # as in a + -1
                sign = "+" if next_sign == sign else "-"
            if self.peek_token() in ("0", "1") and self.peek_token(1) in ("+", "-", ")", ""):
                self.intercept = (sign, self.accept_token("0", "1")) in (("+", "1"), ("-", "0"))
            elif sign == "+":
                total = self._collect_terms([*total.values(), *self._parse_product().values()])
            else:
                removed = self._parse_product()
                total = {key: term for key, term in total.items() if key not in removed}
            sign = self.accept_token("+", "-")
        return total

    def _parse_product(self) -> _TermSet:
        """a * b is a + b + a:b, and a / b is a + a:b."""
        left = self._parse_nesting()
        while operator := self.accept_token("*", "/"):
            right = self._parse_nesting()
            if operator == "*":
                added = [*right.values(), *self._multiply_terms(left, right).values()]
            else:
                added = [_flatten_terms(left) + term for term in right.values()]
            left = self._collect_terms([*left.values(), *added])
        return left

    def _parse_nesting(self) -> _TermSet:
        left = self._parse_interaction()
        while self.accept_token("%in%"):
            outer = _flatten_terms(self._parse_interaction())
            left = self._collect_terms(term + outer for term in left.values())
        return left

    def _parse_interaction(self) -> _TermSet:
        left = self._parse_power()
        while self.accept_token(":"):
            left = self._multiply_terms(left, self._parse_power())
        return left

    def _parse_power(self) -> _TermSet:
        if not self.accept_token("("):
            return self._parse_variable()
        result = base = self.parse_sum()
        if not self.accept_token(")"):
            raise self.build_syntax_error()
        if self.accept_token("^", "**"):
            token = self.peek_token()
            exponent = int(token[:_MAX_EXPONENT_DIGITS]) if token.isdigit() else 0
            if not exponent:
                raise self.build_syntax_error()
            # An exponent above the number of terms adds no interaction.
            for _ in range(min(exponent, len(base)) - 1):
                result = self._multiply_terms(base, result)
            self.index += 1
        return result

    def _parse_variable(self) -> _TermSet:
        first = self.read_token()
        if first and first["number"]:
            raise InputError(
                f"A number in {truncate_text(self.text)!r} multiplies a term; write I(2 * x) "
                "instead.",
                code="syntax_error",
            )
        if first is None or not (first["name"] or first[0] == "{"):
            self.index -= 1
            raise self.build_syntax_error()
        if first[0] == ".":
            raise InputError(
                "A formula cannot use . for all other columns; list them.", code="syntax_error"
            )
        text = self._read_variable_text(first)
        if self.peek_token() in ("^", "**"):
            raise InputError(
                f"A power of {text} must be inside I(), as in I({text}^2); outside I(), ^ "
                "expands interactions.",
                code="syntax_error",
            )
        atoms = parse_atoms(text).items()
        return self._collect_terms((self.atom_registry.setdefault(*item),) for item in atoms)

    def _read_variable_text(self, first: Token) -> str:
        """Consume the name, call or {expression} that starts at `first`, and return its text."""
        depth = 1 if first[0] == "{" or self.accept_token("(") else 0
        while depth:
            depth += DEPTH_CHANGES.get(self.peek_token(), 0)
            self.index += 1
        text = self.text[first.start() : self.tokens[self.index - 1].end()]
        return f"I({text[1:-1]})" if first[0] == "{" else text

    def _multiply_terms(self, left: _TermSet, right: _TermSet) -> _TermSet:
        return self._collect_terms(a + b for a in left.values() for b in right.values())

    def _collect_terms(self, terms: Iterable[Term]) -> _TermSet:
        """Deduplicate `terms`, and the atoms within each, and enforce the size limits."""
        term_set: _TermSet = {}
        for term in terms:
            if (key := frozenset(term)) in term_set:
                continue
            term_set[key] = tuple(dict.fromkeys(term))
            if len(term_set) > MAX_TERMS:
                raise InputError(
                    f"{truncate_text(self.text)} expands to more than {MAX_TERMS} terms, which is "
                    "the limit. The dummies of one factor can go after a | as a fixed effect.",
                    code="limit_exceeded",
                )
            if len(key) > MAX_INTERACTION_ORDER:
                raise InputError(
                    f"{truncate_text(self.text)} has an interaction of more than "
                    f"{MAX_INTERACTION_ORDER} variables, which is the limit.",
                    code="limit_exceeded",
                )
        return term_set


def _flatten_terms(terms: _TermSet) -> Term:
    return tuple(atom for term in terms.values() for atom in term)
