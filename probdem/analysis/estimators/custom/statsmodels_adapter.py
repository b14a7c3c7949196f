"""Conversion of a statsmodels result, or an object with its interface, to a `ModelOutput`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from probdem.analysis.estimators.custom.column_matcher import ColumnMatcher
from probdem.analysis.estimators.custom.outputs import (
    InfluenceFunction,
    LinearPredictor,
    ModelMetadata,
    ModelOutput,
    RequestedOutputs,
    TermRole,
)
from probdem.analysis.solvers.families import FAMILIES
from probdem.errors import InputError

_GROUP_ATTRIBUTES = {"strata": TermRole.FIXED, "groups": TermRole.RANDOM}
_LINEAR_MODELS = frozenset({"OLS", "WLS", "GLS", "GLSAR", "MixedLM", "IV2SLS"})
_DISCRETE_MODELS = frozenset({"Logit", "Probit", "Poisson"})
_VCOV_BY_COV_TYPE = {
    **dict.fromkeys(("nonrobust", "cluster")),
    **dict.fromkeys(("hac-groupsum", "nw-groupsum"), "DK"),
    **dict.fromkeys(("HC0", "HC1", "HC2", "HC3"), "robust"),
}
_MIN_EXPECTED_EVENTS = 1e-100  # avoids division by zero in a row that no risk set contains
_LINKS = ("identity", "log", "logit", "probit", "cloglog")


def convert_result(
    result: Any,
    requested: RequestedOutputs,
    data: pd.DataFrame,
    rows: np.ndarray,
    scores: Mapping[str, np.ndarray],
) -> ModelOutput:
    """Convert a `result` that was fitted to these `rows` of the panel's `data`, with `scores`."""
    if not hasattr(result, "params") or not hasattr(result, "cov_params"):
        raise InputError(
            "The function must return a fitted model with params and cov_params(), as statsmodels "
            "does, a linearmodels result, or probdem.ModelOutput(params, cov, nobs); got "
            f"{type(result).__name__}.",
            code="invalid_model_output",
        )
    optimizer_status = getattr(result, "mle_retvals", None) or {}
    if not getattr(result, "converged", optimizer_status.get("converged", True)):
        raise ValueError("the optimizer did not converge.")
    model, params = getattr(result, "model", None), result.params
    names = getattr(model, "exog_names", None)
    if isinstance(params, np.ndarray) and names is not None and len(names) == len(params):
        params = pd.Series(params, names)
    nobs = getattr(result, "nobs", len(getattr(model, "endog", rows)))
    df = getattr(result, "df_resid_inference", getattr(result, "df_resid", None))
    bread: Any = None
    if RequestedOutputs.BREAD in requested:
        bread = getattr(result, "normalized_cov_params", None)
    covariance = bread if np.shape(bread) == (len(params), len(params)) else result.cov_params()
    if RequestedOutputs.METADATA not in requested or names is None or not hasattr(model, "exog"):
        return ModelOutput(params, covariance, nobs, df)

    metadata = _MetadataReader(result, data, rows, scores).read_metadata()
    has_influence = RequestedOutputs.INFLUENCE in requested and metadata.used_rows is not None
    return ModelOutput(
        params,
        covariance,
        nobs,
        df,
        metadata=metadata,
        influence=_compute_influence(result) if has_influence else None,
        clustered_by=metadata.clusters if getattr(result, "cov_type", "") == "cluster" else (),
    )


class _MetadataReader:
    """statsmodels stores groups, weights and instruments unnamed, so they are matched by value."""

    def __init__(
        self, result: Any, data: pd.DataFrame, rows: np.ndarray, scores: Mapping[str, np.ndarray]
    ) -> None:
        self.result, self.model = result, result.model
        self.model_class = type(self.model).__name__
        self.matcher = ColumnMatcher(data, rows)
        labels = getattr(self.model.data, "row_labels", None)
        outcome = pd.Series(self._read_outcome(), name=str(self.model.endog_names))
        self.matcher.find_rows(self.model.exog, outcome, labels, scores)

    def read_metadata(self) -> ModelMetadata:
        terms = self._read_regressors()
        effects, clusters = self._read_groups()
        terms += effects + self._read_offsets()
        cov_type = getattr(self.result, "cov_type", "nonrobust")
        cov_options = getattr(self.result, "cov_kwds", None) or {}
        if cov_type == "cluster":
            groupings = np.reshape(cov_options["groups"], (len(cov_options["groups"]), -1)).T
            clusters = [
                self.matcher.match_column(codes, f"the model's groups {number}", is_grouping=True)
                for number, codes in enumerate(groupings, 1)
            ]
        return ModelMetadata(
            terms,
            is_complete=True,
            is_linear=self.model_class in _LINEAR_MODELS,
            event_share=float(np.mean(self.model.status)) if self.model_class == "PHReg" else 0,
            weights=self._read_weights(),
            clusters=tuple(clusters),
            vcov=None if clusters else _VCOV_BY_COV_TYPE.get(cov_type, cov_type),
            lag=cov_options.get("maxlags"),
            used_rows=self.matcher.used_rows,
            extra_columns=pd.DataFrame(self.matcher.extra_columns),
            model_matrix=self._read_model_matrix(),
            outcome=getattr(self.model, "status", self._read_outcome()),
            predictor=_read_predictor(self.result),
        )

    def _read_outcome(self) -> np.ndarray:
        return np.reshape(np.asarray(self.model.endog, float), (len(self.model.exog), -1))[:, 0]

    def _read_model_matrix(self) -> np.ndarray | None:
        """Return a column per parameter; those of ancillary parameters are zero."""
        exog, params = np.asarray(self.model.exog, float), np.asarray(self.result.params)
        if hasattr(self.model, "exog_infl") or params.ndim > 1 or len(params) < exog.shape[1]:
            return None  # the parameters do not begin with the regressors
        return np.pad(exog, [(0, 0), (0, len(params) - exog.shape[1])])

    def _read_regressors(self) -> list[tuple[TermRole, str]]:
        """Return the outcome, and the non-constant regressors and excluded instruments."""
        model = self.model
        instruments = np.asarray(model.instrument) if hasattr(model, "instrument") else None
        names = list(model.exog_names)[: model.exog.shape[1]]  # without ancillary parameters
        terms = [(TermRole.OUTCOME, str(model.endog_names))]
        for name, values in zip(names, model.exog.T, strict=True):
            if np.ptp(values):
                is_exogenous = instruments is None or _has_column(instruments, values)
                terms.append((TermRole.TERM if is_exogenous else TermRole.ENDOGENOUS, name))
        for index, values in enumerate(() if instruments is None else instruments.T):
            if np.ptp(values) and not _has_column(model.exog, values):
                name = self.matcher.match_column(values, f"instrument {index}")
                terms.append((TermRole.INSTRUMENT, f"`{name}`"))
        return terms

    def _read_groups(self) -> tuple[list[tuple[TermRole, str]], list[str]]:
        """Return the fixed and random effects, and the names of the cluster columns."""
        # In a Cox model or a GEE, `groups` affects only the covariance.
        groups_are_clusters = self.model_class == "PHReg" or hasattr(self.model, "cov_struct")
        effects, clusters = [], []
        for attribute, role in _GROUP_ATTRIBUTES.items():
            values = getattr(self.model, attribute, None)
            if values is None or len(pd.unique(np.asarray(values))) <= 1:
                continue
            name = self.matcher.match_column(values, f"the model's {attribute}", is_grouping=True)
            if role is TermRole.RANDOM and groups_are_clusters:
                clusters.append(name)
            else:
                is_conditional = self.model_class.startswith("Conditional")
                effects.append((TermRole.FIXED if is_conditional else role, f"`{name}`"))
        return effects, clusters

    def _read_offsets(self) -> list[tuple[TermRole, str]]:
        terms = []
        for attribute in ("offset", "exposure"):
            values = getattr(self.model, attribute, 0)
            if _is_varying_vector(values):
                values = np.exp(values) if attribute == "exposure" else values  # stored as a log
                terms.append((TermRole.OTHER, f"`{self.matcher.match_column(values, attribute)}`"))
        return terms

    def _read_weights(self) -> str | None:
        # In RLM and GLM, `weights` holds the working weights of the last iteration.
        if self.model_class == "RLM":
            return None
        attributes = ["freq_weights", "var_weights"]
        if self.model_class != "GLM":
            attributes.insert(0, "weights")
        candidates = (getattr(self.model, attribute, 1) for attribute in attributes)
        factors = [values for values in candidates if _is_varying_vector(values)]
        if not factors:
            return None
        return self.matcher.match_column(np.prod(factors, axis=0), "the model's weights")


def _is_varying_vector(values: Any) -> bool:
    return np.ndim(values) == 1 and bool(np.ptp(values))


def _has_column(matrix: Any, values: np.ndarray) -> bool:
    return bool((np.asarray(matrix) == values[:, None]).all(axis=0).any())


def _read_predictor(result: Any) -> LinearPredictor | None:
    """Return None for a model that is not least squares, a GLM, or a Cox model."""
    model, params = result.model, np.asarray(result.params)
    model_class = type(model).__name__
    if model_class in ("OLS", "WLS"):
        values = model.exog @ params
        return LinearPredictor("identity", values, model.weights, model.endog - values)
    if model_class == "PHReg":
        values = model.exog @ params + (0 if model.offset is None else model.offset)
        expected = _compute_expected_events(model, np.exp(values - values.mean()))
        return LinearPredictor("cox", values, expected, model.status / expected - 1)
    if model_class == "ConditionalLogit":
        values = model.exog @ params
        return LinearPredictor("conditional logit", values, np.ones(len(values)), values * 0)
    if model_class == "GLM" and (link := type(model.family.link).__name__.lower()) in _LINKS:
        weights = model.hessian_factor(params, scale=1.0, observed=False)
        values = model.predict(params, which="linear")
        return LinearPredictor(
            link, values, weights, np.asarray(result.resid_working) / model.n_trials
        )
    if model_class in _DISCRETE_MODELS:
        family, values = FAMILIES[model_class.lower()], model.predict(params, which="linear")
        mean, slope = family.invert_link(values)
        link = "log" if model_class == "Poisson" else family.name
        weights = slope**2 / family.compute_variance(mean)
        return LinearPredictor(link, values, weights, (model.endog - mean) / slope)
    return None


def _compute_expected_events(model: Any, risks: np.ndarray) -> np.ndarray:
    """Return each row's risk times Breslow's baseline hazard over its interval (entry, time]."""
    entry = np.full(len(risks), -np.inf) if model.entry is None else model.entry
    strata = np.zeros(len(risks)) if model.strata is None else model.strata
    expected = np.empty(len(risks))
    for rows in pd.Series(risks).groupby(np.asarray(strata)).indices.values():
        time = model.endog[rows]
        event_times, counts = np.unique(time[model.status[rows] == 1], return_counts=True)
        start, stop = (np.searchsorted(event_times, t, "right") for t in (entry[rows], time))
        entering, leaving = (np.bincount(i, risks[rows], len(counts) + 1) for i in (start, stop))
        at_risk = np.cumsum((leaving - entering)[::-1])[::-1][1:]
        cumulative = np.append(0, np.cumsum(counts / np.maximum(at_risk, risks.min())))
        expected[rows] = risks[rows] * (cumulative[stop] - cumulative[start])
    return np.maximum(expected, _MIN_EXPECTED_EVENTS)


def _compute_influence(result: Any) -> InfluenceFunction | None:
    """Return S (X'WX)⁻¹ for least squares or a GLM; None for other or rank-deficient models.

    S holds the score contributions and X the regressors (both rows x params), and W the rows'
    information weights.
    """
    model, params = result.model, np.asarray(result.params)
    model_class = type(model).__name__
    if model_class in ("OLS", "WLS"):
        weighted_design = model.wexog
        contributions = weighted_design * (model.wendog - weighted_design @ params)[:, None]
    elif model_class == "GLM":
        weights = model.hessian_factor(params, scale=1.0, observed=False)
        weighted_design = model.exog * np.sqrt(weights)[:, None]
        contributions = model.score_obs(params, scale=1)
    elif model_class in _DISCRETE_MODELS:
        weighted_design = model.exog * np.sqrt(np.abs(model.hessian_factor(params)))[:, None]
        contributions = model.score_obs(params)
    else:
        return None
    norms = np.linalg.norm(weighted_design, axis=0)
    if not norms.all() or np.linalg.matrix_rank(weighted_design / norms) < len(params):
        return None
    inverse_factor = np.linalg.inv(np.linalg.qr(weighted_design / norms, "r")) / norms[:, None]
    return InfluenceFunction(contributions @ inverse_factor @ inverse_factor.T, weighted_design)
