"""Common regressions, and designs that violate an assumption of the calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

import probdem
from scripts.studies.regression.common import (
    SLOPE,
    Case,
    Design,
    build_dyad_panel,
    build_panel,
    compute_lag,
    draw_control,
    draw_group_effects,
    draw_noise,
    get_control_signal,
    list_pairs,
)
from scripts.studies.regression.measures import (
    Sample,
)

MAX_DYAD_COUNTRIES = 70  # 2,415 dyads a year


def simulate_no_control(sample: Sample, rng: Generator) -> Case:
    y = SLOPE * sample.true_scores + draw_noise(sample.keys, rng)
    return Case("y ~ x", build_panel(sample, y=y))


def simulate_correlated_control(sample: Sample, rng: Generator) -> Case:
    z = draw_control(sample, rng)
    y = SLOPE * sample.true_scores + 0.5 * z + draw_noise(sample.keys, rng)
    return Case("y ~ x + z", build_panel(sample, z=z, y=y))


def simulate_many_controls(sample: Sample, rng: Generator) -> Case:
    """15 irrelevant country-level controls, which explain part of the score by chance."""
    traits = {f"trait_{index}": draw_group_effects(sample.keys["cow"], rng) for index in range(15)}
    z = draw_control(sample, rng)
    y = SLOPE * sample.true_scores + 0.5 * z + 0.5 * draw_noise(sample.keys, rng)
    return Case(f"y ~ x + z + {' + '.join(traits)}", build_panel(sample, y=y, z=z, **traits))


def simulate_input_controls(sample: Sample, rng: Generator) -> Case:
    inputs = sample.inputs
    y = SLOPE * sample.true_scores + 0.1 * inputs.sum(axis=1) + 0.5 * draw_noise(sample.keys, rng)
    return Case(f"y ~ x + {' + '.join(inputs)}", build_panel(sample, y=y, **inputs))


def simulate_fixed_effects(sample: Sample, rng: Generator) -> Case:
    x, keys = sample.true_scores, sample.keys
    country_means = pd.Series(x).groupby(keys["cow"]).transform("mean")
    country_effects = country_means + draw_group_effects(keys["cow"], rng)
    z = draw_control(sample, rng) + draw_group_effects(keys["year"], rng)
    year_effects = draw_group_effects(keys["year"], rng)
    y = SLOPE * x + 0.5 * z + country_effects + year_effects + draw_noise(keys, rng)
    return Case("y ~ x + z | cow + year", build_panel(sample, y=y, z=z))


def simulate_lagged_score(sample: Sample, rng: Generator) -> Case:
    """The outcome depends on the previous year's score, and the control on the current one."""
    z = draw_control(sample, rng)
    lagged_x = compute_lag(sample.true_scores, sample.keys)
    y = SLOPE * lagged_x + 0.5 * z + draw_noise(sample.keys, rng)
    return Case("y ~ x_lag1 + z | cow", build_panel(sample, lags=1, y=y, z=z), "x_lag1")


def simulate_interaction(sample: Sample, rng: Generator) -> Case:
    x, z = sample.true_scores, draw_control(sample, rng)
    y = SLOPE * x + 0.5 * z + 0.25 * x * z + draw_noise(sample.keys, rng)
    return Case("y ~ x * z | cow", build_panel(sample, y=y, z=z), "x:z", 0.25)


def _draw_second_score(sample: Sample, rng: Generator) -> tuple[np.ndarray, probdem.Draws]:
    """Return the true values and draws of a correlated score `v`, with reliability 0.7."""
    row_count = len(sample.keys)
    v = 0.5 * get_control_signal(sample) + 0.75**0.5 * rng.normal(size=row_count)
    mean = 0.7 * (v + rng.normal(size=row_count) * (3 / 7) ** 0.5)
    errors = rng.uniform(-1, 1, sample.draws.shape) * (3 * 0.3) ** 0.5
    return v, probdem.Draws("v", sample.keys, mean[:, None] + errors, error="row")


def simulate_two_scores(sample: Sample, rng: Generator) -> Case:
    v, v_measure = _draw_second_score(sample, rng)
    z = draw_control(sample, rng)
    y = SLOPE * (sample.true_scores + v) + 0.5 * z + draw_noise(sample.keys, rng)
    return Case("y ~ x + v + z", build_panel(sample, v_measure, y=y, z=z))


def simulate_quadratic(sample: Sample, rng: Generator) -> Case:
    x, z = sample.true_scores, draw_control(sample, rng)
    y = SLOPE * x + 0.25 * x**2 + 0.5 * z + draw_noise(sample.keys, rng)
    return Case("y ~ x + I(x^2) + z", build_panel(sample, y=y, z=z), "I(x^2)", 0.25)


def simulate_dyads(sample: Sample, rng: Generator) -> Case:
    """All pairs of countries in two years; the outcome depends on the lower score."""
    keys = sample.keys
    counts = keys["year"].value_counts().sort_index()
    eligible_years = counts.index[counts >= min(MAX_DYAD_COUNTRIES, counts.max())]
    rows_by_year = [
        rng.permutation(np.flatnonzero(keys["year"] == year))[:MAX_DYAD_COUNTRIES]
        for year in rng.choice(eligible_years, 2, replace=False)
    ]
    pairs = np.hstack([list_pairs(rows) for rows in rows_by_year])

    def draw_dyad_noise() -> np.ndarray:
        country_effects = draw_group_effects(keys["cow"], rng)
        return 0.95 * rng.normal(size=pairs.shape[1]) + 0.2 * country_effects[pairs].sum(axis=0)

    z = 0.6 * get_control_signal(sample)[pairs].min(axis=0) + 0.8 * draw_dyad_noise()
    y = SLOPE * sample.true_scores[pairs].min(axis=0) + 0.5 * z + draw_dyad_noise()
    panel = build_dyad_panel(keys, pairs, sample.get_measure(), y=y, z=z)
    return Case("y ~ x_min + z", panel, "x_min")


def simulate_weighted_two_way(sample: Sample, rng: Generator) -> Case:
    keys = sample.keys
    z = draw_control(sample, rng) + 0.5 * draw_group_effects(keys["year"], rng)
    y = SLOPE * sample.true_scores + 0.5 * z + draw_noise(keys, rng)
    y += 0.5 * draw_group_effects(keys["year"], rng)
    panel = build_panel(sample, y=y, z=z, w=np.exp(0.7 * draw_group_effects(keys["cow"], rng)))
    return Case("y ~ x + z", panel, options={"weights": "w", "cluster": ["cow", "year"]})


def simulate_score_product(sample: Sample, rng: Generator) -> Case:
    x, (v, v_measure) = sample.true_scores, _draw_second_score(sample, rng)
    probability = special.expit(SLOPE * (x + v) + 0.25 * x * v - 1)
    panel = build_panel(sample, v_measure, y=rng.random(len(x)) < probability)
    return Case("y ~ x * v", panel, "x:v", 0.25, {"family": "logit"})


def simulate_score_outcome(sample: Sample, rng: Generator) -> Case:
    """With a fixed set of countries, the estimand is the slope in that set's true scores."""
    signal = get_control_signal(sample)
    z = 0.6 * signal + 0.8 * rng.normal(size=len(signal))
    slope = 0.6
    if not sample.has_random_countries:
        slope = 0.6 * np.cov(signal, sample.true_scores)[0, 1] / (0.36 * signal.var() + 0.64)
    return Case("x ~ z", build_panel(sample, z=z), "z", slope)


def build_glm_design(family: str, slope: float = SLOPE, effects: str = "") -> Design:
    def simulate_case(sample: Sample, rng: Generator) -> Case:
        z = draw_control(sample, rng)
        linear_predictor = slope * sample.true_scores + 0.3 * z - 0.5
        if effects:
            linear_predictor = linear_predictor + 0.5 * draw_group_effects(sample.keys["cow"], rng)
        if family == "poisson":
            y = rng.poisson(np.exp(linear_predictor))
        else:
            inverse_link = special.expit if family == "logit" else special.ndtr
            y = rng.random(len(z)) < inverse_link(linear_predictor)
        panel = build_panel(sample, y=y, z=z)
        return Case(f"y ~ x + z{effects}", panel, "x", slope, {"family": family})

    return Design(simulate_case, 500)


def simulate_differential_error(sample: Sample, rng: Generator) -> Case:
    """The score's error includes 0.1 times the outcome's noise."""
    noise = draw_noise(sample.keys, rng)
    biased_sample = replace(sample, draws=sample.draws + 0.1 * noise[:, None])
    z = draw_control(sample, rng)
    y = SLOPE * sample.true_scores + 0.5 * z + noise
    return Case("y ~ x + z", build_panel(biased_sample, z=z, y=y))


def build_rival_design(is_declared: bool) -> Design:
    """The control measures the true score itself, with reliability 0.8."""

    def simulate_case(sample: Sample, rng: Generator) -> Case:
        x = sample.true_scores
        z = x + 0.5 * rng.normal(size=len(x))
        panel = build_panel(sample, z=z, y=SLOPE * x + 0.5 * draw_noise(sample.keys, rng))
        return Case("y ~ x + z | cow", panel, options={"rivals": "z"} if is_declared else {})

    return Design(simulate_case, 500)


DESIGNS = {
    "no control": Design(simulate_no_control),
    "correlated control": Design(simulate_correlated_control),
    "own inputs": Design(simulate_input_controls, with_inputs=True),
    "fixed effects": Design(simulate_fixed_effects),
    "lag": Design(simulate_lagged_score),
    "interaction": Design(simulate_interaction),
    "two latent terms": Design(simulate_two_scores),
    "dyads": Design(simulate_dyads),
    "many controls": Design(simulate_many_controls, 500),
    "square": Design(simulate_quadratic, 500),
    "score as outcome": Design(simulate_score_outcome, 500),
    "logit": build_glm_design("logit"),
    "probit": build_glm_design("probit", slope=1),
    "poisson": build_glm_design("poisson", effects=" | cow"),
    "logit, product of scores": Design(simulate_score_product, 500),
    "weights, two-way clusters": Design(simulate_weighted_two_way, 500),
}
MISSPECIFIED_DESIGNS = {
    "wrong prior": Design(simulate_correlated_control, 500),  # `runner` changes the simulator
    "error related to the outcome": Design(simulate_differential_error, 500),
    "rival measure": build_rival_design(is_declared=False),
    "rival measure, declared": build_rival_design(is_declared=True),
}
