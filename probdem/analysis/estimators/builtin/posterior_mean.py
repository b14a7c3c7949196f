"""One fit on the posterior means, treated as measured without error."""

from functools import partial

import numpy as np

from probdem.analysis.covariance.leverage import ClusterLeverage, compute_leverages
from probdem.analysis.covariance.sandwich import compute_solution_covariance
from probdem.analysis.covariance.score_error import compute_monte_carlo_se
from probdem.analysis.estimators.builtin.factor_levels import add_factor_levels
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.model import Model
from probdem.analysis.solvers import Solution


def fit_posterior_mean(model: Model) -> Estimates:
    design = model.design
    values = [term.plug_in for term in design.terms]
    solution = model.problem.solve(values)
    covariance = compute_solution_covariance(solution, model.dependence)
    estimates = Estimates(
        params=solution.params,
        sampling_covariance=covariance,
        posterior_covariance=np.zeros_like(covariance.matrix),
        complete_df=model.dependence.df,
        n_draws=design.n_draws,
        compute_mc_error=partial(compute_monte_carlo_se, design, values, solution),
        compute_max_df=build_sandwich_leverage(model, solution).compute_df,
    )
    return add_factor_levels(model, estimates, [(values, solution)])


def build_sandwich_leverage(model: Model, solution: Solution) -> ClusterLeverage:
    leverages = compute_leverages(solution, model.dependence)
    return ClusterLeverage.from_dependence(
        model.dependence, leverages, solution.basis_to_params, is_jackknife=False
    )
