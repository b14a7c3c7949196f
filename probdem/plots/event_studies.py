"""An event study's effects against the years since the transition."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from probdem.analysis import Fit
from probdem.analysis.results.event_study import get_event_study_report
from probdem.errors import InputError
from probdem.plots.style import COLORS, MARKERS, add_legend, remove_outer_spines


def event_study(
    fits: Fit | Mapping[str, Fit], *, level: float = 0.95, title: str | None = None
) -> Figure:
    """Plot the effect at each horizon with its interval. A hollow point marks the reference.

    Args:
        fits: A result of `fit_event_study`, or a dict of them by label.
        level: The confidence level.
        title: The figure's title.
    """
    fit_by_label = dict(fits) if isinstance(fits, Mapping) else {"": fits}
    if not fit_by_label or not all(isinstance(fit, Fit) for fit in fit_by_label.values()):
        raise InputError("fits must be a fit or a dict of fits.", code="invalid_argument")
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color="0.6", linewidth=0.8)
    axes.axvline(-0.5, color="0.6", linewidth=0.8, linestyle="--")
    handles = []
    for index, fit in enumerate(fit_by_label.values()):
        spec, table = get_event_study_report(fit.result).spec, fit.tidy(level)
        offset = (index - (len(fit_by_label) - 1) / 2) * 0.5 / len(fit_by_label)
        color, marker = COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)]
        axes.vlines(table["horizon"] + offset, table["conf_low"], table["conf_high"], color)
        handles += axes.plot(table["horizon"] + offset, table["estimate"], marker, color=color)
        axes.plot(spec.reference + offset, 0, marker, color=color, markerfacecolor="white")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.set_xlabel("Years since the transition")
    axes.set_ylabel(f"Effect on {spec.outcome}, with {100 * level:g}% interval", parse_math=False)
    axes.set_title(title or "", parse_math=False)
    remove_outer_spines(axes)
    if len(fit_by_label) > 1:
        add_legend(figure, handles, list(map(str, fit_by_label)))
    return figure
