"""Detect country codes that belong to another system than the one specified.

The numeric systems overlap, so under the wrong one a row can receive another state's score.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from probdem import countries
from probdem.analysis.panel.keys import Keys
from probdem.analysis.panel.lookup import Lookup
from probdem.draws import Draws
from probdem.draws.keys import factorize_codes
from probdem.errors import AnalysisWarning, InputError
from probdem.messages import format_list, format_option

_OVERLAPPING_SYSTEMS = ("cow", "gw", "polity")
_VDEM_COLUMN_NAMES = ("country_id", "vdem", "vdem_id")
# A few unknown codes are typos or territories. More than both limits indicate another system.
MAX_UNKNOWN_CODES = 5
MAX_UNKNOWN_SHARE = 0.5
# Value labels may name a predecessor state, so a minority of conflicts is tolerated.
MIN_LABEL_CONFLICT_SHARE = 0.5
# Factor codes fill nearly all of their range; real country codes are sparse.
MIN_FACTOR_CODES = 3
MAX_CODE_DENSITY = 0.9


def validate_system(lookup: Lookup) -> None:
    """Raise an error if the codes belong to another system, so that rows could be mismatched."""
    keys = lookup.keys
    if keys.system not in countries.NUMERIC_SYSTEMS or lookup.measure.system == countries.UNIT:
        return
    if keys.labels:
        _validate_labels(keys)
    is_unmatched = np.isnan(lookup.cow) & ~lookup.is_nonstate_unit
    if not is_unmatched.any():
        return
    codes = _list_integer_codes(keys.codes, keys.system)
    unknown_codes = [
        code
        for code in _list_integer_codes(keys.codes[is_unmatched], keys.system)
        if not countries.find_spells(code, keys.system)
    ]
    if len(unknown_codes) < len(codes):  # otherwise no row can be mismatched
        _validate_numbering(keys, codes, unknown_codes)
    if detected := _detect_overlapping_system(keys, is_unmatched):
        other_system, example = detected
        raise InputError(
            f"The column {keys.codes.name!r} does not contain codes of system {keys.system!r}: "
            f"{example}. The two systems assign some numbers to different states, so pass "
            f"{format_option('system', other_system)}. If the column mixes them, recode it to one.",
            code="wrong_country_system",
        )


def check_measure_system(measure: Draws) -> AnalysisWarning | None:
    """Return a warning if the keys of a user's measure appear to belong to another system.

    This is not an error, since a table with the same codes is matched to them unconverted.
    """
    is_unmatched = np.isnan(measure.cow)
    if measure.origin or not is_unmatched.any():
        return None
    keys = Keys(measure.keys[measure.system], measure.keys["year"].to_numpy(float), measure.system)
    if not (detected := _detect_overlapping_system(keys, is_unmatched)):
        return None
    other_system, example = detected
    return AnalysisWarning(
        f"{measure.name} was created with system {keys.system!r}, but {example}. The two systems "
        "assign some numbers to different states: create it with "
        f"{format_option('system', other_system)}.",
        code="suspect_country_system",
    )


def suggest_system(keys: Keys) -> str | None:
    """Return a sentence that suggests another system, if it would match more rows and lose none."""
    if keys.system == countries.UNIT or not np.isnan(keys.to_cow()).any():
        return None
    keys = _deduplicate_keys(keys)
    cow_codes = keys.to_cow()
    is_matched = ~np.isnan(cow_codes)
    # Almost any small number is a V-Dem id, so only the column's name can suggest that system.
    has_vdem_name = str(keys.codes.name).lower() in _VDEM_COLUMN_NAMES
    for other_system in countries.SYSTEMS:
        if other_system == "vdem" and not has_vdem_name:
            continue
        other_codes = keys.to_cow(system=other_system)
        is_lost = np.isnan(other_codes) if other_system == "vdem" else other_codes != cow_codes
        if (is_matched & is_lost).any():
            continue
        gained_rows = np.flatnonzero(~is_matched & ~np.isnan(other_codes))
        if example := _describe_first_code(keys.take(gained_rows), other_system):
            return f"Is the system {other_system!r}, not {keys.system!r}? {example}."
    return None


def _list_integer_codes(codes: pd.Series, system: str) -> list[int]:
    return [code for code in factorize_codes(codes, system)[1] if isinstance(code, int)]


def _deduplicate_keys(keys: Keys) -> Keys:
    pairs = pd.DataFrame({"code": pd.factorize(keys.codes)[0], "year": keys.years})
    return keys.take(np.flatnonzero(~pairs.duplicated()))


def _describe_first_code(keys: Keys, other_system: str) -> str | None:
    """Describe the first of `keys` that denotes a state in `other_system`."""
    descriptions = (
        countries.describe_code_in_system(other_system, code, int(year), keys.system)
        for code, year in zip(keys.codes, keys.years, strict=True)
    )
    return next(filter(None, descriptions), None)


def _validate_labels(keys: Keys) -> None:
    keys = _deduplicate_keys(keys)
    cow_by_code = keys.to_cow()
    for system in countries.TEXT_SYSTEMS:
        cow_by_label = replace(keys, system=system).with_codes(keys.codes).to_cow()
        is_comparable = ~np.isnan(cow_by_code) & ~np.isnan(cow_by_label)
        is_conflict = is_comparable & (cow_by_code != cow_by_label)
        if is_conflict.any() and is_conflict[is_comparable].mean() >= MIN_LABEL_CONFLICT_SHARE:
            row = int(is_conflict.argmax())
            code = keys.codes.iloc[row]
            state_name = countries.get_state_names([cow_by_code[row]], [keys.years[row]])[0]
            raise InputError(
                f"In {keys.codes.name!r}, {code:g} has the value label {keys.labels[code]!r}, but "
                f"under system {keys.system!r} it is {state_name}. To match by the labels, pass "
                f"{format_option('system', system)}.",
                code="wrong_country_system",
            )


def _validate_numbering(keys: Keys, codes: list[int], unknown_codes: list[int]) -> None:
    lowest, highest, name = min(codes), max(codes), keys.codes.name
    is_dense = len(codes) >= MIN_FACTOR_CODES and len(codes) > MAX_CODE_DENSITY * (highest - lowest)
    if is_dense and 1 in unknown_codes and lowest >= 0:
        raise InputError(
            f"The column {name!r} counts from {lowest} to {highest}, as Stata's encode and R's "
            f"factors do, so these are not codes of system {keys.system!r}. Use the column of "
            f"names, or its value labels, with {format_option('system', 'name')}.",
            code="wrong_country_system",
        )
    if len(unknown_codes) > max(MAX_UNKNOWN_CODES, MAX_UNKNOWN_SHARE * len(codes)):
        raise InputError(
            f"{len(unknown_codes)} of the {len(codes)} codes in {name!r} are not in system "
            f"{keys.system!r} ({format_list(unknown_codes, 5)}), so the others would match by "
            "coincidence. Specify the correct system, or use a column of names or ISO letter "
            "codes.",
            code="wrong_country_system",
        )


def _detect_overlapping_system(keys: Keys, is_unmatched: np.ndarray) -> tuple[str, str] | None:
    """Return an overlapping system that explains unmatched keys, with an example."""
    if keys.system not in _OVERLAPPING_SYSTEMS:
        return None
    for other_system in _OVERLAPPING_SYSTEMS:
        if other_system == keys.system:
            continue
        example = _describe_exclusive_code(keys.take(np.flatnonzero(is_unmatched)), other_system)
        # A code that only Polity has is conclusive; another counts only if a match would change.
        if example and (other_system == "polity" or _has_conflicting_matches(keys, other_system)):
            return other_system, example
    return None


def _describe_exclusive_code(unmatched_keys: Keys, other_system: str) -> str | None:
    keys = _deduplicate_keys(unmatched_keys)
    keys = keys.take(np.flatnonzero(~np.isnan(keys.to_cow(system=other_system))))
    if other_system == "polity":
        is_polity_only = [
            not any(countries.find_spells(code, system) for system in ("cow", "gw"))
            for code in keys.codes
        ]
        keys = keys.take(np.flatnonzero(is_polity_only))
    return _describe_first_code(keys, other_system)


def _has_conflicting_matches(keys: Keys, other_system: str) -> bool:
    """Return True if `other_system` matches every matched key, and some to a different state."""
    keys = _deduplicate_keys(keys)
    cow_codes = keys.to_cow()
    is_matched = ~np.isnan(cow_codes)
    other_codes = keys.to_cow(system=other_system)[is_matched]
    return not np.isnan(other_codes).any() and bool((other_codes != cow_codes[is_matched]).any())
