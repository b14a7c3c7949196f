"""Calibrated fits with few rows or countries, and with extreme weights."""

import numpy as np
import pytest

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


@pytest.fixture(scope="module")
def panel():
    eca = probdem.load("eca", version="2.0.0")
    noise = np.random.default_rng(0).normal(size=len(eca.keys))
    return probdem.attach(eca.keys.assign(y=noise), eca, country="cow", system="cow")


def test_trend_in_one_country_is_not_reported_as_input(panel):
    fit = probdem.regress("y ~ eca + year", panel, subset="cow == 70", vcov="robust")
    assert "Controls that are inputs" not in fit.facts


@pytest.mark.parametrize(("noise_scale", "is_reported"), [(0, True), (0.3, False)])
def test_outcome_in_one_country_is_reported_as_input_only_if_equal(panel, noise_scale, is_reported):
    data = panel.data.assign(x=panel.scores["eca"].measure.coded_inputs["consultation"])
    data["y"] = data["x"] + noise_scale * data.query("cow == 70")["x"].std() * data["y"]
    fit = probdem.regress("y ~ eca", panel.with_data(data), subset="cow == 70", vcov="robust")
    assert ("outcome_is_input" in [warning.code for warning in fit.warnings]) == is_reported


def test_saturated_first_stage_has_no_f_statistic(panel):
    fit = probdem.regress("y ~ eca", panel, subset="year == 2000 & cow >= 600 & cow < 650")
    statistics = fit.compare_sources()["first_stage_f"]
    assert statistics.isna().any()
    assert statistics.max() < 1e6


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_logit_is_invariant_to_the_scale_of_weights(simulated_panel, factor):
    panel = simulated_panel.with_data(simulated_panel.data.eval(f"scaled = w * {factor}"))
    expected, actual = (
        probdem.regress("event ~ s + z", panel, family="logit", weights=name).bse.to_numpy()
        for name in ("w", "scaled")
    )
    assert actual == pytest.approx(expected, rel=1e-6)
