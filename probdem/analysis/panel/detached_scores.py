"""Detect a score that has lost the link to its draws, and so would enter a model uncorrected."""

import re
from collections.abc import Collection, Iterable
from functools import cache

import numpy as np
import pandas as pd

from probdem import catalog
from probdem.analysis.panel.panel import Panel
from probdem.errors import InputError
from probdem.messages import format_function, format_option

# The key in `DataFrame.attrs` of the columns that `attach` has added to this table or its source.
SCORE_NAMES_KEY = "probdem_scores"
_SCORE_SUFFIX = re.compile(r"(_[12])?(_(lag|lead)\d+)?$")
_COMPARED_DECIMALS = 9  # allows for a round trip through a text file
_MIN_MATCHING_VALUES = 3  # a measured variable can equal a score of exactly 0 or 1


def reject_detached_scores(panel: Panel, names: Iterable[str]) -> None:
    """Raise an error if one of the columns `names` holds posterior means, but is not attached."""
    recorded_names = panel.data.attrs.get(SCORE_NAMES_KEY, ())
    released_names = _list_released_measures(panel)
    for name in names:
        if name not in panel.data or name in panel.scores:
            continue
        if name in recorded_names or _has_released_means(panel, name, released_names):
            raise InputError(
                f"The column {name} holds a score's posterior means without its draws, so it "
                f"would not be corrected. Pass the panel itself to {format_function('attach')}, "
                f"not its data, or drop {name} and attach its measure again. "
                f"{format_option('method', 'mean')} gives the uncorrected fit.",
                code="detached_score",
            )


def _list_released_measures(panel: Panel) -> Collection[str]:
    version, source = panel.release or (None, None)
    if source is None:
        return _list_shipped_measures(version)
    return catalog.open_release(version, source).measures


@cache  # parsing a descriptor takes a tenth as long as a fit
def _list_shipped_measures(version: str | None) -> frozenset[str]:
    return frozenset(catalog.open_release(version).measures)


def _has_released_means(panel: Panel, name: str, released_names: Collection[str]) -> bool:
    """A merge or a file drops `attrs`, but a released measure is recognizable by its values."""
    column, measure_name = panel.data[name], _SCORE_SUFFIX.sub("", name)
    if not isinstance(column, pd.Series) or column.dtype.kind != "f":
        return False
    release = panel.release or (None, None)
    if measure_name not in released_names:
        return False
    values = np.unique(column.dropna().to_numpy(float).round(_COMPARED_DECIMALS))
    is_match = np.isin(values, catalog.load(measure_name, *release).mean.round(_COMPARED_DECIMALS))
    return bool(is_match.sum() >= max(_MIN_MATCHING_VALUES, len(values) / 2))
