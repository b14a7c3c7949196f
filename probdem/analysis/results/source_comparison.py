"""The table behind `Fit.compare_sources`."""

import numpy as np
import pandas as pd

from probdem.analysis.estimators.builtin.source_comparison import compare_sources
from probdem.analysis.estimators.estimates import Inference
from probdem.analysis.estimators.protocol import EstimationResult
from probdem.analysis.results.inference import build_inference_table
from probdem.errors import InputError
from probdem.messages import format_list


def tabulate_sources(result: EstimationResult, level: float) -> pd.DataFrame:
    """Return for each score and source: term, source, n_inputs, `tidy`'s columns, first_stage_f."""
    if not any(measure.input_sources and measure.coded_inputs.size for measure in result.measures):
        names = format_list(dict.fromkeys(measure.name for measure in result.measures))
        raise InputError(
            "Comparing sources requires a score with a table of inputs and their input_sources. "
            f"The model has {names or 'no score'}.",
            code="no_input_sources",
        )
    if result.method != "calibrated":
        result = result.estimator.estimate("calibrated")
    fit = result.report.calibrated_fit
    comparisons = compare_sources(fit.model, fit.calibration, fit.solution, 1) if fit else []
    if not (fit and comparisons):
        raise InputError(
            "Sources are compared in a linear model, GLM or Cox model without instruments, "
            "for a score that enters once, as a regressor without a transformation or interaction.",
            code="unsupported_model",
        )
    tables = []
    for comparison in comparisons:
        std_errors = np.sqrt(comparison.covariance.diagonal())
        df = np.full(len(std_errors), float(fit.model.dependence.df))
        labels = {
            "term": fit.model.design.columns[comparison.column_index].name,
            "source": comparison.sources,
            "n_inputs": comparison.input_counts,
        }
        estimates = comparison.estimates
        inference = build_inference_table(
            Inference(estimates, std_errors, df, estimates[None], std_errors[None]), level
        )
        tables.append(
            pd.DataFrame(labels).join(inference).assign(first_stage_f=comparison.first_stage_f)
        )
    return pd.concat(tables, ignore_index=True)
