"""Calibrated fits on measures of which only a mean and an sd are known.

Such a summary is consistent with several error models. The regression is fitted under each
plausible one, and intervals are the union over those models, which the measure alone determines.
"""

from probdem.analysis.estimators.sensitivity.estimator import (
    ErrorModelFit,
    SensitivityEstimator,
    fit_error_models,
    wrap_estimator,
)
from probdem.analysis.estimators.sensitivity.union_interval import UnionEstimates

__all__ = [
    "ErrorModelFit",
    "SensitivityEstimator",
    "UnionEstimates",
    "fit_error_models",
    "wrap_estimator",
]
