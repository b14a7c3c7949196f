"""How far the level and the ranking of the scores move under other priors and other evidence.

Each refit is one short chain, and the first row shows the Monte Carlo error of that alone. Other
priors on detection are applied to the published fit by importance weights.
"""

import numpy as np
import pandas as pd
from scipy.special import logit, softmax
from scipy.stats import norm, spearmanr

from probdem.estimation import democracy
from probdem.estimation.democracy.inputs.history import NO_ELECTIONS
from probdem.estimation.democracy.replicated_rates import compare_replicated_rates
from scripts.studies.democracy.choice import CHANGES, PUBLISHED_SPEC

EXAMPLE_YEAR = 2023
EXAMPLE_STATES = {"ghana": 452, "hungary": 310, "turkey": 640, "egypt": 651}
DETECTION_PRIOR = norm(0, 1.5)  # on the logit scale, as in stan/democracy.stan


def scale_priors(factor):
    prior_sd = {name: factor * sd for name, sd in PUBLISHED_SPEC.prior_sd.items()}
    return {"prior_sd": prior_sd, "path_prior_scale": factor}


REFITS = {
    "nothing changed": {},
    "voters indifferent to manipulation": CHANGES["indifferent_voters"],
    "priors half as wide": scale_priors(0.5),
    "priors twice as wide": scale_priors(2.0),
    "voters unaffected by the path": CHANGES["no_voter_path"],
    "with V-Dem's anchors": CHANGES["vdem_anchors"],
}
DETECTION_PRIORS = {
    "detection near 0.05": norm(logit(0.05), 0.5),
    "detection near 0.5": norm(0, 0.75),
}


def summarize_shift(label, rows, reference, variant, draw_count):
    """Compare two (rows,) arrays of mean scores."""
    examples = pd.Series(variant, rows["cow"])[(rows["year"] == EXAMPLE_YEAR).to_numpy()]
    return {
        "change": label,
        "draws": round(draw_count),
        "level": variant.mean(),
        "mean_shift": (variant - reference).mean(),
        "q95_absolute_shift": np.quantile(np.abs(variant - reference), 0.95),
        "rank_correlation": spearmanr(reference, variant).statistic,
        **{f"{name}_{EXAMPLE_YEAR}": examples[cow] for name, cow in EXAMPLE_STATES.items()},
    }


def measure_sensitivity(fit, inputs):
    rows = inputs.years[inputs.years["basis"] != NO_ELECTIONS]
    scores = fit.predict_step_down(rows)
    reference = scores.mean(axis=1)
    results = [summarize_shift("published", rows, reference, reference, len(fit.draws))]
    log_odds = logit(fit.scalars["detection"])
    for label, prior in DETECTION_PRIORS.items():
        weights = softmax(prior.logpdf(log_odds) - DETECTION_PRIOR.logpdf(log_odds))
        draw_count = 1 / (weights**2).sum()
        results.append(summarize_shift(label, rows, reference, scores @ weights, draw_count))
    for label, changes in REFITS.items():
        model = democracy.build_model(PUBLISHED_SPEC.replace(**changes), inputs)
        refit = democracy.sample_posterior(model, quick=True, chains=1, seed=2)
        means = refit.predict_step_down(rows).mean(axis=1)
        result = summarize_shift(label, rows, reference, means, len(refit.draws))
        results.append(
            result | {"lowest_p_value": compare_replicated_rates(refit)["p_value"].min()}
        )
    return pd.DataFrame(results)
