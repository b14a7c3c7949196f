"""Finds the rows of a measure that a user's units and years denote."""

from typing import Any

import numpy as np
import pandas as pd

from probdem import countries
from probdem.draws.keys import SYSTEMS, factorize_codes
from probdem.draws.protocol import Measure
from probdem.draws.validation import is_number, validate_choice
from probdem.errors import InputError
from probdem.messages import format_list, format_option


def resolve_system(measure: Measure, codes: pd.Series, system: str | None) -> str:
    """By default, codes are in the measure's system; text is a name if that system is numeric."""
    if system is not None:
        validate_choice("system", system, SYSTEMS)
        return system
    if measure.system in countries.NUMERIC_SYSTEMS and any(
        isinstance(code, str) and countries.normalize_code(code, measure.system) is None
        for code in codes.unique()
    ):
        return "name"
    return measure.system


def match_rows(
    measure: Measure, codes: pd.Series, system: str, years: np.ndarray | None = None
) -> pd.DataFrame:
    """Return each pair of an `entry` of `codes` and a `row` of `measure` that it denotes.

    Without `years`, an entry denotes its unit in every year.
    """
    rows = measure.keys[["year"]].reset_index(names="row")
    entries = pd.DataFrame({"entry": np.arange(len(codes)), "code": codes.to_numpy(object)})
    if years is None:
        entries = entries.merge(rows[["year"]].drop_duplicates(), how="cross")
    else:
        entries["year"] = years
    if measure.system in (system, countries.UNIT):
        all_codes = pd.concat([measure.keys[measure.system].astype(object), entries["code"]])
        identities = factorize_codes(all_codes, measure.system)[0]
        rows["identity"], entries["identity"] = np.split(identities, [len(rows)])
    elif system == countries.UNIT:
        raise InputError(
            f"{measure.name} scores states, which system 'unit' does not identify. Use one of "
            f"{', '.join(countries.SYSTEMS)}.",
            code="wrong_country_system",
        )
    else:
        cow_codes = countries.to_cow(entries["code"], entries["year"], system, measure.date)
        rows["identity"] = measure.cow
        entries["identity"] = cow_codes.to_numpy(float, na_value=np.nan)
    return entries.merge(rows.dropna(), on=["identity", "year"])[["entry", "row"]]


def describe_unmatched_units(measure: Measure, codes: pd.Series, entries: Any, system: str) -> str:
    """Name the `codes` that none of the matched `entries` has, or return "" if there are none."""
    unmatched = codes[~codes.isin(codes.iloc[entries])].dropna().unique()
    if not len(unmatched):
        return ""
    return (
        f"{measure.name} has no score for {format_list(unmatched)}, read with "
        f"{format_option('system', system)}."
    )


def find_unit_rows(measure: Measure, units: Any, system: str | None) -> np.ndarray:
    """Return a mask of the rows of `units`, each of which must have one. None selects all rows."""
    if units is None:
        return np.ones(len(measure.keys), bool)
    codes = pd.Series(list(units) if pd.api.types.is_list_like(units) else [units], dtype=object)
    system = resolve_system(measure, codes, system)
    matches = match_rows(measure, codes, system)
    if message := describe_unmatched_units(measure, codes, matches["entry"], system):
        raise InputError(message, code="unknown_state")
    return np.isin(np.arange(len(measure.keys)), matches["row"])


def find_year_rows(measure: Measure, years: Any) -> np.ndarray:
    """Return a mask of the rows in `years`: a year, a collection, a tuple (first, last) or None."""
    row_years = measure.keys["year"]
    if years is None:
        return np.ones(len(row_years), bool)
    values = list(years) if pd.api.types.is_list_like(years) else [years]
    if not all(is_number(year) and float(year).is_integer() for year in values):
        raise InputError(f"Years must be integers; got {years!r}.", code="invalid_argument")
    is_range = isinstance(years, tuple) and len(values) == 2
    is_selected = row_years.between(*values) if is_range else row_years.isin(values)
    if not is_selected.any():
        raise InputError(
            f"{measure.name} has no score in {years!r}; it covers "
            f"{row_years.min()}-{row_years.max()}.",
            code="no_rows",
        )
    return is_selected.to_numpy()
