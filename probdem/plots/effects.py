"""A fit's predictions, or one variable's slope, across the values of another variable."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probdem.analysis import Fit
from probdem.analysis.results.effects.focal_variables import MAX_DISCRETE_VALUES, SLOPE_LABEL
from probdem.family_specs import FAMILY_SPECS
from probdem.plots.style import COLORS, MARKERS, add_legend, remove_outer_spines

_LINE_STYLES = ("-", "--", "-.", ":")
_MAX_HORIZONTAL_TICK_LABELS = 10


def predictions(
    fit: Fit,
    across: str,
    *,
    at: Mapping[str, Any] | None = None,
    by: str | None = None,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
) -> Figure:
    """Plot the average predicted outcome, such as a probability, across a variable's values.

    Args:
        fit: A fit from `regress`.
        across: The variable on the horizontal axis. A gray histogram shows its distribution.
        at: Values of other variables, with a line for each combination. Values of `across` replace
            the default ones.
        by: A column, with a line for each of its groups of rows.
        level: The confidence level.
        labels: The text to print for a variable or the outcome.
        title: The figure's title.

    Returns:
        The figure, which shows the table of `fit.average_predictions`.

    Examples:
        >>> import probdem.demo
        >>> data = probdem.demo.fertility_panel().eval("recent = year >= 1990")
        >>> panel = probdem.attach(data, "democracy", country="iso3", system="iso3")
        >>> fit = probdem.regress("fertility ~ democracy * recent", panel)
        >>> len(predictions(fit, "democracy", at={"recent": [False, True]}).axes[0].lines)
        2
    """
    grid, labels = {across: fit.range_of(across)} | dict(at or {}), labels or {}
    outcome, family = fit.glance()[["outcome", "family"]]
    prefix = "Probability of" if FAMILY_SPECS[family].distribution == "binomial" else "Predicted"
    y_label = f"{prefix} {labels.get(outcome, outcome)}"
    table = fit.average_predictions(grid, by=by, level=level)
    key_columns = [*grid, by] if by else list(grid)
    return _plot_effect_table(fit, table, key_columns, y_label, level, labels, title)


def slopes(
    fit: Fit,
    variable: str,
    across: str,
    *,
    at: Mapping[str, Any] | None = None,
    by: str | None = None,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
) -> Figure:
    """Plot a variable's average slope across the values of another: an interaction plot.

    Args:
        fit: A fit from `regress`.
        variable: The variable whose slope is plotted, on the outcome's scale.

    The other arguments are as in `predictions`.

    Returns:
        The figure, which shows the table of `fit.average_slopes`.

    Examples:
        >>> import probdem.demo
        >>> data = probdem.demo.fertility_panel().eval("recent = year >= 1990")
        >>> panel = probdem.attach(data, "democracy", country="iso3", system="iso3")
        >>> fit = probdem.regress("fertility ~ democracy * recent", panel)
        >>> slopes(fit, "democracy", "recent").axes[0].get_xlabel()
        'recent'
    """
    grid, labels = {across: fit.range_of(across)} | dict(at or {}), labels or {}
    table = fit.average_slopes(variable, at=grid, by=by, level=level)
    name, contrasts = labels.get(variable, variable), table["contrast"].unique()
    key_columns = [*grid, by] if by else list(grid)
    if len(contrasts) > 1:
        y_label = f"Effect of {name}"
        key_columns.append("contrast")
    elif contrasts[0] == SLOPE_LABEL:
        y_label = f"Slope of {name}"
    else:
        y_label = f"Effect of {name} ({contrasts[0]})"
    figure = _plot_effect_table(fit, table, key_columns, y_label, level, labels, title)
    figure.axes[0].axhline(0, color="0.6", linewidth=0.8, zorder=0)
    return figure


def _plot_effect_table(
    fit: Fit,
    table: pd.DataFrame,
    key_columns: list[str],
    y_label: str,
    level: float,
    labels: Mapping[str, str],
    title: str | None,
) -> Figure:
    """The first of `key_columns` is the horizontal axis, and the others define the series."""
    across, *series_columns = key_columns
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes = figure.subplots()
    x_values, observed = list(table[across].unique()), fit.values_of(across)
    is_continuous = len(x_values) > MAX_DISCRETE_VALUES and observed.dtype.kind == "f"
    groups = list(table.groupby(series_columns, sort=False)) if series_columns else [((), table)]
    handles = []
    for index, (_, rows) in enumerate(groups):
        rows = rows.sort_values(across) if is_continuous else rows
        color, bounds = COLORS[index % len(COLORS)], (rows["conf_low"], rows["conf_high"])
        if is_continuous:
            axes.fill_between(rows[across], *bounds, color=color, alpha=0.18, linewidth=0)
            line_style = _LINE_STYLES[index % len(_LINE_STYLES)]
            handles += axes.plot(rows[across], rows["estimate"], color=color, linestyle=line_style)
        else:
            offset = (index - (len(groups) - 1) / 2) * 0.4 / len(groups)
            positions = rows[across].map(x_values.index) + offset
            axes.vlines(positions, *bounds, color)
            marker = MARKERS[index % len(MARKERS)]
            handles += axes.plot(positions, rows["estimate"], marker, color=color)
    if is_continuous:
        _draw_histogram(axes, observed.to_numpy(), min(x_values), max(x_values))
    else:
        ticks = [f"{value:g}" if isinstance(value, float) else str(value) for value in x_values]
        rotation = 90 if len(ticks) > _MAX_HORIZONTAL_TICK_LABELS else 0
        axes.set_xticks(range(len(ticks)), ticks, parse_math=False, rotation=rotation)
        axes.set_xlim(-0.5, len(ticks) - 0.5)
    axes.set_xlabel(labels.get(across, across), parse_math=False)
    axes.set_ylabel(f"{y_label}\nwith {100 * level:g}% interval", parse_math=False)
    axes.set_title(title or "", parse_math=False)
    remove_outer_spines(axes)
    if len(groups) > 1:
        names = [labels.get(column, column) for column in series_columns]
        legend_labels = [
            ", ".join(f"{name}: {value}" for name, value in zip(names, key, strict=True))
            for key, _ in groups
        ]
        add_legend(figure, handles, legend_labels)
    return figure


def _draw_histogram(axes: Axes, observed: np.ndarray, x_min: float, x_max: float) -> None:
    """Extend the vertical axis downward by 10%, and draw the histogram in that margin."""
    counts, edges = np.histogram(observed, 40, (x_min, x_max))
    heights = 0.1 * counts / counts.max(initial=1)
    bottom, top = axes.get_ylim()
    axes.stairs(heights, edges, fill=True, color="0.8", transform=axes.get_xaxis_transform())
    axes.set(xlim=(x_min, x_max), ylim=(bottom - 0.1 * (top - bottom), top))
    axes.set_yticks([tick for tick in axes.get_yticks() if bottom <= tick <= top])
