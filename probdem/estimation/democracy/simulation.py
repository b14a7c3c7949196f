"""Simulated elections with known coefficients, to check the model and for the paper's Figure 2."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from probdem.estimation.democracy import game
from probdem.estimation.democracy.cross_validation import run_in_parallel
from probdem.estimation.democracy.filtering import compute_warning_logits
from probdem.estimation.democracy.inputs.vdem import QUESTIONS
from probdem.estimation.democracy.likelihood import find_modes
from probdem.estimation.democracy.model import Model
from probdem.estimation.democracy.path import encode_nodes, simulate_prior
from probdem.estimation.democracy.posterior import Posterior
from probdem.estimation.democracy.specs import Specification

SPECIFICATION = Specification("simulated", "x_manipulation", "x_step_down", "x_leader")
# Each equation's intercept and slope.
TRUE_COEFFICIENTS = np.array([-0.5, 1.0, 0.5, -1.0, 0.5, 1.0])
ANCHOR_COUNTS = (0, 5, 10, 20, 50, 100, 200, 400)


def simulate_elections(election_count: int, anchor_count: int | None, seed: int) -> Model:
    """Simulate the game at `TRUE_COEFFICIENTS`, with one standard normal covariate per equation.

    Of the elections without a transfer, `anchor_count` (None: all) are revealed as a fair win or a
    manipulation.
    """
    rng = np.random.default_rng(seed)
    covariates = rng.normal(size=(election_count, 3))
    intercepts, slopes = TRUE_COEFFICIENTS[::2], TRUE_COEFFICIENTS[1::2]
    manipulation, step_down, leader = (intercepts + slopes * covariates).T
    errors = rng.normal(size=(4, election_count))
    replacement = game.compute_replacement_utility(manipulation, step_down, leader, strategic=True)
    loses = replacement + errors[0] > errors[1]
    steps_down = leader + errors[2] > errors[3]
    kind = np.select([~loses, steps_down], ["fair win", "transfer"], "manipulated")
    if anchor_count is not None:
        kind[rng.permutation(np.flatnonzero(kind != "transfer"))[anchor_count:]] = "stayed"
    table = pd.DataFrame(covariates, columns=["x_manipulation", "x_step_down", "x_leader"])
    return Model(SPECIFICATION, table.assign(kind=kind))


def simulate_replicate(fit: Posterior, seed: int) -> Posterior:
    """Simulate a replicated data set, and return it as a fit whose only draw is the truth.

    The truth has the parameters of one draw of `fit`, and a new path and errors from the prior. Its
    model has the same elections, covariates and missing answers, with new outcomes and conduct.
    """
    rng, model = np.random.default_rng(seed), fit.model
    truth = fit.select_draws(rng.integers(len(fit.draws), size=1))
    assert truth.path is not None
    values = simulate_prior(truth.path.nodes, truth.path.persistence, rng)
    truth = replace(truth, path=replace(truth.path, values=values, seed=seed))
    elections = model.elections.assign(kind=simulate_outcomes(truth, rng)[:, 0])
    conduct = _simulate_conduct(truth, rng)
    return replace(truth, model=Model(model.specification, elections, conduct))


def simulate_outcomes(fit: Posterior, rng: np.random.Generator) -> np.ndarray:
    """Return (elections, draws) kinds of outcome. `fit` must have a detection probability."""
    elections = fit.model.elections
    choices = fit.predict_choices(elections, fit.compute_path_utility(elections))
    p_outcomes = game.compute_outcome_probabilities(
        *choices, fit.compute_detection_rates(elections)
    )
    uniform = rng.random(p_outcomes["transfer"].shape)
    is_verified = elections[["verified"]].to_numpy(bool)
    return np.select(
        [uniform < p_outcomes["transfer"], 1 - uniform < p_outcomes["manipulated"], is_verified],
        ["transfer", "manipulated", "fair win"],
        "stayed",
    )


def _simulate_conduct(truth: Posterior, rng: np.random.Generator) -> pd.DataFrame:
    """Return the model's conduct with new warnings, and with each V-Dem answer at a new rating."""
    model, scalars, conduct = truth.model, truth.scalars, truth.model.conduct.copy()
    assert truth.path is not None

    def simulate_error(rows: pd.DataFrame, source: str) -> np.ndarray:
        persistence = scalars[f"{source}_persistence"]
        return scalars[f"{source}_error_sd"] * simulate_prior(encode_nodes(rows), persistence, rng)

    if len(records := model.conduct_records):
        values = truth.path.sample_values(records) + simulate_error(records, "nelda")
        logits = compute_warning_logits(truth, records, values)[:, 0]
        names = list(model.specification.warnings)
        has_warning = rng.logistic(size=logits.shape) < logits
        conduct.loc[records.index, names] = np.where(records[names].isna(), np.nan, has_warning)
    if len(rated := model.rated_records):
        values = truth.compute_latent_utility(rated) + simulate_error(rated, "vdem")
        values += scalars["vdem_noise_sd"] * rng.standard_normal(values.shape)
        ratings = scalars["vdem_intercept"] + scalars["vdem_loading"] * values
        conduct.loc[rated.index, list(QUESTIONS)] = np.tile(ratings, len(QUESTIONS))
    return conduct


def _simulate_squared_error(election_count: int, anchor_count: int | None, seed: int) -> float:
    """Return the mean squared error of the maximum-likelihood coefficients in one simulation."""
    model = simulate_elections(election_count, anchor_count, seed)
    beta = find_modes(model, use_priors=False, starts=3, seed=seed).beta
    return float(np.mean((model.design.build_unscaling_matrix() @ beta - TRUE_COEFFICIENTS) ** 2))


def anchoring(
    repeats: int = 100,
    *,
    elections: int = 1000,
    anchors: Sequence[int] = ANCHOR_COUNTS,
    seed: int = 1,
) -> pd.DataFrame:
    """Return the coefficients' RMSE by the number of anchors, which is missing if all are revealed.

    A repeat uses the same `elections` at every number of anchors. A few outlying fits can dominate
    `rmse`, so `median_rmse` gives the median repeat's.
    """
    seeds = np.random.SeedSequence(seed).generate_state(repeats).tolist()
    anchor_counts = [*anchors, None]
    tasks = ((elections, count, repeat_seed) for count in anchor_counts for repeat_seed in seeds)
    squared_errors = np.reshape(run_in_parallel(_simulate_squared_error, tasks), (-1, repeats))
    return pd.DataFrame(
        {
            "anchors": pd.array(anchor_counts, dtype="Int64"),
            "rmse": np.sqrt(squared_errors.mean(axis=1)),
            "median_rmse": np.sqrt(np.median(squared_errors, axis=1)),
        }
    )
