"""A lagged score is instrumented by its filtered mean."""

import numpy as np
import pytest
from assertions import assert_raises_code

import probdem
from scripts.studies.regression.simulate_look_ahead import simulate_panel


@pytest.fixture(scope="module")
def panel():
    return simulate_panel(np.random.default_rng(0), slope=1)


def test_outcome_that_causes_later_scores_has_no_slope_on_lag():
    rng = np.random.default_rng(1)
    panels = [simulate_panel(rng, slope=0) for _ in range(6)]
    smoothed, filtered = (
        np.mean([probdem.regress(f"y ~ l({name}) | year", p).params.iloc[0] for p in panels])
        for name in ("smoothed", "filtered")
    )
    assert abs(filtered) < 0.02 < 0.04 < smoothed


def test_fit_equals_two_stage_least_squares(panel):
    fit = probdem.regress("y ~ l(filtered) | unit + year", panel)
    measure = panel.scores["filtered"].measure
    data = panel.data.assign(m=measure.mean, instrument=measure.filtered_mean)
    formula = "y ~ 1 | unit + year | l(m) ~ l(instrument)"
    expected = probdem.regress(formula, panel.with_data(data), method="mean")
    assert fit.params.iloc[0] == pytest.approx(expected.params.iloc[0], rel=0.025)
    assert fit.bse.iloc[0] == pytest.approx(expected.bse.iloc[0], rel=0.06)
    assert "l(filtered)" in fit.facts["Lagged scores"]


@pytest.mark.parametrize(
    ("term", "is_instrumented"),
    [
        ("filtered", False),
        ("f(filtered)", False),
        ("d(filtered)", False),
        ("I(l(filtered)^2)", True),
    ],
)
def test_only_lagged_terms_are_instrumented(panel, term, is_instrumented):
    assert ("Lagged scores" in probdem.regress(f"y ~ {term}", panel).facts) == is_instrumented


def test_filtered_mean_is_summarized_and_follows_operators(panel):
    measure = panel.scores["filtered"].measure
    np.testing.assert_array_equal(measure.summary()["filtered_mean"], measure.filtered_mean)
    assert measure.change().filtered_mean[0] == np.diff(measure.filtered_mean)[0]


def test_invalid_filtered_mean_raises(panel):
    measure = panel.scores["filtered"].measure

    def build_measure(filtered_mean):
        arguments = "s", measure.keys, measure.values
        return probdem.Draws(*arguments, error="row", system="unit", filtered_mean=filtered_mean)

    for values in (measure.mean[1:], measure.mean * np.nan):
        with assert_raises_code("invalid_argument", "filtered_mean"):
            build_measure(values)
    constant = build_measure(np.zeros(len(measure.keys)))
    attached = probdem.attach(
        panel.data[["unit", "year", "y"]], constant, country="unit", system="unit"
    )
    with assert_raises_code("underidentified", "l(s)"):
        probdem.regress("y ~ l(s)", attached)
