"""The names of covariance types, and Newey-West and panel-corrected standard errors."""

import subprocess

import numpy as np
import pytest
from assertions import assert_raises_code

import probdem
from probdem.analysis.covariance import panel_corrected

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")

SANDWICH_SCRIPT = """
d <- na.omit(read.csv(file("stdin"))); d <- d[order(d$cow, d$year), ]
fit <- lm(y ~ s + z + factor(cow), d)
cat(sprintf("%.15g", diag(sandwich::vcovPC(fit, ~ cow + year, pairwise = TRUE))))
"""


@pytest.fixture(scope="module")
def panel(simulated_panel):
    return simulated_panel.take(simulated_panel.data["cow"] != 2)  # it has a single row


@pytest.mark.parametrize(
    ("synonym", "name"),
    [
        *((synonym, "robust") for synonym in ("HC0", "HC1", "HC3", "hetero", "stata")),
        ("classical", "iid"),
        ("NeweyWest", "NW"),
        ("panel-corrected", "pcse"),
    ],
)
def test_synonym_selects_the_covariance_type(panel, synonym, name):
    assert probdem.regress("y ~ s", panel, vcov=synonym, method="mean").glance()["vcov"] == name


def test_panel_corrected_errors_equal_sandwich(panel):
    table = panel.data[["cow", "year", "y", "s", "z"]].to_csv(index=False)
    command = ["Rscript", "-e", SANDWICH_SCRIPT]
    output = subprocess.run(command, input=table, capture_output=True, text=True, check=True)
    expected = np.sqrt(np.array(output.stdout.split(), float))
    explicit = probdem.regress("y ~ s + z + factor(cow)", panel, vcov="pcse", method="mean")
    absorbed = probdem.regress("y ~ s + z | cow", panel, vcov="pcse", method="mean")
    np.testing.assert_allclose(explicit.bse, expected, rtol=1e-7)
    np.testing.assert_allclose(absorbed.bse, expected[1:3], rtol=1e-7)


def test_each_draw_has_its_own_panel_corrected_errors(panel):
    formula, options = "y ~ s + z | cow", {"vcov": "pcse", "weights": "w"}
    per_draw = probdem.regress(formula, panel, method="composition", **options).per_draw()
    with_draw = panel.with_data(panel.data.assign(drawn=panel.draw(1)["s"]))
    expected = probdem.regress("y ~ drawn + z | cow", with_draw, method="mean", **options).bse
    np.testing.assert_allclose(per_draw["std_error"].iloc[2:4], expected, rtol=1e-7)


@pytest.mark.parametrize("vcov", ["NW", "pcse"])
def test_calibrated_errors_are_near_robust_errors_for_independent_rows(panel, vcov):
    actual, expected = (
        probdem.regress("y ~ s + z | cow", panel, vcov=name) for name in (vcov, "robust")
    )
    np.testing.assert_allclose(actual.params, expected.params)
    np.testing.assert_allclose(actual.bse, expected.bse, rtol=0.15)


@pytest.mark.parametrize("vcov", ["NW", "pcse"])
def test_panel_errors_require_unique_rows_and_several_years(panel, vcov):
    with assert_raises_code("duplicate_key"):
        probdem.regress("y ~ s", panel.take([*range(100), 0]), vcov=vcov)
    with assert_raises_code("too_few_years"):
        probdem.regress("y ~ s", panel.take(panel.data["year"] == 1980), vcov=vcov)


def test_panel_corrected_errors_reject_unsupported_models(panel, monkeypatch):
    with assert_raises_code("unsupported_covariance", "logit"):
        probdem.regress("event ~ s", panel, vcov="pcse", family="logit")
    with assert_raises_code("unsupported_covariance", "negative"):
        probdem.regress("y ~ s + factor(year)", panel, vcov="pcse", method="mean")
    monkeypatch.setattr(panel_corrected, "MAX_UNITS", 10)
    with assert_raises_code("limit_exceeded", 39):
        probdem.regress("y ~ s", panel, vcov="pcse")
