"""A model function's fit on the calibrated scores, with a covariance from further refits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from probdem.analysis.calibration import CoefficientShift
from probdem.analysis.covariance.sandwich import combine_covariances
from probdem.analysis.estimators.builtin import CalibratedFit
from probdem.analysis.estimators.custom import (
    attenuation,
    diagnostics,
    indirect_inference,
    jackknife,
    score_columns,
)
from probdem.analysis.estimators.custom.labels import find_columns
from probdem.analysis.estimators.custom.matched_calibration import MatchedCalibration
from probdem.analysis.estimators.custom.model_function import (
    FunctionRunner,
    ScoreColumns,
    build_unused_score_error,
)
from probdem.analysis.estimators.custom.outputs import ModelOutput, RequestedOutputs
from probdem.analysis.estimators.custom.perturbation import Perturbations, build_perturbations
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.model import Model
from probdem.analysis.solvers.threads import limit_blas_threads
from probdem.errors import AnalysisWarning, EstimationError
from probdem.messages import format_draw, select_message

MAX_ROW_COUNT_DIFFERENCE = 0.1  # relative, between the function's sample and the calibration's
_LINEARITY_TOLERANCE = 1e-9  # relative; least squares is invariant up to rounding error


@dataclass(frozen=True, eq=False)
class FunctionFit:
    """A model function's estimates by any method."""

    output: ModelOutput  # of the call that returned the metadata
    estimates: Estimates
    warnings: Sequence[AnalysisWarning] = ()
    matched: MatchedCalibration | None = None
    attenuation_correction: float = 0
    working_fit: CalibratedFit | None = None
    coefficient_shifts: Sequence[CoefficientShift] = ()


def fit_calibrated(
    declared: MatchedCalibration, runner: FunctionRunner, max_refits: int | None = None
) -> FunctionFit:
    """Fit on the calibrated scores. `max_refits` limits each grouping's jackknife refits."""
    matched, output = match_calibration(declared, runner)
    metadata, params = output.metadata, output.params.to_numpy()
    assert metadata
    # Unlike a small perturbation, a whole draw reveals thresholds and rows selected by the score.
    probe = runner.fit_model(runner.get_draw(0), f"on {format_draw(0)}", RequestedOutputs.METADATA)
    _require_same_row_count(probe, output)
    if probe.params.equals(output.params):
        raise build_unused_score_error(runner.score_names)
    noise_steps, linearity_steps = [], []
    with limit_blas_threads():
        aligned = score_columns.align_model_matrix(matched, output, probe, runner.rows)
        predictor = None
        if aligned and metadata.predictor:
            predictor = indirect_inference.build_working_predictor(matched, metadata, aligned)
        if not predictor or matched.has_step_function():
            matched.check_nonlinear_terms()
        perturbations = build_perturbations(matched, with_interactions=not metadata.is_complete)
        unit_shifts = diagnostics.compute_unit_shifts(matched, output.params.index)
        if metadata.event_share and not predictor:
            attenuation.check_cox_error_share(matched, metadata.event_share)
        if not metadata.is_linear and not predictor:
            noise_steps = [*attenuation.build_noise_perturbations(matched, with_polynomials=True)]
        if not metadata.is_complete:  # these two fits detect least squares
            linearity_steps = [
                *attenuation.build_noise_perturbations(matched, with_polynomials=False)
            ]
    refit_groups = [] if output.influence else jackknife.build_refit_groups(matched, max_refits)
    is_opaque = aligned is None and not matched.nonlinear_terms
    runner.set_remaining_fits(
        len(perturbations.steps)
        + len(noise_steps)
        + len(linearity_steps)
        + sum(membership.shape[0] for membership in refit_groups)
        + is_opaque * score_columns.EQUIVARIANCE_FIT_COUNT
        + bool(unit_shifts) * diagnostics.SHIFT_FIT_COUNT
    )
    refit = partial(_refit_model, runner, output)

    def refit_perturbed(steps: Sequence[np.ndarray] | np.ndarray) -> list[np.ndarray]:
        return [refit(matched.build_scores(runner, step)) for step in steps]

    def refit_values(values: list[np.ndarray]) -> pd.Series:
        step = np.array([values[i] - matched.values[i] for i in matched.score_indices.values()])
        return pd.Series(refit(matched.build_scores(runner, step)), output.params.index)

    shifts = diagnostics.rescale_shifts(matched, unit_shifts, refit_values)
    if is_opaque:
        probe_params = probe.params.reindex(output.params.index).to_numpy()
        score_columns.check_equivariance(output, probe_params, matched.build_scores(runner), refit)
    derivatives = np.reshape(refit_perturbed(perturbations.steps), (-1, len(params))) - params
    noisy_params, linearity_params = refit_perturbed(noise_steps), refit_perturbed(linearity_steps)
    if output.influence and metadata.used_rows is not None:
        panel_rows = runner.rows[metadata.used_rows]
        with limit_blas_threads():
            deviations = jackknife.approximate_deviations(matched, output.influence, panel_rows)
    else:
        deviations = jackknife.compute_deviations(matched, runner, output, refit_groups)
    estimates = _build_estimates(matched.model, params, deviations, perturbations, derivatives)

    correction = 0.0
    is_least_squares = bool(linearity_params) and np.allclose(
        np.mean(linearity_params, axis=0), params, rtol=_LINEARITY_TOLERANCE, atol=0
    )
    if aligned and predictor and (predictor.link != "identity" or matched.nonlinear_terms):
        with limit_blas_threads():
            estimates, correction = indirect_inference.correct_estimates(
                matched, metadata, aligned, predictor, estimates
            )
    elif noisy_params and not is_least_squares:
        names = output.params.index
        is_score_term = np.array([bool(find_columns(str(n), runner.score_names)) for n in names])
        if not is_score_term.any():  # the function renames its coefficients
            is_score_term = derivatives.any(axis=0)
        estimates, correction = attenuation.correct_attenuation(
            estimates, np.mean(noisy_params, axis=0), is_score_term
        )
        attenuation.check_frailty_variance(matched, estimates, names, metadata.event_share)
    working_fit = None
    if aligned and predictor:
        with limit_blas_threads():
            working_fit = diagnostics.fit_working_model(matched, aligned, predictor, estimates)
        estimates = working_fit.estimates
    warnings = _check_row_count(matched.model, output) if metadata.used_rows is None else []
    return FunctionFit(output, estimates, warnings, matched, correction, working_fit, shifts)


def match_calibration(
    declared: MatchedCalibration, runner: FunctionRunner
) -> tuple[MatchedCalibration, ModelOutput]:
    """Fit once for the model's metadata, and again if matching it changes the scores."""
    context = "on the calibrated scores"
    requested = RequestedOutputs.METADATA | RequestedOutputs.INFLUENCE | RequestedOutputs.BREAD
    with limit_blas_threads():
        initial_scores = declared.build_scores(runner)
    initial_output = runner.fit_model(initial_scores, context, requested)
    assert initial_output.metadata
    with limit_blas_threads():
        matched = declared.match_model(initial_output.metadata, runner.rows)
        scores = matched.build_scores(runner)
    if all(np.array_equal(v, scores[name], equal_nan=True) for name, v in initial_scores.items()):
        return matched, initial_output
    output = runner.fit_model(scores, context, requested)
    _require_same_row_count(output, initial_output)
    return matched, output


def _refit_model(runner: FunctionRunner, baseline: ModelOutput, scores: ScoreColumns) -> np.ndarray:
    """Return the estimates on `scores`. A term that is absent keeps its `baseline` value."""
    output = runner.fit_model(scores, "on the perturbed scores")
    _require_same_row_count(output, baseline)
    return output.params.reindex(baseline.params.index).fillna(baseline.params).to_numpy()


def _build_estimates(
    model: Model,
    params: np.ndarray,
    deviations: jackknife.JackknifeDeviations,
    perturbations: Perturbations,
    derivatives: np.ndarray,
) -> Estimates:
    """Combine the jackknife with the errors of the calibration and of the scores.

    J is `derivatives` (directions x params), the change in `params` per perturbation step. For G
    clusters, a grouping's sampling covariance is (1 - 1/G) U'U, where a row of U is a cluster's
    jackknife deviation plus its total calibration influence times J. The posterior covariance is
    J'SJ, for the shared error's covariance S.
    """
    memberships = deviations.memberships
    cluster_count = min(model.dependence.n_groups, *(m.shape[0] for m in memberships))
    covariances = []
    for membership, deviation in zip(memberships, deviations.deviations, strict=True):
        total = deviation + membership @ perturbations.calibration_influence @ derivatives
        covariances.append((1 - 1 / cluster_count) * total.T @ total)
    return Estimates(
        params,
        sampling_covariance=combine_covariances(model.dependence, covariances),
        posterior_covariance=derivatives.T @ perturbations.shared_covariance @ derivatives,
        complete_df=cluster_count - 1,
        n_draws=model.design.n_draws,
        compute_mc_error=partial(np.full, len(params), np.nan),
        compute_max_df=deviations.compute_max_df,
    )


def _check_row_count(model: Model, output: ModelOutput) -> list[AnalysisWarning]:
    row_count = len(model.design.rows)
    if 1 - MAX_ROW_COUNT_DIFFERENCE < output.nobs / row_count < 1 + MAX_ROW_COUNT_DIFFERENCE:
        return []
    remedy = select_message("select the rows with take()", r="filter the panel")
    message = (
        f"The function reports {output.nobs:,} rows, but the scores were calibrated on "
        f"{row_count:,}. If it drops rows, {remedy} first."
    )
    return [AnalysisWarning(message, code="sample_size_mismatch")]


def _require_same_row_count(output: ModelOutput, baseline: ModelOutput) -> None:
    if output.nobs != baseline.nobs:
        low, high = sorted([output.nobs, baseline.nobs])
        raise EstimationError(
            f"The sample depends on the score (N ranges from {low:,} to {high:,} as it changes), "
            "so the model cannot be calibrated. Select rows by observed columns only.",
            code="score_dependent_sample",
        )
