"""Results do not depend on a column's name, unit or origin, or on the order of rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import probdem

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")

OUTCOMES = {"gaussian": "y", "logit": "event", "probit": "event", "poisson": "count"}
ERRORS = {
    "country": {},
    "changed_fit-way": {"cluster": ["cow", "year"]},
    "iid": {"vcov": "iid"},
    "robust": {"vcov": "robust"},
    "DK": {"vcov": "DK"},
    "dyadic": {},
}
NAMES = st.sampled_from(["item", "legislature", "GDP (US$)", "log", "płodność", "s.1"])
UNITS = st.builds(
    lambda sign, power: sign * 10.0**power, st.sampled_from([-1, 1]), st.floats(-9, 12)
)


@pytest.fixture(scope="module")
def panels(make_grid):
    """A score with a coded input, which the control `repeated_input` repeats."""
    rng = np.random.default_rng(2)
    keys = make_grid(24, 12)
    truth = rng.normal(size=len(keys))
    items = truth + rng.normal(size=(2, len(keys)))
    draws = items.sum(axis=0)[:, None] / 3 + rng.normal(size=(len(keys), 30)) / 3**0.5
    score = probdem.Draws("s", keys, draws, error="row", inputs=keys.assign(item=items[0]))
    country_years = keys.assign(truth=truth, repeated_input=items[0])
    pairs = country_years.merge(keys, on="year", suffixes=("", "_b")).query(
        "cow != cow_b and year < 1973"
    )
    panels = {}
    for name, data, sides in (("s", country_years, "cow"), ("s_1", pairs, ["cow", "cow_b"])):
        z = 0.5 * data["truth"] + rng.normal(size=len(data))
        predictor = 0.4 * data["truth"] + 0.3 * z
        data = data.assign(
            z=z,
            y=predictor + rng.normal(size=len(data)),
            event=predictor + rng.logistic(size=len(data)) > 0,
            count=rng.poisson(np.exp(predictor)),
        )
        panels[name] = probdem.attach(
            data.drop(columns="truth"), score, country=sides, system="cow"
        )
    return panels


@pytest.mark.parametrize("errors", ERRORS)
@pytest.mark.parametrize("family", OUTCOMES)
@settings(max_examples=2)
@given(NAMES, UNITS, st.floats(-1e3, 1e3), st.integers(1, 99), st.sampled_from(["", " | year"]))
def test_names_units_origins_and_order_do_not_change_estimates(
    panels, family, errors, name, unit, origin, seed, effects
):
    score = "s_1" if errors == "dyadic" else "s"
    panel, options = panels[score], {"family": family, **ERRORS[errors]}
    unit, origin = 1e6 * unit, origin + 50  # so that even the simplest example changes them
    data = panel.data.assign(**{name: unit * (panel.data["z"] + origin)}).drop(columns="z")
    data = data.assign(other=(origin - data["repeated_input"]) / unit).drop(
        columns="repeated_input"
    )
    changed = panel.with_data(data).take(np.random.default_rng(seed).permutation(len(data)))
    original_fit = probdem.regress(
        f"{OUTCOMES[family]} ~ {score} + z + repeated_input{effects}", panel, **options
    )
    changed_fit = probdem.regress(
        f"{OUTCOMES[family]} ~ {score} + `{name}` + other{effects}", changed, **options
    )
    for method in ("calibrated", "composition", "mean"):
        expected, actual = (fit.refit(method).tidy().tail(3) for fit in (original_fit, changed_fit))
        np.testing.assert_allclose(
            actual["estimate"] * [1, unit, -1 / unit], expected["estimate"], 1e-4
        )
        np.testing.assert_allclose(
            actual["std_error"] * np.abs([1, unit, 1 / unit]), expected["std_error"], 1e-4
        )
        np.testing.assert_allclose(actual["p_value"], expected["p_value"], atol=1e-4)
