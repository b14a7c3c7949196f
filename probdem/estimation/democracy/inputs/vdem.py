"""V-Dem's indicators of when elections were held, their conduct, and their results.

None of V-Dem's indices is read here.
"""

import pandas as pd

from probdem.estimation.democracy.inputs.keys import (
    STATE_YEAR,
    add_cow_codes,
    index_by_state_year,
    look_up_values,
)
from probdem.estimation.sources import Sources

# A higher answer means less intimidation, fewer irregularities, or a more autonomous commission.
QUESTIONS = {
    "intimidation": "v2elintim",
    "irregularities": "v2elirreg",
    "commission_bias": "v2elembaut",
}
_FIRST_ROUND_COLUMNS = {"L": "v2eltype_0", "P": "v2eltype_6"}
_ROUND_COLUMNS = [*_FIRST_ROUND_COLUMNS.values(), "v2eltype_1", "v2eltype_7"]


def _load_columns(sources: Sources, source_name: str, columns: list[str]) -> pd.DataFrame:
    """Return `columns`, indexed by cow and year."""
    table = sources.read_table(source_name)[["country_id", "year", *columns]]
    table = add_cow_codes(table, "country_id", "vdem")
    return pd.DataFrame({name: index_by_state_year(table, name, source_name) for name in columns})


def _load_election_years(sources: Sources, source_name: str, columns: list[str]) -> pd.DataFrame:
    """Return `columns` in election years only, since V-Dem repeats them between elections."""
    has_election = _load_columns(sources, "vdem_elections", _ROUND_COLUMNS).eq(1).any(axis=1)
    return _load_columns(sources, source_name, columns).reindex(has_election.index[has_election])


def load_first_rounds(sources: Sources) -> pd.DataFrame:
    """Return each election's cow, year and `body` (L for a legislature, P for a president)."""
    wide = _load_columns(sources, "vdem_elections", list(_FIRST_ROUND_COLUMNS.values()))
    wide = wide.set_axis(list(_FIRST_ROUND_COLUMNS), axis=1)
    long = wide.melt(var_name="body", ignore_index=False)
    return long.query("value == 1").reset_index()[[*STATE_YEAR, "body"]]


def load_conduct_answers(sources: Sources) -> pd.DataFrame:
    """Return cow, year and the answers to `QUESTIONS`, for each year with an election."""
    answers = _load_election_years(sources, "vdem_elections", list(QUESTIONS.values()))
    return answers.set_axis(list(QUESTIONS), axis=1).dropna().sort_index().reset_index()


def load_fairness_ratings(sources: Sources) -> pd.Series:
    """Return whether that year's election was free and fair, on the question's scale of 0 to 4."""
    return _load_election_years(sources, "vdem_elections", ["v2elfrfair_osp"])["v2elfrfair_osp"]


def load_turnovers(sources: Sources) -> pd.Series:
    """Return 1 if that year's election replaced the executive, and 0 if it changed nothing.

    V-Dem's half turnovers, such as a new coalition, may be either, and are omitted.
    """
    turnover = _load_election_years(sources, "vdem_turnovers", ["v2eltvrexo"])["v2eltvrexo"]
    return turnover.map({0: 0.0, 2: 1.0}).dropna()


def load_runner_up_percent(sources: Sources) -> pd.Series:
    """Return the second presidential candidate's per cent of the votes, by cow, year and body."""
    percent = _load_columns(sources, "vdem_turnovers", ["v2elvotsml"])["v2elvotsml"]
    elections = load_first_rounds(sources).query("body == 'P'")
    index = pd.MultiIndex.from_frame(elections)
    return look_up_values(percent, elections[STATE_YEAR]).set_axis(index)


def find_interruptions(sources: Sources) -> pd.Index:
    """Return the state-years in which the legislature was closed, or its election annulled."""
    table = _load_columns(sources, "vdem_elections", ["v2xlg_leginter"])
    return table.query("v2xlg_leginter == 1").index
