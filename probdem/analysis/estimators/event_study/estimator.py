"""The estimator for an event study."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from probdem.analysis.controls import ControlRoles
from probdem.analysis.covariance.sandwich import Covariance
from probdem.analysis.estimators.builtin.diagnostics import collect_model_warnings
from probdem.analysis.estimators.estimates import Estimates, pool_estimates
from probdem.analysis.estimators.event_study.cohorts import Cohorts, EventSample
from probdem.analysis.estimators.event_study.covariance import (
    build_df_limit,
    compute_sampling_covariance,
    compute_shared_covariance,
)
from probdem.analysis.estimators.event_study.onsets import Onsets, read_onsets
from probdem.analysis.estimators.event_study.solver import EventSolution, solve_event_study
from probdem.analysis.estimators.event_study.specification import EventStudySpec
from probdem.analysis.estimators.protocol import ApproximateFit, EstimationResult
from probdem.analysis.estimators.reliability import compute_reliability
from probdem.analysis.formula import CoefficientName, Column, Design, parse_formula
from probdem.analysis.model import Model, build_model
from probdem.analysis.options import ORDINARY, FitOptions
from probdem.analysis.panel import Panel
from probdem.analysis.solvers.threads import limit_blas_threads
from probdem.columns import combine_codes
from probdem.draws.thinning import select_draw_indices
from probdem.errors import AnalysisWarning, EstimationError, InputError
from probdem.messages import format_list

MAX_COMPOSITION_DRAWS = 50
_MC_BATCH_COUNT = 5


@dataclass(frozen=True, eq=False)
class EventStudyReport:
    """Counts are of units, and are averages over the draws."""

    spec: EventStudySpec
    model: Model  # the two-way fixed-effects model that has the same rows and clusters
    weights: str | None
    horizon_weights: np.ndarray  # (horizons,): the weight of the treated rows
    horizon_counts: np.ndarray  # (horizons,)
    transition_count: float
    never_treated_count: float
    unit_count: int


def build_event_study_estimator(
    spec: EventStudySpec, panel: Panel, options: FitOptions
) -> EventStudyEstimator:
    if len(panel.keys) != 1:
        raise InputError(
            "An event study requires one column of units, but the panel has dyads.",
            code="unsupported_model",
        )
    if options.vcov not in (None, "robust"):
        raise InputError(
            f"An event study's errors are clustered or robust; got vcov {options.vcov!r}.",
            code="unsupported_covariance",
        )
    onsets = read_onsets(panel, spec.treatment)
    _require_transitions(panel, spec, onsets)
    formula = parse_formula(spec.format_formula(panel), options.dialect)
    model = build_model(formula, panel, options)
    _validate_design(model.design, spec)
    return EventStudyEstimator(spec, model, onsets, options, ControlRoles())


def _require_transitions(panel: Panel, spec: EventStudySpec, onsets: Onsets) -> None:
    is_scored = onsets.series_indices >= 0
    years = pd.Series(panel.keys[0].years[is_scored]).groupby(onsets.series_indices[is_scored])
    ranges = years.agg(["min", "max"])
    dates = onsets.years[ranges.index]
    if not ((ranges[["min"]].to_numpy() < dates) & (dates <= ranges[["max"]].to_numpy())).any():
        raise EstimationError(
            f"{spec.treatment} has no transitions: in no draw does a unit go from 0 to 1 within "
            "its years in the panel. Check the rule of the transition, such as its threshold.",
            code="no_transitions",
        )


def _has_treatment(column: Column, spec: EventStudySpec) -> bool:
    return any(variable.label.strip("`") == spec.treatment for variable in column.variables)


def _validate_design(design: Design, spec: EventStudySpec) -> None:
    others = [
        variable.label
        for variable in design.variables.values()
        if variable.scores and variable.label.strip("`") != spec.treatment
    ]
    if others:
        raise InputError(
            f"An event study corrects only its treatment, so it cannot use the score "
            f"{format_list(others)} as its outcome or as a control.",
            code="invalid_score_use",
        )
    treatment_columns = [column for column in design.columns if _has_treatment(column, spec)]
    if len(treatment_columns) != 1 or design.instruments or design.dummies or design.offset.any():
        raise InputError(
            f"controls must be ordinary terms that are not collinear with {spec.treatment}: no "
            "interaction with it, offset, instrument, or factor of many levels.",
            code="unsupported_term",
        )


@dataclass(frozen=True, eq=False)
class EventStudyEstimator:
    spec: EventStudySpec
    model: Model
    onsets: Onsets
    options: FitOptions
    roles: ControlRoles

    @limit_blas_threads()
    def estimate(self, method: str) -> EstimationResult:
        design, onsets = self.model.design, self.onsets
        if not design.terms:
            method = ORDINARY
        elif method == "mean":
            onsets = read_onsets(design.panel, self.spec.treatment, at_mean=True)
        solution = self._solve_onsets(onsets)
        estimates = (
            self._pool_draws() if method == "composition" else self._build_estimates(solution)
        )
        if method == "calibrated":
            estimates = replace(estimates, compute_mc_error=self._get_mc_error)
        cohorts = solution.cohorts
        report = EventStudyReport(
            spec=self.spec,
            model=self.model,
            weights=self.options.weights,
            horizon_weights=solution.horizon_weights,
            horizon_counts=solution.horizon_counts,
            transition_count=cohorts.transition_count,
            never_treated_count=cohorts.never_treated_count,
            unit_count=len(cohorts.probabilities),
        )
        return EstimationResult(
            method=method,
            estimates=estimates,
            coefficient_names=[CoefficientName((), term) for term in self.spec.terms],
            rows=design.rows,
            nobs=len(design.rows),
            dropped=design.dropped,
            measures=design.measures,
            estimator=self,
            report=report,
            cluster_unit=self.model.dependence.unit,
            warnings=self._collect_warnings(),
        )

    def approximate_fit(self) -> ApproximateFit:
        estimates, terms = self.estimate("calibrated").estimates, self.spec.terms
        covariance = pd.DataFrame(estimates.covariance, terms, terms)
        return ApproximateFit(pd.Series(estimates.params, terms), covariance)

    def resolve_model(self) -> Self:
        return self

    def with_panel(self, panel: Panel, roles: ControlRoles) -> Self:
        model = build_model(self.model.design.formula, panel, self.options)
        return replace(self, model=model, onsets=read_onsets(panel, self.spec.treatment))

    @cached_property
    def reliability(self) -> pd.Series:
        return compute_reliability(self.model.problem)

    @cached_property
    def _sample(self) -> EventSample:
        design = self.model.design
        years, year_indices = np.unique(design.years, return_inverse=True)
        controls = [c.observed for c in design.columns if not _has_treatment(c, self.spec)]
        return EventSample(
            # One code can denote two states in turn, which have separate series.
            unit_indices=combine_codes(
                design.countries[0], self.onsets.series_indices[design.rows]
            ),
            year_indices=year_indices,
            years=years,
            weights=design.weights,
            outcome=design.outcome,
            controls=np.reshape(controls, (-1, len(design.rows))).T,
        )

    def _solve_onsets(self, onsets: Onsets) -> EventSolution:
        first_rows = np.unique(self._sample.unit_indices, return_index=True)[1]
        years = onsets.years[onsets.series_indices[self.model.design.rows[first_rows]]]
        return solve_event_study(Cohorts(self._sample, years, self.spec.reference), self.spec)

    def _build_estimates(self, solution: EventSolution) -> Estimates:
        dependence = self.model.dependence
        return Estimates(
            params=solution.params,
            sampling_covariance=compute_sampling_covariance(self.model, solution),
            posterior_covariance=compute_shared_covariance(dependence, solution),
            complete_df=dependence.df,
            n_draws=self.model.design.n_draws,
            compute_mc_error=partial(np.full, len(solution.params), np.nan),
            compute_max_df=build_df_limit(dependence, solution),
        )

    def _pool_draws(self) -> Estimates:
        n_draws = self.onsets.years.shape[1]
        draws = select_draw_indices(n_draws, min(n_draws, MAX_COMPOSITION_DRAWS))
        fits = [
            self._build_estimates(self._solve_onsets(self.onsets.select_draws(draw)))
            for draw in draws[:, None]
        ]
        covariances = np.array([fit.covariance for fit in fits])
        return pool_estimates(
            np.array([fit.params for fit in fits]),
            np.sqrt(covariances.diagonal(axis1=1, axis2=2)),
            Covariance(covariances.mean(axis=0)),
            self.model.dependence.df,
        )

    def _get_mc_error(self) -> np.ndarray:
        return self._mc_error

    @cached_property
    def _mc_error(self) -> np.ndarray:
        """The jackknife standard error over batches of draws; NaN if a refit has too few units."""
        draws = np.arange(self.onsets.years.shape[1])
        batches = np.array_split(draws, min(len(draws), _MC_BATCH_COUNT))
        subsets = (self.onsets.select_draws(np.delete(draws, batch)) for batch in batches)
        try:
            params = [self._solve_onsets(onsets).params for onsets in subsets]
        except EstimationError:
            return np.full(len(self.spec.horizons), np.nan)
        return np.asarray(np.std(params, axis=0) * np.sqrt(len(batches) - 1))

    def _collect_warnings(self) -> list[AnalysisWarning]:
        warnings = collect_model_warnings(self.model, [])
        if count := self.onsets.reversal_count:
            message = (
                f"{self.spec.treatment} returns to 0 in {count:.3g} units, on average over its "
                "draws. The effects are those of a unit's first transition, lasting or not."
            )
            warnings.append(AnalysisWarning(message, code="treatment_reverses"))
        return warnings
