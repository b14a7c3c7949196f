"""Resolve the option `subset` to the rows that a model may use."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from probdem.analysis.formula.reader import PanelReader
from probdem.analysis.panel import Panel
from probdem.analysis.panel.panel import Subset
from probdem.errors import InputError
from probdem.expressions import parse_expression


def apply_subset(panel: Panel, subset: Any) -> Panel:
    """Return `panel` with all its rows, so that lags can be formed, and `subset` recorded.

    A score in a condition is its posterior mean. That is a function of the observed evidence, so
    the selected rows' posterior remains valid, and every draw and method uses the same rows.
    """
    if subset is None:
        return panel
    if isinstance(subset, str):
        subset = _evaluate_condition(panel, subset)
    elif not isinstance(subset, Subset):
        subset = Subset(_read_mask(panel, subset))
    if not subset.mask.any():
        raise InputError(f"No row is in {subset.format_label()}.", code="no_rows")
    return replace(panel, subset=subset)


def _evaluate_condition(panel: Panel, text: str) -> Subset:
    expression = parse_expression(text)
    scores = tuple(name for name in expression.variables if name in panel.scores)
    panel.check(list(scores))
    result = expression.evaluate(PanelReader(panel).read_inputs(expression))
    is_numeric = isinstance(result, np.ndarray) and result.shape == (len(panel.data),)
    if not is_numeric or not np.isin(result[~np.isnan(result)], (0, 1)).all():
        raise InputError(
            f"subset must be true or false in each row, as 'year >= 1990' is; got {text!r}.",
            code="invalid_argument",
        )
    return Subset(result == 1, " ".join(text.split()), scores)


def _read_mask(panel: Panel, mask: Any) -> np.ndarray:
    """A missing value is false."""
    if np.shape(mask) != (len(panel.data),) or types.infer_dtype(np.asarray(mask)) != "boolean":
        raise InputError(
            "subset must be a condition, such as 'year >= 1990', or a boolean mask with a value "
            f"for each of the panel's {len(panel.data):,} rows.",
            code="invalid_argument",
        )
    if isinstance(mask, pd.Series) and not mask.index.equals(panel.data.index):
        raise InputError(
            "subset must have the index of panel.data, in the same order.", code="misaligned_panel"
        )
    return np.array(pd.array(np.asarray(mask), "boolean").fillna(False), bool)
