"""An R function as a `ModelFunction`, whichever language started the session."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from probdem.analysis import Fit, ModelOutput, Panel
from probdem.analysis.api import fit_model_function
from probdem.analysis.estimators.custom import (
    ForeignModelError,
    InfluenceFunction,
    LinearPredictor,
    ModelMetadata,
    RequestedOutputs,
    ScoreColumns,
    TermRole,
    resolve_cluster_names,
)
from probdem.analysis.options import FitOptions
from probdem.errors import InputError
from probdem.rbridge import wire

# The `callback` of R's create_model_runner(), which holds the user's table and function.
type Callback = Callable[[bytearray], Any]

# A fit outlives its request, and each request that refits it supplies a new callback.
request_callback: ContextVar[Callback | None] = ContextVar("request_callback", default=None)


def call_request_callback(request: bytearray) -> Any:
    callback = request_callback.get()
    assert callback
    return callback(request)


def fit_r_function(panel: Panel, callback: Callback, options: FitOptions) -> Fit:
    """`probdem.fit` for the R function behind `callback`."""
    function = _RModelFunction(panel, callback, options)
    return fit_model_function(panel, function, replace(options, progress=function.record_progress))


class _RModelFunction:
    def __init__(self, panel: Panel, callback: Callback, options: FitOptions) -> None:
        self.name = "an R model"
        self._panel = panel
        self._callback = callback
        self._cluster_names = resolve_cluster_names(panel, options.cluster)
        self._report_progress = options.progress
        self._completed_share = 0.0

    def record_progress(self, completed_count: int, total_count: int) -> None:
        # Reset at the end, so that a later refit starts with an empty progress bar.
        self._completed_share = completed_count / total_count % 1
        if self._report_progress:
            self._report_progress(completed_count, total_count)

    def __call__(
        self, rows: np.ndarray, scores: ScoreColumns, requested: RequestedOutputs
    ) -> ModelOutput:
        needs_metadata = RequestedOutputs.METADATA in requested
        request = {
            "rows": wire.pack_numbers(rows + 1),
            "scores": {name: wire.pack_numbers(values) for name, values in scores.items()},
            "latent": wire.pack_strings(self._panel.latent),
            "cluster": wire.pack_strings(self._cluster_names) if self._cluster_names else None,
            "outputs": wire.pack_strings(str(output.name).lower() for output in requested),
            "known_columns": wire.pack_strings(self._panel.data) if needs_metadata else None,
            "progress": self._completed_share,
        }
        response = wire.decode_message(self._callback(wire.encode_message(request)))
        if response.get("interrupted"):
            raise KeyboardInterrupt
        if error := response.get("input_error"):
            raise InputError(error["message"], code=error["code"])
        if "model_error" in response:
            raise ForeignModelError(response["model_error"])
        self.name = response["model_name"]
        metadata, influence = response.get("metadata"), response.get("influence")
        return ModelOutput(
            pd.Series(response["coef"].ravel(), response["terms"]),
            response.get("vcov"),
            response["nobs"],
            response.get("df"),
            metadata=_unpack_metadata(**metadata) if metadata else None,
            influence=InfluenceFunction(**influence) if influence else None,
            clustered_by=tuple(response.get("clustered_by", ())),
        )


def _unpack_metadata(
    roles: list[str],
    labels: list[str],
    clusters: list[str],
    used_rows: np.ndarray | None,
    extra_columns: list[wire.Message],
    outcome: np.ndarray | None,
    predictor: wire.Message | None,
    **fields: Any,
) -> ModelMetadata:
    return ModelMetadata(
        list(zip(map(TermRole, roles), labels, strict=True)),
        clusters=tuple(clusters),
        used_rows=None if used_rows is None else used_rows.ravel().astype(int) - 1,
        extra_columns=wire.unpack_table(extra_columns),
        outcome=None if outcome is None else outcome.ravel(),
        predictor=LinearPredictor(predictor["link"], *predictor["columns"].T)
        if predictor
        else None,
        **fields,
    )
