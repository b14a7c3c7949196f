"""Attaching to a panel, scores that lost their draws, and units with value labels."""

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code

import probdem
from probdem.tables.labels import set_value_labels

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
KEYS = {"country": "cow", "system": "cow"}


@pytest.fixture(scope="module")
def data(make_grid):
    table = make_grid(60, 20)
    return table.assign(y=np.random.default_rng(0).normal(size=len(table)))


def test_attaching_in_steps_equals_one_call(data):
    first = probdem.attach(data, "eca", **KEYS)
    panel = probdem.attach(probdem.attach(first, "democracy"), "eca", lags=1, **KEYS)
    assert (first.latent, panel.latent) == (["eca"], ["eca", "democracy", "eca_lag1"])
    assert len(panel.measures) == 2
    formula = "y ~ eca + eca_lag1 + democracy | year"
    expected = probdem.regress(formula, probdem.attach(data, ["eca", "democracy"], lags=1, **KEYS))
    pd.testing.assert_frame_equal(probdem.regress(formula, panel).tidy(), expected.tidy())


def test_added_measure_comes_from_the_panels_release(data):
    panel = probdem.attach(probdem.attach(data, "eca", version="1.0.0", **KEYS), "democracy")
    assert [measure.origin.version for measure in panel.measures] == ["1.0.0", "1.0.0"]
    with assert_raises_code("duplicate_column", "eca"):
        probdem.attach(panel, "eca", version="2.0.0")


def test_extension_requires_the_panels_keys_and_rows(data):
    panel = probdem.attach(data, "democracy", **KEYS)
    with assert_raises_code("conflicting_arguments", "gw"):
        probdem.attach(panel, "eca", system="gw")
    with assert_raises_code("missing_argument", "country"):
        probdem.attach(data, "eca", system="cow")
    panel.data["year"] += 1
    with assert_raises_code("misaligned_panel", "year"):
        probdem.attach(panel, "eca")


def test_own_score_without_its_draws_is_not_calibrated(simulated_panel):
    panel = probdem.attach(simulated_panel.data, "democracy", **KEYS)
    with assert_raises_code("detached_score", "s_lag1"):
        probdem.regress("y ~ s_lag1 + democracy", panel)
    with assert_raises_code("detached_score", "s_lag1"):
        probdem.fit(panel, print, calibrate="democracy ~ s_lag1")
    assert probdem.regress("y ~ s + democracy", panel, method="mean").method == "mean"
    assert probdem.regress("y ~ democracy", panel).method == "calibrated"


def test_released_score_is_recognized_after_a_round_trip_through_a_file(data, tmp_path):
    probdem.attach(data, "eca", **KEYS).data.to_csv(tmp_path / "panel.csv")
    panel = probdem.attach(pd.read_csv(tmp_path / "panel.csv"), "democracy", **KEYS)
    with assert_raises_code("detached_score", "eca"):
        probdem.regress("y ~ eca + democracy", panel)
    panel.data["eca"] = np.random.default_rng(1).normal(size=len(data))
    assert probdem.regress("y ~ eca + democracy", panel).method == "calibrated"


@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        ([1, 2], {1: "b", 2: "c"}, [20, 30]),
        ([1, 2], {}, [10, 20]),
        (["c", "a"], {}, [30, 10]),
        ([1, 5], {1: "absent", 5: "twin"}, [np.nan, 50]),
        ([1, 6], {1: "twin", 6: "unlabelled in the measure"}, [np.nan, 60]),
    ],
)
def test_units_are_matched_by_their_value_labels(codes, labels, expected):
    source = pd.DataFrame({"id": range(1, 7), "year": 2000, "m": range(10, 70, 10), "sd": 1})
    set_value_labels(source, {"id": dict(enumerate(["a", "b", "c", "twin", "twin"], 1))})
    keys = {"country": "id", "system": "unit"}
    measure = probdem.Draws.from_summary("own", source, mean="m", sd="sd", **keys)
    table = pd.DataFrame({"id": codes, "year": 2000})
    set_value_labels(table, {"id": labels})
    np.testing.assert_allclose(probdem.attach(table, measure, **keys).data["own"], expected)
