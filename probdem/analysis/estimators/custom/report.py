"""The part of an estimation result that is specific to a user's model function."""

from collections.abc import Sequence
from dataclasses import dataclass

from probdem.analysis.calibration import CoefficientShift
from probdem.analysis.estimators.builtin import CalibratedFit
from probdem.analysis.model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomReport:
    function_name: str
    fixed_effects: tuple[str, ...]  # as the function reports them
    clustered_by: tuple[str, ...]  # of the function's own covariance
    # The remaining fields are set only under method="calibrated".
    model: Model | None = None  # the linear model in which the scores were calibrated
    calibrated_fit: CalibratedFit | None = None  # of the working response, if the link is known
    coefficient_shifts: Sequence[CoefficientShift] = ()
    calibration_formula: str | None = None
    attenuation_correction: float = 0  # relative increase in the scores' slopes
