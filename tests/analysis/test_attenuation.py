"""The correction and the limits that `probdem.fit` applies to nonlinear models."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from assertions import assert_raises_code
from statsmodels.discrete.conditional_models import ConditionalLogit

import probdem
from probdem.analysis.covariance.sandwich import Covariance
from probdem.analysis.estimators.custom import RequestedOutputs, attenuation
from probdem.analysis.estimators.custom.statsmodels_adapter import convert_result
from probdem.analysis.estimators.estimates import Estimates

KEYS = {"country": "cow", "system": "cow"}


def hide_predictor(panel, fit_model):
    """Return `fit_model` without its linear predictor, as for an unknown link."""

    def fit_without_predictor(data):
        requested = RequestedOutputs.METADATA | RequestedOutputs.INFLUENCE
        rows, scores = np.arange(len(data)), {name: data[name].to_numpy() for name in panel.latent}
        output = convert_result(fit_model(data), requested, data, rows, scores)
        return replace(output, metadata=replace(output.metadata, predictor=None))

    return fit_without_predictor


@pytest.fixture(scope="module")
def logit_panel(make_grid, make_measure):
    rng = np.random.default_rng(0)
    keys = make_grid(100, 30)
    x, z_noise = rng.normal(size=(2, len(keys)))
    noise = rng.logistic(size=len(keys))
    data = keys.assign(z=x + z_noise, y=1.2 * x > noise, steep=5 * x > noise)
    data = data.astype({"y": int, "steep": int})
    return probdem.attach(data, make_measure("s", keys, x, rng), **KEYS)


def test_logit_attenuation_correction_matches_regress(logit_panel):
    fit = probdem.fit(
        logit_panel, lambda d: smf.logit("y ~ s + z", d).fit(disp=0), calibrate="s ~ z"
    )
    expected = probdem.regress("y ~ s + z", logit_panel, family="logit")
    assert fit.facts["Remaining error"].endswith(f"{fit.result.report.attenuation_correction:+.1%}")
    np.testing.assert_allclose(fit.params["s"], expected.params["s"], rtol=0.015)
    np.testing.assert_allclose(fit.bse["s"], expected.bse["s"], rtol=0.05)


def test_attenuation_correction_formula():
    estimates = Estimates(np.ones(1), Covariance(np.eye(1) / 4), np.zeros((1, 1)), 50, 10, np.array)
    is_score_term = np.array([True])
    # At t = 2 the derivative (1 - 0.995) / 0.05 is halved, to a rate of 0.05.
    _, correction = attenuation.correct_attenuation(estimates, np.array([0.995]), is_score_term)
    assert correction == pytest.approx((1 - 2 * 0.05) ** -0.5 - 1)
    _, correction = attenuation.correct_attenuation(estimates, np.array([1.005]), is_score_term)
    assert correction == 0


@pytest.fixture(scope="module")
def skewed_panel(make_grid):
    """A lognormal score with heteroskedastic error, a control, and outcomes of two families."""
    rng = np.random.default_rng(0)
    keys = make_grid(120, 20)
    mean, sd = rng.lognormal(1, 0.35, len(keys)), rng.uniform(0.1, 0.8, len(keys))
    x, *draws = mean + sd * rng.normal(size=(41, len(keys)))
    data = keys.assign(
        z=x + 0.7 * rng.normal(size=len(keys)),
        y=np.tanh(x - 3),
        event=(1.5 * x - 4 > rng.logistic(size=len(keys))).astype(int),
    )
    return probdem.attach(data, probdem.Draws("s", keys, np.transpose(draws), error="row"), **KEYS)


def test_correction_without_metadata_agrees_with_that_for_a_known_link(skewed_panel):
    def fit_logit(data):
        return smf.logit("event ~ s + z", data).fit(disp=0)

    fit = probdem.fit(skewed_panel, fit_logit, calibrate="s ~ z")
    opaque = probdem.fit(skewed_panel, hide_predictor(skewed_panel, fit_logit), calibrate="s ~ z")
    assert fit.result.report.attenuation_correction > 0.02
    assert opaque.params["s"] == pytest.approx(fit.params["s"], rel=0.05)


def test_least_squares_without_metadata_is_not_corrected_for_attenuation(skewed_panel):
    def fit_ols(data):
        result = smf.ols("y ~ s + z", data).fit()
        return probdem.ModelOutput(result.params, result.cov_params(), result.nobs)

    fit = probdem.fit(skewed_panel, fit_ols, calibrate="s ~ z")
    np.testing.assert_allclose(fit.params, probdem.regress("y ~ s + z", skewed_panel).params)


@pytest.mark.parametrize("has_predictor", [True, False])
def test_attenuation_beyond_the_validated_range_is_refused(logit_panel, has_predictor):
    def fit_logit(data):
        return smf.logit("steep ~ s", data).fit(disp=0)

    function = fit_logit if has_predictor else hide_predictor(logit_panel, fit_logit)
    with assert_raises_code("excessive_attenuation"):
        probdem.fit(logit_panel, function, calibrate="s ~ 1")


@pytest.mark.parametrize("family", ["Gaussian", "Binomial", "Poisson"])
def test_square_has_the_coefficients_of_the_true_score(make_grid, make_measure, family):
    """The outcome is its own expectation, so that little sampling error remains."""
    rng, keys, family = np.random.default_rng(0), make_grid(120, 40), getattr(sm.families, family)()
    x = rng.normal(size=len(keys))
    data = keys.assign(y=family.link.inverse(-1 + 0.8 * x - 0.6 * x**2))
    panel = probdem.attach(data, make_measure("s", keys, x, rng), **KEYS)
    fit = probdem.fit(
        panel, lambda d: smf.glm("y ~ s + I(s**2)", d, family=family).fit(), calibrate="s ~ 1"
    )
    np.testing.assert_allclose(fit.params, [-1, 0.8, -0.6], rtol=0.08)
    assert abs(fit.refit("mean").params["Intercept"] + 1) > 0.1


def test_conditional_logit_is_close_to_a_logit_with_fixed_effects(make_grid, make_measure):
    rng, keys = np.random.default_rng(0), make_grid(12, 30)
    x = rng.normal(size=len(keys))
    data = keys.assign(y=(1.2 * x - 1.5 > rng.logistic(size=len(keys))).astype(int))
    panel = probdem.attach(data, make_measure("s", keys, x, rng), **KEYS)
    fit = probdem.fit(
        panel,
        lambda d: ConditionalLogit(d["y"], d[["s"]], groups=d["cow"]).fit(disp=0),
        calibrate="s ~ 1",
    )
    expected = probdem.regress("y ~ s | cow", panel, family="logit")
    ratios = [f.params["s"] / f.refit("mean").params["s"] for f in (fit, expected)]
    assert ratios[0] == pytest.approx(ratios[1], abs=0.02)


def test_nonlinear_term_with_a_biased_plug_in_value_is_refused(logit_panel):
    with assert_raises_code("nonlinear_score_term", "I(s > 0)"):
        probdem.fit(logit_panel, lambda d: smf.ols("y ~ I(s > 0)", d).fit(), calibrate="s ~ 1")


def test_cox_model_is_corrected(make_grid, make_measure):
    rng = np.random.default_rng(0)
    keys = make_grid(15, 10)
    true_scores, z_noise = rng.normal(size=(2, len(keys)))
    data = keys.assign(z=true_scores + z_noise, time=rng.exponential(np.exp(-0.5 * true_scores)))
    panel = probdem.attach(data, make_measure("s", keys, true_scores, rng, reliability=0.9), **KEYS)
    fit = probdem.fit(
        panel, lambda d: smf.phreg("time ~ s + z", d).fit(), calibrate="s ~ z", draws=5
    )
    slopes = fit.compare().query("term == 's'").set_index("method")["estimate"]
    assert slopes["composition"] < slopes["mean"] < slopes["calibrated"]
    assert abs(slopes["calibrated"] - 0.5) < 2 * fit.bse["s"]


def test_uncensored_cox_model_with_an_unreliable_score_is_refused(make_grid, make_measure):
    rng = np.random.default_rng(0)
    keys = make_grid(15, 4)
    measure = make_measure("s", keys, rng.normal(size=len(keys)), rng, reliability=0.4)
    panel = probdem.attach(keys.assign(time=rng.exponential(size=len(keys))), measure, **KEYS)
    with assert_raises_code("excessive_attenuation", "100%"):
        probdem.fit(
            panel,
            hide_predictor(panel, lambda d: smf.phreg("time ~ s", d).fit()),
            calibrate="s ~ 1",
        )


def test_cox_model_with_a_large_frailty_variance_is_refused(make_grid, make_measure, monkeypatch):
    rng = np.random.default_rng(0)
    keys = make_grid(15, 6)
    true_scores = rng.normal(size=len(keys))
    data = keys.assign(time=rng.exponential(np.exp(-1.5 * true_scores)))
    panel = probdem.attach(data, make_measure("s", keys, true_scores, rng, reliability=0.8), **KEYS)

    fit_cox = hide_predictor(panel, lambda d: smf.phreg("time ~ s", d).fit())
    with assert_raises_code("excessive_attenuation"):
        probdem.fit(panel, fit_cox, calibrate="s ~ 1")
    # No other limit refuses this model.
    monkeypatch.setattr(attenuation, "MAX_FRAILTY_VARIANCE", np.inf)
    assert probdem.fit(panel, fit_cox, calibrate="s ~ 1").params["s"] > 1
