import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code

import probdem
from probdem.draws import Origin

# The United States lacks 1993, and the rows are unsorted.
KEYS = pd.DataFrame(
    {"cow": [2, 20, 2, 2, 20, 2, 2], "year": [1991, 1991, 1990, 1995, 1990, 1992, 1994]}
)
SCORES = np.array([2.0, 30, 1, 16, 10, 4, 8])
MEASURE = probdem.Draws(
    "x",
    KEYS,
    np.outer(SCORES, [1, 3]),
    error="row",
    inputs=pd.DataFrame({"item": -SCORES}),
    posterior="fit",
    date="1 January",
    scope="autocracies",
    absent=pd.DataFrame({"cow": [2], "year": [1993], "reason": ["a democracy"]}),
    origin=Origin("9.0.0", "abc", "A citation."),
)


def get_values_by_year(measure, cow=2):
    assert np.allclose(measure.values[:, 1], 3 * measure.values[:, 0])
    rows = (measure.keys["cow"] == cow).to_numpy()
    return dict(zip(measure.keys["year"][rows], measure.values[rows, 0], strict=True))


@pytest.mark.parametrize(
    ("derived", "name", "expected"),
    [
        (MEASURE.change(), "x_change", {1991: 1, 1992: 2, 1995: 8}),
        (MEASURE.change(2), "x_change2", {1992: 3, 1994: 4}),
        (MEASURE.moving_average(2), "x_ma2", {1991: 1.5, 1992: 3, 1995: 12}),
        (
            MEASURE.moving_average(3, min_years=2),
            "x_ma3",
            {1991: 1.5, 1992: 7 / 3, 1994: 6, 1995: 12},
        ),
        (MEASURE.period_average(2), "x_period2", {1990: 1.5, 1991: 1.5, 1994: 12, 1995: 12}),
        (MEASURE.period_average(2, start=2001), "x_period2", {1991: 3, 1992: 3}),
        (
            MEASURE.country_mean(),
            "x_country_mean",
            dict.fromkeys([1990, 1991, 1992, 1994, 1995], 6.2),
        ),
        (MEASURE.country_mean(1992, 1994, name="m"), "m", dict.fromkeys(KEYS["year"], 6)),
        (
            MEASURE.stock(0.5),
            "x_stock",
            {1990: 1, 1991: 2.5, 1992: 5.25, 1994: 9.3125, 1995: 20.65625},
        ),
        (MEASURE.change().change(), "x_change_change", {1992: 1}),
    ],
)
def test_operator_applies_per_draw_and_handles_gaps(derived, name, expected):
    assert derived.name == name
    assert get_values_by_year(derived) == pytest.approx(expected)
    root, rows = derived.root
    assert root is MEASURE
    assert derived.keys.equals(MEASURE.keys.iloc[rows].reset_index(drop=True))
    assert derived.coded_inputs["item"].tolist() == (-SCORES[rows]).tolist()
    assert derived.absent is MEASURE.absent
    for attribute in ("posterior", "error", "date", "scope", "origin", "inputs"):
        assert getattr(derived, attribute) == getattr(MEASURE, attribute)


def test_lag_spans_a_change_of_cow_code():
    keys = pd.DataFrame({"cow": [260, 255], "year": [1989, 1990]})
    germany = probdem.Draws("x", keys, np.outer([1, 5], [1, 3]), error="row")
    assert get_values_by_year(germany.change(), 255) == {1990: 4}


@pytest.mark.parametrize(
    ("derive", "code", "values"),
    [
        (lambda: MEASURE.change(0), "invalid_argument", ["years", 0]),
        (lambda: MEASURE.change(1.5), "invalid_argument", ["years", 1.5]),
        (lambda: MEASURE.change(20), "no_rows", [20]),
        (lambda: MEASURE.moving_average(3, min_years=4), "invalid_argument", ["min_years", 3, 4]),
        (lambda: MEASURE.country_mean(1995, 1990), "invalid_argument", ["last", 1990]),
        (lambda: MEASURE.stock(5), "invalid_argument", ["depreciation", 0.05]),
        (lambda: MEASURE.change(name="a b"), "invalid_argument", ["'a b'"]),
    ],
)
def test_invalid_operator_argument_is_rejected(derive, code, values):
    with assert_raises_code(code, *values):
        derive()


def test_audit_attributes_dropped_row_to_operator():
    with pytest.warns(probdem.AnalysisWarning):
        panel = probdem.attach(KEYS, MEASURE.change(), country="cow", system="cow")
    (hint,) = set(panel.audit()["hint"])
    assert "x_change" in hint
    assert set(panel.audit()["reason"]) == {"outside coverage"}
