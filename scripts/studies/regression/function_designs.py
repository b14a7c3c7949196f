"""Designs for `probdem.fit`, with model functions that take a millisecond or two.

Each function returns the same metadata as R's glm, coxph or lmer. A score has a standard deviation
of 1, so a slope of 0.5 is an odds or hazard ratio of 1.65 per standard deviation.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

import probdem
from probdem.analysis.estimators.custom import (
    InfluenceFunction,
    LinearPredictor,
    ModelMetadata,
    TermRole,
)
from probdem.errors import EstimationError
from scripts.studies.regression.common import create_rng, draw_group_effects, get_control_signal
from scripts.studies.regression.measures import get_balanced_keys, get_simulator

type ModelFunction = Callable[[pd.DataFrame], probdem.ModelOutput]
SQUARE = "I(x^2)"
_DEMEANING_FACTOR = 0.8  # the share of a country's mean that the random intercept removes


def _build_regressors(data: pd.DataFrame, has_square: bool) -> pd.DataFrame:
    return data[["x", "z"]].assign(**({SQUARE: data["x"] ** 2} if has_square else {}))


def _build_output(
    regressors: pd.DataFrame,
    params: np.ndarray,
    bread: np.ndarray,
    contributions: np.ndarray,
    weighted_design: np.ndarray,
    random_effects: Sequence[str] = (),
    **metadata_fields: Any,
) -> probdem.ModelOutput:
    """`contributions` (rows x params) holds each row's term of the score equations."""
    row_count = len(contributions)
    terms = [(TermRole.TERM, name) for name in regressors if name != "Intercept"]
    terms += [(TermRole.RANDOM, name) for name in random_effects]
    metadata = ModelMetadata(
        terms,
        is_complete=True,
        used_rows=np.arange(row_count),
        model_matrix=regressors.to_numpy(),
        **metadata_fields,
    )
    return probdem.ModelOutput(
        pd.Series(params, regressors.columns),
        bread,
        row_count,
        metadata=metadata,
        influence=InfluenceFunction(contributions @ bread, weighted_design),
    )


def fit_logit(data: pd.DataFrame, has_square: bool = False) -> probdem.ModelOutput:
    """Fit y ~ x + z by Newton steps (X'WX)⁻¹ X'(y - p), where W = p (1 - p)."""
    regressors = _build_regressors(data, has_square).assign(Intercept=1.0)
    x, y = regressors.to_numpy(), data["y"].to_numpy()
    params = np.append(np.zeros(x.shape[1] - 1), special.logit(y.mean()))
    for _ in range(9):
        p = special.expit(x @ params)
        weighted_design = x * np.sqrt(p * (1 - p))[:, None]
        bread = np.linalg.inv(weighted_design.T @ weighted_design)
        params = params + bread @ (x.T @ (y - p))
    predictor = LinearPredictor("logit", x @ params, p * (1 - p), (y - p) / (p * (1 - p) + 1e-300))
    contributions = x * (y - p)[:, None]
    return _build_output(
        regressors, params, bread, contributions, weighted_design, predictor=predictor
    )


def fit_cox(data: pd.DataFrame, has_square: bool = False) -> probdem.ModelOutput:
    """Maximize the partial likelihood without ties; score residuals are Lin and Wei's (1989)."""
    order = np.argsort(-data["time"].to_numpy(), kind="stable")  # so a risk set is a prefix
    regressors = _build_regressors(data, has_square)
    x, event = regressors.to_numpy()[order], data["y"].to_numpy()[order]
    params = np.zeros(x.shape[1])
    for _ in range(8):
        risk = np.exp(x @ params)
        risk_set_totals = np.cumsum(risk)
        risk_set_means = np.cumsum(x * risk[:, None], axis=0) / risk_set_totals[:, None]
        hazard = event / risk_set_totals
        expected_events = risk * np.cumsum(hazard[::-1])[::-1]
        information = x.T * expected_events @ x - risk_set_means.T * event @ risk_set_means
        bread = np.linalg.inv(information)
        params = params + bread @ (event @ (x - risk_set_means))
    cumulative_means = np.cumsum((risk_set_means * hazard[:, None])[::-1], axis=0)[::-1]
    contributions = (
        (x - risk_set_means) * event[:, None]
        - x * expected_events[:, None]
        + cumulative_means * risk[:, None]
    )
    centered = x - expected_events @ x / expected_events.sum()
    weighted_design = centered * np.sqrt(expected_events)[:, None]
    inverse_order = np.argsort(order)
    residuals = event / (expected_events + 1e-300) - 1
    predictor = LinearPredictor("cox", x @ params, expected_events, residuals)
    return _build_output(
        regressors,
        params,
        bread,
        contributions[inverse_order],
        weighted_design[inverse_order],
        event_share=event.mean(),
        predictor=predictor.take(inverse_order),
    )


def fit_random_intercept(data: pd.DataFrame) -> probdem.ModelOutput:
    """Fit GLS with known variance components, as least squares on quasi-demeaned columns."""
    table = data[["x", "z", "y"]]
    country_means = table.groupby(data["cow"]).transform("mean")
    *regressors, y = (table - _DEMEANING_FACTOR * country_means).to_numpy().T
    x = np.column_stack([*regressors, np.full(len(y), 1 - _DEMEANING_FACTOR)])
    bread = np.linalg.inv(x.T @ x)
    params = bread @ (x.T @ y)
    contributions = x * (y - x @ params)[:, None]
    return _build_output(
        data[["x", "z"]].assign(Intercept=1.0),
        params,
        bread,
        contributions,
        x,
        random_effects=["cow"],
        is_linear=True,
    )


def strip_metadata(fit_model: ModelFunction) -> ModelFunction:
    def fit_without_metadata(data: pd.DataFrame) -> probdem.ModelOutput:
        output = fit_model(data)
        return probdem.ModelOutput(output.params, output.cov, output.nobs)

    return fit_without_metadata


@dataclass(frozen=True)
class FunctionDesign:
    fit_model: ModelFunction
    outcome_type: str
    slope: float
    intercept: float = 0  # of a logit
    censored_share: float = 0  # of a Cox model's rows
    curvature: float = 0  # the coefficient of the square, which is then the one evaluated

    def draw_outcomes(self, linear_predictor: np.ndarray, rng: Generator) -> dict[str, np.ndarray]:
        row_count = len(linear_predictor)
        if self.outcome_type == "binary":
            latent = self.intercept + linear_predictor + rng.logistic(size=row_count)
            return {"y": (latent > 0).astype(float)}
        if self.outcome_type == "linear":
            return {"y": linear_predictor + rng.normal(size=row_count)}
        time = rng.exponential(np.exp(-linear_predictor))
        is_event = time <= np.quantile(time, 1 - self.censored_share)
        return {"time": time, "y": is_event.astype(float)}


DESIGNS = {
    "logit, slope 0.5": FunctionDesign(fit_logit, "binary", 0.5),
    "logit, slope 1": FunctionDesign(fit_logit, "binary", 1),
    "logit, rare events, slope 0.7": FunctionDesign(fit_logit, "binary", 0.7, intercept=-3),
    "logit, refitted by country, slope 1": FunctionDesign(strip_metadata(fit_logit), "binary", 1),
    "Cox, slope 0.5": FunctionDesign(fit_cox, "time", 0.5),
    "Cox, half censored, slope 0.8": FunctionDesign(fit_cox, "time", 0.8, censored_share=0.5),
    "Cox, nine tenths censored, slope 0.7": FunctionDesign(
        fit_cox, "time", 0.7, censored_share=0.9
    ),
    "Cox, half censored, slope 0.5": FunctionDesign(fit_cox, "time", 0.5, censored_share=0.5),
    "Cox, slope 1": FunctionDesign(fit_cox, "time", 1),
    "logit, square -0.5": FunctionDesign(
        partial(fit_logit, has_square=True), "binary", 0.8, intercept=-2, curvature=-0.5
    ),
    # On eca's own scale this is about -3.3 + 9 x - 17.4 x², as estimated for coup attempts.
    "logit, square -1": FunctionDesign(
        partial(fit_logit, has_square=True), "binary", 0.1, intercept=-2.1, curvature=-1
    ),
    "Cox, nine tenths censored, square -0.5": FunctionDesign(
        partial(fit_cox, has_square=True), "time", 0.8, censored_share=0.9, curvature=-0.5
    ),
    "Cox, half censored, square -0.25": FunctionDesign(
        partial(fit_cox, has_square=True), "time", 0.5, censored_share=0.5, curvature=-0.25
    ),
    "random intercept, slope 0.5": FunctionDesign(fit_random_intercept, "linear", 0.5),
}


def run_replications(measure: str, design_name: str, replications: int) -> dict[str, Any]:
    """Return bias and coverage in percent. Bias is relative to a fit on the true scores."""
    design, rng, records = DESIGNS[design_name], create_rng(measure, design_name), []
    term, true_value = (SQUARE, design.curvature) if design.curvature else ("x", design.slope)
    for _ in range(replications):
        sample = get_simulator(measure).draw_sample(rng)
        control_effects = draw_group_effects(sample.keys["cow"], rng)
        outcome_effects = draw_group_effects(sample.keys["cow"], rng)
        noise = 0.8**0.5 * rng.normal(size=len(sample.keys)) + 0.2**0.5 * control_effects
        z = 0.6 * get_control_signal(sample) + 0.8 * noise
        linear_predictor = design.slope * sample.true_scores + 0.3 * z
        linear_predictor += design.curvature * sample.true_scores**2
        if design.outcome_type == "linear":
            linear_predictor += outcome_effects
        data = sample.keys.assign(z=z, **design.draw_outcomes(linear_predictor, rng))
        panel = probdem.attach(data, sample.get_measure(), country="cow", system="cow")
        oracle_slope, mean_slope = (
            design.fit_model(data.assign(x=x)).params[term]
            for x in (sample.true_scores, sample.mean)
        )
        try:
            with warnings.catch_warnings(action="ignore", category=probdem.AnalysisWarning):
                fit = probdem.fit(panel, design.fit_model, calibrate="x ~ z")
        except EstimationError:
            continue
        low, high = fit.conf_int().loc[term]
        biases = [(slope - oracle_slope) / true_value for slope in (fit.params[term], mean_slope)]
        records.append([*biases, low <= true_value <= high])
    table = 100 * pd.DataFrame(records, columns=["bias", "bias_of_mean", "coverage"], dtype=float)
    return {
        "measure": measure,
        "design": design_name,
        "replications": len(table),
        "refused": replications - len(table),
        **table.mean(),
        "bias_error": table["bias"].sem(),
    }


def simulate_rejection_rates(replications: int) -> pd.DataFrame:
    """Return the type I error, in percent, for terms that vary in only one or two countries.

    The model function returns no metadata, so it is refitted without each country.
    """
    rng, records = np.random.default_rng(0), []
    keys = get_balanced_keys().query("year < 1989").iloc[: 20 * 8]
    country_codes = pd.factorize(keys["cow"])[0]
    countries_by_term = {"slope in one": [0], "slope in two": [1, 2], "dummy of two": [3, 4]}
    names = [label.replace(" ", "_") for label in countries_by_term]

    def fit_ols(data: pd.DataFrame) -> probdem.ModelOutput:
        x, y = np.column_stack([np.ones(len(data)), data[["x", *names]]]), data["y"].to_numpy()
        bread = np.linalg.pinv(x.T @ x)
        params = pd.Series(bread @ x.T @ y, ["Intercept", "x", *names])
        return probdem.ModelOutput(params, bread * np.var(y - x @ params), len(data))

    for _ in range(replications):
        true_scores, item_error, noise, w = rng.normal(size=(4, len(keys)))
        mean = 0.8 * (true_scores + item_error / 2)
        draws = mean[:, None] + rng.normal(0, 0.2**0.5, (len(keys), 30))
        data = keys.copy()
        for name, codes, values in zip(names, countries_by_term.values(), (w, w, 1), strict=True):
            data[name] = np.isin(country_codes, codes) * values
        data["y"] = true_scores + noise + draw_group_effects(keys["cow"], rng)
        measure = probdem.Draws("x", keys, draws, error="row")
        panel = probdem.attach(data, measure, country="cow", system="cow")
        with warnings.catch_warnings(action="ignore", category=probdem.AnalysisWarning):
            fit = probdem.fit(panel, fit_ols, calibrate=f"x ~ {' + '.join(names)}")
        records.append(fit.tidy().set_index("term").loc[names, "p_value"].to_numpy())
    p_values = pd.DataFrame(records, columns=list(countries_by_term))
    rates = {"rejected": (p_values < 0.05).mean(), "untested": p_values.isna().mean()}
    return 100 * pd.DataFrame(rates)
