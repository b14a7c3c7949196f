"""Compares specifications by forecasts: fit up to a year, then predict each later election.

A forecast uses the parameters fitted up to that year, and the state's data before the election's
year. It never uses the election's own warnings, whose coders knew the result.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr
from scipy.stats import mannwhitneyu

from probdem import countries
from probdem.errors import InputError
from probdem.estimation.democracy import game
from probdem.estimation.democracy.cross_validation import compute_difference_std_error
from probdem.estimation.democracy.filtering import Forecast, forecast_with_path
from probdem.estimation.democracy.formulas import collapse_whitespace
from probdem.estimation.democracy.inputs import Inputs
from probdem.estimation.democracy.inputs.nelda import WARNINGS
from probdem.estimation.democracy.likelihood import find_modes
from probdem.estimation.democracy.model import Model, build_model, scale_years
from probdem.estimation.democracy.posterior import sample_posterior
from probdem.estimation.democracy.specs import Specification, require_unique_names

# The last year fitted, and the last year predicted.
WINDOWS = ((1995, 2005), (2005, 2015))
FIELDS = {
    "specification": "The model",
    "leader": "Its formula for the leader's utility",
    "elections": "Elections whose outcome was predicted",
    "answers": "Answers on conduct that were predicted",
    "outcomes": "Log predictive probability of whether there was a transfer",
    "conduct": "Log predictive probability of each warning, summed",
    "with_anchors": "Log predictive probability of a transfer, a known manipulation or neither. It "
    "requires a detection probability, and compares only models with the same anchors",
    "behind_best": "How far outcomes plus conduct is behind that of the candidate that is best on "
    "outcomes",
    "std_error": "Standard error of that distance, clustered by state",
    "outcomes_std_error": "The same for the distance on outcomes alone",
    "yielded": "Incumbents known to have lost who stepped down",
    "refused": "Incumbents known to have lost who did not",
    "auc": "The chance that one who yielded had the higher earlier score than one who refused",
}
_PROBIT_PRIOR_SD = 2.5
_MIN_FORECAST_PROBABILITY = 1e-12  # bounds the penalty for one wrong forecast


@dataclass(frozen=True)
class PlainProbit:
    """A baseline: probits of a transfer, and of each warning, on the terms of `specification`."""

    specification: Specification
    name: str = "plain probit"


type Candidate = Specification | PlainProbit


def compare_forecasts(
    candidates: Sequence[Candidate],
    inputs: Inputs,
    *,
    baselines: Sequence[Candidate] = (),
    windows: Sequence[tuple[int, int]] = WINDOWS,
    seed: int = 1,
) -> pd.DataFrame:
    """Return a row of `FIELDS` per candidate, best on outcomes first, on elections common to all.

    A model is fitted by a short chain, or under the paper's likelihood at its mode. A warning
    that a model lacks is predicted by a probit on the model's forecast of the score. `baselines`
    get rows too, but differences are taken from the best of `candidates`.
    """
    models = [*candidates, *baselines]
    require_unique_names([model.name for model in models])
    evaluations = {
        model.name: pd.concat([_evaluate_window(model, inputs, window, seed) for window in windows])
        for model in models
    }
    log_p = pd.DataFrame({name: table["log_p"] for name, table in evaluations.items()}).dropna()
    observations = evaluations[models[0].name].loc[log_p.index]
    kind, lineage = observations["kind"], observations["lineage"]
    is_outcome = kind.notna()
    transfers, manipulations = (kind.index[kind == name] for name in ("transfer", "manipulated"))
    best_name = log_p.loc[is_outcome, [candidate.name for candidate in candidates]].sum().idxmax()
    formulas = {
        model.name: collapse_whitespace(model.leader) if isinstance(model, Specification) else ""
        for model in models
    }
    table = pd.DataFrame(
        {
            "leader": formulas,
            "elections": is_outcome.sum(),
            "answers": (~is_outcome).sum(),
            "outcomes": log_p[is_outcome].sum(),
            "conduct": log_p[~is_outcome].sum(),
            "with_anchors": {
                name: rows["log_p_kind"][kind.index[is_outcome]].sum(min_count=1)
                for name, rows in evaluations.items()
            },
            "behind_best": log_p[best_name].sum() - log_p.sum(),
            "std_error": compute_difference_std_error(log_p, best_name, lineage),
            "outcomes_std_error": compute_difference_std_error(
                log_p[is_outcome], best_name, lineage
            ),
            "yielded": len(transfers),
            "refused": len(manipulations),
            "auc": {
                name: _compute_auc(rows["score"][transfers], rows["score"][manipulations])
                for name, rows in evaluations.items()
            },
        }
    )
    return table.sort_values("outcomes", ascending=False).rename_axis("specification").reset_index()


def _compute_auc(positive_scores: pd.Series, negative_scores: pd.Series) -> float:
    """Return the area under the ROC curve: Mann and Whitney's U over the number of pairs."""
    pair_count = len(positive_scores) * len(negative_scores)
    if not pair_count:
        return np.nan
    return float(mannwhitneyu(positive_scores, negative_scores).statistic / pair_count)


def _evaluate_window(
    candidate: Candidate, inputs: Inputs, window: tuple[int, int], seed: int
) -> pd.DataFrame:
    """Return the log probability of each held-out outcome and answer, by question and election."""
    specification = candidate.specification if isinstance(candidate, PlainProbit) else candidate
    (cutoff_year, last_year), first_year = window, specification.sample[0]
    if first_year >= cutoff_year:
        raise InputError(
            f"The sample of {candidate.name} starts in {first_year}. To be forecast, it must "
            f"start before {cutoff_year}.",
            code="invalid_argument",
        )
    training_model, full_model = (
        build_model(specification.replace(sample=(first_year, end_year)), inputs)
        for end_year in (cutoff_year, last_year)
    )
    if isinstance(candidate, PlainProbit):
        forecast = _forecast_with_probit(training_model, full_model, cutoff_year)
    elif specification.path:
        fit = sample_posterior(training_model, seed=seed, quick=True, chains=1)
        forecast = forecast_with_path(fit, full_model)
    elif specification.uses_detection:
        fit = sample_posterior(training_model, seed=seed, quick=True, chains=1)
        forecast = _forecast_from_draws(training_model, full_model, fit.draws)
    else:
        beta = find_modes(training_model, use_priors=True, seed=seed).beta
        forecast = _forecast_from_draws(training_model, full_model, beta[None])

    elections, conduct = full_model.elections, full_model.conduct
    outcome = elections["outcome"]  # unlike `kind`, it does not depend on the candidate's anchors
    outcome_table = _tabulate_log_p(elections, outcome == "transfer", forecast.p_transfer)
    outcome_table["log_p_kind"] = np.log(forecast.p_kind)
    tables = {"outcome": outcome_table.assign(kind=outcome.array, score=forecast.p_step_down)}
    predictors = np.column_stack([forecast.conduct_predictors, scale_years(conduct)])
    for name in WARNINGS:
        has_warning, is_answered = conduct[name] == 1, conduct[name].notna()
        if name in forecast.p_warnings:
            probability = forecast.p_warnings[name].to_numpy()
        else:
            is_training = is_answered & (conduct["year"] <= cutoff_year)
            probability = _predict_probit(predictors, has_warning, is_training)
        tables[name] = _tabulate_log_p(conduct, has_warning, probability)[is_answered.to_numpy()]
    return pd.concat(tables).query(f"year > {cutoff_year}")


def _tabulate_log_p(rows: pd.DataFrame, event: pd.Series, probability: np.ndarray) -> pd.DataFrame:
    """Return the Bernoulli log-likelihood of each row's `event`, indexed by id."""
    log_p = np.log(np.where(event, probability, 1 - probability).clip(_MIN_FORECAST_PROBABILITY))
    lineage = countries.to_lineage_codes(rows["cow"])
    return rows[["id", "year"]].assign(lineage=lineage, log_p=log_p).set_index("id")


def _forecast_from_draws(training_model: Model, full_model: Model, beta: np.ndarray) -> Forecast:
    """Forecast without a path, averaged over the (draws, coefficients) `beta`."""
    p_lose, p_step_down = training_model.predict_probabilities(full_model.elections, beta)
    utility = training_model.design.compute_utility(full_model.conduct, "leader", beta)
    scores = game.compute_choice_probability(utility).mean(axis=1)
    p_transfer = (p_lose * p_step_down).mean(axis=1)
    return Forecast(p_transfer, p_step_down.mean(axis=1), scores, pd.DataFrame())


def _forecast_with_probit(training_model: Model, full_model: Model, cutoff_year: int) -> Forecast:
    design, elections = training_model.design, full_model.elections
    is_transfer, is_training = elections["kind"] == "transfer", elections["year"] <= cutoff_year
    p_transfer = _predict_probit(design.build_matrix(elections), is_transfer, is_training)
    return Forecast(p_transfer, p_transfer, design.build_matrix(full_model.conduct), pd.DataFrame())


def _predict_probit(predictors: np.ndarray, event: pd.Series, is_training: pd.Series) -> np.ndarray:
    """Return Phi(x b) for each row x of (rows, terms) `predictors`, with an intercept added.

    b is the posterior mode under normal(0, 2.5) priors: it maximizes sum(log Phi(s x b)) -
    b'b / (2 * 2.5^2) over the training rows, where s is 1 if `event` occurred and -1 otherwise.
    """
    matrix = np.column_stack([np.ones(len(predictors)), predictors])
    signed_matrix = (matrix * np.where(event, 1, -1)[:, None])[is_training.to_numpy()]

    def compute_negative_log_density(beta: np.ndarray) -> float:
        return float(beta @ beta / (2 * _PROBIT_PRIOR_SD**2) - log_ndtr(signed_matrix @ beta).sum())

    start = np.zeros(matrix.shape[1])
    return ndtr(matrix @ minimize(compute_negative_log_density, start, method="L-BFGS-B").x)
