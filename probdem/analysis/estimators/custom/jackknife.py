"""Leave-one-cluster-out deviations of a model function's estimates, with degrees of freedom.

A model that reports its influence function takes one Newton step per cluster. Others are refitted.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from probdem.analysis.covariance.leverage import (
    MAX_LEVERAGE_SHARE,
    ClusterLeverage,
    Leverage,
    compute_effective_df,
)
from probdem.analysis.estimators.custom.matched_calibration import MatchedCalibration
from probdem.analysis.estimators.custom.model_function import FunctionRunner
from probdem.analysis.estimators.custom.outputs import (
    InfluenceFunction,
    ModelOutput,
    RequestedOutputs,
)
from probdem.analysis.solvers.algebra import (
    build_membership,
    compute_quadratic_forms,
    orthonormalize_columns,
)

MAX_REFITS_PER_GROUPING = 250  # bounds the running time
_INTERCEPT_NAMES = ("Intercept", "(Intercept)", "const")


@dataclass(frozen=True, eq=False)
class JackknifeDeviations:
    """Each list has one entry per grouping of the model's dependence structure."""

    memberships: list[sparse.csr_array]  # clusters x rows
    deviations: list[np.ndarray]  # clusters x params: the estimates minus those without the cluster
    compute_max_df: Callable[[np.ndarray], np.ndarray]  # see `Estimates`


def approximate_deviations(
    matched: MatchedCalibration, influence: InfluenceFunction, panel_rows: np.ndarray
) -> JackknifeDeviations:
    """Return the one-step deviations (A - A_g)⁻¹ s_g, which are exact for least squares.

    A is the information matrix, and A_g and s_g are cluster g's information and score total. With
    R'AR = I, that is R (I - R'A_g R)⁻¹ R's_g. `panel_rows` locates the rows of `influence`.
    """
    design_rows, dependence = matched.model.design.rows, matched.model.dependence
    design_indices = np.searchsorted(design_rows, panel_rows).clip(max=len(design_rows) - 1)
    model_indices = np.flatnonzero(design_rows[design_indices] == panel_rows)
    design_to_model = sparse.csr_array(
        (np.ones(len(model_indices)), (design_indices[model_indices], model_indices)),
        shape=(len(design_rows), len(panel_rows)),
    )
    unit_weights = np.ones(len(influence.weighted_design))
    basis, basis_to_params = orthonormalize_columns(influence.weighted_design, unit_weights)
    basis_influence = np.linalg.solve(basis_to_params, influence.values.T).T
    block_count = len(basis) // len(panel_rows)
    leverages, deviations = [], []
    for grouping in dependence.groupings:
        membership = grouping.membership @ design_to_model
        stacked = sparse.csr_array(sparse.hstack([membership] * block_count, format="csr"))
        leverage, totals = Leverage(stacked, basis, unit_weights), membership @ basis_influence
        inflated = leverage.compute_inflations() @ totals[leverage.groups, :, None]
        totals[leverage.groups] = inflated[:, :, 0]
        leverages.append(leverage)
        deviations.append(totals @ basis_to_params.T)
    cluster_leverage = ClusterLeverage.from_dependence(
        dependence, leverages, basis_to_params, is_jackknife=True
    )
    memberships = [grouping.membership for grouping in dependence.groupings]
    return JackknifeDeviations(memberships, deviations, cluster_leverage.compute_df)


def build_refit_groups(
    matched: MatchedCalibration, max_refits: int | None = None
) -> list[sparse.csr_array]:
    """Return each grouping's membership (groups x rows), merged at random down to `max_refits`."""
    max_refits = max_refits or MAX_REFITS_PER_GROUPING
    scores = (matched.panel.scores[name] for name in sorted(matched.score_indices))
    design_rows = matched.model.design.rows
    measure_rows = [rows[design_rows].astype(float) for score in scores for rows in score.rows]
    memberships = []
    for grouping in matched.model.dependence.groupings:
        membership = grouping.membership
        if (cluster_count := membership.shape[0]) > max_refits:
            # Sorting clusters by their rows in the measures makes the panel's order irrelevant.
            sort_keys = [membership @ rows**power for rows in measure_rows for power in (1, 2)]
            merged_codes = np.random.default_rng(0).permutation(cluster_count) % max_refits
            merge = build_membership(merged_codes, np.lexsort(sort_keys), cluster_count)
            membership = sparse.csr_array(merge @ membership).sign()
        memberships.append(membership)
    return memberships


def compute_deviations(
    matched: MatchedCalibration,
    runner: FunctionRunner,
    full_output: ModelOutput,
    memberships: list[sparse.csr_array],
) -> JackknifeDeviations:
    """Refit the model without each group of `memberships`, and compare with `full_output`."""
    names, dependence = full_output.params.index, matched.model.dependence
    deviations, breads = [], []
    for membership in memberships:
        outputs = _refit_without_groups(matched, runner, membership)
        params = [output.params.reindex(names).to_numpy() for output in outputs]
        deviations.append(full_output.params.to_numpy() - params)
        orders = [output.params.index.get_indexer(names) for output in outputs]
        pairs = zip(outputs, orders, strict=True)
        breads.append(np.array([output.cov[np.ix_(order, order)] for output, order in pairs]))
    is_unidentified = np.isnan(np.vstack(deviations)).any(axis=0)
    if is_unidentified.sum() >= len(deviations[0]) / 2:
        # The model has cluster dummies, so its intercept is the reference cluster's level.
        is_unidentified |= names.isin(_INTERCEPT_NAMES)
    deviations = [np.nan_to_num(deviation) for deviation in deviations]

    def compute_max_df(combinations: np.ndarray) -> np.ndarray:
        max_df = np.where(combinations[:, is_unidentified].any(axis=1), 0, np.inf)
        for grouping, bread, deviation in zip(
            dependence.groupings, breads, deviations, strict=True
        ):
            if grouping.weight > 0:
                shares = _estimate_leverage_shares(combinations, full_output.cov, bread, deviation)
                df = compute_effective_df(
                    shares, grouping.weight, dependence.overlap, is_jackknife=True
                )
                max_df = np.minimum(max_df, df)
                max_df[shares.max(axis=0) > MAX_LEVERAGE_SHARE] = 0
        return max_df

    return JackknifeDeviations(memberships, deviations, compute_max_df)


def _refit_without_groups(
    matched: MatchedCalibration, runner: FunctionRunner, membership: sparse.csr_array
) -> list[ModelOutput]:
    scores, row_indices = matched.build_scores(runner), matched.locate_rows(runner)
    outputs = []
    for number, group_rows in enumerate(np.split(membership.indices, membership.indptr[1:-1]), 1):
        row_mask = np.ones(len(runner.rows), bool)
        row_mask[row_indices[group_rows]] = False
        context = f"without cluster {number} of {membership.shape[0]}"
        if (
            runner.has_auxiliary_rows or matched.has_shifted_terms
        ):  # the rows must remain, as lags of other rows
            masked = {name: np.where(row_mask, values, np.nan) for name, values in scores.items()}
            outputs.append(runner.fit_model(masked, context, RequestedOutputs.BREAD))
        else:
            outputs.append(runner.fit_model(scores, context, RequestedOutputs.BREAD, row_mask))
    return outputs


def _estimate_leverage_shares(
    combinations: np.ndarray, full_bread: np.ndarray, breads: np.ndarray, deviations: np.ndarray
) -> np.ndarray:
    """Return each group's share in the information on each combination (groups x combinations).

    For a row c of `combinations`, it is 1 - min(q, 1 / q), where q = c'Bc / c'B_g c, B is
    `full_bread` (params x params) and B_g is that without group g (`breads`: groups x params x
    params). If B never changes, the shares of the squared `deviations` (groups x params) are used.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        full_variances = compute_quadratic_forms(combinations, full_bread)
        ratios = np.abs(full_variances / compute_quadratic_forms(combinations, breads))
        shares = np.nan_to_num(1 - np.minimum(ratios, 1 / ratios))
        squares = (deviations @ combinations.T) ** 2
        return np.where(shares.any(axis=0), shares, np.nan_to_num(squares / squares.sum(axis=0)))
