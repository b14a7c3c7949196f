"""Prevents ave() and rank() from being recomputed on other rows than those that were fitted."""

import numpy as np
import pandas as pd

from probdem import columns
from probdem.analysis.formula import Design
from probdem.analysis.formula.reader import PanelReader
from probdem.analysis.panel import Panel
from probdem.analysis.results.effects.focal_variables import list_predictor_expressions
from probdem.errors import InputError
from probdem.expressions import Expression
from probdem.expressions.functions import ACROSS_ROWS
from probdem.expressions.syntax import Call, walk_tree


def require_complete_groups(
    design: Design, panel: Panel, positions: np.ndarray, assigned_names: set[str]
) -> None:
    """Require that each group of a cross-row call is new, or has exactly its fitted rows.

    `positions` locates the rows of the new `panel` in the fitted one, with -1 for other rows.
    rank() has a single group.
    """
    fitted_count = len(design.panel.data)
    is_retained = np.isin(np.arange(fitted_count), positions)
    for expression in list_predictor_expressions(design):
        if expression.label in assigned_names or expression.label in panel.data:
            continue
        for node in walk_tree(expression.tree):
            if not isinstance(node, Call) or node.function not in ACROSS_ROWS:
                continue
            codes = _encode_groups(node, design.panel, panel)
            fitted_codes, new_codes = np.split(codes, [fitted_count])
            lacks_rows = np.isin(new_codes, fitted_codes[~is_retained])
            adds_rows = (positions < 0) & np.isin(new_codes, fitted_codes)
            if ((lacks_rows | adds_rows) & (new_codes >= 0)).any():
                raise InputError(
                    f"{expression.label} would be computed from other rows than in the fit, so its "
                    "coefficient would not apply. Pass all the rows of the fitted panel, or give "
                    f"its values in a column named {expression.label!r}.",
                    code="sample_dependent_term",
                )


def _encode_groups(call: Call, *panels: Panel) -> np.ndarray:
    """Return the group of each row of the concatenated `panels`, or -1 if it is missing."""
    codes = np.zeros(sum(len(panel.data) for panel in panels), int)
    for argument in call.arguments[1:]:
        expression = Expression(call.function, argument)
        values = [
            expression.evaluate({name: reader.read_values(name) for name in expression.names})
            for reader in map(PanelReader, panels)
        ]
        groups = pd.concat(map(pd.Series, values))
        codes = columns.combine_codes(codes, columns.factorize_values(groups)[0])
    return codes
