import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from assertions import assert_raises_code, assert_warns_code
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")

METHODS = ["calibrated", "composition", "mean"]
VALUE_COLUMNS = ["estimate", "std_error"]
MODELS = [
    ("y ~ s * z + kind | cow[year] + year", "gaussian"),
    ("y ~ w | cow | s ~ z", "gaussian"),
    ("y ~ l(s, 0:1) + d(z) + l(y) + i(year, w) + factor(cow)", "gaussian"),
    ("event ~ s * z + I(s^2) + kind + flag", "logit"),
    ("event ~ s * s_lag1 + z + factor(year) | cow", "probit"),
    ("count ~ s + scale(z) + offset(log(w)) | region^year", "poisson"),
]


def assert_close(actual, expected, rtol=1e-6):
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), rtol, 1e-9)


@pytest.fixture(scope="module")
def logit(simulated_panel):
    return probdem.regress("event ~ s * z + I(s^2) + kind", simulated_panel, family="logit")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_predictions_do_not_depend_on_the_input_format(simulated_panel, formula, family, method):
    fit = probdem.regress(formula, simulated_panel, family=family, method=method)
    expected = fit.predict()
    rows = simulated_panel.data.iloc[fit.rows]
    assert expected.index.equals(rows.index)
    assert_close(fit.predict(rows.iloc[::-1].reset_index(drop=True))[::-1], expected)
    assert_close(fit.predict(rows.drop(columns=simulated_panel.latent)), expected)
    assert_close(fit.predict(simulated_panel).iloc[fit.rows], expected)
    assert_close(fit.average_predictions()["estimate"], expected["estimate"].mean())
    assigned = fit.predict(rows.assign(s=0.7))["estimate"]
    assert_close(fit.predict(at={"s": 0.7})["estimate"], assigned)
    assert_close(fit.average_predictions({"s": 0.7})["estimate"], assigned.mean())
    assert fit.average_slopes()[VALUE_COLUMNS].notna().all(axis=None)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_external_delta_method_reproduces_average_slopes(simulated_panel, formula, family, method):
    """marginaleffects perturbs the data, and then each param."""
    fit = probdem.regress(formula, simulated_panel, family=family, method=method)
    rows = simulated_panel.data.iloc[fit.rows]
    perturbed_rows = pd.concat([rows.assign(s=rows["s"] + step) for step in (1e-4, -1e-4)])
    params, covariance = fit.prediction_params()
    actual = fit.average_slopes("s").iloc[0]

    def compute_slope(trial_params):
        return (
            np.subtract(*np.split(fit.predict_with(trial_params, perturbed_rows), 2)).mean() / 2e-4
        )

    assert_close(compute_slope(params), actual["estimate"], 1e-5)
    if len(params) < 12:
        gradient = [
            (compute_slope(params + step) - compute_slope(params - step)) / 2e-3
            for step in 1e-3 * np.eye(len(params))
        ]
        assert_close((gradient @ covariance @ gradient) ** 0.5, actual["std_error"], 1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_linear_slope_equals_coefficient(simulated_panel, method):
    fit = probdem.regress(
        "y ~ s + z + kind + flag + event | cow + year", simulated_panel, method=method
    )
    slopes = fit.average_slopes()
    assert list(slopes["contrast"]) == ["dY/dX", "dY/dX", "b - A", "c - A", "True - False", "1 - 0"]
    assert_close(slopes.iloc[:, 2:], fit.tidy().iloc[:, 1:], 1e-5)
    assert_close(fit.contrast("s", [1, 3])[VALUE_COLUMNS], 2 * fit.tidy()[VALUE_COLUMNS][:1])


def test_slope_measures_a_permanent_change(simulated_panel):
    fit = probdem.regress("y ~ l(s, 0:1) + d(z) + l(y) + ave(s, cow) + I(w > 1)", simulated_panel)
    slopes = fit.average_slopes().set_index("term")["estimate"]
    params = fit.params
    expected = {"s": params["l(s, 0)"] + params["l(s, 1)"] + params["ave(s, cow)"]}
    expected |= params[["d(z)", "l(y)", "ave(s, cow)", "I(w > 1)"]].to_dict()
    assert slopes.to_dict() == pytest.approx(expected, rel=1e-6)
    with assert_raises_code("undefined_slope", "I(w > 1)"):
        fit.average_slopes("w")
    with assert_raises_code("time_varying_change"):
        fit.predict(simulated_panel.data.assign(z=simulated_panel.data["w"]))
    with assert_raises_code("sample_dependent_term", "ave(s, cow)"):
        fit.predict(pd.DataFrame({"s": [0], "z": 0, "y": 0, "w": 1, "cow": 40}))


def test_slope_excludes_discontinuities(simulated_panel):
    fit = probdem.regress("y ~ s + count + ifelse(count > 0, w, 0)", simulated_panel, method="mean")
    assert_close(fit.average_slopes("count")["estimate"], fit.params["count"])


def test_assigned_score_is_exact_and_observed_score_is_integrated(simulated_panel):
    fit = probdem.regress("count ~ s", simulated_panel, family="poisson", method="composition")
    intercept, slope = fit.params
    draws = np.array([simulated_panel.draw(index)["s"] for index in range(simulated_panel.n_draws)])
    assert_close(
        fit.predict(pd.DataFrame({"s": [0, 2]}))["estimate"],
        np.exp([intercept, intercept + 2 * slope]),
    )
    expected = np.exp(
        intercept + slope * draws.mean(axis=0) + slope**2 * draws.var(axis=0, ddof=1) / 2
    )
    assert_close(fit.predict()["estimate"], expected)


def test_calibrated_predictions_reproduce_group_means(simulated_panel):
    fit = probdem.regress("count ~ s * z | cow", simulated_panel, family="poisson")
    rows = simulated_panel.data.iloc[fit.rows]
    with assert_warns_code("high_leverage_clusters"):
        by_country = fit.average_predictions(by="cow")
    assert_close(by_country["estimate"], rows.groupby("cow")["count"].mean())
    assert by_country["conf_low"].isna().all()


@pytest.mark.parametrize("method", ["calibrated", "mean"])
def test_fixed_effects_and_dummies_give_equal_slopes(simulated_panel, method):
    fits = [
        probdem.regress(f"event ~ s + z {effects}", simulated_panel, family="logit", method=method)
        for effects in ("| cow + year", "+ factor(year) | cow", "+ factor(cow) + factor(year)")
    ]
    first, *others = (fit.average_slopes() for fit in fits)
    for other in others:
        assert_close(other["estimate"], first["estimate"], 1e-5)
        assert_close(
            other["std_error"], first["std_error"], 0.06
        )  # the small-sample factors differ


@settings(max_examples=10, deadline=None, derandomize=True)
@given(shift=st.floats(-2000, 2000), unit=st.sampled_from([1e-6, 0.1, 1e8]))
def test_effects_are_invariant_to_affine_transformation_of_a_control(simulated_panel, shift, unit):
    rescaled_panel = simulated_panel.with_data(
        simulated_panel.data.assign(z=(simulated_panel.data["z"] + shift) * unit)
    )
    original, rescaled = (
        probdem.regress("event ~ s + z | cow", panel, family="logit")
        for panel in (simulated_panel, rescaled_panel)
    )
    assert_close(
        rescaled.average_slopes()[VALUE_COLUMNS].mul([1, unit], axis=0),
        original.average_slopes()[VALUE_COLUMNS],
        1e-4,
    )
    assert_close(
        *(fit.average_predictions({"s": [0, 1]})[VALUE_COLUMNS] for fit in (original, rescaled)),
        1e-4,
    )


@settings(max_examples=15, deadline=None, derandomize=True)
@given(low=st.floats(-2, 2), gap=st.floats(0.01, 2), kind=st.sampled_from("Abc"))
def test_contrast_equals_difference_of_averages_and_integral_of_slopes(logit, low, gap, kind):
    at = {"kind": kind}
    contrast = logit.contrast("s", [low, low + gap], at=at)["estimate"]
    assert_close(
        contrast, np.diff(logit.average_predictions({"s": [low, low + gap]} | at)["estimate"])
    )
    nodes, weights = special.roots_sh_legendre(6)
    slopes = logit.average_slopes("s", at={"s": low + gap * nodes} | at)["estimate"]
    assert_close(contrast, gap * weights @ slopes, 1e-5)


def test_group_slopes_average_to_the_overall_slope(simulated_panel, logit):
    by_kind = logit.average_slopes("s", by="kind")
    shares = simulated_panel.data.iloc[logit.rows]["kind"].value_counts(normalize=True)[
        by_kind["kind"]
    ]
    assert_close(shares.to_numpy() @ by_kind["estimate"], logit.average_slopes("s")["estimate"])
    assert_close(
        pickle.loads(pickle.dumps(logit)).average_slopes("s", by="kind")[VALUE_COLUMNS],
        by_kind[VALUE_COLUMNS],
    )


def test_new_panel_retains_measurement_error(simulated_panel):
    early = simulated_panel.data["year"] < 1985
    fit = probdem.regress("y ~ s + I(s^2) + poly(w, 2)", simulated_panel.take(early))
    late = simulated_panel.take(~early)
    squares = np.mean([late.draw(index)["s"] ** 2 for index in range(late.n_draws)], axis=0)
    at_means = fit.predict(late.data)["estimate"]
    assert_close(
        fit.predict(late)["estimate"] - at_means,
        fit.params["I(s^2)"] * (squares - late.data["s"] ** 2),
    )


def test_unknown_and_dropped_levels_are_reported(simulated_panel):
    fit = probdem.regress("event ~ s + kind | cow", simulated_panel, family="logit")
    row = pd.DataFrame({"s": [0.0], "kind": "b", "cow": 40})
    with assert_warns_code("no_row_intervals", "cow"):
        assert fit.predict(row).iloc[0].isna().tolist() == [False, True, True, True]
    for change, code, value in [
        ({"kind": "d"}, "unknown_level", "'d'"),
        ({"cow": 999}, "unknown_level", "999"),
        ({"cow": 20}, "unknown_level", "cow"),
        ({"s": "high"}, "non_numeric_column", "high"),
    ]:
        with assert_raises_code(code, value):
            fit.predict(row.assign(**change))
    with assert_raises_code("unknown_column", "kind"):
        fit.predict(row.drop(columns="kind"))
    with assert_warns_code("dropped_level", "cow"):
        assert fit.predict(simulated_panel, level=None)["estimate"].notna().sum() == fit.nobs
    assert fit.predict(row.assign(kind=None))["estimate"].isna().all()


def test_disconnected_fixed_effects_are_not_identified(simulated_panel):
    data = simulated_panel.data
    disconnected = simulated_panel.take((data["cow"] < 200) == (data["year"] < 1980))
    fit = probdem.regress("y ~ s | cow + year", disconnected)
    with assert_raises_code("effect_not_identified"):
        fit.predict(pd.DataFrame({"s": [0], "cow": 40, "year": 1985}))


@pytest.mark.parametrize(
    ("call", "code", "value"),
    [
        (lambda fit: fit.average_slopes("gdp"), "unknown_term", "gdp"),
        (lambda fit: fit.average_slopes(at={"kind": "x"}), "unknown_level", "'x'"),
        (lambda fit: fit.average_slopes(at={"z": []}), "invalid_argument", "[]"),
        (lambda fit: fit.average_slopes(at={"z": "high"}), "non_numeric_column", "high"),
        (lambda fit: fit.average_slopes(by="s"), "invalid_score_use", " s;"),
        (
            lambda fit: fit.average_slopes(at={"kind": "b"}, by="kind"),
            "conflicting_arguments",
            "kind",
        ),
        (lambda fit: fit.average_slopes(weights="y"), "invalid_weights", " y "),
        (lambda fit: fit.average_slopes(scale="odds"), "invalid_argument", "odds"),
        (lambda fit: fit.contrast("z", [1]), "invalid_argument", " z,"),
        (lambda fit: fit.predict([1, 2]), "invalid_argument", "list"),
        (lambda fit: fit.predict(at={"s": [0, 1]}), "invalid_argument", "at "),
        (lambda fit: fit.predict_with(np.zeros(8)), "invalid_argument", 8),
    ],
)
def test_invalid_requests_raise_codes(logit, call, code, value):
    with assert_raises_code(code, value):
        call(logit)


def test_custom_fit_has_marginal_effects_but_no_predictions(simulated_panel):
    fit = probdem.fit(simulated_panel, lambda data: smf.ols("y ~ s * w", data).fit(), method="mean")
    assert_close(
        fit.marginal_effect("s", {"w": 2})[VALUE_COLUMNS],
        fit.hypothesis("s + 2 * s:w")[VALUE_COLUMNS],
    )
    assert fit.glance()["nobs"] == len(simulated_panel.data) and fit.glance()["r2"] is None
    with assert_raises_code("predictions_unavailable"):
        fit.average_slopes()


def test_absorbed_moderator_has_no_main_effect(simulated_panel):
    fit = probdem.regress("y ~ s + s:region + z | cow + year[region]", simulated_panel)
    assert list(fit.average_slopes()["term"]) == ["s", "z"]
    at = {"region": [1, 5]}
    assert_close(
        fit.average_slopes("s", at=at)[VALUE_COLUMNS], fit.marginal_effect("s", at)[VALUE_COLUMNS]
    )
    with assert_raises_code("effect_not_identified", "region"):
        fit.contrast("region", [1, 5])
    with assert_raises_code("effect_not_identified", "region"):
        fit.average_predictions(at)


def test_probability_intervals_stay_in_the_unit_interval(logit):
    extreme = {"s": -6, "z": 9, "kind": "b"}
    for table in (logit.predict(pd.DataFrame([extreme])), logit.average_predictions(extreme)):
        estimate, std_error, low, high = table.loc[0, [*VALUE_COLUMNS, "conf_low", "conf_high"]]
        assert 0 <= low < estimate < high <= 1 and min(estimate, 1 - estimate) < std_error
    link_scale = logit.predict(pd.DataFrame([extreme]), scale="index").drop(columns="std_error")
    assert_close(
        logit.predict(pd.DataFrame([extreme]))[link_scale.columns], special.expit(link_scale)
    )


def test_shifted_score_propagates_error_through_nonlinear_terms(simulated_panel):
    panel = simulated_panel
    fit = probdem.regress("count ~ s + I(s^2)", panel, family="poisson", method="composition")
    shifted_draws = np.array([panel.draw(index)["s"] + 1 for index in range(panel.n_draws)])
    log_means = np.polynomial.polynomial.polyval(shifted_draws, fit.params.to_numpy())
    expected = np.exp(log_means.mean(axis=0) + log_means.var(axis=0, ddof=1) / 2)
    assert_close(fit.predict(panel.data.eval("s = s + 1"))["estimate"], expected)


def test_values_outside_a_functions_domain_are_rejected(simulated_panel):
    fit = probdem.regress("y ~ s + log(w)", simulated_panel)
    with assert_raises_code("non_finite_term", fit.nobs):
        fit.average_predictions({"w": -1})


def test_grid_size_is_limited(logit):
    with assert_raises_code("limit_exceeded", "10,100"):
        logit.marginal_effect("s", {"s": range(101), "z": range(100)})


def test_group_count_is_limited(simulated_panel, monkeypatch):
    data = pd.concat([simulated_panel.data[["cow", "year", "y", "w"]]] * 2, ignore_index=True)
    panel = probdem.attach(
        data.assign(row=data.index), simulated_panel.measures[0], country="cow", system="cow"
    )
    fit = probdem.regress("y ~ w", panel)
    with assert_raises_code("limit_exceeded", f"{len(data):,}"):
        fit.average_predictions(by="row")
    monkeypatch.setattr("probdem.analysis.results.effects.averages._MAX_CELLS", 10 * len(data))
    with assert_raises_code("limit_exceeded", "year", 11):
        fit.average_predictions(by="year")
