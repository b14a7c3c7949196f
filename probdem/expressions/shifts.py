"""Rewrites l(), f() and d() as arithmetic on column references with year shifts."""

from dataclasses import replace

from probdem.errors import InputError
from probdem.expressions.functions import ACROSS_ROWS, SHIFTS, STATEFUL
from probdem.expressions.limits import MAX_NESTED_DIFFERENCES
from probdem.expressions.syntax import Call, Chain, Constant, Name, Node, Prefix, walk_tree


def resolve_shifts(tree: Node) -> Node:
    """Return `tree` with l(x, k) = x[t-k], f(x, k) = x[t+k] and d(x, k) = x[t] - x[t-k]."""
    for difference in _find_differences(tree):
        if len(_find_differences(difference)) > MAX_NESTED_DIFFERENCES:
            raise InputError(
                f"d() can be nested at most {MAX_NESTED_DIFFERENCES} levels deep.",
                code="limit_exceeded",
            )
    return _apply_shift(tree, 0)


def _find_differences(tree: Node) -> list[Node]:
    return [node for node in walk_tree(tree) if isinstance(node, Call) and node.function == "d"]


def unpack_shift_call(call: Call) -> tuple[Node, Node]:
    """Return the operand of l(), f() or d(), and its number of years (by default 1)."""
    values = [*call.arguments, *(value for name, value in call.options if name in ("lag", "lead"))]
    if len(values) not in (1, 2) or len(values) < len(call.arguments) + len(call.options):
        raise InputError(
            f"{call.function}() takes a column and a number of years, as in l(x, 2).",
            code="syntax_error",
        )
    return values[0], values[1] if len(values) == 2 else Constant(1)


def _read_year_count(node: Node, function: str) -> int:
    match node:
        case Constant(int() as year_count):
            return year_count
        case Prefix("-", Constant(int() as year_count)):
            return -year_count
    raise InputError(
        f"Inside an expression, {function}() takes one integer number of years, as in "
        f"{function}(x, 2).",
        code="syntax_error",
    )


def _apply_shift(node: Node, shift: int) -> Node:
    match node:
        case Name(column, previous_shift):
            return Name(column, previous_shift + shift)
        case Call(function) if function in SHIFTS:
            operand, years = unpack_shift_call(node)
            offset = _read_year_count(years, function) * (1 if function == "f" else -1)
            shifted = _apply_shift(operand, shift + offset)
            if function == "d":
                return Chain(("-",), (_apply_shift(operand, shift), shifted))
            return shifted
        case Call(function, arguments, options):
            if shift and function in ACROSS_ROWS | STATEFUL:
                raise InputError(
                    f"Put l(), f() or d() inside {function}(), not around it.", code="syntax_error"
                )
            return Call(
                function,
                tuple(_apply_shift(argument, shift) for argument in arguments),
                tuple((name, _apply_shift(value, shift)) for name, value in options),
            )
        case Prefix(operator, operand):
            return Prefix(operator, _apply_shift(operand, shift))
        case Chain(_, operands):
            return replace(node, operands=tuple(_apply_shift(child, shift) for child in operands))
    return node
