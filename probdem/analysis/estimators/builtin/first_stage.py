"""First-stage regressions of each endogenous term on the instruments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from probdem.analysis.covariance.sandwich import compute_solution_covariance
from probdem.analysis.model import Model
from probdem.analysis.solvers.algebra import compute_quadratic_forms
from probdem.analysis.solvers.least_squares import solve_least_squares

MIN_FIRST_STAGE_F = 10  # Staiger and Stock's (1997) rule of thumb


@dataclass(frozen=True, eq=False)
class FirstStage:
    term: str
    params: pd.Series
    bse: pd.Series
    f_statistic: float
    conditional_f_statistic: float


def fit_first_stages(model: Model, values: Sequence[np.ndarray]) -> list[FirstStage]:
    """Regress each of k endogenous columns on the controls and the q instruments.

    F is the instruments' Wald statistic over q, under the model's covariance type. The
    conditional F (Sanderson and Windmeijer 2016) is the same statistic for the column's two-stage
    residual on the other endogenous columns, over q - k + 1.

    Args:
        model: The model.
        values: Each latent term's values, (n_rows,).
    """
    design, absorber = model.design, model.problem.absorber
    endogenous = [column for column in design.columns if column.endogenous]
    if not endogenous:
        return []
    names, n_instruments = [column.name for column in design.exogenous], len(design.instruments)
    exogenous = np.column_stack([column.evaluate(values) for column in design.exogenous])
    dependence = model.dependence.with_extra_params(n_instruments - len(endogenous))
    offset, weights = np.zeros_like(design.offset), design.weights

    def regress_on_instruments(target: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        solution = solve_least_squares(exogenous, target, offset, weights, absorber)
        covariance = compute_solution_covariance(solution, dependence).matrix
        std_errors, tested = np.sqrt(covariance.diagonal()), slice(-n_instruments, None)
        correlations = (covariance / np.outer(std_errors, std_errors))[tested, tested]
        t_statistics = (solution.params / std_errors)[None, tested]
        wald = compute_quadratic_forms(t_statistics, np.linalg.pinv(correlations))[0]
        return solution.params, std_errors, float(wald)

    stages = []
    for column in endogenous:
        target = column.evaluate(values)
        params, std_errors, wald = regress_on_instruments(target)
        conditional_wald = wald
        if len(endogenous) > 1:
            others = replace(design, columns=[c for c in design.columns if c is not column])
            two_stage = solve_least_squares(
                others.build_matrix(values), target, offset, weights, absorber, exogenous
            )
            conditional_wald = regress_on_instruments(two_stage.residuals)[2]
        stages.append(
            FirstStage(
                column.name,
                pd.Series(params, names, name="estimate"),
                pd.Series(std_errors, names, name="std_error"),
                wald / n_instruments,
                conditional_wald / (n_instruments - len(endogenous) + 1),
            )
        )
    return stages


def tabulate_first_stages(stages: Sequence[FirstStage]) -> pd.DataFrame:
    """Return endogenous, term, estimate, std_error and f: a row per term of each first stage."""
    tables = {
        stage.term: pd.concat([stage.params, stage.bse], axis=1).assign(f=stage.f_statistic)
        for stage in stages
    }
    return pd.concat(tables, names=["endogenous", "term"]).reset_index()
