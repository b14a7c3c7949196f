"""The damping of a large attenuation correction, and the uncertainty that this adds.

Correcting for the controls divides a score's slope by 1 - s, where s is the attenuation of the fit
on the posterior means. Real controls share errors with the inputs in ways that no table of inputs
reveals, so a large estimate of s is too large on average. The constants are set on the benchmark in
scripts/studies/ground_truth.
"""

import numpy as np

_MAX_DAMPED_ATTENUATION = 0.22
_MAX_CLASSICAL_ATTENUATION = 0.67
_DAMPING_EXPONENT = 6  # a high one leaves an attenuation under 0.15 almost unchanged
_HALF_WEIGHT_SHARE = 0.8
_MAX_COVERED_ATTENUATION = 0.95  # the correction diverges at 1
_GAP_MARGIN = 1.8  # allows for sampling error in the undamped attenuation
_GAP_IN_SDS = 2
# The relative sd of a control's covariance with the error, with and without a table of inputs.
_OVERLAP_SD, _OVERLAP_SD_WITHOUT_INPUTS = 0.35, 0.6
_MAX_OVERLAP_ATTENUATION = 0.5


def compute_control_weights(error_shares: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + (share / 0.8)⁶), (q,), for the share of the error that a control explains.

    A control that seems to explain nearly all of it is more often an unlisted input than a perfect
    measure. This weight applies to the estimate; the interval allows for either.
    """
    return np.asarray(1 / (1 + (error_shares / _HALF_WEIGHT_SHARE) ** _DAMPING_EXPONENT))


def compute_damping_factor(attenuation: float, is_classical: bool) -> float:
    """Return (1 + (s / 0.22)⁶)^(-1/6), so that the damped attenuation is under 0.22.

    If `is_classical`, the posterior was made from estimates with classical error. The bound is then
    0.67, because the same error is corrected in full where no posterior is needed.
    """
    ratio = attenuation / (_MAX_CLASSICAL_ATTENUATION if is_classical else _MAX_DAMPED_ATTENUATION)
    return float((1 + ratio**_DAMPING_EXPONENT) ** (-1 / _DAMPING_EXPONENT))


def compute_damping_sd(attenuation: float, damped: float, is_regressor: bool) -> float:
    """Return an sd, as a multiple of the undamped shift, with which an interval covers that shift.

    The damping reduces s to ŝ = `damped`, and the interval is to reach c = ŝ + 1.8 (s - ŝ), at
    most 0.95. A regressor's slope is proportional to 1 / (1 - c), so to first order at ŝ that is a
    change in the attenuation of g = (c - ŝ) (1 - ŝ) / (1 - c). For any other term, g = c - ŝ. The
    result is g / (2s).
    """
    covered = min(damped + _GAP_MARGIN * (attenuation - damped), _MAX_COVERED_ATTENUATION)
    gap = max(covered - damped, 0) * ((1 - damped) / (1 - covered) if is_regressor else 1)
    return gap / attenuation / _GAP_IN_SDS if attenuation else 0


def compute_overlap_sd(attenuation: float, has_inputs: bool) -> float:
    """Return the overlap's sd, as a multiple of the shift for controls without any overlap.

    `attenuation` is what that shift would correct. The sd is divided by hypot(1, s / 0.5), since
    the uncertainty about a large attenuation is counted by `compute_damping_sd`.
    """
    relative_sd = _OVERLAP_SD if has_inputs else _OVERLAP_SD_WITHOUT_INPUTS
    return float(relative_sd / np.hypot(1, attenuation / _MAX_OVERLAP_ATTENUATION))
