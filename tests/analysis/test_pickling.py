"""A pickled fit omits recomputable draws, and behaves like the original."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from assertions import assert_raises_code

import probdem
from probdem import catalog, locations

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


@pytest.fixture(scope="module")
def democracy():
    return probdem.load("democracy")


def attach_measure(simulated_panel, measure):
    data = simulated_panel.data[["cow", "year", "y", "w"]]
    return probdem.attach(data, measure, country="cow", system="cow")


def assert_same_tables(fit, restored):
    for method in ("tidy", "compare", "average_slopes", "predict"):
        pd.testing.assert_frame_equal(getattr(restored, method)(), getattr(fit, method)())
    assert (restored.summary(), restored.cite()) == (fit.summary(), fit.cite())


@pytest.mark.parametrize("is_derived", [False, True])
def test_fit_of_a_released_measure_is_smaller_than_its_rows_draws(
    simulated_panel, democracy, is_derived
):
    measure = democracy.stock() if is_derived else democracy
    panel = attach_measure(simulated_panel, measure)
    fit = probdem.regress(f"y ~ {measure.name} + w | cow", panel, method="mean")
    content = pickle.dumps(fit)
    assert len(content) < fit.nobs * measure.n_draws * 8
    assert_same_tables(fit, pickle.loads(content))
    assert len(pickle.dumps(pickle.loads(content))) < 1.1 * len(content)


def test_fit_of_a_summary_omits_the_simulated_draws(simulated_panel, democracy):
    table = democracy.summary().query("1960 < year < 2000 and cow < 400")
    measure = probdem.Draws.from_summary(
        "score", table, mean="mean", sd="sd", country="cow", system="cow"
    )
    fit = probdem.regress("y ~ score + w", attach_measure(simulated_panel, measure))
    content = pickle.dumps(fit)
    assert len(content) < measure.values.nbytes / 2
    restored = pickle.loads(content)
    assert_same_tables(fit, restored)
    pd.testing.assert_frame_equal(restored.sensitivity(), fit.sensitivity())


def test_fit_of_a_lambda_can_be_refitted_after_loading(simulated_panel):
    fit = probdem.fit(
        simulated_panel,
        lambda rows: smf.ols("y ~ s + w", rows).fit(),
        calibrate="s ~ w",
        progress=lambda *_: None,
    )
    restored = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_frame_equal(restored.compare(), fit.compare())


def test_replaced_values_are_pickled(simulated_panel):
    measure = simulated_panel.measures[0].change()
    measure.values = 2 * measure.values
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(measure)).values, measure.values)


def test_release_from_another_source_is_pickled_with_its_draws(tmp_path):
    release = catalog.open_release()
    ignored = shutil.ignore_patterns("*.gz", "democracy*")
    shutil.copytree(release.directory, tmp_path / "release", ignore=ignored)
    measure = probdem.load("eca", source=tmp_path / "release")
    assert len(pickle.dumps(measure)) > measure.values.nbytes


def test_draws_that_cannot_be_recomputed_raise_codes(
    simulated_panel, democracy, monkeypatch, tmp_path
):
    restored = pickle.loads(pickle.dumps(simulated_panel.measures[0].change()))
    restored.derivation.source.values = 2 * restored.derivation.source.values
    with assert_raises_code("modified_measure", "s_change"):
        restored.summary()
    restored = pickle.loads(pickle.dumps(democracy))
    monkeypatch.setattr(locations, "get_shipped_directory", lambda _: tmp_path)
    with assert_raises_code("unknown_version", democracy.origin.version):
        restored.summary()


def test_draws_of_a_random_series_function_are_pickled(simulated_panel):
    rng = np.random.default_rng(0)
    measure = simulated_panel.measures[0].transform_series(lambda values: values + rng.random())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(measure)).values, measure.values)
