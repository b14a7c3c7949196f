"""The forecasts by which the published specification was selected.

`CANDIDATES` vary the voter's side and the anchors. `BASELINES` cannot be
selected, so differences are taken from the best candidate.
"""

from probdem.estimation import democracy

PUBLISHED_SPEC = democracy.specification("path")
# Holds the voter's utility of a manipulation at that of a step-down.
INDIFFERENCE_PRIOR_SD = PUBLISHED_SPEC.prior_sd | {"voter_manipulation": 0.05}
CHANGES = {
    "no_campaign": {"voter_step_down": "log1p(past_transfers)"},
    "no_voter_path": {"voter_path": False},
    "indifferent_voters": {"prior_sd": INDIFFERENCE_PRIOR_SD},
    "published": {},
    "dpi_anchors": {"anchors": ["paper", "nelda", "dpi"]},
    "vdem_anchors": {"anchors": ["paper", "nelda", "vdem"]},
}
CANDIDATES = [PUBLISHED_SPEC.replace(name=name, **change) for name, change in CHANGES.items()]

COVARIATE_SPEC = democracy.specification("entrenchment").replace(caretakers=False)
CAMPAIGN_SPEC = COVARIATE_SPEC.replace(
    voter_step_down=f"{COVARIATE_SPEC.voter_step_down} + poll_lead + open_seat"
)
BASELINES = [
    democracy.PlainProbit(COVARIATE_SPEC),
    democracy.PlainProbit(CAMPAIGN_SPEC, "plain probit with the campaign"),
]


def compare_candidates(inputs):
    return democracy.compare_forecasts(CANDIDATES, inputs, baselines=BASELINES)
