import numpy as np
import pytest
from assertions import assert_raises_code, assert_warns_code

import probdem

VALUE_COLUMNS = ["estimate", "std_error"]


def assert_close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), 1e-6, 1e-9)


@pytest.fixture(scope="module")
def fit(simulated_panel):
    return probdem.regress("y ~ s + z + kind + log(w)", simulated_panel)


@pytest.mark.parametrize("method", ["calibrated", "composition", "mean"])
def test_hypotheses_parse_terms_in_formula_syntax(simulated_panel, method):
    fit = probdem.regress("y ~ s * z + l(y) + log(w)", simulated_panel, method=method)
    slope, multiplier = fit.params["s"], 1 / (1 - fit.params["l(y)"])
    table = fit.hypothesis(["s + 2 * s:z = log(w)", "s / (1 - l(y, 1))"])
    linear = fit.linear_combination({"s": 1, "s:z": 2, "log(w)": -1})
    long_run = fit.linear_combination({"s": 1, "l(y)": slope * multiplier}).iloc[0]
    assert_close(table.iloc[:1, 1:], linear.iloc[:, 1:])
    assert_close(table.loc[1, VALUE_COLUMNS], multiplier * np.array([slope, long_run["std_error"]]))
    assert_close(fit.wald("s = z")["p_value"], fit.hypothesis("s - z")["p_value"])
    assert_close(fit.wald(["s", "z"])["statistic"], fit.wald(["s + z", "s == z"])["statistic"])


def test_ratio_with_insignificant_denominator_has_no_interval(fit):
    with assert_warns_code("unbounded_interval", "s / log(w)"):
        assert fit.hypothesis("s / log(w)")["conf_low"].isna().all()


def test_joint_test_rejects_linearly_dependent_hypotheses(fit):
    with assert_raises_code("untestable_hypothesis", 3):
        fit.wald(["s", "z", "s = z"])


def test_joint_test_rejects_more_hypotheses_than_degrees_of_freedom(simulated_panel):
    panel = simulated_panel.with_data(simulated_panel.data.eval("period = year % 4"))
    with assert_warns_code("few_clusters"):
        fit = probdem.regress("y ~ s + z + w + flag", panel, cluster="period")
    with assert_raises_code("too_few_clusters", 4, 3):
        fit.wald(["s", "z", "w", "flag"])


@pytest.mark.parametrize(
    ("hypothesis", "code", "value"),
    [
        ("s / gdp", "unknown_term", "gdp"),
        ("floor(s)", "unknown_term", "floor(s)"),
        ("kind[T.b] - s", "syntax_error", "`log(w)`"),
        ("s = z = 0", "syntax_error", "s = z = 0"),
        ("log(-s^2)", "non_finite_term", "log(-s^2)"),
        (1, "invalid_argument", 1),
    ],
)
def test_invalid_hypothesis_raises_code(fit, hypothesis, code, value):
    with assert_raises_code(code, value):
        fit.hypothesis(hypothesis)
