"""The syntax tree of an expression, and its precedence-climbing parser."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from probdem.errors import InputError
from probdem.expressions.functions import resolve_function_name
from probdem.expressions.limits import MAX_DEPTH
from probdem.expressions.tokens import TokenCursor, build_depth_error, truncate_text, unquote_name


@dataclass(frozen=True)
class Constant:
    value: bool | int | float | str


@dataclass(frozen=True)
class Name:
    """A column reference, evaluated `shift` years after the row's year."""

    column: str
    shift: int = 0


@dataclass(frozen=True)
class Call:
    """A function call with positional `arguments` and keyword `options`."""

    function: str
    arguments: tuple[Node, ...]
    options: tuple[tuple[str, Node], ...] = ()


@dataclass(frozen=True)
class Prefix:
    operator: str
    operand: Node


@dataclass(frozen=True)
class Chain:
    """Operands joined by operators of equal precedence, so that a long sum adds no depth."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


type Node = Constant | Name | Call | Prefix | Chain
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
# From the lowest precedence to the highest, as in R.
_OPERATOR_LEVELS = (("|",), ("&",), COMPARISONS, ("+", "-"), ("*", "/"), ("%in%",), (":",), ("^",))
_PRECEDENCE = {
    operator: level for level, operators in enumerate(_OPERATOR_LEVELS) for operator in operators
}
_OPERATOR_ALIASES = {"or": "|", "and": "&", "**": "^"}
_BOOLEAN_LITERALS = {"TRUE": True, "FALSE": False, "True": True, "False": False}
_BOOLEAN_OPTIONS = ("raw", "center", "scale", "na.rm", "right", "include.lowest")
_INFINITY_NAMES = ("Inf", "np.inf")
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_MAX_RECURSION_DEPTH = 4 * MAX_DEPTH  # repeated signs or powers nest without brackets
_MAX_INTEGER_DIGITS = 15  # exactly representable as a float


def get_children(node: Node) -> tuple[Node, ...]:
    match node:
        case Call(_, arguments, options):
            return (*arguments, *(value for _, value in options))
        case Prefix(_, operand):
            return (operand,)
        case Chain(_, operands):
            return operands
    return ()


def walk_tree(node: Node) -> Iterator[Node]:
    """Yield `node` and its descendants in pre-order."""
    yield node
    for child in get_children(node):
        yield from walk_tree(child)


def resolve_infinity(node: Node) -> Node:
    """Read Inf as a number. Only where a constant is expected, since it can also name a column."""
    match node:
        case Name(column) if column in _INFINITY_NAMES:
            return Constant(math.inf)
        case Prefix(operator, operand):
            return Prefix(operator, resolve_infinity(operand))
    return node


def _resolve_contrasts(call: Call) -> Node:
    """Rewrite patsy's C(x, Treatment("a")) as relevel(factor(x), "a")."""
    match get_children(call):
        case (operand, Name("Treatment" | "contr.treatment") | Call("Treatment", (), ())):
            return Call("factor", (operand,))
        case (operand, Call("Treatment") as contrasts):
            return Call("relevel", (Call("factor", (operand,)), *get_children(contrasts)))
    return call


def parse_tree(text: str) -> Node:
    parser = _ExpressionParser(text)
    tree = parser.parse_expression()
    if parser.peek_token():
        raise parser.build_syntax_error()
    return tree


class _ExpressionParser(TokenCursor):
    depth = 0

    def build_syntax_error(self) -> InputError:
        token = self.peek_token()
        problem = f"unexpected token {token}" if token else "unexpected end of input"
        hint = " Write == to compare." if token == "=" else ""
        return InputError(
            f"{truncate_text(self.text)} cannot be parsed: {problem}.{hint}", code="syntax_error"
        )

    def _peek_operator(self) -> str:
        token = self.peek_token()
        if (token, self.peek_token(1)) == ("not", "in"):
            return "not in"
        return _OPERATOR_ALIASES.get(token, token)

    def parse_expression(self, min_precedence: int = 0) -> Node:
        self.depth += 1
        if self.depth > _MAX_RECURSION_DEPTH:
            raise build_depth_error(self.text)
        tree = self._parse_operand()
        while (level := _PRECEDENCE.get(self._peek_operator(), -1)) >= min_precedence:
            operators, operands = [], [tree]
            while (operator := self._peek_operator()) in _OPERATOR_LEVELS[level]:
                self.index += len(operator.split())  # "not in" is two tokens
                operators.append(operator)
                is_right_associative = operator == "^"
                operands.append(self.parse_expression(level if is_right_associative else level + 1))
            tree = Chain(tuple(operators), tuple(operands))
        self.depth -= 1
        return tree

    def _parse_operand(self) -> Node:
        if sign := self.accept_token("-", "+"):
            return Prefix(sign, self.parse_expression(_PRECEDENCE["^"]))
        # Without an operand after it, `not` is a column name.
        is_keyword = self.peek_token() == "not" and self.peek_token(1) not in ("", ")", ",")
        if self.accept_token("!") or (is_keyword and self.accept_token("not")):
            return Prefix("!", self.parse_expression(_PRECEDENCE["=="]))
        if opening := self.accept_token(*_CLOSING_BRACKETS):
            vector = self._parse_call("c", _CLOSING_BRACKETS[opening])
            is_grouping = opening == "(" and len(vector.arguments) == 1 and not vector.options
            return vector.arguments[0] if is_grouping else vector
        token = self.read_token()
        if token is None or token["symbol"]:
            self.index -= 1
            raise self.build_syntax_error()
        if number := token["number"]:
            is_integer = number.isdigit() and len(number) <= _MAX_INTEGER_DIGITS
            return Constant(int(number) if is_integer else float(number))
        if token["text"]:
            return Constant(re.sub(r"\\(.)", r"\1", token[0][1:-1]))
        if token[0] in _BOOLEAN_LITERALS:
            return Constant(_BOOLEAN_LITERALS[token[0]])
        name = unquote_name(token[0])
        if self.accept_token("("):
            call = self._parse_call(resolve_function_name(name), ")")
            return _resolve_contrasts(call) if call.function == "factor" else call
        return Name(name)

    def _parse_call(self, function: str, closing: str) -> Call:
        arguments, options = [], []
        while not self.accept_token(closing):
            if self.peek_token(1) == "=":
                option = self.peek_token()
                self.index += 2
                options.append((option, self._parse_option_value(option)))
            else:
                arguments.append(self.parse_expression())
            if not self.accept_token(",") and self.peek_token() != closing:
                raise self.build_syntax_error()
        if function == "c":
            arguments = list(map(resolve_infinity, arguments))
        return Call(function, tuple(arguments), tuple(options))

    def _parse_option_value(self, option: str) -> Node:
        """R's T and F are literals only in boolean options; elsewhere they are column names."""
        if option in _BOOLEAN_OPTIONS and (literal := self.accept_token("T", "F")):
            return Constant(literal == "T")
        return self.parse_expression()
