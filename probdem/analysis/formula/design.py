"""The rows, columns and latent terms of one model."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from probdem.analysis.formula.columns import (
    MAX_EXPLICIT_LEVELS,
    Column,
    Dummies,
    Effect,
    stack_columns,
)
from probdem.analysis.formula.latent import Term, TermRegistry
from probdem.analysis.formula.layout import build_column_layout
from probdem.analysis.formula.names import CoefficientName
from probdem.analysis.formula.parser import FixedEffect, Formula
from probdem.analysis.formula.reader import PanelReader
from probdem.analysis.formula.sample import DropCause, DropReason, Sample
from probdem.analysis.formula.variables import Variable, evaluate_variable
from probdem.analysis.panel import Panel
from probdem.columns import combine_codes, renumber_codes
from probdem.draws import Draws
from probdem.errors import InputError
from probdem.expressions import Expression
from probdem.family_specs import FamilySpec


@dataclass(frozen=True, eq=False)
class Design:
    """Arrays cover the estimation sample `rows`, except in `variables`, which cover the panel."""

    formula: Formula
    panel: Panel  # a snapshot, taken when the design was built
    variables: dict[Expression, Variable]
    rows: np.ndarray  # positions in the panel
    dropped: dict[DropReason, int]
    weights: np.ndarray
    offset: np.ndarray
    outcome: np.ndarray
    outcome_term: int | None  # index into `terms`, if the outcome is latent
    coefficient_names: list[CoefficientName]  # of `columns` and `dummies`, in the formula's order
    columns: list[Column]
    instruments: list[Column]  # the excluded instruments
    dummies: list[Dummies]
    effects: list[Effect]  # the fixed effects after the |
    terms: list[Term]
    auxiliary_terms: list[Term]  # see `TermRegistry.build_auxiliary_terms`
    n_draws: int

    @cached_property
    def countries(self) -> list[np.ndarray]:
        """Country codes, one array per side."""
        return list(self.panel.countries[:, self.rows])

    @cached_property
    def years(self) -> np.ndarray:
        return self.panel.keys[0].years[self.rows]

    @property
    def measures(self) -> list[Draws]:
        scores = [score for term in self.terms for score in term.scores.values()]
        return list(dict.fromkeys(score.measure for score in scores))

    @property
    def means(self) -> list[np.ndarray]:
        return [term.mean for term in self.terms]

    @property
    def exogenous(self) -> list[Column]:
        """The columns that are assumed to be uncorrelated with the outcome's disturbance."""
        return [*(column for column in self.columns if not column.endogenous), *self.instruments]

    @property
    def absorbed(self) -> list[Effect]:
        return [*self.effects, *(dummies.absorbed for dummies in self.dummies)]

    def build_matrix(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """Return the model matrix X, rows x columns, with latent term j at `values[j]` (rows,)."""
        return stack_columns(self.columns, values)

    def compute_term_slopes(self, values: Sequence[np.ndarray], params: np.ndarray) -> np.ndarray:
        """Return ∂(Xβ - y)/∂tⱼ for each latent term tⱼ, terms x rows, at t = `values`.

        β is `params` (columns,).
        """
        slopes = np.zeros((len(self.terms), len(self.rows)))
        for column, param in zip(self.columns, params, strict=True):
            for term_index in column.term_indices:
                slopes[term_index] += param * column.evaluate(values, skip=[term_index])
        if self.outcome_term is not None:
            slopes[self.outcome_term] -= 1
        return slopes


def build_design(
    formula: Formula,
    panel: Panel,
    family_spec: FamilySpec,
    weights: str | None = None,
    groups: Mapping[str, np.ndarray] | None = None,
) -> Design:
    """Evaluate `formula` on `panel`, and drop the rows that the model cannot use.

    `weights` names a column. `groups` maps names to further codes that each row requires, such as
    its cluster's, with -1 for missing.
    """
    panel.check([name for name in formula.column_names if name in panel.scores] or panel.latent)
    panel = _copy_panel(panel)
    reader = PanelReader(panel)
    variables = _evaluate_variables(formula, reader)
    outcome = variables[formula.outcome] if formula.outcome else None

    sample = Sample(len(panel.data))
    if panel.subset:
        sample.drop_rows(~panel.subset.mask, DropCause.OUTSIDE_SUBSET, panel.subset.format_label())
    for variable in variables.values():
        sample.drop_rows(variable.missing, DropCause.MISSING, variable.label)
        sample.drop_rows(variable.undefined, DropCause.NOT_FINITE, variable.label)
    for name, codes in (groups or {}).items():
        sample.drop_rows(codes < 0, DropCause.MISSING, name)
    row_weights = sample.read_weights(panel, weights)
    effect_codes = {
        effect: reduce(combine_codes, (variables[factor].values for factor in effect.factors))
        for effect in formula.fixed_effects
    }
    if outcome:
        sample.validate_outcome(outcome, family_spec)
        sample.drop_perfect_fits(
            [codes for effect, codes in effect_codes.items() if effect.has_intercepts],
            _find_large_factors(formula, variables, sample.get_rows()),
            outcome.values[:, 0],
            family_spec.finite_bounds,
        )
    rows = sample.get_rows()

    effects = _build_effects(effect_codes, variables, rows)
    registry = TermRegistry(reader, variables.values(), rows)
    layout = build_column_layout(formula, variables, rows, registry, effects)
    outcome_terms = registry.register_factors([outcome.get_part(0)] if outcome else [])
    offsets = (variables[expression].values[rows, 0] for expression in formula.offsets)
    return Design(
        formula=formula,
        panel=panel,
        variables=variables,
        rows=rows,
        dropped=dict(sample.dropped),
        weights=row_weights[rows],
        offset=sum(offsets, np.zeros(len(rows))),
        outcome=outcome.values[rows, 0] if outcome else np.zeros(len(rows)),
        outcome_term=outcome_terms[0] if outcome_terms else None,
        coefficient_names=layout.coefficient_names,
        columns=layout.columns,
        instruments=layout.instruments,
        dummies=layout.dummies,
        effects=effects,
        terms=registry.terms,
        auxiliary_terms=registry.build_auxiliary_terms(),
        n_draws=registry.n_draws,
    )


def _copy_panel(panel: Panel) -> Panel:
    """Take a snapshot, since the user may edit `panel.data` before a refit or prediction."""
    _ = panel.countries  # fill the cache on the original, so that later models reuse it
    snapshot = copy.copy(panel)
    snapshot.data = panel.data.copy(deep=False)
    return snapshot


def _evaluate_variables(formula: Formula, reader: PanelReader) -> dict[Expression, Variable]:
    variables = {
        expression: evaluate_variable(expression, reader) for expression in formula.regressors
    }
    if outcome := formula.outcome:
        if any(expression.tree == outcome.tree for expression in variables):
            raise InputError(
                f"{outcome.label} appears on both sides of the formula.", code="invalid_formula"
            )
        variables = {outcome: evaluate_variable(outcome, reader, "number")} | variables
    slopes = [slope for effect in formula.fixed_effects for slope in effect.slopes]
    for role, expressions in (("an offset", formula.offsets), ("a group's slope", slopes)):
        for expression in expressions:
            variables[expression] = evaluate_variable(expression, reader, "number")
            if scores := variables[expression].scores:
                raise InputError(
                    f"The score {scores[0].column} cannot be {role}.", code="invalid_score_use"
                )
    for effect in formula.fixed_effects:
        for factor in effect.factors:
            variables[factor] = evaluate_variable(factor, reader, "group")
    return variables


def _find_large_factors(
    formula: Formula, variables: dict[Expression, Variable], rows: np.ndarray
) -> list[np.ndarray]:
    """Return the codes of each main-effect factor that has enough levels to be absorbed."""
    atoms = [term[0] for term in formula.terms.terms if len(term) == 1 and not term[0].indicators]
    return [
        variable.values
        for atom in atoms
        if (variable := variables[atom.expression]).levels
        and not variable.scores
        and np.count_nonzero(np.bincount(variable.values[rows])) > MAX_EXPLICIT_LEVELS
    ]


def _build_effects(
    effect_codes: dict[FixedEffect, np.ndarray],
    variables: dict[Expression, Variable],
    rows: np.ndarray,
) -> list[Effect]:
    effects = []
    for effect, panel_codes in effect_codes.items():
        codes = renumber_codes(panel_codes[rows])
        if effect.has_intercepts:
            effects.append(Effect(effect.label, codes))
        for expression in effect.slopes:
            slope = variables[expression]
            effects.append(Effect(f"{effect.label}[[{slope.label}]]", codes, slope.values[rows, 0]))
    return effects
