"""Regression calibration: the best linear predictor of each latent term, given the controls."""

from probdem.analysis.calibration.classical import build_classical_calibrator
from probdem.analysis.calibration.coefficient_shifts import (
    CoefficientShift,
    compute_coefficient_shifts,
)
from probdem.analysis.calibration.limits import build_refusal, compute_shared_error_inflation
from probdem.analysis.calibration.protocol import CalibratedValues, Calibrator
from probdem.analysis.calibration.residual_variance import ResidualVariance
from probdem.analysis.calibration.scores import Calibration, calibrate_scores

__all__ = [
    "CalibratedValues",
    "Calibration",
    "Calibrator",
    "CoefficientShift",
    "ResidualVariance",
    "build_classical_calibrator",
    "build_refusal",
    "calibrate_scores",
    "compute_coefficient_shifts",
    "compute_shared_error_inflation",
]
