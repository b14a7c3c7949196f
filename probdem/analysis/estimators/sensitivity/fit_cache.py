"""Estimators and approximate fits of one regression, by the error models of its summaries."""

from collections.abc import Mapping
from functools import cached_property

from probdem.analysis.controls import ControlRoles, assess_controls, resolve_derived_columns
from probdem.analysis.estimators.protocol import ApproximateFit, Estimator
from probdem.analysis.estimators.sensitivity.substitution import (
    has_additive_error,
    substitute_measure,
)
from probdem.analysis.model import Model
from probdem.draws import Draws
from probdem.draws.published.error_model import ErrorModel
from probdem.draws.published.persistence import MAX_INFERRED_ERROR_SHARE

MAX_APPROXIMATE_DRAWS = 40  # error variances are summed over rows too, so few draws suffice
MAX_CACHED_ESTIMATORS = 6  # each holds its own draws

type ErrorModels = Mapping[Draws, ErrorModel]


class FitCache:
    """`base_estimator` has the design `model`, and draws centered on the published means."""

    def __init__(self, base_estimator: Estimator, model: Model) -> None:
        self.base_estimator, self.measures = base_estimator, model.design.measures
        roots = dict.fromkeys(measure.root[0] for measure in self.measures)
        self.summaries = {root: root.published for root in roots if root.published}
        self.reported_models = {root: s.reported_model for root, s in self.summaries.items()}
        self._estimators: dict[tuple[ErrorModel | bool, ...], Estimator] = {}
        self._approximate_fits: dict[tuple[ErrorModel, ...], ApproximateFit] = {}

    @cached_property
    def resolved_estimator(self) -> Estimator:
        return self.base_estimator.resolve_model()

    @property
    def model(self) -> Model:
        assert self.resolved_estimator.model
        return self.resolved_estimator.model

    @cached_property
    def roles(self) -> ControlRoles:
        """Resolved once, since a column derived from the published means matches no others."""
        return resolve_derived_columns(self.model.design, self.base_estimator.roles)

    def supports_direct_correction(self, measure: Draws) -> bool:
        """Whether classical error can be corrected without a prior for the true scores.

        That correction assumes that no control shares the error. If one could, the posterior's
        correction estimates how far. The choice depends on the formula and not on the data.
        """
        design = self.model.design
        if not has_additive_error(design, measure):
            return False
        indices = [index for index, term in enumerate(design.terms) if measure in term.posterior]
        if design.outcome_term in indices and len(indices) > 1:
            # A posterior is refused as both outcome and regressor, which is right for an input.
            return not self._has_input_control(measure)
        has_controls = any(
            set(indices).isdisjoint(c.term_indices) and c.variables for c in design.columns
        )
        if measure.coded_inputs.size and has_controls:
            return False
        return not self.roles.inputs

    def _has_input_control(self, measure: Draws) -> bool:
        if not measure.inputs:
            return bool(self.roles.inputs)
        return assess_controls(self.model.problem, self.roles).has_input_control(measure)

    def get_estimator(
        self, error_models: ErrorModels, *, is_approximate: bool = False
    ) -> Estimator:
        """Return the estimator on draws that follow `error_models`.

        Classical error that cannot be corrected directly is first smoothed into a posterior.
        """
        key: tuple[ErrorModel | bool, ...] = (*error_models.values(), is_approximate)
        if key not in self._estimators:
            design = self.model.design
            panel, used_columns = design.panel, set(design.formula.column_names)
            for measure, error_model in error_models.items():
                summary = self.summaries[measure]
                draw_count = summary.n_draws
                if is_approximate:
                    draw_count = min(draw_count, MAX_APPROXIMATE_DRAWS)
                needs_smoothing = (
                    error_model.kind != "dynamic" and not self.supports_direct_correction(measure)
                )
                draws = measure.read_as(error_model, draw_count, needs_smoothing)
                draws.is_smoothed_estimate = needs_smoothing
                if not summary.is_fully_stated:
                    draws.max_error_share = MAX_INFERRED_ERROR_SHARE
                panel = substitute_measure(panel, measure, draws, used_columns)
            if len(self._estimators) == MAX_CACHED_ESTIMATORS:
                del self._estimators[next(iter(self._estimators))]
            self._estimators[key] = self.resolved_estimator.with_panel(panel, self.roles)
        return self._estimators[key]

    def get_approximate_fit(self, error_models: ErrorModels) -> ApproximateFit:
        key = tuple(error_models.values())
        if key not in self._approximate_fits:
            estimator = self.get_estimator(error_models, is_approximate=True)
            self._approximate_fits[key] = estimator.approximate_fit()
        return self._approximate_fits[key]

    def clear_estimators(self) -> None:
        """Release the cached draws. The approximate fits are small, and remain."""
        self._estimators.clear()
