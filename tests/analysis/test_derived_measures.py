import numpy as np
import pandas as pd
import pytest

import probdem
from probdem.draws import Origin

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


@pytest.fixture(scope="module")
def simulated_measure(make_grid):
    rng = np.random.default_rng(5)
    keys = make_grid(120, 40)
    truth = rng.normal(size=len(keys))
    item, other = truth + rng.normal(size=(2, len(keys))) * 2**0.5
    draws = (item + other)[:, None] / 4 + rng.normal(size=(len(keys), 60)) * 0.5**0.5
    origin = Origin("9.0.0", "abc", "A citation.")
    inputs = pd.DataFrame({"item": item})
    return probdem.Draws("x", keys, draws, error="row", inputs=inputs, origin=origin), truth, item


def fit_derived(derived, truth, z):
    source, rng = derived.root[0], np.random.default_rng(6)
    term = derived.derivation.operator(source.grid, truth[:, None])[:, 0]
    data = source.keys.assign(z=z, y=term + z + 0.1 * rng.normal(size=len(z)))
    panel = probdem.attach(data, derived, country="cow", system="cow")
    return probdem.regress(f"y ~ {derived.name} + z | year", panel)


def test_a_control_may_follow_the_plain_score(simulated_measure):
    x, truth, _ = simulated_measure
    fit = fit_derived(x.change(), truth, truth + np.random.default_rng(7).normal(size=len(truth)))
    assert fit.params.to_numpy() == pytest.approx([1, 1], abs=0.05)
    assert fit.refit("mean").params["z"] > 1.2


def test_an_input_is_recognised_after_the_same_operator(simulated_measure):
    x, truth, item = simulated_measure
    stock = x.stock(0.1)
    rng = np.random.default_rng(8)
    z = stock.derivation.operator(x.grid, (item + 0.01 * rng.normal(size=len(item)))[:, None])
    assert fit_derived(stock, truth, z[:, 0]).facts["Controls that are inputs"] == "z"


def test_a_fit_says_what_was_derived_from_which_release(simulated_measure):
    x, truth, item = simulated_measure
    fit = fit_derived(x.moving_average(3), truth, item)
    assert "x_ma3: the trailing 3-year average of x, from version 9.0.0, SHA-256 abc" in fit.cite()
    assert "x_ma3, the trailing 3-year average of x 9.0.0" in fit.summary()
