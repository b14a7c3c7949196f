"""Each control's contribution to the difference between a calibrated and an uncorrected fit."""

from dataclasses import dataclass, replace

import numpy as np

from probdem.analysis.calibration.posterior import PosteriorCalibrator
from probdem.analysis.calibration.scores import Calibration
from probdem.analysis.solvers.threads import limit_blas_threads


@dataclass(frozen=True)
class CoefficientShift:
    term: str
    uncorrected: float  # the estimate on the posterior means
    by_control: dict[str, float]  # in descending order of magnitude


@limit_blas_threads()
def compute_coefficient_shifts(calibration: Calibration) -> list[CoefficientShift]:
    """Apportion each coefficient's shift by the controls' shares of the attenuation."""
    problem, design = calibration.problem, calibration.problem.design
    calibrators = [
        calibrator
        for calibrator in calibration.calibrators
        if isinstance(calibrator, PosteriorCalibrator) and calibrator.controls.partialled.sources
    ]
    if not calibrators:
        return []
    calibration = replace(calibration, look_ahead=None)
    corrected = problem.solve(calibration.compute_values())
    shifts = []
    for calibrator in calibrators:
        others = [other for other in calibration.calibrators if other is not calibrator]
        contributions = calibrator.decompose_attenuation()
        values = replace(calibration, calibrators=others).compute_values()
        uncorrected = problem.solve(values, corrected).params
        for column, start, end in zip(design.columns, uncorrected, corrected.params, strict=True):
            terms = [i for i, term in enumerate(calibrator.indices) if term in column.term_indices]
            if terms:
                sizes = np.array([by_term[terms[0]] for by_term in contributions.values()])
                shares = sizes / (sizes.sum() or 1)
                by_control = dict(zip(contributions, (end - start) * shares, strict=True))
            elif design.outcome_term in calibrator.indices and column.variables:
                by_control = {":".join(v.label for v in column.variables): end - start}
            else:
                continue
            ordered = sorted(by_control.items(), key=lambda item: -abs(item[1]))
            shifts.append(CoefficientShift(column.name, start, dict(ordered)))
    return shifts
