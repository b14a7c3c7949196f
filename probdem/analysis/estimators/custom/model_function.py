"""Calls to a model function, in whichever language it is written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from probdem.analysis.estimators.custom.linearmodels_adapter import convert_linearmodels_result
from probdem.analysis.estimators.custom.outputs import (
    ModelOutput,
    RequestedOutputs,
    validate_output,
)
from probdem.analysis.estimators.custom.statsmodels_adapter import convert_result
from probdem.analysis.options import ProgressCallback
from probdem.analysis.panel import Panel
from probdem.draws.pickling import FunctionPicklingMixin
from probdem.errors import EstimationError, InputError
from probdem.messages import format_list, select_message

type ScoreColumns = dict[str, np.ndarray]


class ForeignModelError(Exception):
    """A model function in another language raised an error with this message."""


class ModelFunction(Protocol):
    name: str

    def __call__(
        self, rows: np.ndarray, scores: ScoreColumns, requested: RequestedOutputs
    ) -> ModelOutput:
        """Fit the model to these `rows` of the panel, with `scores` as its only score columns."""


class PythonModelFunction(FunctionPicklingMixin):
    def __init__(self, panel: Panel, function: Callable[[pd.DataFrame], Any]) -> None:
        self.panel, self.function = panel, function
        self.name = getattr(function, "__name__", "a function").strip("<>")

    def __call__(
        self, rows: np.ndarray, scores: ScoreColumns, requested: RequestedOutputs
    ) -> ModelOutput:
        frame = self.panel.data.take(rows)
        for name in self.panel.latent:
            if name in scores:
                frame[name] = scores[name]
            else:
                del frame[name]  # it would enter the model uncorrected
        result = self.function(frame)
        if isinstance(result, ModelOutput):
            return result
        if type(result).__module__.startswith("linearmodels."):
            return convert_linearmodels_result(result, requested, self.panel.data, rows, scores)
        return convert_result(result, requested, self.panel.data, rows, scores)


@dataclass(eq=False)
class FunctionRunner:
    """Calls a model function on fixed rows, wraps its exceptions and reports progress."""

    function: ModelFunction
    panel: Panel
    rows: np.ndarray
    score_names: list[str]
    progress: ProgressCallback | None
    has_auxiliary_rows: bool = False  # some rows serve only to compute the terms of others
    completed_count: int = 0
    total_count: int = 0  # 0 until `set_remaining_fits` is called

    def set_remaining_fits(self, count: int) -> None:
        """Fix the total number of fits, and report those completed before it was known."""
        self.total_count = self.completed_count + count
        for completed_count in range(1, self.completed_count + 1):
            self._report_progress(completed_count)

    def _report_progress(self, completed_count: int) -> None:
        if self.progress and self.total_count:
            self.progress(completed_count, self.total_count)

    def get_means(self) -> ScoreColumns:
        """Scores are missing outside the subset, so that such rows only supply lags and leads."""
        is_used = self.panel.subset.mask[self.rows] if self.panel.subset else True
        means = {name: self.panel.scores[name].mean[self.rows] for name in self.score_names}
        return {name: np.where(is_used, mean, np.nan) for name, mean in means.items()}

    def get_draw(self, draw_index: int) -> ScoreColumns:
        """Return one draw of each score; NaN in rows where its posterior mean is NaN."""
        columns = {}
        for name, mean in self.get_means().items():
            draw = self.panel.scores[name].get_draws(slice(None), slice(draw_index, draw_index + 1))
            columns[name] = np.where(np.isfinite(mean), draw[self.rows, 0].astype(float), np.nan)
        return columns

    def fit_model(
        self,
        scores: ScoreColumns,
        context: str,
        requested: RequestedOutputs = RequestedOutputs.ESTIMATES,
        row_mask: np.ndarray | slice = slice(None),
    ) -> ModelOutput:
        """Call the function. `context`, such as "on draw 3", identifies the call in an error."""
        selected_scores = {name: values[row_mask] for name, values in scores.items()}
        try:
            output = self.function(self.rows[row_mask], selected_scores, requested)
            output = validate_output(output, requested)
        except InputError:
            raise
        except Exception as error:
            raise EstimationError(
                f"The function failed {context}: {self._describe_failure(error)}",
                code="model_function_failed",
            ) from error
        self.completed_count += 1
        self._report_progress(self.completed_count)
        return output

    def _describe_failure(self, error: Exception) -> str:
        message = str(error)
        cause = message
        if not isinstance(error, ForeignModelError):
            cause = select_message(f"{type(error).__name__}: {message}", r=message)
        for name in self.panel.latent:
            if name not in self.score_names and name in message:
                return f"{cause} Name every score that it uses in calibrate ({name})."
        return cause


def build_unused_score_error(score_names: list[str]) -> InputError:
    return InputError(
        "The function's estimates do not depend on the scores. It must fit its model to the table "
        f"that it receives, and use the column {format_list(score_names)} of that table. A column "
        "that was derived from a score beforehand cannot be corrected.",
        code="score_not_used",
    )
