import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code, assert_warns_code

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


def build_panel(keys, measures, **columns):
    return probdem.attach(keys.assign(**columns), measures, country="cow", system="cow")


@pytest.fixture(scope="module")
def large_keys(make_grid):
    return make_grid(125, 40)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_linear_fit_equals_croon_correction(large_keys, make_measure, rng):
    truth, noise, other = rng.normal(size=(3, len(large_keys)))
    score = make_measure("s", large_keys, truth, rng, n_draws=200)
    z, y = truth + 2 * noise, truth + other
    fit = probdem.regress("y ~ s + z", build_panel(large_keys, score, y=y, z=z))

    observed = np.cov([score.mean, z, y])
    error = score.values.var(axis=1, ddof=1).mean()
    signal = observed[0, 0] - error / 200
    with_z, with_y = observed[0, 1:] * (signal + error) / signal
    moments = [[signal + error, with_z], [with_z, observed[1, 1]]]
    expected = np.linalg.solve(moments, [with_y, observed[1, 2]])
    np.testing.assert_allclose(fit.params[["s", "z"]], expected, atol=5e-4)
    assert fit.params["s"] == pytest.approx(1, abs=0.08)
    assert fit.refit("mean").params["s"] < fit.params["s"] - 0.05


def test_few_draws_do_not_attenuate(large_keys, make_measure, rng):
    truth = rng.normal(size=len(large_keys))
    score = make_measure("s", large_keys, truth, rng, reliability=0.5, n_draws=4)
    fit = probdem.regress("y ~ s", build_panel(large_keys, score, y=truth))
    assert fit.params["s"] == pytest.approx(1, abs=0.05)
    assert fit.refit("mean").params["s"] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("joint", [True, False])
def test_correlated_scores_are_corrected_with_joint_or_separate_posteriors(
    large_keys, make_measure, rng, joint
):
    prior = np.array([[1, 0.6], [0.6, 1]])
    truth = rng.multivariate_normal([0, 0], prior, len(large_keys))
    if joint:
        posterior = np.linalg.inv(np.linalg.inv(prior) + 1.5 * np.eye(2))
        means = 1.5 * (truth + rng.normal(size=truth.shape) / 1.5**0.5) @ posterior
        draws = means[:, None] + rng.multivariate_normal([0, 0], posterior, (len(large_keys), 60))
        scores = [
            probdem.Draws(n, large_keys, draws[..., i], error="row") for i, n in enumerate("ab")
        ]
    else:
        scores = [make_measure(n, large_keys, truth[:, i], rng, 0.6) for i, n in enumerate("ab")]
    fit = probdem.regress("y ~ a + b", build_panel(large_keys, scores, y=truth @ [1, 1]))
    np.testing.assert_allclose(fit.params[["a", "b"]].mean(), 1, atol=0.03)


def test_an_input_among_the_controls_is_not_used_twice(large_keys, rng):
    truth = rng.normal(size=len(large_keys))
    items = truth + rng.normal(size=(2, len(large_keys)))
    draws = items.sum(axis=0)[:, None] / 3 + rng.normal(size=(len(large_keys), 40)) / 3**0.5
    named = probdem.Draws("s", large_keys, draws, error="row", inputs=("Item",))
    fit = probdem.regress("y ~ s + item", build_panel(large_keys, named, y=truth, item=items[0]))
    assert fit.params["s"] == pytest.approx(1, abs=0.06)
    assert fit.facts["Controls that are inputs"] == "item"

    renamed = build_panel(large_keys, named, y=truth, q=items[0])
    assert probdem.regress("y ~ s + q", renamed, inputs="q").params["s"] == fit.params["s"]
    unnamed = probdem.regress("y ~ s + q", renamed)
    assert unnamed.params["s"] == pytest.approx(unnamed.refit("mean").params["s"], rel=0.1)


def test_shared_error_keeps_estimate_and_adds_slope_variance(large_keys, rng):
    x = rng.normal(size=len(large_keys))
    scale = 1 + 0.1 * rng.normal(size=400)
    score = probdem.Draws("s", large_keys, np.outer(x, scale), error="shared")
    z = x + rng.normal(size=len(x))
    fit = probdem.regress(
        "y ~ s + z", build_panel(large_keys, score, z=z, y=x + rng.normal(size=len(x)))
    )
    mean = fit.refit("mean")
    np.testing.assert_allclose(fit.params, mean.params, atol=1e-12)
    shared = mean.params["s"] * np.sqrt(np.mean((scale.mean() / scale - 1) ** 2))
    assert fit.bse["s"] == pytest.approx(np.hypot(mean.bse["s"], shared), rel=0.015)

    imprecise = probdem.Draws(
        "s", large_keys, np.outer(x, 1 + 0.5 * rng.normal(size=40)), error="shared"
    )
    with assert_raises_code("excessive_shared_error"):
        probdem.regress("y ~ s", build_panel(large_keys, imprecise, y=z))


def test_row_error_is_not_counted_twice(large_keys, make_measure, rng):
    truth = rng.normal(size=len(large_keys))
    score = make_measure("s", large_keys, truth, rng, n_draws=400)
    fit = probdem.regress(
        "y ~ s", build_panel(large_keys, score, y=truth)
    )  # all its noise is the score's
    assert fit.bse["s"] == pytest.approx(fit.refit("mean").bse["s"], rel=0.1)
    assert fit.reliability["s"] == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize("group", ["cow", "kind"])
def test_a_factor_and_a_fixed_effect_give_one_slope(simulated_panel, group):
    absorbed = probdem.regress(f"y ~ s + z | {group}", simulated_panel)
    rows = simulated_panel.take(absorbed.rows)
    dummies = probdem.regress(f"y ~ s + z + factor({group})", rows)
    assert dummies.params["s"] == pytest.approx(absorbed.params["s"], abs=1e-9)
    assert dummies.bse["s"] == pytest.approx(absorbed.bse["s"], rel=0.02)


@pytest.mark.parametrize("family", ["gaussian", "logit"])
def test_integer_weights_equal_repeated_rows(simulated_panel, family):
    counts = 1 + np.arange(len(simulated_panel.data)) % 3
    formula = "event ~ s * z | year"
    weighted = simulated_panel.with_data(simulated_panel.data.assign(counts=counts))
    once = probdem.regress(formula, weighted, weights="counts", family=family)
    repeated = probdem.regress(
        formula, simulated_panel.take(np.arange(len(counts)).repeat(counts)), family=family
    )
    np.testing.assert_allclose(once.params, repeated.params, atol=1e-6)
    np.testing.assert_allclose(once.bse, repeated.bse, rtol=0.01)


@pytest.mark.parametrize("method", ["calibrated", "composition", "mean"])
def test_monte_carlo_error_equals_sd_over_independent_draw_sets(make_grid, rng, method):
    keys = make_grid(30, 10)
    mean, noise, other = rng.normal(size=(3, len(keys)))
    fits = []
    for _ in range(60):
        draws = mean[:, None] + 0.5 * rng.normal(size=(len(keys), 30))
        score = probdem.Draws("s", keys, draws, error="row")
        panel = build_panel(keys, score, y=mean + noise, z=0.5 * mean + other)
        fits.append(probdem.regress("y ~ s + z", panel, method=method))
    expected_sd = np.std([fit.params["s"] for fit in fits], ddof=1)
    assert np.mean([fit.mc_error["s"] for fit in fits]) == pytest.approx(expected_sd, rel=0.25)


def test_probit_slope_is_not_attenuated_by_residual_error(large_keys, make_measure, rng):
    keys = pd.concat(
        [large_keys, large_keys + np.array([1000, 0]), large_keys + np.array([2000, 0])]
    )
    truth = rng.normal(size=len(keys))
    y = truth + rng.normal(size=len(keys)) > 0
    panel = build_panel(keys, make_measure("s", keys, truth, rng, 0.6), y=y)
    fit = probdem.regress("y ~ s", panel, family="probit")
    assert fit.params["s"] == pytest.approx(1, abs=0.05)
    assert fit.refit("mean").params["s"] == pytest.approx(1 / 1.4**0.5, abs=0.05)


@pytest.mark.parametrize(
    ("formula", "family", "code"),
    [
        ("y ~ I(s * z)", "gaussian", "unsupported_term"),
        ("s ~ s_lag1 + z", "gaussian", "same_posterior"),
        ("I(s > 0) ~ z", "logit", "unsupported_model"),
        ("step ~ s", "probit", "excessive_attenuation"),
    ],
)
def test_model_without_valid_correction_raises(simulated_panel, formula, family, code):
    score = simulated_panel.data["s"]
    noise = np.random.default_rng(0).normal(size=len(score))
    panel = simulated_panel.with_data(simulated_panel.data.assign(step=score > 0.3 * noise))
    with assert_raises_code(code):
        probdem.regress(formula, panel, family=family)
    mean = probdem.regress(formula, panel, family=family, method="mean")
    with assert_warns_code("method_omitted", "calibrated"):
        assert set(mean.compare()["method"]) == {"mean", "composition"}


def test_square_of_skewed_score_is_corrected_in_logit(rng):
    eca = probdem.load("eca", version="2.0.0")
    score = probdem.Draws("s", eca.keys, eca.values[:, 500:700], error="row")
    slopes = []
    for truth in eca.values[:, :40:10].T:
        y = 9 * truth - 17.4 * truth**2 - 2 + rng.logistic(size=len(truth)) > 0
        fit = probdem.regress("y ~ s + I(s^2)", build_panel(eca.keys, score, y=y), family="logit")
        slopes.append([fit.params.iloc[2], fit.refit("mean").params.iloc[2]])
    calibrated, mean = np.mean(slopes, axis=0)
    assert calibrated == pytest.approx(-17.4, rel=0.2)
    assert mean > -12


@pytest.fixture
def fit_probit(large_keys, make_measure, rng):
    truth, noise = rng.normal(size=(2, len(large_keys)))
    score = make_measure("s", large_keys, truth, rng, 0.6)

    def fit_with_slope(slope):
        panel = build_panel(large_keys, score, y=slope * truth + noise > 0)
        return probdem.regress("y ~ s", panel, family="probit")

    return fit_with_slope


def test_residual_variance_limit_raises(fit_probit):
    with assert_raises_code("excessive_attenuation"):
        fit_probit(2)


def test_standard_error_includes_attenuation_correction(fit_probit):
    # The slope on the means is b / sqrt(1 + 0.4 b²), whose derivative is the ratio to the third.
    fit = fit_probit(1.2)
    mean = fit.refit("mean")
    expected = mean.bse["s"] * (fit.params["s"] / mean.params["s"]) ** 3
    assert fit.bse["s"] == pytest.approx(expected, rel=0.12)


def test_slowly_converging_square_is_fitted():
    eca, rng = probdem.load("eca", version="2.0.0"), np.random.default_rng(1)
    probabilities = 1 / (1 + np.exp(3.3 - 9 * eca.mean + 17.4 * eca.mean**2))
    panel = build_panel(eca.keys, eca, y=rng.random(len(probabilities)) < probabilities)
    fit = probdem.regress("y ~ eca + I(eca^2)", panel, family="logit")
    assert fit.params.iloc[2] < fit.refit("mean").params.iloc[2] < 0
