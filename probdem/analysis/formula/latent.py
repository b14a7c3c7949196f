"""Latent terms: the factors of a model's columns that vary from draw to draw."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from probdem.analysis.formula.reader import PanelReader
from probdem.analysis.formula.variables import Variable
from probdem.analysis.panel.scores import Score, build_score, iter_draw_blocks, iter_row_blocks
from probdem.draws import Draws, ErrorKind
from probdem.draws.joint import Posterior, group_by_posterior
from probdem.errors import InputError
from probdem.expressions.syntax import Name

MAX_STORED_CELLS = 200_000_000  # rows x draws; 1.6 GB as float64

type _ScoreKey = tuple[Draws, tuple[int, ...], int]  # measure, sides, shift in years


@dataclass(frozen=True, eq=False)
class CrossRowDraws:
    """A variable such as ave(eca, cow), which is computed from all panel rows within each draw."""

    variable: Variable
    reader: PanelReader
    rows: np.ndarray
    n_draws: int

    @cached_property
    def values(self) -> np.ndarray:
        """Sample rows x draws."""
        expression, n_rows = self.variable.expression, len(self.variable.values)
        if n_rows * self.n_draws > MAX_STORED_CELLS:
            raise InputError(
                f"{expression.label} is computed within each draw, which is limited to "
                f"{MAX_STORED_CELLS // self.n_draws:,} rows at {self.n_draws:,} draws.",
                code="limit_exceeded",
            )
        scores = {name: self.reader.read_score(name) for name in self.variable.scores}
        inputs = {}
        for name in expression.names:
            column = self.reader.read_values(name)
            inputs[name] = column[:, None] if isinstance(column, np.ndarray) else column
        values = np.empty((len(self.rows), self.n_draws))
        for draws in iter_draw_blocks(n_rows, self.n_draws):
            for name, score in scores.items():
                inputs[name] = score.get_draws(slice(None), draws).astype(float, copy=False)
                inputs[name][np.isnan(score.mean)] = np.nan
            values[:, draws] = expression.evaluate(inputs)[self.rows]
        return values


@dataclass(frozen=True, eq=False)
class Term:
    """A score, or a function or product of scores from one posterior, evaluated in each draw."""

    label: str
    factors: tuple[Variable, ...]
    posterior: Posterior
    scores: dict[Name, Score]
    plug_in: np.ndarray  # (rows,): the term at the scores' posterior means
    n_draws: int
    observed: dict[Name, Any] = field(default_factory=dict)  # the function's other arguments
    cross_row_draws: dict[Variable, CrossRowDraws] = field(default_factory=dict)

    @cached_property
    def plain_score(self) -> Score | None:
        """The score, if the term is a single untransformed score."""
        is_plain = len(self.factors) <= 1 and all(
            isinstance(factor.expression.tree, Name) for factor in self.factors
        )
        return next(iter(self.scores.values())) if is_plain else None

    @property
    def error(self) -> ErrorKind:
        return "row" if any(measure.error == "row" for measure in self.posterior) else "shared"

    @property
    def is_classical(self) -> bool:
        """Whether `mean` is the true value plus classical error, and not a posterior mean."""
        return any(measure.draws_in_mean == 1 for measure in self.posterior)

    @property
    def draws_in_mean(self) -> float:
        if self.is_classical:
            return 1
        if not self.is_affine:
            return self.n_draws
        return min(score.measure.draws_in_mean for score in self.scores.values())

    @cached_property
    def is_affine(self) -> bool:
        """Whether it is affine in its scores, as d(s) is, so that its mean is `plug_in` exactly."""
        return len(self.factors) <= 1 and all(
            factor.expression.is_affine_in(self.scores) for factor in self.factors
        )

    @cached_property
    def mean(self) -> np.ndarray:
        """The term's mean over draws, (rows,)."""
        if self.is_affine:
            return self.plug_in
        blocks = iter_row_blocks(len(self.plug_in), self.n_draws)
        draws = slice(0, self.n_draws)
        return np.concatenate([self.get_draws(rows, draws).mean(axis=1) for rows in blocks])

    def get_draws(self, rows: slice | np.ndarray, draws: slice) -> np.ndarray:
        """Return the term's values in a new array, rows x draws."""
        if self.plain_score:
            return self.plain_score.get_draws(rows, draws)
        inputs = {name: score.get_draws(rows, draws) for name, score in self.scores.items()}
        return self._evaluate_factors(inputs, rows, draws)

    def evaluate_filtered_mean(self) -> np.ndarray:
        """Return the term at its scores' filtered means, (rows,)."""
        inputs = {name: score.get_filtered_mean()[:, None] for name, score in self.scores.items()}
        return self._evaluate_factors(inputs, slice(None), slice(0))[:, 0]

    def _evaluate_factors(
        self, inputs: dict[Name, Any], rows: slice | np.ndarray, draws: slice
    ) -> np.ndarray:
        inputs |= {name: values[rows, None] for name, values in self.observed.items()}
        result = np.ones(1)
        for factor in self.factors:
            if stored := self.cross_row_draws.get(factor):
                result = result * stored.values[rows, draws]
            else:
                result = result * factor.expression.evaluate(inputs)
        if not np.isfinite(result).all():
            raise InputError(
                f"{self.label} is not finite in some draws, so the sample would depend on the "
                "draw. Write a term that is defined for every value the score can take.",
                code="non_finite_term",
            )
        return result

    def get_errors(self, rows: slice | np.ndarray, draws: slice) -> np.ndarray:
        """Return each draw minus `mean` in a new array, rows x draws."""
        values = self.get_draws(rows, draws)
        values -= self.mean[rows, None]
        return values

    def compute_weighted_sums(self, weights: np.ndarray) -> np.ndarray:
        """Return `weights` (sums x rows) @ the term's values (rows x draws)."""
        if self.plain_score:
            return self.plain_score.compute_weighted_sums(weights, self.n_draws)
        total = np.zeros((len(weights), self.n_draws))
        for block in iter_row_blocks(weights.shape[1], self.n_draws):
            total += np.dot(weights[:, block], self.get_draws(block, slice(0, self.n_draws)))
        return total


class TermRegistry:
    """Collects a model's distinct latent terms on the sample `rows`."""

    def __init__(
        self, reader: PanelReader, variables: Iterable[Variable], rows: np.ndarray
    ) -> None:
        self.reader, self.rows = reader, rows
        latent_variables = [variable for variable in variables if variable.scores]
        names = dict.fromkeys(name for variable in latent_variables for name in variable.scores)
        self.scores = {name: reader.read_score(name).take(rows) for name in names}
        self.n_draws = min((score.measure.n_draws for score in self.scores.values()), default=0)
        # Measures in one variable, and their roots, must be drawn jointly.
        groups = [
            [self.scores[name].measure for name in variable.scores] for variable in latent_variables
        ]
        self.posteriors = group_by_posterior(
            [*group, *(measure.root[0] for measure in group)] for group in groups
        )
        self.terms: list[Term] = []

    def register_factors(self, factors: Iterable[Variable]) -> tuple[int, ...]:
        """Return indices into `terms`, one per posterior, for the latent part of a product."""
        factors_by_posterior: dict[Posterior, list[Variable]] = {}
        for factor in factors:
            if factor.scores:
                posterior = self.posteriors[self.scores[factor.scores[0]].measure]
                factors_by_posterior.setdefault(posterior, []).append(factor)
        return tuple(self._register_term(*item) for item in factors_by_posterior.items())

    def _register_term(self, posterior: Posterior, factors: list[Variable]) -> int:
        trees = {factor.expression.tree for factor in factors}
        for index, term in enumerate(self.terms):
            if {factor.expression.tree for factor in term.factors} == trees:
                return index
        self.terms.append(self._build_term(posterior, factors))
        return len(self.terms) - 1

    def _build_term(self, posterior: Posterior, factors: list[Variable]) -> Term:
        row_wise_factors = [factor for factor in factors if factor.expression.is_row_wise]
        observed = {
            name: self.reader.read_values(name)[self.rows]
            for factor in row_wise_factors
            for name in factor.expression.names
            if name not in self.scores
        }
        for name, values in observed.items():
            if not isinstance(values, np.ndarray):
                raise InputError(
                    f"{name.column} is text, so it cannot be an argument of a function of a score. "
                    "Write an interaction with * or : instead.",
                    code="non_numeric_column",
                )
        return Term(
            label=":".join(factor.label + factor.suffix for factor in factors),
            factors=tuple(factors),
            posterior=posterior,
            scores={name: self.scores[name] for factor in factors for name in factor.scores},
            plug_in=np.prod([factor.values[self.rows, 0] for factor in factors], axis=0),
            n_draws=self.n_draws,
            observed=observed,
            cross_row_draws={
                factor: CrossRowDraws(factor, self.reader, self.rows, self.n_draws)
                for factor in factors
                if factor not in row_wise_factors
            },
        )

    def build_auxiliary_terms(self) -> list[Term]:
        """Return the plain scores that underlie `terms` but are not terms themselves.

        A control may depend on these rather than on the terms. They are each side's score in the
        row's own year, each lag or lead inside a term, and the root of each derived measure.
        """
        panel = self.reader.panel
        unshifted_names = {
            (score.measure, panel.lookups[name].sides): name
            for name, score in panel.scores.items()
            if not panel.lookups[name].shift
        }
        candidates: dict[_ScoreKey, Term] = {}
        model_keys: set[_ScoreKey] = set()
        for name, score in self.scores.items():
            measure, origin = score.measure, panel.lookups[name.column]
            shift = origin.shift + name.shift
            if any(term.plain_score is score for term in self.terms):
                model_keys.add((measure, origin.sides, shift))
            for side, shifted_rows in zip(origin.sides, score.rows, strict=True):
                column = unshifted_names[measure, (side,)]
                current_rows = panel.scores[column].rows[0][self.rows]
                # Where the current year has no score, the shifted year substitutes for it.
                current_rows = np.where(current_rows >= 0, current_rows, shifted_rows)
                for years, rows in {shift: shifted_rows, 0: current_rows}.items():
                    term = self._build_plain_term(Name(column, years), measure, rows)
                    candidates.setdefault((measure, (side,), years), term)
                if measure.derivation:
                    root, root_rows = measure.root
                    rows = root.grid.shift_rows(-shift, root_rows[shifted_rows])
                    rows = np.where(rows >= 0, rows, root_rows[shifted_rows])
                    term = self._build_plain_term(Name(root.name), root, rows)
                    candidates.setdefault((root, (side,), 0), term)
        return [term for key, term in candidates.items() if key not in model_keys]

    def _build_plain_term(self, name: Name, measure: Draws, rows: np.ndarray) -> Term:
        score, posterior = build_score(measure, rows), self.posteriors[measure]
        return Term(name.column, (), posterior, {name: score}, score.mean, self.n_draws)
