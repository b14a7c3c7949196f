"""Keys and joins shared by the coding rules: COW codes, years and dates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from probdem import countries
from probdem.errors import SourceError
from probdem.estimation.sources import Sources, require_unique

FIRST_YEAR = 1945
STATE_YEAR = ["cow", "year"]
# Two dates within a quarter of a year are taken to be rounds, or listings, of one election.
MAX_SAME_ELECTION_GAP = pd.Timedelta(days=92)
_MONTH_COUNT, _MAX_DAY = 12, 31


def find_last_year(sources: Sources) -> int:
    """Return the last year that is scored: that of LIED or of V-Dem, whichever is later."""
    return int(max(sources.read_table(name)["year"].max() for name in ("lied", "vdem_elections")))


def add_cow_codes(
    table: pd.DataFrame, code_column: str, system: str, year_column: str = "year"
) -> pd.DataFrame:
    """Return the rows that belong to a COW state-year, with integer columns cow and year."""
    years = pd.to_numeric(table[year_column], errors="coerce")
    keyed = table.assign(cow=countries.to_cow(table[code_column], years, system), year=years)
    return keyed.dropna(subset="cow").astype({"cow": int, "year": int})


def index_by_state_year(table: pd.DataFrame, column: str, source_name: str) -> pd.Series:
    """Return the non-missing values of `column` from `FIRST_YEAR` on, indexed by cow and year."""
    observed = table[table["year"] >= FIRST_YEAR].dropna(subset=column)
    require_unique(observed, STATE_YEAR, source_name)
    return observed.set_index(STATE_YEAR)[column].astype(float)


def build_dates(year: pd.Series, month: pd.Series, day: pd.Series) -> pd.Series:
    """Combine date parts. An unknown (0 or blank) `month` is July, and an unknown `day` is 15.

    A `month` above 12 is exchanged with `day`, if that is a valid month.
    """
    month, day = (pd.to_numeric(part, errors="coerce") for part in (month, day))
    is_swapped = (month > _MONTH_COUNT) & day.between(1, _MONTH_COUNT)
    month, day = month.mask(is_swapped, day), day.mask(is_swapped, month)
    if (is_invalid := year.isna() | (month > _MONTH_COUNT) | (day > _MAX_DAY)).any():
        year_value, month_value, day_value = (p[is_invalid].iloc[0] for p in (year, month, day))
        raise SourceError(
            f"A source has the invalid date {year.name} = {year_value:g}, month = {month_value:g}, "
            f"day = {day_value:g}. Correct that row of the file passed in --source.",
            code="invalid_value",
        )
    month_start = pd.to_datetime({"year": year, "month": month.where(month > 0, 7), "day": 1})
    offset = pd.to_timedelta(day.where(day > 0, 15) - 1, unit="D")
    return (month_start + offset).astype("datetime64[s]")


def find_latest_event(rows: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """For each row's cow and date, return the state's latest event strictly before that date.

    The result has the index of `rows`, and the event's date in `event_date`.
    """
    left = _sort_for_merge(rows[["cow", "date"]], "date")
    right = _sort_for_merge(events.assign(event_date=events["date"]), "date")
    matches = pd.merge_asof(left, right, on="date", by="lineage", allow_exact_matches=False)
    return matches.set_axis(left.index).reindex(rows.index)


def find_nearest_election(
    rows: pd.DataFrame,
    elections: pd.DataFrame,
    match_columns: Sequence[str] = (),
    tolerance: pd.Timedelta = MAX_SAME_ELECTION_GAP,
) -> pd.DataFrame:
    """For each row, return the state's election whose `decided` date is nearest to the row's.

    It must be within `tolerance` and equal in `match_columns`; otherwise the result is missing.
    """
    dtypes = dict.fromkeys(match_columns, "object")
    left = _sort_for_merge(rows[["cow", "decided", *match_columns]].astype(dtypes), "decided")
    matches = pd.merge_asof(
        left,
        _sort_for_merge(elections.astype(dtypes), "decided"),
        on="decided",
        by=["lineage", *match_columns],
        direction="nearest",
        tolerance=tolerance,
    )
    return matches.set_axis(left.index).reindex(rows.index)


def _sort_for_merge(table: pd.DataFrame, date_column: str) -> pd.DataFrame:
    """Sort by date, with `lineage` in place of `cow` so that a join spans a change of code."""
    keyed = table.assign(lineage=countries.to_lineage_codes(table["cow"])).drop(columns="cow")
    return keyed.astype({date_column: "datetime64[s]"}).sort_values(date_column, kind="stable")


def look_up_values(values: pd.Series, keys: pd.DataFrame) -> pd.Series:
    """Return `values` at each row of `keys`, or missing where its index lacks the key."""
    return values.reindex(pd.MultiIndex.from_frame(keys)).set_axis(keys.index)


def has_matching_row(rows: pd.DataFrame, candidates: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """Return, for each of `rows`, whether a row of `candidates` equals it in the columns `keys`."""
    return pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(candidates[keys]))


def select_office_elections(elections: pd.DataFrame) -> pd.DataFrame:
    """Return the elections in which the leader's office was at stake."""
    return elections[elections["outcome"] != "other office"]
