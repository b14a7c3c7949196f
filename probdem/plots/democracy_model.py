"""Figures of the democracy model, from the tables that its analyses return."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probdem.plots.style import BLUE, RED, remove_outer_spines


def surface(grid: pd.DataFrame) -> Figure:
    """Plot the table from `counterfactual`: the probability of a transfer over two variables."""
    x_column, y_column, z_column = grid.columns
    table = grid.pivot(index=y_column, columns=x_column, values=z_column)
    figure = Figure(figsize=(6.5, 5))
    axes = figure.add_subplot(projection="3d")
    axes.plot_surface(*np.meshgrid(table.columns, table.index), table.to_numpy(), cmap="viridis")
    axes.set(xlabel=x_column, ylabel=y_column, zlabel="Probability of a transfer")
    figure.subplots_adjust(0, 0.05, 0.95, 1)
    return figure


def anchoring(errors: pd.DataFrame) -> Figure:
    """Plot the table from `anchoring`: the coefficients' RMSE by the number of anchors."""
    is_fully_observed = errors["anchors"].isna()
    anchored, fully_observed = errors[~is_fully_observed], errors[is_fully_observed]
    figure = Figure(figsize=(6.5, 3.5), layout="constrained")
    axes = figure.subplots()
    for column, label, color in [
        ("rmse", "RMSE over all replications", RED),
        ("median_rmse", "RMSE of the median replication", BLUE),
    ]:
        axes.plot(anchored["anchors"].astype(int), anchored[column], "o-", color=color, label=label)
        axes.axhline(fully_observed[column].item(), color=color, linestyle=":")
    axes.set(
        xlabel="Anchoring elections (dotted: all outcomes observed)",
        ylabel="Error of the coefficients",
        yscale="log",  # without anchors, some fits diverge
    )
    axes.legend(frameon=False)
    remove_outer_spines(axes)
    return figure
