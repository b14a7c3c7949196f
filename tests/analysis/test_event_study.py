"""Event studies: agreement with fixest, the correction for uncertain dates, and the errors."""

import io
import json
import pickle
import subprocess

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code, assert_warns_code
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import probdem
from probdem import Draws, fit_event_study, plots
from probdem.cli import app
from scripts.studies.event_study.designs import Design, simulate_panel

SUNAB = r"""
suppressMessages(library(fixest)); data <- read.csv(file("stdin")); arguments <- commandArgs(TRUE)
formula <- as.formula(paste("y ~", arguments[1], "| unit + year"))
data <- data[data$onset > 2000, ]  # sunab would use the always treated as comparisons
fit <- feols(formula, data, weights = data[[arguments[2]]], notes = FALSE)
by_horizon <- coef(fit)[startsWith(names(coef(fit)), "year::")]
writeLines(paste(c(sub("year::", "", names(by_horizon)), 999), format(c(by_horizon,
  aggregate(fit, "att")[1, 1]), digits = 15), sep = ","))
"""


def simulate_known_dates(onsets=(2000, 2005, 2006, 2009, 2013, 9999, 9999), unit_count=70):
    rng = np.random.default_rng(0)
    data = pd.MultiIndex.from_product([range(unit_count), range(2000, 2018)]).to_frame(
        index=False, name=["unit", "year"]
    )
    data["onset"] = np.resize(onsets, unit_count)[data["unit"]]
    data["known"] = (data["year"] >= data["onset"]).astype(int)
    data["z"], noise = rng.normal(size=(2, len(data)))
    data["z"] += data["known"]
    effect = data.eval("known * (1 + (year - onset) * (2012 - onset) / 20)")
    data["y"] = effect + data["z"] + data["unit"] / 9 + np.sin(data["year"]) + noise
    return data.assign(w=rng.uniform(0.5, 3, len(data)), one=1, region=data["unit"] // 3)


def attach_treatment(data, values=None, rows=slice(None), **options):
    values = data[["known"] * 4] if values is None else values
    treated = Draws("treated", data[["unit", "year"]], values, error="row")
    return probdem.attach(data.iloc[rows], treated, country="unit", system="unit", **options)


@pytest.fixture(scope="module")
def data():
    return simulate_known_dates()


@pytest.fixture(scope="module")
def uncertain_panel():
    return simulate_panel(Design("varying", cohort_slope=0.8, draw_count=60), seed=0)


@pytest.mark.parametrize(
    ("terms", "weights", "share", "options"),
    [
        ("sunab(onset, year)", "one", 1, {}),
        ("z + sunab(onset, year)", "w", 0.8, {"controls": "z"}),
        ("sunab(onset, year, ref.p = -3)", "w", 0.8, {"reference": -3}),
    ],
)
def test_known_dates_give_the_estimates_of_sunab(data, terms, weights, share, options):
    rows = np.flatnonzero(np.random.default_rng(1).random(len(data)) < share)
    output = subprocess.check_output(
        ["Rscript", "-e", SUNAB, terms, weights],
        input=data.iloc[rows].to_csv(),
        text=True,
    )
    expected = pd.read_csv(io.StringIO(output), header=None, index_col=0)[1]
    panel = attach_treatment(data, rows=rows)
    fit = fit_event_study("y", panel, horizons=expected.index[:-1], weights=weights, **options)
    assert_allclose([*fit.params, *fit.average_effect()["estimate"]], expected, atol=1e-6)
    window = fit_event_study("y", panel, horizons=[-2, 0, 3], weights=weights, **options)
    assert_allclose(window.params, expected[[-2, 0, 3]], atol=1e-6)


def test_known_dates_give_one_fit_from_a_column_and_by_every_method(data):
    panel = attach_treatment(data, lags=2)
    fit, from_column = (fit_event_study("y", panel, name) for name in ("treated", "known"))
    assert (fit.method, from_column.method) == ("calibrated", "ordinary")
    for other in (from_column, fit.refit("mean"), fit.refit("composition")):
        assert_allclose([other.params, other.bse], [fit.params, fit.bse], atol=1e-9)
    lagged = fit_event_study("y", attach_treatment(data, leads=2), "treated_lead2", [2, 3])
    shifted = fit_event_study(
        "y",
        attach_treatment(data, rows=data["year"].values < 2016),
        "treated",
        [0, 1],
        reference=-3,
    )
    assert_allclose(lagged.params, shifted.params, atol=1e-9)


def test_uncertain_dates_leave_no_blur_in_the_expected_outcome(uncertain_panel):
    """The outcome is its posterior mean under an effect that grows for three years."""
    (treated,) = uncertain_panel.measures
    exposure = treated.transform_series(lambda x: np.minimum(x.cumsum(axis=0), 3) * (x[0] == 0))
    repeated = Draws("treated", treated.keys, np.tile(treated.values, 50), error="row")
    data = treated.keys.assign(y=exposure.mean + np.cos(treated.keys["year"]))
    fit = fit_event_study("y", probdem.attach(data, repeated, country="unit", system="unit"))
    assert_allclose(fit.params, np.clip(fit.tidy()["horizon"] + 1, 0, 3), atol=0.01)
    assert fit.refit("mean").params["lead5"] < -0.2


def test_cohorts_with_less_certain_dates_keep_their_share():
    data = simulate_known_dates((*range(2003, 2015), 9999, 9999), 280)
    jitter = np.random.default_rng(0).choice([-1, 0, 0, 0, 1], (280, 500))[data["unit"]]
    onsets = data[["onset"]].to_numpy() + jitter * (data[["onset"]].to_numpy() < 2009)
    values = data[["year"]].to_numpy() >= onsets
    data["y"] = (values * (onsets - 2000) / 8.5).mean(axis=1)
    fit = fit_event_study("y", attach_treatment(data, values), horizons=range(-2, 3))
    assert_allclose(fit.params, [0, 1, 1, 1], atol=0.04)


def test_few_draws_do_not_attenuate_the_effect():
    design = Design("few draws", draw_count=15, unit_count=3000)
    fit = fit_event_study("y", simulate_panel(design, seed=0), horizons=range(-3, 4), controls="z")
    assert fit.params["lag0"] == pytest.approx(1, abs=0.1)
    assert fit.average_effect()["estimate"].item() == pytest.approx(1, abs=0.06)
    assert fit.test_pretrend()["p_value"].item() > 0.05


def test_an_improbable_date_barely_moves_the_estimates(data):
    values = data[["known"] * 1000].to_numpy(copy=True)
    values[(data["unit"] == 5) & (data["year"] >= 2002), 0] = 1
    certain, perturbed = (fit_event_study("y", attach_treatment(data, v)) for v in (None, values))
    assert_allclose(perturbed.params, certain.params, atol=0.002)


def test_errors_that_units_share_widen_the_interval(data):
    rng = np.random.default_rng(0)
    delays = np.tile([0, 0, 0, 0, 1], (70, 40))
    fits = []
    for unit_delays in (delays, rng.permuted(delays, axis=1)):
        values = data[["year"]].to_numpy() >= data[["onset"]].to_numpy() + unit_delays[data["unit"]]
        panel = attach_treatment(data.assign(y=data.eval("y - z + 3 * known")), values)
        fits.append(fit_event_study("y", panel))
    shared, independent = fits
    assert_allclose(shared.params, independent.params)
    assert shared.bse["lag0"] > 3 * independent.bse["lag0"]
    assert (independent.estimates.posterior_covariance.diagonal() < 0.3 * independent.bse**2).all()


def test_standard_error_is_the_jackknife_of_one_cohort():
    data = simulate_known_dates((2009, 9999), 40)
    fit = fit_event_study("y", attach_treatment(data), horizons=[0])
    changes = data.pivot(index="unit", columns="year", values="y").diff(axis=1)[2009]
    expected = np.sqrt(sum(changes[start::2].var() / 20 for start in (0, 1)))
    assert fit.bse["lag0"] == pytest.approx(expected, rel=0.01)


def test_rows_can_be_reordered_or_split(data):
    fit = fit_event_study("y", attach_treatment(data), controls=["z"], cluster="region")
    rows = np.random.default_rng(0).permutation(np.tile(data.index, 2))
    doubled = fit_event_study(
        "y", attach_treatment(data, rows=rows), controls="z", cluster="region"
    )
    assert_allclose([doubled.params, doubled.bse], [fit.params, fit.bse], atol=1e-9)
    assert fit.glance()["clusters"] == {"region": 24}


def test_fit_supports_reports(uncertain_panel):
    fit = fit_event_study("y", uncertain_panel, cluster=["unit", "year"])
    assert fit.tidy()["horizon"].tolist() == [-5, -4, -3, -2, *range(11)]
    assert fit.test_pretrend().equals(fit.wald(["lead5", "lead4", "lead3", "lead2"]))
    assert f"{fit.average_effect()['estimate'].item():.4g}" in fit.summary()
    assert f"{fit.params['lag3']:.3f}" in probdem.table(fit)
    assert_allclose(plots.event_study(fit).axes[0].lines[2].get_ydata(), fit.params)
    assert pickle.loads(pickle.dumps(fit)).tidy().equals(fit.tidy())
    assert (fit.mc_error < fit.bse).all()
    with assert_raises_code("unsupported_operation"):
        probdem.regress("y ~ z", uncertain_panel).average_effect()
    with assert_raises_code("unknown_term"):
        fit_event_study("y", uncertain_panel, horizons=[0]).test_pretrend()
    with assert_raises_code("unknown_term"):
        fit_event_study("y", uncertain_panel, horizons=[-2]).average_effect()


def test_a_horizon_of_one_unit_has_no_interval():
    data = simulate_known_dates((2003, *[2010] * 19, *[9999] * 20), 40)
    with assert_warns_code("high_leverage_clusters", "lag9"):
        fit = fit_event_study("y", attach_treatment(data), horizons=[0, 9])
    assert fit.bse.isna().tolist() == [False, True]


def test_a_treatment_that_reverses_is_reported(data):
    values = data[["known"] * 2].to_numpy() * (data[["year"]].to_numpy() < 2017)
    with assert_warns_code("treatment_reverses", 50):
        fit_event_study("y", attach_treatment(data, values))


@pytest.mark.parametrize(
    ("code", "onsets"),
    [
        ("no_transitions", (9999,)),
        ("no_transitions", (1990, 9999)),
        ("too_few_transitions", (2006, *[9999] * 30)),
        ("too_few_untreated", (2005, 2010)),
    ],
)
def test_too_few_units_are_refused(code, onsets):
    with assert_raises_code(code):
        fit_event_study("y", attach_treatment(simulate_known_dates(onsets)))


@pytest.mark.parametrize(
    ("code", "arguments", "text"),
    [
        ("horizon_out_of_range", {"horizons": [0, 40]}, "-13 to 12"),
        ("invalid_argument", {"horizons": [-1]}, "reference"),
        ("invalid_argument", {"horizons": [0.5]}, "0.5"),
        ("invalid_argument", {"reference": 0}, "reference"),
        ("invalid_argument", {"outcome": "y ~ z"}, "y ~ z"),
        ("invalid_treatment", {"treatment": "z"}, "0 or 1"),
        ("unknown_column", {"treatment": "treat"}, "treated"),
        ("invalid_score_use", {"controls": "treated_lag1"}, "treated_lag1"),
        ("unsupported_term", {"controls": "z:treated"}, "interaction"),
        ("not_identified", {"controls": "I(year == onset + 2)"}, "collinear"),
    ],
)
def test_invalid_arguments_are_refused(data, code, arguments, text):
    with assert_raises_code(code, text):
        fit_event_study(**{"outcome": "y", "panel": attach_treatment(data, lags=1)} | arguments)


def test_dyads_and_conflicting_rows_are_refused(data):
    panel = attach_treatment(data, rows=[*data.index, 0])
    with assert_raises_code("invalid_treatment", "one value"):
        fit_event_study("y", panel.with_data(panel.data.assign(known=[*data["known"], 0])), "known")
    dyads = probdem.attach(data, panel.measures, country=["unit", "region"], system="unit")
    with assert_raises_code("unsupported_model", "dyads"):
        fit_event_study("y", dyads, "treated_1")


def test_a_summary_with_classical_error_is_smoothed_before_the_transition():
    rng = np.random.default_rng(0)
    data = simulate_known_dates(unit_count=300)[["unit", "year"]]
    paths = rng.normal(0, 0.3, (300, 18)).cumsum(axis=1).ravel()
    truth = Draws("x", data, paths[:, None].repeat(2, 1), error="row").derive_transition()
    data = data.assign(y=truth.mean + rng.normal(0, 0.2, len(data)), sd=0.2)
    score = Draws.from_summary(
        "x", data.assign(x=rng.normal(paths, 0.2)), mean="x", sd="sd", country="unit",
        system="unit", kind="classical", persistence=0,
    )  # fmt: skip
    panel = probdem.attach(
        data, score.derive_transition(name="treated"), country="unit", system="unit"
    )
    effect = fit_event_study("y", panel, horizons=range(-3, 5)).average_effect()
    assert effect["estimate"].item() == pytest.approx(1, abs=0.15)


@pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
def test_command_matches_python(tmp_path):
    democracy = probdem.load("democracy")
    data = democracy.keys.assign(y=np.random.default_rng(0).normal(size=len(democracy.keys)))
    data.assign(y2=data["y"] ** 2).to_csv(tmp_path / "data.csv", index=False)
    command = [
        *("event-study", tmp_path / "data.csv", "y", "--country", "cow", "--system", "cow"),
        *("--measure", "treated from=democracy derive_transition=0.4 min_years=3 direction=down"),
        *(
            "--horizons",
            -3,
            4,
            "--control",
            "log(y2)",
            "--json",
            "--plot",
            tmp_path / "effects.png",
        ),
    ]
    output = json.loads(
        CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False).stdout
    )
    treated = democracy.derive_transition(0.4, 3, "treated", direction="down")
    panel = probdem.attach(data, treated, country="cow", system="cow")
    fit = fit_event_study("y", panel, horizons=range(-3, 5), controls="log(y ** 2)")
    assert_allclose(pd.DataFrame(output["terms"])["estimate"], fit.params)
    assert output["pretrend"][0]["p_value"] == pytest.approx(fit.test_pretrend()["p_value"].item())
    assert (tmp_path / "effects.png").read_bytes().startswith(b"\x89PNG")
