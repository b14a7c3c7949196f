"""A model function's fit on the posterior means or on each draw, with its own covariance."""

from dataclasses import replace
from functools import partial

import numpy as np

from probdem.analysis.covariance.sandwich import Covariance
from probdem.analysis.estimators.custom.calibrated import FunctionFit
from probdem.analysis.estimators.custom.labels import find_columns
from probdem.analysis.estimators.custom.model_function import (
    FunctionRunner,
    build_unused_score_error,
)
from probdem.analysis.estimators.custom.outputs import ModelOutput, RequestedOutputs, TermRole
from probdem.analysis.estimators.estimates import Estimates, pool_estimates
from probdem.draws.thinning import select_draw_indices
from probdem.errors import AnalysisWarning, EstimationError
from probdem.messages import format_draw, format_list

MAX_IDENTICAL_FITS = 10  # this many equal estimates show that the function ignores the scores
_FIRST_REQUEST = RequestedOutputs.COVARIANCE | RequestedOutputs.METADATA


def fit_on_means(runner: FunctionRunner) -> FunctionFit:
    output = runner.fit_model(runner.get_means(), "on the posterior means", _FIRST_REQUEST)
    assert output.metadata
    has_score_term = any(
        find_columns(label, runner.score_names)
        for role, label in output.metadata.terms
        if role is not TermRole.OTHER
    )
    runner.set_remaining_fits(0 if has_score_term else 1)
    if not has_score_term:
        draw_output = runner.fit_model(runner.get_draw(0), f"on {format_draw(0)}")
        if draw_output.params.equals(output.params):
            raise build_unused_score_error(runner.score_names)
    estimates = Estimates(
        output.params.to_numpy(),
        sampling_covariance=Covariance(output.cov),
        posterior_covariance=np.zeros_like(output.cov),
        complete_df=output.df or np.inf,
        n_draws=runner.panel.n_draws,
        compute_mc_error=partial(np.full, len(output.params), np.nan),
    )
    return FunctionFit(output, estimates)


def fit_by_composition(runner: FunctionRunner, draw_count: int) -> FunctionFit:
    """Fit `draw_count` evenly spaced draws, and pool the fits by Rubin's rules."""
    runner.set_remaining_fits(draw_count)
    params: list[np.ndarray] = []
    variances, row_counts, dfs = [], [], []
    for draw_index in select_draw_indices(runner.panel.n_draws, draw_count):
        requested = RequestedOutputs.COVARIANCE if params else _FIRST_REQUEST
        context = f"on {format_draw(draw_index)}"
        output = runner.fit_model(runner.get_draw(draw_index), context, requested)
        if not params:
            first_output, within_covariance = output, np.zeros_like(output.cov)
        _require_same_terms(output, first_output, draw_index)
        params.append(output.params.to_numpy())
        variances.append(np.diagonal(output.cov))
        within_covariance += output.cov / draw_count
        row_counts.append(output.nobs)
        dfs.append(output.df or np.inf)
        if len(params) == min(draw_count, MAX_IDENTICAL_FITS) and not np.ptp(params, axis=0).any():
            raise build_unused_score_error(runner.score_names)
    estimates = pool_estimates(
        np.array(params), np.sqrt(variances), Covariance(within_covariance), min(dfs)
    )
    warnings = []
    if (low := min(row_counts)) < (high := max(row_counts)):
        message = f"The sample depends on the draw: N ranges from {low:,} to {high:,}."
        warnings.append(AnalysisWarning(message, code="score_dependent_sample"))
    mean_row_count = round(float(np.mean(row_counts)))
    return FunctionFit(replace(first_output, nobs=mean_row_count), estimates, warnings)


def _require_same_terms(output: ModelOutput, first_output: ModelOutput, draw_index: int) -> None:
    terms, expected_terms = output.params.index, first_output.params.index
    if not terms.equals(expected_terms):
        difference = format_list(terms.symmetric_difference(expected_terms))
        raise EstimationError(
            f"The terms of the fit to {format_draw(draw_index)} differ from those of the first "
            f"fit ({difference or 'in their order'}), so the fits cannot be pooled.",
            code="inconsistent_terms",
        )
