"""Bas and Stone's probabilistic democracy: the measure, and the paper's analyses."""

from probdem.estimation.democracy.agreement import agreement_with_indices
from probdem.estimation.democracy.cross_validation import (
    compare_specifications,
    random_splits,
    split_at,
)
from probdem.estimation.democracy.effects import counterfactual, marginal_effects
from probdem.estimation.democracy.election_probabilities import election_estimates
from probdem.estimation.democracy.forecasts import PlainProbit, compare_forecasts
from probdem.estimation.democracy.inputs import build_inputs
from probdem.estimation.democracy.likelihood import maximum_likelihood
from probdem.estimation.democracy.model import build_model
from probdem.estimation.democracy.pipeline import estimate
from probdem.estimation.democracy.posterior import sample_posterior
from probdem.estimation.democracy.scores import score
from probdem.estimation.democracy.simulation import anchoring
from probdem.estimation.democracy.specs import Specification, specification
from probdem.estimation.democracy.strategic_voting import strategic_tests

__all__ = [
    "PlainProbit",
    "Specification",
    "agreement_with_indices",
    "anchoring",
    "build_inputs",
    "build_model",
    "compare_forecasts",
    "compare_specifications",
    "counterfactual",
    "election_estimates",
    "estimate",
    "marginal_effects",
    "maximum_likelihood",
    "random_splits",
    "sample_posterior",
    "score",
    "specification",
    "split_at",
    "strategic_tests",
]
