"""An estimate across the plausible error models of a published summary."""

import pandas as pd
from matplotlib.figure import Figure

from probdem.analysis import Fit
from probdem.errors import InputError
from probdem.plots.estimates import select_terms
from probdem.plots.style import BLUE, GREEN, RED, remove_outer_spines

_COLOR_BY_KIND = {"dynamic": BLUE, "independent": RED, "classical": GREEN}
_REQUIRED_COLUMNS = {"measure", "kind", "persistence", "reported", "term", "estimate", "conf_low"}


def sensitivity(
    fit: Fit | pd.DataFrame, term: str | None = None, *, title: str | None = None
) -> Figure:
    """Plot one term's estimate and interval by persistence, with a subplot for each kind of error.

    Args:
        fit: A fit with a measure built from a summary, or the table from its `sensitivity()`.
        term: By default, the first term that is not the intercept.
        title: The figure's title.

    Returns:
        The figure, with a row of subplots for each such measure. A ring marks the error model that
        the fit reports.

    Examples:
        >>> import probdem.demo
        >>> data = probdem.demo.fertility_panel().query("year > 2000")
        >>> summary = probdem.load("democracy").summary().query("year > 2000")
        >>> score = probdem.Draws.from_summary(
        ...     "score", summary, mean="mean", sd="sd", country="cow", system="cow", draws=40
        ... )
        >>> panel = probdem.attach(data, score, country="iso3", system="iso3")
        >>> sensitivity(probdem.regress("fertility ~ score", panel)).axes[0].get_ylabel()
        'Estimate for score'
    """
    table = fit.sensitivity() if isinstance(fit, Fit) else fit
    if not isinstance(table, pd.DataFrame) or not _REQUIRED_COLUMNS.issubset(table):
        raise InputError(
            "fit must be a fit, or the table that its sensitivity() returns.",
            code="invalid_argument",
        )
    term = select_terms(table, term)[0]
    table = table[table["term"] == term]
    measures, kinds = list(table["measure"].unique()), list(table["kind"].unique())
    figure = Figure(figsize=(2 + 2.4 * len(kinds), 0.6 + 2.8 * len(measures)), layout="constrained")
    grid = figure.subplots(len(measures), len(kinds), sharey=True, squeeze=False)
    for measure, subplots in zip(measures, grid, strict=True):
        subplots[0].set_ylabel(f"Estimate for {term}", parse_math=False)
        for kind, axes in zip(kinds, subplots, strict=True):
            rows = table[(table["measure"] == measure) & (table["kind"] == kind)]
            color, reported = _COLOR_BY_KIND[kind], rows[rows["reported"]]
            axes.vlines(rows["persistence"], rows["conf_low"], rows["conf_high"], color)
            axes.plot(rows["persistence"], rows["estimate"], "o-", color=color, markersize=4)
            axes.scatter(
                reported["persistence"], reported["estimate"], 130, "none", edgecolors="black"
            )
            suffix = ": ruled out" if rows.empty else ""
            axes.set_title(f"{measure} as {kind}{suffix}", fontsize="medium")
            axes.set_xlabel("Persistence of errors")
            axes.locator_params("x", nbins=3)
            remove_outer_spines(axes)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure
