"""Python, the command line and both R transports give the same estimates."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")

FORMULA = "y ~ democracy_lag1 * count + log(gdp) + flag + group + text | ccode + day"
COLUMNS = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
SCRIPT = f"""
library(probdem)
data <- read.csv(commandArgs(TRUE)[1], na.strings = "", colClasses = c(
  ccode = "integer", count = "integer", flag = "logical", group = "factor", day = "Date"
))
stopifnot(all(vapply(data, anyNA, NA)))
panel <- pd_attach(data, "democracy", country = "ccode", system = "cow", lags = 1)
fit <- pd_regress({FORMULA}, panel, cluster = "ccode")
model <- pd_fit(panel, function(d) lm(y ~ democracy + count, d), calibrate = democracy ~ count)
jsonlite::write_json(digits = I(17), auto_unbox = TRUE, path = "result.json", list(
  nobs = nobs(fit), dropped = as.list(fit$dropped), vcov = vcov(fit), audit = pd_audit(panel)$row,
  comparison = pd_compare(fit), model = generics::tidy(model, conf.int = TRUE),
  draw = pd_load("democracy")$values[, 7], reticulate = isNamespaceLoaded("reticulate")
))
"""


@pytest.fixture(scope="module")
def democracy():
    return probdem.load("democracy")


@pytest.fixture(scope="module")
def data(democracy):
    """Simulated columns of every R type on real keys, each with missing values."""
    keys = democracy.keys.query("1990 <= year < 2000 and 40 <= cow < 200")
    rng, row_count = np.random.default_rng(5), len(keys)
    table = pd.DataFrame(
        {
            "ccode": pd.array(keys["cow"], "Int64"),
            "year": pd.array(keys["year"], "Int64"),
            "y": rng.normal(size=row_count).round(4),
            "gdp": rng.uniform(1, 9, row_count).round(4),
            "count": pd.array(rng.integers(-3, 4, row_count), "Int64"),
            "flag": pd.array(rng.random(row_count) < 0.5, "boolean"),
            "group": pd.Categorical(rng.choice(["a", "b", "c"], row_count)),
            "text": rng.choice(["east", "west"], row_count).astype(object),
            "day": pd.to_datetime(keys["year"].astype(str).to_numpy()),
        }
    )
    return table.mask(np.arange(row_count)[:, None] % 90 == np.arange(table.shape[1]) * 7)


@pytest.fixture(scope="module")
def panel(data, democracy):
    return probdem.attach(data, democracy, country="ccode", system="cow", lags=[1])


@pytest.fixture(scope="module")
def fit(panel):
    return probdem.regress(FORMULA, panel, cluster="ccode")


def assert_same_estimates(rows, expected):
    actual = pd.DataFrame(rows).rename(columns=lambda name: name.replace(".", "_"))
    np.testing.assert_allclose(actual[COLUMNS], expected[COLUMNS], rtol=0, atol=1e-10)


def test_r_matches_python(launcher, data, panel, fit, democracy):
    data.to_csv(launcher.directory / "data.csv", index=False)
    process = launcher.run_script(SCRIPT, "data.csv")
    assert process.returncode == 0, process.stderr
    result = json.loads((launcher.directory / "result.json").read_text())

    assert result["reticulate"] == (launcher.command == ["Rscript"])
    assert (result["nobs"], result["dropped"]) == (fit.nobs, fit.dropped)
    assert fit.nobs <= len(data.dropna()) < len(data) - 20
    assert result["audit"] == list(panel.audit()["row"] + 1)
    assert_same_estimates(result["comparison"], fit.compare())
    np.testing.assert_allclose(result["vcov"], fit.cov_params(), rtol=0, atol=1e-10)
    np.testing.assert_array_equal(result["draw"], democracy.values[:, 6])

    def fit_ols(frame):
        return smf.ols("y ~ democracy + count", frame.astype({"count": float})).fit()

    assert_same_estimates(
        result["model"], probdem.fit(panel, fit_ols, calibrate="democracy ~ count").tidy()
    )


def test_command_line_matches_python(tmp_path, data, fit):
    data.to_csv(tmp_path / "data.csv", index=False)
    options = ["--country", "ccode", "--system", "cow", "--cluster", "ccode", "--json"]
    program = Path(sys.executable).with_name("probdem")
    command = [program, "regress", tmp_path / "data.csv", FORMULA, *options]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert result["nobs"] == fit.nobs
    assert_same_estimates(result["terms"], fit.tidy())
