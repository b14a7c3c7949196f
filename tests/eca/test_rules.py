import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code
from hypothesis import given
from hypothesis import strategies as st

from probdem.estimation.eca.rules import compute_grades, evaluate_condition

TABLE = pd.DataFrame(
    {
        "seats": [10, 80, np.nan, np.nan],
        "party": ["banned", "single ", "single", None],
        "share": np.float32([0.7, 0.2, 0.7, 0.9]),
        "flag": [0, 1, np.nan, 1],
    }
)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("seats > 75", [0, 1, None, None]),
        ("-1 < seats <= 10", [1, 0, None, None]),
        ("party != 'single'", [1, 0, 0, None]),
        ("party not in ['banned']", [0, 1, 1, None]),
        ("seats > 75\nor party == 'single'", [0, 1, 1, None]),
        ("seats > 75 and party == 'banned'", [0, 0, 0, None]),
        ("share >= 0.7", [1, 0, 1, 1]),
        ("seats^2 > 100 | party %in% c('banned')", [1, 1, None, None]),
        ("not flag", [1, 0, None, 0]),
    ],
)
def test_condition_uses_three_valued_logic(rule, expected):
    assert evaluate_condition(rule, TABLE).equals(pd.Series(expected, dtype="boolean"))


@pytest.mark.parametrize(
    ("rule", "code", "values"),
    [
        ("seat > 1", "unknown_column", ["seat", "seats"]),
        ("party == 'Single'", "unknown_level", ["'Single'", "'single'"]),
        ("party > 1", "invalid_rule", ["'banned'"]),
        ("seats", "invalid_rule", ["seats", 10]),
        ("seats = 1", "syntax_error", []),
        ("seats.max() > 1", "unknown_function", ["seats.max"]),
        ("seats is None", "syntax_error", []),
        ("1 < 2", "syntax_error", ["1 < 2"]),
        ("seats + 1", "invalid_rule", ["seats + 1"]),
    ],
)
def test_invalid_condition_raises(rule, code, values):
    with assert_raises_code(code, *values):
        evaluate_condition(rule, TABLE)


def test_grade_is_number_of_cuts_reached():
    np.testing.assert_array_equal(compute_grades("share", [0.2, 0.7, 0.8], TABLE), [2, 1, 2, 3])
    np.testing.assert_array_equal(
        compute_grades("seats / 10", [1.5], TABLE), [0, 1, np.nan, np.nan]
    )
    with assert_raises_code("non_numeric_column", "'banned'"):
        compute_grades("party", [1], TABLE)
    with assert_raises_code("invalid_rule", "seats > 1"):
        compute_grades("seats > 1", [1], TABLE)


def test_rule_is_not_executed_as_python(tmp_path):
    file = tmp_path / "output"
    with assert_raises_code("unknown_function", "open"):
        evaluate_condition(f"open({str(file)!r}, 'w')", TABLE)
    assert not file.exists()


@given(st.lists(st.tuples(*[st.sampled_from([0.0, 1.0, np.nan])] * 2), min_size=1))
def test_de_morgan_holds_with_missing_values(pairs):
    table = pd.DataFrame([(0, 1), *pairs], columns=["a", "b"])
    assert evaluate_condition("not (a and b)", table).equals(
        evaluate_condition("a == 0 or b == 0", table)
    )
