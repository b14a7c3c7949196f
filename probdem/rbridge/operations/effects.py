"""Predictions, slopes, contrasts and tests of a registered fit."""

from typing import Any

import numpy as np
import pandas as pd

from probdem.analysis import Panel
from probdem.analysis.results.effects import external_requests
from probdem.errors import InputError
from probdem.rbridge import objects, wire
from probdem.rbridge.operations.panels import unpack_panel
from probdem.rbridge.operations.registry import register_operation
from probdem.rbridge.wire import Message

# The methods of `Fit` that take plain values and return a DataFrame.
_TABLE_METHODS = {
    "average_effect",
    "average_predictions",
    "average_slopes",
    "compare",
    "compare_sources",
    "contrast",
    "first_stage",
    "hypothesis",
    "linear_combination",
    "marginal_effect",
    "sensitivity",
    "test_pretrend",
    "wald",
}


@register_operation
def call_table_method(token: str, method: str, **arguments: Any) -> list[Message]:
    assert method in _TABLE_METHODS
    return wire.pack_table(getattr(objects.get_fit(token), method)(**arguments))


@register_operation
def get_variable_range(token: str, variable: str) -> list[Message]:
    return wire.pack_table(pd.DataFrame({variable: objects.get_fit(token).range_of(variable)}))


def _unpack_newdata(newdata: Message | None) -> pd.DataFrame | Panel | None:
    """A panel whose scores were overwritten is treated as a plain table."""
    if newdata is None:
        return None
    if "attachment" not in newdata:
        return wire.unpack_table(newdata["columns"])
    try:
        return unpack_panel(**newdata)
    except InputError:
        return wire.unpack_table(newdata["columns"])


@register_operation
def predict_rows(token: str, newdata: Message | None, **options: Any) -> list[Message]:
    return wire.pack_table(objects.get_fit(token).predict(_unpack_newdata(newdata), **options))


@register_operation
def predict_with_params(token: str, params: np.ndarray, newdata: Message, scale: str) -> np.ndarray:
    fit = objects.get_fit(token)
    return wire.pack_numbers(
        fit.predict_with(params.ravel(), _unpack_newdata(newdata), scale=scale)
    )


@register_operation
def compute_residuals(token: str, kind: str) -> np.ndarray:
    return wire.pack_numbers(objects.get_fit(token).residuals(kind))


@register_operation
def estimate_fixed_effects(token: str) -> Message:
    return {
        label: {"levels": wire.pack_strings(effect.index), "values": wire.pack_numbers(effect)}
        for label, effect in objects.get_fit(token).fixef().items()
    }


@register_operation
def check_external_effect(token: str, variable: str, step: float | None) -> None:
    """`step` is that of marginaleffects' finite difference, or None for a contrast."""
    tabulator = objects.get_fit(token)._tabulator
    tabulator.require_identified(variable, is_slope=step is not None)
    external_requests.require_level_term(tabulator.predictor, variable)
    if step:
        external_requests.require_accurate_step(tabulator.predictor, variable, step)


@register_operation
def check_external_std_errors(token: str, variables: list[str]) -> None:
    for name in variables:
        external_requests.require_constant_effects(
            objects.get_fit(token)._tabulator.predictor, name
        )


@register_operation
def get_prediction_params(token: str) -> Message:
    """A term without degrees of freedom, due to high-leverage clusters, gets a NaN variance."""
    fit = objects.get_fit(token)
    params, covariance = fit.prediction_params()
    assert fit.model
    for column in fit.model.design.columns:
        if column.variables and np.isnan(fit.df[column.name]):
            covariance.loc[column.name, column.name] = np.nan
    return {
        "terms": wire.pack_strings(params.index),
        "params": wire.pack_numbers(params),
        "vcov": wire.pack_numbers(covariance),
    }
