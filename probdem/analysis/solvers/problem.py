"""A design with its family and fixed effects: the part of a fit that is constant across draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from probdem.analysis.formula import Column, Design
from probdem.analysis.formula.columns import stack_columns
from probdem.analysis.solvers.algebra import find_independent_columns, orthonormalize_columns
from probdem.analysis.solvers.families import Family
from probdem.analysis.solvers.fixed_effects import Absorber, FixedEffects
from probdem.analysis.solvers.least_squares import (
    ErrorVariance,
    NotConvergedError,
    Solution,
    solve_irls,
    solve_least_squares,
)
from probdem.analysis.solvers.level_solver import LevelSolver
from probdem.errors import EstimationError, InputError
from probdem.messages import format_list


@dataclass(frozen=True, eq=False)
class Problem:
    design: Design  # without its collinear columns
    family: Family
    absorber: Absorber  # under the design's weights
    level_solver: LevelSolver | None  # None without a large factor
    collinear: list[str]  # the names of the dropped columns

    def solve(
        self,
        values: Sequence[np.ndarray],
        start: Solution | None = None,
        error_variance: ErrorVariance | None = None,
    ) -> Solution:
        """Fit the model with the latent terms at `values`, one (rows,) array per term.

        `start` and `error_variance` apply to a GLM only; see `solve_irls`.
        """
        design = self.design
        y = design.outcome if design.outcome_term is None else values[design.outcome_term]
        data = design.build_matrix(values), y, design.offset, design.weights
        if self.family.is_linear:
            instruments = stack_columns(design.exogenous, values) if design.instruments else None
            return solve_least_squares(*data, self.absorber, instruments)
        try:
            fixed_effects = self.absorber.fixed_effects
            return solve_irls(self.family, *data, fixed_effects, start, error_variance)
        except NotConvergedError as error:
            names = (design.columns[index].name for index in np.flatnonzero(error.is_diverging))
            cause = format_list(names) or "a term or a combination of fixed effects"
            raise EstimationError(
                f"The {self.family.name} model did not converge. Most likely {cause} predicts the "
                "outcome perfectly in some rows (separation). Remove that term or those rows; a "
                "factor can instead go after the |, where such rows are dropped.",
                code="not_converged",
            ) from None

    def compute_level_params(self, values: Sequence[np.ndarray], solution: Solution) -> np.ndarray:
        """Return the large factors' coefficients: those of η - offset - Xβ on their dummies."""
        if self.level_solver is None:
            return np.empty(0)
        explained = self.design.offset + self.design.build_matrix(values) @ solution.params
        return self.level_solver.solve_coefficients(solution.linear_predictor - explained)


def build_problem(design: Design, family: Family) -> Problem:
    """Drop collinear columns and instruments, and check that the rest is identified."""
    if design.instruments and not family.is_linear:
        raise InputError(
            f"Instruments require a linear model, not family {family.name}: two-stage least "
            "squares is inconsistent for it.",
            code="unsupported_model",
        )
    absorber = Absorber(FixedEffects(design.absorbed), design.weights)
    collinear_columns = _find_collinear_columns(design, design.columns, absorber)
    _validate_collinear_columns(design, collinear_columns)
    columns = [column for column in design.columns if column not in collinear_columns]
    level_solver = LevelSolver(design, design.weights) if design.dummies else None
    identified = {column.coefficient_name for column in columns}
    identified.update(level_solver.coefficient_names if level_solver else ())
    dropped_names = [name.text for name in design.coefficient_names if name not in identified]
    names = [name for name in design.coefficient_names if name in identified]
    reduced = replace(design, columns=columns, coefficient_names=names)
    if design.instruments:
        redundant = _find_collinear_columns(
            reduced, reduced.exogenous, absorber, tested_last=reduced.instruments
        )
        instruments = [column for column in design.instruments if column not in redundant]
        reduced = replace(reduced, instruments=instruments)
        _validate_instruments(reduced, absorber, redundant)
        dropped_names += [column.name for column in redundant]
    dropped_names += _find_constant_factors(design)
    return Problem(reduced, family, absorber, level_solver, dropped_names)


def _find_collinear_columns(
    design: Design, columns: list[Column], absorber: Absorber, tested_last: Sequence[Column] = ()
) -> list[Column]:
    """Test observed columns first, so that a latent one is flagged if they span it."""
    if not columns:
        return []
    ordered = sorted(columns, key=lambda column: (column in tested_last, _is_required(column)))
    raw = stack_columns(ordered, [term.plug_in for term in design.terms])
    is_independent = find_independent_columns(absorber(raw), raw, design.weights)
    return [ordered[index] for index in np.flatnonzero(~is_independent)]


def _is_required(column: Column) -> bool:
    return bool(column.term_indices) or column.endogenous


def _validate_collinear_columns(design: Design, collinear_columns: list[Column]) -> None:
    # An all-zero column is an empty cell of an interaction with a factor, and can be dropped.
    required_names = [
        column.name
        for column in collinear_columns
        if _is_required(column) and column.observed.any()
    ]
    if required_names:
        raise InputError(
            f"{format_list(required_names)} is collinear with the other terms or the fixed effects "
            "in the rows used, so its effect cannot be estimated. Remove it, or the terms that "
            "absorb it.",
            code="collinear_terms",
        )
    if len(collinear_columns) == len(design.columns):
        names = format_list(column.name for column in collinear_columns)
        raise InputError(f"The fixed effects absorb every term: {names}.", code="collinear_terms")


def _find_constant_factors(design: Design) -> list[str]:
    """Return the labels of regressors that produced no column, such as a one-level factor."""
    names = [*design.coefficient_names, *(column.coefficient_name for column in design.instruments)]
    coded = {component.expression for name in names for component in name.components}
    return [regressor.label for regressor in design.formula.regressors if regressor not in coded]


def _validate_instruments(design: Design, absorber: Absorber, redundant: list[Column]) -> None:
    """Check the order and rank conditions, with the latent terms at their plug-in values."""
    endogenous_names = [column.name for column in design.columns if column.endogenous]
    if len(design.instruments) < len(endogenous_names):
        noun = "term" if len(endogenous_names) == 1 else "terms"
        message = (
            f"There are too few instruments: {len(design.instruments)} for {len(endogenous_names)} "
            f"endogenous {noun} ({format_list(endogenous_names)}). Each requires its own."
        )
        if redundant:
            names = format_list(column.name for column in redundant)
            message += f" The controls or fixed effects absorb {names}."
        raise InputError(message, code="underidentified")
    values, weights = [term.plug_in for term in design.terms], design.weights
    basis, _ = orthonormalize_columns(absorber(stack_columns(design.exogenous, values)), weights)
    within = absorber(design.build_matrix(values))
    projected = basis @ (basis.T * weights @ within)
    if not find_independent_columns(projected, within, weights).all():
        raise InputError(
            f"The instruments do not identify {format_list(endogenous_names)}: in the rows used, "
            "its first-stage fit is collinear with the other terms.",
            code="underidentified",
        )
