"""Adds the coefficients of large factors to a method's estimates of the ordinary columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from probdem.analysis.covariance.level_covariance import compute_joint_covariance, compute_level_df
from probdem.analysis.covariance.sandwich import Covariance
from probdem.analysis.estimators.estimates import Estimates, pool_estimates
from probdem.analysis.model import Model
from probdem.analysis.solvers import Solution

type SingleFit = tuple[Sequence[np.ndarray], Solution]  # latent terms' values, and their fit


def add_factor_levels(
    model: Model,
    estimates: Estimates,
    fits: Sequence[SingleFit],
    *,
    per_draw: np.ndarray | None = None,
    shared: np.ndarray | None = None,
) -> Estimates:
    """Extend the estimates of p ordinary columns by those of q absorbed factor levels.

    Let J be the joint sandwich of columns and levels, averaged over `fits`, and A, (p + q, p), the
    derivative of all coefficients with respect to the columns'. If the method gives the columns
    the covariance C, the joint covariance is SJS + A (C - J[:p, :p]) A'. S is diagonal: it holds
    sqrt(1 + 1 / df) for each level if `shared` is passed, and otherwise 1.

    Args:
        model: The model. Without large factors, `estimates` is returned unchanged.
        estimates: The estimates of the ordinary columns.
        fits: The fits whose residuals give the levels' sampling variance.
        per_draw: Under composition, each draw's levels, (n_draws, q).
        shared: Under calibration, the levels' covariance due to shared error, (q, q).
    """
    problem, n_columns = model.problem, len(estimates.params)
    if problem.level_solver is None:
        return estimates
    sandwiches, derivatives = zip(
        *(compute_joint_covariance(problem, model.dependence, *fit) for fit in fits), strict=True
    )
    joint = sum(sandwiches[1:], sandwiches[0]).map(lambda matrix: matrix / len(fits))
    derivative = np.mean(derivatives, axis=0)
    level_df = compute_level_df(problem, model.dependence, fits[0][1].weights)
    if shared is None:  # as in fixest: no small-sample adjustment for a level
        inflation, level_df = np.ones(len(level_df)), np.where(level_df > 0, np.inf, 0)
    else:  # the residuals of a level's few clusters understate its variance
        inflation = np.sqrt(1 + 1 / np.maximum(level_df, 1))
    scale = np.append(np.ones(n_columns), inflation)

    def extend_covariance(sandwich: np.ndarray, columns: np.ndarray) -> np.ndarray:
        excess = columns - sandwich[:n_columns, :n_columns]
        return np.asarray(sandwich * np.outer(scale, scale) + derivative @ excess @ derivative.T)

    one_way = estimates.sampling_covariance.one_way
    sampling = Covariance(
        extend_covariance(joint.matrix, estimates.sampling_covariance.matrix),
        tuple(map(extend_covariance, joint.one_way, one_way, strict=True)),
    )
    if per_draw is not None and estimates.per_draw is not None:
        params = np.hstack([estimates.per_draw[0], per_draw])
        std_errors = np.hstack([estimates.per_draw[1], np.full_like(per_draw, np.nan)])
        extended = pool_estimates(params, std_errors, sampling, estimates.complete_df)
    else:
        posterior = derivative @ estimates.posterior_covariance @ derivative.T
        posterior[n_columns:, n_columns:] += 0 if shared is None else shared
        extended = replace(
            estimates,
            params=np.append(estimates.params, problem.compute_level_params(*fits[0])),
            sampling_covariance=sampling,
            posterior_covariance=posterior,
            compute_mc_error=partial(_pad_mc_error, estimates.compute_mc_error, len(level_df)),
        )
    names = [column.coefficient_name for column in model.design.columns]
    indices = {name: i for i, name in enumerate([*names, *problem.level_solver.coefficient_names])}
    order = np.array([indices[name] for name in model.design.coefficient_names])
    max_df = _JointMaxDf(estimates.compute_max_df, level_df, np.argsort(order))
    return replace(_reorder_estimates(extended, order), compute_max_df=max_df)


# Module-level functions, unlike closures, keep a fit picklable.
def _pad_mc_error(compute_mc_error: Callable[[], np.ndarray], level_count: int) -> np.ndarray:
    return np.append(compute_mc_error(), np.full(level_count, np.nan))


def _reorder_mc_error(compute_mc_error: Callable[[], np.ndarray], order: np.ndarray) -> np.ndarray:
    return np.asarray(compute_mc_error()[order])


def _reorder_estimates(estimates: Estimates, order: np.ndarray) -> Estimates:
    per_draw, block = estimates.per_draw, np.ix_(order, order)
    return replace(
        estimates,
        params=estimates.params[order],
        sampling_covariance=estimates.sampling_covariance.map(lambda matrix: matrix[block]),
        posterior_covariance=estimates.posterior_covariance[block],
        compute_mc_error=partial(_reorder_mc_error, estimates.compute_mc_error, order),
        per_draw=per_draw and (per_draw[0][:, order], per_draw[1][:, order]),
    )


@dataclass(frozen=True, eq=False)
class _JointMaxDf:
    """A combination's degrees of freedom: the minimum over its ordinary part and its levels."""

    compute_column_df: Callable[[np.ndarray], np.ndarray] | None
    level_df: np.ndarray
    order: np.ndarray  # sorts the coefficients into columns, then levels

    def __call__(self, combinations: np.ndarray) -> np.ndarray:
        columns, levels = np.hsplit(combinations[:, self.order], [-len(self.level_df)])
        df = np.where(levels != 0, self.level_df, np.inf).min(axis=1)
        if self.compute_column_df and (has_columns := columns.any(axis=1)).any():
            column_df = self.compute_column_df(columns[has_columns])
            df[has_columns] = np.minimum(df[has_columns], column_df)
        return np.asarray(df)
