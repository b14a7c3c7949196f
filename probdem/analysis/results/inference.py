"""t tests and confidence intervals, in the columns of `Fit.tidy`."""

import numpy as np
import pandas as pd
from scipy import special

from probdem.analysis.estimators.estimates import Estimates, Inference
from probdem.errors import InputError

_MAX_DF = 1e12  # represents infinite df, which is a normal distribution


def build_inference_table(inference: Inference, level: float) -> pd.DataFrame:
    """Return two-sided t tests, and the intervals estimate ± t(df, (1 + level) / 2) std_error.

    With several error models, the interval spans their intervals, and the test is the least
    significant one. If their signs differ, a model between them gives 0, so the p-value is 1.
    A row whose df is NaN has no test or interval.
    """
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise InputError(
            f"level must be between 0 and 1, such as 0.95; got {level!r}.", code="invalid_argument"
        )
    estimate, std_error, df, estimates, std_errors = inference
    df = np.minimum(df, _MAX_DF)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = np.where(np.isnan(df), np.nan, estimates / std_errors)
    statistic = np.clip(0, statistics.min(axis=0), statistics.max(axis=0))
    margins = special.stdtrit(df, (1 + level) / 2) * std_errors
    return pd.DataFrame(
        {
            "estimate": estimate,
            "std_error": std_error,
            "statistic": statistic,
            "p_value": 2 * special.stdtr(df, -np.abs(statistic)),
            "conf_low": (estimates - margins).min(axis=0),
            "conf_high": (estimates + margins).max(axis=0),
        }
    )


def tabulate_combinations(
    estimates: Estimates, weights: np.ndarray, level: float, terms: list[str]
) -> pd.DataFrame:
    """Return the inference table of weights @ params, for `weights` of shape terms x params."""
    table = build_inference_table(estimates.infer_combinations(weights), level)
    table.insert(0, "term", terms)
    return table
