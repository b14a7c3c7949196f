"""Variables coded from a state's earlier elections, and the rules that set a score's basis."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from probdem import countries
from probdem.estimation.democracy.inputs import lied
from probdem.estimation.democracy.inputs.keys import (
    STATE_YEAR,
    find_latest_event,
    look_up_values,
    select_office_elections,
)

MAX_YEARS_SINCE_ELECTION = 7
CAMPAIGN_VARIABLES = ["poll_lead", "open_seat"]

# The values of the released column `basis`.
NO_ELECTIONS, TRANSFER, ESTIMATED = "no competitive elections", "observed transfer", "estimated"


def code_transfer_history(rows: pd.DataFrame, elections: pd.DataFrame) -> pd.DataFrame:
    """Return `lagged_outcome` and `past_transfers` from the elections before each row's date."""
    office_elections = select_office_elections(elections).sort_values("decided", kind="stable")
    is_transfer = (office_elections["outcome"] == "transfer").astype(float)
    lineage = countries.to_lineage_codes(office_elections["cow"])
    events = pd.DataFrame(
        {
            "cow": office_elections["cow"],
            "date": office_elections["decided"],
            "lagged_outcome": is_transfer,
            "past_transfers": is_transfer.groupby(lineage).cumsum(),
        }
    )
    return find_latest_event(rows, events)[["lagged_outcome", "past_transfers"]].fillna(0.0)


def code_last_campaign(rows: pd.DataFrame, elections: pd.DataFrame) -> pd.DataFrame:
    """Return `CAMPAIGN_VARIABLES` of the latest election for the office before each row's date."""
    office_elections = select_office_elections(elections)
    events = office_elections[["cow", *CAMPAIGN_VARIABLES]].assign(date=office_elections["decided"])
    return find_latest_event(rows, events)[CAMPAIGN_VARIABLES].fillna(0.0)


def find_last_election(rows: pd.DataFrame, elections: pd.DataFrame) -> pd.DataFrame:
    """Return the year and outcome of the latest election for the office before each row's date."""
    latest = _find_latest_election(rows, select_office_elections(elections))
    year = latest["event_date"].dt.year.astype(float)
    return pd.DataFrame({"last_election": year, "last_outcome": latest["outcome"]})


def _find_latest_election(rows: pd.DataFrame, elections: pd.DataFrame) -> pd.DataFrame:
    """Return the `event_date`, `outcome` and `age` in years of the last one before each row."""
    events = elections[["cow", "outcome"]].assign(date=elections["decided"])
    latest = find_latest_event(rows, events)
    return latest.assign(age=rows["year"] - latest["event_date"].dt.year)


@dataclass(frozen=True, eq=False)
class StateYearFacts:
    """What the rules know of each state-year on 31 December. Each field has a row per state-year.

    The `last_*` tables have the `event_date`, `outcome` and `age` in years of the latest election
    of their type.
    """

    last_election: pd.DataFrame  # for any office
    last_office_election: pd.DataFrame  # for the leader's office
    last_competitive_election: pd.DataFrame  # for any office
    has_transfer: pd.Series  # in this year
    multiparty: pd.Series  # 1 if in force, 0 if not, and missing if LIED lacks the row
    is_disputed: pd.Series  # see `lied.code_multiparty`
    has_unelected_executive: pd.Series  # likewise
    leader_entry_date: pd.Series
    is_military: pd.Series
    last_coup_date: pd.Series

    @classmethod
    def from_tables(
        cls,
        rows: pd.DataFrame,
        elections: pd.DataFrame,
        coup_entries: pd.DataFrame,
        multiparty: pd.DataFrame,
    ) -> Self:
        last_office = _find_latest_election(rows, select_office_elections(elections))
        last_transfer = _find_latest_election(rows, elections[elections["outcome"] == "transfer"])
        last_user = _find_latest_election(rows, elections[elections["source"] == "own"])
        has_transfer = last_transfer["age"] == 0
        in_force = lied.look_up_multiparty(multiparty, rows, include_next_year=has_transfer)
        # An election that the user supplies overrides LIED in its year.
        is_user_election = last_user["event_date"] == last_office["event_date"]
        competitive_elections = elections[elections["competitive"]]
        keys = rows[STATE_YEAR]
        return cls(
            last_election=_find_latest_election(rows, elections),
            last_office_election=last_office,
            last_competitive_election=_find_latest_election(rows, competitive_elections),
            has_transfer=has_transfer,
            multiparty=in_force.mask(is_user_election & (last_office["age"] == 0), 1.0),
            is_disputed=look_up_values(multiparty["disputed"], keys).eq(True),
            has_unelected_executive=look_up_values(multiparty["unelected_executive"], keys).eq(
                True
            ),
            leader_entry_date=rows["date"] - pd.to_timedelta(rows["tenure"], unit="D"),
            is_military=rows["military"] == 1,
            last_coup_date=find_latest_event(rows, coup_entries)["event_date"],
        )


def is_executive_unelected(facts: StateYearFacts) -> pd.Series:
    """By LIED, parties compete for the legislature, but the chief executive is not elected."""
    return (facts.multiparty == 0) & facts.has_unelected_executive


def is_multiparty_suspended(facts: StateYearFacts) -> pd.Series:
    """By LIED, the executive or the legislature is unelected, or opposition may not run."""
    return facts.multiparty == 0


def is_military_regime(facts: StateYearFacts) -> pd.Series:
    """A military leader rules, and no election for the office has followed the last coup.

    Civilians are excluded, since their irregular entry often installs an election's winner.
    """
    elected_since = facts.last_office_election["event_date"] >= facts.last_coup_date
    return facts.is_military & facts.last_coup_date.notna() & ~elected_since


def has_current_office_election(facts: StateYearFacts) -> pd.Series:
    """The last election for the office is at most `MAX_YEARS_SINCE_ELECTION` years old.

    An uncompetitive one stops counting when a later competitive election brings a new leader.
    """
    election = facts.last_office_election
    has_new_leader = facts.last_competitive_election["event_date"].between(
        election["event_date"], facts.leader_entry_date, inclusive="right"
    )
    is_superseded = (election["outcome"] == "uncompetitive") & has_new_leader
    return (election["age"] <= MAX_YEARS_SINCE_ELECTION) & ~is_superseded


def has_uncompetitive_election(facts: StateYearFacts) -> pd.Series:
    """The current election for the office was uncompetitive."""
    is_uncompetitive = facts.last_office_election["outcome"] == "uncompetitive"
    return has_current_office_election(facts) & is_uncompetitive


def has_transfer_this_year(facts: StateYearFacts) -> pd.Series:
    """An election that was decided in this year led to a transfer."""
    return facts.has_transfer


def is_disputed_interruption(facts: StateYearFacts) -> pd.Series:
    """There is a current election for the office, and only LIED records an interruption."""
    return has_current_office_election(facts) & facts.is_disputed


def has_other_competitive_election(facts: StateYearFacts) -> pd.Series:
    """A competitive election for any office is at most `MAX_YEARS_SINCE_ELECTION` years old.

    Where an assembly selects the leader, NELDA often marks no election as being for the office.
    """
    return facts.last_competitive_election["age"] <= MAX_YEARS_SINCE_ELECTION


def is_before_first_election(facts: StateYearFacts) -> pd.Series:
    """Multiparty elections are in force, but the sources list none so far."""
    return facts.last_election["age"].isna() & (facts.multiparty == 1)


# Condition, basis and released reason. The first rule whose condition is true applies.
BASIS_RULES = (
    (is_executive_unelected, NO_ELECTIONS, "the chief executive was not elected"),
    (is_multiparty_suspended, NO_ELECTIONS, "multiparty elections were not in force"),
    (is_military_regime, NO_ELECTIONS, "military ruler, unelected since a seizure of power"),
    (has_uncompetitive_election, NO_ELECTIONS, "last election uncompetitive"),
    (has_transfer_this_year, TRANSFER, "an election this year led to a transfer"),
    (is_disputed_interruption, ESTIMATED, "a short interruption that only one source records"),
    (has_current_office_election, ESTIMATED, "last election competitive"),
    (has_other_competitive_election, ESTIMATED, "another national election was competitive"),
    (is_before_first_election, ESTIMATED, "multiparty elections in force, none yet on record"),
)
DEFAULT_BASIS, DEFAULT_REASON = NO_ELECTIONS, "no competitive election in seven years"


def classify_state_years(
    rows: pd.DataFrame,
    elections: pd.DataFrame,
    coup_entries: pd.DataFrame,
    multiparty: pd.DataFrame,
) -> pd.DataFrame:
    """Return each state-year's `basis` and `reason` by `BASIS_RULES`, and `untested`.

    `rows` has cow, year, date, tenure and military, sorted by cow and year. `elections` are for
    any office. A row is `untested` if its spell of multiparty years ended before any election.
    """
    facts = StateYearFacts.from_tables(rows, elections, coup_entries, multiparty)
    conditions, bases, reasons = zip(*BASIS_RULES, strict=True)
    masks = [condition(facts) for condition in conditions]
    table = pd.DataFrame(
        {
            "basis": np.select(masks, bases, DEFAULT_BASIS),
            "reason": np.select(masks, reasons, DEFAULT_REASON),
        },
        index=rows.index,
    )
    is_zero = table["basis"] == NO_ELECTIONS
    spell_ids = (is_zero.ne(is_zero.shift()) | rows["cow"].ne(rows["cow"].shift())).cumsum()
    has_no_election = facts.last_election["age"].isna().groupby(spell_ids).transform("all")
    return table.assign(untested=~is_zero & has_no_election)
