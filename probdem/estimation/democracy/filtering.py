"""Filters each state's path: its distribution given the evidence up to a year.

The filter's state is the path, NELDA's error and V-Dem's error, all in units of the path's sd. It
is an assumed-density filter (Minka 2001, section 3.1): V-Dem's ratings update a normal distribution
exactly, and warnings and outcomes update it by matching moments. Parameters are held at each draw.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, roots_hermitenorm, softmax

from probdem import countries
from probdem.estimation.democracy import game
from probdem.estimation.democracy.model import Model, scale_years
from probdem.estimation.democracy.posterior import Posterior, select_spanning_indices

_PARAMETER_DRAW_COUNT = 100
_POINTS, _WEIGHTS = roots_hermitenorm(31)  # Gauss-Hermite quadrature for a standard normal
_WEIGHTS /= _WEIGHTS.sum()
# The combination of the filter's state that outcomes, warnings and ratings depend on.
_PATH, _NELDA, _VDEM = np.array([[1.0, 0, 0], [1, 1, 0], [1, 0, 1]])

# Maps rows and their (points, rows, draws) values of a combination to as many log-likelihoods.
type LogLikelihood = Callable[[pd.DataFrame, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Forecast:
    """Predictions from earlier years' data."""

    p_transfer: np.ndarray  # (elections,)
    p_step_down: np.ndarray  # (elections,)
    conduct_predictors: np.ndarray  # (conduct rows, ...), for the warnings that the model lacks
    p_warnings: pd.DataFrame  # (conduct rows, the model's warnings)
    p_kind: np.ndarray | float = np.nan  # (elections,), of the observed kind, with detection


class _Filter:
    """The normal distribution of every state's path and errors, advanced one year at a time."""

    def __init__(self, fit: Posterior, lineages: np.ndarray) -> None:
        self.fit, self.lineages = fit, lineages
        zeros = np.zeros(len(fit.draws))
        sds = [fit.scalars.get(f"{source}_error_sd", zeros) for source in ("nelda", "vdem")]
        names = ("persistence", "nelda_persistence", "vdem_persistence")
        self.decay = np.column_stack([fit.scalars.get(name, zeros) for name in names])
        self.prior_covariance = np.column_stack([zeros + 1, *sds])[:, :, None] ** 2 * np.eye(3)
        self.mean = np.zeros((len(lineages), len(zeros), 3))
        self.covariance = np.tile(self.prior_covariance, (len(lineages), 1, 1, 1))

    def advance_year(self) -> None:
        self.mean *= self.decay
        products = self.decay[:, :, None] * self.decay[:, None, :]
        self.covariance = products * self.covariance + (1 - products) * self.prior_covariance

    def find_states(self, rows: pd.DataFrame) -> np.ndarray:
        return np.searchsorted(self.lineages, countries.to_lineage_codes(rows["cow"]))

    def compute_moments(self, states: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the mean and variance of the combination `weights`: (2, states, draws)."""
        return np.array([self.mean[states] @ weights, self.covariance[states] @ weights @ weights])

    def observe_year(self, model: Model, year: int) -> None:
        """Condition on the ratings, warnings and outcomes that `model` has for `year`."""
        fit, scalars = self.fit, self.fit.scalars
        rated, records, elections = (
            table[table["year"] == year]
            for table in (model.rated_records, model.conduct_records, model.elections)
        )
        if len(rated):
            latent_utility = rated[["rating"]].to_numpy() - scalars["vdem_intercept"]
            residual = latent_utility / scalars["vdem_loading"] - _compute_leader_terms(fit, rated)
            states, noise_variance = self.find_states(rated), scalars["vdem_noise_sd"] ** 2
            mean, variance = self.compute_moments(states, _VDEM)
            gain = variance / (variance + noise_variance)
            self._match_moments(
                states, _VDEM, mean + gain * (residual - mean), gain * noise_variance
            )
        if len(records):
            self._observe_rows(records, _NELDA, partial(_compute_warning_log_likelihood, fit))
        if len(elections):
            self._observe_rows(elections, _PATH, partial(_compute_outcome_log_likelihood, fit))

    def _observe_rows(
        self, rows: pd.DataFrame, weights: np.ndarray, log_likelihood: LogLikelihood
    ) -> None:
        states, row_indices = np.unique(self.find_states(rows), return_inverse=True)
        values = _build_points(self.compute_moments(states, weights))
        log_weights = np.zeros_like(values) + np.log(_WEIGHTS)[:, None, None]
        row_values = values[:, row_indices]
        np.add.at(log_weights, (slice(None), row_indices), log_likelihood(rows, row_values))
        posterior = softmax(log_weights, axis=0)
        mean = (posterior * values).sum(axis=0)
        self._match_moments(states, weights, mean, (posterior * (values - mean) ** 2).sum(axis=0))

    def _match_moments(
        self,
        states: np.ndarray,
        weights: np.ndarray,
        mean: np.ndarray,
        variance: np.ndarray,
    ) -> None:
        """Give the combination w's the new `mean` and `variance`, both (states, draws).

        With gain k = P w / w'P w, the mean moves by k (mean - w'm), and the covariance P by
        k k' (variance - w'P w).
        """
        prior_mean, prior_variance = self.compute_moments(states, weights)
        gain = self.covariance[states] @ weights / prior_variance[..., None]
        self.mean[states] += gain * (mean - prior_mean)[..., None]
        change = (variance - prior_variance)[..., None, None]
        self.covariance[states] += change * gain[..., :, None] * gain[..., None, :]


def _build_points(moments: np.ndarray) -> np.ndarray:
    """Return (points, rows, draws) quadrature points for (2, rows, draws) means and variances."""
    return moments[0] + np.sqrt(moments[1]) * _POINTS[:, None, None]


def _compute_leader_terms(fit: Posterior, rows: pd.DataFrame) -> np.ndarray:
    """Return the (rows, draws) latent utility without the path."""
    utility = fit.model.design.compute_utility(rows, "leader", fit.draws)
    return (utility - fit.leader_intercept) / fit.scalars["path_sd"]


def compute_warning_logits(fit: Posterior, rows: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """Return (..., rows, draws, warnings) log odds, at `values` of the path plus NELDA's error."""
    assert fit.path is not None
    offsets = fit.path.base_rate + fit.path.trend * scale_years(rows)[:, None, None]
    return offsets - fit.path.loading * (values + _compute_leader_terms(fit, rows))[..., None]


def _compute_warning_log_likelihood(
    fit: Posterior, rows: pd.DataFrame, values: np.ndarray
) -> np.ndarray:
    signs = 2 * rows[list(fit.model.specification.warnings)].to_numpy(float)[:, None, :] - 1
    return np.nansum(log_expit(signs * compute_warning_logits(fit, rows, values)), axis=-1)


def _compute_outcome_log_likelihood(
    fit: Posterior, rows: pd.DataFrame, values: np.ndarray
) -> np.ndarray:
    probabilities = fit.predict_choices(rows, fit.scalars["path_sd"] * values)
    rates = fit.compute_detection_rates(rows)
    return game.compute_log_likelihood(rows["kind"].to_numpy(), *probabilities, rates)


def _filter_rows(
    fit: Posterior, model: Model, rows: pd.DataFrame, *, include_own_year: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (2, rows, draws) moments of the path, and of the path plus NELDA's error.

    They are conditional on the data of `model` in earlier years, or also in the row's own year.
    """
    keys = pd.concat([table[["cow", "year"]] for table in (rows, model.elections, model.conduct)])
    state_filter = _Filter(fit, np.unique(countries.to_lineage_codes(keys["cow"])))
    states, moments = state_filter.find_states(rows), np.empty((2, 2, len(rows), len(fit.draws)))
    for year in range(keys["year"].min(), keys["year"].max() + 1):
        if include_own_year:
            state_filter.observe_year(model, year)
        in_year = (rows["year"] == year).to_numpy()
        moments[:, :, in_year] = [
            state_filter.compute_moments(states[in_year], weights) for weights in (_PATH, _NELDA)
        ]
        if not include_own_year:
            state_filter.observe_year(model, year)
        state_filter.advance_year()
    return moments[0], moments[1]


def _thin_fit(fit: Posterior) -> Posterior:
    count = min(_PARAMETER_DRAW_COUNT, len(fit.draws))
    return fit.select_draws(select_spanning_indices(len(fit.draws), count))


def _compute_mean_scores(fit: Posterior, rows: pd.DataFrame, moments: np.ndarray) -> np.ndarray:
    """Return the (rows,) mean score: E Phi(U / √2) = Phi(m / sqrt(2 + v)) for U ~ normal(m, v)."""
    path_sd = fit.scalars["path_sd"]
    mean = fit.model.design.compute_utility(rows, "leader", fit.draws) + path_sd * moments[0]
    scale = np.sqrt(1 + path_sd**2 * moments[1] / 2)
    return game.compute_choice_probability(mean / scale).mean(axis=1)


def compute_filtered_scores(fit: Posterior, rows: pd.DataFrame) -> np.ndarray:
    """Return the (rows,) mean scores given the state's evidence up to and including each year."""
    fit = _thin_fit(fit)
    moments, _ = _filter_rows(fit, fit.model, rows, include_own_year=True)
    return _compute_mean_scores(fit, rows, moments)


def forecast_with_path(fit: Posterior, model: Model) -> Forecast:
    """Forecast every row of `model` from earlier years, averaged over parameter draws of `fit`."""
    fit, elections, conduct = _thin_fit(fit), model.elections, model.conduct
    keys = pd.concat([table[["cow", "year"]] for table in (elections, conduct)])
    path_moments, nelda_moments = _filter_rows(fit, model, keys, include_own_year=False)
    election_moments, conduct_moments = np.split(path_moments, [len(elections)], axis=1)

    values = _build_points(election_moments)
    path_utility = fit.scalars["path_sd"] * values
    p_lose, p_step_down = fit.predict_choices(elections, path_utility)
    p_transfer, p_kind = (
        np.tensordot(_WEIGHTS, probability, 1).mean(axis=1)
        for probability in (
            p_lose * p_step_down,
            np.exp(_compute_outcome_log_likelihood(fit, elections, values)),
        )
    )
    nelda_values = _build_points(nelda_moments[:, len(elections) :])
    p_warnings = sum(
        weight * expit(compute_warning_logits(fit, conduct, point)).mean(axis=1)
        for weight, point in zip(_WEIGHTS, nelda_values, strict=True)
    )
    return Forecast(
        p_transfer,
        _compute_mean_scores(fit, elections, election_moments),
        _compute_mean_scores(fit, conduct, conduct_moments),
        pd.DataFrame(np.asarray(p_warnings), columns=list(fit.model.specification.warnings)),
        p_kind if fit.model.specification.uses_detection else np.nan,
    )
