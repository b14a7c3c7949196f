"""A dot-and-whisker plot of estimates, with one row for each term."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from probdem.analysis import Fit
from probdem.analysis.results.effects.focal_variables import to_list
from probdem.analysis.results.summary.tables import build_row_labels
from probdem.analysis.results.term_alignment import align_terms
from probdem.errors import InputError
from probdem.messages import format_list
from probdem.plots.style import COLORS, MARKERS, add_legend, remove_outer_spines

_REQUIRED_COLUMNS = {"term", "estimate", "conf_low", "conf_high"}


def coefficients(
    fits: Fit | Mapping[str, Fit] | pd.DataFrame,
    terms: str | Sequence[str] | None = None,
    *,
    level: float = 0.95,
    title: str | None = None,
) -> Figure:
    """Plot estimates with their confidence intervals, for one fit or several.

    Args:
        fits: A fit, a dict of fits, or a table from `compare`, `tidy` or `average_slopes`.
        terms: The terms to plot, in this order. By default all except the intercept.
        level: The confidence level. For a table, the level that it was computed with.
        title: The figure's title.

    Returns:
        The figure.

    Examples:
        >>> import probdem.demo
        >>> data = probdem.demo.fertility_panel()
        >>> panel = probdem.attach(data, "democracy", country="iso3", system="iso3")
        >>> figure = coefficients(probdem.regress("fertility ~ democracy", panel).compare())
        >>> figure.axes[0].get_xlabel()
        'Estimate and 95% interval'
    """
    table = _build_estimate_table(fits, level)
    if isinstance(fits, Mapping):
        spellings = align_terms(fits.values())
        table["term"] = table["term"].map(spellings)
        terms = [spellings.get(term, term) for term in to_list(terms)]
    terms = select_terms(table, terms)
    groups = list(table[table["term"].isin(terms)].groupby("method", sort=False))

    height = 1.5 + len(terms) * (0.25 + 0.17 * len(groups))
    figure = Figure(figsize=(7, height), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="0.6", linewidth=0.8)
    handles = []
    for index, (_, rows) in enumerate(groups):
        offset = (index - (len(groups) - 1) / 2) * 0.7 / len(groups)
        positions = rows["term"].map(terms.index) + offset
        color, marker = COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)]
        axes.hlines(positions, rows["conf_low"], rows["conf_high"], color)
        handles += axes.plot(rows["estimate"], positions, marker, color=color)
    axes.set_yticks(range(len(terms)), terms, parse_math=False)
    axes.set_ylim(len(terms) - 0.5, -0.5)
    axes.set_xlabel(f"Estimate and {100 * level:g}% interval")
    axes.set_title(title or "", parse_math=False)
    remove_outer_spines(axes)
    if len(groups) > 1:
        add_legend(figure, handles, [str(name) for name, _ in groups])
    return figure


def select_terms(table: pd.DataFrame, terms: str | Sequence[str] | None) -> list[str]:
    """Validate `terms`. By default, return all but the intercept, unless it is the only term."""
    known_terms = list(table["term"].unique())
    requested_terms = [terms] if isinstance(terms, str) else list(terms or [])
    if unknown_terms := [term for term in requested_terms if term not in known_terms]:
        raise InputError(
            f"There is no term {format_list(unknown_terms)}. The terms are "
            f"{format_list(known_terms, 20)}.",
            code="unknown_term",
        )
    slope_terms = [term for term in known_terms if term not in ("Intercept", "(Intercept)")]
    return requested_terms or slope_terms or known_terms


def _build_estimate_table(
    fits: Fit | Mapping[str, Fit] | pd.DataFrame, level: float
) -> pd.DataFrame:
    if isinstance(fits, Fit):
        fits = {fits.method: fits}
    if isinstance(fits, Mapping) and fits and all(isinstance(fit, Fit) for fit in fits.values()):
        return pd.concat(fit.tidy(level).assign(method=name) for name, fit in fits.items())
    if isinstance(fits, pd.DataFrame) and _REQUIRED_COLUMNS.issubset(fits):
        table = fits.assign(term=build_row_labels(fits))
        return table if "method" in table else table.assign(method="")
    raise InputError(
        "fits must be a fit, a dict of fits, or a table from compare() or tidy().",
        code="invalid_argument",
    )
