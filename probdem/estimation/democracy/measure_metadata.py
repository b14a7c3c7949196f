"""The title, description and limits that a release publishes with a measure."""

from probdem.draws import Draws
from probdem.estimation.democracy import explanation
from probdem.estimation.democracy.formulas import collapse_whitespace
from probdem.estimation.democracy.model import Model
from probdem.estimation.estimate import Measure

_TITLE_SUFFIXES = {"democracy": "", "democracy_paper": ", the paper's specification"}
_DECIMALS = 3
_SCOPE_LIMIT = (
    "The score is the chance that a defeated leader would go. It says nothing of who may vote, of "
    "civil liberties or of checks on the government."
)
_ZERO_SCORE_LIMIT = (
    "A score of 0 is a coding of the sources, not an estimate. It has no band, although some "
    "zeros are debatable."
)
_PATH_LIMITS = (
    "Only elections inform the score, so a leader who turns on the opposition between them shows "
    "up at the next one. Later elections inform earlier years too, which smooths sudden changes; "
    "filtered_mean uses only the evidence up to its year.",
    "Known defeats that a leader refused are few, so the order of the scores is firmer than their "
    "level, which depends partly on the priors.",
)
_CONDUCT_LIMIT = (
    "The conduct of elections was coded by people who knew the result. An election that is run "
    "cleanly scores high even if laws keep the opposition weak."
)
_VDEM_LIMIT = (
    "Three of V-Dem's questions on elections inform the score in all years, so agreement with "
    "V-Dem's indices is not independent evidence."
)
_COVARIATE_ONLY_LIMITS = (
    "The score is predicted from covariates, so a regression of one of them on it is partly "
    "circular, and its bands hold only the uncertainty of the coefficients.",
    "The score jumps to 1 in a year with a transfer and falls back in the next, which makes up "
    "much of its variation within a state.",
    "Covariates are carried forward where their sources end; the column filled names them.",
)


def build_measure(draws: Draws, model: Model) -> Measure:
    spec, years = model.specification, model.elections["year"]
    title_suffix = _TITLE_SUFFIXES.get(spec.name, f", specification {spec.name}")
    transfer_clause = "" if spec.path else ", and 1 in a year with an observed transfer"
    path_clause = " and a path for each state" if spec.path else ""
    leader_terms = collapse_whitespace(spec.leader)
    leader_clause = "an intercept" if leader_terms == "1" else f"the terms {leader_terms}"
    has_conduct = spec.warnings or spec.uses_vdem
    conduct_clause = ", which the conduct of elections measures" if has_conduct else ""
    description = (
        "The probability that the incumbent would step down on losing an election: 0 without "
        f"competitive elections{transfer_clause}. These are probdem's estimates of Bas and "
        "Stone's model, not the authors' scores. Fitted to the elections of "
        f"{years.min()}-{years.max()}. The leader's utility has "
        f"{leader_clause}{path_clause}{conduct_clause}."
    )
    limits = [
        _SCOPE_LIMIT,
        _ZERO_SCORE_LIMIT,
        *(_PATH_LIMITS if spec.path else _COVARIATE_ONLY_LIMITS),
    ]
    if has_conduct:
        limits.append(_CONDUCT_LIMIT)
    if spec.uses_vdem:
        limits.append(_VDEM_LIMIT)
    title = f"Probabilistic democracy{title_suffix}"
    return Measure(draws, title, description, _DECIMALS, explanation.describe_fields(spec), limits)
