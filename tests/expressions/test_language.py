import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code
from hypothesis import given
from hypothesis import strategies as st

from probdem.errors import InputError
from probdem.expressions import parse_expression, parse_terms

COLUMNS = {
    "a": np.array([1.0, 2, np.nan]),
    "b": np.array([0.0, 1, 1]),
    "or": np.array([4.0, 9, 16]),
    "kind": pd.Series(["x", "y", None]),
}


def evaluate_text(text, columns=COLUMNS, state=None):
    expression = parse_expression(text)
    values = {name: columns.get(name.column, COLUMNS["b"]) for name in expression.names}
    return expression.evaluate(values, state)


def expand_terms(text):
    return [":".join(atom.expression.label for atom in term) for term in parse_terms(text).terms]


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["-a^2", "-a**2", "-(a * a)"], [-1, -4, np.nan]),
        (["2^-a", "2^(0 - a)", "0.5^a^1"], [0.5, 0.25, np.nan]),
        (["a - b - 1", "a - (b + 1)"], [0, 0, np.nan]),
        (["a > 1 & !b | a == 1", "a > 1 and not b or a == 1"], [1, 0, np.nan]),
        (["1 < a <= 2", "a in [2, 3]", "a in (2, 3)", "a not in [1]"], [0, 1, np.nan]),
        (["kind %in% c('x')", "a %in% -1:1"], [1, 0, 0]),
        (["1 + a %in% c(2)"], [1, 2, 1]),
        (["sqrt(or)", "`or`^0.5"], [2, 3, 4]),
        (["ave(or, b)"], [4, 12.5, 12.5]),
        (["rank(-a)"], [2, 1, np.nan]),
    ],
)
def test_r_and_python_spellings_have_r_semantics(spellings, expected):
    for text in spellings:
        np.testing.assert_allclose(evaluate_text(text), expected, err_msg=text)


@pytest.mark.parametrize("text", ["scale(a)", "a - mean(a)", "poly(a, 2)", "bs(a, df = 4)"])
def test_stateful_transform_reuses_parameters_on_new_rows(text):
    state, a = {}, np.linspace(0, 1, 20) ** 2
    expected = evaluate_text(text, {"a": a}, state)
    np.testing.assert_allclose(evaluate_text(text, {"a": a[3:6]}, state), expected[3:6])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a * b + c", "a b c a:b"),
        ("(a + b + c)^2 - b:a", "a b c a:c b:c"),
        ("(a + b) / c", "a b a:b:c"),
        ("a + b %in% a", "a b:a"),
        ("(a + b)^30", "a b a:b"),
        ("a:b + b:a + `a`", "a a:b"),
        ("l(a,1:2)", "l(a, 1) l(a, 2)"),
    ],
)
def test_terms_expand_as_in_r(text, expected):
    assert " ".join(expand_terms(text)) == expected


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (f"({' + '.join('abcdefghij')})^10", 500),
        (" * ".join(f"x{n}" for n in range(20)), 8),
        (":".join("abcdefghi"), 8),
        (f"I({' + '.join(['a'] * 3000)})", "5,000"),
        ("(" * 500 + "a" + ")" * 500, 30),
        (f"I({'-' * 2000}a)", 30),
        (f"I({'^'.join(['a'] * 2000)})", 30),
        ("d(" * 20 + "a" + ")" * 20, 3),
        ("l(a, 1:9999)", 500),
    ],
    ids=range(9),
)
def test_formula_over_size_limit_raises(text, limit):
    with assert_raises_code("limit_exceeded", f" {limit} "):
        parse_terms(text)


@pytest.mark.parametrize("text", ["poly(a, 100000)", "bs(a, df = 1e5)", "bs(a, degree = 1e5)"])
def test_basis_size_over_limit_raises(text):
    with assert_raises_code("evaluation_failed", 25):
        evaluate_text(text)


def test_long_sum_within_limit_evaluates():
    assert evaluate_text(" + ".join(["b"] * 2000)).tolist() == [0, 2000, 2000]


ERROR_CODES = {"syntax_error", "unknown_function", "evaluation_failed", "non_numeric_column"}
TOKENS = [*"ab12()()+-*/^:!&<,=[]", "kind", "'x'", "in", "not", "I(", "l(", "i(", "c("]


@given(st.lists(st.lists(st.sampled_from(TOKENS), max_size=8).map(" ".join), min_size=20))
def test_random_tokens_parse_or_raise_input_error(texts):
    for text in texts:
        for parse in (evaluate_text, parse_terms):
            try:
                parse(text)
            except InputError as error:
                assert error.code in ERROR_CODES


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("log(a", "syntax_error"),
        ("a^2", "syntax_error"),
        ("I(a = 1 2)", "syntax_error"),
        ("l(a, 1.5)", "syntax_error"),
        ("l(scale(a))", "syntax_error"),
        ("gamma(a)", "unknown_function"),
        ("lag(a)", "unknown_function"),
    ],
)
def test_invalid_terms_raise_with_code(text, code):
    with assert_raises_code(code):
        parse_terms(text)
