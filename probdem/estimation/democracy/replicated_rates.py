"""A posterior predictive check: the counts of transfers and known manipulations, by score."""

import numpy as np
import pandas as pd

from probdem.estimation.democracy.posterior import Posterior
from probdem.estimation.democracy.simulation import simulate_outcomes

FIELDS = {
    "outcome": "transfer, or manipulated (a known manipulation)",
    "fifth": "The fifth of the elections, by each draw's scores; 1 is the lowest",
    "score": "Their mean score",
    "elections": "Their number",
    "observed": "Those with the outcome, averaged over draws",
    "replicated": "The same in outcomes simulated from each draw",
    "p_value": "The two-sided posterior predictive p-value of the difference",
}
_GROUP_COUNT = 5


def compare_replicated_rates(fit: Posterior, seed: int = 1) -> pd.DataFrame:
    """Return a row of `FIELDS` per outcome and fifth. `fit` must have a detection probability.

    Elections are grouped within each draw: a realized discrepancy (Gelman, Meng and Stern 1996).
    The posterior mean depends on the observed outcomes, so grouping by it would bias the check.
    """
    elections = fit.model.elections
    scores = fit.predict_step_down(elections)
    order = np.argsort(fit.compute_leader_utility(elections), axis=0)
    observed_kinds = elections["kind"].to_numpy(str)[order]
    replicated_kinds = np.take_along_axis(
        simulate_outcomes(fit, np.random.default_rng(seed)), order, 0
    )
    sorted_scores, rows = np.take_along_axis(scores, order, 0), []
    for kind in ("transfer", "manipulated"):
        for fifth, ranks in enumerate(np.array_split(np.arange(len(order)), _GROUP_COUNT), 1):
            observed, replicated = (
                (kinds[ranks] == kind).sum(axis=0) for kinds in (observed_kinds, replicated_kinds)
            )
            tail = min((replicated >= observed).mean(), (replicated <= observed).mean())
            group = kind, fifth, sorted_scores[ranks].mean(), len(ranks)
            rows.append((*group, observed.mean(), replicated.mean(), min(2 * tail, 1.0)))
    return pd.DataFrame(rows, columns=list(FIELDS))
