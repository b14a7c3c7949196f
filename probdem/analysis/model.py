"""The first stage of a regression: its design, solver and dependence structure."""

from dataclasses import dataclass

import numpy as np

from probdem.analysis.covariance import Dependence, resolve_covariance_spec
from probdem.analysis.formula import Design, Formula, build_design
from probdem.analysis.formula.reader import PanelReader
from probdem.analysis.options import FitOptions
from probdem.analysis.panel import Panel
from probdem.analysis.solvers import Problem, build_problem, get_family
from probdem.analysis.solvers.threads import limit_blas_threads


@dataclass(frozen=True, eq=False)
class Model:
    problem: Problem
    dependence: Dependence

    @property
    def design(self) -> Design:
        return self.problem.design


@limit_blas_threads()
def build_model(formula: Formula, panel: Panel, options: FitOptions) -> Model:
    family = get_family(options.family)
    covariance_spec = resolve_covariance_spec(panel, options.cluster, options.vcov)
    design = build_design(formula, panel, family.spec, options.weights, covariance_spec.groups)
    problem = build_problem(design, family)
    return Model(problem, covariance_spec.build_dependence(problem))


def count_rows_per_unit_year(design: Design) -> np.ndarray:
    """Return the number of rows in each country-year, or each dyad-year, of the sample."""
    unit_years = PanelReader(design.panel).encode_unit_years()[design.rows]
    return np.unique_counts(unit_years[~np.isnan(unit_years)]).counts
