"""Linear, logit, probit and Poisson regression by each of the three methods."""

from probdem.analysis.estimators.builtin.calibrated import CalibratedFit
from probdem.analysis.estimators.builtin.estimator import BuiltinEstimator, build_builtin_estimator
from probdem.analysis.estimators.builtin.first_stage import (
    MIN_FIRST_STAGE_F,
    FirstStage,
    tabulate_first_stages,
)
from probdem.analysis.estimators.builtin.report import BuiltinReport

__all__ = [
    "MIN_FIRST_STAGE_F",
    "BuiltinEstimator",
    "BuiltinReport",
    "CalibratedFit",
    "FirstStage",
    "build_builtin_estimator",
    "tabulate_first_stages",
]
