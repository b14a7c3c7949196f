"""`subset` selects rows after lags and leads are formed."""

import json

import numpy as np
import pytest
import statsmodels.formula.api as smf
from assertions import assert_raises_code
from typer.testing import CliRunner

import probdem
from probdem.analysis.options import METHODS
from probdem.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
KEYS = {"country": "cow", "system": "cow"}


@pytest.fixture(scope="module")
def panel(make_grid, make_measure):
    rng, keys = np.random.default_rng(0), make_grid(60, 40)
    truth = rng.normal(size=len(keys))
    data = keys.assign(z=truth + rng.normal(size=len(keys)))
    data["y"] = truth + data["z"] + 0.3 * rng.normal(size=len(keys))
    data["y_next"] = data.groupby("cow")["y"].shift(-1)
    data["z_last"] = data.groupby("cow")["z"].shift(1)
    return probdem.attach(data, make_measure("s", keys, truth, rng), lags=1, **KEYS)


@pytest.mark.parametrize("method", METHODS)
def test_leads_are_formed_before_the_subset(panel, method):
    mask = panel.data["s_lag1"] <= 0
    expected = probdem.regress("y_next ~ s + z | year", panel.take(mask), method=method)
    for subset in ("s_lag1 <= 0", "l(s) <= 0", mask, mask.tolist(), mask.astype("boolean")):
        actual = probdem.regress("f(y) ~ s + z | year", panel, subset=subset, method=method)
        np.testing.assert_allclose([actual.params, actual.bse], [expected.params, expected.bse])
        assert mask.iloc[actual.rows].all()
        assert (~mask).sum() in actual.dropped.values()
    assert panel.subset is None


def test_selection_on_the_posterior_mean_leaves_the_correction_unbiased(panel):
    fit = probdem.regress("y ~ s + z", panel, subset="s > -0.5")
    assert fit.params["s"] == pytest.approx(1, abs=0.06)
    assert fit.refit("mean").params["s"] < 0.85
    assert fit.nobs == (panel.data["s"] > -0.5).sum()


def test_selection_on_a_classical_estimate_is_not_calibrated(panel):
    table = panel.data[["cow", "year", "y", "z"]].assign(sd=0.5)
    measure = probdem.Draws.from_summary(
        "m", table, mean="z", sd="sd", kind="classical", persistence=0, **KEYS
    )
    classical = probdem.attach(table, measure, **KEYS)
    with assert_raises_code("score_dependent_sample", "subset"):
        probdem.regress("y ~ m", classical, subset="m > 0")
    assert probdem.regress("y ~ m", classical, subset="year > 1990").nobs == 60 * 20


@pytest.mark.parametrize("method", METHODS)
def test_model_function_is_fitted_to_the_subset(panel, method):
    def fit_ols(rows):
        return smf.ols("y ~ s + z", rows).fit()

    calibrate = "s ~ z" if method == "calibrated" else None
    actual = probdem.fit(panel, fit_ols, calibrate=calibrate, subset="l(z) > 0", method=method)
    expected = probdem.regress("y ~ s + z", panel, subset="z_last > 0", method=method)
    np.testing.assert_allclose(actual.params, expected.params)
    np.testing.assert_array_equal(actual.rows, expected.rows)


def test_model_function_forms_its_own_lags_before_the_subset(panel):
    def fit_ols(rows):
        return smf.ols("y ~ s + lagged", rows.assign(lagged=rows.groupby("cow")["z"].shift())).fit()

    actual = probdem.fit(panel, fit_ols, calibrate="s ~ l(z)", subset="z > 0")
    expected = probdem.regress("y ~ s + l(z)", panel, subset="z > 0")
    np.testing.assert_allclose(actual.params, expected.params)
    with assert_raises_code("conflicting_arguments", "attach"):
        probdem.fit(panel, fit_ols, calibrate="s ~ l(s)", subset="z > 0", method="mean")


@pytest.mark.parametrize(
    ("subset", "code"),
    [
        ("year", "invalid_argument"),
        ([True, False], "invalid_argument"),
        (np.ones(2400), "invalid_argument"),
        ("year > 3000", "no_rows"),
        ("absent > 0", "unknown_column"),
    ],
)
def test_invalid_subset_is_rejected(panel, subset, code):
    with assert_raises_code(code):
        probdem.regress("y ~ s", panel, subset=subset)


def test_reordered_mask_is_rejected(panel):
    with assert_raises_code("misaligned_panel"):
        probdem.regress("y ~ s", panel, subset=(panel.data["z"] > 0)[::-1])


def test_command_reads_the_columns_and_scores_of_the_subset(panel, tmp_path):
    data, formula = panel.data[["cow", "year", "y", "z", "z_last"]], "f(y) ~ democracy + l(z, 2)"
    data.to_csv(tmp_path / "data.csv", index=False)
    options = {"subset": "democracy_lag1 <= 0.5 & z_last > -1", "rivals": "l(z, 2)"}
    flags = [f"--{name}={value}" for name, value in (KEYS | options).items()]
    command = ["regress", str(tmp_path / "data.csv"), formula, "--json", *flags]
    output = json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)
    expected = probdem.regress(
        formula, probdem.attach(data, "democracy", lags=1, **KEYS), **options
    )
    np.testing.assert_allclose([term["estimate"] for term in output["terms"]], expected.params)
