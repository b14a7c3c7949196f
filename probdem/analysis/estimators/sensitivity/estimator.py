"""The `Estimator` that repeats another under each plausible error model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from probdem.analysis.calibration import Calibration, build_refusal
from probdem.analysis.controls import ControlRoles
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.estimators.protocol import ApproximateFit, EstimationResult, Estimator
from probdem.analysis.estimators.sensitivity.fit_cache import FitCache
from probdem.analysis.estimators.sensitivity.union_interval import ShiftedEstimates, UnionEstimates
from probdem.analysis.estimators.sensitivity_report import (
    SensitivityReport,
    list_unstated_options,
)
from probdem.analysis.model import Model
from probdem.analysis.panel import Panel
from probdem.draws import Draws
from probdem.draws.published.error_model import ErrorModel
from probdem.draws.published.summary import PublishedSummary
from probdem.errors import AnalysisWarning, EstimationError, emit_warning
from probdem.messages import format_list


@dataclass(frozen=True, eq=False)
class ErrorModelFit:
    """Calibrated estimates that take one error model of one measure as true."""

    measure: str
    error_model: ErrorModel
    is_reported: bool
    estimates: Estimates


def wrap_estimator(estimator: Estimator) -> Estimator:
    """Add the sensitivity analysis to `estimator` if its model has a published summary."""
    if estimator.model and (cache := FitCache(estimator, estimator.model)).summaries:
        return SensitivityEstimator(cache, reported_estimator=estimator)
    return estimator


@dataclass(frozen=True, eq=False)
class SensitivityEstimator:
    cache: FitCache
    reported_estimator: Estimator  # the one that produced the reported estimates

    @property
    def model(self) -> Model | None:
        return self.reported_estimator.model

    @property
    def roles(self) -> ControlRoles:
        return self.reported_estimator.roles

    @property
    def reliability(self) -> pd.Series:
        return self.reported_estimator.reliability

    def estimate(self, method: str) -> EstimationResult:
        if method == "calibrated":
            try:
                return self._estimate_calibrated()
            finally:
                self.cache.clear_estimators()
        base_estimator = self.cache.base_estimator
        estimator = replace(self, reported_estimator=base_estimator)
        return replace(base_estimator.estimate(method), estimator=estimator)

    def approximate_fit(self) -> ApproximateFit:
        return self.reported_estimator.approximate_fit()

    def resolve_model(self) -> Self:
        return replace(self, reported_estimator=self.reported_estimator.resolve_model())

    def with_panel(self, panel: Panel, roles: ControlRoles) -> Self:
        estimator = self.cache.base_estimator.with_panel(panel, roles)
        assert estimator.model
        return type(self)(FitCache(estimator, estimator.model), estimator)

    def _estimate_calibrated(self) -> EstimationResult:
        cache = self.cache
        _ = cache.roles  # an error raised here must not be attributed to one error model
        # Measures are varied one at a time, so the cost is linear in their number.
        fits = [
            [_fit_alternative(cache, measure, model) for model in summary.plausible_models]
            for measure, summary in cache.summaries.items()
            if len(summary.plausible_models) > 1
        ]
        estimator = cache.get_estimator(cache.reported_models)
        result = estimator.estimate("calibrated")
        terms = _get_terms(result)
        # The Monte Carlo error is that of a mean of draws, which a published mean does not have.
        estimates = replace(result.estimates, compute_mc_error=partial(np.full, len(terms), np.nan))
        if fits:
            reported = cache.get_approximate_fit(cache.reported_models)
            shift_estimates = partial(
                ShiftedEstimates.from_fits, estimates, reported=reported, terms=terms
            )
            alternatives = [list(map(shift_estimates, measure_fits)) for measure_fits in fits]
            estimates = UnionEstimates.from_estimates(estimates, alternatives)
        warnings = list(result.warnings)
        if result.calibration:
            warnings += _check_oversmoothing(result.calibration, cache.summaries.values())
        return replace(
            result,
            estimates=estimates,
            measures=cache.measures,
            estimator=replace(self, reported_estimator=estimator),
            sensitivity=SensitivityReport(list(cache.summaries.values())),
            warnings=warnings,
        )


def fit_error_models(result: EstimationResult) -> list[ErrorModelFit]:
    """Refit a calibrated `result` across the plausible range, even if a persistence was stated.

    One measure is varied at a time, while the others keep their reported error models.
    """
    assert isinstance(result.estimator, SensitivityEstimator)
    cache = result.estimator.cache
    terms, estimates = _get_terms(result), result.estimates
    if isinstance(estimates, UnionEstimates):
        estimates = estimates.reported
    reported_fit = cache.get_approximate_fit(cache.reported_models)
    fits = []
    for measure, summary in cache.summaries.items():
        for error_model in summary.model_grid:
            try:
                fit = _fit_alternative(cache, measure, error_model)
                alternative = ShiftedEstimates.from_fits(estimates, fit, reported_fit, terms)
            except EstimationError as error:
                message = f"The table omits an error model. {error}"
                emit_warning(AnalysisWarning(message, code="error_model_skipped"))
                continue
            fits.append(
                ErrorModelFit(
                    measure.name,
                    error_model,
                    is_reported=error_model == summary.reported_model,
                    estimates=alternative,
                )
            )
    cache.clear_estimators()
    return fits


def _fit_alternative(cache: FitCache, measure: Draws, error_model: ErrorModel) -> ApproximateFit:
    """Fit with `error_model` for `measure`, and name it in any error."""
    try:
        return cache.get_approximate_fit({**cache.reported_models, measure: error_model})
    except EstimationError as error:
        summary = cache.summaries[measure]
        unstated = " and ".join(list_unstated_options(summary))
        remedy = f" If it is not, state its {unstated}." if unstated else ""
        raise EstimationError(
            f"{summary.name} may be {error_model}.{remedy} Under that error model, the fit "
            f"fails: {error}",
            code=error.code,
        ) from error


def _check_oversmoothing(
    calibration: Calibration, summaries: Iterable[PublishedSummary]
) -> list[AnalysisWarning]:
    """Refuse a dynamic outcome that follows a regressor more closely than its error allows.

    Calibration then leaves that regressor's slope uncorrected, and far too small. If the kind of
    the outcome's summary was not stated, a warning is returned instead.
    """
    regressors = format_list(calibration.find_oversmoothed_regressors())
    if not regressors:
        return []
    design = calibration.problem.design
    assert design.outcome_term is not None
    outcome_names = {measure.name for measure in design.terms[design.outcome_term].posterior}
    warnings = []
    for summary in summaries:
        if summary.name not in outcome_names:
            continue
        cause = (
            f"{summary.name} follows {regressors} more closely than a dynamic posterior with "
            "errors of this size can, so its model has smoothed out an unknown part of the slope."
        )
        if summary.kind == "dynamic":
            raise build_refusal(
                f"{cause} Use one of the measure's items as the outcome; or, if {regressors} was "
                "used to build it, name that in inputs.",
                code="oversmoothed_outcome",
            )
        if summary.kind is None:
            message = f"Unless it is of another kind, {cause}"
            warnings.append(AnalysisWarning(message, code="oversmoothed_outcome"))
    return warnings


def _get_terms(result: EstimationResult) -> pd.Index:
    return pd.Index([name.text for name in result.coefficient_names])
