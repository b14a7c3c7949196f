"""Assesses a model's controls for each posterior: which are evidence, and how far they overlap."""

from dataclasses import dataclass, replace

import numpy as np

from probdem.analysis.controls import features
from probdem.analysis.controls.control import Control, collect_controls, is_panel_grouping
from probdem.analysis.controls.derived_columns import find_derived_columns
from probdem.analysis.controls.input_threshold import compute_min_input_share
from probdem.analysis.controls.overlap import InputOverlap, estimate_input_overlap
from probdem.analysis.controls.partialling import PartialledPosterior, partial_out_posterior
from probdem.analysis.controls.roles import ControlRoles
from probdem.analysis.formula import Design, Effect, Posterior, Term
from probdem.analysis.panel.scores import build_score
from probdem.analysis.solvers import Problem
from probdem.analysis.solvers.fixed_effects import Absorber, FixedEffects
from probdem.draws import Draws
from probdem.expressions.syntax import Name

_MIN_REPORTED_INPUT_SHARE = 0.5  # in a large sample
_MIN_SMOOTHING_PERSISTENCE = 0.1  # below this, the posterior treats years as independent


@dataclass(frozen=True, eq=False)
class PosteriorControls:
    partialled: PartialledPosterior
    overlap: InputOverlap
    declared_inputs: list[str]  # the labels of controls
    min_input_share: float  # of a control's variance, above which it is reported as an input

    def find_input_controls(self) -> list[str]:
        """Return the controls that are declared as inputs, or that one input mostly determines."""
        pairs = zip(self.partialled.sources, self.overlap.closest_inputs or (), strict=False)
        detected = (c.label for c, (_, share) in pairs if share > self.min_input_share)
        return list(dict.fromkeys([*self.declared_inputs, *detected]))


@dataclass(frozen=True, eq=False)
class ControlAssessment:
    roles: ControlRoles
    posteriors: dict[Posterior, PosteriorControls]

    def has_input_control(self, measure: Draws) -> bool:
        return any(
            measure in posterior and controls.find_input_controls()
            for posterior, controls in self.posteriors.items()
        )


def resolve_derived_columns(design: Design, roles: ControlRoles) -> ControlRoles:
    """Record the columns that may be computed from posterior means, or raise for a certain one."""
    if roles.derived_columns is not None:
        return roles
    derived = find_derived_columns(design, exempt=roles.inputs | roles.rivals)
    return replace(roles, derived_columns=frozenset(derived))


def assess_controls(problem: Problem, roles: ControlRoles) -> ControlAssessment:
    """Assess the controls of each posterior that has row error, or a rival."""
    design = problem.design
    roles = resolve_derived_columns(design, roles)
    groupings = [effect for effect in design.absorbed if is_panel_grouping(effect.codes, design)]
    small_effects = [effect for effect in design.absorbed if effect not in groupings]
    absorber = problem.absorber
    if small_effects:
        absorber = Absorber(FixedEffects(groupings), design.weights)
    posteriors = dict.fromkeys(
        term.posterior
        for term in design.terms
        if not term.is_classical and (term.error == "row" or roles.rivals)
    )
    assessed = {
        posterior: controls
        for posterior in posteriors
        if (controls := _assess_posterior(design, posterior, roles, absorber, small_effects))
    }
    return ControlAssessment(roles, assessed)


def _assess_posterior(
    design: Design,
    posterior: Posterior,
    roles: ControlRoles,
    absorber: Absorber,
    small_effects: list[Effect],
) -> PosteriorControls | None:
    indices = [index for index, term in enumerate(design.terms) if term.posterior == posterior]
    auxiliary_terms = [term for term in design.auxiliary_terms if term.posterior == posterior]
    controls = collect_controls(design, indices, small_effects)
    candidates = [control for control in controls if not control.is_grouping]
    if design.terms[indices[0]].error == "row":
        declared = [c for c in candidates if _is_declared_input(c, posterior, roles)]
        evidence = [control for control in candidates if control not in declared]
        if design.outcome_term in indices:
            auxiliary_terms += _build_adjacent_terms(design.terms[design.outcome_term])
    else:  # predictions from a few parameters: only a rival can add to them
        declared, evidence = [], [c for c in candidates if c.find_declared_names(roles.rivals)]
    conditioning = [control for control in controls if control not in evidence]
    partialled = partial_out_posterior(
        design, indices, auxiliary_terms, conditioning, evidence, absorber
    )
    if partialled is None:
        return None
    overlap = estimate_input_overlap(partialled, absorber, design.weights)
    derived_columns = roles.derived_columns or frozenset()
    is_derived = [bool(control.names & derived_columns) for control in partialled.sources]
    overlap = replace(overlap, plausibility=np.where(is_derived, 0, overlap.plausibility))
    labels = [control.label for control in declared]
    input_count = sum(measure.coded_inputs.shape[1] for measure in posterior)
    min_input_share = compute_min_input_share(
        design, design.weights * partialled.participation, input_count, _MIN_REPORTED_INPUT_SHARE
    )
    return PosteriorControls(partialled, overlap, labels, min_input_share)


def _is_declared_input(control: Control, posterior: Posterior, roles: ControlRoles) -> bool:
    """A measure's own list of names counts only if it has no input values to compare with."""
    names = {name.casefold() for m in posterior if not m.coded_inputs.size for name in m.inputs}
    declared = control.find_declared_names(roles.inputs)
    return all(name in declared or name.casefold() in names for name in control.names)


def _build_adjacent_terms(outcome: Term) -> list[Term]:
    """Return an outcome's scores in the previous and the next year.

    A posterior that links years spreads a regressor's sudden effect over them.
    """
    terms = []
    for score in outcome.scores.values():
        measure = score.measure
        persistence = features.get_feature_table(measure).error_persistence
        if score.combine or persistence < _MIN_SMOOTHING_PERSISTENCE:
            continue
        for shift in (-1, 1):
            rows = features.find_adjacent_rows(measure, shift)[score.rows[0]]
            adjacent = build_score(measure, rows)
            scores = {Name(measure.name, shift): adjacent}
            terms.append(
                Term(measure.name, (), outcome.posterior, scores, adjacent.mean, outcome.n_draws)
            )
    return terms
