"""Estimation of any model, through a user's function that takes a table and returns estimates.

`estimator` is the entry point. A calibrated fit first reconciles `calibrate` with the model's
metadata (`specification`, `matched_calibration`, `score_columns`). It then refits the model for the
sampling covariance (`jackknife`) and the error that rows share (`perturbation`). The error that
remains in a nonlinear model or term is corrected by `indirect_inference` if the model reports its
link, and otherwise by `attenuation`.
"""

from probdem.analysis.estimators.custom.estimator import (
    CustomEstimator,
    build_custom_estimator,
    resolve_cluster_names,
)
from probdem.analysis.estimators.custom.model_function import (
    ForeignModelError,
    ModelFunction,
    PythonModelFunction,
    ScoreColumns,
)
from probdem.analysis.estimators.custom.outputs import (
    InfluenceFunction,
    LinearPredictor,
    ModelMetadata,
    ModelOutput,
    RequestedOutputs,
    TermRole,
)
from probdem.analysis.estimators.custom.report import CustomReport

__all__ = [
    "CustomEstimator",
    "CustomReport",
    "ForeignModelError",
    "InfluenceFunction",
    "LinearPredictor",
    "ModelFunction",
    "ModelMetadata",
    "ModelOutput",
    "PythonModelFunction",
    "RequestedOutputs",
    "ScoreColumns",
    "TermRole",
    "build_custom_estimator",
    "resolve_cluster_names",
]
