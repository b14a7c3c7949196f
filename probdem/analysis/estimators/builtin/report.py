"""The part of an `EstimationResult` that is specific to a built-in model."""

from dataclasses import dataclass

from probdem.analysis.estimators.builtin.calibrated import CalibratedFit
from probdem.analysis.estimators.builtin.first_stage import FirstStage
from probdem.analysis.model import Model


@dataclass(frozen=True, eq=False)
class BuiltinReport:
    formula: str
    weights: str | None
    model: Model
    first_stages: list[FirstStage]
    calibrated_fit: CalibratedFit | None
