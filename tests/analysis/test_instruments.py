import numpy as np
import pytest
from assertions import assert_raises_code, assert_warns_code

import probdem


@pytest.fixture(scope="module")
def panel(make_grid, make_measure):
    rng = np.random.default_rng(0)
    keys = make_grid(125, 40)
    z, confounder, other, noise, second = rng.normal(size=(5, len(keys)))
    truth = 0.7 * z + 0.5 * confounder + 0.26**0.5 * other
    price = second + confounder + 0.5 * truth
    data = keys.assign(z=z, second=second, price=price, noise=noise)
    data["y"] = truth + confounder
    data["demand"] = truth - price + 0.5 * (confounder - 0.5 * truth)
    return probdem.attach(
        data, make_measure("s", keys, truth, rng), country="cow", system="cow", lags=1
    )


def test_calibration_removes_bias_of_iv_on_posterior_mean(panel):
    fit = probdem.regress("y ~ 1 | year | s ~ z", panel)
    assert fit.params["s"] == pytest.approx(1, abs=0.08)  # this strong instrument is damped
    assert fit.conf_int().loc["s", "conf_low"] < 1
    assert fit.refit("mean").params["s"] == pytest.approx(1 / 0.7, abs=0.07)
    assert fit.first_stage().set_index("term").loc["z", "estimate"] == pytest.approx(0.7, abs=0.03)


def test_endogenous_regressor_is_excluded_from_calibration(panel):
    fit = probdem.regress("demand ~ s | price ~ second", panel)
    np.testing.assert_allclose(fit.params[["s", "price"]], [1, -1], atol=0.06)


def test_first_stage_equals_direct_regression(panel):
    fit = probdem.regress("demand ~ s | cow | price ~ second", panel, method="mean")
    direct = probdem.regress("price ~ s + second | cow", panel, method="mean").tidy()
    stage = fit.first_stage()
    np.testing.assert_allclose(stage[["estimate", "std_error"]], direct[["estimate", "std_error"]])
    assert stage["f"].iloc[0] == pytest.approx(direct["statistic"].iloc[1] ** 2)


@pytest.mark.parametrize("formula", ["y ~ 1 | s ~ noise", "y ~ 1 | s + price ~ z + noise"])
def test_weak_instruments_warn(panel, formula):
    with assert_warns_code("weak_instruments", "for s"):
        probdem.regress(formula, panel)


def test_lagged_score_is_rejected_as_instrument(panel):
    with assert_raises_code("same_posterior", "s_lag1"):
        probdem.regress("y ~ 1 | s ~ s_lag1", panel)


def test_instrument_orthogonal_to_endogenous_term_is_rejected(panel):
    x = np.column_stack([np.ones(len(panel.data)), panel.data["s"]])
    noise = panel.data["noise"]
    orthogonal = noise - x @ np.linalg.lstsq(x, noise)[0]
    panel = panel.with_data(panel.data.assign(orthogonal=orthogonal))
    with assert_raises_code("underidentified"):
        probdem.regress("y ~ 1 | s ~ orthogonal", panel, method="mean")
