"""A specification's terms as one design matrix, standardized over the fitted elections."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from probdem.errors import EstimationError, InputError
from probdem.estimation.democracy import formulas
from probdem.estimation.democracy.specs import EQUATIONS, Specification

_MIN_TERM_SD = 1e-12  # any smaller sd is rounding error in a constant


def list_formula_variables(
    specification: Specification, equations: tuple[str, ...] = EQUATIONS
) -> list[str]:
    """Return the variables that the formulas of `equations` use, in order of appearance."""
    parsed = (formulas.parse_formula(getattr(specification, name), name) for name in equations)
    return list(
        dict.fromkeys(name for terms in parsed for name in formulas.list_variable_names(terms))
    )


def build_term_table(
    specification: Specification, rows: pd.DataFrame, equation: str
) -> pd.DataFrame:
    """Return the unstandardized terms of `equation`, rows x terms, with the intercept first."""
    formula = formulas.parse_formula(getattr(specification, equation), equation)
    values = {
        name: rows[name].to_numpy(float, na_value=np.nan)
        for name in formulas.list_variable_names(formula)
    }
    table = pd.DataFrame(formulas.evaluate_terms(formula, values, len(rows)))
    if (is_invalid := ~np.isfinite(table.to_numpy())).any():
        row, column = np.argwhere(is_invalid)[0].tolist()
        location = " ".join(
            f"{key} {rows[key].iloc[row]}" for key in ("cow", "year") if key in rows
        )
        raise InputError(
            f"{table.columns[column]} in {equation} is not a finite number at {location}.",
            code="non_finite_term",
        )
    return table


@dataclass(frozen=True, eq=False)
class Design:
    """Standardizes terms as (value - center) / scale, with center 0 and scale 1 for intercepts.

    `index` labels each coefficient by equation and term. `center` and `scale` are (coefficients,).
    """

    specification: Specification
    index: pd.MultiIndex
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def from_elections(cls, specification: Specification, elections: pd.DataFrame) -> Self:
        blocks = {name: build_term_table(specification, elections, name) for name in EQUATIONS}
        table = pd.concat(blocks, axis=1, names=["equation", "term"])
        index = pd.MultiIndex.from_frame(table.columns.to_frame())
        is_intercept = index.get_level_values("term") == "Intercept"
        scale = np.where(is_intercept, 1.0, table.std(ddof=0))
        if (is_constant := ~(scale > _MIN_TERM_SD)).any():
            equation, term = index[is_constant][0]
            raise EstimationError(
                f"{specification.name} is not identified: {term} in {equation} is constant over "
                f"all {len(table)} elections of the sample.",
                code="not_identified",
            )
        return cls(specification, index, np.where(is_intercept, 0.0, table.mean()), scale)

    def get_equation_mask(self, equation: str) -> np.ndarray:
        """Return a (coefficients,) mask of those that belong to `equation`."""
        return np.asarray(self.index.get_level_values("equation") == equation)

    def build_block(self, rows: pd.DataFrame, equation: str) -> np.ndarray:
        """Return the standardized terms of `equation`, (rows, its coefficients)."""
        mask = self.get_equation_mask(equation)
        values = build_term_table(self.specification, rows, equation).to_numpy()
        return (values - self.center[mask]) / self.scale[mask]

    def build_matrix(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the standardized terms of all equations, (rows, coefficients)."""
        return np.hstack([self.build_block(rows, equation) for equation in EQUATIONS])

    def compute_utility(self, rows: pd.DataFrame, equation: str, beta: np.ndarray) -> np.ndarray:
        """Return the linear predictor of `equation`, for standardized coefficients `beta`.

        It is (rows, draws) if `beta` is (draws, coefficients), and (rows,) if (coefficients,).
        """
        utility = self.build_block(rows, equation) @ beta[..., self.get_equation_mask(equation)].T
        if equation == "voter_manipulation" and self.specification.relative_manipulation:
            return utility + self.compute_utility(rows, "voter_step_down", beta)
        return utility

    def build_unscaling_matrix(self) -> np.ndarray:
        """Return the square matrix A for which A @ beta has the unstandardized coefficients.

        A slope is beta / scale. An intercept is beta - sum(beta * center / scale) over its slopes.
        """
        matrix = np.diag(1 / self.scale)
        for equation in EQUATIONS:
            indices = np.flatnonzero(self.get_equation_mask(equation))
            matrix[indices[0], indices] -= self.center[indices] / self.scale[indices]
        return matrix
