"""The `Estimator` for a user's model function."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from probdem.analysis.controls import ControlRoles
from probdem.analysis.covariance import BY_COUNTRY, Cluster
from probdem.analysis.estimators.custom.calibrated import (
    FunctionFit,
    fit_calibrated,
    match_calibration,
)
from probdem.analysis.estimators.custom.labels import parse_coefficient_name
from probdem.analysis.estimators.custom.matched_calibration import MatchedCalibration
from probdem.analysis.estimators.custom.model_function import FunctionRunner, ModelFunction
from probdem.analysis.estimators.custom.outputs import ModelOutput, RequestedOutputs, TermRole
from probdem.analysis.estimators.custom.report import CustomReport
from probdem.analysis.estimators.custom.specification import EXAMPLE_CALIBRATION, CalibrationSpec
from probdem.analysis.estimators.custom.uncorrected import fit_by_composition, fit_on_means
from probdem.analysis.estimators.protocol import ApproximateFit, EstimationResult
from probdem.analysis.estimators.reliability import compute_reliability
from probdem.analysis.model import Model
from probdem.analysis.options import FitOptions, ProgressCallback
from probdem.analysis.panel import Panel
from probdem.columns import get_column
from probdem.errors import AnalysisWarning, EstimationError, InputError, ProbdemError, emit_warning
from probdem.messages import format_list, format_option, select_message

MAX_APPROXIMATE_REFITS = 16  # only ratios of these standard errors are used
_SAME_FIT_TOLERANCE = 1e-6  # relative


def build_custom_estimator(
    panel: Panel, function: ModelFunction, options: FitOptions
) -> CustomEstimator:
    """Validate `options` against `panel`, and parse `options.calibrate`."""
    if options.draws is not None and options.draws not in range(2, panel.n_draws + 1):
        raise InputError(
            f"draws must be an integer from 2 to {panel.n_draws}; got {options.draws!r}.",
            code="invalid_argument",
        )
    panel.check(panel.latent)
    declared = None
    if options.calibrate is not None:
        spec = CalibrationSpec.from_formula(options.calibrate, panel)
        declared = MatchedCalibration(spec, panel, options.cluster)
        roles = ControlRoles.from_design(declared.model.design, options.inputs, options.rivals)
        declared = declared.with_roles(roles)
    elif options.method == "calibrated":
        raise InputError(_describe_missing_calibrate(), code="missing_argument")
    elif options.inputs or options.rivals:
        raise InputError(
            "inputs and rivals refer to the controls in calibrate, so calibrate is required too.",
            code="missing_argument",
        )
    cluster_names = resolve_cluster_names(panel, options.cluster)
    return CustomEstimator(panel, function, options, cluster_names, declared)


def resolve_cluster_names(panel: Panel, cluster: Cluster) -> list[str]:
    """Return the columns that `cluster` names explicitly; none for the default."""
    if cluster is BY_COUNTRY or cluster is None:
        return []
    names = cluster if isinstance(cluster, list | tuple) else [cluster]
    return [str(get_column(panel.data, name).name) for name in names]


def _describe_missing_calibrate() -> str:
    example = select_message(
        f"calibrate={EXAMPLE_CALIBRATION!r}", r=f"calibrate = {EXAMPLE_CALIBRATION}"
    )
    return (
        f"Calibration requires the model's controls. Name them, as in {example}, or use eca ~ 1 "
        "if there are none."
    )


@dataclass(eq=False)
class CustomEstimator:
    panel: Panel
    function: ModelFunction
    options: FitOptions
    cluster_names: list[str]
    declared: MatchedCalibration | None  # from `calibrate` alone
    matched: MatchedCalibration | None = None  # set once a fit has returned the model's metadata

    @property
    def model(self) -> Model | None:
        calibration = self.matched or self.declared
        return calibration.model if calibration else None

    @property
    def roles(self) -> ControlRoles:
        return self.declared.roles if self.declared else ControlRoles()

    @cached_property
    def reliability(self) -> pd.Series:
        calibration = self.matched or self.declared
        if calibration is None:
            return pd.Series(dtype=float)
        score_names = list(calibration.score_indices)
        if calibration.spec.group_means:  # they are not controls of the user's model
            calibration = replace(calibration, spec=replace(calibration.spec, group_means=()))
        return compute_reliability(calibration.model.problem)[score_names]

    @cached_property
    def input_rows(self) -> np.ndarray:
        """The indices of the panel rows that the function receives.

        These are the complete rows, unless the model reads other rows, as its own lags do.
        """
        if self.declared is None and self.panel.subset:
            return np.flatnonzero(self.panel.subset.mask)
        all_rows = np.arange(len(self.panel.data))
        if self.declared is None or self.declared.has_shifted_terms:
            return all_rows
        rows = self.declared.model.design.rows
        return all_rows if len(rows) < len(all_rows) and self._uses_other_rows(rows) else rows

    def _uses_other_rows(self, complete_rows: np.ndarray) -> bool:
        """Whether the model omits the incomplete rows itself, and yet depends on them."""
        complete_fit = self._fit_means(complete_rows)
        assert complete_fit.metadata
        if complete_fit.metadata.used_rows is None:
            return False
        try:
            full_fit = self._fit_means(np.arange(len(self.panel.data)))
        except ProbdemError:  # the function does not accept missing values
            return False
        assert full_fit.metadata
        used_rows = full_fit.metadata.used_rows
        if used_rows is None or not np.isin(used_rows, complete_rows).all():
            return False
        params = full_fit.params.reindex(complete_fit.params.index)
        return not np.allclose(params, complete_fit.params, rtol=_SAME_FIT_TOLERANCE, atol=0)

    def _fit_means(self, rows: np.ndarray) -> ModelOutput:
        runner = FunctionRunner(self.function, self.panel, rows, self._score_names, None)
        with warnings.catch_warnings(action="ignore"):  # the estimation repeats those that apply
            return runner.fit_model(
                runner.get_means(), "on the posterior means", RequestedOutputs.METADATA
            )

    @property
    def _score_names(self) -> list[str]:
        return list(self.declared.score_indices) if self.declared else self.panel.latent

    def estimate(self, method: str) -> EstimationResult:
        runner = self._create_runner(self.options.progress)
        if method == "calibrated":
            if self.declared is None:
                raise EstimationError(_describe_missing_calibrate(), code="missing_argument")
            fit = fit_calibrated(self.declared, runner)
            self.matched = fit.matched
        else:
            draw_count = int(self.options.draws or self.panel.n_draws)
            is_mean = method == "mean"
            fit = fit_on_means(runner) if is_mean else fit_by_composition(runner, draw_count)
            self._check_clustering(fit.output, method)
        return self._build_result(fit, method, runner.score_names)

    def approximate_fit(self) -> ApproximateFit:
        assert self.declared
        fit = fit_calibrated(self.declared, self._create_runner(), MAX_APPROXIMATE_REFITS)
        terms, estimates = fit.output.params.index, fit.estimates
        return ApproximateFit(
            pd.Series(estimates.params, terms), pd.DataFrame(estimates.covariance, terms, terms)
        )

    def resolve_model(self) -> Self:
        assert self.declared
        matched, _ = match_calibration(self.declared, self._create_runner())
        return replace(self, matched=matched)

    def with_panel(self, panel: Panel, roles: ControlRoles) -> Self:
        declared, matched = (
            calibration and replace(calibration, panel=panel, roles=roles)
            for calibration in (self.declared, self.matched)
        )
        return replace(self, panel=panel, declared=declared, matched=matched)

    def _create_runner(self, progress: ProgressCallback | None = None) -> FunctionRunner:
        rows, declared = self.input_rows, self.declared
        has_auxiliary_rows = declared is not None and len(rows) > len(declared.model.design.rows)
        return FunctionRunner(
            self.function, self.panel, rows, self._score_names, progress, has_auxiliary_rows
        )

    def _check_clustering(self, output: ModelOutput, method: str) -> None:
        """Require that the function's own covariance accounts for the requested clusters."""
        assert output.metadata
        clusters = set(self.cluster_names)
        random_effects = set(output.metadata.get_group_names(TermRole.RANDOM))
        if clusters == set(output.clustered_by) or clusters <= random_effects:
            return
        message = (
            f"{format_option('method', method)} uses the function's own covariance, which is not "
            f"known to be clustered by {format_list(self.cluster_names)}."
        )
        if method == self.options.method:
            raise InputError(
                f"{message} Cluster inside the function, and omit cluster.",
                code="unsupported_covariance",
            )
        # A refit for comparison is still useful, and `cluster` was given for another method.
        emit_warning(AnalysisWarning(message, code="unsupported_covariance"))

    def _build_result(
        self, fit: FunctionFit, method: str, score_names: list[str]
    ) -> EstimationResult:
        output, matched = fit.output, fit.matched
        assert output.metadata
        calibration = matched or self.declared
        rows = calibration.model.design.rows if calibration else self.input_rows
        if output.metadata.used_rows is not None:
            rows = np.sort(self.input_rows[output.metadata.used_rows])
        report = CustomReport(
            function_name=self.function.name,
            fixed_effects=tuple(output.metadata.get_group_names(TermRole.FIXED)),
            clustered_by=output.clustered_by,
        )
        fit_warnings = list(fit.warnings)
        if matched:
            report = replace(
                report,
                model=matched.model,
                calibrated_fit=fit.working_fit,
                coefficient_shifts=fit.coefficient_shifts,
                calibration_formula=str(matched.spec),
                attenuation_correction=fit.attenuation_correction,
            )
            fit_warnings += matched.model.dependence.collect_warnings(duplicate_row_count=0)
        return EstimationResult(
            method=method,
            estimates=fit.estimates,
            coefficient_names=[parse_coefficient_name(str(name)) for name in output.params.index],
            rows=rows,
            nobs=output.nobs,
            dropped=calibration.model.design.dropped if calibration else {},
            measures=[self.panel.scores[name].measure for name in score_names],
            estimator=self,
            report=report,
            cluster_unit=matched.model.dependence.unit if matched else "clusters",
            calibration=matched.calibration if matched else None,
            warnings=fit_warnings,
        )
