"""The calibration that matches a function's model in its terms, rows, weights and clusters."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from probdem.analysis.calibration import Calibration, calibrate_scores
from probdem.analysis.controls import ControlRoles, assess_controls
from probdem.analysis.covariance import BY_COUNTRY, Cluster, resolve_covariance_spec
from probdem.analysis.covariance.dependence import DriscollKraay
from probdem.analysis.estimators.custom.model_function import FunctionRunner, ScoreColumns
from probdem.analysis.estimators.custom.outputs import ModelMetadata, TermRole
from probdem.analysis.estimators.custom.specification import (
    CalibrationSpec,
    build_nonlinear_term_error,
    reconcile_spec,
)
from probdem.analysis.formula import Term, build_design
from probdem.analysis.formula.parser import parse_sides
from probdem.analysis.formula.sample import DropCause, DropReason
from probdem.analysis.model import Model
from probdem.analysis.panel import Panel
from probdem.analysis.solvers import GAUSSIAN, build_problem
from probdem.errors import InputError
from probdem.messages import format_option

MAX_PLUG_IN_BIAS = 0.03  # of a nonlinear term of a score, relative to its slope
_STEP = 1e-6  # relative to a score's standard deviation
_MAX_STEP_DIFFERENCES = 3  # a step function changes by -1, 0 or 1
_ROW_FILTER = "used by the model"


@dataclass(frozen=True, eq=False)
class MatchedCalibration:
    """A linear model without an outcome, which calibrates the scores for a model function."""

    spec: CalibrationSpec
    panel: Panel
    cluster: Cluster
    roles: ControlRoles = field(default_factory=ControlRoles)
    vcov: str | None = None
    weights: str | None = None
    rows: np.ndarray | None = None  # the panel rows that the function's model uses, once known

    @cached_property
    def model(self) -> Model:
        covariance_spec = resolve_covariance_spec(self.panel, self.cluster, self.vcov)
        groups = dict(covariance_spec.groups)
        if self.rows is not None:
            # `build_design` drops the rows whose group code is -1.
            is_used = np.isin(np.arange(len(self.panel.data)), self.rows)
            groups[_ROW_FILTER] = np.where(is_used, 0, -1)
        formula = parse_sides(None, self.spec.formula)
        design = build_design(formula, self.panel, GAUSSIAN.spec, self.weights, groups)
        renamed = {
            DropReason(DropCause.MISSING, _ROW_FILTER): DropReason(DropCause.UNUSED_BY_MODEL)
        }
        dropped = {renamed.get(reason, reason): count for reason, count in design.dropped.items()}
        problem = build_problem(replace(design, dropped=dropped), GAUSSIAN)
        return Model(problem, covariance_spec.build_dependence(problem))

    @cached_property
    def calibration(self) -> Calibration:
        problem = self.model.problem
        return calibrate_scores(problem, assess_controls(problem, self.roles))

    @cached_property
    def values(self) -> list[np.ndarray]:
        """The calibrated values of each latent term."""
        return self.calibration.compute_values()

    @cached_property
    def score_indices(self) -> dict[str, int]:
        """The index among the latent terms of each score that the function receives."""
        terms = enumerate(self.model.design.terms)
        return {term.label: index for index, term in terms if term.label in self.panel.scores}

    @property
    def has_shifted_terms(self) -> bool:
        """Whether a lag or lead makes the function read rows outside the estimation sample."""
        regressors = self.model.design.formula.regressors
        return any(name.shift for regressor in regressors for name in regressor.names)

    def with_roles(self, roles: ControlRoles) -> Self:
        return self if roles == self.roles else replace(self, roles=roles)

    def locate_rows(self, runner: FunctionRunner) -> np.ndarray:
        """Return the index of each calibrated row among the rows that the function receives."""
        return np.searchsorted(runner.rows, self.model.design.rows)

    def build_scores(
        self, runner: FunctionRunner, perturbation: np.ndarray | None = None
    ) -> ScoreColumns:
        """Return the calibrated scores plus `perturbation` (scores x calibrated rows).

        Rows that are not calibrated keep their posterior means.
        """
        scores, row_indices = runner.get_means(), self.locate_rows(runner)
        for score_index, (name, term_index) in enumerate(self.score_indices.items()):
            shift = 0 if perturbation is None else perturbation[score_index]
            scores[name][row_indices] = self.values[term_index] + shift
        return scores

    def match_model(self, metadata: ModelMetadata, input_rows: np.ndarray) -> Self:
        """Return the calibration for a model with `metadata`, whose function got `input_rows`."""
        panel, design = self.panel, self.model.design
        extra_columns = {
            str(name): column.to_numpy()
            for name, column in metadata.extra_columns.items()
            if name not in panel.data
        }
        if extra_columns:
            panel = replace(panel, data=panel.data.assign(**extra_columns))
        spec = reconcile_spec(self.spec, metadata, design, panel)
        cluster, vcov, weights = self.cluster, None, metadata.weights
        if cluster is BY_COUNTRY:
            cluster, vcov = _select_covariance(metadata, panel)
        rows = input_rows if metadata.used_rows is None else np.sort(input_rows[metadata.used_rows])
        is_unchanged = (spec, cluster, vcov, weights) == (self.spec, self.cluster, None, None)
        if is_unchanged and np.array_equal(rows, design.rows):
            return self
        if weights is not None and weights not in panel.data:
            raise InputError(
                "The model's weights must be computed from columns of the panel.",
                code="calibration_mismatch",
            )
        matched = type(self)(spec, panel, cluster, self.roles, vcov, weights, rows)
        _check_driscoll_kraay_lag(matched.model, metadata.lag)
        return matched

    @cached_property
    def nonlinear_terms(self) -> dict[int, Term]:
        """The latent terms that the function computes from the scores, by index."""
        supplied = (*self.score_indices, *self.spec.group_means)
        terms = enumerate(self.model.design.terms)
        return {index: term for index, term in terms if term.label not in supplied}

    @cached_property
    def plug_in_values(self) -> list[np.ndarray]:
        """Each latent term's values in the function's model."""
        return self.evaluate_terms({name: self.values[i] for name, i in self.score_indices.items()})

    def evaluate_terms(self, scores: ScoreColumns) -> list[np.ndarray]:
        """Evaluate each latent term as the function does, on `scores` (... x calibrated rows)."""
        values = list(self.values)
        for name, index in self.score_indices.items():
            values[index] = scores[name]
        for index, term in self.nonlinear_terms.items():
            for score in term.scores:
                if score.shift or term.cross_row_draws or score.column not in scores:
                    raise build_nonlinear_term_error(term.label, score.column)
            inputs = {score: scores[score.column] for score in term.scores} | term.observed
            factors = [factor.expression.evaluate(inputs) for factor in term.factors]
            values[index] = np.prod(factors, axis=0)
        return values

    def has_step_function(self) -> bool:
        """Whether a term such as I(eca > 0.5) has no derivative for the standard errors to use."""
        scores = {name: self.values[index] for name, index in self.score_indices.items()}
        moved = self.evaluate_terms({name: x + _STEP * x.std() for name, x in scores.items()})
        return any(
            len(np.unique(moved[index] - self.plug_in_values[index])) <= _MAX_STEP_DIFFERENCES
            for index in self.nonlinear_terms
        )

    def check_nonlinear_terms(self) -> None:
        """Refuse a term such as I(eca^2) if its plug-in value would bias its slope.

        The function computes f(x*) from the calibrated score x*, where calibration calls for
        f(x)*. Let g be a column's centered difference between the two, X the design matrix and P
        its weighted projection. The relative bias of slope j is at most |Pg| sqrt((X'WX)⁻¹_jj).
        """
        design = self.model.design
        differences = design.build_matrix(self.values) - design.build_matrix(self.plug_in_values)
        if not differences.any():
            return
        solution = self.model.problem.solve(self.values)
        differences -= np.average(differences, axis=0, weights=design.weights)
        projected_norms = np.linalg.norm(solution.basis.T * design.weights @ differences, axis=0)
        relative_bias = projected_norms * np.linalg.norm(solution.basis_to_params, axis=1)
        if not relative_bias.max() <= MAX_PLUG_IN_BIAS:  # also true for NaN
            column = design.columns[int(relative_bias.argmax())]
            score = next(iter(design.terms[column.term_indices[0]].scores))
            raise build_nonlinear_term_error(column.name, score.column)


def _check_driscoll_kraay_lag(model: Model, lag: int | None) -> None:
    dependence = model.dependence
    if isinstance(dependence, DriscollKraay) and lag not in (None, dependence.lag):
        raise InputError(
            f"The model requests Driscoll-Kraay errors with lag {lag}, but a calibrated fit "
            f"supports only fixest's default lag, which is {dependence.lag} here.",
            code="unsupported_covariance",
        )


def _select_covariance(metadata: ModelMetadata, panel: Panel) -> tuple[Cluster, str | None]:
    """Return the `cluster` and `vcov` that the model requests, or that a random effect implies."""
    if metadata.vcov in ("robust", "DK"):
        return BY_COUNTRY, metadata.vcov
    if metadata.vcov:
        raise InputError(
            f"The model requests standard errors of type {metadata.vcov}, which a calibrated fit "
            "does not support. Request clustered, robust or Driscoll-Kraay errors, or use "
            f"{format_option('method', 'mean')}.",
            code="unsupported_covariance",
        )
    if unknown := [name for name in metadata.clusters if name not in panel.data]:
        raise InputError(
            f"The model clusters by {unknown[0]}, which is not a column of the panel. Name the "
            "column in cluster.",
            code="unknown_column",
        )
    names = list(metadata.clusters) or _find_coarsest_random_effect(metadata, panel)
    is_country = len(names) == 1 and names == [str(keys.codes.name) for keys in panel.keys]
    return BY_COUNTRY if is_country or not names else names, None


def _find_coarsest_random_effect(metadata: ModelMetadata, panel: Panel) -> list[str]:
    """Return at most one name: the random effect with fewest groups in which countries nest."""
    nesting_groups = [
        name
        for name in metadata.get_group_names(TermRole.RANDOM)
        if name in panel.data
        and len(panel.keys) == 1
        and panel.data[name].groupby(panel.countries[0]).nunique().max() == 1
    ]
    return sorted(nesting_groups, key=lambda name: panel.data[name].nunique())[:1]
