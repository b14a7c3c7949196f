"""Designs whose control is real data. They require the source files."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.random import Generator

from scripts.studies.regression.common import (
    SLOPE,
    Case,
    Design,
    build_panel,
    draw_noise,
)
from scripts.studies.regression.measures import (
    Sample,
)


@cache
def _load_controls() -> pd.DataFrame:
    from probdem.estimation.democracy.agreement import load_indices
    from probdem.estimation.democracy.inputs import build_inputs
    from probdem.estimation.sources import Sources

    years = build_inputs(Sources()).years
    polity = load_indices(Sources())["Polity"].rename("polity").reset_index()
    return years[["cow", "year"]].assign(gdp=np.log(years["gdp_pc"])).merge(polity, how="left")


def build_real_control_design(column: str, effects: str, replications: int) -> Design:
    def simulate_case(sample: Sample, rng: Generator) -> Case:
        control = sample.keys.merge(_load_controls(), how="left")[column]
        z = ((control - control.mean()) / control.std()).to_numpy()
        y = SLOPE * sample.true_scores + 0.5 * z + draw_noise(sample.keys, rng)
        return Case(f"y ~ x + z{effects}", build_panel(sample, y=y, z=z))

    return Design(simulate_case, replications)


DESIGNS = {
    f"beside {label}{suffix}": build_real_control_design(column, effects, replications)
    for label, column, replications in (("GDP", "gdp", 1000), ("Polity", "polity", 200))
    for suffix, effects in (("", ""), (", fixed effects", " | cow + year"))
}
