"""Tests of the strategic model against one whose voters expect a defeated leader to step down."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtr

from probdem.errors import InputError
from probdem.estimation.democracy.likelihood import MaximumLikelihood, maximum_likelihood


@dataclass(frozen=True, eq=False)
class StrategicVoting:
    """`tests` has Vuong's and Clarke's tests under each penalty. `subgroups` has the share of
    elections that the strategic model fits better, before any penalty."""

    non_strategic: MaximumLikelihood
    tests: pd.DataFrame
    subgroups: pd.DataFrame


def strategic_tests(fit: MaximumLikelihood, *, seed: int = 1) -> StrategicVoting:
    """Fit the non-strategic model to the same elections, and compare it with `fit`."""
    model = fit.model
    if not model.specification.strategic:
        raise InputError(
            f"{model.specification.name} has strategic = false. The tests require a strategic "
            "model.",
            code="unsupported_model",
        )
    alternative = replace(model, specification=model.specification.replace(strategic=False))
    alternative_fit = maximum_likelihood(alternative, seed=seed)
    differences = fit.log_lik - alternative_fit.log_lik
    extra_coefficient_count = int(model.free_mask.sum() - alternative.free_mask.sum())
    return StrategicVoting(
        alternative_fit,
        compute_non_nested_tests(differences, extra_coefficient_count),
        _tabulate_subgroups(model.elections, differences > 0),
    )


def compute_non_nested_tests(differences: np.ndarray, extra_coefficient_count: int) -> pd.DataFrame:
    """Return Vuong's and Clarke's two-sided tests, from (n,) `differences` in log-likelihood.

    Let d = differences - extra_coefficient_count * c / n, where c is 0, 1 (Akaike) or log(n) / 2
    (Schwarz). Under the null hypothesis, Vuong's sqrt(n) mean(d) / sd(d) is standard normal, and
    Clarke's count of d > 0 is binomial(n, 1/2).
    """
    n = len(differences)
    rows = []
    for penalty_name, penalty in {"none": 0.0, "Akaike": 1.0, "Schwarz": np.log(n) / 2}.items():
        penalized = differences - extra_coefficient_count * penalty / n
        vuong = np.sqrt(n) * penalized.mean() / penalized.std()
        clarke = int((penalized > 0).sum())
        clarke_p_value = min(1.0, 2 * bdtr(min(clarke, n - clarke), n, 0.5))
        rows.append(("Vuong", penalty_name, vuong, 2 * ndtr(-abs(vuong)), n))
        rows.append(("Clarke", penalty_name, clarke, clarke_p_value, n))
    table = pd.DataFrame(rows, columns=["test", "penalty", "statistic", "p_value", "elections"])
    return table.sort_values("test", ascending=False, kind="stable", ignore_index=True)


def _tabulate_subgroups(elections: pd.DataFrame, fits_better: np.ndarray) -> pd.DataFrame:
    is_poorest = elections["gdp_pc"] <= elections["gdp_pc"].quantile(0.1)
    is_closest = elections["ideal_distance"] <= elections["ideal_distance"].quantile(0.25)
    masks = {
        "all elections": pd.Series(True, elections.index),
        "military leader": elections["military"] == 1,
        "civilian leader": elections["military"] != 1,
        "poorest tenth": is_poorest,
        "richer nine tenths": ~is_poorest,
        "quarter closest to the US": is_closest,
        "three quarters further from the US": ~is_closest,
    }
    rows = [
        (name, mask.sum(), fits_better[mask].mean()) for name, mask in masks.items() if mask.any()
    ]
    return pd.DataFrame(rows, columns=["subgroup", "elections", "share"])
