"""A fit's estimates under each plausible error model of a published summary."""

import numpy as np
import pandas as pd

from probdem.analysis.estimators.protocol import EstimationResult
from probdem.analysis.estimators.sensitivity import SensitivityEstimator, fit_error_models
from probdem.analysis.results.inference import tabulate_combinations
from probdem.errors import InputError
from probdem.messages import select_message


def require_published_summary(result: EstimationResult) -> None:
    if not isinstance(result.estimator, SensitivityEstimator):
        constructor = select_message(
            "Draws.from_summary()", r="pd_from_summary()", cli="--measure with an sd"
        )
        raise InputError(
            f"The model contains no measure built from a summary ({constructor}), so there is no "
            "error model to vary: posterior draws already determine the errors' persistence.",
            code="no_published_summary",
        )


def tabulate_sensitivity(result: EstimationResult, level: float) -> pd.DataFrame:
    """`result` must be from method="calibrated"."""
    terms, tables = [name.text for name in result.coefficient_names], []
    for fit in fit_error_models(result):
        labels = {
            "measure": fit.measure,
            "kind": fit.error_model.kind,
            "persistence": fit.error_model.persistence,
            "reported": fit.is_reported,
        }
        table = tabulate_combinations(fit.estimates, np.eye(len(terms)), level, terms)
        tables.append(pd.DataFrame(labels, table.index).join(table))
    return pd.concat(tables, ignore_index=True)
