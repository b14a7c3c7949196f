import shutil

import numpy as np
import pandas as pd
import pytest

from probdem.draws import Draws
from probdem.estimation.convergence import compute_diagnostics
from probdem.estimation.estimate import Estimate, Measure, Table
from probdem.publishing import publish_estimates


def build_toy_estimate(years=(2000, 2001), shift=0.0):
    """Simulate draws for Namibia and the United States, with unsorted keys."""
    rng = np.random.default_rng(1)
    keys = pd.DataFrame(
        [(cow, year) for cow in (565, 2) for year in years], columns=["cow", "year"]
    )
    values = keys["year"].to_numpy()[:, None] % 10 + rng.normal(size=50)
    values[0] += shift
    draws = Draws(
        "toy",
        keys,
        values,
        error="row",
        inputs=pd.DataFrame({"a": [0, 1, 2, np.nan], "b": [1, 1, 0, 0]}),
        input_sources={"a": "Survey", "b": "Archive"},
        filtered_mean=[0.25, 1.25, -0.5, 0.75],
        posterior=("first", "second"),
        details=pd.DataFrame({"basis": "simulated"}, index=keys.index),
        absent=pd.DataFrame({"cow": [20], "year": [2000], "reason": ["excluded"]}),
    )
    fields = {"basis": "Its basis", "a": "An ordinal input", "b": "A binary input"}
    items = pd.DataFrame({"item": ["=1+1"], "rule": ["<b> | x"]})
    return Estimate(
        "toy",
        [Measure(draws, "A toy", "Simulated.", 2, fields, ["It is a toy."])],
        [Table("toy_items", "Items.", items, {"item": "Name", "rule": "Rule"})],
        compute_diagnostics("toy", ["a", "b"], rng.normal(size=(1000, 4, 2)), 0),
        {"model": "eca", "sources": [{"name": "s", "title": "R&D", "citation": "A (2000)."}]},
    )


@pytest.fixture(scope="session")
def make_estimate():
    return build_toy_estimate


@pytest.fixture(scope="session")
def _template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("published")
    publish_estimates("1.0.0", [build_toy_estimate()], directory)
    publish_estimates("1.10.0", [build_toy_estimate((2000, 2002), shift=3)], directory)
    return directory


@pytest.fixture
def releases(_template_directory, tmp_path, cache_directory):
    """A directory with toy versions 1.0.0 and 1.10.0, which a test may modify."""
    return shutil.copytree(_template_directory, tmp_path / "releases")
