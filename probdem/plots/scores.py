"""A measure over time: for selected states, or averaged over all states."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from probdem import countries
from probdem.draws import Draws
from probdem.draws.matching import find_unit_rows, find_year_rows
from probdem.errors import InputError
from probdem.plots.style import BLUE, remove_outer_spines

_MAX_COLUMNS = 3
_MAX_SUBPLOTS = 60


def series(
    draws: Draws,
    states: str | int | Sequence[str | int] | None = None,
    *,
    system: str = "name",
    years: tuple[int, int] | None = None,
) -> Figure:
    """Plot each unit's posterior mean, with 50% and 90% credible bands, in its own subplot.

    `states` has names or codes in `system`, or the labels of a measure of other units, such as a
    group average. By default, every unit of `draws` is plotted.
    """
    if states is None:
        is_in_years = find_year_rows(draws, years)
        state_list = draws.keys[draws.system][is_in_years].unique().tolist()
        system = draws.system
    else:
        state_list = [states] if isinstance(states, str | int) else list(states)
    if not 1 <= len(state_list) <= _MAX_SUBPLOTS:
        raise InputError(
            f"states must name 1 to {_MAX_SUBPLOTS} units to plot; there are {len(state_list)}.",
            code="invalid_argument",
        )
    column_count = min(len(state_list), _MAX_COLUMNS)
    row_count = math.ceil(len(state_list) / column_count)
    figure = Figure(figsize=(3 + 2.4 * column_count, 0.6 + 2.4 * row_count), layout="constrained")
    grid = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, state in zip(grid, state_list, strict=False):
        if draws.system == countries.UNIT:
            keys = draws.keys[find_unit_rows(draws, state, None) & find_year_rows(draws, years)]
            title = state
        else:
            keys = _find_state_rows(draws, state, system, years)
            title = countries.get_state_names(keys["cow"], keys["year"])[-1]
        if len(keys):
            _draw_credible_bands(axes, keys["year"].to_numpy(), draws.values[keys.index])
        axes.set_title(str(title), parse_math=False)
    for axes in grid[len(state_list) :]:
        axes.set_visible(False)
    figure.supylabel(f"{draws.name}, with 50% and 90% bands", fontsize="medium")
    return figure


def waves(draws: Draws, *, years: tuple[int, int] | None = None) -> Figure:
    """Plot the average over states, computed within each draw: the paper's waves of democracy."""
    row_years = draws.keys["year"]
    is_selected = row_years.between(*years) if years else row_years.notna()
    if not is_selected.any():
        raise InputError(
            f"years must overlap {row_years.min()}-{row_years.max()}, which {draws.name} covers; "
            f"got {years}.",
            code="no_rows",
        )
    values = pd.DataFrame(draws.values[is_selected])
    averages = values.groupby(row_years[is_selected].to_numpy()).mean()
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    _draw_credible_bands(axes, averages.index.to_numpy(), averages.to_numpy())
    axes.set_ylabel(f"Average {draws.name}, with 50% and 90% bands")
    return figure


def _find_state_rows(
    draws: Draws, state: str | int, system: str, years: tuple[int, int] | None
) -> pd.DataFrame:
    """Return the state's cow and year, indexed by the row of `draws` and sorted by year."""
    first_year, last_year = years or (draws.keys["year"].min(), draws.keys["year"].max())
    year_range = np.arange(first_year, last_year + 1)
    matches = countries.match_codes([state] * len(year_range), year_range, system, draws.date)
    if (matches["reason"] == countries.UNKNOWN).all() and matches["hint"].isna().all():
        raise InputError(f"No state has the {system} {state!r}.", code="unknown_state")
    state_keys = matches[["cow"]].assign(year=year_range).dropna().astype(int)
    keys = draws.keys[["year"]].assign(cow=draws.cow).reset_index().merge(state_keys)
    if keys.empty:
        hints = matches["hint"].dropna()
        hint = f" ({hints.iloc[-1]})" if len(hints) and matches["cow"].isna().all() else ""
        raise InputError(
            f"{draws.name} has no score for {state!r} in {first_year}-{last_year}{hint}.",
            code="no_rows",
        )
    return keys.set_index("index").sort_values("year")


def _draw_credible_bands(axes: Axes, years: np.ndarray, values: np.ndarray) -> None:
    """Draw the mean and quantiles of `values` (years x draws), with gaps in missing years."""
    year_range = np.arange(years.min(), years.max() + 1)
    lines = np.full((5, len(year_range)), np.nan)
    lines[:, years - years.min()] = [
        values.mean(axis=1),
        *np.quantile(values, [0.05, 0.25, 0.75, 0.95], axis=1),
    ]
    mean, q05, q25, q75, q95 = lines
    for lower, upper in ((q05, q95), (q25, q75)):
        axes.fill_between(year_range, lower, upper, color=BLUE, alpha=0.2, linewidth=0)
    axes.plot(year_range, mean, color=BLUE, marker=".", markersize=2.5, linewidth=1.2)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    remove_outer_spines(axes)
