"""Validates requests for predictions and effects, and returns them as tables."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from probdem.analysis.estimators.estimates import Inference
from probdem.analysis.options import ColumnNames
from probdem.analysis.panel import Panel
from probdem.analysis.results.effects.averages import (
    AveragingGroups,
    WeightedPredictions,
    average_predictions,
    compute_row_inference,
)
from probdem.analysis.results.effects.fixed_effect_projection import compute_fixed_effect_variance
from probdem.analysis.results.effects.focal_variables import (
    Comparison,
    build_default_comparisons,
    expand_grid,
    is_absorbed,
    list_default_variables,
    read_variable,
    require_known_variables,
    to_list,
)
from probdem.analysis.results.effects.new_data import match_new_data
from probdem.analysis.results.effects.predictor import Prediction, Predictor
from probdem.analysis.results.inference import build_inference_table
from probdem.errors import AnalysisWarning, InputError, emit_warning
from probdem.messages import format_list, select_message

_COMMON_SHIFT_NAME = "(Fixed effects)"
_BOUNDS = ["conf_low", "conf_high"]

type VariableValues = Mapping[str, Any] | None
type NewData = pd.DataFrame | Panel | None


class EffectTabulator:
    """Implements `EffectMethods`, whose docstrings describe the parameters."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.design = predictor, predictor.design
        self.sample_rows = predictor.sample.rows

    @property
    def sample_index(self) -> pd.Index:
        return self.design.panel.data.index[self.design.rows]

    def tabulate_rows(
        self, data: NewData, at: VariableValues, scale: str, level: float | None
    ) -> pd.DataFrame:
        point, *other_points = expand_grid(at)
        if other_points:
            raise InputError(
                "at must have one value for each variable, since it applies to every row.",
                code="invalid_argument",
            )
        prediction = self._predict_data(data, point, scale)
        frame = data.data if isinstance(data, Panel) else data
        index = self.sample_index if frame is None else frame.index
        for label, count in prediction.dropped_level_counts.items():
            message = f"No prediction for {count:,} rows, whose level of {label} the fit dropped."
            emit_warning(AnalysisWarning(message, code="dropped_level"))
        if level is None:
            return pd.DataFrame({"estimate": prediction.mean}, index)
        table = build_inference_table(compute_row_inference(self.predictor, prediction), level)
        # An interval that is symmetric on the link scale stays within the outcome's range.
        family = self.predictor.get_scale_family(scale)
        for bound in _BOUNDS:
            margin = (table[bound].to_numpy() - prediction.mean) / prediction.slope
            table[bound], _ = family.integrate_inverse_link(
                prediction.linear_predictor + margin, prediction.error_variance
            )
        if effects := self.predictor.fixed_effects:
            labels = format_list(dict.fromkeys(effect.label for effect in effects))
            remedy = select_message(
                "Use average_predictions(), or level=None for estimates alone.",
                r="Averages over the rows have intervals.",
            )
            message = (
                "Predictions for single rows have no interval, because they depend on fixed "
                f"effects ({labels}) whose standard errors are not estimated. {remedy}"
            )
            emit_warning(AnalysisWarning(message, code="no_row_intervals"))
        return table.drop(columns=["statistic", "p_value"]).set_axis(index)

    def build_prediction_params(self, terms: pd.Index) -> tuple[pd.Series, pd.DataFrame]:
        """Append a common shift of 0, with the variance of the fixed effects' weighted mean."""
        predictor = self.predictor
        params, covariance = predictor.estimates.params, predictor.estimates.covariance
        if predictor.fixed_effects:
            effect_fit = predictor.fixed_effect_fit
            influence = effect_fit.weights[:, None] / effect_fit.weights.sum()
            variance, _ = compute_fixed_effect_variance(
                influence, effect_fit.residuals, effect_fit.weights, predictor.model.dependence
            )
            terms, params = pd.Index([*terms, _COMMON_SHIFT_NAME]), np.append(params, 0)
            covariance = linalg.block_diag(covariance, variance)
        return pd.Series(params, terms), pd.DataFrame(covariance, terms, terms)

    def predict_with_params(self, params: np.ndarray, data: NewData, scale: str) -> np.ndarray:
        count = len(self.design.coefficient_names)
        has_common_shift = bool(self.predictor.fixed_effects) and params.shape == (count + 1,)
        if params.shape != (count,) and not has_common_shift:
            raise InputError(
                f"The model has {count} params; got {params.size}.", code="invalid_argument"
            )
        common_shift = params[count] if has_common_shift else 0
        return self._predict_data(data, {}, scale, params[:count], common_shift).mean

    def read_sample_values(self, name: str) -> pd.Series:
        require_known_variables(self.design, [name])
        values = read_variable(self.design, self.sample_rows, name)
        return values.set_axis(self.sample_index).rename(name)

    def build_slopes(self, variables: ColumnNames) -> list[Comparison]:
        design, rows = self.design, self.sample_rows
        names = to_list(variables) or [
            name
            for name in list_default_variables(design)
            if not is_absorbed(design, rows, name, is_slope=True)
        ]
        require_known_variables(design, names)
        if not names:
            raise InputError("The model has no variable with a slope.", code="undefined_slope")
        return [
            comparison
            for name in names
            for comparison in build_default_comparisons(design, rows, name)
        ]

    def build_contrasts(self, variable: str, values: Sequence[Any]) -> list[Comparison]:
        require_known_variables(self.design, [variable])
        reference, *alternatives = (point[variable] for point in expand_grid({variable: values}))
        if not alternatives:
            raise InputError(
                f"A contrast needs two or more values of {variable}, such as 0 and 1.",
                code="invalid_argument",
            )
        return [Comparison(variable, (reference, value)) for value in alternatives]

    def tabulate_averages(
        self,
        comparisons: list[Comparison] | None,
        at: VariableValues,
        by: ColumnNames,
        scale: str,
        weights: str | None,
        level: float,
    ) -> pd.DataFrame:
        """Average `comparisons`, or with None the predictions, at each point and in each group."""
        predictor, design = self.predictor, self.design
        points, family, by = expand_grid(at), predictor.get_scale_family(scale), to_list(by)
        self._validate_average_request(comparisons, list(points[0]), by)
        groups = AveragingGroups.from_columns(design.panel.data.iloc[design.rows], by, weights)
        labels, inferences = [], []
        requests: Sequence[Comparison | None] = comparisons or [None]
        for comparison in requests:
            # In a linear model, fixed effects that the comparison does not change cancel.
            effects_cancel = (
                comparison is not None
                and family.is_linear
                and not predictor.is_fixed_effect_variable(comparison.name)
            )
            predict = partial(
                predictor.predict_rows,
                evaluator=predictor.sample_evaluator,
                family=family,
                include_fixed_effects=not effects_cancel,
            )
            comparison_labels = [comparison.name, comparison.label] if comparison else []
            for point in points:
                rows = self.sample_rows.with_values(point)
                scenarios = comparison.build_scenarios(rows) if comparison else [(1.0, rows)]
                predictions = [(weight, predict(scenario)) for weight, scenario in scenarios]
                _require_finite_predictions(predictions, [*point, *comparison_labels[:1]])
                inferences.append(average_predictions(predictor, predictions, groups.row_weights))
                labels += [[*comparison_labels, *point.values()]] * len(groups.labels)
        inference = Inference(*map(np.hstack, zip(*inferences, strict=True)))
        table = build_inference_table(inference, level)
        if comparisons is None:
            table[_BOUNDS] = table[_BOUNDS].clip(family.spec.minimum, family.spec.maximum)
        if untestable_count := int(table["conf_low"].isna().sum()):
            message = (
                f"No interval for {untestable_count:,} of the {len(table):,} estimates: one or two "
                f"high-leverage {predictor.model.dependence.unit} dominate each."
            )
            emit_warning(AnalysisWarning(message, code="high_leverage_clusters"))
        label_columns = ["term", "contrast", *points[0]] if comparisons else list(points[0])
        group_labels = pd.concat([groups.labels] * len(inferences), ignore_index=True)
        return pd.concat([pd.DataFrame(labels, columns=label_columns), group_labels, table], axis=1)

    def _validate_average_request(
        self, comparisons: list[Comparison] | None, assigned_names: list[str], by: list[str]
    ) -> None:
        require_known_variables(self.design, assigned_names)
        for name in by:
            if name in assigned_names:
                raise InputError(
                    f"{name} is in both at and by; remove one.", code="conflicting_arguments"
                )
            if name in self.design.panel.scores:
                raise InputError(
                    f"Rows cannot be grouped by the score {name}; assign its values in at.",
                    code="invalid_score_use",
                )
        if comparisons:
            changes = [(comparison.name, not comparison.values) for comparison in comparisons]
        else:
            changes = [(name, False) for name in assigned_names]
        for name, is_slope in dict.fromkeys(changes):
            self.require_identified(name, is_slope=is_slope)

    def require_identified(self, name: str, *, is_slope: bool) -> None:
        if is_absorbed(self.design, self.sample_rows, name, is_slope=is_slope):
            raise InputError(
                f"{name} is constant within the groups of a fixed effect, which absorbs its "
                "effect. The model identifies only other variables' slopes at its values (at), "
                "and predictions for its groups (by).",
                code="effect_not_identified",
            )

    def _predict_data(
        self,
        data: NewData,
        point: Mapping[str, Any],
        scale: str,
        params: np.ndarray | None = None,
        common_shift: float = 0,
    ) -> Prediction:
        predictor = self.predictor
        require_known_variables(self.design, point)
        for name in point:
            self.require_identified(name, is_slope=False)
        if data is None:
            rows, evaluator = self.sample_rows, predictor.sample_evaluator
        else:
            matched = match_new_data(self.design, data, set(point))
            rows, evaluator = matched.rows, predictor.build_term_evaluator(matched)
        family = predictor.get_scale_family(scale)
        return predictor.predict_rows(
            rows.with_values(point), evaluator, family, params, common_shift
        )


def _require_finite_predictions(predictions: WeightedPredictions, changed_names: list[str]) -> None:
    means = np.sum([prediction.mean for _, prediction in predictions], axis=0)
    if count := np.count_nonzero(~np.isfinite(means)):
        raise InputError(
            f"With {format_list(changed_names)} changed, the model is undefined in {count:,} rows: "
            "a function such as log() is outside its domain, or a fixed effect has no estimate. "
            "Name the transformed variable, such as log(x), instead of its column.",
            code="non_finite_term",
        )
