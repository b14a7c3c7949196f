"""Leaders' tenure and military background on a date, and entries into office by a coup."""

import numpy as np
import pandas as pd

from probdem import countries
from probdem.estimation.democracy.inputs import overrides
from probdem.estimation.democracy.inputs.keys import (
    STATE_YEAR,
    add_cow_codes,
    build_dates,
    find_latest_event,
    look_up_values,
)
from probdem.estimation.sources import Sources

ARCHIGOS_END_DATE = pd.Timestamp("2016-01-01")


def code_incumbents(sources: Sources, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `military` and `tenure` (in days) of the leader on the day before each row's date.

    REIGN starts with the leaders in office in 1950. Archigos supplies earlier leaders.
    """
    leader = find_latest_event(rows, _load_reign_spells(sources)[["cow", "date", "military"]])
    archigos_date = find_latest_event(rows, _load_archigos_spells(sources))["event_date"]
    entry_date = leader["event_date"].fillna(archigos_date[rows["date"] <= ARCHIGOS_END_DATE])
    tenure = (rows["date"] - entry_date).dt.days.astype(float)
    return pd.DataFrame({"military": leader["military"], "tenure": tenure})


def find_coup_entries(sources: Sources) -> pd.DataFrame:
    """Return the cow and date of each entry into office by a coup."""
    entries = _load_entries(sources)
    return entries.loc[_is_coup_entry(sources, entries), ["cow", "date"]]


def find_irregular_years(sources: Sources) -> pd.Index:
    """Return the state-years with a coup, or with any other irregular entry into office."""
    entries, coups = _load_entries(sources).query("entry == 'Irregular'"), _load_coups(sources)
    entry_years = pd.MultiIndex.from_arrays([entries["cow"], entries["date"].dt.year])
    return entry_years.append(coups.index[coups])


def is_incumbent_retained(sources: Sources, elections: pd.DataFrame) -> pd.Series:
    """By REIGN's leaders, the incumbent is still in office on 1 July of the following year."""
    spells = _load_reign_spells(sources)
    check_date = pd.to_datetime((elections["year"] + 1).astype(str) + "-07-01")
    leader = find_latest_event(elections.assign(date=check_date), spells)
    return (check_date <= spells["date"].max()) & (leader["event_date"] < elections["date"])


def _is_coup_entry(sources: Sources, spells: pd.DataFrame) -> pd.Series:
    """The entry is irregular, unless Powell and Thyne cover its year and record no coup."""
    keys = pd.DataFrame({"cow": spells["cow"], "year": spells["date"].dt.year})
    return (spells["entry"] == "Irregular") & look_up_values(_load_coups(sources), keys).ne(False)


def _load_entries(sources: Sources) -> pd.DataFrame:
    """Return every entry into office: Archigos' until it ends, then PLAD's."""
    plad_spells = _load_plad_spells(sources)
    later_spells = plad_spells[plad_spells["date"] >= ARCHIGOS_END_DATE]
    return pd.concat([_load_archigos_spells(sources), later_spells], ignore_index=True)


def _load_coups(sources: Sources) -> pd.Series:
    """Return whether a coup succeeded, by cow and year from 1950."""
    table = add_cow_codes(sources.read_table("coups"), "gwcode", "gw")
    return table.groupby(STATE_YEAR)["pt_coup"].max() == 1


def _load_reign_spells(sources: Sources) -> pd.DataFrame:
    table = sources.read_table("reign_leaders")
    career = table["militarycareer"].where(table["militarycareer"] >= 0)
    override = table["leader"].map(overrides.load_values("military").astype(float))
    spells = pd.DataFrame(
        {
            "cow": table["ccode"],
            "date": build_dates(table["syear"], table["smonth"], table["sdate"]),
            "military": override.fillna(np.floor(career)),
            "leader": table["leader"],
        }
    )
    spells["date"] = _find_archigos_dates(sources, spells).fillna(spells["date"])
    spells = spells.sort_values("date", kind="stable")
    # A change of the state's code does not start a new spell (Kohl and Saleh).
    previous = spells.groupby(countries.to_lineage_codes(spells["cow"])).shift()
    return spells[(spells["leader"] != previous["leader"]) | (spells["cow"] == previous["cow"])]


def _load_archigos_spells(sources: Sources) -> pd.DataFrame:
    spells = sources.read_table("archigos")
    spells["date"] = pd.to_datetime(spells["startdate"])
    spells["year"] = pd.to_datetime(spells["enddate"]).dt.year
    return add_cow_codes(spells, "ccode", "gw")[["cow", "idacr", "date", "entry"]]


def _find_archigos_dates(sources: Sources, spells: pd.DataFrame) -> pd.Series:
    """Return Archigos' entry date where each list has exactly one entry in that state and month.

    Some of REIGN's days are wrong, which can put an election's winner in office before it.
    """
    archigos_spells = _load_archigos_spells(sources)
    archigos_keys, reign_keys = _build_month_keys(archigos_spells), _build_month_keys(spells)
    is_unique = ~archigos_keys.duplicated(keep=False)
    dates = archigos_spells["date"].set_axis(pd.MultiIndex.from_frame(archigos_keys))
    matches = look_up_values(dates[is_unique.to_numpy()], reign_keys)
    return matches.mask(reign_keys.duplicated(keep=False))


def _build_month_keys(spells: pd.DataFrame) -> pd.DataFrame:
    return spells[["cow"]].assign(year=spells["date"].dt.year, month=spells["date"].dt.month)


def _load_plad_spells(sources: Sources) -> pd.DataFrame:
    spells = sources.read_table("plad")
    # PLAD identifies states by Archigos' abbreviations.
    codes = _load_archigos_spells(sources).sort_values("date").groupby("idacr")["cow"].last()
    spells = spells.assign(cow=spells["idacr"].map(codes), date=pd.to_datetime(spells["startdate"]))
    return spells.dropna(subset=["cow", "date"]).astype({"cow": int})[["cow", "date", "entry"]]
