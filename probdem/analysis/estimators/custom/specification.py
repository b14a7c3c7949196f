"""The calibration's formula: parsed from `calibrate`, then reconciled with the model's metadata.

A control or instrument that is in only one of the calibration and the model biases the slope. The
model's terms are therefore added to the calibration, and those that cannot be added raise an error.
"""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from probdem.analysis.calibration import build_refusal
from probdem.analysis.estimators.custom.labels import (
    find_columns,
    find_component_columns,
    quote_name,
    split_interaction,
    strip_level,
)
from probdem.analysis.estimators.custom.model_function import build_unused_score_error
from probdem.analysis.estimators.custom.outputs import ModelMetadata, TermRole
from probdem.analysis.formula import Design
from probdem.analysis.formula.parser import parse_sides, split_formula
from probdem.analysis.panel import Panel
from probdem.errors import EstimationError, InputError
from probdem.expressions import Expression, parse_expression, parse_terms, split_top_level
from probdem.expressions.functions import EXPANSIONS
from probdem.messages import format_function, format_list, select_message

EXAMPLE_CALIBRATION = "eca ~ log(gdp) | ccode"
_LINEARITY_TEST_POINTS = 40
# These span the same columns as the score's powers, whatever their centering and scaling.
_POLYNOMIAL_BASIS = re.compile(
    r"(scale|center|standardize|poly)\((?P<name>[^,]+)(, *(degree *= *)?(?P<degree>\d))?"
    r"(, *raw *= *\w+)?\)"
)


@dataclass(frozen=True)
class CalibrationSpec:
    """The scores to calibrate, and the other terms of the linear model that calibrates them."""

    scores: tuple[str, ...]
    terms: tuple[str, ...]
    fixed_effects: tuple[str, ...] = ()
    endogenous: tuple[str, ...] = ()
    instruments: tuple[str, ...] = ()
    group_means: tuple[str, ...] = ()  # Mundlak terms, which represent a random effect

    @classmethod
    def from_formula(cls, calibrate: str, panel: Panel) -> Self:
        left, right = split_formula(calibrate, EXAMPLE_CALIBRATION)
        scores = tuple(parse_expression(text).label for text in split_top_level(left, "+"))
        for name in scores:
            if name not in panel.scores:
                raise InputError(
                    "The left side of calibrate must be attached scores "
                    f"({format_list(panel.latent)}), joined by +; got {name}.",
                    code="invalid_argument",
                )
        if parse_sides(None, f"{left} + {right}").instruments.terms:
            raise InputError(
                "calibrate has no instrument part. List instruments among the controls, as in "
                "eca ~ z + x.",
                code="invalid_argument",
            )
        terms, *effects = split_top_level(right, "|")
        return cls(scores, (terms,), tuple(split_top_level(effects[0], "+")) if effects else ())

    @property
    def formula(self) -> str:
        """The right side of the linear model, in the syntax of `regress`."""
        regressors = " + ".join([*self.scores, *self.terms, *self.group_means])
        exogenous = " - ".join([regressors, *self.endogenous, *self.instruments])
        parts = [exogenous, " + ".join(self.fixed_effects)]
        if self.instruments:
            parts.append(f"{' + '.join(self.endogenous)} ~ {' + '.join(self.instruments)}")
        return " | ".join(filter(None, parts))

    def __str__(self) -> str:
        """The specification in the syntax of `calibrate`."""
        terms = [*self.terms, *(term for term in self.instruments if term not in self.terms)]
        controls = " + ".join(term for term in terms if term != "1") or "1"
        effects = f" | {' + '.join(self.fixed_effects)}" if self.fixed_effects else ""
        return f"{' + '.join(self.scores)} ~ {controls}{effects}"


def reconcile_spec(
    spec: CalibrationSpec, metadata: ModelMetadata, design: Design, panel: Panel
) -> CalibrationSpec:
    """Add the model's terms to `spec`, whose design is `design`.

    `panel` must include `metadata.extra_columns`.
    """
    return _SpecReconciler(spec, metadata, design, panel).build_spec()


class _SpecReconciler:
    def __init__(
        self, spec: CalibrationSpec, metadata: ModelMetadata, design: Design, panel: Panel
    ) -> None:
        self.spec, self.metadata, self.design, self.panel = spec, metadata, design, panel
        self.column_names = set(panel.data.columns)
        self.absorbed_columns = {
            effect.factors[0].label
            for effect in design.formula.fixed_effects
            if len(effect.factors) == 1
        }
        self.unresolved_terms: list[str] = []  # columns created inside the function

    def build_spec(self) -> CalibrationSpec:
        self._check_score_roles()
        terms, endogenous, instruments = map(
            self._translate_terms, (TermRole.TERM, TermRole.ENDOGENOUS, TermRole.INSTRUMENT)
        )
        model_effects = map(self._translate_effect, self.metadata.get_labels(TermRole.FIXED))
        fixed_effects = dict.fromkeys([*self.spec.fixed_effects, *filter(None, model_effects)])
        if self.metadata.is_complete:
            self._check_surplus_terms()
        if endogenous and not instruments:
            raise _build_unresolved_term_error(self.metadata.get_labels(TermRole.INSTRUMENT))
        declared_keys = _parse_term_keys(" + ".join([*self.spec.scores, *self.spec.terms]))
        new_terms = [term for term in terms if not _parse_term_keys(term) <= declared_keys]
        if not self.metadata.is_complete:
            # Only coefficient names are known, and one may equal a column's name by coincidence.
            self._require_declared_columns(new_terms)
            new_terms = [term for term in new_terms if self._find_scores(term)]
        return CalibrationSpec(
            self.spec.scores,
            (*self.spec.terms, *new_terms),
            tuple(fixed_effects),
            endogenous,
            instruments if endogenous else (),
            self._build_group_means(terms),
        )

    def _find_columns(self, label: str) -> list[str]:
        return find_columns(label, self.column_names)

    def _find_scores(self, label: str) -> list[str]:
        return [name for name in self._find_columns(label) if name in self.panel.scores]

    def _check_score_roles(self) -> None:
        for role in (TermRole.OUTCOME, TermRole.FIXED, TermRole.RANDOM, TermRole.OTHER):
            for label in self.metadata.get_labels(role):
                if scores := self._find_scores(label):
                    raise build_refusal(
                        f"The model uses {scores[0]} in {label}, but a function's score can be "
                        f"calibrated only as a regressor. {format_function('regress')} accepts a "
                        "score as the outcome.",
                        code="unsupported_model",
                    )

    def _translate_terms(self, role: TermRole) -> tuple[str, ...]:
        terms = map(self._translate_term, self.metadata.get_labels(role))
        return tuple(dict.fromkeys(filter(None, terms)))

    def _translate_term(self, label: str) -> str | None:
        """Return the closest term in probdem's syntax; None if it is absorbed or unresolved."""
        if label in self.column_names:
            return quote_name(label)
        components = [self._translate_component(part) for part in split_interaction(label)]
        if None in components:
            self.unresolved_terms.append(label)
            return None
        names = self._find_columns(label)
        is_absorbed = len(components) == len(names) == 1 and names[0] in self.absorbed_columns
        return None if is_absorbed else ":".join(map(str, components))

    def _translate_component(self, label: str) -> str | None:
        """Return `label` if probdem can evaluate it, and otherwise the sum of its columns."""
        names = find_component_columns(label, self.column_names)
        text = quote_name(label) if label in self.column_names else strip_level(label)
        scores = [name for name in names if name in self.panel.scores]
        column_sum = " + ".join(map(quote_name, names))
        if len(names) > 1:
            column_sum = f"({column_sum})"
        if scores and (basis := _POLYNOMIAL_BASIS.fullmatch(text)) and basis["name"] == column_sum:
            powers = (f"I({column_sum}^{k})" for k in range(2, int(basis["degree"] or 1) + 1))
            return f"({' + '.join([column_sum, *powers])})" if basis["degree"] else column_sum
        try:
            expressions = parse_terms(text, {}).expressions
        except InputError:
            expressions = []
        if expressions and all(set(e.variables) <= self.column_names for e in expressions):
            if scores and not EXPANSIONS.keys().isdisjoint(expressions[0].functions):
                raise build_nonlinear_term_error(label, scores[0])  # each refit has its own basis
            return column_sum if scores == names and _is_affine(expressions[0], scores) else text
        # The score itself may appear as d$eca (R), fit_eca (fixest's IV) or Q('eca') (patsy).
        if scores and re.fullmatch(rf"(\w+\$|fit_)?{scores[0]}|Q\(.{scores[0]}.\)", text) is None:
            raise build_nonlinear_term_error(label, scores[0])
        is_factor = len(names) == 1 and "[T." in label
        return f"factor({column_sum})" if is_factor else column_sum or None

    def _translate_effect(self, label: str) -> str | None:
        try:
            names = parse_sides(None, f"1 | {label}").column_names
        except InputError:
            names = []
        if names and set(names) <= self.column_names:
            label = re.sub(r"`([^`]+)`", lambda match: quote_name(match[1]), label)
            return None if label.strip("`") in self.absorbed_columns else label
        self.unresolved_terms.append(label)
        return None

    def _check_surplus_terms(self) -> None:
        """Require that terms in `calibrate` alone account for the model's unresolved terms."""
        design = self.design
        model_columns = {
            name for _, label in self.metadata.terms for name in self._find_columns(label)
        }
        surplus = [
            regressor
            for regressor in design.formula.regressors
            if model_columns.isdisjoint(regressor.variables)
        ]
        if surplus and not self.unresolved_terms:
            labels = [regressor.label for regressor in surplus]
            if unused_scores := [label for label in labels if label in self.panel.scores]:
                raise build_unused_score_error(unused_scores)
            raise InputError(
                f"calibrate names {format_list(labels)}, which the model does not contain. That "
                "would bias the slope, so name only the model's own controls.",
                code="calibration_mismatch",
            )
        surplus_column_count = sum(
            any(component.expression in surplus for component in name.components)
            for name in design.coefficient_names
        )
        surplus_column_count += sum(
            effect.n_levels
            for declared, effect in zip(design.formula.fixed_effects, design.effects, strict=False)
            if model_columns.isdisjoint(declared.factors[0].variables)
        )
        if len(set(map(strip_level, self.unresolved_terms))) > surplus_column_count:
            raise _build_unresolved_term_error(self.unresolved_terms)

    def _require_declared_columns(self, terms: list[str]) -> None:
        declared_columns = set(self.design.formula.column_names)
        for name in chain.from_iterable(map(self._find_columns, terms)):
            if name not in declared_columns:
                raise InputError(
                    f"The model has an estimate for {name}, which calibrate does not name. Name "
                    "all of the model's controls, instruments and fixed effects in calibrate.",
                    code="calibration_mismatch",
                )

    def _build_group_means(self, terms: tuple[str, ...]) -> tuple[str, ...]:
        """Return the group mean of each score and numeric control, for each random effect.

        A random effect reweights the variation within and between groups, so the calibration must
        hold for both.
        """
        groupings = map(self._find_columns, self.metadata.get_labels(TermRole.RANDOM))
        controls = [term for term in terms if self._is_numeric_control(term)]
        if not controls or all(term.error == "shared" for term in self.design.terms):
            return ()
        return tuple(
            f"ave({term}, {', '.join(map(quote_name, grouping))})"
            for grouping in groupings
            if not set(grouping) <= self.absorbed_columns
            for term in (*self.spec.scores, *controls)
        )

    def _is_numeric_control(self, term: str) -> bool:
        names = self._find_columns(term)
        return (
            bool(names)
            and len(split_interaction(term)) == 1
            and not self._find_scores(term)
            and self.panel.data[names[0]].dtype.kind in "iuf"
            and parse_terms(term, {}).expressions[0].is_row_wise
        )


def _parse_term_keys(text: str) -> set[frozenset[object]]:
    """Return a key for each term that ignores spacing and the order of an interaction."""
    terms = parse_terms(text, {}).terms
    return {frozenset(atom.expression.tree for atom in term) for term in terms}


def _is_affine(expression: Expression, scores: list[str]) -> bool:
    """Whether `expression` equals a + b'scores, at random points of magnitude 0.01 to 10,000."""
    if any(name.shift for name in expression.names):
        return False
    if not expression.is_row_wise:
        return expression.is_affine_in(expression.names)
    points = np.random.default_rng(0).normal(size=(len(scores), _LINEARITY_TEST_POINTS))
    points *= np.geomspace(0.01, 1e4, _LINEARITY_TEST_POINTS)
    values = expression.evaluate(dict(zip(expression.names, points, strict=True)))
    if not np.isfinite(values).all():
        return False
    regressors = np.column_stack([*points, np.ones(_LINEARITY_TEST_POINTS)])
    return bool(np.allclose(regressors @ np.linalg.lstsq(regressors, values)[0], values))


def build_nonlinear_term_error(term: str, score: str) -> EstimationError:
    return build_refusal(
        f"{term} cannot be calibrated in a function, which receives the calibrated value of "
        f"{score} and not that of {term}. Use {format_function('regress')}; or compute the term "
        f"within each draw, as a separate {select_message('Draws', r='pd_draws()')}, and attach "
        f"that. For a lag, use {format_function('attach')}.",
        code="nonlinear_score_term",
    )


def _build_unresolved_term_error(terms: list[str]) -> InputError:
    return InputError(
        f"The model contains {format_list(terms)}, which is not a column of the panel, so the "
        "score cannot be calibrated on it. Create the column before fitting, or name the columns "
        "that it is derived from in calibrate.",
        code="calibration_mismatch",
    )
