"""Slopes equal the analytic derivative for variables that span many orders of magnitude."""

import numpy as np
import pytest

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")

DERIVATIVES = {
    "log(aid + 1)": lambda aid: 1 / (aid + 1),
    "log(aid + 0.001)": lambda aid: 1 / (aid + 0.001),
    "asinh(aid)": lambda aid: (1 + aid**2) ** -0.5,
    "sqrt(aid + 1)": lambda aid: 0.5 / np.sqrt(aid + 1),
    "I((aid / 1e9)^3)": lambda aid: 3 * aid**2 / 1e27,
}


@pytest.fixture(scope="module")
def aid_panel(simulated_panel):
    rng, row_count = np.random.default_rng(3), len(simulated_panel.data)
    aid = np.exp(rng.normal(18, 1, row_count)) * (rng.random(row_count) < 0.7)
    return simulated_panel.with_data(simulated_panel.data.assign(aid=aid, is_recipient=aid > 0))


@pytest.mark.parametrize("family", ["gaussian", "logit"])
@pytest.mark.parametrize("term", DERIVATIVES)
def test_slope_of_a_variable_with_zeros_is_accurate_in_each_group(aid_panel, term, family):
    fit = probdem.regress(f"event ~ s + {term} | year", aid_panel, family=family, method="mean")
    sample, mean = aid_panel.data.iloc[fit.rows], fit.fittedvalues
    slopes = fit.params[term] * DERIVATIVES[term](sample["aid"])
    slopes *= mean * (1 - mean) if family == "logit" else 1
    actual = fit.average_slopes("aid", by="is_recipient")
    expected = slopes.groupby(sample["is_recipient"]).mean()
    np.testing.assert_allclose(
        actual["estimate"], expected, 1e-4, 1e-8 * expected.abs().min() + 1e-16
    )
    if family == "gaussian":
        statistic = fit.average_slopes("aid")["statistic"].item()
        assert statistic == pytest.approx(fit.tvalues[term], rel=1e-4, nan_ok=True)


def test_slope_at_assigned_values_uses_their_scale(aid_panel):
    fit = probdem.regress("y ~ s + log(aid + 1e-7)", aid_panel)
    values = np.array([0, 10, 1e9])
    expected = fit.params.iloc[-1] / (values + 1e-7)
    for table in (
        fit.average_slopes("aid", at={"aid": values}),
        fit.marginal_effect("aid", {"aid": values}),
    ):
        np.testing.assert_allclose(table["estimate"], expected, 1e-4)


def test_slope_passes_through_a_group_mean(aid_panel):
    fit = probdem.regress("y ~ s + ave(log(aid + 1), cow)", aid_panel)
    expected = fit.params.iloc[-1] * (1 / (aid_panel.data["aid"] + 1)).mean()
    assert fit.average_slopes("aid")["estimate"].item() == pytest.approx(expected, rel=1e-4)
