"""The variance and the bias that estimated fixed effects contribute to predictions."""

from types import SimpleNamespace

import numpy as np
import pytest
from assertions import assert_raises_code
from scipy import special

import probdem
from probdem.analysis.results.effects.absorbed_error import correct_overdispersion
from probdem.analysis.solvers import get_family

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


@pytest.mark.parametrize(("fixed_effect", "is_clustered"), [("cow", False), ("year", True)])
def test_mean_prediction_has_the_variance_of_the_mean_residual(
    simulated_panel, fixed_effect, is_clustered
):
    """Country effects make residuals sum to zero in each cluster, so the row-wise floor applies."""
    panel = simulated_panel.with_data(simulated_panel.data.eval("y = y + cow % 3"))
    fit = probdem.regress(f"y ~ w | {fixed_effect}", panel)
    sample = panel.data.iloc[fit.rows]
    residuals = sample["y"] - fit.predict(level=None)["estimate"]
    scores = residuals.groupby(sample["cow"]).sum() if is_clustered else residuals
    expected = fit.model.dependence.small_sample_factor * (scores**2).sum() / fit.nobs**2
    assert fit.average_predictions()["std_error"].item() ** 2 == pytest.approx(expected)


def test_df_of_a_prediction_dominated_by_fixed_effects_is_that_of_the_clusters(simulated_panel):
    fit = probdem.regress("y ~ s + w | cow", simulated_panel)
    row = fit.average_predictions({"w": fit.values_of("w").mean() + 0.1}).iloc[0]
    critical_value = (row["conf_high"] - row["estimate"]) / row["std_error"]
    cluster_df = fit.glance()["clusters"]["cow"] - 1
    assert fit.df["w"] < cluster_df
    assert critical_value == pytest.approx(special.stdtrit(cluster_df, 0.975))


def test_common_error_increases_the_variance_of_predictions_but_not_of_contrasts(simulated_panel):
    (score,), common_errors = simulated_panel.measures, np.linspace(-3, 3, 50)
    measure = probdem.Draws("t", score.keys, score.mean[:, None] + common_errors, error="shared")
    panel = probdem.attach(simulated_panel.data, measure, country="cow", system="cow")
    fit = probdem.regress("y ~ t | cow", panel)
    uncorrected, corrected = (
        fit.refit(method).average_predictions({"t": 0})["std_error"].item() ** 2
        for method in ("mean", "calibrated")
    )
    expected = fit.params["t"] ** 2 * common_errors.var(ddof=1)
    assert corrected - uncorrected == pytest.approx(expected, rel=1e-3)
    assert fit.contrast("t", [0, 1])["std_error"].item() == pytest.approx(fit.bse["t"])


def fit_country_level_error(keys, error_sd, effect_slope=0):
    """Fit a Poisson model to 100 countries of 8 years, whose score error is constant over years.

    The true fixed effect is `effect_slope` times the country's true mean score. Returns the fit,
    and the true average prediction at a score of 0.
    """
    rng = np.random.default_rng(5)
    errors = error_sd * special.ndtri((np.arange(100) + 0.5) / 100)
    country_means, deviations = np.tile([-1.0, 1.0], 50), rng.normal(size=800)
    true_country_means = (country_means + errors).repeat(8)
    posterior_means = country_means.repeat(8) + deviations
    draws = posterior_means[:, None] + error_sd * rng.normal(size=(100, 200)).repeat(8, axis=0)
    draws += (posterior_means - draws.mean(axis=1))[:, None]
    baseline = 100 * np.exp(effect_slope * true_country_means)
    data = keys.assign(y=rng.poisson(baseline * np.exp(true_country_means + deviations)))
    score = probdem.Draws("t", keys, draws, error="row")
    panel = probdem.attach(data, score, country="cow", system="cow")
    return probdem.regress("y ~ t | cow", panel, family="poisson"), baseline.mean()


@pytest.mark.parametrize("effect_slope", [0, 0.3])
def test_prediction_at_an_assigned_score_is_corrected_for_absorbed_error(make_grid, effect_slope):
    fit, expected = fit_country_level_error(make_grid(100, 8), 0.5, effect_slope)
    assert fit.average_predictions({"t": 0})["estimate"].item() == pytest.approx(expected, rel=0.02)
    assert fit.refit("mean").average_predictions({"t": 0})["estimate"].item() > 1.1 * expected


def test_excessive_absorbed_error_is_rejected(make_grid):
    fit, _ = fit_country_level_error(make_grid(100, 8), 0.9)
    with assert_raises_code("excessive_measurement_error", " t:"):
        fit.average_predictions({"t": 0})
    assert fit.average_slopes()["std_error"].notna().all()


def test_overdispersion_correction_matches_the_logit_closed_form():
    linear_predictor, variance = np.linspace(-3, 3, 7), np.full(7, 0.4)
    corrected, slope = correct_overdispersion(get_family("logit"), linear_predictor, variance)
    mean = special.expit(linear_predictor)
    np.testing.assert_allclose(corrected, linear_predictor - variance * (0.5 - mean), atol=1e-5)
    np.testing.assert_allclose(slope, 1 + variance * mean * (1 - mean), atol=1e-5)


def test_fixed_effects_that_do_not_converge_raise_code(simulated_panel, monkeypatch):
    fit = probdem.regress("event ~ s | cow", simulated_panel, family="logit", method="composition")
    monkeypatch.setattr("probdem.analysis.results.effects.predictor._MAX_ITERATIONS", 1)
    with assert_raises_code("not_converged"):
        fit.average_predictions()


def test_damped_scoring_recovers_fixed_effects_from_distant_initial_values(
    simulated_panel, monkeypatch
):
    """At a log odds 4 too high, an undamped step overshoots by about 25 and then diverges."""
    fit = probdem.regress("event ~ s | cow", simulated_panel, family="logit", method="mean")
    problem = fit.model.problem
    solution = problem.solve([term.plug_in for term in fit.model.design.terms])
    initial = SimpleNamespace(
        weights=solution.weights, linear_predictor=solution.linear_predictor + 4
    )
    monkeypatch.setattr(type(problem), "solve", lambda *_: initial)
    np.testing.assert_allclose(fit.fittedvalues, special.expit(solution.linear_predictor), 1e-5)


@pytest.mark.parametrize("method", ["calibrated", "composition", "mean"])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ s + z | year + cow",
        "y ~ s + z | cow[year, w] + kind + year",
        "y ~ s + z | year + region^year + cow",
        "y ~ s + z + factor(cow) | year",
        "y ~ s + z + factor(cow) | year[[w]]",
    ],
)
def test_fixed_effects_and_coefficients_sum_to_the_fitted_values(simulated_panel, formula, method):
    fit = probdem.regress(formula, simulated_panel, method=method)
    sample = simulated_panel.data.iloc[fit.rows]
    expected = fit.params.get("Intercept", 0) + fit.params["z"] * sample["z"]
    expected += sample["cow"].map(lambda cow: fit.params.get(f"factor(cow)[T.{cow}]", 0))
    for label, effect in fit.fixef().items():
        factors, _, slope = label.rstrip("]").partition("[[")
        levels = sample[factors.split("^")].astype(str).agg("_".join, axis=1)
        expected += levels.map(effect) * (sample[slope] if slope else 1)
    # Composition averages a dummy over draws, whereas a prediction estimates it at the mean score.
    tolerance = 0.01 if method == "composition" and "factor" in formula else 1e-5
    np.testing.assert_allclose(fit.predict(at={"s": 0})["estimate"], expected, atol=tolerance)
    np.testing.assert_allclose(fit.fittedvalues + fit.resid, sample["y"])


def test_invalid_residual_and_fixed_effect_requests_raise_codes(simulated_panel):
    fit = probdem.regress("y ~ s", simulated_panel)
    with assert_raises_code("no_fixed_effects"):
        fit.fixef()
    with assert_raises_code("invalid_argument", "partial"):
        fit.residuals("partial")
