"""Conversion of a linearmodels result to a `ModelOutput`. linearmodels is never imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from probdem.analysis.estimators.custom.column_matcher import ColumnMatcher
from probdem.analysis.estimators.custom.outputs import (
    LinearPredictor,
    ModelMetadata,
    ModelOutput,
    RequestedOutputs,
    TermRole,
)
from probdem.errors import InputError

# Estimators that transform their regressors in a way that no calibration in levels matches.
_UNCALIBRATED_MODELS = frozenset({"FirstDifferenceOLS", "FamaMacBeth"})
_RANDOM_EFFECT_MODELS = frozenset({"RandomEffects", "BetweenOLS"})
_VCOV_BY_COV_TYPE = {
    **dict.fromkeys(("unadjusted", "homoskedastic", "clustered")),
    **dict.fromkeys(("robust", "heteroskedastic"), "robust"),
    "driscoll-kraay": "DK",
}

type _Terms = list[tuple[TermRole, str]]


def convert_linearmodels_result(
    result: Any,
    requested: RequestedOutputs,
    data: pd.DataFrame,
    rows: np.ndarray,
    scores: Mapping[str, np.ndarray],
) -> ModelOutput:
    """Convert a `result` that was fitted to these `rows` of the panel's `data`, with `scores`."""
    if not hasattr(getattr(result, "model", None), "dependent"):
        raise InputError(
            "The function must return the result of fit() for a single equation; got "
            f"{type(result).__name__}. For a system, return a probdem.ModelOutput.",
            code="invalid_model_output",
        )
    model_class = type(result.model).__name__
    if RequestedOutputs.BREAD in requested and model_class in _UNCALIBRATED_MODELS:
        raise InputError(
            f"{model_class} cannot be calibrated. Use PanelOLS with entity or time effects, or "
            "method='mean' for an uncorrected fit.",
            code="unsupported_model",
        )
    covariance = result.cov
    if RequestedOutputs.BREAD in requested:
        is_unadjusted = result._cov_type.lower() == "unadjusted"
        unadjusted = result if is_unadjusted else result.model.fit(cov_type="unadjusted")
        covariance = unadjusted.cov / unadjusted.s2
    df = result.df_resid if result._debiased else None
    if RequestedOutputs.METADATA not in requested:
        return ModelOutput(result.params, covariance, result.nobs, df)
    metadata = _MetadataReader(result, ColumnMatcher(data, rows)).read_metadata(scores)
    return ModelOutput(
        result.params,
        covariance,
        result.nobs,
        df,
        metadata=metadata,
        clustered_by=metadata.clusters,
    )


class _MetadataReader:
    """Panel models expose their effects and covariance options only as private attributes."""

    def __init__(self, result: Any, matcher: ColumnMatcher) -> None:
        self.result, self.model, self.matcher = result, result.model, matcher
        self.is_panel = hasattr(self.model.dependent, "entity_ids")
        self.model_class = type(self.model).__name__

    def read_metadata(self, scores: Mapping[str, np.ndarray]) -> ModelMetadata:
        outcome = self._read_table("dependent").iloc[:, 0]
        exog, endog, instruments = map(self._read_table, ("exog", "endog", "instruments"))
        matrix = pd.concat([exog, endog], axis=1)[self.result.params.index].to_numpy(float)
        self.matcher.find_rows(matrix, outcome, outcome.index, scores)
        terms = [(TermRole.OUTCOME, str(outcome.name))]
        for role, table in [
            (TermRole.TERM, exog),
            (TermRole.ENDOGENOUS, endog),
            (TermRole.INSTRUMENT, instruments),
        ]:
            terms += [(role, str(name)) for name, values in table.items() if np.ptp(values)]
        terms += self._read_effects()
        weights = self._read_table("weights").to_numpy(float).ravel()
        weights_name = None
        if np.ptp(weights):
            weights_name = self.matcher.match_column(weights, "the model's weights")
        clusters, vcov, lag = self._read_covariance()
        predictor = None
        if endog.empty and self.model_class not in _RANDOM_EFFECT_MODELS | _UNCALIBRATED_MODELS:
            residuals = self.result.resids.to_numpy()
            predictor = LinearPredictor(
                "identity", outcome.to_numpy() - residuals, weights, residuals
            )
        return ModelMetadata(
            terms,
            is_complete=True,
            is_linear=True,
            weights=weights_name,
            clusters=clusters,
            vcov=vcov,
            lag=lag,
            used_rows=self.matcher.used_rows,
            extra_columns=pd.DataFrame(self.matcher.extra_columns),
            model_matrix=matrix,
            outcome=outcome.to_numpy(float),
            predictor=predictor,
        )

    def _read_table(self, attribute: str) -> pd.DataFrame:
        table = getattr(self.model, attribute, None)
        if table is None:
            return pd.DataFrame()
        return pd.DataFrame(table.dataframe if self.is_panel else table.pandas)

    def _match_groups(self, groupings: Any, kind: str) -> list[str]:
        return [
            self.matcher.match_column(codes, f"the model's {kind} {number}", is_grouping=True)
            for number, codes in enumerate(np.reshape(groupings, (len(groupings), -1)).T, 1)
        ]

    def _read_effects(self) -> _Terms:
        model, role, groupings = self.model, TermRole.FIXED, []
        if self.model_class in _RANDOM_EFFECT_MODELS:
            role, groupings = TermRole.RANDOM, [model.dependent.entity_ids]
        elif self.model_class == "PanelOLS":
            groupings += [model.dependent.entity_ids] * model.entity_effects
            groupings += [model.dependent.time_ids] * model.time_effects
            groupings += [model._other_effect_cats.values2d] if model.other_effects else []
        elif self.model_class == "AbsorbingLS":
            absorbed = model._absorb_inter
            if model._interaction_list or not absorbed.cont.empty:
                raise InputError(
                    "AbsorbingLS may absorb only categorical columns. Add the others to exog.",
                    code="unsupported_model",
                )
            groupings = [values.cat.codes for _, values in absorbed.cat.items()]
        names = self._match_groups(np.column_stack(groupings), "effect") if groupings else []
        return [(role, f"`{name}`") for name in names]

    def _read_covariance(self) -> tuple[tuple[str, ...], str | None, int | None]:
        """Return the cluster columns, the other covariance type, and a Driscoll-Kraay lag."""
        cov_type = self.result._cov_type.lower()
        if self.is_panel:
            estimator = self.result._deferred_cov.__self__
            groupings = getattr(estimator, "_clusters", None)
            lag = getattr(estimator, "_bandwidth", None)
        else:
            groupings, lag = self.result.cov_config.get("clusters"), None
        if groupings is None:
            return (), _VCOV_BY_COV_TYPE.get(cov_type, cov_type), lag
        if len(np.unique(groupings)) == len(groupings) and self.model_class != "BetweenOLS":
            return (), "robust", None
        if self.model_class == "BetweenOLS":  # it has one row per entity
            entity_codes = pd.factorize(self.model.dependent.entity_ids.ravel(), sort=True)[0]
            groupings = np.asarray(groupings)[entity_codes]
        return tuple(self._match_groups(np.asarray(groupings), "groups")), None, None
