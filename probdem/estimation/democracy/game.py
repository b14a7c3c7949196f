"""The game's probabilities in numpy. Tests hold them equal to those of stan/democracy.stan."""

import numpy as np
from scipy.special import ndtr

MIN_PROBABILITY = 1e-300  # keeps logarithms finite

# The (elections, draws) probabilities that a manipulation is detected, and that a win by a leader
# who would not have stepped down is reported as one.
type DetectionRates = tuple[np.ndarray, np.ndarray]


def compute_choice_probability(utility_difference: np.ndarray) -> np.ndarray:
    """Return Phi(utility_difference / √2), elementwise.

    Each of the two utilities has a standard normal error, so their difference has sd √2. The
    paper's text divides by 2, but its Table 2 follows from its Table 1 only with √2.
    """
    return ndtr(utility_difference / np.sqrt(2))


def compute_replacement_utility(
    manipulation_utility: np.ndarray,
    step_down_utility: np.ndarray,
    leader_utility: np.ndarray,
    strategic: bool,
) -> np.ndarray:
    """Return the voter's expected utility of voting the leader out; re-election has utility 0.

    It is p * step_down_utility + (1 - p) * manipulation_utility, elementwise, where p is the
    probability that a defeated leader steps down. A voter who is not `strategic` assumes p = 1.
    """
    if not strategic:
        return step_down_utility
    p_step_down = compute_choice_probability(leader_utility)
    return p_step_down * step_down_utility + (1 - p_step_down) * manipulation_utility


def compute_probabilities(
    manipulation_utility: np.ndarray,
    step_down_utility: np.ndarray,
    leader_utility: np.ndarray,
    strategic: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities that the leader loses, and that a defeated leader steps down."""
    replacement_utility = compute_replacement_utility(
        manipulation_utility, step_down_utility, leader_utility, strategic
    )
    p_lose = compute_choice_probability(replacement_utility)
    return p_lose, compute_choice_probability(leader_utility)


def compute_outcome_probabilities(
    p_lose: np.ndarray, p_step_down: np.ndarray, rates: DetectionRates | None
) -> dict[str, np.ndarray]:
    """Return the probability of each kind of outcome, elementwise.

    With `rates` (d, e), a known manipulation has probability (1 - p_step_down) (d p_lose +
    e (1 - p_lose)), and "transfer", "manipulated" and "stayed" sum to 1. Without them these are
    the paper's probabilities, in which "stayed" is any outcome but a transfer.
    """
    p_transfer = p_lose * p_step_down
    detected, false_report = rates or (1.0, 0.0)
    p_known = (1 - p_step_down) * (detected * p_lose + false_report * (1 - p_lose))
    return {
        "transfer": p_transfer,
        "manipulated": p_known,
        "stayed": 1 - p_transfer - (p_known if rates else 0.0),
        "fair win": 1 - p_lose,
    }


def compute_log_likelihood(
    kinds: np.ndarray,
    p_lose: np.ndarray,
    p_step_down: np.ndarray,
    rates: DetectionRates | None = None,
) -> np.ndarray:
    """Return the log probability of each election's observed kind.

    `kinds` is (elections,). The probabilities and the result are (..., elections, draws).
    """
    probabilities = compute_outcome_probabilities(p_lose, p_step_down, rates)
    masks = [(kinds == kind)[:, None] for kind in probabilities]
    return np.log(np.select(masks, list(probabilities.values())).clip(MIN_PROBABILITY))
