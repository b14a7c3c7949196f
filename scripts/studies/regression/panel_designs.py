"""Designs with instruments, cross-sectional dependence, a lagged outcome, or few clusters."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from scripts.studies.regression.common import (
    SLOPE,
    Case,
    Design,
    build_panel,
    compute_lag,
    draw_control,
    draw_group_effects,
    draw_noise,
)
from scripts.studies.regression.measures import (
    Sample,
)


def simulate_endogenous_score(sample: Sample, rng: Generator) -> Case:
    """The outcome's error includes the true score's first-stage residual."""
    wave = draw_control(sample, rng)
    columns = pd.DataFrame({"x": sample.true_scores, "wave": wave})
    within = columns - columns.groupby(sample.keys["cow"]).transform("mean")
    residuals = within["x"] - within["wave"] * within.cov().iloc[0, 1] / within["wave"].var()
    y = SLOPE * sample.true_scores + 0.3 * residuals.to_numpy() + 0.5 * draw_noise(sample.keys, rng)
    return Case("y ~ 1 | cow | x ~ wave", build_panel(sample, y=y, wave=wave))


def build_endogenous_regressor_design(term: str) -> Design:
    def simulate_case(sample: Sample, rng: Generator) -> Case:
        confounder, z = draw_noise(sample.keys, rng), draw_control(sample, rng)
        aid = z + 0.5 * sample.true_scores + 0.7 * confounder
        y = SLOPE * (sample.true_scores + aid) + 0.5 * confounder
        return Case("y ~ x | cow + year | aid ~ z", build_panel(sample, y=y, aid=aid, z=z), term)

    return Design(simulate_case, 500)


def simulate_common_shocks(sample: Sample, rng: Generator) -> Case:
    """Yearly MA(1) shocks have a different loading in each country."""
    keys = sample.keys
    years = pd.factorize(keys["year"], sort=True)[0]
    shocks = np.convolve(rng.normal(size=years.max() + 2), [0.9, 0.4], "valid")
    z, loadings = draw_control(sample, rng), draw_group_effects(keys["cow"], rng)
    y = SLOPE * sample.true_scores + 0.5 * z + shocks[years] * loadings + draw_noise(keys, rng)
    return Case("y ~ x + z | cow + year", build_panel(sample, y=y, z=z), options={"vcov": "DK"})


def simulate_country_trends(sample: Sample, rng: Generator) -> Case:
    keys, z = sample.keys, draw_control(sample, rng)
    trend = 0.05 * draw_group_effects(keys["cow"], rng) * (keys["year"].to_numpy() - 1990)
    y = SLOPE * sample.true_scores + 0.5 * z + trend + 0.5 * draw_noise(keys, rng)
    return Case("y ~ x + z | cow[year] + year", build_panel(sample, y=y, z=z))


def simulate_first_differences(sample: Sample, rng: Generator) -> Case:
    z = draw_control(sample, rng)
    y = SLOPE * sample.true_scores + 0.5 * z + 0.2 * draw_noise(sample.keys, rng)
    return Case("d(y) ~ d(x) + d(z) | year", build_panel(sample, y=y, z=z), "d(x)")


def simulate_lagged_control(sample: Sample, rng: Generator) -> Case:
    z = compute_lag(draw_control(sample, rng), sample.keys)
    y = SLOPE * sample.true_scores + 0.5 * z + 0.5 * draw_noise(sample.keys, rng)
    return Case("y ~ x + z | cow + year", build_panel(sample, y=y, z=z))


def build_lagged_outcome_design(lag_term: str, effects: str = "") -> Design:
    """The outcome is AR(1) with coefficient 0.6. `lag_term` is l(y), or the column `last`.

    With country effects, a lagged outcome has its own bias (Nickell 1981), so the estimand is
    then the slope of a fit on the true scores.
    """

    def simulate_case(sample: Sample, rng: Generator) -> Case:
        x, keys, z = sample.true_scores, sample.keys, draw_control(sample, rng)
        y = SLOPE * x + 0.5 * z + 0.5 * rng.normal(size=len(z))
        previous_rows = np.nan_to_num(compute_lag(np.arange(len(y)), keys), nan=-1).astype(int)
        years = keys["year"].to_numpy()
        for year in np.unique(years):
            rows = np.flatnonzero((years == year) & (previous_rows >= 0))
            y[rows] += 0.6 * y[previous_rows[rows]]
        lagged_y, true_value = compute_lag(y, keys), SLOPE
        if effects:
            columns = pd.DataFrame({"x": x, "z": z, "last": lagged_y, "y": y}).dropna()
            within = columns - columns.groupby(keys["cow"]).transform("mean")
            true_value = np.linalg.lstsq(within[["x", "z", "last"]], within["y"])[0][0]
        panel = build_panel(sample, y=y, z=z, last=lagged_y)
        return Case(f"y ~ x + z + {lag_term}{effects}", panel, true_value=true_value)

    return Design(simulate_case, 500)


def build_few_cluster_design(country_count: int, term: str, effects: str = "") -> Design:
    """The term's true coefficient is 0, so 100 minus the coverage is the type I error."""

    def simulate_case(sample: Sample, rng: Generator) -> Case:
        codes = sample.keys["cow"]
        selected_codes = rng.choice(codes.unique(), country_count, replace=False)
        y = SLOPE * sample.true_scores + draw_noise(sample.keys, rng)
        panel = build_panel(sample, y=y, few=codes.isin(selected_codes).astype(float))
        return Case(f"y ~ x + {term}{effects}", panel, term, 0)

    return Design(simulate_case, 400, is_paired=True)


DESIGNS = {
    "instrumented score": Design(simulate_endogenous_score, 500),
    "instrument beside a score: the score": build_endogenous_regressor_design("x"),
    "instrument beside a score: the regressor": build_endogenous_regressor_design("aid"),
    "Driscoll-Kraay": Design(simulate_common_shocks, 500),
    "country trends": Design(simulate_country_trends, 500),
    "first differences": Design(simulate_first_differences, 500),
    "lagged control": Design(simulate_lagged_control, 500),
    "lagged outcome": build_lagged_outcome_design("l(y)"),
    "lagged outcome by hand, country effects": build_lagged_outcome_design("last", " | cow"),
}
FEW_CLUSTER_DESIGNS = {
    "dummy of one country": build_few_cluster_design(1, "few"),
    "dummy of two countries": build_few_cluster_design(2, "few"),
    "slope of one country": build_few_cluster_design(1, "x:few", " | cow + year"),
    "slope of two countries": build_few_cluster_design(2, "x:few", " | cow + year"),
}
