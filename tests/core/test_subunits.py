import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code

import probdem
from probdem import Draws

KEYS = pd.DataFrame({"cow": np.repeat([2, 20], 4), "year": [*range(2000, 2004)] * 2})
STATES = Draws("score", KEYS, np.arange(8)[:, None] + [-0.5, 0.5], error="row")
TABLE = pd.DataFrame({"province": "a", "iso": ["USA", "CAN"], "year": [2001, 2002]})
OPTIONS = {"unit": "province", "country": "iso", "system": "iso3"}


def test_unit_follows_the_state_of_its_nearest_year():
    assert probdem.expand_to_units(STATES, TABLE, **OPTIONS).mean.tolist() == [0, 1, 6, 7]


def test_invalid_arguments_are_rejected():
    summary = Draws.from_summary(
        "score", STATES.summary(), mean="mean", sd="sd", country="cow", system="cow"
    )
    for measure, table, code in [
        (STATES, TABLE.assign(year=2001), "duplicate_key"),
        (STATES, TABLE.to_numpy(), "invalid_argument"),
        (probdem.expand_to_units(STATES, TABLE, **OPTIONS), TABLE, "invalid_argument"),
        (summary, TABLE, "derived_error_model"),
    ]:
        with assert_raises_code(code):
            probdem.expand_to_units(measure, table, **OPTIONS)


@pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
def test_formula_mixes_published_units_with_a_shipped_measure(tmp_path):
    rng, democracy = np.random.default_rng(0), probdem.load("democracy")
    states = democracy.keys.assign(truth=democracy.values[:, 0]).query("2000 <= year < 2010")
    data = pd.concat(
        [states.assign(unit=states["cow"] * 10 + n) for n in (1, 2)], ignore_index=True
    )
    mean = rng.normal(size=len(data))
    values = mean[:, None] + rng.normal(0, 0.5, (len(data), 101))
    data["y"] = data["truth"] + 2 * values[:, 0] + rng.normal(0, 0.3, len(data))
    mine = Draws("mine", data[["unit", "year"]], values[:, 1:], error="row")
    metadata = {"name": "mine", "title": "Mine", "authors": "A", "license": "CC0-1.0"}
    measures = [
        probdem.publish_release("0.1.0", mine, tmp_path, **metadata).load("mine"),
        probdem.expand_to_units(democracy, data, unit="unit", country="cow", system="cow"),
    ]
    panel = probdem.attach(data, measures, country="unit", system="unit")
    table = probdem.regress("y ~ mine + democracy", panel, cluster="cow").tidy().set_index("term")
    assert table.loc[["mine", "democracy"], "estimate"].tolist() == pytest.approx([2, 1], abs=0.12)
