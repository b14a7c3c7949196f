"""The reason that a row has no score, for `Panel.audit`."""

import numpy as np
import pandas as pd

from probdem import countries
from probdem.analysis.panel.keys import Keys
from probdem.analysis.panel.lookup import Lookup, match_keys
from probdem.draws import Draws

OUTSIDE_COVERAGE = "outside coverage"
NOT_AN_AUTOCRACY = "not an autocracy"


def explain_missing_scores(keys: Keys, measure: Draws, shift: int) -> pd.DataFrame:
    """Return a reason and a hint for each of `keys`, none of which has a score at `shift` years.

    The rules run from general to specific, and each overwrites the earlier ones.
    """
    lookup, years = Lookup(keys, measure), keys.years + shift
    reason, hint = _explain_unknown_units(keys, measure)
    first_year, last_year = measure.keys["year"].min(), measure.keys["year"].max()
    is_state = ~np.isnan(lookup.cow) & (measure.system != countries.UNIT)
    is_unlisted_year = (keys.years < countries.FIRST_YEAR) | (keys.years > countries.LAST_YEAR)
    is_known = is_state | ((reason == countries.NOT_A_STATE) & is_unlisted_year)
    is_known |= lookup.is_nonstate_unit & (reason != countries.MISSING)
    is_covered = is_known & (first_year <= years) & (years <= last_year)
    reason[is_known] = OUTSIDE_COVERAGE
    hint[is_known] = f"{measure.name} covers {first_year}-{last_year}"
    hint[is_covered] = f"{measure.name} has no row for it in that year"
    if measure.scope == "autocracies":
        reason[is_covered] = NOT_AN_AUTOCRACY
        hint[is_covered] = "or, rarely, an autocracy that none of the measure's sources covers"
    if shift and is_covered.any():
        exists = _has_state_year(lookup.cow, years, first_year, last_year)
        is_nonexistent = is_covered & is_state & ~lookup.is_nonstate_unit & ~exists
        reason[is_nonexistent], hint[is_nonexistent] = countries.NOT_A_STATE, None
    if len(absent := measure.absent):
        rows = match_keys(absent["cow"].to_numpy(), absent["year"].to_numpy(), lookup.cow, years)
        hint[rows >= 0] = absent["reason"].to_numpy()[rows[rows >= 0]]
    if measure.derivation and measure.root[0].system == measure.system:
        root, _ = measure.root
        is_in_root = Lookup(keys, root).find_rows(shift) >= 0
        reason[is_in_root] = OUTSIDE_COVERAGE
        hint[is_in_root] = f"{measure.name} needs years that {root.name} lacks"
    hint[lookup.is_ambiguous(shift)] = (
        f"{measure.name} has two rows for this state in that year; keep one, or attach it by "
        f"its own system, {measure.system!r}"
    )
    if keys.system == "iso2":
        hint[keys.codes.isna().to_numpy()] = "if this is Namibia, its code NA was read as missing"
    return pd.DataFrame({"reason": reason, "hint": hint}, dtype=object)


def _explain_unknown_units(keys: Keys, measure: Draws) -> tuple[np.ndarray, np.ndarray]:
    """Return the reason and hint for each key that denotes no state or unit."""
    if measure.system == countries.UNIT:
        is_missing = pd.isna(keys.get_identities()) | np.isnan(keys.years)
        reason = np.where(is_missing, countries.MISSING, countries.UNKNOWN).astype(object)
        return reason, np.where(is_missing, np.array(None), f"{measure.name} has no such unit")
    table = countries.match_codes(keys.codes, keys.years, keys.system, measure.date)
    return table["reason"].to_numpy(object, copy=True), table["hint"].to_numpy(object, copy=True)


def _has_state_year(
    cow_codes: np.ndarray, years: np.ndarray, first_year: int, last_year: int
) -> np.ndarray:
    """Return True where the state existed in the year, under any code of its lineage."""
    states = countries.build_state_years(first_year, last_year)
    listed = pd.MultiIndex.from_arrays([countries.to_lineage_codes(states["cow"]), states["year"]])
    lineages = countries.to_lineage_codes(np.nan_to_num(cow_codes))
    return pd.MultiIndex.from_arrays([lineages, years]).isin(listed)
