"""A short, seeded part of the study in scripts/studies/regression."""

import pytest

from scripts.studies.regression.runner import run_replications


@pytest.mark.parametrize(
    ("measure", "design"),
    [
        ("gaussian_row", "fixed effects"),
        ("gaussian_row", "own inputs"),
        ("gaussian_row", "many controls"),
        ("gaussian_row", "lag"),
        ("gaussian_row", "interaction"),
        ("gaussian_row", "dyads"),
        ("gaussian_row", "score as outcome"),
        ("gaussian_row", "probit"),
        ("gaussian_row", "poisson"),
        ("gaussian_row", "instrument beside a score: the score"),
        ("gaussian_shared", "own inputs"),
        ("gaussian_shared", "probit"),
        ("gaussian_shared", "two latent terms"),
    ],
)
def test_calibration_is_unbiased_with_nominal_coverage(measure, design):
    table = run_replications(measure, design, {"calibrated": 40, "composition": 3})
    calibrated = table.loc["calibrated"]
    assert calibrated["stopped"] <= (3 if measure == "gaussian_shared" else 0)
    assert abs(calibrated["bias"]) < 3.5 * calibrated["bias_error"] < 12
    assert calibrated["coverage"] >= 85
    if measure == "gaussian_row":
        assert table.loc["composition", "bias"] < -10


def test_damped_correction_reduces_bias_and_its_interval_covers():
    table = run_replications("gaussian_row", "lagged outcome", {"calibrated": 30, "mean": 10})
    assert table.loc["mean", "bias"] < -25
    assert -10 < table.loc["calibrated", "bias"] < 0
    assert table.loc["calibrated", "coverage"] >= 90


def test_declaring_a_rival_measure_removes_its_bias():
    undeclared_bias, declared_bias = (
        run_replications("gaussian_shared", design, {"calibrated": 60}).loc["calibrated", "bias"]
        for design in ("rival measure", "rival measure, declared")
    )
    assert undeclared_bias < -10
    assert abs(declared_bias) < 6
