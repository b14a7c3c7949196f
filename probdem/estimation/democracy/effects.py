"""The effects of variables on the model's probabilities: the paper's Table 2 and Figure 3."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from probdem.errors import InputError
from probdem.estimation.democracy.design import list_formula_variables
from probdem.estimation.democracy.fit import FittedModel
from probdem.estimation.democracy.model import Model

_MIN_EFFECT = 1e-12  # any smaller effect is rounding error: the variable does not enter the choice


class _Contrast(NamedTuple):
    reference: float  # the variable's value while another one changes
    low: float
    high: float


def marginal_effects(fit: FittedModel, level: float = 0.95) -> pd.DataFrame:
    """Return each variable's effect on the probabilities of a defeat and of a step-down.

    An effect is P(high) - P(low), with the other variables at their means, or modes if 0/1. A 0/1
    variable goes from 0 to 1. Any other rises by one standard deviation from its mean, on the log
    scale if it enters only as a log. Intervals are quantiles over the fit's draws.
    """
    model = fit.model
    names = list_formula_variables(model.specification)
    contrasts = {name: _build_contrast(model, name) for name in names}
    reference = {name: contrast.reference for name, contrast in contrasts.items()}
    low_rows = pd.DataFrame([reference | {name: contrasts[name].low} for name in names])
    high_rows = pd.DataFrame([reference | {name: contrasts[name].high} for name in names])
    beta = np.vstack([fit.estimate, fit.draws])
    tables = []
    for choice, baseline, p_low, p_high in zip(
        ("vote down", "step down"),
        model.predict_probabilities(pd.DataFrame([reference]), fit.estimate),
        model.predict_probabilities(low_rows, beta),
        model.predict_probabilities(high_rows, beta),
        strict=True,
    ):
        change = p_high - p_low
        conf_low, conf_high = np.quantile(change[:, 1:], [(1 - level) / 2, (1 + level) / 2], axis=1)
        columns = {
            "choice": choice,
            "variable": names,
            "baseline": baseline.item(),
            "effect": change[:, 0],
            "conf_low": conf_low,
            "conf_high": conf_high,
        }
        tables.append(pd.DataFrame(columns)[np.abs(change).max(axis=1) > _MIN_EFFECT])
    return pd.concat(tables, ignore_index=True)


def _build_contrast(model: Model, variable: str) -> _Contrast:
    values = model.elections[variable].astype(float)
    if values.isin([0, 1]).all():
        return _Contrast(values.mode()[0], 0.0, 1.0)
    terms = model.design.index.get_level_values("term")
    if {term for term in terms if re.search(rf"\b{variable}\b", term)} == {f"log({variable})"}:
        log_mean, log_sd = np.log(values).mean(), np.log(values).std()
        return _Contrast(np.exp(log_mean), np.exp(log_mean), np.exp(log_mean + log_sd))
    return _Contrast(values.mean(), values.mean(), values.mean() + values.std())


def counterfactual(
    fit: FittedModel,
    cow: int = 530,
    year: int = 1995,
    x: str = "gdp_pc",
    y: str = "ideal_distance",
    steps: int = 40,
) -> pd.DataFrame:
    """Return one election's `p_transfer` = p_lose * p_step_down on a grid of variables `x` and `y`.

    Each spans its 1st to 99th percentile in `steps` values. The default election is the paper's
    example, Ethiopia in 1995.
    """
    elections, variables = fit.model.elections, list_formula_variables(fit.model.specification)
    matches = elections[(elections["cow"] == cow) & (elections["year"] == year)]
    if matches.empty:
        raise InputError(
            f"The sample has no election with cow = {cow} and year = {year}.", code="no_rows"
        )
    if x == y or not {x, y} <= set(variables):
        raise InputError(
            f"x and y must be two of the model's variables ({', '.join(variables)}); "
            f"got {x!r} and {y!r}.",
            code="invalid_argument",
        )
    low, high = (elections[[x, y]].quantile(probability) for probability in (0.01, 0.99))
    axes = [np.linspace(low[name], high[name], steps) for name in (x, y)]
    grid = pd.MultiIndex.from_product(axes, names=[x, y]).to_frame(index=False)
    rows = grid.merge(matches.head(1).drop(columns=[x, y]), how="cross")
    p_lose, p_step_down = fit.model.predict_probabilities(rows, fit.estimate)
    return grid.assign(p_transfer=p_lose * p_step_down)
