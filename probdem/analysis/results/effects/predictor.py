"""A fitted model as a function of rows: the expected outcome, and its gradient by the params."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import sparse

from probdem.analysis.estimators.builtin import CalibratedFit
from probdem.analysis.estimators.estimates import Estimates
from probdem.analysis.formula import Effect
from probdem.analysis.formula.prediction_rows import PredictionRows
from probdem.analysis.model import Model
from probdem.analysis.results.effects.absorbed_error import AbsorbedError, correct_overdispersion
from probdem.analysis.results.effects.fixed_effect_projection import FixedEffectProjection
from probdem.analysis.results.effects.focal_variables import list_fixed_effect_expressions
from probdem.analysis.results.effects.latent_terms import (
    FittedTerms,
    LatentTermEvaluator,
    LatentValues,
)
from probdem.analysis.results.effects.new_data import MatchedRows, build_sample_rows
from probdem.analysis.results.effects.prediction_design import (
    PredictionDesign,
    build_prediction_design,
)
from probdem.analysis.solvers import GAUSSIAN, Family
from probdem.errors import EstimationError, InputError

_MAX_ITERATIONS = 50
_MAX_SCORING_STEP = 1  # on the link scale; undamped steps can diverge
_CONVERGENCE_TOLERANCE = 1e-7
_DIFFERENCE_STEP = 1e-4


@dataclass(frozen=True, eq=False)
class Prediction:
    """Predictions for rows. Vectors have shape (rows,), and gradients hold fixed effects constant.

    Explicit columns are those of `Design.columns`. The other params belong to absorbed dummies.
    """

    mean: np.ndarray
    linear_predictor: np.ndarray
    error_variance: np.ndarray | None  # of the measurement error in `linear_predictor`
    slope: np.ndarray  # d mean / d linear_predictor
    gradient: np.ndarray  # rows x explicit columns: d mean / d params
    dummy_matrix: sparse.csr_array  # rows x params: d linear_predictor / d params of dummies
    is_assigned: np.ndarray  # (latent terms,): assigned a value in every row
    dropped_level_counts: dict[str, int]
    projection: FixedEffectProjection | None = None  # from the sample to these rows


@dataclass(frozen=True, eq=False)
class FixedEffectFit:
    """The fixed effects on the estimation sample, given the params. Vectors have shape (rows,)."""

    values: np.ndarray  # the sum of each row's fixed effects
    linear_predictor: np.ndarray
    weights: np.ndarray  # working weights
    residuals: np.ndarray  # working residuals
    gradient: np.ndarray  # rows x explicit columns: d linear_predictor / d params
    dummy_matrix: sparse.csr_array


class Predictor:
    def __init__(
        self, model: Model, method: str, estimates: Estimates, calibrated_fit: CalibratedFit | None
    ) -> None:
        self.model, self.estimates, self.calibrated_fit = model, estimates, calibrated_fit
        self.design = design = model.design
        self.family = model.problem.family
        self.fitted_terms = _collect_fitted_terms(model, method, calibrated_fit)
        self.sample = build_sample_rows(design)
        self._param_indices = indices = {
            name: index for index, name in enumerate(design.coefficient_names)
        }
        self.explicit_indices = np.array(
            [indices[column.coefficient_name] for column in design.columns]
        )
        # Dummies that cannot be tested, such as those of the clusters, count as fixed effects.
        is_untestable = np.isnan(estimates.compute_std_errors(np.eye(len(indices)))[1])
        self._is_fixed_effect = [
            any(
                is_untestable[indices[name]] for name in factor.coefficient_names if name in indices
            )
            for factor in design.dummies
        ]
        absorbed_dummies = [factor.absorbed for factor in design.dummies]
        self.fixed_effects = self._combine_fixed_effects(design.effects, absorbed_dummies)
        self._has_dummy_intercept = (
            not design.coefficient_names[0].components
            and 0 not in self.explicit_indices
            and all(effect.slope is not None for effect in self.fixed_effects)
        )

    def _combine_fixed_effects(self, effects: list[Effect], dummies: list[Effect]) -> list[Effect]:
        return [*effects, *compress(dummies, self._is_fixed_effect)]

    def is_fixed_effect_variable(self, name: str) -> bool:
        """Return whether the fixed effects depend on the column or variable `name`."""
        expressions = list_fixed_effect_expressions(self.design)
        for factor in compress(self.design.dummies, self._is_fixed_effect):
            components = factor.coefficient_names[0].components
            expressions += filter(None, (component.expression for component in components))
        return any(name in (expression.label, *expression.variables) for expression in expressions)

    def build_term_evaluator(self, matched: MatchedRows) -> LatentTermEvaluator:
        return LatentTermEvaluator(
            self.design, self.fitted_terms, matched, is_nonlinear=not self.family.is_linear
        )

    @cached_property
    def sample_evaluator(self) -> LatentTermEvaluator:
        return self.build_term_evaluator(self.sample)

    @cached_property
    def sample_prediction(self) -> Prediction:
        return self.predict_rows(self.sample.rows, self.sample_evaluator, self.family)

    def sum_formula_effects(self) -> np.ndarray:
        """Return the sum of `design.effects` in each sample row, without any factor's dummies."""
        row_design = build_prediction_design(self.design, self.sample.rows)
        has_intercept = not self.design.coefficient_names[0].components
        all_dummies = self._build_dummy_matrix(
            row_design,
            [False] * len(self.design.dummies),
            has_intercept=has_intercept and 0 not in self.explicit_indices,
        )
        effect_fit = self.fixed_effect_fit
        dummy_values = (all_dummies - effect_fit.dummy_matrix) @ self.estimates.params
        return np.asarray(effect_fit.values - dummy_values)

    def get_scale_family(self, scale: str) -> Family:
        """Return the family whose inverse link maps the linear predictor to `scale`."""
        if scale in ("outcome", "response"):
            return self.family
        if scale in ("index", "link"):
            return GAUSSIAN
        raise InputError(
            f"scale must be 'outcome' or 'index'; got {scale!r}.", code="invalid_argument"
        )

    def predict_rows(
        self,
        rows: PredictionRows,
        evaluator: LatentTermEvaluator,
        family: Family,
        params: np.ndarray | None = None,
        common_shift: float = 0,
        *,
        include_fixed_effects: bool = True,
    ) -> Prediction:
        """Predict `rows` under `params` (params,), by default the estimates b.

        The rows' fixed effects are P (f - G (params - b)) + common_shift. P is their
        `FixedEffectProjection`, f the sample's fixed effects, and G the gradient in
        `FixedEffectFit`.
        """
        row_design = build_prediction_design(self.design, rows)
        latent = evaluator.evaluate_terms(rows)
        projection, effect_values = None, np.zeros(len(rows))
        if self.fixed_effects and include_fixed_effects:
            projection, effect_fit = self._build_projection(row_design), self.fixed_effect_fit
            sample_values = effect_fit.values
            if params is not None:
                change = params - self.estimates.params
                sample_values = sample_values - effect_fit.gradient @ change[self.explicit_indices]
                sample_values -= effect_fit.dummy_matrix @ change
            effect_values = projection.project_vector(sample_values) + common_shift
        params = self.estimates.params if params is None else params
        prediction = self._compute_prediction(row_design, latent, family, params, effect_values)
        return replace(prediction, projection=projection)

    def _compute_prediction(
        self,
        row_design: PredictionDesign,
        latent: LatentValues,
        family: Family,
        params: np.ndarray,
        effect_values: np.ndarray,
    ) -> Prediction:
        """Compute μ = E h(η + e), e ~ N(0, s'Σs), for the inverse link h.

        η = Xb + offset + effect_values (rows,). In each row, Σ is the latent terms' error
        covariance and s = dη / d terms. The gradient is dμ/db = μ' x + μ'' (Σs)' ds/db, where
        primes on μ are derivatives by η, since dμ / d variance = μ'' / 2 under a normal error.
        """
        row_count = len(effect_values)
        design = replace(
            self.design, columns=row_design.columns, rows=np.arange(row_count), outcome_term=None
        )
        matrix, explicit_params = design.build_matrix(latent.values), params[self.explicit_indices]
        dummy_matrix = self._build_dummy_matrix(
            row_design, self._is_fixed_effect, has_intercept=self._has_dummy_intercept
        )
        linear_predictor = (
            matrix @ explicit_params + dummy_matrix @ params + row_design.offset + effect_values
        )
        linear_predictor[~row_design.is_complete] = np.nan
        correction_slope = np.ones(row_count)
        has_absorbed_error = self.calibrated_fit and self.fixed_effects and latent.is_assigned.any()
        if has_absorbed_error and not family.is_linear:
            excess_variances = self.absorbed_error.compute_excess_variances(latent.is_assigned)
            linear_predictor, correction_slope = correct_overdispersion(
                family, linear_predictor, excess_variances
            )
        if family.is_linear or latent.error_covariances is None:
            error_variance = None
            mean, slope = family.invert_link(linear_predictor)
            gradient = matrix * (slope * correction_slope)[:, None]
        else:
            term_slopes = design.compute_term_slopes(latent.values, explicit_params)
            covariances = np.einsum("ijk,ki->ji", latent.error_covariances, term_slopes)  # Σs
            error_variance = np.maximum(np.einsum("ji,ji->i", covariances, term_slopes), 0)
            mean, slope = family.integrate_inverse_link(linear_predictor, error_variance)
            _, shifted_slope = family.integrate_inverse_link(
                linear_predictor + _DIFFERENCE_STEP, error_variance
            )
            curvature = (shifted_slope - slope) / _DIFFERENCE_STEP
            gradient = matrix * (slope * correction_slope)[:, None]
            for column_index, column in enumerate(row_design.columns):
                for term_index in column.term_indices:
                    multiplier = column.evaluate(latent.values, skip=[term_index])
                    gradient[:, column_index] += curvature * covariances[term_index] * multiplier
        return Prediction(
            mean=mean,
            linear_predictor=linear_predictor,
            error_variance=error_variance,
            slope=slope * correction_slope,
            gradient=gradient,
            dummy_matrix=dummy_matrix,
            is_assigned=latent.is_assigned.all(axis=0),
            dropped_level_counts=row_design.dropped_level_counts,
        )

    def _build_dummy_matrix(
        self, row_design: PredictionDesign, is_omitted: list[bool], *, has_intercept: bool
    ) -> sparse.csr_array:
        """Return rows x params, with one entry in each row for each factor that is not omitted."""
        row_count = len(row_design.offset)
        param_indices, values = [], []
        if has_intercept:
            param_indices.append(np.zeros(row_count, int))
            values.append(np.ones(row_count))
        for factor, encoded, is_fixed_effect in zip(
            self.design.dummies, row_design.dummies, is_omitted, strict=True
        ):
            if not is_fixed_effect:
                lookup = [self._param_indices.get(name, -1) for name in factor.coefficient_names]
                # The reference level and the negative codes have no param.
                indices = np.array([*lookup, -1, -1])[encoded.codes]
                multiplier = np.nan_to_num(1 if encoded.slope is None else encoded.slope)
                param_indices.append(np.maximum(indices, 0))
                values.append(multiplier * (indices >= 0))
        entries = np.ravel(values, "F").astype(float)
        column_indices = np.ravel(param_indices, "F").astype(int)
        row_pointers = np.arange(row_count + 1) * len(values)
        shape = (row_count, len(self._param_indices))
        return sparse.csr_array((entries, column_indices, row_pointers), shape=shape)

    def _build_projection(self, row_design: PredictionDesign) -> FixedEffectProjection:
        effects = self._combine_fixed_effects(row_design.effects, row_design.dummies)
        if all(map(_is_same_effect, effects, self.fixed_effects, strict=True)):
            return self._sample_projection
        # Incomplete rows are predicted as NaN, so any valid code and slope will serve.
        target_effects = [
            Effect(
                effect.label,
                effect.codes * row_design.is_complete,
                None if effect.slope is None else np.nan_to_num(effect.slope),
            )
            for effect in effects
        ]
        weights = self.fixed_effect_fit.weights
        projection = FixedEffectProjection(self.fixed_effects, weights, target_effects)
        if count := (projection.find_unidentified_rows() & row_design.is_complete).sum():
            raise InputError(
                f"The fixed effects of {count:,} rows are not identified: the estimation sample "
                "does not connect their groups, or the effects are collinear at these values.",
                code="effect_not_identified",
            )
        return projection

    @cached_property
    def _sample_projection(self) -> FixedEffectProjection:
        return FixedEffectProjection(self.fixed_effects, self.fixed_effect_fit.weights)

    @cached_property
    def absorbed_error(self) -> AbsorbedError:
        values = self.fitted_terms.values
        explicit_params = self.estimates.params[self.explicit_indices]
        return AbsorbedError(
            design=self.design,
            projection=self._sample_projection,
            term_values=values,
            term_slopes=self.design.compute_term_slopes(values, explicit_params),
            linear_predictor=self.fixed_effect_fit.linear_predictor,
        )

    @property
    def outcome(self) -> np.ndarray:
        term_index = self.design.outcome_term
        return self.design.outcome if term_index is None else self.fitted_terms.values[term_index]

    @cached_property
    def fixed_effect_fit(self) -> FixedEffectFit:
        """The fixed effects given the params, by Fisher scoring; one step in a linear model.

        Each step projects the working residuals (y - μ) / μ' on the fixed effects, with the
        working weights w μ'² / V(μ).
        """
        design, family, params = self.design, self.family, self.estimates.params
        row_design = build_prediction_design(design, self.sample.rows)
        latent = self.sample_evaluator.evaluate_terms(self.sample.rows)
        values = np.zeros(len(design.rows))
        if not family.is_linear:
            if self.calibrated_fit:
                initial = self.calibrated_fit.solution
            else:
                initial = self.model.problem.solve(self.fitted_terms.values)
            without_effects = self._compute_prediction(row_design, latent, GAUSSIAN, params, values)
            projection = FixedEffectProjection(self.fixed_effects, initial.weights)
            values = projection.project_vector(initial.linear_predictor - without_effects.mean)
        max_step = np.inf if family.is_linear else _MAX_SCORING_STEP
        for _ in range(_MAX_ITERATIONS):
            current = self._compute_prediction(row_design, latent, family, params, values)
            weights = design.weights * current.slope**2 / family.compute_variance(current.mean)
            residuals = (self.outcome - current.mean) / current.slope
            step = FixedEffectProjection(self.fixed_effects, weights).project_vector(residuals)
            values = values + np.clip(step, -max_step, max_step)
            if family.is_linear or np.abs(step).max() < _CONVERGENCE_TOLERANCE:
                return FixedEffectFit(
                    values=values,
                    linear_predictor=current.linear_predictor + step,
                    weights=weights,
                    residuals=residuals - step,
                    gradient=current.gradient / current.slope[:, None],
                    dummy_matrix=current.dummy_matrix,
                )
        raise EstimationError(
            f"The fixed effects did not converge in {_MAX_ITERATIONS} iterations, given the "
            "estimated coefficients.",
            code="not_converged",
        )


def _is_same_effect(first: Effect, second: Effect) -> bool:
    if first is second:
        return True
    if first.slope is None or second.slope is None:
        return first.slope is second.slope and np.array_equal(first.codes, second.codes)
    return np.array_equal(first.codes, second.codes) and np.array_equal(first.slope, second.slope)


def _collect_fitted_terms(
    model: Model, method: str, calibrated_fit: CalibratedFit | None
) -> FittedTerms:
    design = model.design
    if method == "composition":
        return FittedTerms(design.means)
    if calibrated_fit is None:
        return FittedTerms([term.plug_in for term in design.terms], is_error_free=True)
    if calibrated_fit.residual_variance is None:
        return FittedTerms(calibrated_fit.values)
    covariances = np.zeros((len(design.rows), len(design.terms), len(design.terms)))
    for term_indices, block in calibrated_fit.residual_variance.row_covariances:
        covariances[np.ix_(np.arange(len(design.rows)), term_indices, term_indices)] = block
    return FittedTerms(calibrated_fit.values, covariances)
