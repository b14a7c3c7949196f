"""The estimator for a formula."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from probdem.analysis.calibration import calibrate_scores
from probdem.analysis.controls import ControlRoles, assess_controls, resolve_derived_columns
from probdem.analysis.estimators.builtin.calibrated import CalibratedFit, fit_calibrated
from probdem.analysis.estimators.builtin.composition import fit_composition
from probdem.analysis.estimators.builtin.diagnostics import collect_model_warnings
from probdem.analysis.estimators.builtin.first_stage import fit_first_stages
from probdem.analysis.estimators.builtin.posterior_mean import fit_posterior_mean
from probdem.analysis.estimators.builtin.report import BuiltinReport
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.estimators.protocol import ApproximateFit, EstimationResult
from probdem.analysis.estimators.reliability import compute_reliability
from probdem.analysis.formula import parse_formula
from probdem.analysis.model import Model, build_model
from probdem.analysis.options import ORDINARY, FitOptions
from probdem.analysis.panel import Panel
from probdem.analysis.solvers.threads import limit_blas_threads


def build_builtin_estimator(formula: str, panel: Panel, options: FitOptions) -> BuiltinEstimator:
    model = build_model(parse_formula(formula, options.dialect), panel, options)
    roles = ControlRoles.from_design(model.design, options.inputs, options.rivals)
    return BuiltinEstimator(" ".join(formula.split()), model, roles, options)


@dataclass(frozen=True, eq=False)
class BuiltinEstimator:
    formula: str
    model: Model
    roles: ControlRoles
    options: FitOptions

    @limit_blas_threads()
    def estimate(self, method: str) -> EstimationResult:
        model = self.model
        if not model.design.terms:
            if method == "calibrated":
                resolve_derived_columns(model.design, self.roles)  # raises for a derived column
            return self._build_result(ORDINARY, fit_posterior_mean(model))
        if method == "calibrated":
            assessment = assess_controls(model.problem, self.roles)
            calibration = calibrate_scores(model.problem, assessment)
            fit = fit_calibrated(model, calibration)
            return self._build_result(method, fit.estimates, fit)
        estimates = fit_composition(model) if method == "composition" else fit_posterior_mean(model)
        return self._build_result(method, replace(estimates, reports_untestable_errors=True))

    def approximate_fit(self) -> ApproximateFit:
        estimates = self.estimate("calibrated").estimates
        names = [name.text for name in self.model.design.coefficient_names]
        std_errors, _ = estimates.compute_std_errors(np.eye(len(names)))
        is_unknown = np.isnan(np.outer(std_errors, std_errors))
        covariance = np.where(is_unknown, np.nan, estimates.covariance)
        return ApproximateFit(
            pd.Series(estimates.params, names), pd.DataFrame(covariance, names, names)
        )

    def resolve_model(self) -> Self:
        return self

    def with_panel(self, panel: Panel, roles: ControlRoles) -> Self:
        model = build_model(self.model.design.formula, panel, self.options)
        return replace(self, model=model, roles=roles)

    @cached_property
    def reliability(self) -> pd.Series:
        return compute_reliability(self.model.problem)

    def _build_result(
        self, method: str, estimates: Estimates, fit: CalibratedFit | None = None
    ) -> EstimationResult:
        model, design = self.model, self.model.design
        values = fit.values if fit else [term.plug_in for term in design.terms]
        first_stages = fit_first_stages(model, values)
        return EstimationResult(
            method=method,
            estimates=estimates,
            coefficient_names=design.coefficient_names,
            rows=design.rows,
            nobs=len(design.rows),
            dropped=design.dropped,
            measures=design.measures,
            estimator=self,
            report=BuiltinReport(self.formula, self.options.weights, model, first_stages, fit),
            cluster_unit=model.dependence.unit,
            calibration=fit.calibration if fit else None,
            warnings=collect_model_warnings(model, first_stages),
        )
