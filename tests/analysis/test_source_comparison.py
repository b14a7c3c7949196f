"""The slope by each source's inputs, and the interval when the sources disagree."""

import numpy as np
import pytest
from assertions import assert_raises_code

import probdem

SOURCES = {"a1": "first", "a2": "first", "b1": "second", "b2": "second"}


@pytest.fixture(scope="module")
def make_panel(make_grid):
    """A factory of panels whose outcome has `leak` times the first source's coding error."""
    keys, rng = make_grid(100, 20), np.random.default_rng(0)
    truth, noise, control_noise = rng.normal(size=(3, len(keys)))
    errors = rng.normal(size=(4, len(keys)))
    inputs = keys.assign(**dict(zip(SOURCES, truth + errors, strict=True)))
    values = (truth + errors).sum(axis=0)[:, None] / 5 + rng.normal(size=(len(keys), 200)) / 5**0.5

    def build_panel(leak, input_sources=SOURCES):
        score = probdem.Draws(
            "s", keys, values, error="row", inputs=inputs, input_sources=input_sources
        )
        y = truth + noise + leak * errors[:2].sum(axis=0)
        data = inputs.assign(y=y, z=truth + 1.5 * control_noise, event=y > 0)
        return probdem.attach(data, score, country="cow", system="cow")

    return build_panel


def test_each_source_equals_two_stage_least_squares(make_panel):
    panel = make_panel(0.3)
    table = probdem.regress("y ~ s | cow", panel).compare_sources().set_index("source")
    assert list(table["n_inputs"]) == [2, 2]
    for source, instruments in (("first", "a1 + a2"), ("second", "b1 + b2")):
        expected = probdem.regress(f"y ~ 1 | cow | s ~ {instruments}", panel, method="mean")
        assert table.loc[source, "estimate"] == pytest.approx(expected.params["s"], rel=0.005)
        assert table.loc[source, "std_error"] == pytest.approx(expected.bse["s"], rel=0.01)


def test_sources_agree_beside_control_without_leak(make_panel):
    fit = probdem.regress("y ~ s + z", make_panel(0))
    np.testing.assert_allclose(fit.compare_sources()["estimate"], 1, atol=0.08)
    assert not any("sources" in note for note in fit.notes)


def test_interval_widens_smoothly_with_disagreement(make_panel):
    leaks = np.linspace(0, 0.3, 16)
    fits = [probdem.regress("y ~ s", make_panel(leak)) for leak in leaks]
    std_errors = np.array([fit.bse["s"] for fit in fits])
    assert std_errors[0] < 1.05 * probdem.regress("y ~ s", make_panel(0, None)).bse["s"]
    assert np.abs(np.diff(std_errors)).max() < 0.025
    assert std_errors[-1] > 4 * std_errors[0]
    low, high = fits[-1].conf_int().loc["s"]
    assert low < 1 < high
    assert any("first" in note and "second" in note for note in fits[-1].notes)


def test_nonlinear_model_and_other_methods_are_compared(make_panel):
    fit = probdem.regress("event ~ s", make_panel(0.3), family="logit", method="mean")
    first, second = fit.compare_sources()["estimate"]
    assert first > 1.2 * second


@pytest.mark.parametrize("formula", ["y ~ s * z", "s ~ z", "y ~ s + l(s)"])
def test_unsupported_model_raises(make_panel, formula):
    with assert_raises_code("unsupported_model"):
        probdem.regress(formula, make_panel(0)).compare_sources()


def test_missing_or_invalid_sources_raise(make_panel):
    with assert_raises_code("no_input_sources", "s"):
        probdem.regress("y ~ s", make_panel(0, None)).compare_sources()
    with assert_raises_code("unknown_column", "c1"):
        make_panel(0, {"c1": "first"})
    with assert_raises_code("invalid_argument", "input_sources"):
        make_panel(0, ["first"])
