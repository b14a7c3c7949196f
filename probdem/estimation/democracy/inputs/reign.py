"""REIGN's list of the votes that decided a leader's office."""

import pandas as pd

from probdem.estimation.democracy.inputs import overrides
from probdem.estimation.democracy.inputs.keys import (
    MAX_SAME_ELECTION_GAP,
    add_cow_codes,
    build_dates,
    find_last_year,
)
from probdem.estimation.sources import Sources


def is_decisive_vote(events: pd.DataFrame) -> pd.Series:
    """A vote with a result, other than a referendum. An inconclusive first round has no result."""
    is_vote = events["event"].str.startswith("Vote")
    return is_vote & (events["type"] != "R") & events["victory"].notna()


def is_office_election(votes: pd.DataFrame) -> pd.Series:
    """A popular vote, as in NELDA, in a state whose executive is not collective."""
    is_collective = votes["cow"].astype(str).isin(overrides.load_values("collective").index)
    return (votes["direct"] == "Y") & ~is_collective


def is_transfer(votes: pd.DataFrame) -> pd.Series:
    """The leader changed, and the incumbent's side did not win."""
    return (votes["change"] == "Y") & (votes["victory"] == "N")


def load_elections(sources: Sources) -> pd.DataFrame:
    """Return id, cow, year, date, decided, body, office and transfer, as for NELDA's elections."""
    events = add_cow_codes(sources.read_table("reign_elections"), "ccode", "cow", "elec_year")
    votes = events[is_decisive_vote(events) & (events["year"] <= find_last_year(sources))]
    date = build_dates(votes["year"], votes["elec_month"], votes["elec_day"])
    table = pd.DataFrame(
        {
            "id": "reign-" + votes["cow"].astype(str) + "-" + date.dt.strftime("%Y-%m%d"),
            "cow": votes["cow"],
            "year": votes["year"],
            "date": date,
            "decided": date,
            "body": votes["type"].map({"L": "L", "X": "P"}),
            "office": is_office_election(votes),
            "transfer": is_transfer(votes).astype(float),
        }
    )
    table = table.sort_values(["cow", "date"]).drop_duplicates("id", keep="last")
    time_to_next_vote = table.groupby("cow")["date"].shift(-1) - table["date"]
    is_first_round = (votes["runoff"].astype(str) == "1").reindex(table.index)
    return table[~(is_first_round & (time_to_next_vote <= MAX_SAME_ELECTION_GAP))]
