import numpy as np
import pandas as pd
import pytest

import probdem
from probdem import countries


@pytest.fixture(scope="session")
def make_grid():
    """A factory of balanced country-year keys that start in 1971."""

    def build_grid(n_countries, n_years):
        table = countries.build_state_years(1971, 1970 + n_years)[["cow", "year"]]
        balanced = table.groupby("cow").filter(lambda rows: len(rows) == n_years)
        return balanced.iloc[: n_countries * n_years].reset_index(drop=True)

    return build_grid


@pytest.fixture(scope="session")
def make_measure():
    """A factory of exact posterior draws of a standard normal `truth` observed with noise."""

    def build_measure(name, keys, truth, rng, reliability=0.7, n_draws=40, **options):
        observed = truth + rng.normal(size=len(keys)) * np.sqrt(1 / reliability - 1)
        noise = rng.normal(size=(len(keys), n_draws)) * np.sqrt(1 - reliability)
        return probdem.Draws(
            name, keys, reliability * observed[:, None] + noise, error="row", **options
        )

    return build_measure


@pytest.fixture(scope="session")
def simulated_panel(make_grid, make_measure):
    """An unbalanced panel with a score s and outcomes of every family. Read-only."""
    rng = np.random.default_rng(1)
    keys = make_grid(40, 20)
    n_rows = len(keys)
    truth = rng.normal(size=n_rows)
    data = keys.assign(
        z=0.5 * truth + rng.normal(size=n_rows),
        w=rng.uniform(0.5, 3, n_rows),
        region=keys["cow"] // 25,
        kind=rng.choice(["b", "A", "c"], n_rows),
        flag=rng.random(n_rows) < 0.4,
    )
    predictor = 0.5 * truth + 0.3 * data["z"] + 0.3 * rng.normal(size=40).repeat(20)
    data["y"] = predictor + rng.normal(size=n_rows)
    data["event"] = (predictor + rng.logistic(size=n_rows) > 0).astype(int)
    data["count"] = rng.poisson(np.exp(predictor))
    data.loc[data["cow"] == 20, ["event", "count"]] = 0  # a fixed effect fits these perfectly
    data.loc[rng.random(n_rows) < 0.03, "z"] = np.nan
    data = pd.concat([data.iloc[:1], data.iloc[20:].sample(frac=0.9, random_state=1)])
    score = make_measure("s", keys, truth, rng, n_draws=6)
    return probdem.attach(data, score, country="cow", system="cow", lags=1)
