"""Stateful functions of scores, factor references, lags and terms named in options."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from assertions import assert_raises_code

import probdem
from probdem.analysis.options import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
KEYS = {"country": "cow", "system": "cow"}


@pytest.fixture(scope="module")
def panel(make_grid, make_measure):
    rng, keys = np.random.default_rng(0), make_grid(60, 30)
    truth = rng.normal(size=len(keys))
    data = keys.assign(z=truth + rng.normal(size=len(keys)), kind=rng.choice([*"abc"], len(keys)))
    data["y"] = truth + 0.3 * truth**2 + data["z"] + 0.3 * rng.normal(size=len(keys))
    data["dose"] = rng.choice([-np.inf, 0.5, 1, 2], len(keys))
    data["flag"] = data["z"] > 0
    return probdem.attach(data, make_measure("s", keys, truth, rng), **KEYS)


@pytest.mark.parametrize("method", METHODS)
def test_scaled_score_rescales_the_slope_by_the_sd_of_the_posterior_means(panel, method):
    actual, expected = (
        probdem.regress(f"y ~ {term} + z | cow", panel, method=method) for term in ("scale(s)", "s")
    )
    factors = [panel.data["s"].std(), 1]
    np.testing.assert_allclose(actual.params, expected.params * factors, rtol=2e-3)
    np.testing.assert_allclose(actual.bse, expected.bse * factors, rtol=0.03)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("term", "equivalent"),
    [
        ("poly(s, 2)", "s + I(s^2)"),
        ("bs(s, df = 3)", "s + I(s^2) + I(s^3)"),
        ("ns(s, 1)", "s"),
        ("I((s - mean(s))^2) + s", "s + I(s^2)"),
        ("cut(s, c(-Inf, 0, 1, Inf))", "I(s > 0 & s <= 1) + I(s > 1)"),
    ],
)
def test_basis_of_a_score_gives_the_fit_of_equivalent_terms(panel, term, equivalent, method):
    actual, expected = (
        probdem.regress(f"y ~ z + {terms}", panel, method=method) for terms in (term, equivalent)
    )
    assert actual.params["z"] == pytest.approx(expected.params["z"], rel=2e-3)
    predictions = [fit.average_predictions(at={"s": [-1, 0.5]}) for fit in (actual, expected)]
    np.testing.assert_allclose(*(table["estimate"] for table in predictions), atol=0.01)


@pytest.mark.parametrize("term", ["poly(s, 2)", "ns(s, 3)"])
def test_calibrated_basis_recovers_the_average_slope(panel, term):
    slopes = probdem.regress(f"y ~ {term} + z", panel).average_slopes("s")
    assert slopes["estimate"].item() == pytest.approx(1, abs=0.08)


def test_intervals_of_a_score_are_contrasted_as_levels(panel):
    fit = probdem.regress("y ~ cut(s, 3) + z", panel)  # some draws lie beyond the outer breaks
    np.testing.assert_allclose(fit.average_slopes("cut(s, 3)")["estimate"], fit.params.iloc[1:3])


def test_difference_of_published_means_has_no_monte_carlo_error(panel):
    table = panel.data[["cow", "year", "z"]].assign(sd=0.45)
    changes = np.random.default_rng(1).normal(scale=0.01, size=(60, 30))
    table["level"] = table["cow"] / 100 + changes.cumsum(axis=1).ravel()
    measure = probdem.Draws.from_summary(
        "m", table, mean="level", sd="sd", kind="dynamic", persistence=0.95, **KEYS
    )
    fit = probdem.regress("d(m) ~ z", probdem.attach(table, measure, **KEYS))
    assert fit.method == "calibrated"
    assert fit.tidy()["p_value"].iloc[1] > 0.05


@pytest.mark.parametrize(
    ("term", "equivalent"),
    [
        ("C(kind, Treatment('b'))", "relevel(kind, ref = 'b')"),
        ("C(kind, Treatment(reference='b'))", "relevel(kind, ref = 'b')"),
        ("C(kind, Treatment)", "kind"),
        ("i(dose, ref = c(1, -Inf))", "I(dose == 0.5) + I(dose == 2)"),
        ("i(flag, ref = TRUE)", "I(!flag)"),
        ("l(flag, 0:1)", "flag + l(flag)"),
        ("f(kind, 0)", "kind"),
    ],
)
def test_term_equals_its_equivalent(panel, term, equivalent):
    actual, expected = (
        probdem.regress(f"y ~ s + {terms}", panel, method="mean") for terms in (term, equivalent)
    )
    np.testing.assert_allclose(actual.params, expected.params)
    np.testing.assert_allclose(*(f.average_predictions()["estimate"] for f in (actual, expected)))


@pytest.mark.parametrize("spelling", [r"`a\b`", r"`a\\b`"])
def test_name_may_contain_a_backslash(panel, spelling):
    renamed = panel.with_data(panel.data.rename(columns={"z": "a\\b"}))
    actual = probdem.regress(f"y ~ s + {spelling}", renamed).params["a\\b"]
    assert actual == pytest.approx(probdem.regress("y ~ s + z", panel).params["z"])


@pytest.mark.parametrize(
    ("term", "remedy"), [("l(y)", "l(y, 5)"), ("f(z)", "f(z, 5)"), ("d(z)", "d(z, 5)")]
)
def test_lag_in_a_five_year_panel_names_the_period(panel, term, remedy):
    with assert_raises_code("no_rows", remedy):
        probdem.regress(f"y ~ s + {term}", panel.take(panel.data["year"] % 5 == 0))


@pytest.mark.parametrize("option", ["inputs", "rivals"])
def test_declared_term_does_not_cover_other_terms_of_its_column(panel, option):
    shifted = panel.with_data(panel.data.assign(last=panel.data.groupby("cow")["z"].shift()))
    actual = probdem.regress("y ~ s + z + l(z)", shifted, **{option: "l(z, 1)"})
    expected = probdem.regress("y ~ s + z + last", shifted, **{option: "last"})
    np.testing.assert_allclose(actual.params, expected.params)
    with assert_raises_code("unknown_term", "l(z, 2)"):
        probdem.regress("y ~ s + l(z)", panel, **{option: "l(z, 2)"})


def test_model_function_may_center_a_score_but_not_expand_it(panel):
    def fit_terms(terms):
        return probdem.fit(
            panel, lambda rows: smf.ols(f"y ~ {terms} + z", rows).fit(), calibrate="s ~ z"
        )

    expected = probdem.regress("y ~ s + z", panel).params["s"]
    assert fit_terms("center(s)").params["center(s)"] == pytest.approx(expected)
    with assert_raises_code("nonlinear_score_term", "bs(s"):
        fit_terms("bs(s, df=3)")
