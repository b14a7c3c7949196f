"""Regressions on a measure of which only a mean and an sd are known."""

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code, assert_warns_code

import probdem
from probdem import plots
from probdem.analysis.estimators.protocol import ApproximateFit
from probdem.analysis.estimators.sensitivity.substitution import has_additive_error
from probdem.analysis.estimators.sensitivity.union_interval import ShiftedEstimates
from probdem.draws.published.error_model import ErrorModel

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
N_UNITS, N_YEARS = 250, 16
LAGS = np.abs(np.subtract.outer(np.arange(N_YEARS), np.arange(N_YEARS)))
PRIOR_COVARIANCE = 0.4 + 0.6 * 0.8**LAGS
POSTERIOR_COVARIANCE = np.linalg.inv(np.linalg.inv(PRIOR_COVARIANCE) + np.eye(N_YEARS) / 0.49)
KEYS = {"country": "unit", "system": "unit"}
TWO_WAY_FORMULA = "y ~ x + z | unit + year"


def build_keys(unit_count):
    years = np.tile(2000 + np.arange(N_YEARS), unit_count)
    return pd.DataFrame({"unit": np.arange(unit_count).repeat(N_YEARS), "year": years})


@pytest.fixture(scope="module")
def data():
    """The true score, its mean and sd under each kind of error model, and y = score + z."""
    rng = np.random.default_rng(3)
    true_scores, error, noise = (
        rng.multivariate_normal(np.zeros(N_YEARS), covariance, N_UNITS)
        for covariance in (PRIOR_COVARIANCE, 0.4**LAGS, np.eye(N_YEARS))
    )
    classical = (true_scores + 0.45 * error).ravel()
    z = 0.6 * true_scores.ravel() + 0.5 * rng.normal(size=true_scores.size)
    return build_keys(N_UNITS).assign(
        true_score=true_scores.ravel(),
        classical=classical,
        classical_sd=0.45,
        independent=classical / 1.2025,
        independent_sd=(0.2025 / 1.2025) ** 0.5,
        dynamic=((true_scores + 0.7 * noise) / 0.49 @ POSTERIOR_COVARIANCE).ravel(),
        dynamic_sd=np.tile(POSTERIOR_COVARIANCE.diagonal() ** 0.5, N_UNITS),
        z=z,
        y=true_scores.ravel() + z + 0.1 * rng.normal(size=true_scores.size),
    )


def build_measure(data, column, name="x", **options):
    defaults = {"mean": column, "sd": f"{column}_sd", "draws": 40} | KEYS
    return probdem.Draws.from_summary(name, data, **(defaults | options))


def build_stated_measure(data, kind, **options):
    return build_measure(data, kind, kind=kind, persistence=0.4, **options)


def fit_regression(formula, data, *measures, **options):
    return probdem.regress(formula, probdem.attach(data, measures, lags=1, **KEYS), **options)


@pytest.fixture(scope="module")
def unstated_fit(data):
    return fit_regression(TWO_WAY_FORMULA, data, build_measure(data, "classical"))


@pytest.mark.parametrize("kind", ["dynamic", "independent", "classical"])
def test_stated_error_model_is_corrected(data, kind):
    measure = build_stated_measure(data, kind)
    fit = fit_regression(TWO_WAY_FORMULA, data, measure)
    assert fit.params.to_numpy() == pytest.approx([1, 1], abs=0.07)
    assert not fit.result.sensitivity.has_union_intervals
    assert str(ErrorModel(kind, 0.4)) in fit.notes[0]
    assert fit.mc_error.isna().all()
    uncorrected = fit_regression(f"y ~ {kind} + z | unit + year", data, measure, inputs=kind)
    assert fit.refit("mean").params.to_numpy() == pytest.approx(uncorrected.params.to_numpy())
    assert uncorrected.params["z"] > 1.15


def test_classical_error_gives_the_errors_in_variables_estimator(data):
    within = data - data.groupby("unit").transform("mean")
    x, y = within[["classical", "z"]].to_numpy(), within["y"].to_numpy()
    error_moment = N_UNITS * 0.45**2 * (N_YEARS - np.sum(0.4**LAGS) / N_YEARS)
    expected = np.linalg.solve(x.T @ x - np.diag([error_moment, 0]), x.T @ y)
    measure = build_stated_measure(data, "classical", draws=400)
    fit = fit_regression("y ~ x + z | unit", data, measure)
    assert fit.params.to_numpy() == pytest.approx(expected, rel=0.005)


def test_outcome_with_classical_error_is_not_corrected(data):
    fit = fit_regression("x ~ z | unit", data, build_stated_measure(data, "classical"))
    assert fit.params["z"] == pytest.approx(fit.refit("mean").params["z"])


def test_smoothed_outcome_recovers_the_contemporaneous_effect():
    rng, unit_count = np.random.default_rng(9), 600
    z, innovations, noise = rng.normal(size=(3, unit_count, N_YEARS))
    prior = 0.8**LAGS
    cholesky = np.linalg.cholesky(prior)
    true_scores = (0.8 * z + 0.6 * innovations) @ cholesky.T
    posterior = np.linalg.inv(np.linalg.inv(prior) + np.eye(N_YEARS))
    errors = np.linalg.cholesky(posterior) @ rng.normal(size=(unit_count, N_YEARS, 100))
    draws = (((true_scores + noise) @ posterior)[:, :, None] + errors).reshape(-1, 100)
    keys = build_keys(unit_count)
    measure = probdem.Draws("x", keys, draws, error="row")
    fit = fit_regression("x ~ z", keys.assign(z=z.ravel()), measure)
    assert fit.params["z"] == pytest.approx(0.8 * cholesky.diagonal().mean(), rel=0.1)
    assert fit.refit("mean").params["z"] < 0.65 * fit.params["z"]


def test_oversmoothed_outcome_is_refused_if_dynamic_and_warned_of_if_unstated(data):
    z = np.random.default_rng(5).normal(size=(N_UNITS, N_YEARS))
    smoothed_effect = (z @ POSTERIOR_COVARIANCE / 0.49).ravel()
    table = data.assign(z=z.ravel(), dynamic=data["dynamic"] + smoothed_effect)
    with assert_raises_code("oversmoothed_outcome", " z "):
        fit_regression("x ~ z | unit", table, build_stated_measure(table, "dynamic"))
    with assert_warns_code("oversmoothed_outcome", " z "):
        fit_regression("x ~ z | unit", table, build_measure(table, "dynamic", persistence=0.4))


def test_lagged_outcome_requires_classical_error(data):
    fit = fit_regression("x ~ x_lag1", data, build_stated_measure(data, "classical"))
    assert fit.params["x_lag1"] == pytest.approx(0.88, abs=0.02)
    assert fit.refit("mean").params["x_lag1"] < 0.82
    with assert_raises_code("same_posterior", "x_lag1"):
        fit_regression("x ~ x_lag1", data, build_stated_measure(data, "dynamic"))
    with assert_raises_code("same_posterior", "kind and persistence"):
        fit_regression("x ~ x_lag1", data, build_measure(data, "classical"))


def test_nonlinear_terms_and_derived_measures_are_corrected(data):
    measure = build_stated_measure(data, "classical")
    change = data.groupby("unit")["true_score"].diff(3)
    table = data.assign(y=data["true_score"] ** 2, change=change)
    fit = fit_regression("y ~ I(x^2) | unit", table, measure)
    assert fit.params.iloc[0] == pytest.approx(1, abs=0.07)
    derived = measure.change(3)
    fit = fit_regression("change ~ x_change3 | year", table, derived)
    assert fit.params.iloc[0] == pytest.approx(1, abs=0.05)
    assert str(derived.derivation) in fit.cite()
    assert f"seed {measure.published.seed}" in fit.cite()


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        *[(terms, True) for terms in ("x + z", "log(x + 20)", "I(-2 * (x - x_lag1) / 3)")],
        *[(terms, False) for terms in ("I(x^2)", "x * z", "I(x * x_lag1)", "I(1 / (x + 20))")],
    ],
)
def test_additive_error_requires_linear_or_logarithmic_terms(data, terms, expected):
    measure = build_stated_measure(data, "classical")
    design = fit_regression(f"y ~ {terms}", data, measure, method="mean").model.design
    assert has_additive_error(design, measure) is expected


def test_input_control_is_not_counted_as_independent_evidence(data):
    rng = np.random.default_rng(4)
    items = data["true_score"].to_numpy() + 0.8 * rng.normal(size=(2, len(data)))
    table = data.assign(
        item=items[0], copy=items[0], m=items.mean(axis=0), m_sd=0.32**0.5, y=data["true_score"]
    )
    measure = build_measure(table, "m", kind="classical", persistence=0, inputs="item")
    fit = fit_regression("y ~ x + copy | unit", table, measure)
    assert fit.facts["Controls that are inputs"] == "copy"
    assert fit.params.to_numpy() == pytest.approx([1, 0], abs=0.07)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_interval_is_the_union_and_p_value_the_largest(unstated_fit, level):
    table = unstated_fit.sensitivity(level)
    assert set(table["kind"]) == {"dynamic", "independent", "classical"}
    reported = table.query("reported")["estimate"].tolist()
    assert reported == pytest.approx(unstated_fit.params.tolist())
    expected = table.groupby("term").agg({"conf_low": "min", "conf_high": "max", "p_value": "max"})
    for actual in (
        unstated_fit.tidy(level),
        unstated_fit.hypothesis(["x", "z"], level),
        unstated_fit.average_slopes(level=level),
    ):
        assert actual[list(expected)].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-4)
    assert (expected["conf_low"] < 1).all()
    assert (expected["conf_high"] > 1).all()
    assert "kind and persistence" in unstated_fit.notes[0]


def test_nonlinear_hypothesis_is_evaluated_under_each_error_model(unstated_fit):
    actual = unstated_fit.hypothesis("exp(x)", 1e-6)[["conf_low", "conf_high"]].to_numpy()[0]
    assert actual == pytest.approx(np.exp(unstated_fit.conf_int(1e-6).loc["x"].to_numpy()))


def test_null_between_two_error_models_is_not_rejected(unstated_fit):
    for hypothesis, is_rejected in [("x = 0.85", False), ("x = 0.2", True)]:
        p_value = unstated_fit.hypothesis(hypothesis)["p_value"].item()
        assert p_value < 0.05 if is_rejected else p_value == 1
        assert unstated_fit.wald(hypothesis)["p_value"].item() == pytest.approx(p_value)


def test_regression_table_shows_the_union(unstated_fit):
    low, high = unstated_fit.conf_int().loc["x"]
    assert f"[{low:.3f}, {high:.3f}]" in probdem.table(unstated_fit, "text")


def test_error_model_is_the_same_in_every_regression(data):
    measure = build_measure(data, "classical", kind="classical")
    assert measure.published.reported_model.persistence == pytest.approx(0.4, abs=0.12)
    tables = [
        fit_regression(formula, rows, measure).sensitivity().query("term == 'x'")
        for formula, rows in [("y ~ x", data), ("y ~ x + x_lag1 + z | unit", data[:800])]
    ]
    first, second = (table[["persistence", "reported"]].to_numpy().tolist() for table in tables)
    assert first == second


def test_inferred_error_model_at_most_triples_a_slope(data):
    table = data.assign(z=data["true_score"] + 0.1 * data["z"])
    fit = fit_regression("y ~ x + z", table, build_measure(table, "classical", kind="classical"))
    assert fit.params["x"] == pytest.approx(3 * fit.refit("mean").params["x"])


def test_inferred_error_is_at_most_two_thirds_of_the_within_unit_variance(data):
    table = data.assign(m=data["classical"] - data["true_score"], m_sd=0.45)
    bound = build_measure(table, "m").published.persistence_bounds["classical"]
    persistence = bound.min_plausible_persistence
    error_variance = 0.45**2 * (1 - np.mean(persistence**LAGS))
    assert error_variance / table.groupby("unit")["m"].var(ddof=0).mean() == pytest.approx(
        2 / 3, rel=1e-3
    )


@pytest.mark.parametrize("jitter", [0, 1e-3])
@pytest.mark.parametrize("kind", ["classical", "dynamic"])
def test_unchanged_runs_raise_the_minimum_persistence(kind, jitter):
    rng, table = np.random.default_rng(2), build_keys(N_UNITS)
    is_new = (rng.random(len(table)) < 0.2) | (table["year"] == 2000)
    values = rng.normal(size=len(table))[is_new.cumsum()] + jitter * rng.normal(size=len(table))
    summary = build_measure(table.assign(m=values, m_sd=0.3), "m", kind=kind).published
    assert 0.75 < summary.plausible_models[0].persistence < 0.81  # the truth is 0.8


def test_widening_applies_to_the_covariance_and_derived_effects(unstated_fit):
    std_errors = unstated_fit.bse
    assert np.sqrt(np.diag(unstated_fit.cov_params())) == pytest.approx(std_errors.to_numpy())
    for table in (unstated_fit.linear_combination({"x": 1}), unstated_fit.average_slopes()):
        assert table["std_error"].iloc[0] == pytest.approx(std_errors["x"], rel=0.01)
    assert unstated_fit.refit("mean").bse["x"] < std_errors["x"] / 5


def test_estimate_is_continuous_as_a_control_becomes_an_input(data):
    rng = np.random.default_rng(4)
    items = data["true_score"].to_numpy() + 0.8 * rng.normal(size=(3, len(data)))
    table = data.assign(a=items[0], b=items[1], m=items[:2].mean(axis=0), m_sd=0.32**0.5)
    measure = build_measure(table, "m", kind="classical", persistence=0, inputs=["a", "b"])
    slopes = []
    for weight in np.linspace(0, 1, 11):
        rows = table.assign(y=data["true_score"], z=weight * items[0] + (1 - weight) * items[2])
        slopes.append(fit_regression("y ~ x + z | unit", rows, measure).params["x"])
    assert np.abs(np.diff(slopes)).max() < 0.05
    assert slopes == pytest.approx([1] * 11, abs=0.12)


def test_filtered_mean_and_input_sources_follow_the_sorted_rows(data):
    table = data.assign(g_1=data["dynamic"], g_2=data["classical"])[::-1]
    options = {"inputs": "y", "input_sources": {"y": "survey"}, "filtered_mean": "z"}
    for measure in (
        build_measure(table, "dynamic", **options),
        probdem.Draws.from_table("x", table, values="g_*", **KEYS, **options),
    ):
        expected = measure.keys.astype(int).merge(data)["z"]
        assert measure.filtered_mean.tolist() == expected.tolist()
        assert measure.input_sources == {"y": "survey"}
    with assert_raises_code("conflicting_arguments", "filtered_mean"):
        build_stated_measure(data, "classical", **options)


def build_approximate_fit(**estimates):
    params = pd.Series(estimates, dtype=float)
    return ApproximateFit(params, pd.DataFrame(np.eye(len(params)), params.index, params.index))


def test_term_that_is_absent_under_one_error_model_is_refused():
    reported = build_approximate_fit(x=1, gdp=1)
    with assert_raises_code("inconsistent_terms", "gdp"):
        ShiftedEstimates.from_fits(
            None, build_approximate_fit(x=1), reported, reported.params.index
        )


def test_two_summaries_are_both_varied(data):
    table = data.assign(v=data["z"] + 0.1 * np.sin(np.arange(len(data)) ** 2.0), v_sd=0.07)
    x = build_measure(table, "classical", kind="classical")
    w = build_measure(table, "v", "w", kind="classical")
    fit = fit_regression("y ~ x + w | unit", table, x, w)
    assert (fit.conf_int()["conf_low"] < 1).all()
    assert (fit.conf_int()["conf_high"] > 1).all()
    assert len(plots.sensitivity(fit, "w").axes) == 2
    one_at_a_time = fit.sensitivity().query("term == 'x'")
    assert fit.conf_int().loc["x", "conf_high"] >= one_at_a_time["conf_high"].max()
    assert len(fit.estimates.alternatives) == len(one_at_a_time) + 4


@pytest.mark.parametrize("terms", ["x", "x * z"], ids=["unsmoothed", "smoothed"])
def test_column_derived_from_the_published_means_is_refused(data, terms):
    table = data.assign(previous=data.groupby("unit")["independent"].shift())
    with assert_raises_code("derived_column", "previous"):
        fit_regression(f"y ~ {terms} + previous", table, build_stated_measure(table, "independent"))


def fit_within_estimator(table):
    x = table[["x", "z"]] - table.groupby("unit")[["x", "z"]].transform("mean")
    bread = np.linalg.inv(x.T @ x)
    return probdem.ModelOutput(pd.Series(bread @ (x.T @ table["y"]), ["x", "z"]), bread, len(x))


def test_model_function_gets_the_same_correction_and_range_as_regress(data):
    subset = data[data["unit"] < 40]
    panel = probdem.attach(subset, build_measure(subset, "classical", kind="classical"), **KEYS)
    expected = probdem.regress("y ~ x + z | unit", panel)
    actual = probdem.fit(panel, fit_within_estimator, calibrate="x ~ z | unit")
    assert actual.params.to_numpy() == pytest.approx(expected.params.to_numpy(), rel=1e-6)
    assert actual.bse.to_numpy() == pytest.approx(expected.bse.to_numpy(), rel=0.15)
    assert actual.notes[0] == expected.notes[0]


def test_polity_codes_declared_as_cow_get_a_warning():
    table = pd.DataFrame({"code": [2, 341, 529], "year": 2012, "m": [1, 2, 3], "s": 0.1})
    measure = probdem.Draws.from_summary("x", table, mean="m", sd="s", country="code", system="cow")
    with assert_warns_code("suspect_country_system", "system='polity'"):
        probdem.attach(table[:2], measure, country="code", system="cow")


def test_sensitivity_requires_a_published_summary(simulated_panel):
    with assert_raises_code("no_published_summary"):
        probdem.regress("y ~ s", simulated_panel).sensitivity()
