"""One table of national elections, merged from all the sources that list them.

An election has an id, cow, year, the `date` of its first round, the date on which it was `decided`,
the `body` elected (L for a legislature, P for a president), its `source`, and whether it was
`competitive`. Its `outcome` is transfer, stayed, fair win, manipulated, unknown, uncompetitive or
other office. Where `outcome_fixed` is true, no other source can change the outcome.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from probdem.estimation.democracy.inputs import (
    anchors,
    cross_checks,
    lied,
    nelda,
    overrides,
    reign,
    vdem,
)
from probdem.estimation.democracy.inputs.keys import (
    STATE_YEAR,
    find_nearest_election,
    has_matching_row,
    select_office_elections,
)
from probdem.estimation.report import Report
from probdem.estimation.sources import Sources

MAX_RUNOFF_DELAY = pd.Timedelta(days=62)
# An election more than ten years away does not show which body selects the leader.
MAX_BODY_REFERENCE_GAP = pd.Timedelta(days=3653)
_HALF_YEAR = pd.Timedelta(days=181)


@dataclass
class ElectionRecord:
    elections: pd.DataFrame
    conduct: pd.DataFrame  # NELDA's warnings, by state-year
    multiparty: pd.DataFrame  # see `lied.code_multiparty`
    nelda_last_year: int
    agreement: pd.DataFrame  # between the sources, on transfers


def build_election_record(
    sources: Sources, user_elections: pd.DataFrame | None, report: Report
) -> ElectionRecord:
    """Take NELDA's elections, then add those it lacks from REIGN, the overrides and V-Dem.

    `user_elections` replace any others in the same state and year.
    """
    multiparty = lied.code_multiparty(sources, report)
    elections = nelda.load_elections(sources, report).assign(source="nelda")
    elections = cross_checks.recode_contested_elections(sources, elections, multiparty, report)
    elections = _code_outcomes(elections, report)
    nelda_last_year = int(elections["year"].max())
    conduct = nelda.summarize_conduct(elections)

    reign_elections = _code_competitive(sources, reign.load_elections(sources), multiparty)
    reign_elections = reign_elections.assign(source="reign")
    elections = _add_reign_elections(sources, elections, reign_elections, nelda_last_year, report)
    elections = _add_override_elections(elections, report)
    vdem_elections = _find_vdem_only_elections(sources, elections, nelda_last_year)
    vdem_elections = _code_outcomes(_code_competitive(sources, vdem_elections, multiparty), report)
    elections = pd.concat([elections, vdem_elections], ignore_index=True)

    votes = cross_checks.collect_votes(sources, elections, reign_elections)
    agreement = cross_checks.tabulate_agreement(elections, votes, nelda_last_year)
    elections = anchors.mark_anchors(cross_checks.apply_majority_rule(elections, votes))
    if user_elections is not None:
        elections = _add_user_elections(elections, user_elections, report)
    elections = elections.sort_values(["cow", "date"], ignore_index=True)
    elections["caretaker"] = _is_caretaker_election(elections)
    return ElectionRecord(elections, conduct, multiparty, nelda_last_year, agreement)


def _code_outcomes(elections: pd.DataFrame, report: Report) -> pd.DataFrame:
    """Add `outcome`: an override, or else the first rule that the election's source satisfies."""
    rules = {
        "other office": ~elections["office"],
        "uncompetitive": ~elections["competitive"],
        "manipulated": elections.get("manipulated", False) & elections["office"],
        "transfer": elections["transfer"] == 1,
        "stayed": elections["transfer"] == 0,
    }
    outcome = np.select(list(rules.values()), list(rules), "unknown")
    table = overrides.apply_outcome_overrides(elections.assign(outcome=outcome), report)
    # Of two ballots on one day the presidential one, whose id sorts last, is for the office.
    office_elections = select_office_elections(table.sort_values("id"))
    is_concurrent = office_elections.duplicated(["cow", "date"], keep="last")
    concurrent_index = office_elections.index[is_concurrent]
    table.loc[concurrent_index, ["outcome", "outcome_fixed"]] = "other office", True
    table["competitive"] |= ~table["outcome"].isin(["other office", "uncompetitive"])
    return table


def _code_competitive(
    sources: Sources, elections: pd.DataFrame, multiparty: pd.DataFrame
) -> pd.DataFrame:
    """For a source without that flag: competitive if LIED has multiparty elections in force.

    LIED describes a year's end, so in a year with a breakdown the previous year counts too.
    """
    in_force = lied.look_up_multiparty(multiparty, elections, include_next_year=True)
    previous_years = elections.assign(year=elections["year"] - 1)
    was_in_force = lied.look_up_multiparty(multiparty, previous_years, include_next_year=False)
    keys = pd.MultiIndex.from_frame(elections[STATE_YEAR])
    precedes_breakdown = (was_in_force == 1) & keys.isin(lied.find_breakdown_years(sources))
    return elections.assign(competitive=(in_force == 1) | precedes_breakdown)


def _is_caretaker_election(elections: pd.DataFrame) -> pd.Series:
    """By an override, or else by NELDA, a transitional government held the election."""
    override = elections["id"].map(overrides.load_values("caretaker"))
    return override.eq("yes") | (override.isna() & elections["caretaker"].eq(True))


def _find_leader_body(rows: pd.DataFrame, elections: pd.DataFrame) -> pd.Series:
    """Return the body that was elected in the state's nearest election for the office."""
    candidates = select_office_elections(elections).dropna(subset="body")
    return find_nearest_election(rows, candidates, tolerance=MAX_BODY_REFERENCE_GAP)["body"]


def _is_unmatched_office_election(
    reign_elections: pd.DataFrame, nelda_elections: pd.DataFrame
) -> pd.Series:
    """REIGN has an election for the office, and NELDA has none near that date or in that year.

    The two often differ on which office is the leader's, so it must be for the same body as the
    state's nearest election for the office in NELDA, if there is one.
    """
    office_elections = select_office_elections(nelda_elections)
    leader_body = _find_leader_body(reign_elections, nelda_elections)
    return (
        reign_elections["office"]
        & find_nearest_election(reign_elections, office_elections)["id"].isna()
        & ~has_matching_row(reign_elections, office_elections, STATE_YEAR)
        & (reign_elections["body"] == leader_body.fillna(reign_elections["body"]))
    )


def _add_reign_elections(
    sources: Sources,
    nelda_elections: pd.DataFrame,
    reign_elections: pd.DataFrame,
    nelda_last_year: int,
    report: Report,
) -> pd.DataFrame:
    """Add REIGN's elections after `nelda_last_year`, and earlier ones NELDA lacks or mislabels.

    NELDA or V-Dem must confirm that an earlier election was held.
    """
    table = nelda_elections.copy()
    is_unmatched = _is_unmatched_office_election(reign_elections, table)
    nelda_ids = find_nearest_election(reign_elections, table, match_columns=["body"])["id"]

    is_mislabelled = (
        table["id"].isin(nelda_ids[is_unmatched]) & table["competitive"] & ~table["outcome_fixed"]
    )
    recoded_ids = table["id"][is_mislabelled]
    report.record_rows("elections", "recoded", "for the office, by REIGN", recoded_ids)
    # NELDA's answers on their outcomes presume that the office was not at stake.
    matches = find_nearest_election(table[is_mislabelled], reign_elections[is_unmatched])
    table.loc[is_mislabelled, "outcome"] = matches["transfer"].map({1: "transfer", 0: "stayed"})
    table.loc[is_mislabelled, ["transfer", "heir_or_caretaker"]] = np.nan, False

    after_splice = reign_elections["year"] > nelda_last_year
    vdem_elections = vdem.load_first_rounds(sources)
    is_absent = (
        is_unmatched
        & nelda_ids.isna()
        & has_matching_row(reign_elections, vdem_elections, [*STATE_YEAR, "body"])
        & reign_elections["competitive"]
        & ~after_splice
    )
    absent_ids = reign_elections["id"][is_absent]
    report.record_rows("elections", "filled", "absent from NELDA: from REIGN", absent_ids)
    added = _code_outcomes(reign_elections[is_absent | after_splice], report)
    return pd.concat([table, added], ignore_index=True)


def _find_vdem_only_elections(
    sources: Sources, elections: pd.DataFrame, nelda_last_year: int
) -> pd.DataFrame:
    """Return the elections after `nelda_last_year` that only V-Dem lists.

    V-Dem has no dates, so the incumbent is the leader of 1 January, and the result is dated to the
    middle of the year.
    """
    rows = vdem.load_first_rounds(sources).query(f"year > {nelda_last_year}")
    rows["date"] = pd.to_datetime(rows["year"].astype(str)).astype("datetime64[s]")
    rows["decided"] = rows["date"] + _HALF_YEAR
    rows["id"] = "vdem-" + rows["cow"].astype(str) + "-" + rows["year"].astype(str) + rows["body"]
    office_elections = select_office_elections(elections)
    # REIGN dates an election by its run-off, which can be in the year after its first round.
    first_round_year = (office_elections["decided"] - MAX_RUNOFF_DELAY).dt.year
    covered_years = pd.concat([office_elections, office_elections.assign(year=first_round_year)])
    is_leader_body = rows["body"] == _find_leader_body(rows, elections)
    rows["office"] = is_leader_body & ~has_matching_row(rows, covered_years, STATE_YEAR)
    is_new = rows["office"] | ~has_matching_row(rows, elections, STATE_YEAR)
    return rows[is_new].assign(source="vdem", transfer=np.nan)


def _add_override_elections(elections: pd.DataFrame, report: Report) -> pd.DataFrame:
    """Add the elections of overrides.csv whose state-year has no election for the office."""
    added = _to_record_layout(overrides.load_added_elections(), "override")
    added = added[~has_matching_row(added, select_office_elections(elections), STATE_YEAR)]
    report.record_rows("elections", "filled", "absent from the sources: an override", added["id"])
    return pd.concat([elections, added], ignore_index=True)


def _add_user_elections(
    elections: pd.DataFrame, user_elections: pd.DataFrame, report: Report
) -> pd.DataFrame:
    """Replace the elections of the user's state-years. Fair wins and manipulations are anchors."""
    added = _to_record_layout(user_elections, "own")
    added["anchor"] = np.where(added["outcome"].isin(["fair win", "manipulated"]), "own", "")
    is_replaced = has_matching_row(elections, added, STATE_YEAR)
    replaced_ids = elections["id"][is_replaced]
    report.record_rows("elections", "dropped", "replaced by the user's own", replaced_ids)
    return pd.concat([elections[~is_replaced], added])


def _to_record_layout(elections: pd.DataFrame, source_name: str) -> pd.DataFrame:
    """Add the record's other columns to a table of id, cow, date and outcome."""
    return elections.assign(
        decided=elections["date"],
        year=elections["date"].dt.year,
        competitive=elections["outcome"] != "uncompetitive",
        outcome_fixed=True,
        source=source_name,
    )
