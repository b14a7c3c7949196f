"""The coverage of the scores' 90% intervals, in data sets simulated from the fitted model."""

import numpy as np
import pandas as pd

from probdem.estimation import democracy
from probdem.estimation.democracy.inputs.history import NO_ELECTIONS
from probdem.estimation.democracy.path import encode_nodes
from probdem.estimation.democracy.simulation import simulate_replicate

REPLICATE_COUNT = 12


def evaluate_replicate(fit, inputs, seed):
    """Simulate and refit one data set, and return the coverage in each subset of rows."""
    truth = simulate_replicate(fit, seed)
    rows = inputs.years[inputs.years["basis"] != NO_ELECTIONS]
    # Another seed, so that the refit's interpolation is independent of the true path's.
    refit = democracy.sample_posterior(truth.model, quick=True, chains=1, seed=seed + 1000)
    # The score is monotone in the utility, which does not round to 1.
    low, high = np.quantile(refit.compute_leader_utility(rows), [0.05, 0.95], axis=1)
    true_utility = truth.compute_leader_utility(rows)[:, 0]
    is_covered = (low <= true_utility) & (true_utility <= high)
    has_election = np.isin(encode_nodes(rows), fit.model.nodes)
    masks = {
        "all": np.ones(len(rows), dtype=bool),
        "election years": has_election,
        "other years": ~has_election,
        "after NELDA": (rows["year"] > inputs.nelda_last_year).to_numpy(),
    }
    return [
        {"replicate": seed, "rows": name, "n": mask.sum(), "covered": is_covered[mask].mean()}
        for name, mask in masks.items()
    ]


def simulate_coverage(fit, inputs):
    seeds = range(1, REPLICATE_COUNT + 1)
    return pd.DataFrame([row for seed in seeds for row in evaluate_replicate(fit, inputs, seed)])
