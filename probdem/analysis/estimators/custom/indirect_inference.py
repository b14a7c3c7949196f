"""Correction of a model with a known link for the error that remains after calibration.

The function's estimates b solve X'(y - μ̂) = 0 on the calibrated scores. If θ is the true value, the
expectation of y is the inverse link averaged over the residual error, μ(θ). The corrected estimate
therefore solves X'(μ(θ) - μ̂) = 0 (Gouriéroux, Monfort and Renault 1993). This removes both the
attenuation by a nonlinear link, and the difference between f(x*) and the expectation of f(x) in a
term such as a square.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from probdem.analysis.calibration.residual_variance import compute_informative_variance
from probdem.analysis.estimators.custom import attenuation
from probdem.analysis.estimators.custom.matched_calibration import MatchedCalibration
from probdem.analysis.estimators.custom.outputs import LinearPredictor, ModelMetadata, TermRole
from probdem.analysis.estimators.custom.score_columns import AlignedMatrix
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.formula import Effect
from probdem.analysis.solvers.algebra import find_independent_columns
from probdem.analysis.solvers.families import FAMILIES
from probdem.analysis.solvers.fixed_effects import Absorber, FixedEffects

MAX_PREDICTOR_VARIANCE = 1.0  # information-weighted mean; simulations validate no larger one
_FAMILY_BY_LINK = {"identity": "gaussian", "log": "poisson"}  # other links name their family
_DRAW_COUNT = 40  # per row; each row's draws are rescaled to its exact mean and variance
_HAZARD_INTERVAL_COUNT = 5
_MAX_ITERATIONS = 60
_TOLERANCE = 1e-8  # of a step in the linear predictor
_MAX_EFFECT_STEP = 2  # bounds a Newton step in a group with almost no information
_MIN_RELATIVE_WEIGHT = 1e-12


@dataclass(frozen=True, eq=False)
class _Equations:
    """The estimating equations in k intervals of the baseline hazard; k is 1 in a GLM."""

    predictor: LinearPredictor  # on the n calibrated rows
    weights: np.ndarray  # (k, n): the information in each cell
    prior_weights: np.ndarray  # (n,)

    def evaluate(self, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return w (μ - μ̂) / μ̂', (k, n), and its derivative in each of `shifts`, (k, n, draws).

        `shifts` is the true linear predictor minus the fitted one. In a Cox model, survivors have
        lower errors, so the cumulative hazard is -log E exp(-Λ) for a draw's cumulative hazard Λ.
        """
        draw_count = shifts.shape[2]
        if self.predictor.link == "cox":
            hazards = np.cumsum((self.weights / self.prior_weights)[..., None] * np.exp(shifts), 0)
            lowest = hazards.min(axis=2, keepdims=True)
            excess = np.expm1(lowest - hazards)
            totals = lowest[..., 0] - np.log1p(excess.mean(axis=2))
            slopes = hazards * (excess + 1) / (excess + 1).sum(axis=2, keepdims=True)
            gaps = np.diff(totals, axis=0, prepend=0) * self.prior_weights - self.weights
            return gaps, np.diff(slopes, axis=0, prepend=0) * self.prior_weights[:, None]
        family = FAMILIES[_FAMILY_BY_LINK.get(self.predictor.link, self.predictor.link)]
        fitted, fitted_slopes = family.invert_link(self.predictor.values)
        means, slopes = family.invert_link(self.predictor.values[:, None] + shifts)
        scale = self.weights / fitted_slopes
        return scale * (means.mean(axis=2) - fitted), scale[..., None] * slopes / draw_count


def build_working_predictor(
    matched: MatchedCalibration, metadata: ModelMetadata, aligned: AlignedMatrix
) -> LinearPredictor:
    """Return the predictor on the calibrated rows. A conditional logit gets its intercepts."""
    assert metadata.predictor
    predictor, design = metadata.predictor.take(aligned.model_indices), matched.model.design
    if predictor.link != "conditional logit":
        return predictor
    assert metadata.outcome is not None
    y, values = metadata.outcome[aligned.model_indices], predictor.values - predictor.values.mean()
    effects = FixedEffects(design.effects or [Effect("", np.zeros(len(y), int))])
    for _ in range(_MAX_ITERATIONS):
        p = special.expit(values)
        variances = np.maximum(p * (1 - p), _MIN_RELATIVE_WEIGHT)
        weights, residuals = design.weights * variances, (y - p) / variances
        values = values + _fit_effects(Absorber(effects, weights), residuals)
    return LinearPredictor("logit", values, weights, residuals)


def _fit_effects(absorber: Absorber, values: np.ndarray) -> np.ndarray:
    fitted = values - absorber(values[:, None])[:, 0]
    return np.asarray(fitted.clip(-_MAX_EFFECT_STEP, _MAX_EFFECT_STEP))


def correct_estimates(
    matched: MatchedCalibration,
    metadata: ModelMetadata,
    aligned: AlignedMatrix,
    predictor: LinearPredictor,
    estimates: Estimates,
) -> tuple[Estimates, float]:
    """Return the estimates at θ, and the relative increase in the scores' joint effect.

    θ is found by Newton's method, with the fixed effects and the baseline hazard profiled out. The
    covariances are transformed by the Jacobian of θ in b, from the implicit function theorem.
    """
    design = matched.model.design
    effects = list(design.effects) if metadata.get_labels(TermRole.FIXED) else []
    cell_weights = predictor.weights[None]
    if predictor.link == "cox":
        cell_weights = _split_expected_events(predictor, design.weights)
        effects = [_tile_effect(effect, len(cell_weights)) for effect in effects]
        effects.append(Effect("", np.arange(len(cell_weights)).repeat(len(design.rows))))
    equations = _Equations(predictor, cell_weights, design.weights)
    fixed_effects, min_weight = FixedEffects(effects), _MIN_RELATIVE_WEIGHT * cell_weights.mean()
    weights = np.maximum(cell_weights.ravel(), min_weight)
    matrix = np.tile(aligned.values, (len(cell_weights), 1))
    within = Absorber(fixed_effects, weights)(matrix)
    is_free = find_independent_columns(within, matrix, weights)
    scales = np.sqrt(weights @ within[:, is_free] ** 2)
    within = within[:, is_free] / scales

    column_indices = [i for i, column in enumerate(design.columns) if column.term_indices]
    errors = _draw_column_errors(matched, column_indices)  # (n, draws, latent columns)
    loadings = aligned.loadings[column_indices]
    params, shifts = estimates.params.copy(), np.zeros(len(weights))
    for _ in range(_MAX_ITERATIONS):
        predictor_errors = errors @ (loadings @ params)
        with np.errstate(all="ignore"):
            gaps, slopes = equations.evaluate(shifts.reshape(-1, len(errors), 1) + predictor_errors)
        if not np.isfinite(slopes).all():
            raise attenuation.build_attenuation_error()
        step_weights = np.maximum(slopes.sum(axis=2).ravel(), weights / _MAX_ITERATIONS)
        error_slopes = (slopes[:, :, None] @ errors).reshape(len(weights), -1) @ loadings
        gradients = (step_weights[:, None] * matrix + error_slopes)[:, is_free] / scales
        absorber = Absorber(fixed_effects, step_weights)
        instruments = absorber(within)
        hessian = instruments.T @ gradients
        step = -np.linalg.solve(hessian, instruments.T @ gaps.ravel())
        change = matrix[:, is_free] @ (step / scales)
        # The effects offset the columns' group means first, so that only the rest is bounded.
        change = absorber(change[:, None])[:, 0]
        remainder = (gaps.ravel() + error_slopes[:, is_free] @ (step / scales)) / step_weights
        change -= _fit_effects(absorber, remainder)
        params[is_free] += step / scales
        shifts += change
        if np.average(change**2, weights=weights) < _TOLERANCE**2:
            break
    else:
        raise attenuation.build_attenuation_error()
    variance = compute_informative_variance(predictor_errors, slopes.sum(axis=0))
    if predictor.link != "identity" and variance > MAX_PREDICTOR_VARIANCE:
        raise attenuation.build_attenuation_error()

    jacobian = np.eye(len(params))
    scaled_jacobian = np.linalg.solve(hessian, instruments.T * weights @ within)
    jacobian[np.ix_(is_free, is_free)] = scaled_jacobian * scales / scales[:, None]
    is_latent = aligned.loadings.any(axis=0)
    after, before = (
        np.std(aligned.values[:, is_latent] @ b[is_latent]) for b in (params, estimates.params)
    )
    return attenuation.transform_estimates(estimates, params, jacobian), after / before - 1


def _split_expected_events(predictor: LinearPredictor, prior_weights: np.ndarray) -> np.ndarray:
    """Divide each row's expected events among intervals of the cumulative baseline hazard."""
    risks = prior_weights * np.exp(predictor.values - predictor.values.mean())
    exposures = predictor.weights / risks
    observed_events = np.maximum(predictor.weights * (1 + predictor.residuals), 0)
    probabilities = np.arange(1, _HAZARD_INTERVAL_COUNT) / _HAZARD_INTERVAL_COUNT
    edges = np.quantile(exposures, probabilities, weights=observed_events, method="inverted_cdf")
    cumulative = np.minimum(exposures, np.append(edges, np.inf)[:, None])
    return np.asarray(np.diff(cumulative, axis=0, prepend=0) * risks)


def _tile_effect(effect: Effect, count: int) -> Effect:
    slope = None if effect.slope is None else np.tile(effect.slope, count)
    return replace(effect, codes=np.tile(effect.codes, count), slope=slope)


def _draw_column_errors(matched: MatchedCalibration, column_indices: list[int]) -> np.ndarray:
    """Return draws of the true columns minus their plug-in values, (rows, draws, columns).

    A score's draws keep the shape of its posterior, with the calibrated value as their mean and the
    residual variance as their variance. A draw outside a term's domain contributes no error.
    """
    design = matched.model.design
    variances = attenuation.compute_residual_covariances(matched).diagonal(axis1=1, axis2=2)
    draws = slice(0, design.n_draws, max(design.n_draws // _DRAW_COUNT, 1))
    scores = {}
    for (name, index), variance in zip(matched.score_indices.items(), variances.T, strict=True):
        errors = design.terms[index].get_errors(slice(None), draws).astype(float)
        errors -= errors.mean(axis=1, keepdims=True)
        has_error = np.ptp(errors, axis=1) > 0
        scales = np.sqrt(variance[has_error].clip(0) / errors[has_error].var(axis=1))
        errors[has_error] *= scales[:, None]
        scores[name] = matched.values[index] + errors.T
    with np.errstate(all="ignore"):
        values = matched.evaluate_terms(scores)
    columns = [design.columns[index] for index in column_indices]
    differences = [c.evaluate(values) - c.evaluate(matched.plug_in_values) for c in columns]
    stacked = np.stack(np.broadcast_arrays(*differences), axis=2).swapaxes(0, 1)
    return np.nan_to_num(np.ascontiguousarray(stacked), posinf=0, neginf=0)
