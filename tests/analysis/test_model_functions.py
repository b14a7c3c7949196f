"""Estimates, standard errors and refusals of `probdem.fit`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from assertions import assert_raises_code, assert_warns_code
from scipy import special
from statsmodels.sandbox.regression.gmm import IV2SLS

import probdem
from probdem.analysis.estimators.custom import jackknife

KEYS = {"country": "cow", "system": "cow"}


def fit_ols(data):
    x = np.column_stack([np.ones(len(data)), data["s"], data["z"]])
    params = pd.Series(np.linalg.lstsq(x, data["y"])[0], ["Intercept", "s", "z"])
    return probdem.ModelOutput(params, np.linalg.inv(x.T @ x), len(data))


def strip_metadata(result):
    return probdem.ModelOutput(result.params, result.cov_params(), result.nobs)


@pytest.fixture(scope="module")
def complete_panel(simulated_panel):
    return simulated_panel.take(simulated_panel.data["z"].notna())


@pytest.mark.parametrize("error", ["row", "shared"])
def test_linear_function_matches_regress(make_grid, make_measure, error):
    rng = np.random.default_rng(0)
    keys = make_grid(60, 10)
    true_scores, y_noise, z_noise = rng.normal(size=(3, len(keys)))
    measure = make_measure("s", keys, true_scores, rng, n_draws=200)
    if error == "shared":
        draws = np.outer(true_scores, 1 + 0.1 * rng.normal(size=200)) + 0.1 * rng.normal(size=200)
        measure = probdem.Draws("s", keys, draws, error="shared")
    data = keys.assign(y=true_scores + y_noise, z=true_scores + z_noise)
    panel = probdem.attach(data, measure, **KEYS)
    steps = []
    fit = probdem.fit(panel, fit_ols, calibrate="s ~ z", progress=lambda *step: steps.append(step))
    expected = probdem.regress("y ~ s + z", panel)
    np.testing.assert_allclose(fit.params, expected.params, atol=1e-10)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=0.04)
    if error == "shared":
        variances = [f.estimates.posterior_covariance[1, 1] for f in (fit, expected)]
        assert variances[0] == pytest.approx(variances[1], rel=0.03)
    assert steps == [(index + 1, len(steps)) for index in range(len(steps))]


def test_std_error_includes_the_sampling_error_of_the_calibration(make_grid, make_measure):
    rng = np.random.default_rng(0)
    keys = make_grid(100, 10)
    true_scores, z_noise = rng.normal(size=(2, len(keys)))
    measure = make_measure("s", keys, true_scores, rng, reliability=0.5, n_draws=200)
    data = keys.assign(y=true_scores, z=true_scores + 0.7 * z_noise)
    panel = probdem.attach(data, measure, **KEYS)
    fit = probdem.fit(panel, lambda d: smf.ols("y ~ s + z", d).fit(), calibrate="s ~ z")
    np.testing.assert_allclose(fit.bse, probdem.regress("y ~ s + z", panel).bse, rtol=0.03)


def test_one_step_jackknife_equals_refitting_for_least_squares(complete_panel):
    panel = complete_panel.take(complete_panel.data["cow"] < 100)
    one_step = probdem.fit(panel, lambda d: smf.ols("y ~ s + z", d).fit(), calibrate="s ~ z")
    refitted = probdem.fit(panel, fit_ols, calibrate="s ~ z")
    np.testing.assert_allclose(one_step.bse, refitted.bse, rtol=0.005)


def test_composition_of_statsmodels_results_matches_regress(simulated_panel):
    fit = probdem.fit(
        simulated_panel, lambda d: smf.ols("y ~ s + z", d).fit(), method="composition"
    )
    expected = probdem.regress("y ~ s + z", simulated_panel, method="composition", vcov="iid")
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy())
    assert fit.nobs == expected.nobs


def test_rubins_rules_with_barnard_rubin_degrees_of_freedom(make_grid):
    keys = make_grid(2, 1)
    measure = probdem.Draws("s", keys, [[1, 2, 3], [1, 2, 3]], error="row")

    def fit_mean(data):
        return probdem.ModelOutput(pd.Series({"b": data["s"].mean()}), [[1]], 2, df=7)

    fit = probdem.fit(probdem.attach(keys, measure, **KEYS), fit_mean, method="composition")
    actual = [fit.params["b"], fit.cov_params().loc["b", "b"], fit.df["b"]]
    np.testing.assert_allclose(actual, [2, 2.3333, 1.7243], atol=5e-5)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("has_metadata", [True, False])
def test_high_leverage_clusters_reduce_df_or_remove_the_std_error(simulated_panel, has_metadata):
    data = simulated_panel.data
    one, two = data["w"] * (data["cow"] == 40), data["w"] * data["cow"].isin([41, 42])
    panel = simulated_panel.with_data(data.assign(one=one, two=two))

    def fit_model(data):
        result = smf.ols("y ~ s + one + two", data).fit()
        return result if has_metadata else strip_metadata(result)

    with assert_warns_code("high_leverage_clusters", "for one"):
        fit = probdem.fit(panel, fit_model, calibrate="s ~ one + two")
    assert np.isnan(fit.bse["one"])
    assert fit.df["two"] < 2 < 20 < fit.df["s"]


def test_cluster_dummies_and_their_intercept_have_no_std_error(complete_panel):
    panel = complete_panel.take(complete_panel.data["cow"] < 100)

    def fit_with_dummies(data):
        result = smf.ols("y ~ s + C(cow)", data).fit()
        # Unlike the true covariance, this one does not reveal the reference cluster.
        return probdem.ModelOutput(result.params, np.eye(len(result.params)) / len(data), len(data))

    with assert_warns_code("high_leverage_clusters", "Intercept"):
        fit = probdem.fit(panel, fit_with_dummies, calibrate="s ~ 1 | cow")
    assert fit.bse.dropna().index.tolist() == ["s"]


@pytest.mark.parametrize(
    ("formula", "equivalent_formula"),
    [
        ("y ~ s + z + C(year)", "y ~ s + z | year"),
        ("y ~ s * z + np.log(w) + kind", "y ~ s * z + log(w) + kind"),
        ("y ~ I(2 * s) + z", "y ~ I(2 * s) + z"),
    ],
)
def test_calibration_adds_the_models_terms_and_weights(
    simulated_panel, formula, equivalent_formula
):
    fit = probdem.fit(
        simulated_panel, lambda d: smf.wls(formula, d, weights=d["w"]).fit(), calibrate="s ~ 1"
    )
    expected = probdem.regress(equivalent_formula, simulated_panel, weights="w")
    np.testing.assert_allclose(fit.params["z"], expected.params["z"], rtol=1e-8)
    np.testing.assert_allclose(fit.bse["z"], expected.bse["z"], rtol=0.05)
    assert fit.nobs == len(fit.rows) == expected.nobs


def test_instruments_are_matched_by_value(complete_panel):
    def fit_two_stage(data):
        return IV2SLS(data["y"], data[["s"]].assign(c=1.0), data[["z"]].assign(c=1.0)).fit()

    fit = probdem.fit(complete_panel, fit_two_stage, calibrate="s ~ 1")
    expected = probdem.regress("y ~ 1 | s ~ z", complete_panel)
    assert fit.params["s"] == pytest.approx(expected.params["s"])


def test_clusters_are_matched_by_value(complete_panel):
    def fit_clustered(data):
        return smf.ols("y ~ s", data).fit(cov_type="cluster", cov_kwds={"groups": data["year"]})

    fit = probdem.fit(complete_panel, fit_clustered, calibrate="s ~ 1")
    assert fit.glance()["clusters"] == {"year": 20}
    with assert_raises_code("unsupported_covariance", "cow"):
        probdem.fit(complete_panel, fit_clustered, method="mean", cluster="cow")
    fit = probdem.fit(complete_panel, fit_clustered, calibrate="s ~ 1", cluster="cow")
    with assert_warns_code("unsupported_covariance", "cow"):
        fit.refit("mean")


@pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
def test_random_effect_adds_group_means_and_sets_the_clusters(complete_panel):
    def fit_mixed(data):
        result = smf.ols("y ~ s + z", data).fit()
        result.model.groups = data["region"]  # as in MixedLM, which is slow to refit
        return result

    fit = probdem.fit(complete_panel, fit_mixed, calibrate="s ~ z")
    assert list(fit.glance()["clusters"]) == ["region"]
    labels = {name.text for name in fit.result.report.model.design.coefficient_names}
    assert {"ave(s, region)", "ave(z, region)"} <= labels


@pytest.mark.parametrize(("cov_type", "value"), [("hac-groupsum", "lag 7"), ("HAC", "HAC")])
def test_unsupported_covariance_is_refused(complete_panel, cov_type, value):
    def fit_model(data):
        options = {"maxlags": 7, "time": data["year"].to_numpy(int) - 1971}
        return smf.ols("y ~ s", data).fit(cov_type=cov_type, cov_kwds=options)

    with assert_raises_code("unsupported_covariance", value):
        probdem.fit(complete_panel, fit_model, calibrate="s ~ 1")


@pytest.mark.parametrize(
    ("formula", "code", "value"),
    [
        ("y ~ twice + z", "score_not_used", "column s"),
        ("y ~ s + z + average", "derived_column", "average"),
        ("y ~ s", "calibration_mismatch", " z,"),
        ("y ~ s + z + inside", "calibration_mismatch", "inside"),
        ("y ~ I(s > 0) + z", "too_few_draws", "I(s > 0)"),
        ("y ~ np.sinc(s) + z", "nonlinear_score_term", "np.sinc(s)"),
        ("s ~ z", "unsupported_model", " s "),
    ],
    ids=["copy", "group_mean", "surplus", "unresolved", "threshold", "foreign", "outcome"],
)
def test_model_that_cannot_be_calibrated_is_refused(simulated_panel, formula, code, value):
    data = simulated_panel.data
    data = data.assign(twice=2 * data["s"], average=data.groupby("cow")["s"].transform("mean"))
    with assert_raises_code(code, value):
        probdem.fit(
            simulated_panel.with_data(data),
            lambda d: smf.ols(formula, d.assign(inside=d["w"])).fit(),
            calibrate="s ~ z",
        )


def test_results_are_invariant_to_row_order_names_and_units(simulated_panel, monkeypatch):
    """With two-way clusters, whose groups are merged for the refits."""

    def estimate_slope(panel, control):
        def fit_logit(data):
            x = np.column_stack([np.ones(len(data)), data["s"], data[control]])
            params = np.zeros(3)
            for _ in range(6):
                p = special.expit(x @ params)
                covariance = np.linalg.inv(x.T * (p * (1 - p)) @ x)
                params = params + covariance @ x.T @ (data["event"].to_numpy() - p)
            return probdem.ModelOutput(pd.Series(params, ["c", "s", control]), covariance, len(x))

        fit = probdem.fit(panel, fit_logit, calibrate=f"s ~ {control}", cluster=["cow", "year"])
        return [fit.params["s"], fit.bse["s"], fit.df["s"]]

    monkeypatch.setattr(jackknife, "MAX_REFITS_PER_GROUPING", 30)
    shuffled = simulated_panel.take(np.random.default_rng(0).permutation(len(simulated_panel.data)))
    shuffled = shuffled.with_data(shuffled.data.assign(a=50 - 1000 * shuffled.data["z"]))
    np.testing.assert_allclose(
        estimate_slope(shuffled, "a"), estimate_slope(simulated_panel, "z"), rtol=1e-6
    )


@pytest.mark.parametrize(
    ("options", "code", "value"),
    [
        ({}, "missing_argument", "calibrate"),
        ({"method": "mean", "inputs": "z"}, "missing_argument", "inputs"),
        ({"calibrate": "z ~ s"}, "invalid_argument", "got z"),
        ({"calibrate": "s ~ 1 | z ~ w"}, "invalid_argument", "instrument"),
        ({"calibrate": "s ~ z", "draws": 7}, "invalid_argument", 7),
        ({"calibrate": "s ~ 1"}, "calibration_mismatch", " z,"),
    ],
    ids=["no_calibrate", "inputs", "left_side", "instruments", "draws", "undeclared"],
)
def test_invalid_options_are_refused(complete_panel, options, code, value):
    with assert_raises_code(code, value):
        probdem.fit(complete_panel, fit_ols, **options)


def test_undeclared_score_is_withheld_from_the_function(simulated_panel):
    with assert_raises_code("model_function_failed", "(s_lag1)"):
        probdem.fit(
            simulated_panel, lambda d: smf.ols("y ~ s + s_lag1", d).fit(), calibrate="s ~ 1"
        )


@pytest.mark.parametrize("method", ["calibrated", "composition", "mean"])
def test_function_that_ignores_its_input_is_refused(complete_panel, method):
    output = probdem.ModelOutput(pd.Series({"b": 1.0}), [[1]], len(complete_panel.data))
    with assert_raises_code("score_not_used", "column s"):
        probdem.fit(complete_panel, lambda _: output, calibrate="s ~ z", method=method)


@pytest.mark.parametrize(
    ("output", "code"),
    [
        ("text", "invalid_model_output"),
        (probdem.ModelOutput(pd.Series({"s": 1}), np.eye(2), 9), "invalid_model_output"),
        (probdem.ModelOutput(pd.Series({"s": np.nan}), [[1]], 9), "model_function_failed"),
        (probdem.ModelOutput(pd.Series({"s": 1}), [[-1]], 9), "model_function_failed"),
    ],
    ids=["type", "shape", "estimate", "variance"],
)
def test_invalid_output_is_refused(simulated_panel, output, code):
    with assert_raises_code(code):
        probdem.fit(simulated_panel, lambda _: output, method="mean")


@pytest.mark.filterwarnings("ignore:Maximum Likelihood optimization failed")
def test_unconverged_model_is_refused(simulated_panel):
    with assert_raises_code("model_function_failed"):
        probdem.fit(
            simulated_panel,
            lambda d: smf.logit("event ~ s", d).fit(disp=0, maxiter=1),
            method="mean",
        )


def test_failure_on_one_draw_is_an_error(simulated_panel):
    def raise_on_draw(data):
        if data["s"].equals(simulated_panel.draw(3)["s"]):
            raise ZeroDivisionError("singular")
        return fit_ols(data.dropna())

    with assert_raises_code("model_function_failed", "draw 3", "ZeroDivisionError: singular"):
        probdem.fit(simulated_panel, raise_on_draw, method="composition")


def test_draws_with_different_terms_are_not_pooled(simulated_panel):
    names = iter("abcdef")

    def fit_mean(data):
        return probdem.ModelOutput(pd.Series({next(names): data["s"].mean()}), [[1]], len(data))

    with assert_raises_code("inconsistent_terms", "draw 1", "a, b"):
        probdem.fit(simulated_panel, fit_mean, method="composition")


def test_score_dependent_sample_is_reported(complete_panel):
    def fit_positive_rows(data):
        return fit_ols(data[data["s"] > 0])

    counts = [(complete_panel.draw(index)["s"] > 0).sum() for index in range(6)]
    with assert_warns_code("score_dependent_sample", min(counts), max(counts)):
        probdem.fit(complete_panel, fit_positive_rows, method="composition")
    with assert_raises_code("score_dependent_sample", counts[0]):
        probdem.fit(complete_panel, fit_positive_rows, calibrate="s ~ z")


def test_function_that_drops_rows_gets_a_warning(complete_panel):
    with assert_warns_code("sample_size_mismatch", len(complete_panel.data)):
        probdem.fit(complete_panel, lambda d: fit_ols(d[d["year"] > 1980]), calibrate="s ~ z")
