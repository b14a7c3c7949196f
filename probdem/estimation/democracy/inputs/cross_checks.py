"""Checks each election for the leader's office against the other sources.

Each source that codes whether there was a transfer has one vote. An outcome is retained if it has a
majority, and is unknown otherwise. Known manipulations and overrides are exempt. So are elections
with an heir or a caretaker, which the other sources code by different rules.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from probdem.estimation.democracy.inputs import leaders, lied, vdem
from probdem.estimation.democracy.inputs.keys import (
    find_nearest_election,
    look_up_values,
    select_office_elections,
)
from probdem.estimation.report import Report
from probdem.estimation.sources import Sources

MIN_RUNNER_UP_PERCENT = 10
# The winner of an election from July onwards may take office in the next year.
MIN_LATE_ELECTION_MONTH = 7
AGREEMENT_FIELDS = {
    "years": "The years of the elections compared",
    "first": "A source, coded by rule alone, before any override",
    "second": "Another",
    "in_both": "Competitive elections for the leader's office on which both say whether there "
    "was a transfer",
    "agree": "Those on which they say the same",
    "share": "agree / in_both",
}
_SOURCE_LABELS = {"nelda": "NELDA", "reign": "REIGN", "lied": "LIED", "vdem": "V-Dem"}


def recode_contested_elections(
    sources: Sources, elections: pd.DataFrame, multiparty: pd.DataFrame, report: Report
) -> pd.DataFrame:
    """Recode a presidential election as competitive if two sources contradict NELDA.

    LIED must have multiparty elections in force, and V-Dem must give the runner-up at least
    `MIN_RUNNER_UP_PERCENT` of the votes.
    """
    in_force = lied.look_up_multiparty(multiparty, elections, include_next_year=False)
    runner_up_percent = look_up_values(
        vdem.load_runner_up_percent(sources), elections[["cow", "year", "body"]]
    )
    is_contested = (in_force == 1) & (runner_up_percent >= MIN_RUNNER_UP_PERCENT)
    recoded_ids = elections["id"][is_contested & ~elections["competitive"]]
    reason = "competitive, by LIED and the count of votes"
    report.record_rows("elections", "recoded", reason, recoded_ids)
    return elections.assign(competitive=elections["competitive"] | is_contested)


def collect_votes(
    sources: Sources, elections: pd.DataFrame, reign_elections: pd.DataFrame
) -> pd.DataFrame:
    """Return office elections x sources: 1 for a transfer, 0 for none, and missing for no vote."""
    rows = select_office_elections(elections)
    from_nelda = rows["source"] == "nelda"
    reign_vote = find_nearest_election(rows, reign_elections[reign_elections["office"]])["transfer"]
    # A new leader may be an heir, so a list of leaders can only exclude a transfer.
    leader_vote = leaders.is_incumbent_retained(sources, rows).map({True: 0.0})
    votes = {
        "nelda": rows["transfer"].where(from_nelda),
        "reign": reign_vote,
        "lied": _match_yearly_turnovers(lied.load_turnovers(sources), rows),
        "vdem": _match_yearly_turnovers(vdem.load_turnovers(sources), rows),
        "leaders": leader_vote.where(reign_vote.isna() & ~from_nelda),
    }
    return pd.DataFrame(votes).astype(float)


def _match_yearly_turnovers(turnovers: pd.Series, elections: pd.DataFrame) -> pd.Series:
    """Return a yearly source's vote on each election.

    Such a source dates a turnover by the election or by the handover. A turnover in the next year
    therefore counts for a late election, unless that year had an election too. A turnover in a
    year with two elections counts for neither.
    """
    keys = pd.DataFrame({"cow": elections["cow"], "year": elections["decided"].dt.year})
    next_year_keys = keys.assign(year=keys["year"] + 1)
    election_counts = keys.value_counts()
    has_late_handover = (
        (elections["decided"].dt.month >= MIN_LATE_ELECTION_MONTH)
        & look_up_values(election_counts, next_year_keys).isna()
        & (look_up_values(turnovers, next_year_keys) == 1)
    )
    vote = look_up_values(turnovers, keys).mask(has_late_handover, 1.0)
    return vote.mask((vote == 1) & (look_up_values(election_counts, keys) > 1))


def apply_majority_rule(elections: pd.DataFrame, votes: pd.DataFrame) -> pd.DataFrame:
    """Set an outcome that lacks a majority to unknown, and an unknown one to the majority's."""
    transfer_share = votes.mean(axis=1).reindex(elections.index)
    majority = pd.Series(
        np.select([transfer_share > 0.5, transfer_share < 0.5], ["transfer", "stayed"], "unknown"),
        elections.index,
    )
    outcome = elections["outcome"]
    is_unknown = outcome == "unknown"
    is_exempt = (
        ~outcome.isin(["transfer", "stayed", "unknown"])
        | elections["outcome_fixed"]
        | (elections["heir_or_caretaker"].eq(True) & ~is_unknown)
    )
    confirmed = majority.where((majority == outcome) | is_unknown, "unknown")
    return elections.assign(outcome=outcome.where(is_exempt, confirmed))


def tabulate_agreement(
    elections: pd.DataFrame, votes: pd.DataFrame, nelda_last_year: int
) -> pd.DataFrame:
    """Return a row of `AGREEMENT_FIELDS` per pair of sources, in NELDA's years and after them."""
    competitive = elections[elections["competitive"] & elections.index.isin(votes.index)]
    rows = []
    for _, period in competitive.groupby(competitive["year"] > nelda_last_year):
        years = f"{period['year'].min()}-{period['year'].max()}"
        for first, second in combinations(_SOURCE_LABELS, 2):
            pairs = votes.loc[period.index, [first, second]].dropna()
            if len(pairs):
                agree_count = int((pairs[first] == pairs[second]).sum())
                labels = _SOURCE_LABELS[first], _SOURCE_LABELS[second]
                rows.append((years, *labels, len(pairs), agree_count, agree_count / len(pairs)))
    return pd.DataFrame(rows, columns=list(AGREEMENT_FIELDS))
