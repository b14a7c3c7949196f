"""The registry of states: their years of existence, codes and names.

A state has a Correlates of War (COW) code, and exists in the years in which either COW or
Gleditsch and Ward list it. states.csv has its primary codes; aliases.csv has other codes and
names; polity.csv has the Polity codes that differ from COW's; and not_states.csv has territories,
and the regional aggregates that statistical agencies list among states.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from probdem.countries.state_names import generate_lookup_keys, normalize_name

SYSTEMS = ("cow", "gw", "iso3", "iso2", "vdem", "polity", "name")
NUMERIC_SYSTEMS = ("cow", "gw", "vdem", "polity")
TEXT_SYSTEMS = ("name", "iso3", "iso2")
UNIT = "unit"  # a pseudo-system: arbitrary labels of units that need not be states
FIRST_YEAR, LAST_YEAR = 1816, 9999  # a state that still exists ends in LAST_YEAR

_DATA_DIRECTORY = Path(__file__).parent
# Germany continues West Germany, and Yemen continues North Yemen.
_PREDECESSORS = {255: 260, 679: 678}


class Spell(NamedTuple):
    """An inclusive interval of years in which a code identified one state."""

    cow: int
    first_year: int
    last_year: int
    country: str


def _read_spell_table(file_name: str) -> pd.DataFrame:
    # Only an empty cell is missing: "NA" is Namibia.
    table = pd.read_csv(_DATA_DIRECTORY / file_name, keep_default_na=False, na_values=[""])
    table = table.fillna({"first_year": 0, "last_year": LAST_YEAR})
    return table.astype({"first_year": int, "last_year": int})


@cache
def _load_states() -> pd.DataFrame:
    return _read_spell_table("states.csv").astype({"gw": "Int64", "vdem": "Int64"})


def load_sources() -> list[dict[str, str]]:
    """Return the name, title, citation and terms of each list of states."""
    return tomllib.loads((_DATA_DIRECTORY / "sources.toml").read_text("utf-8"))["sources"]


def normalize_code(value: Any, system: str) -> int | str | None:
    """Return the lookup key of a code, or None if `value` cannot be a code of `system`."""
    if system in NUMERIC_SYSTEMS:
        try:
            number = float(value)
        except TypeError, ValueError:
            return None
        return int(number) if number.is_integer() else None
    if system == UNIT:
        text = str(value).strip()
        return int(text.partition(".")[0]) if re.fullmatch(r"-?\d{1,30}(\.0)?", text) else text
    return normalize_name(value) if system == "name" else str(value).strip().upper()


def find_spells(code: Any, system: str) -> list[Spell]:
    """Return the spells of the states that have had `code`, oldest first."""
    return _lookup_code(get_spells_by_code(system), code, system) or []


def filter_spells(spells: list[Spell], year: int) -> list[Spell]:
    """Return the spells that contain `year`."""
    return [spell for spell in spells if spell.first_year <= year <= spell.last_year]


def find_territory(code: Any, system: str) -> str | None:
    """Return the name of the territory or aggregate that `code` identifies, if any."""
    return _lookup_code(_load_territories(system), code, system)


def _lookup_code[T](values_by_code: dict[Any, T], code: Any, system: str) -> T | None:
    keys = generate_lookup_keys(code) if system == "name" else [normalize_code(code, system)]
    return next((values_by_code[key] for key in keys if key in values_by_code), None)


@cache
def _load_territories(system: str) -> dict[Any, str]:
    table = pd.read_csv(_DATA_DIRECTORY / "not_states.csv", dtype=str, na_filter=False)
    table["all_names"] = table["name"] + "|" + table["other_names"]
    column = "all_names" if system == "name" else system
    if column not in table:
        return {}
    return {
        normalize_code(code, system): name
        for name, codes in zip(table["name"], table[column], strict=True)
        for code in codes.split("|")
        if code
    }


@cache
def get_code_table(system: str) -> pd.DataFrame:
    """Return a row per code and spell, oldest first: `value` (the code) and the `Spell` fields."""
    states = _load_states()
    primary = states.assign(value=states[{"name": "country", "polity": "cow"}.get(system, system)])
    if system == "polity":
        aliases = _read_spell_table("polity.csv")
        primary = primary[~primary["cow"].isin(aliases["cow"])]
    else:
        aliases = _read_spell_table("aliases.csv").loc[lambda table: table["system"] == system]
    aliases = aliases.merge(states, on="cow", suffixes=("", "_state"))
    aliases["first_year"] = np.maximum(aliases["first_year"], aliases["first_year_state"])
    aliases["last_year"] = np.minimum(aliases["last_year"], aliases["last_year_state"])
    columns = ["value", *Spell._fields]
    table = pd.concat([part for part in (primary[columns].dropna(), aliases[columns]) if len(part)])
    return table[table["first_year"] <= table["last_year"]].sort_values("first_year", kind="stable")


@cache
def get_spells_by_code(system: str) -> dict[Any, list[Spell]]:
    """Map each normalized code to its spells, oldest first."""
    spells_by_code: dict[Any, list[Spell]] = {}
    for value, *fields in get_code_table(system).to_numpy().tolist():
        spells_by_code.setdefault(normalize_code(value, system), []).append(Spell(*fields))
    return spells_by_code


def get_primary_codes(system: str) -> pd.DataFrame:
    """Like `get_code_table`, without aliases: the code that `system` itself assigns to a state."""
    if system == "polity":
        return get_code_table(system)
    states = _load_states().sort_values("first_year", kind="stable")
    return states.assign(value=states["country" if system == "name" else system])


def build_state_years(first_year: int, last_year: int) -> pd.DataFrame:
    """Return a row per state and year, with the columns cow, year, country, gw, iso3, iso2, vdem.

    Where two states had one code in the same year (Germany and Yemen in 1990), only the later
    state has it, so that every code and the year form a unique key.
    """
    years = pd.DataFrame({"year": range(first_year, last_year + 1)})
    table = _load_states().merge(years, how="cross")
    table = table[table["year"].between(table["first_year"], table["last_year"])]
    table = table.sort_values("first_year", kind="stable")
    systems = ["gw", "iso3", "iso2", "vdem"]
    for system in systems:
        table[system] = table[system].mask(table.duplicated([system, "year"], keep="last"))
    table = table[["cow", "year", "country", *systems]]
    return table.sort_values(["cow", "year"], ignore_index=True)


def get_state_names(cow: Any, year: Any) -> list[str | None]:
    """Return each state's name in its `year`, or else its latest name; None for an unknown code."""
    spells_by_code = get_spells_by_code("cow")

    def get_name(code: int, row_year: int) -> str | None:
        spells = spells_by_code.get(code)
        return (filter_spells(spells, row_year) or spells)[-1].country if spells else None

    return list(map(get_name, list(cow), list(year), strict=True))


def to_lineage_codes(cow: Any) -> np.ndarray:
    """Map COW codes to one code for a state's entire history: that of its predecessor, if any."""
    codes = np.asarray(cow, dtype=np.int64)
    return np.select([codes == code for code in _PREDECESSORS], [*_PREDECESSORS.values()], codes)
