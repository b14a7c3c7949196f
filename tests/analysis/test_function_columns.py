"""Columns that a model function computes itself, and its agreement with `regress`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from assertions import assert_raises_code

import probdem

KEYS = {"country": "cow", "system": "cow"}


@pytest.fixture(scope="module")
def panel(simulated_panel):
    return simulated_panel.take(simulated_panel.data["z"].notna())


def compute_transition(data):
    return (data["s"] > 0.5).groupby(data["cow"]).cummax().astype(float)


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("y ~ post + z", {"post": compute_transition}),
        ("y ~ s + z + w", {"w": compute_transition}),
        ("y ~ s + z", {"s": compute_transition}),
        ("y ~ s + z", {"s": lambda d: d.groupby("cow")["s"].transform("mean")}),
        ("y ~ s + z + w", {"w": lambda d: d["s"] ** 2}),
        ("y ~ s + z", {"y": lambda d: d["y"] - d["s"]}),
    ],
    ids=["new", "control", "score", "group_mean", "square", "outcome"],
)
def test_column_computed_from_the_score_is_refused(panel, formula, columns):
    with assert_raises_code("derived_column", "attach"):
        probdem.fit(panel, lambda d: smf.ols(formula, d.assign(**columns)).fit(), calibrate="s ~ z")


def fit_without_metadata(panel, transform):
    def fit_ols(data):
        result = smf.ols("y ~ x + z", data.assign(x=transform)).fit()
        return probdem.ModelOutput(result.params, result.cov_params(), result.nobs)

    return probdem.fit(panel, fit_ols, calibrate="s ~ z")


@pytest.mark.parametrize(
    "transform", [compute_transition, lambda d: 1.0 * (d["s"] > 0), lambda d: d["s"] ** 2]
)
def test_nonlinear_column_is_refused_without_metadata(panel, transform):
    with assert_raises_code("derived_column"):
        fit_without_metadata(panel, transform)


def test_rescaled_score_is_accepted(panel):
    expected = probdem.regress("y ~ s + z", panel).params
    fit = probdem.fit(
        panel, lambda d: smf.ols("y ~ x + z", d.assign(x=2 * d["s"])).fit(), calibrate="s ~ z"
    )
    assert 2 * fit.params["x"] == pytest.approx(expected["s"])
    standardized = fit_without_metadata(panel, lambda d: d["s"] / d["s"].std())
    assert standardized.params["z"] == pytest.approx(expected["z"], rel=0.01)


def test_lag_inside_the_function_reads_incomplete_rows(make_grid, make_measure):
    rng, keys = np.random.default_rng(0), make_grid(20, 15)
    x, y, z, w = rng.normal(size=(4, len(keys)))
    data = keys.assign(y=y, w=w, z=np.where(rng.random(len(keys)) < 0.2, np.nan, z))
    panel = probdem.attach(data, make_measure("s", keys, x, rng), **KEYS)

    def fit_lagged(data):
        return smf.ols("y ~ s + z + w", data.assign(w=data.groupby("cow")["w"].shift())).fit()

    expected = probdem.regress("y ~ s + z + l(w)", panel, method="mean")
    fit = probdem.fit(panel, fit_lagged, calibrate="s ~ z + w", method="mean")
    np.testing.assert_allclose(fit.params, expected.params)
    assert probdem.fit(panel, fit_lagged, calibrate="s ~ z + w").nobs == expected.nobs


@pytest.mark.parametrize("term", ["s", "s_lag1"])
def test_least_squares_has_the_correction_and_summary_of_regress(make_grid, term):
    """With a control that overlaps an input, sources that disagree, and a filtered mean."""
    rng, keys = np.random.default_rng(0), make_grid(80, 15)
    x, first, second, z_noise, y_noise = rng.normal(size=(5, len(keys)))
    inputs = pd.DataFrame({"a": x + 1.2 * first, "b": x + 1.2 * second})
    mean = (inputs["a"] + inputs["b"]).to_numpy() / 3.44
    measure = probdem.Draws(
        "s",
        keys,
        mean[:, None] + 0.647 * rng.normal(size=(len(keys), 100)),
        error="row",
        inputs=inputs,
        input_sources={"a": "first", "b": "second"},
        filtered_mean=mean + 0.4 * rng.normal(size=len(keys)),
    )
    data = keys.assign(z=x + 0.2 * first + 0.8 * z_noise, y=x + 0.5 * second + y_noise)
    if term == "s_lag1":
        data[["y", "z"]] = data.groupby("cow")[["y", "z"]].shift()
    panel = probdem.attach(data, measure, lags=1, **KEYS)
    fit = probdem.fit(panel, lambda d: smf.ols(f"y ~ {term} + z", d).fit(), calibrate=f"{term} ~ z")
    expected = probdem.regress(f"y ~ {term} + z", panel)
    np.testing.assert_allclose(fit.params, expected.params)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=0.03)
    assert ("Lagged scores" in fit.facts) == (term == "s_lag1")
    assert all(
        fit.facts[k] == v for k, v in expected.facts.items() if k not in ("Formula", "Family")
    )
    notes = [str(f.summary()).split("\n\n")[-1] for f in (fit, expected)]
    assert notes[0] == notes[1]
    assert all(word in notes[0] for word in ("moved", "sources"))
