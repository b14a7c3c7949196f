"""Responses with known scores and item parameters, as in the simulation of Kaire's appendix."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class SimulatedPanel:
    rows: pd.DataFrame  # regime and year
    responses: pd.DataFrame  # (rows, items), 0 or 1
    scores: np.ndarray  # (rows,)
    item_parameters: dict[str, np.ndarray]  # each (items,)


def simulate_panel(
    regime_count: int,
    year_count: int,
    discrimination_sd: np.ndarray,
    difficulty_sd: np.ndarray,
    *,
    seed: int,
) -> SimulatedPanel:
    """Draw y[j, t, k] ~ Bernoulli(expit(a[j, k] score[j, t] - b[j, k])) for a balanced panel.

    log a[j, k] ~ normal(log discrimination[k], discrimination_sd[k]) and b[j, k] ~
    normal(difficulty[k], difficulty_sd[k]), where both sd arguments have shape (items,).
    log discrimination ~ normal(0, 0.3) and difficulty ~ normal(0, 1). The scores have sd 1 between
    and within regimes, and are centered at 0.
    """
    rng = np.random.default_rng(seed)
    item_count = len(difficulty_sd)
    deviations = rng.normal(size=(regime_count, year_count))
    scores = deviations + rng.normal(size=(regime_count, 1))
    scores -= scores.mean()
    discrimination, difficulty = rng.lognormal(0, 0.3, item_count), rng.normal(size=item_count)
    slope = discrimination * rng.lognormal(0, discrimination_sd, (regime_count, 1, item_count))
    threshold = rng.normal(difficulty, difficulty_sd, (regime_count, 1, item_count))
    responses = rng.binomial(1, expit(slope * scores[:, :, None] - threshold))
    regimes, years = np.divmod(np.arange(regime_count * year_count), year_count)
    item_names = [str(index + 1) for index in range(item_count)]
    return SimulatedPanel(
        pd.DataFrame({"regime": regimes, "year": years}),
        pd.DataFrame(responses.reshape(-1, item_count), columns=item_names),
        scores.ravel(),
        {"discrimination": discrimination, "difficulty": difficulty},
    )
