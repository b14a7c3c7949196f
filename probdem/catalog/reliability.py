"""The reliability of a measure: the share of its variance that is signal, under its posterior."""

from typing import Any

import numpy as np
import pandas as pd

from probdem import countries
from probdem.catalog.descriptor import get_system
from probdem.draws import Draws

DESCRIPTION = (
    "This is the share of the scores' variance that is signal and not measurement error, if the "
    "model is right."
)


def compute_reliability(values: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Return signal / (signal + error) for `values` (rows, draws); NaN if both are 0.

    Each draw is centered, within `groups` (rows,) if given. Then error is the average of the rows'
    variances over draws, and signal = max(mean(row mean²) - error / draws, 0). The subtracted term
    is the Monte Carlo variance of a row mean.
    """
    if groups is None:
        centered = values - values.mean(axis=0)
    else:
        centered = values - pd.DataFrame(values).groupby(groups).transform("mean").to_numpy()
    error = centered.var(axis=1, ddof=1).mean()
    signal = max(np.mean(centered.mean(axis=1) ** 2) - error / values.shape[1], 0)
    return float(signal / (signal + error)) if signal + error > 0 else np.nan


def summarize_reliability(draws: Draws) -> dict[str, float | None]:
    """Return the `overall` and `within_states` reliability; None where the scores do not vary."""
    shares = {
        "overall": compute_reliability(draws.values),
        "within_states": compute_reliability(draws.values, draws.grid.unit_indices),
    }
    return {name: None if np.isnan(share) else round(share, 3) for name, share in shares.items()}


def format_reliability(shares: dict[str, float | None], measure: dict[str, Any]) -> str:
    """`measure` is the measure's entry in the descriptor."""
    groups = "units" if get_system(measure) == countries.UNIT else "states"
    overall, within_states = (
        "unknown" if shares[name] is None else f"{shares[name]:.2f}"
        for name in ("overall", "within_states")
    )
    return f"{overall} overall and {within_states} within {groups}"
