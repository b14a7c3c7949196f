"""The fitted probabilities of each election in the sample."""

import numpy as np
import pandas as pd

from probdem import countries
from probdem.estimation.democracy import game
from probdem.estimation.democracy.fit import FittedModel

FIELDS = {
    "id": "NELDA's election id without its round, or one of probdem's",
    "cow": "Correlates of War state code",
    "year": "Year of the first round",
    "country": "The state's name",
    "kind": "What the fit observed: transfer, stayed (cause unknown), fair win, manipulated",
    "p_lose": "Probability that voters reject the incumbent",
    "p_step_down": "Probability that the incumbent would step down on losing",
    "p_step_down_sd": "Its standard deviation over draws",
    "p_manipulated": "Probability that the incumbent lost and did not step down, given the outcome",
    "p_deterred": "Share of draws in which voters prefer a peaceful turnover to re-election, yet "
    "expect more from re-electing; 0 where the incumbent is known to have lost",
}


def election_estimates(fit: FittedModel) -> pd.DataFrame:
    """Return a row of `FIELDS` per election, averaged over the fit's draws.

    A manipulation has probability m = p_lose * (1 - p_step_down), and is detected with probability
    d. By Bayes' rule p_manipulated is d m / P(known manipulation) where one is known, and
    (1 - d) m / P(stayed) where the leader stayed for an unknown cause. Under the paper's likelihood
    these are 1 and m / P(stayed). Voters are deterred if their utility of a step-down is positive
    and p_lose < 1/2.
    """
    model, elections = fit.model, fit.model.elections
    path_utility = fit.compute_path_utility(elections)
    p_lose, p_step_down = fit.predict_choices(elections, path_utility)
    rates = fit.compute_detection_rates(elections)
    p_outcomes = game.compute_outcome_probabilities(p_lose, p_step_down, rates)
    p_manipulation = p_lose * (1 - p_step_down)
    shares = {"manipulated": rates[0] if rates else 1.0, "stayed": 1 - rates[0] if rates else 1.0}
    p_manipulated = [
        (share * p_manipulation / p_outcomes[name].clip(game.MIN_PROBABILITY)).clip(max=1)
        for name, share in shares.items()
    ]
    step_down_utility = model.design.compute_utility(elections, "voter_step_down", fit.draws)
    prefers_turnover = step_down_utility + fit.compute_voter_shift(path_utility) > 0
    p_deterred = (prefers_turnover & (p_lose < 0.5)).mean(axis=1)
    kind = elections["kind"]
    return elections[["id", "cow", "year"]].assign(
        country=np.array(countries.get_state_names(elections["cow"], elections["year"])),
        kind=kind,
        p_lose=p_lose.mean(axis=1),
        p_step_down=p_step_down.mean(axis=1),
        p_step_down_sd=p_step_down.std(axis=1, ddof=1),
        p_manipulated=np.select([kind == name for name in shares], np.mean(p_manipulated, axis=2)),
        p_deterred=np.where(kind.isin(["stayed", "fair win"]), p_deterred, 0.0),
    )
