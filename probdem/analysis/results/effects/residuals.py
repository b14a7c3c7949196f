"""Residuals on the estimation sample, as fixest defines them."""

import numpy as np
from scipy import special

from probdem.analysis.results.effects.predictor import Predictor
from probdem.errors import InputError
from probdem.messages import format_list

_RESIDUAL_KINDS = ("response", "pearson", "deviance", "working")


def compute_residuals(predictor: Predictor, kind: str) -> np.ndarray:
    """Return residuals, (rows,), for the outcome y, its prediction μ and the weights w.

    The response residual is r = y - μ; Pearson's is r sqrt(w / V(μ)); the working residual is
    r / μ'; and the deviance residual is sign(r) sqrt(2w (L(y) - L(μ))), for the log-likelihood L.
    """
    if kind not in _RESIDUAL_KINDS:
        raise InputError(
            f"The kind of residual must be one of {format_list(_RESIDUAL_KINDS)}; got {kind!r}.",
            code="invalid_argument",
        )
    family, outcome, weights = predictor.family, predictor.outcome, predictor.design.weights
    prediction = predictor.sample_prediction
    residuals: np.ndarray = outcome - prediction.mean
    if kind == "pearson":
        return np.asarray(residuals * np.sqrt(weights / family.compute_variance(prediction.mean)))
    if kind == "working":
        return np.asarray(residuals / prediction.slope)
    if kind == "response":
        return residuals
    if family.is_linear:
        return np.asarray(residuals * np.sqrt(weights))
    # kl_div(y, μ) = y log(y / μ) - y + μ is half the Poisson deviance.
    half_deviance = special.kl_div(outcome, prediction.mean)
    if family.spec.distribution == "binomial":
        half_deviance += special.kl_div(1 - outcome, 1 - prediction.mean)
    return np.asarray(np.sign(residuals) * np.sqrt(2 * weights * np.maximum(half_deviance, 0)))
