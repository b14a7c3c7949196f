import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code

import probdem
from probdem.draws.thinning import select_draw_indices
from probdem.errors import import_extra

KEYS = pd.DataFrame({"cow": [2, 255], "year": [2008.0, 2008.0]})
VALUES = np.array([[1.0, 2.0, 3.0], [0.0, 0.0, 0.0]])


def test_summary_has_keys_and_posterior_statistics():
    summary = probdem.Draws("score", KEYS, VALUES, error="row").summary()
    assert summary.iloc[0].tolist() == [2, 2008, "United States", 2, 1, pytest.approx(1.1), 2, 2.9]
    assert list(summary) == ["cow", "year", "country", "mean", "sd", "q05", "median", "q95"]


def test_values_are_read_only_but_argument_stays_writable():
    values = VALUES.copy()
    assert not probdem.Draws("score", KEYS, values, error="row").values.flags.writeable
    assert values.flags.writeable


def test_keyed_inputs_are_aligned_by_key():
    inputs = pd.DataFrame({"cow": [20, 255], "year": 2008, "item": [1, 3]})
    draws = probdem.Draws("score", KEYS, VALUES, error="row", inputs=inputs)
    np.testing.assert_array_equal(draws.coded_inputs["item"], [np.nan, 3])


@pytest.mark.parametrize(
    ("overrides", "code", "values"),
    [
        ({"error": "both"}, "invalid_argument", ["'row'", "'shared'", "'both'"]),
        ({"name": "my score"}, "invalid_argument", ["my score"]),
        ({"keys": KEYS.assign(cow=255)}, "duplicate_key", ["cow 255, year 2008"]),
        ({"keys": KEYS.assign(cow=["USA", "GMY"])}, "invalid_key", ["row 1", "USA"]),
        ({"keys": KEYS.assign(year=[2008, None])}, "invalid_key", ["year", "row 2"]),
        ({"keys": KEYS[["cow"]]}, "invalid_key", ["cow", "year"]),
        ({"values": VALUES.T}, "invalid_draws", [(3, 2)]),
        ({"values": VALUES * [[1], [np.nan]]}, "invalid_draws", ["cow 255, year 2008"]),
    ],
)
def test_invalid_constructor_argument_is_rejected(overrides, code, values):
    arguments = {"name": "score", "keys": KEYS, "values": VALUES, "error": "row"} | overrides
    with assert_raises_code(code, *values):
        probdem.Draws(**arguments)


@pytest.mark.parametrize(
    ("n_draws", "count", "expected"),
    [(10, 4, [0, 2, 5, 7]), (3, 3, [0, 1, 2]), (2, 4, [0, 0, 1, 1]), (5, 0, [])],
)
def test_thinning_selects_evenly_spaced_indices(n_draws, count, expected):
    assert select_draw_indices(n_draws, count).tolist() == expected


def test_missing_extra_error_has_install_command():
    with assert_raises_code("missing_extra", "pip install '.[estimate]'"):
        import_extra("not_installed", "estimate")


def test_load_does_not_import_slow_modules():
    script = "import sys, probdem; probdem.load('democracy'); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "pyarrow" in modules
    assert not modules & {"cmdstanpy", "rpy2", "frictionless", "matplotlib", "scipy"}
