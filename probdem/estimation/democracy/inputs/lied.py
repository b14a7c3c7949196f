"""LIED's indicators of whether multiparty elections are in force, and of turnovers."""

import pandas as pd

from probdem.estimation.democracy.inputs import leaders, vdem
from probdem.estimation.democracy.inputs.keys import (
    STATE_YEAR,
    add_cow_codes,
    find_last_year,
    index_by_state_year,
    look_up_values,
)
from probdem.estimation.report import Report
from probdem.estimation.sources import Sources

MAX_DISPUTED_YEARS = 4


def code_multiparty(sources: Sources, report: Report) -> pd.DataFrame:
    """Return `in_force`, `disputed` and `unelected_executive` at each year's end, by cow and year.

    `in_force` is 1 if the executive and the legislature are elected and opposition may run, and in
    a `disputed` interruption. LIED's `competition`, a judgement of whether elections can be lost,
    is what the measure estimates, so it is not used. `unelected_executive` is true where only the
    first condition fails.
    """
    table = _extend_to_last_year(sources, report)
    table["multiparty"] = table[["exselec", "legselec", "opposition"]].min(axis=1)
    table["unelected"] = table.eval("exselec == 0 and legselec == 1 and opposition == 1")
    in_force = index_by_state_year(table, "multiparty", "lied").sort_index()
    disputed = is_unconfirmed_interruption(in_force, find_breakdown_years(sources))
    unelected = index_by_state_year(table, "unelected", "lied").reindex(in_force.index) == 1
    columns = {"disputed": disputed, "unelected_executive": unelected}
    return pd.DataFrame({"in_force": in_force.mask(disputed, 1.0), **columns})


def _extend_to_last_year(sources: Sources, report: Report) -> pd.DataFrame:
    """Return LIED's rows. If V-Dem has later years, they repeat LIED's last, and are reported."""
    table = add_cow_codes(sources.read_table("lied"), "cown", "cow")
    last_rows = table[table["year"] == table["year"].max()].drop(columns="year")
    later_years = pd.DataFrame({"year": range(table["year"].max(), find_last_year(sources))}) + 1
    repeated = last_rows.merge(later_years, how="cross")
    report.record_country_years("multiparty elections", "filled", "from LIED's last year", repeated)
    return pd.concat([table, repeated], ignore_index=True)


def find_breakdown_years(sources: Sources) -> pd.Index:
    """Return the state-years with a coup, an irregular entry to office or a closed legislature."""
    return leaders.find_irregular_years(sources).append(vdem.find_interruptions(sources))


def is_unconfirmed_interruption(in_force: pd.Series, confirmed_years: pd.Index) -> pd.Series:
    """A gap of at most `MAX_DISPUTED_YEARS` between multiparty years, in no `confirmed_years`.

    A score of 0 has no uncertainty, so a short gap needs a second source: a coup, an irregular
    entry into office or a closed legislature.
    """
    previous, following = (in_force.groupby("cow").shift(step) for step in (1, -1))
    flags = pd.DataFrame(
        {
            "follows_multiparty": previous == 1,
            "precedes_multiparty": following == 1,
            "confirmed": in_force.index.isin(confirmed_years),
        }
    )
    spells = flags.groupby(in_force.ne(previous).cumsum())
    spell_flags = spells.transform("any")
    is_short = spells["confirmed"].transform("size") <= MAX_DISPUTED_YEARS
    is_gap = (
        (in_force == 0) & spell_flags["follows_multiparty"] & spell_flags["precedes_multiparty"]
    )
    return is_gap & is_short & ~spell_flags["confirmed"]


def load_turnovers(sources: Sources) -> pd.Series:
    """Return 1 if an election gave power to another party in that year, by cow and year."""
    table = add_cow_codes(sources.read_table("lied"), "cown", "cow")
    return index_by_state_year(table, "turnover_event", "lied")


def look_up_multiparty(
    multiparty: pd.DataFrame, rows: pd.DataFrame, *, include_next_year: pd.Series | bool
) -> pd.Series:
    """Return `in_force` at each row's cow and year, or missing where LIED lacks the row.

    Where `include_next_year` is true, a 1 in the next year also counts: the winner of a founding
    election often takes office only then.
    """
    keys = rows[STATE_YEAR]
    this_year = look_up_values(multiparty["in_force"], keys)
    next_year = look_up_values(multiparty["in_force"], keys.assign(year=keys["year"] + 1))
    return this_year.mask((next_year == 1) & include_next_year, 1.0)
