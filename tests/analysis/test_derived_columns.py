"""A column computed from posterior means gives an error or the slope on the means."""

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code
from scipy import signal

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


@pytest.fixture(scope="module")
def panel():
    """The published eca, with one draw as the true score."""
    eca = probdem.load("eca", version="2.0.0")
    rows = eca.keys["year"].between(1975, 2004).to_numpy()
    values, inputs = eca.values[rows], eca.coded_inputs[rows]
    measure = probdem.Draws("eca", eca.keys[rows], values[:, 1:201], error="row", inputs=inputs)
    noise, w = np.random.default_rng(0).normal(size=(2, len(values)))
    data = measure.keys.assign(y=values[:, 0] + 0.05 * noise, w=w + 2)
    data = data.assign(asia=data["cow"].between(700, 899) * 1, region=data["cow"] // 100)
    return probdem.attach(data, measure, country="cow", system="cow")


def group_scores(data, *keys):
    return data["eca"].groupby([data[key] for key in keys])


def average_other_countries(data):
    groups = group_scores(data, "region", "year")
    return (groups.transform("sum") - data["eca"]) / (groups.transform("size") - 1)


def compute_stock(data):
    return group_scores(data, "cow").transform(lambda x: signal.lfilter([1], [1, -0.9], x))


def fit_with_column(panel, compute_column, formula="y ~ eca + c", **options):
    return probdem.regress(formula, panel.with_data(panel.data.assign(c=compute_column)), **options)


REFUSED = {
    "product": lambda d: d["eca"] * d["asia"],
    "rounded product": lambda d: (d["eca"] * d["asia"]).round(3),
    "centered product": lambda d: (d["eca"] - 0.3) * (d["w"] - 2),
    "product with an absent factor": lambda d: d["eca"] * (np.arange(len(d)) % 3),
    "lag": lambda d: group_scores(d, "cow").shift(),
    "lead": lambda d: group_scores(d, "cow").shift(-2),
    "difference": lambda d: group_scores(d, "cow").diff(),
    "country mean": lambda d: group_scores(d, "cow").transform("mean"),
    "region-year mean": lambda d: group_scores(d, "region", "year").transform("mean"),
    "deviation": lambda d: d["eca"] - group_scores(d, "region").transform("mean"),
    "stock": compute_stock,
    "rank": lambda d: d["eca"].rank(),
    "threshold": lambda d: d["eca"] > 0.3,
    "labels": lambda d: np.where(d["eca"] > 0.3, "high", "low"),
    "band": lambda d: d["eca"].between(0.2, 0.4),
    "bins": lambda d: pd.cut(d["eca"], [0, 0.2, 0.4, 1]),
    "square": lambda d: d["eca"] ** 2,
    "root": lambda d: np.sqrt(d["eca"]),
}
UNCORRECTED = {
    "country maximum": lambda d: group_scores(d, "cow").transform("max"),
    "first year": lambda d: group_scores(d, "cow").transform("first"),
    "above the year's median": lambda d: d["eca"] > group_scores(d, "year").transform("median"),
    "noisy copy": lambda d: d["eca"] + 0.02 * d["w"].to_numpy()[::-1],
    "other countries": average_other_countries,
}


@pytest.mark.parametrize("name", REFUSED)
def test_exact_function_of_means_raises(panel, name):
    with assert_raises_code("derived_column", "c was", "eca"):
        fit_with_column(panel, REFUSED[name])


@pytest.mark.parametrize("name", UNCORRECTED)
def test_other_function_of_means_gives_slope_on_means(panel, name):
    fit = fit_with_column(panel, UNCORRECTED[name])
    assert fit.params["eca"] == pytest.approx(fit.refit("mean").params["eca"], rel=0.01)
    (controls,) = fit.result.calibration.assessment.posteriors.values()
    assert controls.overlap.plausibility < 0.01


@pytest.mark.parametrize("formula", ["y ~ c + w", "c ~ w", "y ~ w | c"])
def test_model_without_score_is_never_labelled_calibrated(panel, formula):
    derived = (panel.data["eca"] > 0.3) * 2 if "|" in formula else 2 * panel.data["eca"]
    with assert_raises_code("derived_column"):
        fit_with_column(panel, derived, formula)
    ordinary = fit_with_column(panel, panel.data["w"].round(), formula)
    assert ordinary.method == "ordinary"
    assert set(ordinary.compare()["method"]) == {"ordinary"}
    assert "calibrated" not in ordinary.summary() + ordinary.cite()


def test_declared_input_is_exempt(panel):
    fit = fit_with_column(panel, REFUSED["threshold"], inputs="c")
    assert fit.facts["Controls that are inputs"] == "c"


def test_input_that_determines_score_is_not_refused(make_grid):
    keys, rng = make_grid(40, 20), np.random.default_rng(0)
    is_open = rng.random(len(keys)) < 0.5
    values = 5 * is_open[:, None] + rng.normal(size=(len(keys), 1)) / 2
    values = values + rng.normal(size=(len(keys), 30)) / 4
    score = probdem.Draws("s", keys, values, error="row", inputs=keys.assign(open=is_open))
    data = keys.assign(y=values[:, 0], c=is_open)
    fit = probdem.regress("y ~ s + c", probdem.attach(data, score, country="cow", system="cow"))
    assert fit.params["s"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("statistic", ["max", "min", "first"])
def test_country_statistic_is_found_among_few_rounded_draws(statistic):
    measure = probdem.load("power_sharing", version="2.0.0")
    thinned = probdem.Draws("eca", measure.keys, measure.values[:, 1:31], error="row")
    noise = np.random.default_rng(0).normal(0, 0.1, len(measure.keys))
    data = measure.keys.assign(y=measure.values[:, 0] + noise)
    panel = probdem.attach(data, thinned, country="cow", system="cow")
    fit = fit_with_column(panel, group_scores(panel.data, "cow").transform(statistic))
    assert fit.params["eca"] == pytest.approx(fit.refit("mean").params["eca"], abs=0.05)


def test_score_with_two_distinct_means_is_checked(make_grid):
    keys, rng = make_grid(40, 20), np.random.default_rng(0)
    means, errors = rng.integers(2, size=len(keys)), rng.normal(0, 0.2, (len(keys), 15))
    score = probdem.Draws("s", keys, means[:, None] + np.hstack([errors, -errors]), error="row")
    data = keys.assign(y=score.values[:, 0], z=means + rng.normal(size=len(keys)))
    fit = probdem.regress("y ~ s + z", probdem.attach(data, score, country="cow", system="cow"))
    assert fit.params["s"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("unit", [1, 1e-10])
def test_integer_control_is_not_matched_to_other_countries_means(make_grid, unit):
    keys, rng = make_grid(40, 20), np.random.default_rng(0)
    truth = rng.normal(size=len(keys))
    values = (truth[:, None] + rng.normal(size=(len(keys), 1)) / 2).repeat(30, axis=1)
    is_uncertain = np.abs(values) < 1
    values = (values + is_uncertain * rng.normal(size=values.shape) / 4).clip(-1, 1) / 2 + 0.5
    data = keys.assign(y=truth, c=(3 * truth + 3 * rng.normal(size=len(keys))).round())
    score = probdem.Draws("s", keys, values, error="row")
    panel = probdem.attach(data, score, country="cow", system="cow")
    expected = fit_with_column(panel, panel.data["c"] * np.pi, "y ~ s + c").params["s"]
    actual = fit_with_column(panel, panel.data["c"] * unit, "y ~ s + c").params["s"]
    assert actual == pytest.approx(expected, rel=1e-6)
