"""`probdem.fit` with the results of linearmodels."""

import numpy as np
import pytest
from assertions import assert_raises_code

import probdem

linearmodels = pytest.importorskip("linearmodels")
pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")  # few clusters


@pytest.fixture(scope="module")
def panel(simulated_panel):
    data = simulated_panel.data
    return simulated_panel.take(data["z"].notna() & data["cow"].between(20, 100))


def fit_panel_model(name, formula, data, **options):
    data = data.set_index(["cow", "year"])
    return getattr(linearmodels, name).from_formula(formula, data).fit(**options)


def fit_weighted(data):
    data = data.set_index(["cow", "year"])
    return linearmodels.PooledOLS.from_formula("y ~ 1 + s + z", data, weights=data["w"]).fit()


def fit_absorbing(data):
    absorb = data[["cow"]].astype("category")
    return linearmodels.iv.AbsorbingLS(data["y"], data[["s", "z"]], absorb=absorb).fit(
        cov_type="clustered", clusters=data["cow"]
    )


CASES = {
    "effects": (
        lambda d: fit_panel_model("PanelOLS", "y ~ s + z + EntityEffects + TimeEffects", d),
        "y ~ s + z | cow + year",
        {},
    ),
    "clusters": (
        lambda d: fit_panel_model(
            "PanelOLS", "y ~ s + z + EntityEffects", d, cov_type="clustered", cluster_time=True
        ),
        "y ~ s + z | cow",
        {"cluster": "year"},
    ),
    "weights": (fit_weighted, "y ~ s + z", {"weights": "w"}),
    "absorbing": (fit_absorbing, "y ~ s + z | cow", {}),
    "instruments": (
        lambda d: linearmodels.IV2SLS.from_formula("y ~ 1 + w + [s ~ z]", d).fit(
            cov_type="clustered", clusters=d["cow"]
        ),
        "y ~ w | s ~ z",
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_estimates_equal_those_of_regress(panel, case):
    function, formula, options = CASES[case]
    fit = probdem.fit(panel, function, calibrate="s ~ 1")
    expected = probdem.regress(formula, panel, **options)
    np.testing.assert_allclose(fit.params["s"], expected.params["s"], rtol=1e-6)
    np.testing.assert_allclose(fit.bse["s"], expected.bse["s"], rtol=0.06)
    assert fit.glance()["clusters"] == expected.glance()["clusters"]


@pytest.mark.parametrize("name", ["RandomEffects", "BetweenOLS"])
def test_random_effects_are_calibrated_within_and_between_countries(panel, name):
    fit = probdem.fit(panel, lambda d: fit_panel_model(name, "y ~ 1 + s + z", d), calibrate="s ~ z")
    assert "ave(s, cow)" in fit.result.report.model.design.formula.regressors[-2].label
    expected = fit_panel_model(name, "y ~ 1 + s + z", panel.data)
    np.testing.assert_allclose(fit.refit("mean").bse, expected.std_errors)


def test_first_differences_are_not_calibrated(panel):
    with assert_raises_code("unsupported_model", "FirstDifferenceOLS"):
        probdem.fit(
            panel, lambda d: fit_panel_model("FirstDifferenceOLS", "y ~ s", d), calibrate="s ~ 1"
        )


def test_unfitted_model_is_refused(panel):
    with assert_raises_code("invalid_model_output", "IV2SLS"):
        probdem.fit(panel, lambda d: linearmodels.IV2SLS.from_formula("y ~ s", d), method="mean")
