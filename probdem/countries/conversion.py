"""Resolves a code and a year to a state, or to the reason why they match none."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from probdem.countries import registry
from probdem.countries.registry import (
    NUMERIC_SYSTEMS,
    SYSTEMS,
    Spell,
    filter_spells,
    find_spells,
    normalize_code,
)
from probdem.errors import InputError

Date = Literal["1 January", "31 December"]

MISSING = "missing key"
UNKNOWN = "unknown code"
NOT_A_STATE = "state did not exist"
NEVER_A_STATE = "not a state"

_MAX_CANDIDATES = 4  # a partial name that matches more states gives no useful hint
_EMPTY_SPELL = (-1, 1, 0)  # cow, first_year, last_year; contains no year
_SYSTEM_LABELS = {
    "cow": "COW code",
    "gw": "Gleditsch-Ward code",
    "iso3": "ISO3 code",
    "iso2": "ISO2 code",
    "vdem": "V-Dem id",
    "polity": "Polity code",
    "name": "name",
}


def to_cow(codes: Any, years: Any, system: str, date: Date = "31 December") -> Any:
    """Return COW codes as a nullable integer array, missing where no state had the code that year.

    `date` selects between two states that had the same code in one year.
    """
    cow, *_ = _resolve_codes(codes, years, system, date)
    return pd.arrays.IntegerArray(cow, cow < 0)


def convert(codes: Any, years: Any, system: str, to: str, date: Date = "31 December") -> pd.Series:
    """Convert `codes` from `system` to the system `to`; missing where a state had none that year.

    >>> convert([260, 260], [1985, 1995], "gw", "cow").tolist()
    [260, 255]
    """
    _validate_system(to)
    cow, _, _, year = _resolve_codes(codes, years, system, date)
    rows = pd.DataFrame({"cow": cow, "year": year})
    matches = rows.drop_duplicates().merge(registry.get_primary_codes(to), on="cow")
    matches = matches[matches["year"].between(matches["first_year"], matches["last_year"])]
    matches = matches.drop_duplicates(
        ["cow", "year"], keep="last" if date == "31 December" else "first"
    )
    converted = rows.merge(matches, how="left", on=["cow", "year"])["value"]
    converted = converted.astype("Int64") if to in NUMERIC_SYSTEMS else converted.astype("string")
    return converted.rename(to).set_axis(pd.Series(codes).index)


def match_codes(codes: Any, years: Any, system: str, date: Date = "31 December") -> pd.DataFrame:
    """Return the columns `cow` (as from `to_cow`) and, where it is missing, `reason` and `hint`."""
    cow, code_index, unique_codes, year = _resolve_codes(codes, years, system, date)
    explanations = np.full((len(cow), 2), None, dtype=object)
    is_missing = (code_index < 0) | np.isnan(year)
    explanations[is_missing, 0] = MISSING
    unmatched = pd.DataFrame({"code": code_index, "year": year})[(cow < 0) & ~is_missing]
    for _, rows in unmatched.groupby("code"):
        code = unique_codes[rows["code"].iloc[0]]
        explanations[rows.index] = _explain_mismatch(code, list(map(int, rows["year"])), system)
    result = pd.DataFrame(explanations, columns=["reason", "hint"], dtype=object)
    result.insert(0, "cow", pd.Series(pd.arrays.IntegerArray(cow, cow < 0)))
    return result


def describe_code_in_system(other_system: str, code: Any, year: int, system: str) -> str | None:
    """Describe the state that `code`, unmatched in `system`, identifies in `other_system`.

    Return None if there is none, or if `system` assigns `code` to a different state in any year.
    """
    other_spells = filter_spells(find_spells(code, other_system), year)
    if not other_spells:
        return None
    state = other_spells[-1]
    lineages = registry.to_lineage_codes([spell.cow for spell in find_spells(code, system)])
    if len(lineages) and registry.to_lineage_codes([state.cow])[0] not in lineages:
        return None
    is_numeric = other_system in NUMERIC_SYSTEMS
    label = normalize_code(code, other_system) if is_numeric else repr(str(code))
    return f"{label} is the {_SYSTEM_LABELS[other_system]} of {state.country} in {year}"


def _validate_system(system: str) -> None:
    if system not in SYSTEMS:
        raise InputError(
            f"system must be one of {', '.join(SYSTEMS)}; got {system!r}.", code="invalid_argument"
        )


def _resolve_codes(
    codes: Any, years: Any, system: str, date: Date
) -> tuple[np.ndarray, np.ndarray, list[Any], np.ndarray]:
    """Return each row's COW code or -1, its index into the unique codes, those, and its year."""
    _validate_system(system)
    year = pd.Series(years).to_numpy(float, na_value=np.nan)
    code_index, uniques = pd.factorize(pd.Series(codes))
    unique_codes = list(uniques)
    # Lookup arrays have one extra element, which index -1 (a missing code) selects.
    is_blank = np.array([not str(code).strip() for code in unique_codes] + [True])
    code_index = np.where(is_blank[code_index], -1, code_index)
    spells_by_code = [find_spells(code, system) for code in unique_codes] + [[]]

    cow = np.full(len(year), -1, dtype=np.int64)
    ranks = range(max(map(len, spells_by_code)))
    # Where two spells share a year, the one assigned last takes precedence.
    for rank in ranks if date == "31 December" else reversed(ranks):
        bounds = [
            spells[rank][:3] if rank < len(spells) else _EMPTY_SPELL for spells in spells_by_code
        ]
        states, first_years, last_years = np.array(bounds).T
        rows = np.flatnonzero((first_years <= last_years)[code_index])  # few have several spells
        indices, row_years = code_index[rows], year[rows]
        is_in_spell = (first_years[indices] <= row_years) & (row_years <= last_years[indices])
        cow[rows[is_in_spell]] = states[indices[is_in_spell]]
    return cow, code_index, unique_codes, year


def _explain_mismatch(code: Any, years: list[int], system: str) -> list[tuple[str, str | None]]:
    """Return the reason and the hint for each of the `years` in which `code` matches no state."""
    if territory := registry.find_territory(code, system):
        return [(NEVER_A_STATE, f"{territory} is not in the lists of states")] * len(years)
    spells = find_spells(code, system)
    reason = NOT_A_STATE if spells else UNKNOWN
    coverage = f"this {_SYSTEM_LABELS[system]} covers {_format_years(spells)}" if spells else None
    # V-Dem is excluded because most small integers are V-Dem ids, so a match is no evidence.
    other_systems = [
        other for other in SYSTEMS if other not in (system, "vdem") and find_spells(code, other)
    ]
    partial_matches = _find_partial_matches(code) if system == "name" else []

    def explain_year(year: int) -> tuple[str, str | None]:
        candidates = sorted({spell.country for spell in filter_spells(partial_matches, year)})
        if 1 < len(candidates) <= _MAX_CANDIDATES:  # a single one may be wrong: "New Guinea"
            return UNKNOWN, f"could be {' or '.join(candidates)}; use the full name"
        for other_system in other_systems:
            if description := describe_code_in_system(other_system, code, year, system):
                return reason, f"{description} (system '{other_system}')"
        return reason, coverage

    explanations = {year: explain_year(year) for year in set(years)}
    return [explanations[year] for year in years]


def _find_partial_matches(name: Any) -> list[Spell]:
    """Return the spells of all state names that contain every word of `name`."""
    words = set(str(normalize_code(name, "name")).split())
    return [
        spell
        for full_name, spells in registry.get_spells_by_code("name").items()
        if words and words <= set(full_name.split())
        for spell in spells
    ]


def _format_years(spells: list[Spell]) -> str:
    """Format the union of the spells' years, as in "1918-1940 and 1991 onwards"."""
    intervals: list[list[int]] = []
    for spell in spells:
        if intervals and spell.first_year <= intervals[-1][1] + 1:
            intervals[-1][1] = max(intervals[-1][1], spell.last_year)
        else:
            intervals.append([spell.first_year, spell.last_year])
    return " and ".join(
        f"{first} onwards" if last == registry.LAST_YEAR else f"{first}-{last}"
        for first, last in intervals
    )
