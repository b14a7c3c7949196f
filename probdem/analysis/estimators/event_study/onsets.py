"""Each unit's onset, its first treated year, in each draw.

An onset is +inf for a unit that is never treated, and -inf for one that is treated from its first
year, whose date is unknown.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from probdem import columns
from probdem.analysis.panel import Panel
from probdem.draws import Draws
from probdem.draws.grid import YearGrid
from probdem.draws.series import Transition
from probdem.errors import InputError
from probdem.messages import format_function


@dataclass(frozen=True, eq=False)
class Onsets:
    """The treatment's series, which cover all years of its measure, not only the panel's."""

    series_indices: np.ndarray  # (panel rows,), into `years`; -1 where the treatment is missing
    years: np.ndarray  # (series, draws)
    reversal_count: float  # the expected number of series that return to 0

    def select_draws(self, draws: np.ndarray) -> Self:
        return replace(self, years=self.years[:, draws])


def read_onsets(panel: Panel, treatment: str, *, at_mean: bool = False) -> Onsets:
    """Read the onsets of a score, or of an ordinary column, which has a single draw.

    `at_mean` gives a score the single draw that its posterior mean implies.
    """
    if treatment not in panel.scores:
        return _read_column_onsets(panel, treatment)
    score = panel.scores[treatment]
    measure, (rows,) = score.measure, score.rows
    values = _classify_means(measure) if at_mean else measure.values
    years, reversal_count = _find_onsets(treatment, measure.grid, values)
    series_indices = np.where(rows >= 0, measure.grid.unit_indices[rows], -1)
    return Onsets(series_indices, years - panel.lookups[treatment].shift, reversal_count)


def _classify_means(measure: Draws) -> np.ndarray:
    """Apply a transition's rule to its source's means, or else take the more probable value."""
    if (derivation := measure.derivation) and isinstance(derivation.operator, Transition):
        return derivation.operator(derivation.source.grid, derivation.source.mean[:, None])
    return measure.mean[:, None] > 0.5


def _read_column_onsets(panel: Panel, treatment: str) -> Onsets:
    table = pd.DataFrame(
        {
            "unit": np.where(panel.countries[0] >= 0, panel.countries[0], np.nan),
            "year": panel.keys[0].years,
            "value": columns.to_floats(columns.get_column(panel.data, treatment)),
        }
    ).dropna()
    cells = table.drop_duplicates()
    keys = cells[["unit", "year"]].astype(int)
    if cells.empty or keys.duplicated().any():
        raise InputError(
            f"The treatment {treatment} must have one value in each unit and year.",
            code="invalid_treatment",
        )
    grid = YearGrid(keys)
    series_indices = np.full(len(panel.data), -1)
    series_indices[table.index] = pd.factorize(table["unit"])[0]
    return Onsets(series_indices, *_find_onsets(treatment, grid, cells[["value"]].to_numpy()))


def _find_onsets(treatment: str, grid: YearGrid, values: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the onsets (units, draws) of `values` (rows, draws), and the count of reversals."""
    onsets, reversal_count = np.empty((len(grid.row_indices), values.shape[1])), 0.0
    for unit, row_by_year in enumerate(grid.row_indices):
        year_indices = np.flatnonzero(row_by_year >= 0)
        series = values[row_by_year[year_indices]]
        is_treated = series == 1
        if (is_invalid := ~is_treated & (series != 0)).any():
            raise InputError(
                f"The treatment {treatment} must be 0 or 1, but has the value "
                f"{series[is_invalid][0]:g}. Make one from a score with "
                f"{format_function('derive_transition')}.",
                code="invalid_treatment",
            )
        first_years = grid.first_year + year_indices[is_treated.argmax(axis=0)]
        onsets[unit] = np.where(is_treated.any(axis=0), first_years, np.inf)
        onsets[unit, is_treated[0]] = -np.inf
        reversal_count += (is_treated[:-1] & ~is_treated[1:]).any(axis=0).mean()
    return onsets, reversal_count
