"""Nonlinear operators on each unit's series: a user's function, and lasting transitions."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from probdem.draws.grid import YearGrid
from probdem.draws.keys import format_key
from probdem.draws.operators import Operator
from probdem.draws.pickling import FunctionPicklingMixin
from probdem.draws.protocol import Measure
from probdem.errors import AnalysisWarning, InputError, emit_warning
from probdem.messages import format_list, select_message


def iter_series(grid: YearGrid) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each unit's rows in order of year, and a mask of those whose result they determine.

    A state with two codes in one year has a second series, which determines the other code's row.
    """
    for row_by_year in grid.row_indices:
        rows = row_by_year[row_by_year >= 0]
        yield rows, np.ones(len(rows), bool)
    cell_rows = grid.row_indices[grid.unit_indices, grid.year_indices]
    for row in np.flatnonzero(cell_rows != np.arange(len(cell_rows))):
        row_by_year = grid.row_indices[grid.unit_indices[row]].copy()
        row_by_year[grid.year_indices[row]] = row
        rows = row_by_year[row_by_year >= 0]
        yield rows, rows == row


def warn_of_year_gaps(measure: Measure) -> None:
    has_row = measure.grid.row_indices >= 0
    spell_counts = (np.diff(has_row.astype(int), prepend=0) == 1).sum(axis=1)
    if (spell_counts > 1).any():
        rows = measure.grid.row_indices[spell_counts > 1].max(axis=1)
        option = select_message("with_years=True", r="with_years = TRUE")
        message = (
            f"{measure.name} has gaps in the years of {measure.system} "
            f"{format_list(measure.keys[measure.system].iloc[rows], 5)}, so adjacent rows are not "
            f"always adjacent years. With {option}, the function also receives the years."
        )
        emit_warning(AnalysisWarning(message, code="year_gaps"))


class SeriesOperator(Operator):
    is_linear = is_causal = False

    @abstractmethod
    def transform_unit(self, values: np.ndarray, years: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Map one unit's `values` (years, draws), which are the source's `rows`, to that shape."""

    def __call__(self, grid: YearGrid, values: np.ndarray) -> np.ndarray:
        result = np.empty(values.shape)
        for rows, is_determined in iter_series(grid):
            years = grid.year_indices[rows] + grid.first_year
            series = self.transform_unit(values[rows], years, rows)
            result[rows[is_determined]] = series[is_determined]
        return result


@dataclass(frozen=True, eq=False)
class SeriesFunction(FunctionPicklingMixin, SeriesOperator):
    function: Callable[..., Any]
    keys: pd.DataFrame  # of the source, for error messages
    with_years: bool
    is_reproducible = False  # the function may be random, or read variables that change
    suffix = "transformed"
    description = "a user's function of each unit's series of"

    def transform_unit(self, values: np.ndarray, years: np.ndarray, rows: np.ndarray) -> np.ndarray:
        series = f"the series that starts at {format_key(self.keys, rows[0])}"
        try:
            output = self.function(values, years) if self.with_years else self.function(values)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The function failed on {series}: {type(error).__name__}: {error}",
                code="series_function_failed",
            ) from error
        try:
            result = np.asarray(output, float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The function must return numbers, but did not for {series}: {error}",
                code="invalid_series_output",
            ) from error
        if result.shape != values.shape:
            raise InputError(
                f"The function must return the shape that it receives, years x draws. For "
                f"{series} that is {values.shape}, but it returned the shape {result.shape}.",
                code="invalid_series_output",
            )
        is_invalid = ~np.isfinite(result).all(axis=1) & ~np.isnan(result).all(axis=1)
        if is_invalid.any():
            raise InputError(
                f"The function returned missing or infinite values in some draws of "
                f"{format_key(self.keys, rows[is_invalid][0])}. A row must be finite in every "
                "draw, or missing in every draw.",
                code="invalid_series_output",
            )
        return result


@dataclass(frozen=True)
class Transition(SeriesOperator):
    """See `Draws.derive_transition` for the rule."""

    threshold: float
    min_years: int
    direction: str
    suffix = "transition"

    @property
    def description(self) -> str:
        side = "above" if self.direction == "up" else "at or below"
        return (
            f"the first transition to {self.min_years} or more years {side} {self.threshold:g} in"
        )

    def transform_unit(self, values: np.ndarray, years: np.ndarray, rows: np.ndarray) -> np.ndarray:
        is_beyond = (values > self.threshold) == (self.direction == "up")
        starts_beyond = self._find_lasting_starts(is_beyond, years)
        starts_origin = self._find_lasting_starts(~is_beyond, years)
        # Before the first lasting spell beyond the threshold, a single year suffices.
        starts_origin |= ~is_beyond & ~np.logical_or.accumulate(starts_beyond)
        was_at_risk = np.logical_or.accumulate(starts_origin)
        return np.asarray(np.logical_or.accumulate(starts_beyond & was_at_risk) | ~was_at_risk[-1])

    def _find_lasting_starts(self, is_on_side: np.ndarray, years: np.ndarray) -> np.ndarray:
        """Return True where this and the next `min_years` - 1 calendar years are on the side."""
        start_count = max(len(years) - self.min_years + 1, 0)
        is_consecutive = years[self.min_years - 1 :] - years[:start_count] == self.min_years - 1
        starts = np.zeros_like(is_on_side)
        starts[:start_count] = is_consecutive[:, None]
        for offset in range(min(self.min_years, len(years))):
            starts[:start_count] &= is_on_side[offset : offset + start_count]
        return starts

    def build_arguments(
        self, source: Measure, rows: np.ndarray, values: np.ndarray
    ) -> dict[str, Any]:
        means, probabilities = values.mean(axis=1), np.empty(len(values))
        for series_rows, is_determined in iter_series(source.grid):
            increments = np.diff(means[series_rows], prepend=means[series_rows[0]])
            probabilities[series_rows[is_determined]] = increments[is_determined].clip(0)
        details = pd.DataFrame({"p_transition": probabilities})
        return super().build_arguments(source, rows, values) | {"details": details}
